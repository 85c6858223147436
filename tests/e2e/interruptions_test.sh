#!/usr/bin/env bash
# The flight recorder, and recordings that are stopped, killed or cannot be written.
# shellcheck disable=SC2016
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq
  build_scripted spin spin
  build_scripted early early
}

has_written() { [ "$(count_lines 'wrote ' krec.err)" -ge "$1" ]; }

test_the_flight_recorder_writes_the_last_seconds_on_each_signal_and_at_exit() {
  local mode file count
  for mode in live dwarf; do
    mkdir $mode
    rm -f ready
    cp "$SHARED/spin" program
    krec --call-graph $mode -F 499 --last 1 -o $mode/run.krec sh -c \
      '"$0" spin:100; sleep 1.1; exec nice -n -5 ./program spin:50 touch:ready spin-until:never' \
      "$SHARED/early" 2>krec.err &
    KREC=$!
    wait_until test -e ready
    rm program
    assert_eq "$(ls -A $mode)" '' "files before a signal"
    for count in 1 2; do
      kill -USR2 $KREC
      wait_until has_written $count
    done
    stop_krec
    assert_eq "$(find $mode -type f | grep -cE '/run(-[0-9]{8}-[0-9]{6}(-2)?)?\.krec$')" 3 "files"
    for file in "$mode"/*; do
      krep --verify "$file"
      assert_eq "$(info "$file" .duration_ns)" 1000000000 "duration"
      fold "$file"
      assert_stacks "$STEP;work(_until)?;spin\$" 5
      assert_lacks folded '(^|;)early[; +]'
    done
  done
}

test_the_flight_recorder_names_a_program_that_has_ended_and_gone() {
  cp "$SHARED/early" program
  krec -q -g --last 600 -o run.krec sh -c './program spin:200; rm program; sleep 2'
  holds run.krec "$STEP;work;early\$"
}

test_a_dump_that_fails_does_not_end_the_flight_recorder() {
  mkdir folder
  krec --last 5 -o folder/run.krec "$SHARED/spin" await:never 2>krec.err &
  KREC=$!
  wait_until grep -q USR2 krec.err
  rmdir folder
  kill -USR2 $KREC
  wait_until grep -q 'cannot create folder/run-' krec.err
  mkdir folder
  stop_krec
  krep --verify folder/run.krec
}

pause_krec() {
  kill -STOP "$KREC"
  wait_until is_in_state "$KREC" T
  touch go
  wait_until test -e ready
  kill -CONT "$KREC"
}

test_samples_lost_while_krec_is_stopped_are_counted_and_shown() {
  start_krec -g -e page-faults -c 20 "$SHARED/spin" await:go fault:100000 'sh:sleep 2' touch:ready
  pause_krec
  wait "$KREC"
  assert_true "$(info run.krec .lost) >= 500" "samples lost"
  assert_near "$(info run.krec '.samples + .lost')" 5000 1 "samples kept and lost"
  assert_has krec.err 'a ring was full'
  local view
  for view in --stdio --script --export=folded --info; do
    krep $view run.krec >out 2>&1
    assert_has out '[1-9][0-9,]* +(samples )?(were )?lost|lost:? [1-9]'
  done
}

test_samples_lost_at_the_very_end_are_counted_although_no_record_reports_them() {
  [ "$(uname -r | cut -d. -f1)" -ge 6 ] || skip "the kernel keeps no count of them"
  # shellcheck disable=SC2016
  start_krec -g -e page-faults -c 20 sh -c 'echo $$ >pid; exec "$0" await:go fault:100000' "$SHARED/spin"
  kill -STOP "$KREC"
  wait_until is_in_state "$KREC" T
  touch go
  wait_until test -s pid
  wait_until is_in_state "$(cat pid)" Z
  kill -CONT "$KREC"
  wait "$KREC"
  assert_true "$(info run.krec .lost) >= 500" "samples lost"
  assert_has krec.err 'a ring was full'
}

# The records of so many programs overflow one CPU's ring.
FLOOD='until [ -e go ]; do sleep 0.02; done; for i in $(seq 1200); do /bin/true; done'
ONE_CPU=(taskset -c "$(sed -n 's/^Cpus_allowed_list:\t\([0-9]*\).*/\1/p' /proc/self/status)")
OTHER_CPU=$(sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)

test_maps_are_read_again_after_their_records_were_lost() {
  start_krec -g "${ONE_CPU[@]}" sh -c "$FLOOD; exec $SHARED/spin touch:ready spin-until:never"
  pause_krec
  wait_until holds run.krec "$STEP;work_until;spin\$"
  stop_krec
  assert_true "$(info run.krec .lost_sideband) > 0" "records lost"
}

test_a_child_is_read_although_its_parent_could_not_be() {
  # The parent's exec is lost, and it is sampled, forks and ends before krec can look at it.
  start_krec -g -m 64M -F 199 "${ONE_CPU[@]}" sh -c "$FLOOD"'; taskset -c "$1" sh -c "
    i=0; while [ \$i -lt 30000 ]; do i=\$((i + 1)); done; $0 touch:started spin-until:stop &"
    until [ -e started ]; do sleep 0.02; done; touch ready; exec sleep 600' "$SHARED/spin" "$OTHER_CPU"
  trap 'touch stop; jobs -p | xargs -r kill || true; sleep 0.2' EXIT
  pause_krec
  wait_until holds run.krec "$STEP;work_until;spin\$"
  stop_krec
}

test_a_killed_recorder_leaves_all_but_the_last_second() {
  local delay
  for delay in 0 0.2 0.45; do survives_kill $delay >>gaps; done
  figure "seconds missing after kill -9: $(xargs printf '%.2f ' <gaps)"
}

test_a_file_that_cannot_grow_is_reported_and_stays_usable() {
  echo precious >run.krec
  assert_status 125 prlimit --fsize=400 krec -g -o run.krec touch ran
  assert_has err 'cannot write run.krec: File too large'
  assert_eq "$(cat run.krec)" precious
  [ ! -e ran ] || fail "the command ran"

  start_krec -g "$SHARED/spin" spin-until:never
  wait_until holds run.krec ';spin$'
  prlimit --pid "$KREC" --fsize=$(($(stat -c %s run.krec) + 100))
  assert_status 125 wait "$KREC"
  assert_has krec.err 'cannot write run.krec: File too large.*what was written before is usable'
  holds run.krec "$STEP;work_until;spin\$"
}

test_each_write_failing_in_turn_is_reported_and_leaves_a_usable_file() {
  need strace
  local write status usable=0
  for ((write = 1; ; write++)); do
    status=0
    # shellcheck disable=SC2094
    strace -o trace -P "$PWD/run.krec" -e "inject=write,writev:error=ENOSPC:when=$write" \
      krec -g -o - "$SHARED/spin" spin:30 'sh:sleep 0.9' spin:30 >run.krec 2>err || status=$?
    grep -q INJECTED trace || break
    assert_eq $status 125 "status after write $write failed"
    assert_has err 'cannot write to standard output: No space left on device'
    grep -q 'is usable' err || continue
    fold run.krec
    assert_lacks folded 'spin[+]0x'
    usable=$((usable + 1))
  done
  assert_eq $status 0 "status with no failure"
  assert_true "$usable >= 2" "failures after the start"
  figure "$((write - 1)) writes failed in turn"
}

run_tests
