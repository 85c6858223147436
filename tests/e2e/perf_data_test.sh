#!/usr/bin/env bash
# perf.data in each layout, against perf's own reading. PERF names another perf to check.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

PERF=${PERF:-perf}

setup() {
  need "$PERF"
  need_recording
  gcc -O2 -fno-omit-frame-pointer "$WORKLOADS/secretive.c" -o spin
}

record() {
  export HOME=$PWD # for perf's cache
  "$PERF" record -q --no-bpf-event -F 999 "$@" -- \
    sh -c "$SHARED/spin 0.2 & dd if=/dev/zero of=/dev/null bs=512 count=100000 2>/dev/null; wait"
}

# Each sample's thread, time, depth and innermost function, from the layout of perf script.
summarise() {
  awk -v RS= -F'\n' '{ split($1, head, " "); split($2, leaf, " "); sub(/\+0x.*/, "", leaf[2])
    for (i = 1; head[i] !~ /^[0-9]+\.[0-9]+:$/; i++);
    depth = 0; for (line = 2; line <= NF; line++) depth += $line !~ /\(\[unknown\]\)$/
    print head[2] "@" substr(head[i], 1, index(head[i], ".") + 6), depth, leaf[2] }' | sort
}

# Aliases may differ, so each name that perf gives must stand for just one of ours.
assert_same_as_perf() {
  "$PERF" script --no-inline -i "$1" 2>/dev/null | summarise >perfs
  krep --script --no-inline "$@" | summarise >ours
  assert_eq "$(wc -l <ours)" "$(wc -l <perfs)" samples
  assert_has ours ' guard$'
  paste perfs ours | awk '$1 != $4 || ($3 == "guard" && ($6 != $3 || $5 < $2)) { print; exit 1 }
    $3 != "[unknown]" && $3 !~ /@plt/ { if ($3 in ours && ours[$3] != $6) { print; exit 1 }; ours[$3] = $6 }'
}

test_frame_pointer_stacks_match_perfs() {
  record -g -o perf.data
  assert_same_as_perf perf.data
}

test_dwarf_stacks_match_perfs_and_pack_into_a_file_that_needs_nothing_else() {
  record --call-graph dwarf -o perf.data
  assert_same_as_perf perf.data
  krep --export folded perf.data >before
  assert_true "$(folded_share before '^spin;_start;.*;main;guard' guard) > 99"
  krep --pack -o p.krec perf.data
  krep --export folded p.krec | diff before -
  assert_eq "$(krep --audit --json perf.data | jq '.discloses | has("raw_stacks")')" true
}

test_kernel_frames_that_wait_for_this_machines_symbols_are_as_with_those_at_hand() {
  local graph
  need_root
  for graph in fp dwarf; do
    record --no-buildid-cache --call-graph $graph -o perf.data
    krep -q --script --kallsyms /proc/kallsyms perf.data >at-hand
    assert_has at-hand 'vfs_read'
    krep -q --script perf.data | diff at-hand -
    taskset -c "$(sed -n 's/^Cpus_allowed_list:\t\([0-9]*\).*/\1/p' /proc/self/status)" \
      krep -q --script perf.data | diff at-hand -
  done
}

test_a_compressed_file_is_read_by_inode_with_a_warning() {
  record -z --call-graph dwarf -o perf.data
  assert_same_as_perf perf.data --kallsyms /proc/kallsyms
  assert_status 0 krep --stdio perf.data
  assert_has err 'no build ID'
}

test_the_pipe_layout_is_read_from_a_pipe() {
  record -g -o - >perf.data
  assert_same_as_perf perf.data --kallsyms /proc/kallsyms
  krep --stdio - < <(cat perf.data) >report
  assert_has report guard
}

test_several_events_stay_apart() {
  record -e cpu-clock,page-faults/period=1/ -o perf.data
  "$PERF" script -F event -i perf.data | awk '{ n[$1]++ } END { for (e in n) print e, n[e] }' |
    sort >perfs
  krep --info --json perf.data | jq -r '.events[] | "\(.name): \(.samples)"' | sort | diff perfs -
}

# With -D, as with -a and --kcore, a second event tracks the mappings.
test_build_ids_in_mappings_are_read_when_a_later_event_asks_for_them() {
  record --buildid-mmap -D 1 -o perf.data
  local id
  id=$("$PERF" buildid-list --kernel)
  assert_status 0 krep --info perf.data
  assert_has out "kernel_build_id +$id"
}

test_a_cut_file_is_read_as_far_as_it_goes() {
  record --call-graph dwarf -o perf.data
  head -c "$(($(stat -c %s perf.data) * 2 / 3))" perf.data >cut.data
  assert_status 0 krep --stdio cut.data
  assert_has err 'cut short'
  assert_has out guard
  assert_status 1 krep --verify cut.data
}

test_a_replaced_binary_comes_from_perfs_cache_or_has_no_names() {
  cp "$SHARED/spin" spin
  export HOME=$PWD
  "$PERF" record -q --no-bpf-event -o perf.data ./spin 0.1
  gcc -O1 -Dguard=impostor "$WORKLOADS/secretive.c" -o spin
  krep --stdio perf.data >cached
  assert_has cached guard
  rm -r .debug
  assert_status 0 krep --stdio perf.data
  assert_lacks out '\b(guard|impostor)\b'
  assert_has err 'spin with build ID'
}

run_tests
