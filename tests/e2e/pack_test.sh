#!/usr/bin/env bash
# --verify, --audit, --pack and --redact on real recordings.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

export SECRET=hunter2-correct-horse-battery

setup() {
  need_recording
  mkdir private-folder debug
  cp "$WORKLOADS"/{secretive.c,cpu_time.h} private-folder
  gcc -O2 -g "$PWD/private-folder/secretive.c" -o payroll.debug
  strip -o private-folder/payroll payroll.debug
  local id
  id=$(readelf -n payroll.debug | awk '/Build ID/ { print $3 }')
  install -D payroll.debug "debug/.build-id/${id:0:2}/${id:2}.debug"
  krec -q -g -o live.krec sh -c 'private-folder/payroll 0.3; seq 3000000 >/dev/null'
  krec -q --call-graph dwarf -o raw.krec private-folder/payroll 0.3
  krep --pack --with-source --debug-dir debug -o packed.krec raw.krec >pack.out
  rm -r private-folder
}

decode() { zstd -dc "$1" >decoded; }

test_filtering_twice_keeps_the_share_of_lost_samples() {
  krep --pack --time 1, -o once.krec "$ROOT/testdata/v1/x86_64-live.krec" >/dev/null 2>&1
  krep --pack --comms deep --redact all -o twice.krec once.krec >/dev/null 2>&1
  krep --info "$ROOT/testdata/v1/x86_64-live.krec" >whole
  krep --info twice.krec >part
  assert_eq "$(grep -E ' lost( |$)' part)" "$(grep -E ' lost( |$)' whole)"
  assert_eq "$(awk '/^Samples:|filtered_out/ { sum += $2 } END { print sum }' part)" \
    "$(awk '/^Samples:/ { print $2 + 0 }' whole)"
}

test_only_a_raw_recording_holds_a_secret_from_the_stack() {
  decode "$SHARED/raw.krec"
  assert_has decoded "$SECRET"
  for file in live packed; do
    decode "$SHARED/$file.krec"
    assert_lacks decoded "$SECRET"
  done
}

test_the_audit_says_what_each_file_holds_and_packing_ends_with_one() {
  krep --audit "$SHARED/raw.krec" >raw
  assert_has raw '^  raw stacks .* removed by --pack$'
  assert_has "$SHARED/pack.out" '^Not in it: raw stacks'
  assert_has "$SHARED/pack.out" '^  source text'
  krep --audit --json "$SHARED/live.krec" >live
  assert_eq "$(jq -r '.discloses.host.values[0]' live)" "$(uname -n)"
  assert_eq "$(jq '.discloses | has("raw_stacks")' live)" false
}

test_packing_changes_no_stack_and_no_count() {
  for file in live raw; do
    krep --pack -q --debug-dir "$SHARED/debug" -o p.krec "$SHARED/$file.krec"
    krep --script --debug-dir "$SHARED/debug" "$SHARED/$file.krec" >before
    krep --script p.krec >after
    assert_has before 'guard'
    diff before after
    zstd -qt p.krec
  done
}

test_a_packed_file_shows_lines_inlines_and_source_without_debug_files() {
  krep --export folded "$SHARED/raw.krec" >raw
  assert_lacks raw 'stir'
  krep --export folded "$SHARED/packed.krec" >packed
  assert_has packed ';main;guard;stir_\[i\]'
  krep --stdio --annotate guard "$SHARED/packed.krec" >listing
  assert_has listing 'the hot line'
  assert_has listing 'callq? +clock'
}

test_a_filter_drops_what_only_other_samples_needed() {
  krep --pack --comms seq -o p.krec "$SHARED/live.krec"
  krep --script --comms seq "$SHARED/live.krec" >before
  krep --script p.krec >after
  diff before after
  assert_eq "$(krep --audit --json p.krec | jq -c '[.discloses.comms.values,
    (.discloses.paths.values | map(select(test("payroll"))))]')" '[["seq"],[]]'
  assert_status 1 krep --pack --comms nobody -o none.krec "$SHARED/live.krec"
  [ ! -e none.krec ]
}

test_redacting_all_leaves_no_path_or_process_name_and_every_sample() {
  decode "$SHARED/packed.krec"
  assert_has decoded private-folder
  krep --pack --redact all -o r.krec "$SHARED/packed.krec"
  decode r.krec
  assert_lacks decoded 'private-folder|payroll|/usr/|the hot line'
  assert_eq "$(krep --audit --json r.krec | jq -c .discloses)" '{}'
  assert_eq "$(krep --info --json r.krec | jq .samples)" \
    "$(krep --info --json "$SHARED/raw.krec" | jq .samples)"
}

