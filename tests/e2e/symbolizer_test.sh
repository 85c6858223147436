#!/usr/bin/env bash
# Functions, files, lines and inline chains, against llvm-symbolizer.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

setup() { need llvm-symbolizer python3 clang++ ld.lld; }

# agrees WHAT BINARY COUNT [DEBUG_FILE]
agrees() {
  local result addresses inlined
  result=$("$ROOT/tests/tools/compare-symbolizers" "${@:2}")
  figure "$1: $result"
  read -r addresses _ inlined _ <<<"$result"
  assert_true "$addresses >= 0.9 * $3 && $inlined > $addresses / 10" "addresses compared"
}

test_gcc_with_dwarf_5_and_discarded_functions() {
  g++ -O2 -g -ffunction-sections -Wl,--gc-sections "$WORKLOADS/templates.cc" -o program
  agrees "g++" program 5000
}

test_clang_with_dwarf_5_and_no_address_index() {
  clang++ -O2 -gdwarf-5 -ffunction-sections -fuse-ld=lld -Wl,--gc-sections \
    "$WORKLOADS/templates.cc" -o program
  agrees "clang++" program 5000
}

test_dwarf_4_with_link_time_optimisation() {
  gcc -std=gnu17 -D_GNU_SOURCE -I"$ROOT" -O2 -gdwarf-4 -flto -shared -fPIC \
    "$ROOT"/libcommon/unwind/{cfi,row,expression}.c -o library.so
  agrees "gcc -flto" library.so 2000
}

test_the_c_library_with_its_compressed_debug_file() {
  local libc id
  libc=$(realpath "$(gcc -print-file-name=libc.so.6)")
  id=$(readelf -n "$libc" | awk '/Build ID/ { print substr($3, 1, 2) "/" substr($3, 3) }')
  [ -f "/usr/lib/debug/.build-id/$id.debug" ] || skip "libc6-dbg is not installed"
  agrees libc "$libc" 10000 "/usr/lib/debug/.build-id/$id.debug"
}

run_tests
