#!/usr/bin/env bash
# The static krec's sandbox on both architectures, as root and as a user.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

attack_in_guest() {
  need qemu-system-x86_64 qemu-system-aarch64
  guest_cc "$1" scripted
  cat >script <<'SCRIPT'
set -e
ifconfig lo up
echo 2 >/proc/sys/kernel/perf_event_paranoid
mkdir -p /etc /tmp/user
echo 'user:x:1000:1000::/tmp/user:/bin/sh' >>/etc/passwd
chmod 777 /tmp/user
cat >/tmp/attack <<'END'
rm -f ready
scripted touch:ready await:never &
until [ -e ready ]; do sleep 0.1; done
hostile-worker $! "$@"
kill $!
END
sh /tmp/attack --unconfined 2>unconfined
sh /tmp/attack -g -o /tmp/root.krec sleep 60 2>root
su user -c 'cd /tmp/user; PATH=/usr/local/bin:$PATH; sh /tmp/attack -g -o run.krec sleep 60' 2>user
mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /sys/fs/cgroup/box
sh /tmp/attack -G box -o /tmp/root.krec 2>outside
echo $$ >/sys/fs/cgroup/box/cgroup.procs
sh /tmp/attack -G box -o /tmp/root.krec 2>inside
SCRIPT
  in_guest "$1" --with "$BUILD/static/$1/tests/tools/hostile-worker" --with ./scripted --out . script
  assert_eq "$(count_lines '^allowed: ' unconfined)" 14 "$(cat unconfined)"
  assert_eq "$(count_lines '^refused: ' root)" 24 "$(cat root)"
  assert_eq "$(count_lines '^refused: ' user)" 24 "$(cat user)"
  assert_eq "$(grep '^allowed: ' outside)" "allowed: get the victim's maps" "$(cat outside)"
  assert_has inside "^allowed: get the victim's program"
}

test_a_hostile_worker_fails_on_x86_64() { attack_in_guest amd64; }
test_a_hostile_worker_fails_on_arm64() { attack_in_guest arm64; }

run_tests
