#!/usr/bin/env bash
# Checks that rest on a timer's statistics, or on a machine that keeps up. Run them on an idle one.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq g++
  gcc -O2 -g -o stages "$WORKLOADS/stages.c"
  build_scripted target spin
}

record_stages() { krec -q -g -e cpu-clock:u -F 10000 -o "$@"; }

test_a_timer_gives_each_function_its_share() {
  gcc -O2 -pthread "$WORKLOADS/deep.c" -o deep
  krec -q -g -o run.krec ./deep 5 10
  fold run.krec
  assert_near "$(folded_count folded ';heavy$') / $(folded_count folded ';light$')" 3 20 "heavy to light"
}

test_latency_gives_equally_long_phases_equal_shares() {
  [ "$(nproc)" -ge 2 ] || skip "needs two CPUs"
  gcc -O2 -pthread "$WORKLOADS/waiter.c" -o waiter
  krec -q -g -o run.krec ./waiter phases 2000
  fold run.krec --latency
  assert_near "$(folded_share folded serial_phase _phase)" 50 10 "share by wall clock"
  assert_near "$(folded_count folded _phase)" 4000000 10 "microseconds"
}

test_a_function_made_20_percent_slower_ranks_first() {
  gcc -O2 -no-pie -o rebuilt "$WORKLOADS/stages.c"
  record_stages base.krec "$SHARED/stages" 30000
  record_stages slow.krec ./rebuilt 30000 120
  krep --diff base.krec slow.krec --json >diff.json
  assert_eq "$(jq -r '.rows[0] | "\(.sym) \(.significant)"' diff.json)" 'encode true'
  local ratio
  ratio=$(jq '.rows[0].ratio' diff.json)
  figure "a function with 1.20 times the work shows as $ratio times the cost"
  assert_true "$ratio > 1.07 && $ratio < 1.35" ratio
}

# The workload repeats itself every millisecond or two, and so falls in and out of step with the timer.
test_like_runs_mark_nothing_at_least_49_times_in_50() {
  local alarms=0
  for _ in $(seq 400); do
    record_stages a.krec "$SHARED/stages" 1500
    record_stages b.krec "$SHARED/stages" 1500
    krep --diff a.krec b.krec --json >diff.json
    alarms=$((alarms + $(jq '[.rows[] | select(.significant)][:1] | length' diff.json)))
  done
  figure "$alarms of 400 pairs of like runs mark anything"
  assert_true "$alarms <= 8" alarms
}

test_off_cpu_totals_stay_right_when_switches_are_subsampled() {
  nap 6000,40
  assert_true "$(info run.krec '.events[-1].samples') < 6000" "stacks taken of 12,000 naps"
  assert_near "$LONG + $SHORT" "($OWN_LONG + $OWN_SHORT)" 20 "time in naps"
  assert_near "$LONG" "$OWN_LONG" 10 "time in the longer naps"
}

test_a_compiler_loses_nothing_in_a_file_30_times_smaller_than_perfs() {
  need perf
  # perf's file grows with CPU time and ours mostly with the code that ran. So that the machine's
  # speed cannot decide, a fast one does more rounds: those that give 16,000 samples.
  local rounds=2 complete size perfs
  until
    krec -q -g -F 999 -o run.krec "$WORKLOADS/compile.sh" "$rounds"
    [ "$(info run.krec .samples)" -ge 16000 ] || [ "$rounds" -ge 8 ]
  do rounds=$((rounds + 1)); done
  perf record -q -N -B --call-graph dwarf -F 999 -o perf.data "$WORKLOADS/compile.sh" "$rounds"
  complete=$(info run.krec '100 * .complete_user_stacks / .user_stacks')
  size=$(stat -c %s run.krec) perfs=$(stat -c %s perf.data)
  figure "$rounds rounds: $complete% of $(info run.krec .user_stacks) stacks complete; $size bytes, perf $perfs"
  assert_true "$complete >= 99" "complete stacks"
  assert_eq "$(info run.krec '.lost + .lost_sideband')" 0 "records lost"
  assert_true "$perfs >= 30 * $size" "size beside perf's"
  zstd -qt run.krec
}

test_tree_gives_a_loop_among_short_lived_processes_its_true_share() {
  need_root
  # shellcheck disable=SC2016
  assert_status 0 krec --tree -o run.krec bash -c \
    'for ((i = 0; i < 4000; i++)); do /bin/true; done; "$0" spin:1000; times >times' "$SHARED/target"
  assert_lacks err missing
  fold run.krec
  local share truth
  share=$(folded_share folded '^target;')
  truth=$(awk -F '[ms ]' '{ sum += 60 * ($1 + $4) + $2 + $5 } END { print 100 / sum }' times)
  figure "the loop has $share% of the samples, and $truth% of the CPU time"
  assert_near "$share" "$truth" 15 "the loop's share"
}

test_idle_machines_pipelines_and_builds_raise_no_alarm() {
  need_root
  local options
  for options in '' '--tree' '-a' '-C 0' '-e cpu-clock:u'; do
    # shellcheck disable=SC2086
    {
      krec $options -o run.krec sleep 1
      krec $options -o run.krec sh -c 'dd if=/dev/zero bs=1 count=300000 status=none | cat >/dev/null'
      krec $options -o run.krec "$WORKLOADS/compile.sh" 1
    } 2>err
    ! grep missing err || fail "with '$options': $(cat err)"
  done
}

run_tests
