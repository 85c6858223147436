#!/usr/bin/env bash
# Every output is read by another program's parser, and must agree with the table.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

sum_export() { "$ROOT/tests/tools/sum-export" "$@"; }
add_up() { awk '{ sum += $1 } END { printf "%.0f\tall\n", sum }' "$1"; }

setup() {
  need_recording
  need python3
  gcc -O2 -o '=odd<&>' "$WORKLOADS/odd_names.c"
  gcc -O2 -g -o stages "$WORKLOADS/stages.c"
  krec -q -g -F 2000 -o odd.krec sh -c '"./=odd<&>"; ./stages 2000; ls -lR /usr/include >/dev/null'
}

# check_totals OPTION...
check_totals() {
  local format
  krep --json "$@" >table
  sum_export json table >expected
  [ -s expected ] || fail "no rows with $*"
  krep --csv -s comm,dso,sym "$@" >out
  sum_export csv out | diff expected -
  for format in folded firefox html; do
    krep --export "$format" "$@" >out
    sum_export "$format" out | diff expected -
  done
  krep --export svg "$@" >out
  assert_eq "$(sum_export svg out)" "$(add_up expected)" svg
}

test_every_export_has_the_tables_weights() {
  check_totals --weight samples "$SHARED/odd.krec"
  check_totals --weight period "$SHARED/odd.krec"
  krep --script --json "$SHARED/odd.krec" >out
  sum_export lines out | diff expected -
}

test_so_it_has_under_filters_and_for_merged_files() {
  check_totals --weight period --dsos stages,libc.so.6 --time 0.1, "$SHARED/odd.krec"
  check_totals --weight samples "$SHARED/odd.krec" "$SHARED/odd.krec"
}

test_guest_recordings_export_with_the_tables_weights() {
  local file
  for file in "$ROOT"/testdata/v1/*.krec; do check_totals --weight samples "$file"; done
}

test_a_flame_graph_says_what_it_does_not_draw() {
  long-recording 2 >many.krec
  krep -q --export svg many.krec >many.svg
  assert_has many.svg 'Not drawn: the narrowest frames, which [0-9.]+% of the cost ends in'
  assert_has many.svg 'data-partial="1"'
  krep --export svg --comms stages "$SHARED/odd.krec" >few.svg
  assert_lacks few.svg 'Not drawn|data-partial="1"'
  krep -q --pack --comms stages -o stages.krec "$SHARED/odd.krec"
  krep --export svg --diff "$SHARED/odd.krec" stages.krec >diff.svg
  assert_has diff.svg "only in the base, $(krep --json -s comm "$SHARED/odd.krec" |
    jq '.tables[0].rows | map(select(.comm != "stages").self_percent) | add' | LC_ALL=C xargs printf %.2f)% of it"
  assert_has diff.svg '>grew<'
}

test_a_name_that_promises_compression_in_vain_is_warned_of() {
  assert_status 0 krep --export folded -o stacks.gz "$SHARED/odd.krec"
  assert_has err 'stacks.gz is not compressed'
  assert_has stacks.gz '^stages;'
  assert_status 0 krep --export pprof -o profile.pb.gz "$SHARED/odd.krec"
  assert_lacks err 'not compressed'
  gzip -t profile.pb.gz
}

test_odd_names_stay_whole_and_stay_text() {
  krep --json -s comm,sym "$SHARED/odd.krec" >table
  jq -r '.tables[0].rows[] | .comm, .sym' table >names
  grep -qxF '[a b]' names
  grep -qxF '\x1b[2J\xff\x0a"\;' names
  grep -qxF "</script><img src=x onerror=document.title='owned'>]]>&amp" names
  krep --csv "$SHARED/odd.krec" >out
  assert_has out ",\"'=odd<&>\",\"'=cmd\(\)\","
  krep --export folded "$SHARED/odd.krec" >out
  assert_has out '^\[a b\];.*;main;a,b:c d [0-9]+$'
}

test_no_view_lets_a_control_character_through() {
  local view
  for view in '--stdio -s comm,pid,tid,sym' '-s comm -g caller' --script '--script -g none' --info \
    "--diff $SHARED/odd.krec -s comm"; do
    # shellcheck disable=SC2086
    krep $view "$SHARED/odd.krec" >out 2>&1
    assert_has out odd\|x1b
    assert_lacks out $'[^\t -~]'
  done
  krep --info --json "$SHARED/odd.krec" | jq -e '.samples > 0'
  krep --script "$SHARED/odd.krec" >out
  assert_lacks out '^#'
}

run_tests
