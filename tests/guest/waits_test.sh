#!/usr/bin/env bash
# Waits inside the kernel, on the whole machine, and without privileges.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

write_script() {
  echo "$MOUNT_XFS"
  cat <<'SCRIPT'
modprobe loop
dd if=/dev/zero of=/mnt/disk bs=1M count=4 2>/dev/null
losetup /dev/loop0 /mnt/disk
cp /usr/local/bin/dd /tmp/victim
cat >/tmp/job <<'JOB'
read -r before _ </proc/uptime
/usr/local/bin/fsfreeze -f /mnt
/tmp/victim if=/dev/zero of=/mnt/file bs=4k count=1 2>/dev/null &
until grep -q '^State:.D' /proc/$!/status; do sleep 0.1; done
/usr/local/bin/dd if=/dev/zero of=/dev/loop0 bs=4k count=1 oflag=direct 2>/dev/null &
until grep -q '^State:.D' /proc/$!/status; do sleep 0.1; done
sleep 2
/usr/local/bin/fsfreeze -u /mnt
wait
read -r after _ </proc/uptime
echo "$after - $before" >frozen
mkfifo gate
waiter account &
until grep -q 'wait_for_partner\|fifo_open' /proc/$!/wchan; do sleep 0.1; done
waiter account &
until grep -q acct /proc/$!/wchan; do sleep 0.1; done
sleep 0.2
{ wait; } <>gate
rm gate
waiter queue 5 >own
JOB
krec --off-cpu -a -F 99 --kcore none -o all.krec sh /tmp/job 2>all.err

echo 1 >/proc/sys/kernel/perf_event_paranoid
/usr/local/bin/setpriv --reuid 65534 --regid 65534 --clear-groups \
  krec --off-cpu -F 99 -o nobody.krec waiter queue 5 >nobody.ns 2>nobody.err
SCRIPT
}

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 jq
  guest_cc "$HOST_ARCH" waiter
  make_xfs
  write_script >script
  in_guest "$HOST_ARCH" --kernel "${GUEST_KERNEL:-6.1}" --with ./waiter --with ./xfs.tar --with dd --with setpriv \
    --with "$(PATH=$PATH:/usr/sbin command -v fsfreeze)" --module xfs --module brd \
    --module crc32c_generic --module loop --out . script
  krep -q --waits all.krec >all.text
  krep -q --waits --json all.krec >all.json
}

places() { jq -r "[.places[] | select($1)] | $2" "$SHARED/all.json"; }

test_a_frozen_file_systems_victims_lead_to_it() {
  grep -A8 -m1 -E ' victim uninterruptible' "$SHARED/all.text" >row
  assert_has row 'on a frozen file system'
  assert_has row '100% ended by fsfreeze in .*thaw_super'
  assert_frozen_for "$(places '.comm == "victim"' '.[0].time_ns')"
}

# It was frozen for two seconds, and for as long as the emulator took to start the programs.
assert_frozen_for() { assert_true "$1 > 1.5e9 && $1 < 1e9 * ($(cat "$SHARED/frozen"))" "nanoseconds"; }

test_a_kworker_that_hangs_is_shown_and_is_the_cause_of_what_waits_for_it() {
  assert_frozen_for "$(places '(.comm | test("^kworker")) and .state == "uninterruptible"' '.[0].time_ns')"
  assert_eq "$(places '.comm == "dd"' '.[0] | "\(.state) \(.idle)"')" 'uninterruptible false'
}

test_a_static_lock_of_the_kernel_is_named() {
  assert_eq "$(places '.lock == "acct_on_mutex"' '.[] | "\(.comm) \(.state) \(.time_ns >= 2e8)"')" \
    'waiter uninterruptible true'
}

test_krecs_own_threads_are_left_out_and_idle_ones_come_last() {
  assert_eq "$(places '.comm | test("^krec")' 'map(select(.state == "sleeping")) | length')" 0
  assert_eq "$(places '.reason == "worker_thread"' 'map(.idle) | unique | tojson')" '[true]'
  assert_eq "$(places '.comm == "init" and .state == "sleeping"' 'map(.idle) | unique | tojson')" '[true]'
  assert_eq "$(places '.lock == "shelf_lock"' '.[0].paths[0].causes[0] | "\(.comm) \(.place)"')" 'keeper doze_with_lock'
}

test_without_privileges_it_says_that_wakers_cannot_be_seen() {
  assert_has "$SHARED/nobody.err" 'wakers cannot be seen.*CAP_PERFMON'
  krep -q --waits "$SHARED/nobody.krec" >text
  assert_has text 'Note: wakers cannot be seen'
  # Under load, some of the 20 waits come without a stack, and so have a row of their own.
  assert_has text '^ +[0-9.]+ +([1-9]|1[0-9]|20) .* reader.* sleeping in take_from_shelf .* on shelf_lock'
}

run_tests
