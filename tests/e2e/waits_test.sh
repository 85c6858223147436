#!/usr/bin/env bash
# --off-cpu and the views of waits, against what tests/workloads/waiter.c measures by itself.
# It runs alone, since it makes storms of switches and would feel those of others.
# shellcheck disable=SC2016 # the variables of jq and of inner shells
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need jq
  need_root
  gcc -O2 -pthread "$WORKLOADS/waiter.c" -o waiter
  krec -q --off-cpu -o queue.krec ./waiter queue 25 >queue.ns
  krep --waits --json queue.krec >queue.json
}

record() { krec -q --off-cpu -o run.krec "$@"; }
# The default rings do on an idle machine. These hold a whole burst, however late krec gets a CPU.
record_burst() {
  if [ -n "${IDLE_MACHINE:-}" ]; then record "$@"; else record --call-graph live,1024 -m 64M "$@"; fi
}
# waits FILE JQ_PROGRAM [OPTION]...: the program gets the array of all waits.
waits() { krep -q --script --json -e off-cpu "${@:3}" "$1" | jq -rs "$2"; }
place() { jq -r "[.places[] | select(.place == \"$2\" and .state == \"sleeping\")][0] | $3" "$1"; }

assert_no_overlap() {
  assert_eq "$(waits "$1" '[group_by(.tid)[] | sort_by(.time_ns) | . as $all | range(1; length) |
    select($all[.].time_ns - $all[.].period < $all[. - 1].time_ns)] | length' -g none)" 0 "overlapping waits"
}

test_the_first_row_says_who_waits_where_on_what_and_for_whom() {
  krep --waits "$SHARED/queue.krec" >text
  awk '/^ +[0-9.]+ +[0-9]+ / { rows++ } rows == 1' text >first
  assert_has first '^ +[0-9.]+ +10'"$(bound 0 '[0-9]')"' .* reader \(4 threads\) sleeping in take_from_shelf \(.*futex.*\) on shelf_lock$'
  assert_has first '% ended by keeper in restock'
  assert_has first "($(bound 9 '[5-9]')[0-9]|100)% for keeper, which is sleeping in doze_with_lock"
  assert_has first '% for a timer'
}

test_a_queues_time_is_that_of_its_own_clock_and_has_whole_stacks() {
  local all whole
  read -r all whole < <(waits "$SHARED/queue.krec" 'map(select(any(.stack[]; .sym == "take_from_shelf"))) |
    "\(map(.period) | add) \(map(select(.stack_end == "complete").period) | add)"')
  figure "a queue waited $all ns, and by its own clock $(cat "$SHARED/queue.ns")"
  assert_near "$all" "$(cat "$SHARED/queue.ns")" 3 "time in the queue"
  assert_eq "$whole" "$all" "time with whole stacks"
}

test_idle_threads_come_last_although_they_waited_longest() {
  assert_eq "$(place "$SHARED/queue.json" sleep_idly '"\(.idle) \(.threads)"')" 'true 12'
  assert_true "$(place "$SHARED/queue.json" sleep_idly .time_ns) > 2 * $(cat "$SHARED/queue.ns")"
  assert_eq "$(jq '[.places[].idle] | . == sort' "$SHARED/queue.json")" true
  assert_eq "$(jq -r '[.longest[].place] | index("sleep_idly")' "$SHARED/queue.json")" null
}

test_a_wait_has_its_waker_and_lock_or_its_interrupt() {
  local woken='select(.fields.state == "sleeping" and any(.stack[]; .sym == $at)).fields'
  # Some kernels leave out a rare waking, and the whole machine shares the ration of interrupts.
  assert_eq "$(waits "$SHARED/queue.krec" "\"doze_with_lock\" as \$at | map($woken | select((.interrupt or .waker_tid) and .interrupt != \"unknown\") |
    [.interrupt, .waker_tid, .lock, .waker_stack[-1].kernel]) | \"\(length > 15) \(unique)\"")" 'true [["timer",null,null,true]]'
  assert_eq "$(waits "$SHARED/queue.krec" "\"take_from_shelf\" as \$at | map($woken |
    select(.waker_comm == \"keeper\") | [.lock, .interrupt, any(.waker_stack[]; .sym == \"restock\")]) |
    \"\(length) \(unique)\"")" '25 [["shelf_lock",null,true]]'
}

test_no_window_holds_more_waiting_than_it_is_long() {
  local tid from
  assert_no_overlap "$SHARED/queue.krec"
  tid=$(waits "$SHARED/queue.krec" '.[0].tid' -c reader)
  for from in 100 150 200 250 300 350; do
    assert_true "$(krep -q --json -e off-cpu --tid "$tid" --time "${from}ms,$((from + 50))ms" \
      "$SHARED/queue.krec" | jq '.tables[0].weight') <= 50e6"
  done
}

