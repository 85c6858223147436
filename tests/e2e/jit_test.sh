#!/usr/bin/env bash
# Names for generated code, from perf maps and jitdump files, which may be sloppy or hostile.
# shellcheck disable=SC2016
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  build_scripted jit spin
}

# Steps of the workload. Its slots of code lie 0x100 apart, from 0x10000000 on.
MAP='/tmp/perf-$PPID.map'
NOTE_MAP="sh:echo $MAP >>maps"
WRITE_MAP="sh:cat map >>$MAP"
AS_NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)

remove_maps() { xargs rm -rf <maps && : >maps; }

# profile STEP...: records the workload, and takes its map away before the report.
profile() {
  krec --call-graph "${MODE:-live}" -o run.krec "$SHARED/jit" "$NOTE_MAP" "$@" 2>krec.err
  remove_maps
  fold run.krec
}

assert_jit() { assert_stacks "$STEP;run_slot;$1_.j.\$"; }

test_a_map_is_read_however_it_is_spelled() {
  printf '%s\n' '10000000 20 plain' $'10000100 20 crlf\r' '0x10000200 0x20 prefixed' '' 'not an entry' \
    $'10000300\t20  a name, with spaces ' >map
  printf '10000400 20 cut sho' >>map
  for MODE in live dwarf; do
    profile "$WRITE_MAP" jit:0 jit:1 jit:2 jit:3 jit:4
    assert_jit plain
    assert_jit crlf
    assert_jit prefixed
    assert_jit 'a name, with spaces'
    assert_lacks folded 'cut sho'
    assert_has krec.err 'last line .* is cut'
  done
}

test_a_line_written_in_two_pieces_is_one_entry() {
  profile "sh:printf '10000000 20 two' >$MAP" jit:0 'sh:sleep 0.7' "sh:echo _pieces >>$MAP"
  assert_jit two_pieces
}

test_the_later_of_overlapping_entries_wins() {
  printf '%s\n' '10000000 200 outer' '10000100 20 inner' '10000200 20 old' '10000200 20 new' >map
  profile "$WRITE_MAP" jit:0 jit:1 jit:2
  assert_jit outer
  assert_jit inner
  assert_jit new
  assert_lacks folded ';old_.j.'
}

test_code_in_a_memfd_has_the_maps_names() {
  echo '10000000 20 in_memfd' >map
  profile "$WRITE_MAP" memfd jit:0
  assert_jit in_memfd
}

test_a_map_written_at_exit_is_read() {
  echo '10000000 20 at_exit' >map
  profile jit:0 'sh:sleep 0.3' "$WRITE_MAP"
  assert_jit at_exit
}

test_the_map_of_an_earlier_process_is_not_used() {
  echo '10000000 20 stale' >map
  profile "$WRITE_MAP; touch -d '1 hour ago' $MAP" jit:0
  assert_lacks folded ';stale_.j.'
  assert_has krec.err 'older than the process'
}

test_code_without_a_map_is_explained() {
  profile jit:0
  assert_stacks "$STEP;run_slot;"
  assert_has krec.err 'wrote no perf map.*/tmp/perf-PID.map'
  assert_lacks krec.err 'node|java'
}

test_the_remedy_is_the_runtimes_own_and_not_one_already_taken() {
  cp "$SHARED/jit" node
  krec -o run.krec ./node jit:0 2>krec.err
  assert_has krec.err 'wrote no perf map.*--perf-basic-prof'
  assert_lacks krec.err java

  gcc -shared -x c /dev/null -o libjvm.so
  local jvm=(env LD_PRELOAD=./libjvm.so JAVA_TOOL_OPTIONS=-XX:+DumpPerfMapAtExit "$SHARED/jit")
  start_krec -g "${jvm[@]}" jit:0 await:stop
  wait_until holds run.krec ';run_slot;'
  touch stop
  wait "$KREC"
  assert_has krec.err 'wrote no perf map.*jcmd'
  assert_lacks krec.err 'node|DumpPerfMapAtExit'
}

record_a_jvm_with() {
  rm -f stop
  start_krec -g env LD_PRELOAD=./libjvm.so JAVA_TOOL_OPTIONS="$1" "$SHARED/jit" jit:0 await:stop
  wait_until holds run.krec ';run_slot;'
  touch stop
  wait "$KREC"
}

test_a_jvm_without_frame_pointers_is_warned_of() {
  gcc -shared -x c /dev/null -o libjvm.so
  record_a_jvm_with -Xss1m
  assert_has krec.err 'stacks can lack callers.*-XX:.PreserveFramePointer'
  krep --stdio run.krec >table 2>krep.err
  assert_has krep.err 'stacks can lack callers'
  record_a_jvm_with -XX:+PreserveFramePointer
  assert_lacks krec.err 'lack callers'
}

# The workload is PID 1, with a /tmp of its own. It goes on by relative paths.
CONTAINER=(unshare -mpf --kill-child sh -c 'mount -t tmpfs none /tmp && exec ./jit "$@"' sh)

