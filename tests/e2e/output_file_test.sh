#!/usr/bin/env bash
# The name of krec's file: starts that fail, and others who want the same name.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq
  build_scripted spin spin
}

command_in() { info "$1" '.inputs[0].facts.command_line'; }

test_a_start_that_fails_leaves_the_folder_as_it_was() {
  mkdir folder
  echo earlier >folder/run.krec
  assert_status 127 krec -o folder/run.krec ./no-such-program
  assert_status 125 krec -o folder/run.krec -e no-such-event true
  assert_status 125 krec -o folder/run.krec --max-size 1K true
  assert_eq "$(ls -A folder) $(cat folder/run.krec)" 'run.krec earlier'
}

test_a_start_that_is_killed_leaves_nothing() {
  need strace
  mkdir folder
  assert_status 137 strace -o /dev/null -e inject=perf_event_open:signal=KILL \
    krec -o folder/run.krec true
  assert_eq "$(ls -A folder)" ''
}

test_krecs_with_one_output_each_keep_their_recording_and_say_where() {
  krec -q -o run.krec true earlier
  local name krecs=()
  for name in first second third; do
    krec -o run.krec "$SHARED/spin" touch:$name await:stop 2>$name.err &
    krecs+=($!)
  done
  wait_until test -e run.krec -a -e run-2.krec -a -e run-3.krec
  touch stop
  for name in "${krecs[@]}"; do wait "$name"; done
  for name in first second third; do
    command_in "$(sed -n 's/^krec: wrote \([^:]*\):.*/\1/p' $name.err)" >out
    assert_has out "touch:$name"
  done
  command_in run.krec.old >out
  assert_has out 'true earlier'
  assert_eq "$(cat ./*.err | count_lines 'another krec is writing run.krec, so this')" 2
}

test_a_flight_recorder_that_ends_leaves_a_running_recording_alone() {
  start_krec "$SHARED/spin" await:stop
  assert_status 0 krec --last 5 -o run.krec true flight
  assert_has err 'wrote run-2.krec'
  stop_krec
  assert_has krec.err 'wrote run.krec'
  command_in run.krec >out
  assert_has out await:stop
}

test_a_file_that_was_moved_or_removed_meanwhile_is_not_said_to_be_there() {
  start_krec "$SHARED/spin" await:stop
  mv run.krec moved.krec
  stop_krec
  assert_has krec.err 'wrote .*/moved.krec'
  start_krec "$SHARED/spin" await:stop
  rm run.krec
  assert_status 125 stop_krec
  assert_has krec.err 'run.krec was removed'
  assert_lacks krec.err 'krec: wrote'
}

run_tests
