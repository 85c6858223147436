#!/usr/bin/env bash
# krep's tables, graphs, filters and manners, on recordings of known workloads.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

setup() {
  need_recording
  gcc -O2 -g -o stages "$WORKLOADS/stages.c"
  cp stages other
  gcc -O2 -g -DFAULTS -o faults "$WORKLOADS/stages.c"
  record_faults exact.krec ./faults 19
  krec -q -g -e cpu-clock:u -F 4000 -o one.krec ./stages 8000
  krec -q -g -e cpu-clock:u -F 4000 -o two.krec sh -c './stages 2000; ./other 4000'
}

# percent_of FILE REGEX [COLUMN]: from the first row of a table that matches.
percent_of() { PATTERN=$2 awk -v column="${3:-1}" '$1 ~ /^[0-9.]+%$/ && $0 ~ ENVIRON["PATTERN"] { print $column + 0; exit }' "$1"; }
assert_near() { assert_true "$1 - $2 < $3 && $2 - $1 < $3" "$4"; }
self_samples() { krep --json "$@" | jq '[.tables[0].rows[].self_samples] | add // 0'; }

test_rows_have_perfs_shape_and_the_workloads_proportions() {
  assert_status 0 krep "$SHARED/exact.krec"
  assert_has out '^ +[0-9]+\.[0-9]{2}%  faults +\[\.\] parse$'
  assert_has out '^# Lost: [0-9]+; idle: 0.0%; complete user stacks: (99|100)\.'
  assert_near "$(percent_of out ' parse$')" 40 0.5 parse
  assert_near "$(percent_of out ' checksum$')" 10 0.2 checksum
  assert_has out '`- [0-9.]+% main$'
  assert_lacks err 'kernel code'
}

test_an_empty_report_says_why_it_is_empty() {
  assert_status 0 krep -S no_such_function "$SHARED/one.krec"
  assert_has err 'no sample passes the filters'
  assert_status 0 krep -S __libc_start_call_main --export folded "$SHARED/one.krec"
  assert_has err 'no self cost; --stdio --children'
  assert_status 0 krep -S __libc_start_call_main --children "$SHARED/one.krec"
  assert_lacks err 'no self cost|no sample'
  head -c 100 "$SHARED/one.krec" >cut.krec
  assert_status 0 krep cut.krec
  assert_has err 'no samples survive'
  assert_lacks err 'showing the first'
}

test_children_sorts_by_total_cost_and_shows_callees_with_inlined_frames() {
  krep --children "$SHARED/exact.krec" >out
  assert_near "$(percent_of out ' main$')" 100 2 'total of main'
  assert_near "$(percent_of out ' main$' 2)" 0 2 'self of main'
  assert_has out '\|- [0-9.]+% parse -> ([0-9.]+% )?churn \(inlined\)'
  krep --children --no-inline "$SHARED/exact.krec" >out
  assert_lacks out churn
}

test_srcline_finds_the_hot_loop() {
  local first last line
  first=$(grep -n 'while (steps--)' "$WORKLOADS/stages.c" | cut -d: -f1)
  last=$((first + 2))
  line=$(krep -s srcline "$SHARED/one.krec" | sed -n 's/.*%  stages\.c://p' | sed -n 1p)
  assert_true "$line >= $first && $line <= $last" 'hottest line'
}

test_srcline_says_when_lines_are_missing() {
  assert_status 0 krep -s srcline "$SHARED/one.krec"
  assert_lacks err 'no source lines'
  assert_status 0 krep -s srcline --symfs "$PWD" "$SHARED/one.krec"
  assert_has err '100% of the cost has no source lines, above all in stages; .*--debug-dir'
}

test_the_name_of_an_inlined_function_leads_to_its_host() {
  assert_status 1 krep --stdio --annotate churn "$SHARED/one.krec"
  assert_has err 'churn has no code of its own; it is inlined into [a-z]+'
  assert_status 0 krep -S churn "$SHARED/one.krec"
  assert_has err 'churn is inlined into [a-z]+'
}

test_the_idle_share_follows_the_filters() {
  local cpu heading
  for cpu in 0 1; do
    krep -g none -s comm --cpu $cpu "$ROOT/testdata/v1/x86_64-live.krec" >out 2>err
    heading=$(sed -n 's/.*idle: \([0-9.]*\)%.*/\1/p' out)
    assert_near "$heading" "$(percent_of out swapper)" 0.1 "idle share of CPU $cpu"
  done
}

