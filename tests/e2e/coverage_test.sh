#!/usr/bin/env bash
# What krec says of CPU time that has no samples, and --tree, which samples it.
# shellcheck disable=SC2016
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_root
  need jq
  build_scripted spin spin
  build_scripted stranger strange_work
  build_scripted setgid hidden_work
  chgrp 65533 setgid
  chmod 2755 setgid
  # At this rate no run of true lasts a period. The shell's `times` is the independent account.
  krec -g -e cpu-clock -F 99 -o brief.krec bash -c \
    'for ((i = 0; i < 800; i++)); do /bin/true; done; ./spin spin:200; times >times' 2>brief.err
}

SHORT='[0-9]+% of the CPU time is missing \(short-lived processes or threads; record with --tree\)'

# missing_ms FILE CAUSE
missing_ms() { info "$1" "(.cpu_missing_ns.$2 // 0) / 1e6"; }

need_setgid() { [[ $(findmnt -nT "$SHARED" -o OPTIONS) != *nosuid* ]] || skip "TMPDIR is nosuid"; }

test_the_time_of_short_lived_processes_is_missed_and_measured() {
  local total_ms
  total_ms=$(awk -F '[ms ]' '{ sum += 60 * ($1 + $4) + $2 + $5 } END { print 1000 * sum }' "$SHARED/times")
  assert_has "$SHARED/brief.err" "warning: $SHORT"
  assert_near "$(info "$SHARED/brief.krec" '.cpu_ns / 1e6')" "$total_ms" 15 "CPU time"
  assert_near "$(missing_ms "$SHARED/brief.krec" short_lived)" \
    "($total_ms - 10.1 * $(info "$SHARED/brief.krec" .samples))" 25 "missing time"
}

test_every_report_says_what_is_missing() {
  cp "$SHARED/brief.krec" .
  krep -q --pack --redact all -o packed.krec brief.krec 2>/dev/null
  local view
  for view in '--stdio' '--info' '--export html' '--export svg' \
    '--stdio --annotate spin' '--stdio --diff packed.krec' '--stdio packed.krec'; do
    # shellcheck disable=SC2086
    assert_status 0 krep $view brief.krec
    assert_has out "$SHORT"
  done
  assert_status 0 krep --stdio packed.krec
  assert_has out "^# Warning: $SHORT"
  assert_status 0 krep --export folded brief.krec
  assert_has err "$SHORT"
  assert_eq "$(krep --json brief.krec 2>/dev/null | jq -c '[.. | .cpu_missing_ns? // empty | keys]')" '[["short_lived"]]'
}

term() { tmux -S socket -f /dev/null "$@" 3>&-; }
is_shown() { term capture-pane -p >screen && grep -qE -- "$1" screen; }

test_the_browser_says_it_within_80_columns() {
  need tmux
  trap 'term kill-server' EXIT
  term new-session -d -x 80 -y 24 "$BUILD/krep $SHARED/brief.krec"
  wait_until is_shown 'cpu-clock.* [0-9]+% of CPU time missing: short-lived tasks'
}

test_runs_that_miss_nothing_raise_no_alarm() {
  local options
  for options in '' '-e page-faults' '-e cpu-clock:k' '-F 2' '--tree' '--last 600'; do
    # shellcheck disable=SC2086
    assert_status 0 krec $options -o run.krec "$SHARED/spin" spin:150 used
    # Time in which a virtual machine paused under it does go without samples.
    [ "$(cat out)" -gt 170 ] || assert_lacks err 'missing'
  done
  assert_status 0 krec -o run.krec true
  assert_lacks err 'missing'
}

test_a_setgid_program_is_missed_by_name_and_sampled_with_tree() {
  need_setgid
  assert_status 0 krec -o run.krec sh -c '"$0/setgid" spin:300 used; "$0/spin" spin:100' "$SHARED"
  assert_has err 'missing \(setuid or setgid programs; record with --tree\)'
  assert_has err 'setgid is not sampled'
  assert_near "$(missing_ms run.krec setid)" "$(cat out)" 15 "time of the setgid program"
  assert_status 0 krec -o run.krec "$SHARED/setgid"
  assert_has err 'setgid is not sampled'
  assert_lacks err 'record for longer'
  # Longer than krec remembers a process that it takes for ended.
  assert_status 0 krec --tree -g -o run.krec sh -c '"$0/setgid" "sh:sleep 1.7" spin:200; true' "$SHARED"
  assert_lacks err 'setuid'
  holds run.krec '^setgid;_start;.*;work;hidden_work$'
}