test_a_program_that_was_renamed_is_found_by_its_build_id() {
  krep --pack -q --debug-dir "$SHARED/debug" --redact all -o p.krec "$SHARED/live.krec"
  assert_status 1 krep --stdio --annotate guard p.krec
  assert_has err 'program-[0-9]+: .*--symfs'
  mkdir bin && cp "$SHARED/payroll.debug" /bin/true bin
  local option
  for option in --symfs --debug-dir; do
    assert_status 0 krep --stdio --annotate guard $option bin p.krec
    assert_has out 'callq? +clock'
    assert_lacks err 'not used'
  done
}

test_packing_never_touches_its_input_and_rejects_bad_usage() {
  cp "$SHARED/live.krec" in.krec
  ln -s in.krec link.krec
  assert_status 1 krep --pack -o link.krec in.krec
  cmp in.krec "$SHARED/live.krec"
  assert_status 2 krep --pack --redact hosts -o out.krec in.krec
  assert_has err 'did you mean host'
  assert_status 1 krep --pack -o /dev/full in.krec
  krep --pack -q -o - in.krec | krep --verify -
}

test_two_runs_pack_and_report_the_same_bytes() {
  local run
  for run in one two; do
    krep --pack -q -o $run.krec "$SHARED/live.krec"
    krep --stdio --children "$SHARED/live.krec" >$run.txt
  done
  cmp one.krec two.krec
  cmp one.txt two.txt
}

test_verify_says_where_and_other_modes_report_the_rest() {
  assert_status 0 krep --verify "$SHARED/live.krec"
  head -c -20 "$SHARED/live.krec" >cut.krec
  assert_status 1 krep --verify cut.krec
  assert_has out 'cut short: .*0x[0-9a-f]+'
  cp "$SHARED/live.krec" bad.krec
  printf 'damage' | dd of=bad.krec bs=1 seek=80 conv=notrunc status=none
  assert_status 1 krep --verify bad.krec
  assert_has out 'chunk 0 \(facts\) at 0x18 fails its checksum'
  assert_status 0 krep --stdio bad.krec
  assert_has err 'damaged'
  assert_has out payroll
}

test_a_perf_data_with_a_wrong_record_size_is_damaged_and_says_how_much_is_unread() {
  need perf
  perf record -q --no-buildid-cache -e cpu-clock:u -o whole.data seq 3000000 >/dev/null
  local start bytes
  start=$(od -An -tu8 -j40 -N8 whole.data)
  for bytes in '\0\0' '\xf8\xff'; do
    cp whole.data bad.data
    printf %b "$bytes" | dd of=bad.data bs=1 seek=$((start + 6)) conv=notrunc status=none
    assert_status 1 krep --verify bad.data
    assert_has out 'damaged: .* [0-9.]+ k?B from there are unread'
  done
}

test_a_reader_written_from_the_specification_agrees() {
  krep --pack -q --debug-dir "$SHARED/debug" -o p.krec "$SHARED/live.krec"
  "$ROOT/tests/tools/read-krec" leaves p.krec | sort >theirs
  krep --export folded --no-inline --no-demangle p.krec | sed 's/;\[truncated\]//; s/_\[k\]//g' |
    awk -F'[; ]' '{ name = $(NF - 1); if (name ~ /\+0x|^\[unknown/) name = "?"
      n[$1 " " NF - 2 " " name] += $NF } END { for (key in n) print key, n[key] }' | sort >ours
  assert_has ours ' guard '
  diff ours theirs
}

test_a_reader_written_from_the_specification_gets_the_binarys_code() {
  gcc -O2 -static -pthread "$WORKLOADS/deep.c" -o deep
  krec -q -g -e cpu-clock:u -o run.krec ./deep 0.3 5
  od -An -v -tx1 deep | tr -d ' \n' >bytes
  # A static binary lies at 0x400000; the vdso does not.
  "$ROOT/tests/tools/read-krec" code run.krec | awk '$1 ~ /^4.....$/ { print $2 }' >pieces
  assert_true "$(wc -c <pieces) > 2000" "digits of code"
  while read -r piece; do grep -qF "$piece" bytes || fail "not in the binary: $piece"; done <pieces
}

run_tests
