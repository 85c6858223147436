#!/usr/bin/env bash
# Annotation of user code, and the disassembler against objdump.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/boundaries.sh
. "$ROOT/tests/boundaries.sh"

# compare_libc ARCH OBJDUMP_MACHINE TRIPLET GCC_FLAGS...
compare_libc() {
  need "$3-gcc" "$3-objdump"
  "$3-objcopy" -O binary -j .text "$("$3-gcc" "${@:4}" -print-file-name=libc.so.6)" text
  list-instructions "$1" text >listed
  sed 's/ unknown//' listed >ours
  objdump_starts "$3-objdump" -D -b binary -m "$2" text |
    awk -v size="$(printf %8x "$(wc -c <text)")" 'sprintf("%8s", $2) >= size "" { $0 = $1 } 1' >theirs
  assert_agreement ours theirs "$1 libc ($(count_lines unknown listed) shown as bytes)"
}

test_boundaries_and_targets_agree_with_objdump_over_libc() {
  compare_libc x86_64 i386:x86-64 x86_64-linux-gnu
}

test_boundaries_and_targets_agree_with_objdump_over_the_i386_libc() {
  [ "$(uname -m)" = x86_64 ] || skip "needs the multilib compiler"
  compare_libc i386 i386 x86_64-linux-gnu -m32
}

test_boundaries_and_targets_agree_with_objdump_over_the_arm64_libc() {
  compare_libc aarch64 aarch64 aarch64-linux-gnu
}

# record_deep GCC_FLAGS...: the source is compiled from src/.
record_deep() {
  need_recording
  mkdir src && cp "$WORKLOADS/deep.c" src
  gcc -O2 -g -pthread "$@" src/deep.c -o deep
  krec -q -g -o deep.krec ./deep 0.3 5 1
}

test_the_hottest_lines_of_a_function_are_those_of_its_loop_with_their_source() {
  record_deep
  krep --annotate heavy deep.krec >out
  assert_has out '^# +[0-9.]+% +deep.c:[0-9]+ +x \^= x (<<|>>)'
  assert_has out 'jne +L1$'
  krep --export folded --no-inline deep.krec >folded
  assert_eq "$(awk '/^ +[0-9.]+% +[0-9]+ / { n += $2 } END { print n }' out)" \
    "$(folded_count folded ';heavy$')" samples
  mv src moved
  krep --annotate heavy deep.krec >out
  assert_lacks out 'x \^='
  assert_has out '// deep.c:[0-9]+ in mix'
  krep --annotate heavy --source-dir moved deep.krec >out
  assert_has out 'x \^='
}

test_a_deleted_i386_program_annotates_as_objdump_shows_it() {
  [ "$(uname -m)" = x86_64 ] || skip "needs an x86-64 kernel"
  record_deep -m32 -idirafter /usr/include/x86_64-linux-gnu
  objdump --disassemble=heavy --no-show-raw-insn deep | awk '/^ +[0-9a-f]+:/ { print $1 }' >theirs
  rm deep
  krep --annotate heavy deep.krec >out
  assert_has out 'pushl? +%e[bsd]'
  grep -v '^#' out | grep -oE ' [0-9a-f]+: ' | tr -d ' ' | diff - theirs
}

test_a_fault_is_not_shown_as_a_call() {
  krep --stdio --annotate _int_malloc "$ROOT/testdata/v1/x86_64-live.krec" >listing 2>&1
  assert_has listing ': +mov.*# interrupted by asm_exc_page_fault'
  assert_lacks listing ': +mov.*->'
}

test_code_that_was_not_stored_says_why() {
  need_recording
  gcc -O2 -pthread "$WORKLOADS/deep.c" -o deep
  krec -q --embed symbols -o deep.krec ./deep 0.2 5 1
  rm deep
  assert_status 1 krep --annotate heavy deep.krec
  assert_has err 'no code for heavy in deep: .*--embed symbols.*build ID'
}

run_tests
