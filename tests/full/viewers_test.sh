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

drive() {
  need chromium node
  krep --export "$1" -o "out.$1" "$SHARED/profile.krec"
  node "$ROOT/tests/full/page_driver.js" "$1" "out.$1" "$PWD/browser"
}

test_the_page_works_offline_in_chromium() { drive html; }
test_the_flame_graph_zooms_and_searches_in_chromium() { drive svg; }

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
