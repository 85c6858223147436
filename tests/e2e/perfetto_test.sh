#!/usr/bin/env bash
# krep --export perfetto, against what the workloads say by their own clocks.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

ROUNDS=8

setup() {
  need_root
  need python3 jq
  gcc -O2 -pthread -o waiter "$WORKLOADS/waiter.c"
  date +%s%N >before
  krec -q --off-cpu --argv -o queue.krec ./waiter queue "$ROUNDS" >queued_ns
  date +%s%N >after
}

# A sample may fall in the last moment of a thread, when it has no ID any more.
export_trace() {
  krep -q --export perfetto -o trace "$@"
  "$ROOT/tests/tools/read-perfetto" trace >whole.json
  jq 'if any(.threads[].slices[]; .) then del((.threads, .processes)[] | select(.name == "[exited]")) else . end' \
    whole.json >trace.json
}

# ask EXPRESSION: of the trace. `slices("reader")` are those of the threads of that name.
ask() {
  jq -r 'def slices($name): .threads[] | select(.name == $name) | .slices[];
    def slices: .threads[].slices[];
    def on_shelf: slices("reader") | select(.place == "take_from_shelf"); '"$1" trace.json
}

test_slices_cover_each_life_without_a_gap() {
  export_trace "$SHARED/queue.krec"
  assert_eq "$(ask '[.threads[].name] | group_by(.) | map("\(length) \(.[0])") | join(", ")')" \
    '12 idler, 1 keeper, 4 reader'
  assert_eq "$(ask '[slices.gap] | max')" 0
  assert_eq "$(ask '[slices.name] | unique - ["preempted", "uninterruptible"] | join(" ")')" \
    'running sleeping woken'
}

test_running_and_runnable_time_agree_with_the_threads_own_account() {
  krec -q --off-cpu -o crowd.krec "$SHARED/waiter" crowd 500 >accounts
  export_trace crowd.krec
  assert_eq "$(count_lines . accounts)" 3
  while read -r name tid life_ns queued_ns _; do
    local slices=".threads[] | select(.tid == $tid) | .slices[]"
    assert_near "$(ask "[$slices.ns] | add")" "$life_ns" 10 "$name's life"
    assert_near "$(ask "[$slices | select(.name == (\"woken\", \"preempted\")).ns] | add")" \
      "$queued_ns" 10 "$name's time in run queues"
  done <accounts
}

test_a_wait_has_its_length_place_lock_waker_and_stacks() {
  export_trace "$SHARED/queue.krec"
  assert_near "$(ask '[on_shelf.ns] | add')" "$(cat "$SHARED/queued_ns")" 3 'time in the queue'
  ask 'on_shelf | select(.name == "sleeping" and .waker_comm == "keeper") |
    "\(.lock_name) \(.reason): \(.stack); \(.waker_stack)"' >waits
  assert_has waits '^shelf_lock .*futex.*: .* < take_from_shelf < reader < .*; .* < restock < '
  ask 'slices("keeper") | select(.name == "sleeping" and .place == "doze_with_lock").interrupt' >dozes
  assert_eq "$(count_lines . dozes)" "$ROUNDS"
  # On a busy machine, not every interrupt has its stack taken.
  assert_has dozes timer
  assert_lacks dozes 'disk|network|other'
}

test_a_flow_leads_from_the_running_waker_to_the_woken_slice() {
  export_trace "$SHARED/queue.krec"
  assert_true "$(ask '[on_shelf | select(.name == "woken" and (.flow_from.stack // "" |
    test("restock")))] | length') >= $ROUNDS / 2" 'flows from the keeper'
  assert_eq "$(ask '[slices | select(.flow_from) |
    .flow_from.start == .start and .flow_from.tid == (.waker_tid // .flow_from.tid) and
    .interrupt == null] | unique[]')" true
  # shellcheck disable=SC2016 # jq's variable
  assert_eq "$(ask '[(on_shelf.flow_from // empty) as $from | .threads[] |
    select(.tid == $from.tid) | .slices[] |
    select(.start <= $from.start and $from.start < .end).name] | unique[]')" running
}

