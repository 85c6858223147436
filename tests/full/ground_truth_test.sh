#!/usr/bin/env bash
# The unwinder against a shadow stack through the whole of each program, and sampled beside perf.
# shellcheck source=tests/ground_truth.sh
. "$(dirname "$0")/../ground_truth.sh"
# shellcheck source=tests/beside_perf.sh
. "$ROOT/tests/beside_perf.sh"
# shellcheck source=tests/conda.sh
. "$ROOT/tests/conda.sh"

setup() {
  need_recording
  need perf
}

# wholly LABEL NAME [COMPILER]
wholly() {
  local ours perfs
  build_library "${@:2}"
  step_library "$1" "$2" --steps 400000
  GODEBUG='' krec -q -g -o run.krec "./$2" 10
  GODEBUG='' perf record -q -N -F 99 --call-graph dwarf,65528 "./$2" 10
  read -r ours _ < <(our_stacks | judge)
  read -r perfs _ < <(perfs_stacks | judge)
  figure "$1, sampled: $ours% whole, and $perfs% in perf"
  assert_true "$ours >= 99" "whole samples"
}

test_glibc() { wholly glibc libc; }
test_musl() { wholly musl libc musl-gcc; }
test_openssl() { wholly OpenSSL openssl; }
test_gmp() { wholly GMP gmp; }
test_openblas() { wholly OpenBLAS openblas; }
test_x264() { wholly x264 x264; }
test_libjpeg_turbo() { wholly libjpeg-turbo jpeg; }
test_nettle() { wholly Nettle nettle; }
test_luajit() { wholly LuaJIT luajit; }
test_go() { wholly "$(go env GOVERSION)" go; }

test_the_newest_go() {
  conda_fetch go-1.26 'go-nocgo=1.26'
  wholly go1.26 go "$CONDA/bin/go"
}

test_the_other_architecture() {
  local triplet=${OTHER_CC[0]%-gcc} sysroot name runs=()
  sysroot=$("$ROOT/packaging/sysroot" "$OTHER_ARCH" "$triplet" libssl-dev libgmp-dev libx264-dev \
    libopenblas-pthread-dev libjpeg62-turbo-dev nettle-dev libluajit-5.1-dev musl-dev)
  local include=$sysroot/usr/include/$triplet lib=$sysroot/usr/lib/$triplet
  for name in openssl gmp openblas x264 jpeg nettle luajit; do
    build_library $name "${OTHER_CC[@]}" -w -isystem "$sysroot/usr/include" -isystem "$include" \
      -isystem "$include/openblas-pthread" -L"$lib" -L"$lib/openblas-pthread" -lm 2>/dev/null
    runs+=("$name --steps 30000")
  done
  build_library libc "${OTHER_CC[@]}" -nostdinc -isystem "${include%-gnu}-musl" -nostdlib \
    "${lib%-gnu}-musl"/crt{1,i,n}.o -L"${lib%-gnu}-musl" -lc -lgcc -lc
  mv libc musl
  step_in_guest "${runs[@]}" 'musl --steps 30000'
  for name in *.steps; do judge_steps "${name%.steps}, $OTHER_ARCH" "$name"; done
}

run_tests
