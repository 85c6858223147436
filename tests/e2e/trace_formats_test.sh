#!/usr/bin/env bash
# The tables of system calls against the kernel's headers, and the running kernel's tracepoints.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

# expect_calls ARCH COMPILER HEADER: every call that the header numbers has that name.
expect_calls() {
  need "$2"
  "$2" -E -dM -include "$3" -xc /dev/null |
    sed -nE '/__NR_(syscalls|arch_specific_syscall) /d; s/^#define __NR_(\w+) .*/__NR_\1 "\1"/p' |
    "$2" -E -P -include "$3" -xc - | sed -nE 's/^([0-9]+) "(.*)"$/\1 \2/p' | sort >expected
  "$BUILD/tests/tools/trace-formats" syscalls "$1" | sort >known
  assert_true "$(wc -l <expected) > 290" 'calls in the header'
  assert_eq "$(comm -23 expected known)" '' 'calls that lack their name'
}

test_x86_64_calls_are_named_as_in_the_headers() {
  expect_calls x86_64 x86_64-linux-gnu-gcc asm/unistd_64.h
}

test_i386_calls_are_named_as_in_the_headers() {
  expect_calls i386 x86_64-linux-gnu-gcc asm/unistd_32.h
}

test_arm64_calls_are_named_as_in_the_headers() {
  expect_calls aarch64 aarch64-linux-gnu-gcc asm/unistd.h
}

test_every_format_of_this_kernel_parses_and_nearly_all_print() {
  need_root
  mkdir tracefs
  unshare -m mount -t tracefs none tracefs || skip 'cannot mount tracefs'
  # shellcheck disable=SC2016 # for the inner shell
  assert_status 0 unshare -m sh -c \
    'mount -t tracefs none tracefs && "$0" fields tracefs/events/*/*/format' \
    "$BUILD/tests/tools/trace-formats"
  local all full
  all=$(wc -l <out) full=$(count_lines '^[^ ]* full ' out)
  figure "$full of $all tracepoints print in full"
  assert_true "$full >= 0.9 * $all" 'tracepoints that print in full'
  assert_has out '^sched:sched_switch full 0 prev_comm:text prev_pid:signed '
}

run_tests
