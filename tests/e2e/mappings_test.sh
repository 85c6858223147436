#!/usr/bin/env bash
# Processes with very many mappings, changing ones and oddly named ones.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq
  gcc -O2 "$WORKLOADS/mapper.c" -o mapper
  build_scripted one.so in_one -shared -fPIC
  build_scripted two.so in_two -shared -fPIC
}

ROOTED='^mapper;_start;__libc_start_main[^;]*;[^;]*;main'

mapping_bytes() { krep --audit --json "$1" | jq '.discloses.mappings.bytes // 0'; }

test_twenty_thousand_mappings_and_reloaded_plugins_are_recorded_in_every_mode() {
  local options
  for options in '--call-graph live' '--call-graph dwarf' '--call-graph dwarf --last 600'; do
    # shellcheck disable=SC2086
    krec -q $options -o run.krec "$SHARED/mapper" 20000 0 100 "$SHARED"/{one,two}.so
    krep --verify run.krec
    fold run.krec
    assert_stacks "$ROOTED;pause_between"
    assert_stacks "$ROOTED;work;in_one\$"
    assert_stacks "$ROOTED;work;in_two\$"
    # A single whole set would take 100 kB.
    assert_true "$(mapping_bytes run.krec) < 50000" "bytes of mappings with $options"
  done
}

test_only_raw_stacks_bring_mappings_and_the_audit_lists_them() {
  local mode
  for mode in none fp live dwarf; do
    krec -q --call-graph $mode -o $mode.krec "$SHARED/mapper" 0 0 30 "$SHARED/one.so"
  done
  krep -q --pack -o packed.krec dwarf.krec
  for mode in none fp live packed; do
    assert_eq "$(info $mode.krec '.inputs[0].bytes.maps // 0') $(mapping_bytes $mode.krec)" '0 0' $mode
  done
  assert_status 0 krep --audit dwarf.krec
  assert_has out 'process address layout .* removed by --pack'
}

test_a_library_loaded_after_more_mappings_than_krec_keeps_has_its_names() {
  # It runs until krec has caught up with it, however long that takes.
  record_until "$ROOTED;work;in_one\$" -g "$SHARED/mapper" 0 66000 1000000 "$SHARED/one.so"
}

test_a_program_whose_path_starts_like_anonymous_memory_is_still_a_file() {
  need_root
  build_scripted program spin -static 2>/dev/null
  local path
  for path in /SYSVx/jit-1.dump /dev/zero-tools/program /anon_hugepages/program; do
    install -D program "root$path"
    krec -q -g -o run.krec chroot root "$path" spin:100
    holds run.krec ';main;take_steps;work;spin$'
  done
}

run_tests
