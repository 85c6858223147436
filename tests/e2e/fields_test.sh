#!/usr/bin/env bash
# Samples with fields, from workloads that do things a known number of times.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

WRITES=syscalls:sys_enter_write,syscalls:sys_exit_write

# The ring holds all samples of any of these runs.
record() { krec -q --call-graph live,4096 -m 32M "$@"; }

setup() {
  need_root
  need jq go
  local event
  for event in syscalls:sys_enter_write kmem:kmalloc uprobe; do
    [ -n "$(krec --list $event)" ] || skip "this kernel has no $event"
  done
  mkdir private
  gcc -O2 -pthread "$WORKLOADS/known_counts.c" -o private/counter
  record -e "$WRITES" -o writes.krec private/counter writes
  record -e 'syscalls:sys_*_read' -o reads.krec private/counter reads
  record -d -e page-faults -c 1 -o faults.krec private/counter faults
  record -e "uprobe:$PWD/private/counter:take,uretprobe:$PWD/private/counter:take" \
    -o allocs.krec private/counter allocs
}

# rows JQ KREP_ARGUMENT...: that expression for each row of the first table, on one line.
rows() { krep -q --json "${@:2}" | jq -r "[.tables[0].rows[] | $1] | join(\" \")"; }

test_writes_by_size_are_counted_exactly() {
  assert_eq "$(rows '"\(.count):\(.self_samples)"' -s count "$SHARED/writes.krec")" \
    '1:1000 512:300 4096:20 3:7'
  krep -q --csv -s count --weight count "$SHARED/writes.krec" >table
  assert_has table '^syscalls:sys_enter_write,512,[0-9.]+,300,153600,'
}

test_a_reader_written_from_the_specification_has_the_same_times_and_values() {
  need python3 zstd
  "$ROOT/tests/tools/read-krec" fields "$SHARED/writes.krec" | awk '{ print $1, (NF > 3 ? $5 : $3) }' | sort >theirs
  krep -q --script --json -g none "$SHARED/writes.krec" | sed 's/"time_ns":\([0-9]*\)/"time":"\1"/' |
    jq -r '"\(.time) \(.fields.count // .fields.ret)"' | sort >ours
  assert_eq "$(wc -l <theirs)" 2654
  cmp theirs ours
}

test_a_value_that_never_occurs_is_pointed_out() {
  krep --stdio --where 'syscall != wirte && count != 1,000 && ret != EBADF' "$SHARED/writes.krec" >/dev/null 2>err
  assert_has err "syscall is never 'wirte'; did you mean 'write'"
  assert_has err "count is never '1,000'"
  assert_lacks err EBADF
}

test_what_is_easy_to_get_wrong_is_pointed_out() {
  local file=$SHARED/writes.krec
  assert_status 2 krep --stdio -s sycall "$file"
  assert_has err 'did you mean syscall'
  assert_status 2 krep --stdio --where 'duration > 1m' "$file"
  assert_has err 'duration is a time, and 1m a size'
  krep --stdio --weight ret "$file" >table
  assert_has table 'adds up to 236,520 with 7 negative values as 0'
  krec -q -e raw_syscalls:sys_enter,raw_syscalls:sys_exit -o open.krec cat /dev/null
  krep --stdio --where 'syscall == openat && args[0] == -100' open.krec >table 2>err
  # Whether the upper half is filled depends on the C library's code.
  grep -q 'keeps [1-9]' table || assert_has err 'write \(int\)args\[0\]'
  assert_eq "$(rows .syscall -s syscall --where '(int)args[0] == -100' open.krec | tr ' ' '\n' | count_lines '^openat$')" 1
  rows .ret -s ret --where 'syscall == mmap' open.krec >results
  assert_has results '^0x[0-9a-f]+( 0x[0-9a-f]+)*$'
}

test_script_prints_a_duration_that_an_option_names() {
  local option
  for option in -s --stats --weight; do
    krep -q --script -g none $option duration "$SHARED/writes.krec" >lines
    assert_eq "$(grep -c ' duration=[0-9]' lines)" 2654 "with $option"
  done
}

test_bytes_written_are_charged_to_their_callers() {
  assert_eq "$(rows 'select(.sym == ("tiny", "bulk")) | "\(.sym):\(.total)"' --children \
    --weight count "$SHARED/writes.krec")" 'bulk:235520 tiny:1000'
  krep -q --export folded --no-inline --weight count "$SHARED/writes.krec" >folded
  assert_eq "$(folded_count folded ';bulk;')" 235520
}

