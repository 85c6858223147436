#!/usr/bin/env bash
# The names of members and variables in kernel code, as the kernel's source has them.
# tests/full/member_names_test.sh checks them all against debug packages.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

setup() {
  need qemu-system-x86_64
  guest_cc amd64 reads
  echo 'krec -q -g --embed none -o run.krec reads 100000' >script
  in_guest amd64 --kernel 6.12 --with ./reads --out . script
}

names() { krep -q --no-source --annotate vfs_read "$1" | sed -nE 's/.* # ([a-z_]+->.*)/\1/p'; }

test_members_are_named_also_in_a_packed_and_redacted_copy() {
  names "$SHARED/run.krec" >whole
  assert_has whole '^file->f_mode$'
  assert_has whole '^file_operations->read_iter'
  krep -q --pack --redact kaslr -o packed.krec "$SHARED/run.krec"
  names packed.krec | diff whole -
}

types_size() { "$ROOT/tests/tools/read-krec" chunks "$1" | awk '$1 == 22 { sum += $2 } END { print sum + 0 }'; }

test_the_types_take_at_most_400_kB_and_packing_prunes_them() {
  krep -q --pack -o packed.krec "$SHARED/run.krec"
  figure "types: $(types_size "$SHARED/run.krec") bytes, and $(types_size packed.krec) packed"
  assert_true "$(types_size "$SHARED/run.krec") <= 400000"
  assert_true "$(types_size packed.krec) > 0 && $(types_size packed.krec) < $(types_size "$SHARED/run.krec") / 2"
}

run_tests