test_a_file_that_is_cut_and_a_flight_recorders_window_have_their_own_verdicts() {
  need_setgid
  start_krec "$SHARED/setgid" spin-until:stop
  wait_until says_missing run.krec
  kill -KILL "$KREC"
  assert_status 137 wait "$KREC"
  krec --last 0.5 -o last.krec sh -c '"$0/setgid" touch:ready spin-until:go; touch later
    exec "$0/spin" spin-until:end' "$SHARED" 2>krec.err &
  KREC=$!
  touch stop
  wait_until test -e ready
  wait_until dump_says_missing
  touch go
  wait_until test -e later
  sleep 0.7
  touch end
  wait "$KREC"
  assert_eq "$(missing_ms last.krec setid)" 0 "time of a program that ended before the window"
}

says_missing() { [ "$(missing_ms "$1" setid)" != 0 ]; }

dump_says_missing() {
  kill -USR2 "$KREC"
  sleep 0.2
  grep -q 'missing (setuid' krec.err
}

# A master that only waits, a busy worker, and a worker's child that sleeps.
start_server() {
  "$SHARED/stranger" spin-until:stop &
  start_target sh -c '"$0" spin-until:stop & ("$0" touch:ready await:stop; true) & wait' "$SHARED/spin"
}

test_attaching_to_a_prefork_server_names_tree() {
  start_server
  start_krec -p "$TARGET"
  wait_until grep -q 'does not sample descendants that are already running, and 3 are; add --tree' krec.err
  wait_until misses_workers
  stop_krec
  touch stop
  assert_has krec.err 'missing \(children that were already running; record with --tree\)'
}

misses_workers() { [ "$(missing_ms run.krec earlier_children)" != 0 ]; }

assert_no_stranger() {
  zstd -dc "$1" >decoded
  assert_lacks decoded 'stranger|strange_work'
}

test_tree_samples_a_prefork_server_and_nothing_else() {
  need zstd
  start_server
  record_until "$STEP;work_until;spin\$" --tree -p "$TARGET" --off-cpu
  assert_lacks krec.err 'add --tree'
  assert_no_stranger run.krec
  fold run.krec --event off-cpu
  assert_has folded '^sh;'
  assert_has folded '^spin;.*usleep'
  krec -q --tree -p "$TARGET" -g --last 600 -o last.krec "$SHARED/spin" spin:200
  touch stop
  holds last.krec "$STEP;work_until;spin\$"
  assert_lacks folded ';work;spin'
  assert_no_stranger last.krec
}

test_tree_samples_short_lived_processes_and_orphans_but_not_krec() {
  krec --tree -g -o run.krec bash -c '("$0" await:go spin:100 touch:done &); touch go
    for ((i = 0; i < 400; i++)); do /bin/true; done; "$0" await:done' "$SHARED/spin" 2>err
  assert_lacks err 'short-lived'
  holds run.krec "$STEP;work;spin\$"
  assert_stacks '^true;'
  assert_lacks folded '^krec;'
}

# While krec is stopped, a descendant ends, a stranger gets its PID, and another descendant starts.
lose_records() {
  local one_cpu=(taskset -c "$(sed -n 's/^Cpus_allowed_list:\t\([0-9]*\).*/\1/p' /proc/self/status)")
  "${one_cpu[@]}" sh -c '"$0" touch:ready await:go & echo $! >pid; wait; touch gone
    "$0" await:reused; "$0" touch:started spin-until:stop; true' "$SHARED/spin" &
  local target=$!
  wait_until test -e ready -a -s pid
  start_krec -g --tree -p $target
  kill -STOP "$KREC"
  wait_until is_in_state "$KREC" T
  "${one_cpu[@]}" sh -c 'for i in $(seq 1200); do /bin/true; done'
  touch go
  "${one_cpu[@]}" sh -c 'until [ -e gone ]; do :; done; read -r pid <pid
    echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid; "$0" spin-until:stop & echo $! >reused' \
    "$SHARED/stranger" &
  wait_until test -e started
  kill -CONT "$KREC"
  wait_until holds run.krec "$STEP;work_until;spin\$"
  stop_krec
}

test_tree_tells_descendants_from_strangers_after_their_records_were_lost() {
  need zstd
  need_namespaces
  STEP=$STEP unshare -pf --mount-proc bash -ec "$(declare -f); lose_records"
  assert_true "$(info run.krec .lost_sideband) > 0" "records lost"
  assert_no_stranger run.krec
}

run_tests
