#!/usr/bin/env bash
# --redact on a real kernel with KASLR, whose kallsyms says what must not be left.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

setup() {
  cat >script <<'END'
set -e
echo secret-host >/proc/sys/kernel/hostname
modprobe brd rd_size=8192
krec -q -a -g -o real.krec sh -c 'for i in 1 2 3 4 5 6; do
  dd if=/dev/zero of=/dev/ram0 bs=64k count=120 conv=fsync; done 2>/dev/null'
cat /proc/kallsyms >kallsyms
END
  # Redaction moves the kernel to its link address. The few boots that put it near there prove nothing.
  until
    "$ROOT/tests/guest/in-guest" --with krec --module brd --out . script || fail 'the guest failed'
    ! grep -qE '^ffffffff8[12]...... T _stext$' kallsyms
  do :; done
  krep --pack --redact all -o clean.krec real.krec
}

# How many of the sampled kernel addresses the file holds as numbers.
real_addresses_in() {
  "$ROOT/tests/tools/read-krec" addresses "$1" | grep '^ffff' >held
  krep --script --no-inline "$SHARED/real.krec" | awk '$1 ~ /^ffff/ { print $1 }' | sort -u |
    count_lines -Fxf held
}

test_no_host_name_path_or_real_address_is_left() {
  zstd -dc "$SHARED/real.krec" >real
  zstd -dc "$SHARED/clean.krec" >clean
  assert_has real secret-host
  assert_lacks clean 'secret-host|/usr/|/dev/ram'
  local before after
  before=$(real_addresses_in "$SHARED/real.krec") after=$(real_addresses_in "$SHARED/clean.krec")
  figure "real addresses of frames: $before before, $after after"
  assert_true "$before > 100 && $after == 0"
  assert_lacks held '^ffffffffc'
}

test_a_module_annotates_as_before_with_no_real_address_in_its_operands() {
  local name
  name=$(krep --stdio -g none --dsos brd "$SHARED/real.krec" | awk '/\[k\]/ && !n++ { print $NF }')
  for file in real clean; do
    krep --stdio --annotate "$name" "$SHARED/$file.krec" >"$file"
    grep -oE '(call|jmp)q? +[a-z_][a-z_0-9.]*' "$file" >"$file.calls"
  done
  diff real.calls clean.calls
  assert_lacks clean 'ffffffffc|-0x3f[0-9a-f]{6}'
}

run_tests
