#!/usr/bin/env bash
# The broker and the worker: what the worker cannot do, and what happens when either one dies.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

SYSTEM_CALLS=14 REQUESTS=10

setup() {
  need_recording
  need jq pgrep setpriv strace
  build_scripted spin spin
  build_scripted victim secret
}

start_victim() { start_target "$@" "$SHARED/victim" touch:ready await:never; }

# attack [KREC OPTION]...: leaves the worker's words in `err`.
attack() {
  assert_status 0 "${AS[@]}" "$TOOLS/hostile-worker" "$TARGET" -g -o run.krec "$@"
  assert_eq "$(count_lines -E '^(allowed|refused): ' err)" $((SYSTEM_CALLS + REQUESTS)) attempts
}
AS=() TOOLS=$BUILD/tests/tools

allowed() { sed -n 's/^allowed: //p' err | paste -sd,; }

find_worker() { WORKER=$(pgrep -P "$KREC" -x krec-worker); }

has_ended() { [ ! -e "/proc/$1" ] || is_in_state "$1" Z 2>/dev/null; }

test_without_the_sandbox_each_of_the_attempts_succeeds() {
  need_root
  start_victim
  assert_status 0 hostile-worker "$TARGET" --unconfined
  assert_eq "$(count_lines '^allowed: ' err)" $SYSTEM_CALLS "$(cat err)"
}

test_a_hostile_worker_fails_at_everything() {
  start_victim
  echo older >run.krec
  attack sleep 60
  assert_eq "$(allowed)" ''
  assert_eq "$(cat run.krec.old)" older
  [ ! -e planted ] || fail "it made a file"
}

test_so_it_does_without_root() {
  need_root
  [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ] || skip "only root may record here"
  local AS=(setpriv --reuid 65534 --regid 65534 --clear-groups) TOOLS=.
  cp "$BUILD/tests/tools/hostile-worker" . && chmod 777 .
  start_victim "${AS[@]}"
  attack sleep 60
  assert_eq "$(allowed)" ''
}

test_the_broker_grants_what_belongs_to_a_sampled_process_and_no_more() {
  start_victim
  attack -p "$TARGET"
  local own="get the victim's"
  assert_eq "$(allowed)" "$own maps,$own program,$own memory,$own environment,$own JIT map"
}

test_a_child_from_before_the_recording_is_granted_only_with_tree() {
  need_root
  # shellcheck disable=SC2016 # for the inner shell
  start_target sh -c '"$1" touch:ready await:stop; true' - "$SHARED/victim"
  local parent=$TARGET
  TARGET=$(pgrep -P "$parent")
  trap 'touch stop; wait' EXIT
  # Start times are known only to a clock tick.
  sleep 0.1
  attack -p "$parent"
  assert_eq "$(allowed)" ''
  attack -p "$parent" --tree
  assert_has err "^allowed: get the victim's program"
}

# The kernel ends a process's events when it runs a program that it may not read, as for setuid.
test_the_worker_cannot_make_the_broker_miss_the_end_of_a_processs_events() {
  need_root
  local stall attacker
  install -m 711 "$SHARED/victim" exec-is-over
  chmod 777 .
  for stall in --before-start --after-stop; do
    rm -f go err
    start_target setpriv --reuid 65534 --regid 65534 --clear-groups \
      sh -c 'touch ready; until [ -e go ]; do sleep 0.01; done; exec ./exec-is-over await:never'
    hostile-worker "$TARGET" $stall -o run.krec -p "$TARGET" 2>err &
    attacker=$!
    wait_until grep -q '^waiting' err
    touch go
    wait $attacker
    assert_has err "^refused: get the victim's environment"
    assert_has err "^refused: get the victim's maps"
    kill "$TARGET"
  done
}

