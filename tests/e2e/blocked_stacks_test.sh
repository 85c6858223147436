#!/usr/bin/env bash
# The stacks of threads that were blocked before krec came, of which /proc gives two registers.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

build_blocked() { "$@" -pthread -fno-optimize-sibling-calls "$WORKLOADS/blocked.c" -o blocked; }

are_blocked() { [ "$(ps -Lo stat= -p "$TARGET" | count_lines -v ^S)" -eq 0 ]; }

# The stacks, from the thread's routine to the function that blocks.
record_blocked() {
  start_target ./blocked ready
  wait_until are_blocked
  krec -q --off-cpu -p "$TARGET" --duration 0.1 -o run.krec
  fold run.krec --event off-cpu
  sed -E 's/^[^;]*;//; s/;[^;]*(syscall|poll)[; ].*//; s/\.cold//
    s/^(_start;__libc_start_main[^;]*|[^;[]*);[^;]*;(main|[a-z]*_thread)/\2/' folded | sort >stacks
}

# check_blocked COMPILER FLAG...
check_blocked() {
  [ "$(uname -m)" = x86_64 ] || skip "is for x86-64"
  need_root
  need "$1"
  build_blocked "$@"
  record_blocked
  local stack
  for stack in 'plain_thread;plain' 'indirect_thread;plain' 'stale_thread;unwritten' \
    'switch_thread;in_case' 'alloca_thread;sized' 'again_thread;sized' 'branch_thread;sometimes' \
    'aligned_thread;aligned' 'cold_thread;split'; do
    assert_has stacks "^$stack\$"
  done
  assert_has stacks '^main;in_library$'
  assert_has stacks '^outermost_thread$'
  assert_has stacks '^jit_thread;[^;]*;generated_code_calls$'
  assert_has stacks '^(.truncated.|ambiguous_thread);sized$'
  assert_lacks stacks 'litter|earlier|detour|^[^[].*in_fiber'

  # Before every instruction, a stack may be cut but never wrong.
  step-through --blocked --from traced ./blocked >steps 2>&1
  assert_has steps '^wrong: 0$'
  assert_has steps '^unequal: 0$'
}

test_gcc_without_optimization() { check_blocked gcc -O0; }
test_gcc_with_frame_pointers() { check_blocked gcc -O2 -fno-omit-frame-pointer; }
test_gcc_without_frame_pointers() { check_blocked gcc -O2 -fomit-frame-pointer; }
test_clang_without_optimization() { check_blocked clang -O0; }
test_clang_with_frame_pointers() { check_blocked clang -O2 -fno-omit-frame-pointer; }
test_clang_without_frame_pointers() { check_blocked clang -O2 -fomit-frame-pointer; }

test_stack_probes() {
  check_blocked gcc -O2 -fno-omit-frame-pointer -fstack-clash-protection -fstack-protector-strong
}

test_frame_pointers_without_cfi() {
  check_blocked gcc -O2 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
}

run_tests
