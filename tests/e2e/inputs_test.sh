#!/usr/bin/env bash
# What krep is given: joined recordings, data that it does not show, and files named by options.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq perf zstd
  build_scripted first first
  build_scripted second second
  krec -q -g -o first.krec ./first spin:50
  krec -q --call-graph dwarf -o second.krec ./second spin:50
  cat first.krec second.krec >joined.krec
}

perf_record() { perf record -q -N --no-bpf-event "$@"; }
stacks() { krep --export folded --no-inline "$@"; }

test_joined_recordings_read_as_the_files_do_apart_also_from_a_pipe() {
  stacks "$SHARED"/{first,second}.krec >apart
  assert_has apart ';work;first '
  assert_has apart ';work;second '
  assert_status 0 stacks "$SHARED/joined.krec"
  diff apart out
  assert_lacks err 'damaged|cut short'
  cat "$SHARED"/{first,second}.krec | stacks - | diff apart -
}

test_a_cut_recording_does_not_hide_the_one_after_it() {
  head -c -50 "$SHARED/first.krec" | cat - "$SHARED/second.krec" >joined.krec
  assert_status 0 stacks --comms second joined.krec
  stacks --comms second "$SHARED/second.krec" | diff - out
  assert_has err 'joined.krec, part 1: cut short'
  assert_status 1 krep --verify joined.krec
  assert_has out '^joined.krec, part 2: intact'
}

test_a_perf_data_can_be_joined_too_or_says_what_is_unread() {
  perf_record -e cpu-clock:u -o file.data "$SHARED/first" spin:30
  cat file.data "$SHARED/second.krec" file.data >joined
  stacks file.data "$SHARED/second.krec" file.data >apart
  stacks joined | diff apart -
  perf_record -e cpu-clock:u -o - "$SHARED/first" spin:30 >pipe.data
  cat pipe.data pipe.data >joined
  assert_status 0 krep joined
  assert_has err 'another perf.data, which must be given as a file of its own, starts at 0x'
}

test_verify_audit_and_pack_cover_every_joined_recording() {
  assert_status 0 krep --verify "$SHARED/joined.krec"
  assert_eq "$(count_lines ': intact' out)" 2 verdicts
  krep --audit --json "$SHARED/joined.krec" >audit
  jq -e '.discloses | has("raw_stacks") and (has("unread") | not)' audit
  jq -e '.discloses.comms.values | contains(["first", "second"])' audit

  krep --pack -o packed.krec - <"$SHARED/joined.krec" >out
  assert_has out "^Packed $(info "$SHARED/joined.krec" .samples) samples"
  stacks packed.krec | diff <(stacks "$SHARED/joined.krec") -
  krep --pack -q --redact all -o packed.krec "$SHARED/joined.krec"
  zstd -dc packed.krec >decoded
  assert_lacks decoded "$SHARED"
  krep --pack -q --comms second -o packed.krec "$SHARED/joined.krec"
  assert_eq "$(info packed.krec '.inputs | length')" 1 'recordings left by a filter'
}

test_a_process_keeps_one_row_across_exec() {
  local file key
  # env lives too briefly to be sure of a sample, which must not break the chain.
  # shellcheck disable=SC2016
  local command=(sh -c 'i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; exec env "$0" spin:50' "$SHARED/first")
  krec -q -e cpu-clock:u -o run.krec "${command[@]}"
  perf_record -e cpu-clock:u -o perf.data "${command[@]}"
  krep --pack -q -o packed.krec run.krec
  for file in run.krec perf.data packed.krec; do
    for key in pid tid; do
      krep -s $key $file | grep -v '^#' | grep . >rows
      assert_eq "$(wc -l <rows)" 1 "rows by $key in $file"
      assert_has rows '100.00% +[0-9]+:first'
    done
    krep -s pid,comm $file >rows
    assert_has rows ':sh +sh'
  done
}

