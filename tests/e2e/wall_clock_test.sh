#!/usr/bin/env bash
# --latency, --processes with --argv, and times of day.
# It runs alone, since it takes two CPUs in real time.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need jq make
  need_root
  gcc -O2 -pthread "$WORKLOADS/waiter.c" -o waiter
  printf '%s\n\t%s\n' 'all: link side' 'sleep 0.05' 'link: slow quick' 'sleep 0.11' 'slow:' 'sleep 0.4' \
    'quick:' "sh -c 'sleep 0.03; :' hunter2" 'side:' 'sleep 0.12' >Makefile
  env -u MAKEFLAGS -u MAKELEVEL SECRET=swordfish krec -q --off-cpu --argv -o make.krec make -s -j3
}

processes() { krep -q --processes --json "$1" | jq -r ".processes | $2"; }

test_latency_gives_a_serial_phase_its_share_of_the_wall_clock() {
  [ "$(nproc)" -ge 2 ] || skip "needs two CPUs"
  chrt -f 1 true || skip "needs real-time scheduling"
  krec -q --call-graph live,8192 -m 16M -o run.krec chrt -f 1 "$SHARED/waiter" phases 600
  fold run.krec --latency
  assert_near "$(folded_count folded serial_phase)" 600000 "$(bound 10 30)" "microseconds alone"
  local parallel
  parallel=$(folded_count folded parallel_phase)
  fold run.krec
  # It is half of their CPU time if the two threads ran side by side, and all of it if they never did.
  parallel="$parallel / (1001 * $(folded_count folded parallel_phase))"
  assert_true "$parallel >= 0.49 && $parallel < $(bound 0.55 0.9)" "time together"
  assert_near "$(folded_share folded serial_phase _phase)" 33.3 "$(bound 10 30)" "share by CPU time"
  assert_has <(krep --latency --children -g none run.krec) 'Total \(s\) +Self \(s\)'
}

test_latency_needs_an_event_that_is_time() {
  krec -q -e page-faults -o run.krec true
  assert_status 2 krep --latency run.krec
  assert_has err 'needs samples of CPU time'
}

test_the_chain_that_decided_a_build_is_marked() {
  assert_eq "$(processes "$SHARED/make.krec" 'map(select(.deciding).command_line) | join("; ")')" \
    'make -s -j3; sleep 0.4; sleep 0.11; sleep 0.05'
  assert_has <(krep --processes "$SHARED/make.krec") \
    "^[*] +0[.]$(bound 0 '[0-3]')[0-9]+ +0[.]$(bound 4 '[4-7]')[0-9]+ .*    sleep 0[.]4\$"
  assert_near "$(processes "$SHARED/make.krec" 'map(select(.command_line == "sleep 0.4").blocked_ns)[0]')" 400e6 \
    "$(bound 3 50)" "nanoseconds asleep"
}

test_a_child_that_ends_while_its_parent_works_decides_nothing() {
  # shellcheck disable=SC2016
  krec -q --off-cpu --argv -o run.krec bash -c 'sleep 0.4 & sleep 0.1; while [ -d /proc/$! ]; do :; done; :'
  assert_eq "$(processes run.krec '.[1:] | map(select(.deciding).command_line) | join("; ")')" 'sleep 0.1'
  assert_status 2 krep --processes -C 0 run.krec
}

test_a_process_whose_leader_has_exited_has_its_command_line() {
  printf '%s\n' '#include <pthread.h>' '#include <unistd.h>' 'void *rest(void *p) { sleep(60); return p; }' \
    'int main(void) { pthread_t t; pthread_create(&t, 0, rest, 0); pthread_exit(0); }' | gcc -pthread -xc - -o headless
  ./headless word &
  wait_until is_in_state $! Z
  krec -q --argv --duration 0.1 -p $! -o run.krec
  assert_eq "$(processes run.krec '.[0].command_line')" './headless word'
}

test_a_command_line_is_quoted_as_it_was_typed_and_has_no_environment() {
  assert_has <(processes "$SHARED/make.krec" '.[].command_line') "^sh -c 'sleep 0.03; :' hunter2$"
  zstd -dc "$SHARED/make.krec" >bytes
  assert_lacks bytes swordfish
}

test_processes_that_end_at_once_have_their_command_lines_or_a_note() {
  # shellcheck disable=SC2016
  krec -q --argv -o run.krec sh -c 'for i in $(seq 200); do /bin/true "word$i"; done'
  local named
  named=$(processes run.krec 'map(select(.command_line // "" | startswith("/bin/true word"))) | length')
  figure "$named of 200 runs of true have their command lines"
  assert_eq "$(processes run.krec 'map(select(.comm == "true")) | length')" 200 "processes"
  assert_true "$named >= $(bound 100 1)"
  [ "$named" -eq 200 ] || assert_has <(krep -q --processes run.krec) 'ended before their command lines could be read'
}

test_command_lines_are_stored_only_on_request() {
  env -u MAKEFLAGS krec -q --off-cpu -o run.krec make -s -f "$SHARED/Makefile" quick
  zstd -dc run.krec >bytes
  assert_lacks bytes hunter2
  assert_has <(krep --processes run.krec) 'Record with --argv'
}

test_command_lines_are_audited_and_redacted() {
  assert_has <(krep --audit --json "$SHARED/make.krec") hunter2
  krep --pack -o kept.krec "$SHARED/make.krec" 2>/dev/null
  assert_eq "$(processes kept.krec tojson)" "$(processes "$SHARED/make.krec" tojson)"
  local what
  for what in argv paths all; do
    krep --pack --redact $what -o $what.krec "$SHARED/make.krec" 2>/dev/null
    zstd -dc $what.krec >bytes
    assert_lacks bytes 'hunter2|sleep 0'
  done
}

test_a_running_process_and_a_flight_recorder_have_command_lines() {
  sleep 60.5 &
  wait_until grep -q 60.5 /proc/$!/cmdline
  krec -q --argv --last 1 --duration 1.5 -p $! -o run.krec
  assert_eq "$(processes run.krec '.[0].command_line')" 'sleep 60.5'
}

test_times_of_day_are_those_of_the_recorded_machines_log() {
  local from to form
  # shellcheck disable=SC2016
  TZ=XYZ-5:30 krec -q -g -o run.krec sh -c '"$0" relay 200; date "+%F %T.%N"; "$0" phases 100; date "+%F %T.%N"
    "$0" relay 200' "$SHARED/waiter" >log
  from=$(sed -n 1p log) to=$(sed -n 2p log)
  for form in "${from#* },${to#* }" "$from, $to" "${from/./,},${to/./,}" "${from/ /T}+05:30,${to/ /T}+05:30" \
    "$(date -ud "$from +0530" +%T.%NZ),$(date -ud "$to +0530" +%T.%NZ)"; do
    TZ=ABC+8 fold run.krec --time "$form"
    assert_eq "$(folded_count folded pack_parcel)" 0 "samples outside $form"
    assert_near "$(folded_count folded _phase)" 300 "$(bound 10 30)" "samples within $form"
  done
  from=$(date -d "$from 7 minutes" +%T)
  assert_status 1 krep --time "$from,${from}.5" run.krec
  assert_has err 'no range within the recording, which runs from [0-9:.]+ to [0-9:.]+ \+0530'
  assert_status 2 krep --time "$from,123" run.krec
  assert_has err 'mixes a time of day with seconds'
}

test_wall_needs_no_sample_of_cpu_time() {
  krec -q --off-cpu -F 1 -o asleep.krec sleep 0.2
  krep -q --wall -g none asleep.krec >out
  assert_has out '[0-9]%.*nanosleep'
}

run_tests
