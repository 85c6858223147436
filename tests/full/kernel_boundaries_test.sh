#!/usr/bin/env bash
# Every function of a running kernel is annotated, and objdump decodes the same bytes.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/boundaries.sh
. "$ROOT/tests/boundaries.sh"

compare_kernel() {
  need qemu-system-x86_64 objdump
  [ "$(uname -m)" = x86_64 ] || skip "needs an x86-64 krec"
  echo 'modprobe xfs && krec -q -a -g --kcore full -o full.krec sleep 0.5' >script
  "$ROOT/tests/guest/in-guest" --kernel "$1" --module xfs --with krec --out . script
  list-instructions full.krec >ours 2>kernel.s
  as kernel.s -o kernel.o
  objdump_starts objdump -d kernel.o | cut -d' ' -f1 >theirs
  assert_agreement ours theirs "Linux $1, $(grep -c : kernel.s) functions and parts"
}

test_boundaries_agree_with_objdump_over_all_of_linux_6_1() { compare_kernel 6.1; }
test_boundaries_agree_with_objdump_over_all_of_linux_6_12() { compare_kernel 6.12; }

run_tests