test_filters_split_the_samples_without_overlap() {
  local file=$SHARED/two.krec all pid
  all=$(krep --info --json "$file" | jq .samples)
  assert_eq $(($(self_samples --time ,0.1 "$file") + $(self_samples --time 100ms, "$file"))) "$all"
  assert_eq $(($(self_samples --cpu 0 "$file") + $(self_samples --cpu 1-4095 "$file"))) "$all"
  krep --script -g none "$file" >samples
  assert_eq "$(self_samples --comms other "$file")" "$(grep -c '^ *other ' samples)"
  assert_eq "$(self_samples --dsos other -S 'c*' "$file")" "$(grep -cE ' c[a-z]+\+0x.*/other\)' samples)"
  pid=$(awk '$1 == "stages" { print $2; exit }' samples)
  assert_eq "$(self_samples --pid "$pid" "$file")" "$(awk -v pid="$pid" '$2 == pid' samples | wc -l)"
  assert_status 0 krep --comms nobody "$file"
  assert_has err 'no sample passes the filters'
}

test_a_symbol_filter_keeps_its_share_of_the_whole() {
  krep -S encode "$SHARED/exact.krec" >out
  assert_near "$(percent_of out .)" 30 0.5 encode
  assert_eq "$(grep -c '\[\.\]' out)" 1 rows
}

test_files_merge_and_one_may_come_through_a_pipe() {
  assert_eq "$(self_samples "$SHARED/one.krec" - < <(cat "$SHARED/two.krec"))" \
    $(($(self_samples "$SHARED/one.krec") + $(self_samples "$SHARED/two.krec")))
  krep -g none -s host,dso,sym "$SHARED/one.krec" "$SHARED/two.krec" >out
  assert_eq "$(grep -cE "%  $(hostname) +stages +\[\.\] parse$" out)" 1 'rows for parse'
}

test_a_cut_file_is_reported_with_a_warning_in_every_view() {
  local view
  head -c -1 "$SHARED/one.krec" >cut.krec
  for view in --stdio --csv --json --script '--export folded' '--export pprof' "--diff $SHARED/one.krec"; do
    # shellcheck disable=SC2086
    assert_status 0 krep -q $view cut.krec
    assert_has err '^krep: cut.krec: warning: cut short'
  done
  assert_eq "$(krep --info --json cut.krec | jq .finished)" false
}

test_failures_get_one_line_and_their_exit_status() {
  : >empty
  local file
  for file in missing empty "$ROOT/Makefile"; do
    assert_status 1 krep "$file"
    assert_eq "$(wc -l <err) $(wc -c <out)" '1 0' "$file"
  done
  assert_status 1 krep
  assert_has err 'no profile.krec here; name a file'
  assert_status 2 krep --sort nonsense
  assert_status 1 krep --event cycles:k "$SHARED/one.krec"
  assert_has err 'choose from: cpu-clock'
  assert_status 1 krep -o /dev/full "$SHARED/one.krec"
  assert_has err 'cannot write /dev/full: No space'
  assert_status 0 krep --version
  assert_has out '^krep [0-9.]+ \(format 2\)$'
}

test_the_output_never_overwrites_an_input() {
  cp "$SHARED/one.krec" profile.krec
  ln -s profile.krec link
  assert_status 1 krep --export svg -o link
  cmp profile.krec "$SHARED/one.krec"
}

test_a_closed_pipe_ends_krep_quietly() {
  krep --script "$SHARED/one.krec" 2>err | head -n 1 >out
  assert_lacks err 'cannot write|pipe'
}

on_terminal() { TERM=xterm script -qec "$1" /dev/null </dev/null; }

test_a_terminal_gets_a_pager_and_colour_unless_told_otherwise() {
  need script
  unset NO_COLOR KREP_PAGER
  PAGER='cat >paged' on_terminal "krep --stdio $SHARED/one.krec" >out
  assert_has paged $'\033\\[31m.*parse'
  assert_lacks out parse
  NO_COLOR=1 PAGER=no-such-pager on_terminal "krep --stdio $SHARED/one.krec" >out
  assert_has out parse
  assert_lacks out $'\033\\[3'
  assert_status 1 on_terminal "krep --export pprof $SHARED/one.krec"
  assert_has out 'name a file with -o'
}

run_tests
