#!/usr/bin/env bash
# Names, lines and inlined calls of stripped Go programs, which come from the runtime's own tables.
# shellcheck source=tests/go.sh
. "$(dirname "$0")/../go.sh"

setup() { need go llvm-symbolizer python3 ld.lld; }

test_the_tables_agree_with_dwarf() { stripped_twin_agrees Go; }

# The table has no section of its own here, and its addresses are left to the loader.
test_the_tables_are_found_after_lld_has_linked_a_pie() {
  stripped_twin_agrees 'Go, lld' -buildmode=pie -ldflags '-linkmode=external -extldflags=-fuse-ld=lld'
}

test_a_stripped_program_has_names_and_packs_with_lines() {
  need_recording
  check_stripped_recording -ldflags '-s -w'
}

test_a_program_that_kept_only_its_global_symbols_has_names() {
  need_recording
  build_go program -ldflags=-linkmode=external
  strip --discard-all program
  krec -q -g -o run.krec ./program
  fold run.krec
  assert_stacks ';main.main;main.work$'
}

run_tests
