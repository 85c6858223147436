#!/usr/bin/env bash
# The krep of the last release, built from git's history, on what this release writes.
# shellcheck source=tests/packaging.sh
. "$(dirname "$0")/../packaging.sh"

RELEASE=3930b69b7e613f8ce54035c6a4c08d0ddd315f45
OLD_KREP=$BUILD/release-$RELEASE/build/krep

setup() {
  need git
  git -C "$ROOT" cat-file -e "$RELEASE^{commit}" 2>/dev/null || skip "git's history lacks the last release"
  [ ! -e "$OLD_KREP" ] || return 0
  mkdir -p "$BUILD/release-$RELEASE"
  git -C "$ROOT" archive "$RELEASE" | tar x -C "$BUILD/release-$RELEASE"
  fresh_make -s -C "$BUILD/release-$RELEASE" CFLAGS=-O0 build/krep
}

assert_refused_by_version() {
  local mode
  for mode in --stdio --info --verify --script '--export=folded'; do
    assert_status 1 "$OLD_KREP" $mode "$1"
    cat out err >both
    assert_has both 'version 2'
    assert_eq "$(wc -l <both)" 1 "lines from $mode"
  done
}

test_it_reads_a_recording_of_its_own_format() {
  local file=$ROOT/testdata/v1/x86_64-live.krec
  assert_eq "$("$OLD_KREP" --version)" 'krep 1.0.0 (format 1)'
  "$OLD_KREP" --verify "$file"
  "$OLD_KREP" --export folded "$file" >stacks
  assert_has stacks ';compare;heavy [0-9]+$'
}

test_it_refuses_a_default_recording_by_its_version() {
  need_recording
  gcc -O2 -pthread "$WORKLOADS/deep.c" -o deep
  krec -q ./deep 1 3
  krep -q --export folded >stacks
  assert_has stacks ';heavy [0-9]+$'
  assert_refused_by_version profile.krec
  krep -q --pack -o packed.krec
  assert_refused_by_version packed.krec
}

test_it_refuses_all_that_is_new_by_its_version() {
  local file
  for file in "$ROOT"/testdata/v2/*.krec; do assert_refused_by_version "$file"; done
}

run_tests
