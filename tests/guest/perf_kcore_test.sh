#!/usr/bin/env bash
# A folder from `perf record --kcore` in a guest, read on the host.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

setup() {
  need perf
  cat >script <<'END'
set -e
modprobe brd rd_size=8192
perf record -q -N --no-bpf-event -a -g --kcore -o folder sh -c 'for i in 1 2 3 4 5 6; do
  dd if=/dev/zero of=/dev/ram0 bs=64k count=120 conv=fsync; done 2>/dev/null'
END
  "$ROOT/tests/guest/in-guest" --with perf --module brd --out . script
}

test_a_module_is_split_out_and_annotates_also_after_packing() {
  krep --stdio -g none --children --dsos brd "$SHARED/folder" >table
  assert_has table '\[brd\] +\[k\] brd_submit_bio'
  krep --pack --redact kaslr -o packed.krec "$SHARED/folder"
  for file in "$SHARED/folder" packed.krec; do
    krep --stdio --annotate brd_submit_bio "$file" | grep -oE '(call|jmp)q? +[a-z_][a-z_0-9.]*' \
      >"$(basename "$file").calls"
  done
  assert_has folder.calls bio_endio
  diff folder.calls packed.krec.calls
}

run_tests
