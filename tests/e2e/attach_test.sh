#!/usr/bin/env bash
# krec on what runs already, on chosen CPUs, and on time spent blocked.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq
  build_scripted target spin
  build_scripted bystander bystanding
}

THREAD='^target;[^[][^;]*;[^;]*'

# attach_for_steps THREADS OPTION...: attaches to a process with so many idle threads.
attach_for_steps() {
  start_target "$SHARED/bystander" touch:ready spin-until:never
  start_target "$SHARED/target" "park:$1" touch:ready await:go spin:60 thread:60 \
    "sh:$SHARED/target clock:60" 'sh:exit 0'
  start_krec -v -g -p "$TARGET"
  DESCRIPTORS=$(find "/proc/$KREC/fd" -ignore_readdir_race -lname '*perf_event*' | wc -l)
  touch go
  wait "$TARGET"
  wait "$KREC"
  fold run.krec
  assert_stacks "$STEP;work;spin\$"
  assert_stacks "$THREAD;later_thread;work;spin\$"
  assert_stacks "$STEP;read_clock"
  assert_lacks folded bystand
}

test_a_process_is_followed_into_later_threads_and_children_until_it_ends() { attach_for_steps 2; }

test_thousands_of_threads_take_few_descriptors() {
  need_root
  attach_for_steps 3000
  assert_true "$DESCRIPTORS <= 16 * $(nproc --all)" "descriptors"
}

test_a_thread_is_sampled_without_its_siblings() {
  local idle tid
  need_root
  for idle in 0 1000; do
    start_target "$SHARED/target" sibling:stop park:$idle touch:ready spin-until:never
    tid=$(ps -Lo tid= -p "$TARGET" | awk 'NR == 2 { print $1 }')
    start_krec -g -t "$tid"
    wait_until holds run.krec "$THREAD;sibling;work_until;spin\$"
    touch stop
    wait "$KREC"
    fold run.krec
    assert_lacks folded ';main;'
    kill "$TARGET"
    rm stop
  done
}

test_the_target_outlives_the_recording() {
  start_target "$SHARED/target" touch:ready spin-until:stop
  krec -q -g --duration 0.1 -p "$TARGET"
  assert_status 3 krec -g -p "$TARGET" sh -c 'exit 3'
  touch stop
  wait "$TARGET"
}

test_only_the_chosen_cpu_is_sampled() {
  need_root
  { taskset -c 0 true && taskset -c 1 true; } || skip "needs CPUs 0 and 1"
  start_target taskset -c 0 "$SHARED/bystander" touch:ready spin-until:never
  # It is mapped on one CPU and sampled on the other.
  # shellcheck disable=SC2016
  krec -q -C 1 -o run.krec taskset -c 0 "$SHARED/target" 'sh:taskset -pc 1 $PPID' spin:100
  fold run.krec
  assert_stacks '^target;spin$'
  assert_lacks folded bystanding
  assert_eq "$(krep --script run.krec | grep -oE ' \[[0-9]{3}\] ' | sort -u)" ' [001] '
}

test_naps_last_as_long_as_by_their_own_clock_and_have_whole_stacks() {
  local mode
  for mode in live dwarf; do
    nap 2,100000 --call-graph $mode
    assert_near "$LONG" "$OWN_LONG" 5 "time in the long nap"
    assert_near "$SHORT" "$OWN_SHORT" 5 "time in the short nap"
  done
}

# The burst thins out the stacks, and krec is stopped so that it cannot look at the naps in /proc.
# There are no other samples, whose stacks krec would then really lack the room for.
test_a_long_wait_without_a_stack_is_not_blamed_on_krecs_speed() {
  chrt -f 1 true || skip "needs real-time scheduling"
  # shellcheck disable=SC2016
  assert_status 0 krec --off-cpu -e major-faults -c 1000000 -o run.krec chrt -f 1 sh -c 'exec "$0" naps:5000,20 \
    "sh:kill -STOP $PPID" naps:3,21000 "sh:kill -CONT $PPID"' "$SHARED/target"
  assert_lacks err 'fell behind'
  krep --info run.krec >info
  assert_has info 'a wait that was timed'
  assert_lacks info 'was behind'
}

are_parked() { [ "$(ps -Lo stat= -p "$TARGET" | tail -n 3 | count_lines ^S)" -eq 3 ]; }

has_off_cpu_time() { fold run.krec --event off-cpu && grep -q parked folded; }

test_threads_blocked_for_the_whole_recording_appear() {
  need_root
  start_target "$SHARED/target" park:3 touch:ready await:never
  wait_until are_parked
  start_krec --off-cpu -p "$TARGET"
  wait_until has_off_cpu_time
  stop_krec
  fold run.krec --event off-cpu
  assert_near "$(folded_count folded "$THREAD;parked;[^;]*pause;.*_.k.")" \
    "$(info run.krec '3 * .duration_ns / 1000')" 1 "microseconds"
}

run_tests
