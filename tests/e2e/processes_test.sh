#!/usr/bin/env bash
# Each sample gets the names of the file that its process had mapped then, or none.
# shellcheck disable=SC2016
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need jq
  local name
  for name in first other; do
    gcc -O2 -fPIC -DSPIN=$name -c "$WORKLOADS/scripted.c"
    gcc -pthread -Wl,--build-id scripted.o -o $name
    gcc -pthread -Wl,--build-id=none scripted.o -o $name-anonymous
    gcc -pthread -shared scripted.o -o $name.so
  done
}

FIRST="$STEP;work_until;first\$"

test_a_running_program_keeps_its_names_when_another_build_takes_its_path() {
  local kind
  need_root
  for kind in '' -anonymous; do
    cp "$SHARED/first$kind" program
    cp "$SHARED/other$kind" new
    start_target ./program touch:ready spin-until:never
    mv new program
    record_until "$FIRST" -g -p "$TARGET"
    assert_lacks folded ';other[; ]'
    kill "$TARGET"
    rm program
  done
}

test_a_command_keeps_its_names_when_another_build_takes_its_path() {
  local kind
  for kind in '' -anonymous; do
    cp "$SHARED/first$kind" program
    cp "$SHARED/other$kind" new
    record_until "$FIRST" -g ./program 'sh:mv new program' spin-until:never
    assert_lacks folded ';other[; ]'
    rm program
  done
}

