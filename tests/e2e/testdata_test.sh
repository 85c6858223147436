#!/usr/bin/env bash
# The recordings in testdata stay readable. They give the reports kept beside them, and those of
# version 2 also show what their workloads are known to do; testdata/regenerate has the commands.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"
# shellcheck source=testdata/reports.sh
. "$ROOT/testdata/reports.sh"

V2=$ROOT/testdata/v2

setup() { need zstd xz jq; }

# rows NAME JQ_EXPRESSION OPTION...: that of each row of the first table.
rows() { read_alone --json "${@:3}" "$V2/$1.krec" | jq -r "[.tables[0].rows[] | $2] | join(\" \")"; }
# samples NAME JQ_EXPRESSION: that of the array of all samples.
samples() { read_alone --script --json "$V2/$1.krec" | jq -rs "$2"; }
stacks() { read_alone --export folded "$V2/$1.krec" >folded 2>fold.err; }

# assert_all LEAF STACK: there are samples that match LEAF, and all of them match STACK.
assert_all() { assert_eq "$(folded_share folded "$2" "$1")" 100.000 "the share of /$2/"; }

# The options are those of testdata/regenerate.
test_recordings_of_format_1_still_give_their_reports() {
  need zstd xz
  local file
  for file in "$ROOT"/testdata/v1/{x86_64,aarch64}-{live,raw}; do
    krep --verify "$file.krec"
    zstd -qt "$file.krec"
    krep --stdio -g none -n --no-inline --symfs /nonexistent "$file.krec" | grep -v '^#' | diff "$file.txt" -
    krep --export folded --no-inline --symfs /nonexistent "$file.krec" >stacks
    xz -dc "$file.folded.xz" | diff - stacks
    assert_has stacks ';xfs_file_[a-z_]+_\[k\]'
  done
}

