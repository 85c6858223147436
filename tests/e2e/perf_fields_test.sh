#!/usr/bin/env bash
# What the samples of a perf.data carry, against perf's own reading. PERF names another perf.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

PERF=${PERF:-perf}
PATH=$ROOT/tests/tools:$PATH

setup() {
  need "$PERF" python3 jq
  need_recording
  printf 'int %s(void) { return 0; }\n' leaf middle outer main | gcc -xc -fPIE -pie - -o program
  make-perf-data --program program made
  gcc -O2 -fno-omit-frame-pointer "$WORKLOADS/secretive.c" -o spin
  gcc -O1 -shared -fPIC -DLIBRARY "$WORKLOADS/touches.c" -o libtouches.so
  gcc -O1 -fPIE -pie "$WORKLOADS/touches.c" "$PWD/libtouches.so" -o pie
  gcc -O1 -fno-PIE -no-pie "$WORKLOADS/touches.c" "$PWD/libtouches.so" -o fixed
  head -c 1M /dev/zero >mapped
}

record() { HOME=$PWD "$PERF" record -q -N --no-bpf-event "$@"; }
write_ten() { record "$@" -- dd if=/dev/zero of=/dev/null bs=77 count=10 status=none; }
compare() { compare-with-perf --perf "$PERF" "$@"; }
squeeze() { tr -s ' ' | sed 's/^ //; s/ $//'; }

need_tracepoints() {
  need_root
  [ -d /sys/kernel/tracing/events/syscalls ] || skip "the kernel has no tracepoints"
}

need_kernel() { printf '%s\n' "$1" "$(uname -r)" | sort -CV || skip "needs Linux $1"; }

# record_newer COMPILER_FLAG ARGUMENT...: as a newer perf would. See newer_events.c.
record_newer() {
  gcc -D_GNU_SOURCE -shared -fPIC "$1" "$WORKLOADS/libraries/newer_events.c" -o newer.so
  LD_PRELOAD=$PWD/newer.so record -B "${@:2}"
}

# each FILE FILTER: a line for each sample, by jq. Its stack is $stack, leaf first.
each() {
  krep --script --json "$1" | jq -r "([.stack[]?.sym] | join(\";\")) as \$stack | $2"
}

test_made_up_branches_loads_and_waits_are_read_as_perf_reads_them() {
  cp "$SHARED"/made/{branches,lbr,loads,plain_loads,tracepoint,waits}.data .
  assert_status 0 compare .
  assert_has out '^6 files: 0 differences in 60 branches, 323 memory values, 65 samples, 3 tracepoint'
}

test_branches_are_not_taken_for_call_graphs() {
  assert_eq "$(krep -q --script "$SHARED/made/branches.data" | wc -l)" \
    "$("$PERF" script -i "$SHARED/made/branches.data" | wc -l)"
  krep -q --stdio "$SHARED/made/branches.data" >out
  assert_has out 'no call graphs'
}

test_the_comparison_fails_on_any_one_changed_value() {
  local row rows=('tracepoint-samples perf 4 samples' 'tracepoint-period period:'
    'tracepoint-field trace:' 'loads-address addr:' 'loads-weight weight:' 'loads-level mem:'
    'branches-target branch:' 'branches-prediction branch:')
  # This perf reads another file than krep does.
  cat >misled <<END
#!/bin/bash
exec "$PERF" "\${@/#usual/mutated}"
END
  chmod +x misled
  mkdir usual
  for row in "${rows[@]}"; do cp "$SHARED/made/${row%%-*}.data" "usual/${row%% *}.data"; done
  make-perf-data --program "$SHARED/program" mutated "${rows[@]%% *}"
  assert_status 1 compare-with-perf --perf ./misled usual
  for row in "${rows[@]}"; do
    assert_has out "^  ${row%% *}.data: .* ${row#* }"
    assert_has out "^  ${row%% *}.data, packed: .* ${row#* }"
  done
}

test_the_comparison_names_what_perf_cannot_read_and_needs_one_file_that_it_can() {
  head -c 150 "$SHARED/made/loads.data" >cut.data
  assert_status 1 compare .
  assert_has out '^cut.data: perf cannot read it'
}

