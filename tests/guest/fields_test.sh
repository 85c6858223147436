#!/usr/bin/env bash
# Fields that need a disk, kprobes or the whole system.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 jq
  guest_cc "$HOST_ARCH" known_counts
  guest_cc "$HOST_ARCH" in_kernel
  cat >script <<'SCRIPT'
set -e
krec -q -a -e block:block_rq_issue,block:block_rq_complete -o disk.krec known_counts disk /dev/vda
krec -q -e uprobe:known_counts:descend,uretprobe:known_counts:descend -o descend.krec known_counts descend
cat /sys/block/vda/dev >disk.dev
krec -q --call-graph live,2048 -e kprobe:vfs_write,kretprobe:vfs_write -o kprobe.krec known_counts writes
krec -q -a -e 'raw_syscalls:*' -o idle.krec sleep 1
krec -q -d -e "mem:tasklist_lock/4:w" -o lock.krec in_kernel fork 20
# Each CPU has its own counts, so a move would split a fault from the next sample.
taskset 1 krec -q -e '{page-faults,minor-faults}:S' -c 1 -o group.krec known_counts faults
krec -q -F 9999 -e '{cpu-clock,page-faults}:S' -o clock.krec known_counts ipc
wc -c </sys/kernel/tracing/kprobe_events >left
SCRIPT
  in_guest "$HOST_ARCH" --with ./known_counts --with ./in_kernel --out . script
}

rows() { krep -q --json "${@:2}" | jq -r "[.tables[0].rows[] | $1] | join(\" \")"; }

test_block_latency_goes_by_disk_and_size() {
  assert_eq "$(rows '"\(.dev) \(.rwbs[:1]) \(.bytes) \(.stats.count) \(.stats.median > 1000)"' \
    -s dev,rwbs,bytes --stats duration "$SHARED/disk.krec")" \
    "$(cat "$SHARED/disk.dev") R 4096 40 true $(cat "$SHARED/disk.dev") R 65536 10 true"
}

test_a_kprobe_has_arguments_a_result_and_a_duration() {
  assert_eq "$(rows '"\(.arg3):\(.retval):\(.stats.count)"' -s arg3,retval --stats duration \
    "$SHARED/kprobe.krec")" '1:1:1000 512:512:300 4096:4096:20'
  assert_eq "$(rows 'select(.sym == "bulk") | .total' --children --weight arg3 "$SHARED/kprobe.krec")" 235520
  assert_eq "$(cat "$SHARED/left")" 0 'bytes in kprobe_events'
}

test_a_uprobe_pairs_by_its_frame_on_an_older_kernel() {
  assert_eq "$(rows 'select(.arg1 == .retval) | .arg1' -s arg1,retval "$SHARED/descend.krec")" "$(seq -s ' ' 36 99)"
}

test_krec_does_not_record_its_own_system_calls() {
  rows .comm -s comm "$SHARED/idle.krec" >comms
  assert_has comms sleep
  assert_lacks comms krec-
}

test_a_kernel_variable_is_named() {
  assert_eq "$(rows '"\(.dso_daddr) \(.symbol_daddr)"' -s dso_daddr,symbol_daddr "$SHARED/lock.krec")" \
    '[kernel] tasklist_lock'
}

test_a_leaders_samples_carry_its_group_on_an_older_kernel() {
  # A fault is counted as minor once it is over, so each sample has that of the one before.
  assert_eq "$(rows 'select(.sym == "touch") | "\(.group[0].self) \(.group[1].self)"' --group \
    "$SHARED/group.krec")" '246 246'
}

test_time_that_a_late_timer_counted_is_not_called_missing() {
  krep -q --stdio "$SHARED/clock.krec" >table
  assert_has table ' busy$'
  assert_lacks table 'CPU time is missing'
}

test_instructions_per_cycle_are_those_of_the_emulated_cpu() {
  guest_cc arm64 known_counts
  cat >script <<'SCRIPT'
set -e
krec -q -c 1000000 -e '{cycles,instructions}:S' -o read.krec known_counts ipc
krec -q -c 1000000 -e '{cycles,instructions}' -o each.krec known_counts ipc
krec -q -c 1000000 -e '{cycles,instructions}:S' -e '{r11,r11,r11,r11,r11,r11}:S' -o shared.krec known_counts ipc
SCRIPT
  echo 'krec -q -e uprobe:known_counts:descend,uretprobe:known_counts:descend known_counts descend' >>script
  in_guest arm64 --icount --cpus 1 --with ./known_counts --out . script
  assert_eq "$(rows 'select(.arg1 == .retval) | .arg1' -s arg1,retval)" "$(seq -s ' ' 36 99)" 'paired probes'
  local file ipc counted instructions
  # Those of the loop in busy(), by the disassembly.
  instructions=$(aarch64-linux-gnu-objdump -d --disassemble=busy known_counts | awk '$3 == "ldr" { from = NR }
    $3 == "b.ne" { print 30000000 * (NR - from + 1) }')
  for file in read each shared; do
    krep -q --group --json -e cycles -S busy $file.krec | jq -r '.tables[0].rows[0] | "\(.ipc) \(.group[1].self)"' >numbers
    read -r ipc counted <numbers
    assert_true "($ipc - 0.5) ^ 2 < 0.01 ^ 2" "IPC in $file"
    assert_true "($counted / $instructions - 1) ^ 2 < 0.05 ^ 2" "instructions in $file"
    figure "$file: IPC $ipc, $counted of $instructions instructions"
  done
  krep -q --stdio --group shared.krec >table
  assert_has table "event 'instructions'.*scaled up: multiplexed"
}

run_tests