test_where_takes_numbers_names_and_what_every_sample_has() {
  local pair
  for pair in 'count > 1=327' 'count >= 4K || count == 3=27' '!(count & 1) && fd != 99=320' \
    'ret == EBADF=7' 'ret < 0 && fd == 0x63=7' 'syscall == write && comm ~ "coun*"=1327' \
    'comm != counter=0' 'count == 1 && (ret == 1 || ret == 2)=1000'; do
    assert_eq "$(krep -q --json -e sys_enter_write --where "${pair%=*}" "$SHARED/writes.krec" |
      jq '.tables[0].samples')" "${pair##*=}" "$pair"
  done
}

test_a_field_has_a_summary_and_a_histogram() {
  krep -q --json -s comm --stats count --histogram "$SHARED/writes.krec" |
    jq -c '.tables[0].rows[0].stats | [.count, .sum, .median, .p99, .max, [.histogram[] | [.from, .count]]]' >stats
  assert_eq "$(cat stats)" '[1327,236541,1,4096,4096,[[1,1000],[2,7],[512,300],[4096,20]]]'
  krep -q --stdio -s comm --stats count "$SHARED/writes.krec" >text
  assert_has text '^# +512 - 1,023 +300 #+$'
  assert_has text '100.00% +1,327 +236,541 +178 +1 +4,096 +4,096 +counter$'
}

test_system_calls_and_errors_go_by_name_also_in_a_32_bit_program() {
  assert_eq "$(rows '"\(.ret):\(.self_samples)"' -e sys_exit_write -s ret --where 'ret < 0' \
    "$SHARED/writes.krec")" '-EBADF:7'
  krec -q -e raw_syscalls:sys_enter "$SHARED/private/counter" writes
  assert_eq "$(rows '"\(.id):\(.["args[2]"])"' -s 'id,args[2]' --percent-limit 10)" 'write:1 write:512'
  [ "$(uname -m)" = x86_64 ] || return 0
  gcc -m32 -idirafter /usr/include/x86_64-linux-gnu -O2 -pthread "$WORKLOADS/known_counts.c" -o counter32
  ./counter32 writes || skip 'this kernel runs no 32-bit programs'
  krec -q -e raw_syscalls:sys_enter ./counter32 writes
  assert_eq "$(rows '"\(.id):\(.self_samples)"' -s id --where 'id == 4')" 'write:1327'
}

test_script_has_the_fields_in_text_and_json() {
  krep -q --script -g none --where 'fd == 99' "$SHARED/writes.krec" >text
  assert_eq "$(count_lines -E '^ +counter +[0-9]+ \[[0-9]+\] +[0-9.]+: syscalls:sys_enter_write: fd: 0x00000063, buf: 0x.*, count: 0x00000003$' text)" 7
  krep -q --script --json --where 'fd == 99' "$SHARED/writes.krec" |
    jq -c '[.fields.fd, .fields.count, .fields.ret, .field_names.ret, .fields.buf[:2]]' | uniq -c >json
  assert_eq "$(xargs <json)" '7 [99,3,-9,-EBADF,0x]'
}

test_pprof_has_fields_as_labels() {
  krep -q --export pprof -s count,ret -e sys_enter_write -o writes.pb.gz "$SHARED/writes.krec"
  GOCACHE=$BUILD/go-cache go tool pprof -tags -sample_index=samples writes.pb.gz >tags
  assert_has tags '^ +300(.0)? +\(.*\): 512$'
  assert_has tags '^ +7(.0)? +\(.*\): -EBADF$'
}

test_slow_reads_and_their_callers_are_one_command() {
  krep -q --export folded --no-inline --where 'count == 8 && duration > 0' "$SHARED/reads.krec" >folded
  assert_eq "$(folded_count folded ';slow;')" 3
  # Each duration is the time to the next sample, which is the exit.
  krep -q --script --json "$SHARED/reads.krec" | jq -s '. as $all | [range(0; length; 2) |
    $all[.].fields.duration == $all[. + 1].time_ns - $all[.].time_ns and
    $all[.].fields.ret == $all[. + 1].fields.ret] | length > 53 and all' >agrees
  assert_eq "$(cat agrees)" true
}

test_faults_go_by_mapping_and_variable() {
  assert_eq "$(rows '"\(.dso_daddr):\(.symbol_daddr):\(.self_samples)"' -S touch \
    -s dso_daddr,symbol_daddr "$SHARED/faults.krec")" \
    'mapped.bin:null:100 counter:table:64 [anon]:null:50 counter:zeros:32'
}

test_the_mappings_of_a_running_process_are_known_too() {
  mkfifo go
  "$SHARED/private/counter" faults go &
  local pid=$!
  wait_until test -e mapped.bin
  krec -q -d -e page-faults -c 1 -p $pid sh -c "true >go; sleep 60"
  assert_eq "$(rows '"\(.dso_daddr):\(.symbol_daddr):\(.self_samples)"' -S touch -s dso_daddr,symbol_daddr)" \
    'mapped.bin:null:100 counter:table:64 [anon]:null:50 counter:zeros:32'
}