test_the_trace_has_the_command_line_and_real_time() {
  export_trace "$SHARED/queue.krec"
  assert_eq "$(ask '.processes[].cmdline')" "./waiter queue $ROUNDS"
  local first_ns
  first_ns=$(ask '.realtime + ([on_shelf.start] | min) - .monotonic')
  assert_true "$(cat "$SHARED/before") < $first_ns && $first_ns < $(cat "$SHARED/after")"
}

test_a_time_range_cuts_the_slices() {
  export_trace --time 0.19,0.24 "$SHARED/queue.krec"
  assert_eq "$(ask '[.threads[] | select(.name == "keeper") | [.slices[].ns] | add][]')" 50000000
  assert_eq "$(ask '([slices.end] | max) - ([slices.start] | min)')" 50000000
}

test_no_thread_is_said_to_run_where_a_filter_may_hide_a_wait() {
  local filter
  for filter in --where=state==sleeping --cpu=0,1,2,3 --dsos='[kernel]'; do
    export_trace "$filter" "$SHARED/queue.krec"
    assert_eq "$(ask '[slices.name | select(. == "running")] | length')" 0 "$filter"
  done
  krep -q --pack --where state==woken -o packed.krec "$SHARED/queue.krec"
  export_trace packed.krec
  assert_eq "$(ask '[slices.name] | unique[]')" woken
  export_trace --comms reader "$SHARED/queue.krec"
  assert_eq "$(ask '[.threads[].name] | unique[]')" reader
  assert_eq "$(ask 'any(slices; .name == "running")')" true
}

test_inputs_with_the_same_ids_stay_apart() {
  cp "$SHARED/queue.krec" copy.krec
  export_trace "$SHARED/queue.krec" copy.krec
  assert_eq "$(ask '.processes[1].pid - .processes[0].pid')" 10000000
  assert_eq "$(ask '.threads | group_by(.tid % 10000000) | map(map([.slices[].ns]) |
    length == 2 and .[0] == .[1]) | unique[]')" true
}

test_a_file_without_waits_gives_its_samples() {
  local file=$ROOT/testdata/v1/x86_64-live.krec
  export_trace "$file"
  assert_eq "$(ask '[slices] | length')" 0
  ask '.threads[].samples[].stack' | sort | uniq -c |
    awk '{ n = $1; sub(/^ *[0-9]+ /, ""); print $0, n }' | sort >got
  krep -q --export folded "$file" | sed -E 's/^[^;]*;//; s/_\[[kij]\]//g' |
    awk '{ n = $NF; sub(/ [0-9]+$/, ""); sum[$0] += n } END { for (s in sum) print s, sum[s] }' |
    sort | diff - got
}

# Without -a, perf misses the switch that ends each of the keeper's naps.
test_perfs_scheduler_events_give_no_running_slices_if_waits_are_missing() {
  need perf
  perf record -qNB --no-bpf-event -c 1 -e sched:sched_switch,sched:sched_waking -o perf.data -- \
    "$SHARED/waiter" queue "$ROUNDS" >queued_ns
  export_trace perf.data
  assert_eq "$(ask '[slices.name | select(. == "running")] | length')" 0
  assert_eq "$(ask '[.threads[].samples[]] | length')" 0
}

test_a_cut_file_says_so() {
  head -c -1 "$SHARED/queue.krec" >cut.krec
  export_trace cut.krec
  ask '.instants[].name' >names
  assert_has names 'cut short'
}

test_any_bytes_in_a_name_come_out_as_utf8() {
  cp "$SHARED/waiter" $'w\xff\033'
  krec -q --off-cpu --argv -o odd.krec ./$'w\xff\033' relay 20
  export_trace odd.krec
  assert_eq "$(ask '.processes[].name')" 'w\xff\x1b'
}

run_tests
