#!/usr/bin/env bash
# krec on a command: its stacks, its options, its exit status and its file.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq zstd
  build_scripted spin spin
}

test_a_deleted_program_has_its_true_stacks_at_depth_100() {
  local mode true_stack
  true_stack="^deep;_start;[^;]*;[^;]*;main;run$(printf ';descend%.0s' {1..100})(;[^;]*sort[^;]*|;libc[^;]*)+;compare"
  for mode in live dwarf,65528; do
    gcc -O2 -g -fomit-frame-pointer -pthread "$WORKLOADS/deep.c" -o deep
    krec -q --call-graph $mode -o run.krec ./deep 1 100
    rm deep
    fold run.krec
    local exact
    exact=$(folded_share folded "$true_stack;(heavy|light)\$" ';(heavy|light)$')
    figure "$mode: $exact% true stacks"
    assert_true "$exact >= 99.9" "true stacks"
  done
}

test_frame_pointer_mode_follows_frame_pointers() {
  build_scripted framed spin -O0 -fno-omit-frame-pointer
  krec -q --call-graph fp -o run.krec ./framed spin:100
  fold run.krec
  assert_stacks ';main;take_steps;work;spin$'
}

test_without_a_call_graph_only_the_leaf_is_recorded() {
  krec -q -o run.krec "$SHARED/spin" spin:100
  fold run.krec
  assert_stacks '^spin;spin$'
}

test_a_report_is_the_same_without_the_binaries() {
  local mode
  for mode in live dwarf; do
    cp "$SHARED/spin" program
    krec -q --call-graph $mode -o run.krec ./program spin:100 clock:50
    zstd -qt run.krec
    krep --verify run.krec
    # The C library's debug file would add names.
    krep --stdio --no-inline --dsos 'program,[vdso]' -g none run.krec >with
    rm program
    krep --stdio --no-inline --dsos 'program,[vdso]' -g none --symfs /nonexistent run.krec >without
    assert_has with ' spin$'
    cmp with without
  done
}

test_the_exit_status_is_the_commands() {
  assert_status 0 krec true
  assert_status 7 krec sh -c 'exit 7'
  assert_status 137 krec sh -c 'kill -KILL $$'
  krep --verify profile.krec
}

test_a_failed_start_has_its_own_status_and_leaves_the_old_file_alone() {
  mkdir here
  echo precious >here/run.krec
  assert_status 127 krec -o here/run.krec no-such-command
  assert_has err 'no-such-command: command not found'
  assert_status 127 krec -o here/run.krec record -g true
  assert_has err 'no subcommands, so leave that word out'
  assert_status 126 krec -o here/run.krec ./here/run.krec
  assert_has err 'Permission denied'
  assert_status 125 krec -o here/run.krec -e no-such-event touch ran
  assert_status 125 krec -o here/run.krec --max-size 1K touch ran
  assert_status 125 krec -o here/run.krec -p 4194303
  assert_status 125 krec -o here/run.krec --no-such-option touch ran
  assert_status 125 krec -o nowhere/run.krec touch ran
  assert_status 125 krec -o here touch ran
  assert_eq "$(ls -A here) $(cat here/run.krec)" 'run.krec precious'
  [ ! -e ran ] || fail "the command ran"
}

test_the_command_keeps_its_input_output_limits_and_signals() {
  local probe='cat; ulimit -n; ulimit -l; ls /proc/$$/fd; grep "^Sig[BI]" /proc/self/status'
  ulimit -Sn 500
  echo input | sh -c "$probe" >alone
  echo input | krec -q sh -c "$probe" >recorded
  diff alone recorded
}

test_a_signal_finishes_the_file_and_ends_the_command() {
  local signal
  for signal in INT TERM HUP; do
    rm -f pid
    # shellcheck disable=SC2016
    start_krec -g "$SHARED/spin" 'sh:echo $PPID >pid' spin:50 "touch:$signal" await:never
    wait_until test -e $signal
    kill -$signal "$KREC"
    wait "$KREC"
    wait_until is_gone "$(cat pid)"
    krep --verify run.krec
    holds run.krec "$STEP;work;spin\$"
  done
}