test_recorded_tracepoints_are_printed_as_perf_prints_them() {
  need_tracepoints
  local events=raw_syscalls:sys_enter,raw_syscalls:sys_exit,sched:sched_process_exec,task:task_rename
  write_ten -e "$events" -o file.data
  write_ten -e "$events" -o - >pipe.data
  assert_status 0 compare .
  assert_has out '^2 files: 0 differences in .* [0-9]{3} tracepoint lines'
  assert_eq "$(each file.data '.fields | select(.args[0] == 1) | .args[2]' | count_lines '^77$')" 10
  diff <("$PERF" script -i file.data | squeeze) <(krep --script file.data | squeeze)
}

test_different_filters_on_an_entry_and_its_exit_give_no_durations() {
  need_tracepoints
  local entry=raw_syscalls:sys_enter exit=raw_syscalls:sys_exit
  write_ten -e $entry --filter 'id >= 0' --event=$exit --filter='ret == 77' \
    -e 'syscalls:sys_*_write' --filter 'common_pid > 0' -o perf.data
  assert_status 0 krep --info perf.data
  assert_has out "$entry and $exit give no durations, since their filters differ"
  each perf.data 'select(.fields.duration) | .event' | sort | uniq -c | squeeze |
    diff - <(printf '10 syscalls:sys_%s_write\n' enter exit)
}

test_calls_on_only_some_cpus_give_no_durations() {
  need_tracepoints
  [ "$(nproc)" -gt 1 ] || skip 'there is only one CPU'
  local calls=(-C 0 -e syscalls:sys_enter_vhangup -e syscalls:sys_exit_vhangup) file
  "$PERF" record -q -N "${calls[@]}" -o perf.data true
  krec -q "${calls[@]}" true
  for file in perf.data profile.krec; do
    assert_status 2 krep --stdio --stats duration $file
    assert_has err 'on a CPU that was not recorded; record without -C'
  done
}

test_the_members_of_a_group_have_samples_in_every_layout() {
  local group=(-e '{cpu-clock:u,task-clock:u}:S' -F 999)
  record "${group[@]}" -o file.data "$SHARED/spin" 0.05
  record "${group[@]}" -z -o compressed.data "$SHARED/spin" 0.05
  record "${group[@]}" -o - "$SHARED/spin" 0.05 >pipe.data
  assert_status 0 compare .
  assert_has out '^3 files'
  for file in *.data; do
    krep --info --json "$file" >info
    assert_true "$(jq '.events[1].samples' info) >= 20" "members' samples in $file"
    assert_lacks info 'not shown'
  done
}

test_an_inherited_group_counts_for_each_thread_and_only_multiplexing_gets_a_note() {
  each "$SHARED/made/inherited_group.data" '"\(.event) \(.tid % 2) \(.period)"' | sort | uniq -c |
    squeeze | diff - <(printf '8 %s\n' 'cycles '{0,1}' 100' 'instructions '{'0 30','1 70'})
  krep --info "$SHARED/made/inherited_group.data" >out
  assert_lacks out 'not scaled'
  krep --stdio "$SHARED/made/multiplexed.data" >out
  assert_has out 'group of cycles had a counter for about 50% of the time'
}

test_the_kernels_inherited_counters_rise_by_one_period_in_each_process() {
  need_kernel 6.12
  local run="$SHARED/pie $SHARED/mapped"
  record_newer -DINHERIT -e '{page-faults:u,minor-faults:u}:S' -c 10 -o perf.data sh -c "$run & $run; wait"
  assert_eq "$(each perf.data 'select(.event == "page-faults:u") | .period' | sort -u)" 10
  assert_eq "$(each perf.data 'select(.event == "minor-faults:u" and .comm == "pie") | .pid' | sort -u | wc -l)" 2
}

