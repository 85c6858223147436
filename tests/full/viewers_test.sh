#!/usr/bin/env bash
# The exports, in the programs that they are for.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

setup() {
  need_recording
  gcc -O2 -o odd "$WORKLOADS/odd_names.c"
  gcc -O2 -g -o stages "$WORKLOADS/stages.c"
  krec -q -g -e cpu-clock -o profile.krec sh -c './odd; ./stages 15000'
}

# work CHECK PAGE RECORDING [BASE]: in both browsers.
work() {
  need chromium firefox node
  local browser
  for browser in chromium firefox; do
    node "$ROOT/tests/browser/checks.js" $browser "$PWD/$browser" "$@"
  done
}

# work_page CHECK RECORDING
work_page() {
  krep -q --export html -o page.html "$2"
  work "$1" page.html "$2"
}

test_a_page_of_100000_frames_has_kreps_numbers_and_its_links_and_keys_work() {
  krec -q -g -F 6000 -o large.krec "$WORKLOADS/compile.sh" 1
  work_page large large.krec
}

test_a_kernels_page_finds_a_module_and_has_no_dead_jump() { work_page kernel "$ROOT/testdata/v1/x86_64-live.krec"; }
test_odd_names_and_wrong_links_do_the_page_no_harm() { work_page names "$SHARED/profile.krec"; }

test_the_page_shows_waits_and_cuts_them_to_a_range() {
  need_root
  gcc -O2 -g -pthread "$WORKLOADS/waiter.c" -o waiter
  krec -q -g --off-cpu -o waits.krec ./waiter queue 20 >/dev/null
  work_page waits waits.krec
}

test_the_page_of_a_diff_shows_what_is_gone() {
  krec -q -g -o base.krec sh -c "$SHARED/stages 8000; $SHARED/odd"
  krec -q -g -o new.krec "$SHARED/odd"
  krep -q --export html --diff base.krec -o page.html new.krec
  work diff page.html new.krec base.krec
}

test_the_flame_graph_zooms_and_searches() {
  krep --export svg -o graph.svg "$SHARED/profile.krec"
  work svg graph.svg "$SHARED/profile.krec"
}

# pprof_rows OPTION...: "FLAT CUM NAME", sorted.
pprof_rows() {
  go tool pprof -top -noinlines -nodefraction 0 -nodecount 100000 "$@" out.pb.gz |
    sed -nE 's/^ *([0-9]+)(ns)? +[^ ]+% +[^ ]+% +([0-9]+)(ns)? +[^ ]+%  (.*)/\1 \3 \5/p' |
    grep -vF '[truncated]' | sort
}

# table_rows SELF TOTAL: likewise. Functions of one name in several binaries are one to pprof.
table_rows() {
  jq -r --arg self "$1" --arg total "$2" '.tables[0].rows | group_by(.sym)[] |
    "\(map(.[$self]) | add) \(map(.[$total]) | add) \(.[0].sym)"' table | sort
}

test_pprof_shows_the_tables_self_and_total_cost_for_every_function() {
  need go
  krep --comms stages --export pprof -o out.pb.gz "$SHARED/profile.krec"
  krep --comms stages --json "$SHARED/profile.krec" >table
  table_rows self total >expected
  assert_has expected ' encode$'
  pprof_rows -unit ns | diff expected -
  table_rows self_samples total_samples >expected
  pprof_rows -sample_index samples | diff expected -
}

test_pprof_gets_mappings_lines_inlined_frames_and_labels() {
  need go
  krep --export pprof -o out.pb.gz "$SHARED/profile.krec"
  go tool pprof -raw out.pb.gz >raw 2>err
  assert_eq "$(cat err)" ''
  assert_has raw "/stages $(readelf -n "$SHARED/stages" | sed -n 's/.*Build ID: //p') \[FN\]\[FL\]\[LN\]\[IN\]"
  assert_has raw " churn /.*stages\.c:$(grep -n 'value \* value' "$WORKLOADS/stages.c" | cut -d: -f1)\b"
  assert_has raw "comm:\[stages\] host:\[$(hostname)\] pid:\[[0-9]+\]"
  assert_lacks raw $'\033'
  assert_eq "$(pprof_rows -sample_index samples -tagfocus 'comm=a b' | awk '{ sum += $1 } END { print sum }')" \
    "$(krep --json --comms '[a b]' "$SHARED/profile.krec" | jq '.tables[0].samples')"
}

run_tests