test_duration_ends_the_recording_and_the_command() {
  assert_status 0 krec --duration 0.3 -o run.krec sleep 600
  assert_eq "$(info run.krec '[.finished, .duration_ns] | @tsv')" $'true\t300000000'
}

test_rate_and_period_set_the_number_of_samples() {
  krec -q -e cpu-clock -F 200 -o run.krec "$SHARED/spin" spin:100
  assert_eq "$(info run.krec '.events[0] | .weight / .samples')" 5000000 "nanoseconds a sample at 200 Hz"
  krec -q -e page-faults -c 100 -o run.krec "$SHARED/spin" fault:30000
  assert_near "$(info run.krec .samples)" 300 2 "samples at one for 100 faults"
}

test_the_summary_agrees_with_the_file_and_quiet_prints_nothing() {
  assert_status 0 krec -g -o run.krec "$SHARED/spin" spin:100
  assert_has err "wrote run.krec: .* $(info run.krec .samples) samples .* $(info run.krec .lost) lost, .*% of user stacks complete"
  assert_has err 'discloses .* no stack memory'
  assert_lacks err $'\r|\e'
  assert_status 0 krec --call-graph dwarf "$SHARED/spin" spin:20
  assert_has err 'RAW STACK MEMORY'
  assert_status 0 krec -q -g "$SHARED/spin" spin:20
  assert_eq "$(cat out err)" ''
}

test_a_terminal_gets_a_status_line_and_ctrl_c_finishes() {
  need script
  mkfifo keys
  touch screen
  # A background job of a script ignores SIGINT, and COMMAND would inherit that.
  env --default-signal=INT TERM=xterm script -qfec \
    "exec krec -g -o run.krec $SHARED/spin spin-until:never" /dev/null <keys >screen &
  local terminal=$!
  exec 4>keys
  wait_until grep -aqE 'krec: [0-9.]+ s, [1-9][0-9,]* samples, [0-9,]+ lost, .*Ctrl-C' screen
  printf '\3' >&4
  wait "$terminal"
  assert_has screen 'wrote run.krec'
  krep --verify run.krec
}

test_a_recording_does_not_go_to_a_terminal() {
  need script
  assert_status 125 script -qec 'krec -o - true' /dev/null
  assert_has out 'will not go to a terminal'
}

test_embed_chooses_between_code_names_and_nothing() {
  local mode
  cp "$SHARED/spin" program
  for mode in code symbols none code,1; do
    krec -g --embed $mode -o $mode.krec ./program spin:60 2>$mode.err
  done
  mv program elsewhere
  krep --stdio --annotate spin code.krec >listing
  assert_has listing '\bret'
  for mode in symbols code,1; do
    holds $mode.krec ';work;spin$'
    assert_status 1 krep --stdio --annotate spin $mode.krec
    assert_has err 'no code for spin'
    assert_lacks out '\bret'
  done
  assert_has code,1.err 'budget of 1 B is used up.*--embed code,SIZE'
  holds none.krec '(;program[+]0x[0-9a-f]+)+$'
  assert_lacks folded ';spin[; ]'
}

test_the_file_is_private_and_its_predecessor_is_kept() {
  umask 0
  echo first >run.krec
  krec -q -o run.krec true
  assert_eq "$(stat -c %a run.krec) $(cat run.krec.old)" '600 first'
}

test_under_sudo_the_file_is_the_invoking_users() {
  need_root
  SUDO_UID=1234 SUDO_GID=4321 krec -q -o run.krec true
  assert_eq "$(stat -c %u:%g run.krec)" 1234:4321
}