# shellcheck disable=SC2016 # jq's variable
test_the_kernels_deferred_chains_are_those_that_it_gives_at_once() {
  need_kernel 6.19
  [ "$(uname -m)" = x86_64 ] || skip "only x86-64 defers chains"
  gcc -O0 "$WORKLOADS/touches.c" "$SHARED/libtouches.so" -o touches
  local how=(-g -e page-faults:u -c 1 ./touches "$SHARED/mapped") file
  record -o at-once.data "${how[@]}"
  record_newer -DDEFER -o deferred.data "${how[@]}"
  od -An -v -tx8 deferred.data >words
  assert_has words fffffffffffffd80
  for file in at-once deferred; do
    each $file.data 'select(.sym == "write_pages") | $stack' >$file
  done
  assert_eq "$(count_lines '^write_pages;main;' deferred)" $((4 + 5 + 6 + 7))
  # How many pages of the stack are new depends on where it starts.
  diff <(grep -v touch_stack at-once) <(grep -v touch_stack deferred)
  diff <(sort -u at-once) <(sort -u deferred)
}

test_page_faults_have_their_variables_and_mappings() {
  local program
  for program in pie fixed; do
    record -e page-faults:u -c 1 -d -o $program.data "$SHARED/$program" "$SHARED/mapped"
    each $program.data 'select(.sym | test("^(main|touch_.*|write_pages)$")) | .fields |
      "\(.symbol_daddr) \(.dso_daddr)"' | sort | uniq -c | squeeze >places
    for row in "4 in_data $program" "5 in_bss $program" "1 in_rodata $program" '7 null mapped' \
      '2 library_data libtouches.so' '3 library_bss libtouches.so' '6 null \[heap\]'; do
      assert_has places "^$row$"
    done
    assert_has places '^([89]|1[0-9]) null \[stack\]$'
    # perf names fewer variables, but where it names one of ours, we must agree.
    "$PERF" script -F addr,sym,ip -i $program.data | awk '{ print $2 }' |
      paste - <(each $program.data .fields.symbol_daddr) | grep -E '^(in|library)_' >named
    awk '$1 != $2 { print; exit 1 }' named
  done
  assert_status 0 compare .
  # Paths, offsets, the sampled address and folded functions are given in our own way.
  diff <("$PERF" script -F +addr -i fixed.data | awk '{ print $1, $2, $3, $4, $5, $6, NF, $8 ~ /^\(/ }') \
    <(krep --script fixed.data | sed 's/ \[folded with [^]]*]//g' | awk '{ print $1, $2, $3, $4, $5, $6, NF, $8 ~ /^\(/ }')
}

test_loads_are_printed_in_perfs_layout() {
  local file=$SHARED/made/plain_loads.data
  # The first twelve levels have one name in every version of perf.
  diff <("$PERF" script -F comm,tid,cpu,time,period,event,addr,data_src,weight -i "$file" | squeeze | sed -n 1,12p) \
    <(krep --script "$file" | squeeze | sed -nE '1,12s/ [0-9a-f]+ leaf\+0x4 .*//p')
}

test_lbr_call_stacks_are_those_of_perf() {
  local file=$SHARED/made/lbr.data
  "$PERF" script -F ip,sym -i "$file" 2>/dev/null |
    awk 'NF && $1 !~ /^ffff/ { names = names $2 ";" } !NF && names { print names; names = "" }' >perfs
  assert_has perfs '^leaf;middle;outer;main;$'
  each "$file" '[.stack[] | select(.kernel | not) | .sym + ";"] | add' | diff perfs -
}

# shellcheck disable=SC2016 # jq's variable
test_deferred_chains_give_their_callers_once_and_only_to_their_samples() {
  local callers='leaf;middle;outer;main' kernel='[kernel]'
  each "$SHARED/made/deferred.data" '"\(.period) \(.fields.count) \($stack) \(.stack_end)"' |
    sed -E 's/^(. .) \[[^ ;]*/\1 [kernel]/' | diff - <(printf '%s\n' "1 1 $callers complete" \
    "2 2 $kernel;$callers complete" "3 3 $kernel;$callers complete" '4 4 leaf no_stack' \
    "5 5 $kernel no_stack" '6 6 leaf no_stack' "7 7 $callers complete" "8 8 $kernel no_stack")
}