# Runs ./merged/program from an overlay that only it can see. Outside, that is another build.
CONTAINER=(unshare -m sh -c 'mount -t tmpfs none layers && mkdir layers/a layers/b &&
  cp "$0" layers/a/program && mount -t overlay -o lowerdir=layers/a:layers/b none merged &&
  exec merged/program "$@"')

test_a_program_in_a_container_has_the_containers_names() {
  local kind
  need_namespaces
  mkdir layers merged
  for kind in '' -anonymous; do
    cp "$SHARED/other$kind" merged/program
    record_until "$FIRST" -g "${CONTAINER[@]}" "$SHARED/first$kind" spin-until:never
    assert_lacks folded ';other[; ]'
    start_target "${CONTAINER[@]}" "$SHARED/first$kind" touch:ready spin-until:never
    record_until "$FIRST" -g -p "$TARGET"
    assert_lacks folded ';other[; ]'
    kill "$TARGET"
  done
}

test_another_build_at_the_same_path_is_not_used_by_the_report() {
  cp "$SHARED/first" program
  krec -q -g --embed none -o run.krec ./program spin:60
  krep --export=folded run.krec >folded 2>fold.err
  assert_stacks ';work;first$'
  cp "$SHARED/other" program
  krep --export=folded run.krec >folded 2>fold.err
  assert_stacks ';program[+]0x[0-9a-f]+$'
  assert_lacks folded ';other[; ]'
}

test_a_raw_recording_is_unwound_through_its_own_vdso() {
  krec -q --call-graph dwarf -o run.krec "$SHARED/first" clock:100
  fold run.krec
  assert_stacks "$STEP;read_clock;[^;]*clock_gettime;[^;]*(vdso|clock_gettime)"
}

test_short_lived_programs_have_names() {
  local kind
  for kind in '' -anonymous; do
    krec -q -g -o run.krec sh -c 'for i in $(seq 30); do "$0" spin:3; done' "$SHARED/first$kind"
    fold run.krec
    assert_stacks "$STEP;work;first\$" 50
    assert_lacks folded "first${kind}[+]0x"
  done
}

# rebuild COMMAND [OPTION]...: two builds take turns at one path, put there by COMMAND. Each runs
# under a name of its own, which shows whose samples are whose.
rebuild() {
  local kind
  ln -sf program as-first
  ln -sf program as-other
  for kind in '' -anonymous; do
    krec -q -g "${@:2}" -o run.krec sh -c "for i in 30 150 30; do for name in first other; do
      $1 $SHARED/\$name$kind program; ./as-\$name spin:\$i; done; done"
    fold run.krec
    assert_lacks folded '^as-first;.*;other[; ]|^as-other;.*;first[; ]'
    assert_stacks '^as-other;.*;work;other$'
  done
}

test_a_program_rebuilt_as_a_new_file_never_has_its_successors_names() {
  rebuild 'cp --remove-destination'
}

test_a_program_overwritten_in_place_never_has_its_successors_names() {
  rebuild cp
  rebuild 'cp -p'
  rebuild cp --last 600
}

test_a_library_loaded_in_anothers_place_has_its_own_samples() {
  local mode
  for mode in live dwarf; do
    krec -q --call-graph $mode -o run.krec "$SHARED/first" \
      "library:$SHARED/first.so" "library:$SHARED/other.so" >addresses
    [ "$(uniq addresses | wc -l)" -eq 1 ] || skip "the libraries were given different addresses"
    krep --script run.krec | grep -oE '(first|other)\+0x[0-9a-f]+ .*\.so' |
      sed 's/+.*\// /' | uniq >order
    assert_eq "$(cat order)" $'first first.so\nother other.so'
  done
}

test_a_fork_has_its_parents_names_and_an_exec_its_own() {
  krec -q -g -o run.krec sh -c '(i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done)
    "$0/first" spin:50; exec "$0/other" spin:50' "$SHARED"
  fold run.krec
  assert_stacks '^sh;[^[][^;]*;__libc_start_main'
  assert_stacks '^first;_start;.*;first$'
  assert_stacks '^other;_start;.*;other$'
}

test_a_program_that_ran_before_a_system_wide_recording_has_its_names() {
  need_root
  start_target "$SHARED/first" touch:ready spin-until:never
  record_until "$FIRST" -a -g -F 199
}

test_text_moved_to_anonymous_memory_stays_the_programs() {
  start_target "$SHARED/first" move-text touch:ready spin-until:never
  record_until "$FIRST" -g -p "$TARGET"
  kill "$TARGET"
  record_until "$FIRST" -g "$SHARED/first" move-text spin-until:never
}

test_a_process_lives_on_after_its_leader() {
  local in_thread='^program;[^[][^;]*;[^;]*;take_steps;work_until;first$'
  need_root
  cp "$SHARED/first" program
  record_until "$in_thread" -g ./program leave 'sh:sleep 1.6' spin-until:never
  # Only the process can lead to a deleted file, and its leader no longer does.
  start_target ./program leave touch:ready spin-until:never
  wait_until is_in_state "$TARGET" Z
  rm program
  record_until "$in_thread" -g -p "$TARGET"
}

test_tasks_outside_the_pid_namespace_are_not_idle() {
  need_namespaces
  start_target "$SHARED/first" touch:ready spin-until:never
  unshare -pf --mount-proc krec -q -a -o run.krec "$SHARED/other" spin:200
  fold run.krec
  assert_stacks '^other;other$'
  assert_stacks '^.outside.;'
}

# krec is stopped while the program runs, so all that it finds later is what took the file's place.
test_a_fifo_device_or_symlink_in_a_programs_place_is_not_read() {
  local plant
  need_root
  for plant in 'mkfifo program' 'mknod program c 1 5' "ln -s $SHARED/other-anonymous program" \
    'mkdir program'; do
    rm -rf program go planted
    start_krec -g sh -c 'until [ -e go ]; do sleep 0.02; done
      cp "$0" program; ./program spin:50; rm program; $1; touch planted' "$SHARED/first-anonymous" "$plant"
    kill -STOP "$KREC"
    wait_until is_in_state "$KREC" T
    touch go
    wait_until test -e planted
    kill -CONT "$KREC"
    wait "$KREC"
    assert_has krec.err 'cannot read .*/program: it is not a regular file'
    holds run.krec ';program[+]0x[0-9a-f]+$'
  done
}

# patch FILE OFFSET BYTES
patch() { printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none; }

test_a_huge_or_malformed_program_costs_only_its_own_names() {
  local sections symtab name
  sections=$(readelf -h "$SHARED/first" | awk '/Start of section/ { print $5 }')
  symtab=$(readelf -SW "$SHARED/first" | sed -n 's/.*\[ *\([0-9]*\)\] .symtab .*/\1/p')
  for name in far many cut noise sparse; do cp "$SHARED/first" $name; done
  patch far 40 '\0\0\0\0\0\0\0\x7f'
  patch many 60 '\xff\xfe\xff\xfe'
  truncate -s $((sections + 100)) cut
  patch noise "$sections" "$(printf '\\x02\\xff\\x7f%.0s' {1..600})"
  # A symbol table of 48 GB, which the file does hold.
  patch sparse $((sections + 64 * symtab + 32)) '\0\0\0\0\x0c\0\0\0'
  truncate -s 64G sparse
  command time -f %M -o peak krec -g -o run.krec sh -c \
    'for name in far many cut noise sparse "$0"; do PATH=. "$name" spin:50; done' "$SHARED/other"
  fold run.krec
  for name in far many cut noise sparse; do assert_stacks "^$name;"; done
  assert_stacks "$STEP;work;other\$"
  assert_true "$(cat peak) < 500000" "peak memory in kB"
}

test_a_library_truncated_after_it_was_opened_is_reported() {
  cp "$SHARED/first.so" library.so
  krec -g --last 600 -o run.krec "$SHARED/other" library:./library.so 'sh:sleep 0.5; : >library.so' \
    spin:50 2>err
  fold run.krec
  assert_stacks ';work;other$'
  assert_stacks ';(first|library.so[+]0x[0-9a-f]+)$'
  grep -aq ';first ' folded || assert_has err 'cannot read .*library.so'
}

test_a_file_system_that_stops_answering_costs_only_its_own_names_until_it_answers() {
  need_namespaces
  [ -w /dev/fuse ] || skip "needs /dev/fuse"
  gcc -O2 "$WORKLOADS/one_file_fs.c" -o server
  mkdir mount
  unshare -m ./server "$SHARED/first" mount &
  local server=$!
  # shellcheck disable=SC2064
  trap "kill -KILL $server; jobs -p | xargs -r kill || true" EXIT
  wait_until test -e mounted
  start_target nsenter --root -t $server -m --wd=. "$PWD/mount/program" spin:1 touch:ready spin-until:never
  local stuck=$TARGET
  start_target "$SHARED/other" touch:ready spin-until:never
  kill -STOP $server
  record_until '^program;.*program[+]0x' -g -p "$stuck,$TARGET"
  assert_has krec.err 'mount/program: its file system does not answer'
  assert_stacks "$STEP;work_until;other\$"
  kill "$TARGET"

  start_krec -g -p "$stuck"
  wait_until holds run.krec '^program;.*program[+]0x'
  kill -CONT $server
  wait_until holds run.krec "$FIRST"
  stop_krec
}

run_tests
