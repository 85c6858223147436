#!/usr/bin/env bash
# Real records, played through many rings, give the same recording with and without more threads.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_root
  need zstd
  gcc -O2 -fomit-frame-pointer -pthread "$WORKLOADS/deep.c" -o deep
  gcc -O2 "$WORKLOADS/mapper.c" -o mapper
  build_scripted one.so in_one -shared -fPIC
  build_scripted two.so in_two -shared -fPIC
}

# compare_plays CPUS COMMAND...: leaves `folded`.
compare_plays() {
  replay-rings capture tape 8000 "${@:2}"
  replay-rings play tape "$1" 0 alone.krec >/dev/null
  replay-rings play tape "$1" 3 many.krec >counts
  assert_true "$(cut -d' ' -f2 counts) > 0" 'stacks that were unwound ahead'
  assert_same_recording alone.krec many.krec
  fold many.krec
}

test_deep_stacks_on_many_rings() {
  compare_plays 128 "$SHARED/deep" 0.4 20
  assert_has folded ';main;.*(descend;){20}.*;heavy [0-9]+$'
}

# The two take turns at one address, so most walks that are made ahead meet the wrong one.
test_libraries_that_replace_each_other() {
  compare_plays 32 "$SHARED/mapper" 0 0 200 "$SHARED"/{one,two}.so
  assert_has folded ';main;work;in_one [0-9]+$'
  assert_has folded ';main;work;in_two [0-9]+$'
}

run_tests