test_time_on_and_off_the_cpu_is_a_life_and_run_queues_agree_with_schedstat() {
  [ -e /proc/self/schedstat ] || skip "the kernel has no schedstat"
  # At 999 Hz, samples stay in step with the scheduler's tick for long, and favour one thread.
  record_burst -F 3571 "$SHARED/waiter" crowd 1500 >accounts
  krep -q --script --json -g none run.krec >samples
  local name tid life queued asked absent all runnable slept
  while read -r name tid life queued asked absent; do
    read -r all runnable slept < <(jq -rs --argjson tid "$tid" 'def sum(f): map(select(f).period) | add // 0;
      map(select(.tid == $tid)) | "\(sum(true)) \(sum(.fields.state | IN("woken", "preempted"))) \(
      sum(.fields.state == "sleeping"))"' samples)
    figure "$name: $all of $life ns accounted for, with $absent in gaps; $runnable runnable, and by schedstat $queued"
    # While a virtual machine pauses, the thread that it was running gets no samples.
    assert_true "$all >= 0.98 * $life - $(bound 0 "$absent") && $all >= 0.7 * $life && $all <= 1.02 * $life" "life of $name"
    assert_near "$runnable" "$queued" 5 "run-queue time of $name"
    assert_true "$slept >= 0.9 * $asked && $slept < $queued / 4" "sleep of $name"
  done <accounts
  assert_eq "$(wc -l <accounts)" 3
}

test_a_rare_long_wait_among_many_short_ones_has_its_stack() {
  record_burst "$SHARED/waiter" rally 60000 0 4 >own
  local napped all
  read -r all napped <own
  assert_true "$(waits run.krec 'map(.fields.merged // 0) | add' -g none) > 30000" "merged waits"
  assert_no_overlap run.krec
  assert_true "$(waits run.krec 'map(select(.fields.merged > 1).period) | max' -g none) <= 10e6" "a merged sample"
  assert_eq "$(waits run.krec 'map(select(.fields.state == "sleeping" and .period >= 30e6 and .comm == "waiter" and
    .stack_end == "complete" and any(.stack[]; .sym == "rare_nap"))) | length')" 4 "long naps with their stacks"
  assert_near "$(waits run.krec 'map(select(any(.stack[]; .sym == "rare_nap")).period) | add')" "$napped" 5 "naps"
  assert_true "$(waits run.krec 'map(.fields.merged // 1) | add' -g none -c returner) >= 59000" "waits counted"
  assert_true "$(waits run.krec 'map(.period) | add' -g none -c returner) < $all"
}

test_a_strangers_switches_do_not_use_up_the_targets_stacks() {
  "$SHARED/waiter" rally 100000000 0 &
  local stranger=$!
  wait_until grep -Eq '^voluntary_ctxt_switches:.[0-9]{4}' /proc/$stranger/status
  record "$SHARED/waiter" queue 10 >/dev/null
  kill $stranger
  assert_eq "$(waits run.krec 'map(select(.fields.state == "sleeping" and .fields.lock == "shelf_lock" and
    any(.fields.waker_stack[]?; .sym == "restock")) | .fields.merged) | "\(length) \(unique)"')" '10 [null]'
  krep -q --stdio -g none -s comm run.krec >table
  assert_lacks table returner
}

test_a_stranger_that_starts_later_does_not_either() {
  (sleep 0.4 && exec "$SHARED/waiter" rally 100000000 0) &
  local stranger=$! first second
  record --tree "$SHARED/waiter" turns 3000 1000 >own
  kill $stranger
  read -r first second <own
  naps() { waits run.krec "map(select(.fields.state == \"sleeping\" and any(.stack[]; .sym == \"$1\"))) | length"; }
  assert_near "$(naps first_turn)" "$first" "$(bound 5 25)" "naps of the first kind"
  assert_near "$(naps second_turn)" "$second" "$(bound 5 25)" "naps of the second kind"
}

test_a_thread_beside_a_storm_has_few_wrong_stacks_and_none_for_long_waits() {
  local nap_us first second
  for nap_us in 3000 21000; do
    record sh -c '"$0" rally 100000000 0 & "$0" turns "$1" 700; kill $!' "$SHARED/waiter" $nap_us >own
    read -r first second <own
    krep -q --script --json -e off-cpu --where "state == sleeping && period >= $nap_us" -S '*' run.krec |
      jq -r '.stack[].sym | select(endswith("_turn"))' >names
    figure "of $first and $second naps of $nap_us us, $(count_lines first names) and $(count_lines second names) are named"
    assert_true "$(count_lines first names) <= $first + ($nap_us < 20000) * 200000 / $nap_us"
    assert_true "$(count_lines second names) <= $second"
  done
  assert_true "$(wc -l <names) >= $(bound 0.8 0.5) * ($first + $second)" "long naps with stacks"
}