test_data_of_a_perf_data_that_is_not_shown_gets_a_note() {
  local row
  for row in 'register values|-e cpu-clock:u --user-regs' \
    'context-switch records|-e cpu-clock:u --switch-events' 'register values|-e cpu-clock:u -I'; do
    # shellcheck disable=SC2086
    perf_record ${row#*|} -o perf.data "$SHARED/first" spin:20 'sh:sleep 0.01'
    assert_status 0 krep perf.data
    assert_has out "^# Note: .*not shown: .*${row%|*}"
    assert_status 0 krep --export folded perf.data
    assert_has err "not shown: .*${row%|*}"
  done
  perf_record -e cpu-clock:u --call-graph dwarf -o perf.data "$SHARED/first" spin:20
  krep --info perf.data >out
  assert_lacks out 'not shown'
}

test_stacks_unwound_from_a_precise_event_get_a_warning_in_every_report() {
  local file view
  assert_status 0 krec -g -e cpu-clock:up -o run.krec "$SHARED/first" spin:20
  assert_has err 'cpu-clock:up is a precise event.*without :p'
  perf_record --call-graph dwarf -e cpu-clock:up -o perf.data "$SHARED/first" spin:20
  krep --pack -q --redact all -o packed.krec perf.data
  for file in run.krec perf.data packed.krec; do
    for view in --stdio --info --export={html,svg,firefox}; do
      assert_status 0 krep -q "$view" $file
      assert_has out 'precise event: user stacks may be wrong'
    done
    for view in --script --csv --json --export={folded,pprof}; do
      assert_status 0 krep -q "$view" $file
      assert_has err 'warning: .*precise event: user stacks may be wrong'
    done
  done
  assert_status 0 krec --call-graph fp -e cpu-clock:up -o run.krec "$SHARED/first" spin:20
  krep --info run.krec >>err
  assert_lacks err 'precise'
}

# record_kernel: perf.data has samples in the kernel, and `good` is its kallsyms.
record_kernel() {
  need_root
  perf_record -e cpu-clock:k -o perf.data "$SHARED/first" fault:20000
  cat /proc/kallsyms >good
}

test_a_kallsyms_file_is_read_however_it_travelled() {
  record_kernel
  assert_status 0 stacks --kallsyms good perf.data
  assert_has out 'fault[a-z_]*_.k. '
  assert_lacks err kallsyms
  mv out expected
  sed 's/$/\r/' good >crlf
  { printf '\xef\xbb\xbf' && grep ' _stext$' good && grep -v ' _stext$' good; } >marked
  { grep -v ' _stext$' good && grep ' _stext$' good | tr -d '\n'; } >unended
  gzip -1 <good >packed
  tr '\n' '\r' <good >cr
  iconv -t UTF-16 crlf >wide
  iconv -t UTF-16BE good >wide_unmarked
  local file
  for file in crlf marked unended packed cr wide wide_unmarked; do
    assert_status 0 stacks --kallsyms $file perf.data
    diff expected out
    assert_lacks err kallsyms
  done
}

test_an_unusable_kallsyms_file_has_its_cause_named() {
  record_kernel
  : >empty
  sed 's/^[0-9a-f]*/0000000000000000/' good >zeros
  grep -v ' _stext$' good >partial
  awk 'NR <= 5000 || / _s?text$/' good >short
  local row
  for row in 'empty|is empty' 'zeros|only zeros.*kptr_restrict' 'partial|lacks _stext' \
    "short|cut or another kernel's" "$SHARED/first|ELF file.*--vmlinux" "$ROOT/LICENSE|no line of the form"; do
    assert_status 0 krep --kallsyms "${row%|*}" perf.data
    assert_has err "--kallsyms ${row%|*} .*${row#*|}"
    assert_lacks err 'with --kallsyms'
  done
  assert_status 1 krep --kallsyms missing perf.data
  assert_has err '--kallsyms: .*missing: No such file'
  assert_status 0 krep --kallsyms good "$SHARED/first.krec"
  assert_has err '--kallsyms is only for a perf.data'
}

test_a_mistyped_path_in_an_option_is_pointed_out() {
  local option
  for option in --symfs --debug-dir --source-dir --vmlinux; do
    assert_status 0 krep $option missing "$SHARED/first.krec"
    assert_has err "warning: $option missing: No such file"
  done
  assert_status 0 krep --debug-dir "$SHARED/first" --vmlinux . "$SHARED/first.krec"
  assert_has err '--debug-dir .*: Not a directory'
  assert_has err '--vmlinux .: Is a directory'
}

run_tests
