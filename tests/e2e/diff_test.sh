#!/usr/bin/env bash
# --diff on runs of a workload with exact costs. tests/full/statistics_test.sh does it with a timer.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

setup() {
  need_recording
  gcc -O2 -g -DFAULTS -o stages "$WORKLOADS/stages.c"
  gcc -O2 -DFAULTS -no-pie -o rebuilt "$WORKLOADS/stages.c"
  record_faults base.krec ./stages 19
  record_faults slow.krec ./rebuilt 19 120
}

test_a_function_made_20_percent_slower_ranks_first_across_builds() {
  krep --diff "$SHARED/base.krec" "$SHARED/slow.krec" --json >diff.json
  assert_eq "$(jq -r '.rows[0] | "\(.sym) \(.significant)"' diff.json)" 'encode true'
  assert_eq "$(jq -r '.rows[0] | "\(.base.samples) \(.new.samples)"' diff.json)" '4275 5130'
  assert_eq "$(jq '[.rows[] | select(.significant)] | length' diff.json)" 1 'marked rows'
  krep --diff "$SHARED/base.krec" "$SHARED/slow.krec" >out
  assert_has out '^ +\+[0-9.]+% \* +1\.20x .* encode$'
  assert_has out '% ~ .* parse$'
  krep --diff "$SHARED/slow.krec" "$SHARED/base.krec" --csv | sed -n 2p >out
  assert_has out '^-[0-9.]+,0\.83[0-9]*,[0-9.]+,true,stages,encode,'
}

test_the_differential_flame_graph_colours_the_slower_function() {
  krep --diff "$SHARED/base.krec" "$SHARED/slow.krec" --export svg --no-inline >out
  "$ROOT/tests/tools/sum-export" svg out
  assert_has out '<title>encode: [^<]*, 1\.20x</title>[^>]*hsl\(4,'
  krep --diff "$SHARED/base.krec" "$SHARED/slow.krec" --export folded --no-inline >out
  assert_has out '^stages -> rebuilt;.*;main;encode [1-9][0-9]* [1-9][0-9]*$'
}

test_waits_are_compared_by_place() {
  krec -q --off-cpu -o short.krec sh -c 'for i in 1 2 3 4 5; do sleep 0.02; done'
  krec -q --off-cpu -o long.krec sh -c 'for i in 1 2 3 4 5; do sleep 0.12; done'
  krep -q --waits --diff short.krec long.krec >out
  assert_has out "\\+0\\.$(bound '[45]' '[2-7]')[0-9]+ .* 5 +[0-9.]+ +5 +sleep .*nanosleep"
}

# Prints the committed x86-64 recording of the oldest (1) or the newest ($) kernel.
guest_recording() {
  local file
  for file in "$ROOT"/testdata/v1/*.krec; do
    krep --info --json "$file" | jq -r --arg file "$file" 'select(.arch == "x86_64") | "\(.kernel) \($file)"'
  done | sort -V | sed -n "$1p" | cut -d' ' -f2-
}

test_two_guest_kernels_are_compared_by_name() {
  local old new
  old=$(guest_recording 1) new=$(guest_recording '$')
  krep --diff "$old" "$new" --children --json >diff.json
  jq -e '.machines[] | select(.key == "kernel") | .base != .new' diff.json
  jq -e '[.rows[] | select(.sym == "do_syscall_64")] |
    length == 1 and .[0].base.samples > 0 and .[0].new.samples > 0' diff.json
  assert_eq "$(jq '.rows[] | select(.sym == "do_syscall_64") | .base.samples' diff.json)" \
    "$(krep --json "$old" | jq '.tables[0].rows[] | select(.sym == "do_syscall_64") | .total_samples')"
  krep --diff "$old" "$new" >out
  assert_has out '^#   kernel: [0-9][^ ]+ -> [0-9]'
}

run_tests