test_bytes_allocated_go_by_caller_through_a_uprobe() {
  assert_eq "$(rows 'select(.sym == ("small", "large")) | "\(.sym):\(.total):\(.stats.count)"' \
    --children --weight arg1 "$SHARED/allocs.krec")" 'large:50000:10 small:2400:100'
  assert_eq "$(krep -q --json --where 'duration > 0 && retval != 0' "$SHARED/allocs.krec" |
    jq -c '[.tables[].samples]')" '[110,110]'
}

test_a_usdt_probe_has_its_arguments_at_each_site() {
  gcc -O2 -pthread "$WORKLOADS/probed.c" -o probed
  krec -q -m 32M -e usdt:./probed:shop:sale,uprobe:./probed:weigh,uretprobe:./probed:weigh ./probed calls 10
  krep -q --script --json | jq -c '.fields | del(.duration) | [.[]][:6]' | sort | uniq -c | xargs >values
  assert_eq "$(cat values)" '30 [-21] 30 [-7,42,-77] 30 [-8,43,-78] 30 [1,2,3,4,5,-36]'
}

test_a_groups_total_is_what_rusage_and_an_exact_count_say() {
  krec -q -e '{cpu-clock,page-faults}:S,page-faults/name=each,period=1/' -m 8M \
    "$SHARED/private/counter" rusage >rusage
  krep --info --json | jq -r '[.events[].weight] | "\(.[1]) \(.[2])"' >totals
  local grouped each
  read -r grouped each <totals
  # Before Linux 6.12 a new thread's first moments are missing.
  krep --info >info
  [ "$(count_lines 'first milliseconds' info)" = 0 ] || skip 'threads do not inherit a :S group here'
  assert_eq "$grouped" "$each" 'faults in the group'
  # rusage also has those before exec, and lacks those after it was read.
  assert_true "$grouped > 2000 && ($grouped - $(cat rusage)) ^ 2 < 100 ^ 2"
  assert_eq "$(krep -q --group --json | jq '[.tables[0].rows[].group[1].self] | add')" "$each"
}

test_an_event_that_is_named_twice_is_not_counted_twice() {
  krec -q -m 32M -e "$WRITES" -e syscalls:sys_enter_write "$SHARED/private/counter" writes
  krep -q --pack -o packed.krec
  local file
  for file in profile.krec packed.krec; do
    assert_eq "$(krep --info --json $file | jq -r '[.events[] | "\(.name[9:]) \(.samples)"] | join(" ")')" \
      'sys_enter_write 1327 sys_exit_write 1327 sys_enter_write#2 1327'
  done
  assert_status 2 krep --stdio -e 'syscalls:sys_enter_write#2' --stats duration
  assert_has err 'it is a second copy; record it once'
}

test_a_groups_members_go_by_their_leaders_fields() {
  # Each CPU has its own counts, and so its own exit left over.
  taskset -c 0 krec -q -m 32M -e '{syscalls:sys_enter_write,syscalls:sys_exit_write}:S' "$SHARED/private/counter" writes
  krep -q --pack -o packed.krec
  local file
  for file in profile.krec packed.krec; do
    # Each entry counts the exit before it, and the last exit is left over.
    assert_eq "$(rows '"\(.count):\(.group[1].self)"' --group -s count $file)" \
      '1:999 512:300 4096:20 3:7 null:1'
    assert_eq "$(rows '.group[1].self' --group -s comm --where 'count == 512' $file)" 300
  done
  krec --tree -e '{cpu-clock,page-faults}:S' true 2>err
  assert_has err "its totals are not the target's"
}

test_returns_that_the_kernel_skips_leave_the_other_pairs_right() {
  local counter=$SHARED/private/counter
  krec -q -m 32M -e "uprobe:$counter:descend/args=1/,uretprobe:$counter:descend" "$counter" descend
  assert_eq "$(rows 'select(.arg1 == .retval) | .arg1' -s arg1,retval)" "$(seq -s ' ' 36 99)"
  krep --stdio --where 'duration > 0' >/dev/null 2>err
  assert_has err 'duration is missing from 36 samples'
  assert_has err 'skips returns past a depth of 64'
}

test_a_commands_exec_is_not_given_a_later_name() {
  krec -q -e task:task_rename sh -c 'printf later >/proc/self/comm; sleep 0.3'
  assert_eq "$(krep -q --script --json | jq -r '.comm + ">" + .fields.newcomm' | head -n 2 | xargs)" 'krec>sh sh>later'
}

