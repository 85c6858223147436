#!/usr/bin/env bash
# The names of members and variables in kernel code, against Debian's debug packages.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/../guest/lib.sh"

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 mkfs.xfs
  make_xfs
  cat >script <<END
set -e
$MOUNT_XFS
ip link set lo up
while :; do
  dd if=/dev/zero of=/mnt/file bs=4k count=200 conv=fsync; cat /mnt/file | wc; mkdir /mnt/d; ls -lR /mnt /proc/self/
  rm -r /mnt/d /mnt/file; ping -c 1 127.0.0.1
done >/dev/null 2>&1 &
krec -q -a -g -o run.krec sleep 4
kill \$!
END
}

# judge WHAT ARGUMENT...
judge() {
  local operands named judged right variables wrong
  judge-names run.krec "${@:2}" >verdicts
  cat verdicts
  read -r operands named judged right variables wrong < <(tail -n 1 verdicts)
  figure "$1: $named of $operands pointer operands named; $right of $judged right; $wrong of $variables variables wrong"
  assert_true "$judged >= 200 && $variables > 0" "enough to judge"
  assert_true "$named >= 0.5 * $operands" "named"
  assert_true "$right >= 0.99 * $judged" "right"
  assert_eq "$wrong" 0 "wrong variables"
}

# check KERNEL ARCH
check() {
  local folder
  in_guest "$2" --kernel "$1" --module xfs --module brd --with "$SHARED/xfs.tar" --out . "$SHARED/script"
  folder=$("$ROOT/tests/guest/debug-files" "$1" "$2")
  judge "$1 $2" "$folder"/usr/lib/debug/boot/vmlinux-*
  judge "$1 $2, xfs" "$folder"/usr/lib/debug/boot/vmlinux-* '[xfs]' "$(find "$folder" -name xfs.ko)"
}

test_6_1_on_x86_64() { check 6.1 amd64; }
test_6_12_on_x86_64() { check 6.12 amd64; }
test_6_1_on_arm64() { check 6.1 arm64; }
test_6_12_on_arm64() { check 6.12 arm64; }

run_tests
