#!/usr/bin/env bash
# A real workload: g++, with many short processes, large binaries and no frame pointers.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq g++
}

test_stacks_reach_the_root_in_a_file_30_times_smaller_than_perfs() {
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

test_live_and_offline_unwinding_of_the_same_samples_agree() {
  gcc -O2 -fomit-frame-pointer -pthread "$WORKLOADS/deep.c" -o deep
  build_scripted scripted spin
  # shellcheck disable=SC2016
  record-both-ways --call-graph dwarf -o raw.krec sh -c './deep 0.3 100 2
    ./scripted thread:50 clock:50 jit:0
    g++ -O2 -c -o /dev/null "$0"' "$WORKLOADS/templates.cc"
  krep --symfs /nonexistent --no-inline --script raw.krec >offline
  krep --symfs /nonexistent --no-inline --script live.krec >live
  assert_true "$(info raw.krec .user_stacks) >= 200" "user stacks"
  # A live recording holds the names of what its stacks touch, so equal names mean equal frames.
  diff live offline
  figure "$(info raw.krec .user_stacks) user stacks, identical both ways"
}

run_tests
