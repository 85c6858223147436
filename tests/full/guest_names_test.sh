#!/usr/bin/env bash
# What needs a kernel of its own: text on real huge pages, and generated code on each architecture.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/../guest/lib.sh"

setup() { need qemu-system-x86_64 qemu-system-aarch64; }

fold() { krep -q --symfs /nonexistent --no-inline --export=folded "$1" >folded; }

# assert_whole LEAF STACK: every sample in that function has the stack, and there are some.
assert_whole() {
  assert_true "$(folded_count folded ";$1\$") >= 10" "samples in $1"
  assert_eq "$(folded_share folded "^[^;]*;_start;.*;main;$2;$1\$" ";$1\$")" 100.000 "$2"
}

test_text_on_hugetlbfs_stays_its_binarys() {
  local large=(-fno-toplevel-reorder '-DPADDING="0x200000"') name
  guest_cc "$HOST_ARCH" displaced "${large[@]}" -shared -fPIC -DLIBRARY=in_library
  mv displaced library.so
  guest_cc "$HOST_ARCH" displaced "${large[@]}"
  cat >script <<'END'
set -e
echo 16 >/proc/sys/vm/nr_hugepages
mkdir /pages && mount -t hugetlbfs none /pages
for name in program library; do
  krec -q -g -o started_$name.krec displaced moved /usr/local/bin/$name.so /pages part &
  until [ -e ready ]; do sleep 0.1; done
  krec -q -g -o attached_$name.krec -p "$(pidof displaced)" sleep 1
  touch stop && wait && rm ready stop
done
END
  in_guest "$HOST_ARCH" --with ./displaced --with ./library.so --out . script
  for name in {started,attached}_{program,library}; do
    fold "$name.krec"
    assert_whole "in_${name#*_}" entry
  done
}

test_generated_code_is_unwound_on_the_other_architecture() {
  local arch=arm64 mode
  [ "$HOST_ARCH" = amd64 ] || arch=amd64
  guest_cc "$arch" small_jit
  cat >script <<'END'
set -e
for mode in live dwarf; do
  krec -q --call-graph $mode -F 499 -o cfi_$mode.krec small_jit cfi
  krec -q --call-graph $mode -F 499 -o python_$mode.krec small_jit python
done
rm ./*.dump
END
  in_guest "$arch" --timeout 900 --with ./small_jit --out . script
  for mode in live dwarf; do
    fold cfi_$mode.krec
    assert_whole spin '([a-z_]*;)?run;(small|large)_frame_.j.'
    fold python_$mode.krec
    assert_whole spin '([a-z_]*;)?run;py::f[12]:a.py_.j.'
  done
}

run_tests