# shellcheck disable=SC2016 # jq's variable
test_waits_of_perf_have_their_lengths_and_end_within_the_recording() {
  local wait='"\(.tid) \(.time_ns / 1e9 | round) \(.period / 1e9) \($stack)"' file
  local sums=('5000000 110 2 leaf;middle;outer;main' '5000000 110 3 middle;outer;main')
  each "$SHARED/made/waits.data" "$wait" | diff - <(printf '%s\n' "${sums[@]}")
  each "$SHARED/made/raw_waits.data" "$wait" |
    diff - <(printf '%s\n' '5000000 104 1 outer;main' "${sums[@]}")
  krep --pack -o packed.krec "$SHARED/made/raw_waits.data"
  for file in "$SHARED"/made/{,raw_}waits.data packed.krec; do
    krep --info "$file" >out
    assert_has out 'duration +10\.0'
    assert_has out 'without their times'
    assert_lacks out 'not shown'
  done
  krep --stdio -g none "$SHARED/made/waits.data" >out
  assert_has out '60\.00%.* middle$'
}

test_perf_inject_keeps_the_names() {
  local option file
  record -g -F 999 -o file.data "$SHARED/spin" 0.03
  record -g -F 999 -o - "$SHARED/spin" 0.03 >pipe.data
  for file in file pipe; do krep --export folded $file.data >$file.names; done
  "$PERF" inject -h >options 2>&1 || [ $? -eq 129 ]
  for option in --build-ids --buildid-all --mmap2-buildids --mmap2-buildid-all; do
    grep -q -e $option options || continue
    HOME=$PWD "$PERF" inject $option -i file.data -o file.injected
    HOME=$PWD "$PERF" inject $option <pipe.data >pipe.injected
    for file in file pipe; do
      krep --export folded $file.injected | tee names | diff $file.names -
      assert_has names ';guard '
    done
  done
}

test_an_injected_build_id_and_a_late_module_are_used() {
  printf '%s\n' 'ffffffff81000000 T _stext' 'ffffffff81000100 T schedule' \
    'ffffffff81000200 T _etext' $'ffffffffc0000000 t xfs_read\t[xfs]' >kallsyms
  krep --script --json --kallsyms kallsyms "$SHARED/made/injected.data" | jq -r .sym |
    diff - <(printf '%s\n' leaf schedule xfs_read xfs_read)
}

test_the_kernel_has_its_names_in_a_pipe_from_this_machine() {
  need_root
  write_ten -e page-faults:k -c 1 -o - >pipe.data
  "$PERF" inject -b <pipe.data >injected.data
  for file in pipe.data injected.data; do
    each $file .sym >names
    assert_has names '^[a-z_]'
    assert_lacks names '^\['
  done
}

test_a_kernel_that_is_mapped_from_0_is_the_kernel() {
  local made file
  for made in "$SHARED"/made/kernel_at_0_*.data; do
    krep --pack -o packed.krec "$made"
    for file in "$made" packed.krec; do
      each "$file" '.dso, (.fields.branches[] | .from.dso, .to.dso)' |
        diff - <(printf '%s\n' '[kernel]' library '[kernel]' '[xfs]')
    done
  done
  # Where the file notes the first symbol, offsets count from it, and other addresses are moved.
  assert_eq "$(each "$SHARED/made/kernel_at_0_i686.data" 'select(.dso == "[kernel]") | .sym')" '[kernel]+0x108'
  printf '%s\n' 'c2000000 T _stext' 'c2000100 T schedule' 'c2000200 T _etext' >kallsyms
  krep --script --kallsyms kallsyms "$SHARED/made/kernel_at_0_i686.data" >out
  assert_has out 'schedule\+0x8 '
}

test_simpleperfs_own_records_give_fields_and_names() {
  local file
  for file in "$SHARED"/made/*simpleperf.data; do
    each "$file" '"\(.event) \(.sym) \(.fields.count)"' |
      diff - <(printf '%s\n' 'cpu-cycles schedule null' 'clock:tick leaf '{1,2})
    krep --info "$file" >out
    assert_has out 'recorder +simpleperf 1\.0'
    assert_lacks out 'damage|not shown|skipped'
    assert_status 0 krep --verify "$file"
  done
}

test_an_event_its_format_and_its_group_may_come_late_in_a_pipe() {
  local file=$SHARED/made/late_in_pipe.data
  assert_eq "$(each "$file" .fields.count | paste -s)" $'null\tnull\t5'
  assert_eq "$(krep --info --json "$file" | jq -r '.events[1].leader')" cycles
}

run_tests
