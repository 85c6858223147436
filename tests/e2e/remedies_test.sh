#!/usr/bin/env bash
# A message's remedy is one that this user has not tried yet, and that can work.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_root
  need setpriv
  build_scripted spin spin
}

# try COMMAND...: krec fails or not, as the machine's settings decide, but does not crash.
try() { "$@" >out 2>err || assert_eq $? 125 "status of $*"; }

test_root_without_capabilities_is_told_which_it_lacks_and_not_to_be_root() {
  local options
  for options in -a -g --off-cpu --tree --list '-e mem:jiffies' '-e sched:sched_switch'; do
    # shellcheck disable=SC2086
    try setpriv --bounding-set -all --inh-caps -all krec $options true
    cat out err >>all
  done
  assert_lacks all 'sudo|as root'
  [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 0 ] || assert_has all CAP_PERFMON
}

test_root_without_capabilities_is_not_told_to_be_root_for_missing_time() {
  [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -eq 2 ] || skip "needs kernel.perf_event_paranoid 2"
  assert_status 0 setpriv --bounding-set -all --inh-caps -all \
    krec -o run.krec sh -c 'ulimit -t 1; cat /dev/urandom >/dev/null; true'
  krep --stdio run.krec >report 2>&1
  assert_has report 'missing .*kernel time.*CAP_PERFMON on the host'
  assert_lacks report 'sudo'
  assert_lacks err 'sudo'
}

test_root_of_a_user_namespace_is_sent_outside_it() {
  unshare -Ur true || skip "cannot make a user namespace"
  [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -gt 0 ] || skip "anyone may record here"
  assert_status 125 unshare -Ur krec -a true
  assert_has err 'outside this user namespace'
  assert_lacks err 'sudo|add CAP_PERFMON'
}

test_root_is_not_told_to_be_root_where_a_file_cannot_be_read() {
  cp "$SHARED/spin" program
  # shellcheck disable=SC2016
  start_krec -g sh -c 'until [ -e go ]; do sleep 0.02; done; ./program spin:30; rm program; touch gone'
  kill -STOP "$KREC"
  wait_until is_in_state "$KREC" T
  touch go
  wait_until test -e gone
  kill -CONT "$KREC"
  wait "$KREC"
  assert_has krec.err 'cannot read .*program'
  assert_lacks krec.err 'sudo|as root'
}

test_the_rate_is_to_be_changed_by_the_option_that_set_it() {
  assert_status 0 krec -e major-faults -c 1000000 true
  assert_has err 'nothing was sampled.*lower the period \(-c\).*--off-cpu'
  assert_lacks err '\(-F\)'
  assert_status 0 krec -e major-faults/period=1000000/ true
  assert_has err 'nothing was sampled.*lower period= in -e'
  assert_status 0 krec -e emulation-faults -F max true
  assert_has err 'nothing was sampled; record for longer, or use --off-cpu'
}

# The kernel would run its timer every 10 us, and still give each sample the period asked for.
test_a_clock_is_not_sampled_faster_than_its_timer_runs() {
  assert_status 0 krec -e cpu-clock -c 1000 -m 16M -o run.krec "$SHARED/spin" spin:20
  assert_has err 'period of cpu-clock is raised .* 10000;'
  assert_lacks err 'ring was full|rate is lowered'
  assert_eq "$(info run.krec '.events[0] | .period == 10000 and .weight >= 10000 * .samples')" true
  assert_status 0 krec -e page-faults/freq=100000000/ true
  assert_has err 'rate is lowered to the kernel'
}

test_krep_does_not_ask_for_a_debug_folder_that_it_was_given() {
  krec -q -e cpu-clock:u -o run.krec "$SHARED/spin" spin:50
  assert_status 0 krep -s srcline --debug-dir . run.krec
  assert_has err 'no source lines.*add its debug files to the folder'
}

run_tests
