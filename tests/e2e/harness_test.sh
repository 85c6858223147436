#!/usr/bin/env bash
# tests/lib.sh lets no failure pass, wherever the shell would drop its status.
# shellcheck disable=SC2016
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

# judge STATUS BODY: runs a test with that body, for which krep is a program that crashes.
judge() {
  mkdir -p build
  printf '#!/bin/sh\nulimit -c 0; kill -SEGV $$\n' >build/krep
  chmod +x build/krep
  printf '. "$ROOT/tests/lib.sh"\ntest_it() { %s; true; }\nrun_tests\n' "$2" >inner.sh
  BUILD=$PWD/build ONLY=. assert_status "$1" bash inner.sh
}

test_a_sound_test_passes() {
  judge 0 'assert_eq "$(echo a | count_lines b)" 0; if false; then :; fi'
  assert_has out '^ok - it$'
}

test_a_failure_in_a_pipeline_or_a_substitution_fails_the_test() {
  local body
  for body in 'false | cat' 'assert_eq "$(false)" ""' 'local value=$(false; true)' 'cat <(false)' \
    ': "$(count_lines a missing)"' ': "$(fail why)"'; do
    judge 1 "$body"
    assert_has out '^not ok - it$'
  done
}

test_a_crash_of_krep_fails_the_test_where_an_error_would_not() {
  judge 1 'if krep --verify file 2>/dev/null; then :; fi'
  assert_has out 'krep --verify file was killed by signal 11'
}

test_ci_may_not_skip_a_recording() {
  local forbidden='id() { echo 1000; }; cat() { echo 3; }; need_recording'
  CI='' judge 0 "$forbidden"
  assert_has out '^ok - it # SKIP .*paranoid'
  CI=true judge 1 "$forbidden"
  assert_has out 'CI may not skip'
}

run_tests
