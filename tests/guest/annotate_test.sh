#!/usr/bin/env bash
# Annotation shows the kernel as it ran: traced, patched for one CPU, and on arm64.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

KERNELS=(6.1 6.12)

setup() {
  need qemu-system-x86_64
  [ "$(uname -m)" = x86_64 ] || skip "needs an x86-64 krec"
  gcc -O2 "$WORKLOADS/reads.c" -o reads
  cat >script <<'SCRIPT'
set -e
tracing=/sys/kernel/tracing
krec -q --embed none -e mem:fput:x -o fput.krec reads 10
[ "$(nproc)" -gt 1 ] || exit 0
krec -q -g --embed none -o off.krec reads 100000
echo vfs_read >$tracing/set_ftrace_filter
krec -q -g --embed none -o switched.krec \
  sh -c "reads 30000; echo function >$tracing/current_tracer; reads 30000"
krec -q -g --embed none -o on.krec reads 30000
SCRIPT
  local kernel cpus guests=()
  for kernel in "${KERNELS[@]}"; do
    for cpus in 1 2; do
      "$ROOT/tests/guest/in-guest" --kernel "$kernel" --cpus "$cpus" --timeout 900 --with krec \
        --with ./reads --out "$kernel-$cpus" script &
      guests+=($!)
    done
  done
  for guest in "${guests[@]}"; do wait "$guest"; done
}

# code FILE FUNCTION OPTIONS...: the listing without its header, in the file out.
code() { krep --annotate "$2" --no-source "${@:3}" "$SHARED/$1" | grep -v '^#' >out; }

TRACER_CALL='call[q ]+(ftrace_[a-z_]*(caller|trampoline))'

test_vfs_read_starts_with_a_nop_when_the_tracer_is_off_and_with_a_call_when_it_is_on() {
  for kernel in "${KERNELS[@]}"; do
    code "$kernel-2/off.krec" vfs_read
    head -n 2 out >entry
    assert_has entry ': +nopl'
    assert_lacks out "$TRACER_CALL"
    code "$kernel-2/on.krec" vfs_read
    head -n 2 out >entry
    assert_has entry "$TRACER_CALL"
  done
}

test_a_tracer_switched_on_mid_recording_gives_both_forms_each_with_its_own_samples() {
  local moment
  for kernel in "${KERNELS[@]}"; do
    code "$kernel-2/switched.krec" vfs_read
    assert_has out '^ +until [0-9.]+ s:'
    assert_has out '\* .* nopl'
    assert_has out "\\* .*$TRACER_CALL"
    moment=$(awk '$1 == "until" { print $2; exit }' out)
    assert_has out "% +\\* .*$TRACER_CALL"
    code "$kernel-2/switched.krec" vfs_read --time ",$(awk "BEGIN { print $moment - 0.002 }")"
    assert_lacks out "$TRACER_CALL"
    code "$kernel-2/switched.krec" vfs_read --time "$(awk "BEGIN { print $moment + 0.002 }"),"
    assert_has out "$TRACER_CALL"
    assert_lacks out '\* .* nopl'
  done
}

test_fput_has_its_lock_prefix_on_two_cpus_and_the_kernels_patch_on_one() {
  for kernel in "${KERNELS[@]}"; do
    code "$kernel-2/fput.krec" fput
    assert_has out ' lock (dec|xadd|sub)'
    code "$kernel-1/fput.krec" fput
    assert_has out ' ds (dec|xadd|sub)'
    assert_lacks out ' lock '
  done
}

test_a_recording_from_an_arm64_guest_annotates_with_names_and_atomics() {
  krep --annotate fput "$ROOT/testdata/v1/aarch64-live.krec" >out
  assert_has out ': +(L[0-9]+: +)?ldadd'
  assert_has out ' bl +[a-z_]+'
  assert_lacks out '\.inst'
}

run_tests
