#!/usr/bin/env bash
# krec's threads under ThreadSanitizer: sixteen drain threads on made-up rings, unwinding on several
# threads, and a real run.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

TSAN=$BUILD/threads
export TSAN_OPTIONS=halt_on_error=1

setup() {
  make -s -C "$ROOT" BUILD="$TSAN" CFLAGS='-O1 -g -fsanitize=thread' "$TSAN/krec" \
    "$TSAN/tests/unit/record/rings/drain_test" "$TSAN/tests/unit/libcommon/resolve/resolver_test" \
    "$TSAN/tests/unit/record/host/crew_test" "$TSAN/tests/tools/replay-rings"
}

# The sanitizer's fixed layout does not survive the address randomisation of recent kernels.
test_the_drain_threads_of_256_cpus_do_not_race() { setarch -R "$TSAN/tests/unit/record/rings/drain_test"; }

test_unwinding_random_histories_on_several_threads_does_not_race() {
  setarch -R "$TSAN/tests/unit/record/host/crew_test"
  setarch -R "$TSAN/tests/unit/libcommon/resolve/resolver_test"
}

test_a_compilers_samples_on_512_rings_give_the_same_file_with_threads_and_do_not_race() {
  need_root
  need zstd
  replay-rings capture tape 2000 "$WORKLOADS/compile.sh" 1
  replay-rings play tape 512 0 alone.krec >/dev/null
  setarch -R "$TSAN/tests/tools/replay-rings" play tape 512 7 many.krec >counts
  assert_true "$(cut -d' ' -f2 counts) > 0" 'stacks that were unwound ahead'
  assert_same_recording alone.krec many.krec
}

test_a_recording_of_many_short_processes_does_not_race() {
  need_recording
  # The sanitizer makes system calls of its own in the worker.
  # shellcheck disable=SC2016 # for the inner shell
  setarch -R without-seccomp "$TSAN/krec" -g -F 4000 -o run.krec sh -c 'for i in $(seq 300); do ls / >/dev/null; done'
  krep --export folded run.krec >folded
  assert_has folded '^ls;'
}

run_tests
