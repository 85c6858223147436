#!/usr/bin/env bash
# Stacks through generated code that keeps no frame pointer.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  gcc -O2 "$WORKLOADS/small_jit.c" -o small_jit
}

# assert_all_whole NAME...: every sample in the callback came through these, and each has some.
assert_all_whole() {
  local name root='^small_jit;_start;.*;main;([a-z_]*;)?run' IFS='|'
  for name; do assert_stacks "$root;${name}_.j.;spin\$"; done
  assert_eq "$(folded_share folded "$root;($*)_.j.;spin\$" ';spin$')" 100.000 "whole stacks"
}

test_a_jitdumps_cfi_is_used_and_follows_a_reused_address() {
  local mode
  for mode in live dwarf; do
    krec -q --call-graph $mode -o run.krec "$SHARED/small_jit" cfi
    rm jit-*.dump
    fold run.krec
    assert_all_whole small_frame large_frame
  done
  krep -q --pack -o packed.krec run.krec
  fold packed.krec
  assert_all_whole small_frame large_frame
}

test_a_jitdump_that_a_stack_points_to_is_not_taken_for_a_lost_binary() {
  krec --call-graph dwarf -o run.krec "$SHARED/small_jit" cfi 2>krec.err
  assert_lacks krec.err 'cannot read'
}

test_a_hundred_thousand_functions_do_not_crowd_out_the_last() {
  krec -g -o run.krec "$SHARED/small_jit" cfi 100000 2>krec.err
  fold run.krec
  assert_all_whole small_frame large_frame
  assert_lacks krec.err 'dropped'
}

test_the_jitdump_of_a_perf_data_gives_names_and_cfi() {
  need perf
  need_root
  HOME=$PWD perf record -q --no-bpf-event -k mono -F 999 --call-graph dwarf -o perf.data \
    "$SHARED/small_jit" cfi
  krep -q --no-inline --export=folded perf.data >folded
  assert_all_whole small_frame large_frame
}

test_pythons_trampolines_are_known_from_the_map() {
  local mode
  for mode in live dwarf; do
    krec -q --call-graph $mode -o run.krec "$SHARED/small_jit" python >map
    xargs rm <map
    fold run.krec
    assert_all_whole py::f1:a.py py::f2:a.py
  done
}

test_pythons_trampolines_are_found_in_memory_when_no_file_lists_them() {
  local mode
  for mode in live dwarf; do
    rm -f stop
    start_krec --call-graph $mode "$SHARED/small_jit" unlisted
    wait_until holds run.krec ';spin$'
    touch stop
    wait "$KREC"
    fold run.krec
    assert_all_whole 'py::.unnamed.'
  done
}

run_tests