test_recordings_of_format_2_still_give_their_reports() {
  local file
  for file in "$V2"/*.krec; do
    krep --verify "$file"
    zstd -qt "$file"
    v2_report "$file" >report
    xz -dc "${file%.krec}.txt.xz" | diff - report
    assert_eq "$(info "$file" '"\(.format_version) \(.host // "guest") \(.samples > 0)"')" '2 guest true' "$file"
  done
  assert_true "$(cat "$V2"/* | wc -c) <= 2000000" size
}

test_tracepoints_have_their_arguments_results_stacks_and_filter() {
  assert_eq "$(rows syscalls '"\(.count):\(.ret):\(.stats.count)"' -s count,ret --stats duration)" \
    '1:1:1000 512:512:300 4096:4096:20 3:-EBADF:7'
  stacks syscalls
  assert_eq "$(folded_count folded ';main;tiny;write$') $(folded_count folded ';main;bulk;write$')" '1000 320'
  assert_eq "$(samples filtered '.[0].fields.filename')" /usr/local/bin/known_counts
  assert_eq "$(rows filtered '.self_samples' -e raw_syscalls:sys_enter -s 'args[2]')" '1000 300 20 7'
  read_alone --info "$V2/filtered.krec" >facts
  assert_has facts 'filter: id == 1$'
}

test_probes_are_paired_with_their_returns() {
  assert_eq "$(rows kprobes '"\(.arg3):\(.retval):\(.stats.count)"' -s arg3,retval --stats duration)" \
    '1:1:1000 512:512:300 4096:4096:20'
  # The kernel follows 64 returns at a time.
  assert_eq "$(rows probes 'select(.arg1 == .retval) | .arg1' -s arg1,retval)" "$(seq -s ' ' 36 99)"
}

test_raw_samples_have_data_addresses() {
  assert_eq "$(rows faults '"\(.symbol_daddr // .dso_daddr):\(.self)"' -s dso_daddr,symbol_daddr -S touch)" \
    'mapped.bin:100 table:64 [anon]:50 zeros:32'
  stacks faults
  assert_eq "$(folded_count folded '^known_counts;_start;.*;main;touch$')" 246
}

test_groups_have_their_members_counts() {
  assert_eq "$(rows group '"\(.group[0].self) \(.group[1].self)"' --group -S touch)" '246 246'
  # 30 million rounds of six instructions, at two cycles each.
  assert_eq "$(rows counters '"\(.group[0].self) \(.group[1].self)"' --group -S busy)" '360000000 180000000'
}

test_waits_have_their_locks_wakers_and_causes() {
  read_alone --waits --json "$V2/waits.krec" >json
  # In each of five rounds, the keeper wakes one of four readers, and they pass the lock on.
  assert_eq "$(jq -r '.places[] | select(.lock == "shelf_lock") | [.place, .threads, .count,
    (.paths[0] | (.wakers[] | .comm, .count), .causes[0].place)] | join(" ")' json)" \
    'take_from_shelf 4 20 reader 15 keeper 5 doze_with_lock'
  assert_eq "$(jq -r '.places[] | select(.place == "await_ball") | [.paths[0].causes[:2][].place] | join(" ")' json)" \
    'await_parcel pack_parcel'
  assert_eq "$(samples waits 'map(select(.comm == "sleep" and .fields.state == "sleeping") |
    "\(.period / 1e8 | round) \(.fields.interrupt)") | join(",")')" '30 timer' 'a wait that was written in parts'
}

test_processes_have_their_command_lines_and_lives() {
  read_alone --processes --json "$V2/waits.krec" >json
  assert_eq "$(jq -r '.processes[] | select(.comm != "sleep") | "\(.depth) \(.threads) \(.command_line)"' json)" \
    "0 1 sh -c 'sleep 3; waiter queue 5; waiter relay 200; true \"two words\"'
1 17 waiter queue 5
1 3 waiter relay 200"
  assert_eq "$(jq -r '.processes[] | select(.comm == "sleep") | .blocked_ns / 1e8 | round' json)" 30
}

test_merged_waits_are_all_counted() {
  # The server sleeps in each of 20,000 rounds, in two naps, and perhaps for the other's end.
  samples merged-waits 'map(select(.comm == "waiter" and .fields.state == "sleeping")) |
    "\(length) \(map(.fields.merged // 1) | add) \(any(.stack_end == "unsampled_wait"))"' >numbers
  local stored counted unsampled
  read -r stored counted unsampled <numbers
  assert_true "$stored < 2000 && $counted >= 20002 && $counted <= 20003"
  assert_eq "$unsampled" true
}

test_the_kernels_types_name_members() {
  read_alone --no-source --annotate vfs_read "$V2/types.krec" >listing
  assert_has listing '# file->f_mode$'
  assert_has listing '# file_operations->read_iter'
}

test_pythons_frames_are_the_true_callers() {
  stacks python
  assert_all ';spin_a$' ';plain_.j.;(.*;)?(plain|generator)_a_.j.;spin_a$'
  assert_all ';spin_b$' ';plain_.j.;(.*;)?(Worker.method|coroutine)_b_.j.;spin_b$'
  assert_all ';spin_c$' ';plain_.j.;.*;größe_c_.j.;spin_c$'
  assert_eq "$(samples python '[.[].stack[] | select(.sym == "Worker.method_b") | "\(.file):\(.line)"] | unique[]')" \
    /usr/local/bin/take_turns.py:22
}

test_javas_frames_have_their_lines_and_shares() {
  stacks java
  assert_all 'Turns.(heavy|light)' 'call_helper;Turns.main_.j.;Turns.split_.j.;Turns.(heavy|light)_.j.'
  assert_near "$(folded_share folded Turns.heavy 'Turns.(heavy|light)')" 75 5 "heavy's share"
  assert_eq "$(rows java .srcline -s srcline -S Turns.heavy --max-rows 1)" Turns.java:19
}

test_raw_stacks_unwind_by_a_jits_cfi_by_gos_and_without_any() {
  stacks jit
  assert_all ';spin$' '^small_jit;_start;.*;main;run;(small|large)_frame_.j.;spin$'
  assert_stacks small_frame 10
  assert_stacks large_frame 10
  stacks go
  assert_all ';(main.work|indexbytebody)$' '^inlined;runtime.goexit;runtime.main;main.main;[^;]*$'
  stacks no-cfi
  assert_all ';heavy$' '^deep;_start;.*;main;run;descend;descend;descend;qsort.*;compare;heavy$'
}

test_a_file_that_was_fitted_to_a_size_has_every_sample_with_a_cut_stack() {
  assert_eq "$(samples fitted 'map(.sym) | sort')" "$(samples no-cfi 'map(.sym) | sort')"
  assert_eq "$(samples fitted 'map(.stack_end) | unique[]')" packed
}

# tests/tools/make-perf-data has their values.
test_branches_and_loads_are_as_they_were_made_up() {
  assert_eq "$(rows branches '"\(.self):\(.mispredicted_percent)"' -b)" '20:null 20:0 20:25'
  assert_eq "$(samples lbr 'map("\(.stack | length):\(.stack_end)") | join(" ")')" \
    "$(echo {4,5,3,4,2,3}:branch_stack)"
  assert_eq "$(samples loads 'map(.fields.weight) | join(" ")')" "$(seq -s ' ' 5 10 165)"
}

run_tests
