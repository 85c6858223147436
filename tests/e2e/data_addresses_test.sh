#!/usr/bin/env bash
# The names of data addresses in memory that mremap has moved or grown.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

# The ring holds all samples of a run.
FAULTS=(--kcore none --call-graph fp -m 8M -d -e page-faults:u -c 1)
NOTE='mremap.*is not followed'

setup() {
  need_root
  need jq
  gcc -O2 -pthread "$WORKLOADS/remapped.c" -o remapped
}

need_tracepoints() { [ -n "$(krec --list syscalls:sys_enter_mremap)" ] || skip "this kernel does not trace mremap"; }

# A toucher's own code may be paged in too, under the program's name.
assert_followed() {
  krep --json -s sym,dso_daddr run.krec 2>report.err |
    jq -r '.tables[0].rows[] | select((.sym | startswith("touch_")) and .dso_daddr != "remapped") |
      "\(.sym):\(.dso_daddr):\(.self_samples)"' | sort | xargs >places
  assert_eq "$(cat places)" "touch_child:[anon]:15 touch_file:moved.bin:40 touch_grown:[anon]:70 \
touch_kept:kept.bin:45 touch_moved:[anon]:250 touch_threads:[anon]:1200"
  assert_lacks report.err "$NOTE"
}

test_moved_and_grown_memory_keeps_its_name() {
  need_tracepoints
  local option
  for option in -q --tree --last=60; do
    krec "$option" "${FAULTS[@]}" -o run.krec "$SHARED/remapped" 2>err
    assert_followed
    assert_lacks err "$NOTE"
  done
}

test_memory_from_before_the_recording_is_followed() {
  need_tracepoints
  start_target "$SHARED/remapped" wait
  start_krec "${FAULTS[@]}" -p "$TARGET"
  touch go
  wait "$TARGET" "$KREC"
  assert_followed
}

# Over tracefs lies a folder without tracepoints.
without_tracepoints() {
  unshare -m sh -c 'mount -t tmpfs none /sys/kernel/tracing && mkdir /sys/kernel/tracing/events && exec "$@"' sh "$@"
}

test_without_the_tracepoints_only_a_recording_with_addresses_has_a_note() {
  need_namespaces
  [ -d /sys/kernel/tracing ] || skip "this kernel has no tracefs"
  assert_status 0 without_tracepoints krec "${FAULTS[@]}" -o run.krec "$SHARED/remapped"
  assert_has err "$NOTE"
  assert_status 0 krep --stdio -s dso_daddr run.krec
  assert_has err "$NOTE"
  assert_status 0 without_tracepoints krec -d -e cpu-clock -o run.krec "$SHARED/remapped"
  assert_lacks err "$NOTE"
}

test_a_32_bit_process_has_a_note() {
  need_tracepoints
  { gcc -m32 -O2 -pthread "$WORKLOADS/remapped.c" -o narrow && ./narrow; } 2>/dev/null || skip "cannot run 32-bit programs"
  assert_status 0 krec "${FAULTS[@]}" -o run.krec ./narrow
  assert_has err "32-bit.*$NOTE"
}

test_only_a_perf_data_with_addresses_has_a_note() {
  need perf
  perf record -q -N -d -e page-faults:u -c 1 -o faults.data "$SHARED/remapped"
  assert_status 0 krep --stdio -s dso_daddr faults.data
  assert_has err "$NOTE"
  perf record -q -N -d -e cpu-clock -o clock.data "$SHARED/remapped"
  krep --info clock.data >info 2>&1
  assert_lacks info "$NOTE"
}

run_tests