# A library that is refused a call may go on without it, and do worse.
test_an_honest_worker_makes_no_call_that_its_filter_refuses() {
  need_root
  strace -f -ff -o trace krec -q -g --off-cpu -o run.krec "$SHARED/spin" spin:100
  local worker
  worker=$(grep -l '"krec-worker"' trace.* | xargs grep -l '^seccomp.*FILTER.* = 0$')
  sed '1,/^seccomp.*FILTER.* = 0$/d' "$worker" >calls
  grep -l 'PR_SET_NAME, "krec-' trace.* | grep -vxF "$worker" | xargs cat >>calls
  assert_has calls '^pread64.*ELF'
  # The broker's threads may be refused a link in /proc. Before glibc first shrinks a thread's heap it
  # asks for the overcommit mode, and without an answer assumes the default.
  grep -vE '^openat.*(O_PATH|/proc/sys/vm/overcommit_memory)' calls >others
  assert_lacks others ' = -1 EPERM'
}

test_sampling_whole_cpus_for_a_tree_grants_only_a_strangers_maps() {
  need_root
  start_victim
  attack --tree sleep 60
  assert_eq "$(allowed)" "get the victim's maps"
}

test_the_worker_cannot_steer_the_terminal() {
  start_victim
  attack sleep 60
  assert_has err '^an escape: .x1b]0;title.x07$'
}

test_the_worker_holds_no_privilege_and_no_descriptor_that_it_does_not_need() {
  need_root
  start_krec -g "$SHARED/spin" await:stop 9>inherited
  find_worker
  local task
  for task in "/proc/$WORKER"/task/*; do
    assert_eq "$(awk '/^(Cap|Uid|Gid|NoNewPrivs|Seccomp:)/ { print $2 }' "$task/status" | xargs)" \
      "65533 65533 $(printf '%016d ' 0 0 0 0 0)1 2"
  done
  find "/proc/$WORKER/fd" -ignore_readdir_race -type l -printf '%l\n' >descriptors
  assert_has descriptors perf_event
  assert_lacks descriptors 'run.krec|inherited|krec.err|/dev/|kcore'
  stop_krec
}

test_a_crash_of_the_worker_is_said_and_leaves_a_usable_file() {
  local signal command
  for signal in SEGV KILL; do
    start_krec -g "$SHARED/spin" spin-until:never
    wait_until holds run.krec ';spin$'
    find_worker
    command=$(pgrep -P "$KREC" -x spin)
    kill -$signal "$WORKER"
    assert_status 125 wait "$KREC"
    assert_has krec.err "the worker crashed: .*signal $(kill -l $signal) .*run.krec is usable up to its last flush"
    fold run.krec
    assert_stacks "$STEP;work_until;spin\$"
    has_ended "$WORKER" || fail "the worker is left"
    wait_until has_ended "$command"
  done
}

test_killing_the_broker_ends_the_worker_even_if_that_is_stopped() {
  start_target "$SHARED/spin" touch:ready spin-until:never
  start_krec -g -p "$TARGET"
  find_worker
  kill -STOP "$WORKER"
  kill -KILL "$KREC"
  assert_status 137 wait "$KREC"
  wait_until has_ended "$WORKER"
}

test_a_signal_to_the_worker_or_to_both_finishes_the_recording() {
  local also
  for also in no yes; do
    start_krec -g "$SHARED/spin" spin-until:never
    find_worker
    if [ $also = yes ]; then kill "$WORKER" "$KREC"; else kill "$WORKER"; fi
    wait "$KREC"
    krep --verify run.krec
  done
}

test_continuing_the_broker_continues_the_worker() {
  start_krec -g "$SHARED/spin" spin-until:never
  find_worker
  kill -STOP "$WORKER" "$KREC"
  wait_until is_in_state "$WORKER" T
  kill -CONT "$KREC"
  kill "$KREC"
  wait_until has_ended "$KREC"
  wait "$KREC"
  krep --verify run.krec
}

test_without_seccomp_krec_goes_on_and_says_so() {
  assert_status 0 without-seccomp krec -g -o run.krec "$SHARED/spin" spin:100
  assert_has err '^krec: warning: seccomp is unavailable'
  fold run.krec
  assert_stacks ';spin$'
  assert_status 0 krec -g -o run.krec true
  assert_lacks err seccomp
}

run_tests
