#!/usr/bin/env bash
# krec -a -g on a machine that runs Python, Java and C at once: Debian's own, on both architectures.
# shellcheck source=tests/runtimes.sh
. "$(dirname "$0")/../runtimes.sh"
# shellcheck source=tests/guest/lib.sh
. "$ROOT/tests/guest/lib.sh"

setup() { need qemu-system-x86_64 qemu-system-aarch64 javac; }

# check_guest ARCH KERNEL
check_guest() {
  local triplet=x86_64-linux-gnu
  [ "$1" = amd64 ] || triplet=aarch64-linux-gnu
  fetch_runtimes "$1"
  TURNS_CC=$triplet-gcc build_turns
  guest_cc "$1" deep -static
  javac --release 11 -d . "$WORKLOADS/languages/Turns.java"
  cat >script <<SCRIPT
set -e
tar xf /usr/local/bin/runtimes-$1.tar -C /
cp /usr/local/bin/turns.so /usr/local/bin/Turns.class .
/usr/lib/jvm/java-17-openjdk-$1/bin/java -cp . Turns serves 900 &
until [ -e ready ]; do sleep 0.1; done
rm ready
/usr/bin/python3.11 -S /usr/local/bin/take_turns.py serves 900 &
until [ -e ready ]; do sleep 0.1; done
deep 900 10 &
krec -a -g -e cpu-clock -F 99 -o all.krec sleep 15
krec -a -e cpu-clock --call-graph live,512K -F 20 -o deep.krec deep 2 1500
krec -a -g -e cpu-clock -F 99 --off-cpu -o waits.krec sleep 2
SCRIPT
  in_guest "$1" --kernel "$2" --cpus 4 --timeout 900 --with "$BUILD/static/$1/krec" --with "$BUILD/runtimes-$1.tar" \
    --with ./turns.so --with ./Turns.class --with "$TURNS" --with ./deep --out . script
  fold_inlined all.krec
  assert_true_callers "$1, $2"
  assert_stacks '^deep;_start;.*;compare;heavy' 100
  assert_stacks '^java;[^[].*;Turns.main_.j.;Turns.split_.j.;Turns.heavy_.j.' 100
  sed -i '/^java;/!d' folded
  assert_java_is_whole "$1, $2"
  fold deep.krec
  assert_stacks "^deep;_start;.*;run$(printf ';descend%.0s' {1..1500});[_a-z]*qsort" 10
  fold_inlined waits.krec --event off-cpu
  assert_stacks '^napper;.*;Turns.nap_.j.' 1000000
  assert_stacks '^python.*_.j.;.*;spin_[abc]' 100000
}

test_x86_64() { check_guest amd64 6.12; }
test_arm64() { check_guest arm64 6.1; }

run_tests
