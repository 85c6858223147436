#!/usr/bin/env bash
# The README's command, on a machine that runs musl, glibc and Go programs, all of them stripped.
# At the default rate, an emulated guest keeps up only on an idle host: tests/full has that run.
# shellcheck source=tests/ground_truth.sh
. "$(dirname "$0")/../ground_truth.sh"

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 musl-gcc go jq
  local loader
  loader=/lib/ld-musl-$(uname -m).so.1
  build_library libc musl-gcc -s && mv libc on-musl
  build_library libc musl-gcc -s -static -Os -fno-asynchronous-unwind-tables -fno-unwind-tables
  mv libc static-musl
  build_library libc gcc -s && mv libc on-glibc
  build_library gmp gcc -s
  build_library go && strip go
  cat >script <<SCRIPT
cp /usr/local/bin/${loader##*/} /lib
for program in on-musl static-musl on-glibc gmp go; do \$program 1000 & done
krec -a -g ${RATE--F 99} sleep 10
SCRIPT
  in_guest "$HOST_ARCH" --timeout 900 --with "$loader" --with ./on-musl --with ./static-musl \
    --with ./on-glibc --with ./gmp --with ./go --out . script
  rm on-musl static-musl on-glibc gmp go
  mkdir empty
}

test_the_stacks_are_whole_on_another_machine() {
  local share
  share=$(krep --symfs "$SHARED/empty" --info --json "$SHARED/profile.krec" |
    jq '(10000 * .complete_user_stacks / .user_stacks | floor) / 100')
  figure "$share% of the user stacks are whole"
  assert_true "$share >= 99" "whole stacks"
}

# A stripped program's functions are known by their addresses, so its root is its entry point.
test_each_program_has_one_root() {
  local program
  krep --symfs "$SHARED/empty" --no-inline --export folded "$SHARED/profile.krec" >folded
  for program in on-musl static-musl on-glibc gmp; do
    assert_eq "$(grep "^$program;" folded | grep -v truncated | cut -d';' -f2 | sort -u | wc -l)" 1 \
      "roots of $program"
  done
  assert_has folded '^go;runtime.goexit;runtime.main;main.main;main.traced;main.work;'
}

run_tests
