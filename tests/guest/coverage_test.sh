#!/usr/bin/env bash
# Missing CPU time and --tree without privileges, and the accounts of CPUs and cgroups.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

write_script() {
  cat <<'SCRIPT'
nobody='/usr/local/bin/setpriv --reuid 65534 --regid 65534 --clear-groups'
# Without kallsyms, krec starts in a fraction of the time.
echo 2 >/proc/sys/kernel/kptr_restrict
echo 2 >/proc/sys/kernel/perf_event_paranoid
$nobody krec -F 199 -o kernel.krec dd if=/dev/zero of=/dev/null bs=1M count=1000 2>kernel.err

cp /usr/local/bin/scripted /tmp/setgid
chgrp 65533 /tmp/setgid
chmod 2755 /tmp/setgid
$nobody sh -c 'scripted touch:one spin-until:/tmp/stop & /tmp/setgid touch:two spin-until:/tmp/stop & wait' &
server=$!
until [ -e one ] && [ -e two ]; do sleep 0.1; done
$nobody krec -g -F 199 --tree -p $server -o tree.krec sleep 1 2>tree.err
touch /tmp/stop
wait

mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/job
job='echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec taskset 2 scripted spin:500'
krec -F 199 -G job -o cgroup.krec sh -c "scripted spin:500; sh -c '$job'" 2>cgroup.err
cat /sys/fs/cgroup/job/cpu.stat >cpu.stat
grep ^cpu1 /proc/stat >cpu1
taskset 1 krec -F 199 -C 1 -o cpu.krec sh -c "scripted spin:500; sh -c '$job'" 2>cpu.err
grep ^cpu1 /proc/stat >>cpu1
SCRIPT
}

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 jq
  guest_cc "$HOST_ARCH" scripted
  write_script >script
  in_guest "$HOST_ARCH" --with ./scripted --with setpriv --out . script
}

test_kernel_time_that_may_not_be_sampled_is_missing_time() {
  assert_has "$SHARED/kernel.err" \
    'missing \(.*kernel time that krec may not sample.*; record with .*CAP_PERFMON or sudo'
}

test_tree_without_privileges_samples_what_it_may_and_names_the_rest() {
  assert_has "$SHARED/tree.err" 'may not sample whole CPUs \(kernel.perf_event_paranoid is 2\)'
  assert_has "$SHARED/tree.err" "1 of the target's descendants is not yours to sample"
  krep --export folded "$SHARED/tree.krec" >folded 2>err
  assert_has err 'children that were already running.*CAP_PERFMON or sudo'
  assert_has folded '^scripted;_start;.*;work_until;spin '
  assert_lacks folded '^setgid'
}

charged_ms() { krep --info --json "$SHARED/$1" 2>/dev/null | jq '.cpu_ns / 1e6'; }

# Each holds only one of two equal jobs.
test_a_cgroup_and_a_cpu_are_held_to_their_own_accounts() {
  local ms most_ms
  ms=$(charged_ms cgroup.krec)
  most_ms=$(awk '$1 == "usage_usec" { print $2 / 1000 + 1 }' "$SHARED/cpu.stat")
  assert_true "$ms >= 500 && $ms <= $most_ms" "the cgroup's CPU time"
  ms=$(charged_ms cpu.krec)
  most_ms=$(awk '{ ticks = $2 + $3 + $4 - ticks } END { print 10 * ticks }' "$SHARED/cpu1")
  assert_true "$ms > 0 && $ms <= $most_ms" "the CPU's time"
}

run_tests
