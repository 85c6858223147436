#!/usr/bin/env bash
# Stacks that leave Go's compiled code: for its assembly, for C and back, and for a signal.
# shellcheck source=tests/go.sh
. "$(dirname "$0")/../go.sh"

setup() {
  need go
  need_recording
  build_mixed plain -fomit-frame-pointer
  build_mixed framed -fno-omit-frame-pointer
}

test_assembly_routines_have_their_callers() { check_go_assembly "$SHARED/plain"; }
test_c_has_its_callers_in_go() { check_go_calling_c "$SHARED/plain"; }
test_the_signal_handler_leads_to_the_interrupted_goroutine() { check_go_signals "$SHARED/plain"; }

test_a_panic_leads_to_the_function_that_faulted() { check_go_faults; }

test_a_callback_from_c_is_cut_with_a_remedy_that_works() {
  expect_of_go "$SHARED/plain" callback ';main.spin$' '.truncated.;calledBack;crosscall2;.*spin$'
  krep --info run.krec >info.txt
  assert_has info.txt 'truncated: .*between Go and C'
  assert_has info.txt 'remedy: build with -fno-omit-frame-pointer'
  check_c_calling_go "$SHARED/framed"
}

run_tests