test_a_planted_link_is_not_followed() {
  echo precious >victim
  ln -s victim run.krec
  assert_status 125 krec -o run.krec true
  assert_has err 'symlink'
  ln -s created dangling.krec
  assert_status 125 krec -o dangling.krec true
  ln victim hard.krec
  ln -s victim hard.krec.old
  krec -q -o hard.krec true
  assert_eq "$(cat victim)" precious
  [ ! -e created ] || fail "a dangling symlink was followed"
}

test_a_pipe_carries_the_recording_without_the_commands_output() {
  local name
  for name in - /dev/stdout /dev/fd/1 /proc/self/fd/1; do
    krec -q -g -o $name "$SHARED/spin" 'sh:echo chatter' spin:150 2>err | cat >run.krec
    assert_eq "$(cat err)" chatter "standard error with -o $name"
    krep --verify run.krec
    holds run.krec "$STEP;work;spin\$"
  done
}

test_a_closed_pipe_ends_the_recording_with_a_message() {
  mkfifo pipe
  cat pipe >run.krec &
  local reader=$!
  # shellcheck disable=SC2016
  krec -g -o - "$SHARED/spin" 'sh:echo $PPID >pid' spin-until:never >pipe 2>krec.err &
  KREC=$!
  wait_until test -s pid
  kill "$reader"
  assert_status 125 wait "$KREC"
  assert_has krec.err 'cannot write to standard output: Broken pipe'
  wait_until is_gone "$(cat pid)"
}

test_max_size_stops_cleanly_below_the_limit() {
  local mode limit
  gcc -O2 -pthread "$WORKLOADS/deep.c" -o deep
  for mode in live dwarf; do
    krec -q --call-graph $mode -o run.krec ./deep 0.01
    limit=$(($(stat -c %s run.krec) + 26000))
    [ $mode = live ] || limit=$((limit + 1000000))
    assert_status 0 krec -F 4999 --call-graph $mode --max-size $limit -o run.krec ./deep 600
    assert_has err 'stopped at --max-size'
    assert_true "$(stat -c %s run.krec) <= $limit" "size"
    krep --verify run.krec
    holds run.krec '^deep;_start;.*;compare;heavy$'
  done
}

test_krec_runs_ahead_of_the_workload_and_leaves_its_priority_alone() {
  need_root
  # shellcheck disable=SC2016 # for the inner shell
  krec -q -o run.krec sh -c 'nice; cut -d" " -f19 /proc/$PPID/stat' >priorities
  assert_eq "$(xargs <priorities)" "$(nice) $(nice -n -10 nice)"
}

test_every_thread_of_the_broker_and_the_worker_is_as_far_ahead() {
  need_root
  # shellcheck disable=SC2016 # for the inner shell
  krec -q -p $$ -o run.krec sh -c 'cut -d" " -f2,19 /proc/$PPID/task/*/stat \
    /proc/$(pgrep -P $PPID -x krec-worker)/task/*/stat' >priorities
  assert_has priorities '^.krec-files. '
  assert_has priorities '^.krec-drain. '
  assert_eq "$(cut -d' ' -f2 priorities | sort -u)" "$(nice -n -10 nice)"
}

test_a_stack_of_400_kb_is_whole_with_a_larger_copy() {
  need_root
  gcc -O2 -fomit-frame-pointer -pthread "$WORKLOADS/deep.c" -o deep
  krec -q --call-graph live,512K -F 200 -o run.krec ./deep 0.5 1500 2
  fold run.krec
  assert_stacks ';_start;.*;main;run;descend;.*;compare;heavy'
  assert_stacks '^deep;[^;[]*;[^;]*;run;descend;.*;compare;heavy'
  assert_eq "$(awk '/;compare;/ { print gsub(/;descend/, "") }' folded | sort -u)" 1500 depth
  krec -q -g -F 200 -o run.krec ./deep 0.2 1500
  krep --info run.krec >notes
  assert_has notes 'remedy: .*--call-graph live,1M'
}

run_tests
