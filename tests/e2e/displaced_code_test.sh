#!/usr/bin/env bash
# Code that is mapped from inside another file, or has been replaced by a copy, keeps its names.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need python3 ld.lld
  local build=(gcc -O2 -g -fno-toplevel-reorder "$WORKLOADS/displaced.c")
  "${build[@]}" -o displaced
  "${build[@]}" -shared -fPIC -DLIBRARY=in_first -o libfirst.so
  # Its segments share pages of the file, and its addresses are not its offsets.
  "${build[@]}" -shared -fPIC -DLIBRARY=in_second -fuse-ld=lld -o libsecond.so
}

# pack_libraries FILE: adds both, stored and aligned, and prints the workload's arguments for them.
pack_libraries() {
  python3 - "$1" "$SHARED"/lib{first,second}.so <<'END'
import os, struct, subprocess, sys, zipfile
outer = sys.argv[1]
for path in sys.argv[2:]:
    contents = open(path, "rb").read()
    if outer.endswith(".apk"):
        with zipfile.ZipFile(outer, "a") as archive:
            member = zipfile.ZipInfo("lib/" + os.path.basename(path))
            padding = -(archive.start_dir + 34 + len(member.filename)) % 65536
            member.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            archive.writestr(member, contents)
    else:
        with open(outer, "ab") as file:
            file.write(bytes(-file.tell() % 65536) + contents)
    symbols = subprocess.check_output(["nm", path], text=True).split()
    print(f"{open(outer, 'rb').read().index(contents)},0x{symbols[symbols.index('entry') - 2]}")
END
}

# record_launched REGEX OPTION...: stops the workload once the recording holds such stacks.
record_launched() {
  start_krec "${@:2}"
  wait_until holds run.krec "$1"
  touch stop
  wait "$KREC"
  rm stop
  fold run.krec
}

has_both_libraries() {
  assert_stacks ';_start;.*;main;entry;in_first$' 5
  assert_stacks ';_start;.*;main;entry;in_second$' 5
}

test_libraries_in_a_zip_have_names_stacks_code_and_lines() {
  local members line
  mapfile -t members < <(pack_libraries app.apk)
  record_launched ';in_second$' -g "$SHARED/displaced" inside app.apk "${members[@]}"
  has_both_libraries
  start_target "$SHARED/displaced" inside app.apk "${members[@]}"
  record_until ';in_second$' --call-graph dwarf -p "$TARGET"
  has_both_libraries
  line=$(grep -n 'the hot line' "$WORKLOADS/displaced.c" | cut -d: -f1)
  krep --stdio -g none -s dso,srcline run.krec >table
  assert_has table "libfirst.so +displaced.c:$line\$"
  assert_has table "libsecond.so +displaced.c:$line\$"
  rm app.apk
  krep --stdio --annotate in_second run.krec >listing
  assert_has listing '%.*(cmp|add)'
}

test_libraries_appended_to_a_program_are_told_from_it() {
  local members
  cp "$SHARED/displaced" .
  mapfile -t members < <(pack_libraries displaced)
  record_launched ';in_second$' -g ./displaced inside displaced "${members[@]}"
  has_both_libraries
  krep --stdio -g none -s dso,srcfile run.krec >table
  assert_has table "displaced@$(printf %#x "${members[1]%,*}") +.*displaced.c"
}

test_libraries_in_a_zip_are_named_in_a_perf_data() {
  local members
  need perf
  need_root
  mapfile -t members < <(pack_libraries app.apk)
  HOME=$PWD perf record -q --no-bpf-event -F 999 --call-graph dwarf -o perf.data \
    bash -c 'ulimit -t 1; "$@" || true' bash "$SHARED/displaced" inside app.apk "${members[@]}"
  krep -q --no-inline --export=folded perf.data >folded
  has_both_libraries
}

# Each names a copy of the workload, and says whose text it moves, to what, and how much of it.
MOVES=(none.memfd.whole none.deleted.part none.anonymous.part first.anonymous.whole
  first.memfd.part second.mremap.part second.deleted.whole)

# A script that starts them, lists their PIDs, and waits.
write_moves() {
  local number library how extent
  for number in "${!MOVES[@]}"; do
    IFS=. read -r library how extent <<<"${MOVES[number]}"
    cp "$SHARED/displaced" "move$number"
    printf 'rm -f ready; ./move%s moved %s %s %s & echo $! >>pids\n' \
      "$number" "$SHARED/lib$library.so" "$how" "$extent"
    echo 'until [ -e ready ]; do sleep 0.01; done'
  done
  echo 'touch all_ready; wait'
}

all_moves_hold() {
  local number
  fold run.krec || return
  for number in "${!MOVES[@]}"; do
    [ "$(folded_count folded "^move$number;.*(;in_|_.j.)")" -ge 20 ] || return
  done
}

assert_all_named() {
  fold run.krec
  assert_lacks folded '_.j.'
  assert_eq "$(folded_share folded ';_start;.*;main;entry;in_' ';in_')" 100.000 "whole stacks"
}

test_text_stays_its_binarys_in_any_copy_whether_seen_moving_or_not() {
  write_moves >script
  start_krec -g sh script
  wait_until all_moves_hold
  touch stop
  wait "$KREC"
  assert_all_named

  rm stop pids all_ready
  sh script &
  wait_until test -e all_ready
  start_krec -g -p "$(paste -sd, pids)"
  wait_until all_moves_hold
  touch stop
  wait
  assert_all_named
}

test_generated_code_does_not_inherit_an_unloaded_librarys_names() {
  record_launched '_.j.' -g "$SHARED/displaced" unloaded "$SHARED/libfirst.so"
  assert_lacks folded in_first
}

run_tests