test_a_stall_is_not_idle_in_a_range_that_it_fills() {
  record "$SHARED/waiter" stall 600
  krep --waits --json --time 0.25,0.5 run.krec >json
  assert_eq "$(jq -r '.places[0] | "\(.comm) \(.place) \(.idle) \(.time_ns)"' json)" 'waiter await_ball false 250000000'
}

test_whoever_kills_a_thread_is_not_what_it_waited_for() {
  record "$SHARED/waiter" tangle 400
  assert_status 124 record timeout 0.5 "$SHARED/waiter" tangle 9000
  local file
  for file in run.krec run.krec.old; do
    krep --waits --json $file >json
    assert_eq "$(place json take_knot '.paths[0] | "\(.wakers[0].fatal) \(.causes)"')" 'true []'
    assert_has <(krep --waits $file) '100% lasted until the thread was killed by '
  done
}

test_a_holder_that_runs_in_many_functions_explains_the_whole_wait() {
  record "$SHARED/waiter" chores 8
  krep --waits --json run.krec >json
  assert_true "$(place json take_knot '.paths[0].causes | map(select(.depth == 0 and .percent >= 5).percent) | add') > $(bound 90 70)"
  assert_has <(krep --waits run.krec) '% for waiter, which is running in many places'
}

test_a_filter_on_code_counts_the_waits_that_it_keeps() {
  assert_has <(krep --waits -S take_from_shelf "$SHARED/queue.krec") 'Filter: .* keeps [1-9][0-9]{2} of'
}

is_on_whole_cpus() { krec -v --off-cpu -p "$1" --duration 0.1 -o run.krec 2>&1 | grep 'CPU-wide and filtered'; }

test_a_target_that_makes_most_switches_itself_is_followed_on_whole_cpus() {
  "$SHARED/waiter" rally 100000000 0 &
  local target=$!
  wait_until grep -Eq '^voluntary_ctxt_switches:.[0-9]{4}' /proc/$target/status
  # It goes by one moment, in which another test may have been as loud.
  wait_until is_on_whole_cpus $target
  kill $target
}

test_each_of_5000_sleeping_threads_has_its_stack() {
  record_burst "$SHARED/waiter" dorm 5000 400 2
  krep -q --waits --json run.krec >json
  assert_eq "$(place json sleep_idly '"\(.threads) \(.count)"')" '5000 10000'
}

test_threads_blocked_before_the_start_share_the_row_of_their_later_waits() {
  gcc -O2 -fno-omit-frame-pointer -pthread "$WORKLOADS/waiter.c" -o framed
  ./framed dorm 3 700 4 &
  wait_until grep -q '^Threads:.4' /proc/$!/status
  record -p $! --duration 1
  assert_eq "$(waits run.krec 'map(select(.fields.state == "sleeping" and .tid != .pid) | [.stack_end, (.stack | map(.sym))]) |
    "\(length >= 6) \(unique | length) \(.[0][0])"')" 'true 1 complete'
}

test_a_wait_that_is_written_in_parts_is_one_wait() {
  record "$SHARED/waiter" dorm 1 4500 1
  assert_eq "$(waits run.krec 'map(select(any(.stack[]; .sym == "sleep_idly") and .fields.state == "sleeping") |
    "\(.period >= 4.5e9 and .period < '"$(bound 4.6e9 5e9)"') \(.fields.interrupt)") | join(",")')" 'true timer'
  assert_true "$("$ROOT/tests/tools/read-krec" fields run.krec | count_lines '^[0-9]* sleeping .* 1$') >= 2" "parts in the file"
}

test_a_chain_of_waits_leads_to_the_thread_that_computes() {
  record "$SHARED/waiter" relay 300
  krep --waits --json run.krec >json
  assert_eq "$(place json await_ball '.paths[0].causes | map(select(.depth == 0 or .state == "running")) | .[0:2] |
    map("\(.depth) \(.comm) \(.state) \(.place) \(.lock)") | join("; ")')" \
    '0 courier sleeping await_parcel parcel_ready; 1 packer running pack_parcel null'
}

test_a_waker_outside_the_target_is_named_although_it_has_gone() {
  mkfifo pipe
  cp /bin/echo messenger
  cat pipe >/dev/null &
  local reader=$!
  wait_until is_in_state $reader S
  start_krec -q --off-cpu -p $reader
  sh -c 'exec ./messenger >pipe'
  wait "$KREC"
  assert_has <(waits run.krec 'map(select(.fields.waker_stack).fields |
    "\(.waker_comm) \(.waker_stack | map(.kernel) | all)") | .[]') '^(sh|messenger) true$'
}

