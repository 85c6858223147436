#!/usr/bin/env bash
# krec's threads under ThreadSanitizer: sixteen drain threads on made-up rings, and a real run.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

TSAN=$BUILD/threads
export TSAN_OPTIONS=halt_on_error=1

setup() {
  make -s -C "$ROOT" BUILD="$TSAN" CFLAGS='-O1 -g -fsanitize=thread' "$TSAN/krec" \
    "$TSAN/tests/unit/record/rings/drain_test" 
}

# The sanitizer's fixed layout does not survive the address randomisation of recent kernels.
test_the_drain_threads_of_256_cpus_do_not_race() { setarch -R "$TSAN/tests/unit/record/rings/drain_test"; }

test_a_recording_of_many_short_processes_does_not_race() {
  need_recording
  # The sanitizer makes system calls of its own in the worker.
  # shellcheck disable=SC2016 # for the inner shell
  setarch -R without-seccomp "$TSAN/krec" -g -F 4000 -o run.krec sh -c 'for i in $(seq 300); do ls / >/dev/null; done'
  krep --export folded run.krec >folded
  assert_has folded '^ls;'
}

run_tests
