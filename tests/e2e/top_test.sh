#!/usr/bin/env bash
# krep --top in a real terminal. tests/bench/run has how soon it shows a change, and its memory.
# shellcheck source=tests/terminal.sh
. "$(dirname "$0")/../terminal.sh"

setup() {
  need_recording
  cat >spin.c <<'END'
#include <unistd.h>
#define SPIN(name, file) __attribute__((noinline)) void name(void) { \
	while (access(file, F_OK)) for (volatile int i = 0; i < 1000000; i++) {} }
SPIN(first_job, "second") SPIN(second_job, "stop")
int main(void) { alarm(120); first_job(); second_job(); return 0; }
END
  gcc -O1 -o spin spin.c
}

expect_gone() { (wait_until is_gone "$1") || fail "$(cat screen)"; }
is_gone() { ! is_shown "$1"; }

test_a_pipe_shows_a_change_of_workload_and_can_be_frozen_saved_and_outlived() {
  open_terminal
  press "$BUILD/krec -q -g -o - $SHARED/spin | $BUILD/krep --top --window 1 -" Enter
  expect '[0-9]%.* first_job'
  press p
  expect frozen
  touch second
  press R
  expect 'krep-1.krec'
  krep --verify krep-1.krec >out
  krep --stdio --annotate first_job krep-1.krec >out
  assert_has out '[0-9]%.*[0-9a-f]+: '
  press p
  expect '[0-9]%.* second_job'
  expect_gone first_job
  touch stop
  expect ended
  expect '[0-9]%.* second_job'
  press q
  expect '^ready> *$'
}

test_every_view_follows_a_growing_file() {
  local view
  "$BUILD/krec" -q -g -o live.krec "$SHARED/spin" 3>&- &
  wait_until test -s live.krec
  open_terminal
  press "$BUILD/krep --top --window 1 live.krec" Enter
  expect '[0-9]%.* first_job'
  press a
  expect '\[4 Code\]'
  for view in 5 6 2 3; do
    press $view
    expect "\[$view "
  done
  expect first_job
  touch second
  expect second_job
  touch stop
  wait $!
  expect ended
}

test_old_stacks_and_threads_are_forgotten_without_harm_to_the_last_seconds() {
  long-recording 6 >long.krec
  open_terminal
  press "$BUILD/krep --top long.krec" Enter
  expect '(49\.9|50\.0)[0-9]%.* minute_6'
  expect ended
  press R
  expect 'krep-1.krec'
  krep --export folded krep-1.krec >folded
  assert_lacks folded 'unknown|damaged'
  krep --export folded --time 357, long.krec >wanted
  assert_eq "$(sort wanted | comm -23 - <(sort folded) | count_lines .)" 0 'stacks that the saved seconds lack'
}

test_what_is_not_a_recording_is_refused() {
  open_terminal
  press "seq 1000 | $BUILD/krep --top -; echo status \$?" Enter
  expect '^status 1'
  assert_has screen 'krep: standard input'
}

run_tests