test_a_map_inside_a_pid_namespace_is_found() {
  need_namespaces
  cp "$SHARED/jit" .
  echo '10000000 20 contained' >map
  start_krec -g "${CONTAINER[@]}" "$WRITE_MAP" jit:0 await:stop
  wait_until holds run.krec ';run_slot;contained_.j.$'
  touch stop
  wait "$KREC"

  local leave
  for leave in spin:1 leave; do
    rm -f go stop
    start_target "${CONTAINER[@]}" $leave "$WRITE_MAP" jit:1 touch:ready await:go jit:0 await:stop
    start_krec -g -p "$(pgrep -P "$TARGET")"
    touch go
    wait_until holds run.krec ';run_slot;contained_.j.$'
    touch stop
    wait "$KREC"
  done
}

test_a_containers_map_written_at_exit_outlives_the_container() {
  need_namespaces
  cp "$SHARED/jit" .
  echo '10000000 20 at_exit' >map
  start_krec -g "${CONTAINER[@]}" jit:0 await:stop "$WRITE_MAP"
  wait_until holds run.krec ';run_slot;'
  touch stop
  wait "$KREC"
  fold run.krec
  assert_jit at_exit
}

test_a_jitdump_gives_names_by_time_and_code() {
  for MODE in live dwarf; do
    profile load:0,before jit:0 load:0,after jit:0 load:1,moved move:1,2 jit:2
    rm jit-*.dump
    assert_jit before
    assert_jit after
    assert_jit moved
    krep --stdio --annotate after run.krec >listing
    assert_has listing '%.*(dec|subs|jn[ez]|b\.ne)'
  done
}

test_a_map_is_read_beside_a_jitdump_that_stops_inside_a_record() {
  printf '%s\n' '10000000 b dumped' '10000100 20 only_mapped' >map
  profile load:0,dumped load:1,only_mapped 'sh:truncate -s -5 jit-$PPID.dump' "$WRITE_MAP" jit:0 jit:1
  assert_jit dumped
  assert_jit only_mapped
  assert_lacks krec.err JIT
}

test_the_jitdump_of_a_running_process_is_read_even_if_deleted() {
  need_root
  start_target "$SHARED/jit" load:0,early 'sh:rm jit-*.dump' touch:ready await:go jit:0 await:never
  start_krec -g -p "$TARGET"
  touch go
  wait_until holds run.krec ';run_slot;'
  stop_krec
  fold run.krec
  assert_jit early
}

test_a_malformed_jitdump_keeps_the_names_before_the_damage() {
  profile load:0,sound 'sh:head -c 64 /dev/zero >>jit-$PPID.dump' jit:0
  assert_jit sound
  assert_has krec.err 'malformed'
}

test_a_fifo_device_or_symlink_as_the_map_is_not_read() {
  local plant
  need_root
  echo '10000000 20 s3cr3t' >map
  for plant in "mkfifo $MAP" "mknod $MAP c 1 5" "ln -s $PWD/map $MAP" "mkdir $MAP"; do
    profile "sh:$plant" jit:0
    assert_has krec.err 'not read: it is not a regular file'
    assert_lacks folded s3cr3t
  done
}

test_a_map_that_the_process_could_not_read_or_did_not_write_is_refused() {
  local owner
  need_root
  echo '10000000 20 s3cr3t' >map
  chmod 777 .
  for owner in 0:600 1234:644; do
    rm -f go
    start_target "${AS_NOBODY[@]}" "$SHARED/jit" touch:ready await:go jit:0 await:never
    install -o "${owner%:*}" -m "${owner#*:}" map "/tmp/perf-$TARGET.map"
    start_krec -g -p "$TARGET"
    touch go
    wait_until holds run.krec ';run_slot;'
    stop_krec
    rm "/tmp/perf-$TARGET.map"
    kill "$TARGET"
    assert_has krec.err 'belongs to another user'
    zstd -dc run.krec >decoded
    assert_lacks decoded s3cr3t
  done
}

test_of_a_huge_map_the_end_is_read() {
  printf '\n10000000 20 newest\n' >map
  profile "sh:truncate -s 64G $MAP" "$WRITE_MAP" jit:0
  assert_jit newest
}

test_a_long_map_does_not_carry_a_file_past_max_size() {
  awk 'BEGIN { for (i = 0; i < 300000; i++) printf "2%07x 10 f%d\n", 16 * i, rand() * 1e9 }' >map
  krec -q --call-graph dwarf -o run.krec "$SHARED/jit" spin:10
  local limit=$(($(stat -c %s run.krec) + 800000))
  echo '10000000 20 sampled' >>map
  krec -q --call-graph dwarf --max-size $limit -o run.krec "$SHARED/jit" "$NOTE_MAP" "$WRITE_MAP" jit:0
  remove_maps
  assert_true "$(stat -c %s run.krec) <= $limit" "size"
  fold run.krec
  assert_jit sampled
}

run_tests
