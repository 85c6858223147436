#!/usr/bin/env bash
# A real workload: g++, with many short processes, large binaries and no frame pointers.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq g++
}

test_stacks_reach_the_root() {
  krec -q -g -o run.krec "$WORKLOADS/compile.sh" 1
  assert_true "$(info run.krec '100 * .complete_user_stacks / .user_stacks') >= 99" "complete stacks"
}

test_live_and_offline_unwinding_of_the_same_samples_agree() {
  gcc -O2 -fomit-frame-pointer -pthread "$WORKLOADS/deep.c" -o deep
  build_scripted scripted spin
  build_scripted no-cfi spin -fomit-frame-pointer -fno-asynchronous-unwind-tables
  # shellcheck disable=SC2016
  record-both-ways --call-graph dwarf -o raw.krec sh -c './deep 0.3 100 2
    ./scripted thread:50 clock:50 jit:0
    ./no-cfi spin:50
    g++ -O2 -c -o /dev/null "$0"' "$WORKLOADS/templates.cc"
  krep --symfs /nonexistent --no-inline --script raw.krec >offline
  krep --symfs /nonexistent --no-inline --script live.krec >live
  assert_true "$(info raw.krec .user_stacks) >= 200" "user stacks"
  # A live recording holds the names of what its stacks touch, so equal names mean equal frames.
  diff live offline
  figure "$(info raw.krec .user_stacks) user stacks, identical both ways"
}

run_tests
