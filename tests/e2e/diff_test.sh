#!/usr/bin/env bash
# --diff on real runs of a workload with known costs.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

record() { krec -q -g -e cpu-clock:u -F 10000 -o "$@"; }

setup() {
  need_recording
  gcc -O2 -g -o stages "$WORKLOADS/stages.c"
  gcc -O2 -no-pie -o rebuilt "$WORKLOADS/stages.c"
  record base.krec ./stages 30000
  record slow.krec ./rebuilt 30000 120
}

test_a_function_made_20_percent_slower_ranks_first_across_builds() {
  krep --diff "$SHARED/base.krec" "$SHARED/slow.krec" --json >diff.json
  assert_eq "$(jq -r '.rows[0] | "\(.sym) \(.significant)"' diff.json)" 'encode true'
  local ratio
  ratio=$(jq '.rows[0].ratio' diff.json)
  figure "a function with 1.20 times the work shows as $ratio times the cost"
  assert_true "$ratio > 1.07 && $ratio < 1.35" ratio
  krep --diff "$SHARED/base.krec" "$SHARED/slow.krec" >out
  assert_has out '^ +\+[0-9.]+% \* +1\.[0-3][0-9]x .* encode$'
  assert_has out '% ~ .* parse$'
  krep --diff "$SHARED/slow.krec" "$SHARED/base.krec" --csv | sed -n 2p >out
  assert_has out '^-[0-9.]+,0\.[7-9][0-9]+,[0-9.]+,true,stages,encode,'
}

test_like_runs_flag_nothing_at_least_19_times_in_20() {
  local run alarms=0
  for run in $(seq 40); do
    record "a$run.krec" "$SHARED/stages" 1500
    record "b$run.krec" "$SHARED/stages" 1500
    krep --diff "a$run.krec" "b$run.krec" --json >diff.json
    [ "$(jq '[.rows[] | select(.significant)] | length' diff.json)" -eq 0 ] || alarms=$((alarms + 1))
  done
  figure "$alarms of 40 pairs of like runs flag anything"
  assert_true "$alarms <= 2" alarms
}

test_the_differential_flame_graph_colours_the_slower_function() {
  krep --diff "$SHARED/base.krec" "$SHARED/slow.krec" --export svg --no-inline >out
  "$ROOT/tests/tools/sum-export" svg out
  assert_has out '<title>encode: [^<]*, 1\.[0-3][0-9]x</title>[^>]*hsl\(4,'
  krep --diff "$SHARED/base.krec" "$SHARED/slow.krec" --export folded --no-inline >out
  assert_has out '^stages -> rebuilt;.*;main;encode [1-9][0-9]* [1-9][0-9]*$'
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