test_a_sum_of_only_some_events_says_so() {
  krec -q -c 10 -e syscalls:sys_enter_write "$SHARED/private/counter" writes
  krep --stdio --weight count >table
  assert_has table 'adds up to .* in these samples alone'
}

test_a_flight_recording_and_raw_stacks_have_fields() {
  local option
  for option in --last=60 --call-graph=dwarf,4096; do
    krec -q "$option" -m 32M -e "$WRITES" -o other.krec "$SHARED/private/counter" writes
    assert_eq "$(rows '"\(.count):\(.self_samples)"' -s count --where 'duration > 0' other.krec)" \
      '1:1000 512:300 4096:20 3:7' "$option"
  done
}

test_a_mistake_gets_the_nearest_name_and_the_list() {
  local file=$SHARED/writes.krec
  assert_status 2 krep --stdio -s cont "$file"
  assert_has err "did you mean count\? The fields are: .*fd, buf, count"
  assert_status 2 krep --stdio --where 'fd == 1 && cuont > 2' "$file"
  assert_has err "did you mean count\? The fields are: "
  assert_status 2 krep --stdio --where 'count > 1 and fd == 2' "$file"
  assert_has err "expected && or \|\| at 'and fd"
  assert_status 2 krep --stdio --weight buf "$file"
  assert_has err 'no amount'
  assert_status 2 krep --stdio -s symbol_daddr "$file"
  assert_has err 'record with -d'
  assert_status 1 krep --stdio -b "$file"
  assert_has err 'no branch stacks; record with -b'
}

all_fields() { krep -q --script --json "$1" | jq -c '[.event, .time_ns, .period, .fields, .field_names]'; }

test_pack_keeps_every_field() {
  krec -q -e '{cpu-clock,page-faults}:S' -o group.krec "$SHARED/private/counter" rusage >/dev/null
  local file
  for file in "$SHARED"/{writes,faults,allocs}.krec group.krec; do
    krep -q --pack -o packed.krec "$file"
    all_fields "$file" >before
    assert_has before '":[0-9]'
    all_fields packed.krec | cmp - before
  done
}

test_redaction_removes_what_the_audit_lists() {
  cp "$SHARED/private/counter" hushhush
  krec -q -e 'sched:sched_process_exec,task:task_rename,kmem:kmalloc' \
    -e "uprobe:$PWD/hushhush:take" -e raw_syscalls:sys_enter "$PWD/hushhush" allocs
  krep --audit profile.krec >audit
  assert_has audit 'sched_process_exec.filename \(path\)'
  assert_has audit 'kmalloc.ptr \(address\)'
  assert_has audit 'take.arg1 \(argument\)'
  assert_lacks audit 'Not in it:.*process address layout'
  zstd -dc profile.krec >plain
  assert_has plain hushhush

  krep -q --pack --redact paths,comms -o names.krec profile.krec
  zstd -dc names.krec >plain
  assert_lacks plain "hushhush|$PWD"
  assert_eq "$(rows '"\(.arg1):\(.self_samples)"' -s arg1 names.krec)" '24:100 5000:10'

  krep -q --pack --redact kaslr -o kaslr.krec profile.krec
  local file
  for file in profile kaslr; do
    krep -q --script --json -e kmalloc $file.krec | jq -r '.fields.ptr' | sort -u >$file.pointers
    rows .call_site -s call_site $file.krec >$file.sites
  done
  assert_eq "$(comm -12 profile.pointers kaslr.pointers | count_lines 0xff)" 0
  assert_eq "$(wc -l <kaslr.pointers)" "$(wc -l <profile.pointers)" 'distinct pointers'
  cmp profile.sites kaslr.sites

  krep -q --pack --redact all -o all.krec profile.krec
  assert_eq "$(krep --audit --json all.krec | jq -c '.discloses | keys')" '[]'
  assert_eq "$(krep -q --script --json -e sys_enter all.krec | jq -c '.fields.args' | sort -u)" \
    '[null,null,null,null,null,null]'
  krep -q --stdio -s syscall all.krec >table
  assert_has table ' exit_group$'
}

test_a_loop_of_system_calls_takes_little_room() {
  need perf
  local loop=(dd if=/dev/zero of=/dev/null bs=1 count=50000 status=none) samples
  krec -q -m 64M -e raw_syscalls:sys_enter "${loop[@]}"
  perf record -q -N -z -m 64M -e raw_syscalls:sys_enter "${loop[@]}"
  samples=$(krep --info --json | jq '.events[0].samples')
  assert_true "$samples > 100000 && $(stat -c %s profile.krec) <= 12 * $samples"
  figure "$(stat -c %s profile.krec) bytes for $samples system calls; perf -z has $(stat -c %s perf.data)"
}

run_tests