test_a_stopped_thread_is_stopped_and_not_asleep() {
  record sh -c '(until grep -q "^State:.T" /proc/$$/status; do sleep 0.01; done; sleep 0.2; kill -CONT $$) & kill -STOP $$'
  assert_true "$(waits run.krec 'map(select(.fields.state == "stopped").period) | add') >= 200e6"
}

test_in_a_pid_namespace_wakers_have_their_own_numbers() {
  need_namespaces
  unshare -mpf --mount-proc krec -q --off-cpu -o run.krec "$SHARED/waiter" queue 5 >/dev/null
  assert_eq "$(waits run.krec 'map(select(.fields.waker_comm == "keeper" and .fields.lock == "shelf_lock") |
    .fields.waker_tid == .pid) | "\(length) \(all)"')" '5 true'
}

test_a_flight_recorder_cuts_waits_to_its_window() {
  krec -q --off-cpu --last 1 -o run.krec "$SHARED/waiter" dorm 1 2600 1
  local asleep
  asleep=$(waits run.krec 'map(select(.tid != .pid).period) | add')
  assert_true "$asleep > $(bound 0.97e9 0.6e9) && $asleep <= 1e9" "time asleep"
}

test_a_packed_file_gives_the_same_waits() {
  krep --pack -o packed.krec "$SHARED/queue.krec" 2>/dev/null
  krep --waits --json packed.krec | jq .places >after
  jq .places "$SHARED/queue.json" | cmp - after
  krep --pack --time 0.5,0.6 -o part.krec "$SHARED/queue.krec" 2>/dev/null
  assert_eq "$(waits part.krec 'map(select(.comm == "idler").period) | unique | tojson' -g none)" '[100000000]'
}

test_redaction_removes_the_names_of_wakers_and_the_addresses_of_locks() {
  assert_has <(krep --audit "$SHARED/queue.krec") 'off-cpu.lock \(address\)'
  krep --pack --redact all -o clean.krec "$SHARED/queue.krec" 2>/dev/null
  zstd -dc clean.krec >bytes
  assert_lacks bytes 'keeper'
  assert_eq "$(krep --audit --json clean.krec | jq -c .discloses)" '{}' "what it discloses"
  assert_has <(krep --waits clean.krec) 'in take_from_shelf .* on shelf_lock'
}

test_a_flame_graph_shows_time_on_and_off_the_cpu_together() {
  record "$SHARED/waiter" relay 600
  fold run.krec --wall
  assert_near "$(folded_count folded '^packer;.*;pack_parcel' )" "$(folded_count folded ';await_parcel;.*;\[sleeping\]$')" \
    "$(bound 10 40)" "microseconds of the packer, and of the wait for it"
  assert_near "$(folded_count folded '^packer;.*[^]]$')" 600000 "$(bound 10 40)" "microseconds on the CPU"
  assert_has <(krep --wall --export svg run.krec) 'on and off the CPU'
  assert_has <(krep --wall --stdio -g none -s comm,state run.krec) 'courier +sleeping'
}

test_perf_scheds_files_give_the_same_views() {
  need perf
  perf sched record -g -k mono -o perf.data "$SHARED/waiter" queue 20 >own 2>/dev/null
  krep -q --waits --json -c reader perf.data >json
  assert_near "$(jq '.blocked_ns + .idle_ns + .runnable_ns' json)" "$(cat own)" "$(bound 10 40)" "time in the queue"
  # perf's stacks end in the C library, so the lock cannot be told from a wait for work.
  assert_eq "$(jq -r '.places[0] | "\(.idle) \(.reason | test("futex")) " + (.paths[0] |
    "\(.wakers | map(.comm) | unique) \(any(.causes[]; .interrupt == "timer"))")' json)" 'false true ["keeper","reader"] true'
  assert_true "$(jq '.places[0].paths[0].causes | map(select(.depth == 0 and .comm == "keeper").percent) | add' json) > $(bound 90 50)"
  assert_has <(krep -q --processes perf.data) ' keeper$'
  assert_has <(krep -q --latency -s comm perf.data) 'reader$'
  krep -q --stdio -g none perf.data >table
  assert_lacks table off-cpu
}

test_a_file_without_waits_says_how_to_record_them() {
  krec -q -o run.krec true
  assert_status 1 krep --waits run.krec
  assert_has err 'no waits were recorded; record with krec --off-cpu'
  assert_status 2 krep --wall run.krec
  assert_has err 'record with --off-cpu'
}

run_tests
