#!/usr/bin/env bash
# Every shape of frame, compiler and linker gives the true stack, unwound live and offline alike.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need clang ld.lld mold
  build gcc gcc
  build clang clang
}

# build NAME COMPILER [FLAG]...
build() { "$2" -O2 -fomit-frame-pointer -pthread "$WORKLOADS/shapes.c" "${@:3}" -o "$1"; }

need_x86_64() { [ "$(uname -m)" = x86_64 ] || skip "is for x86-64"; }

# profile MODE PROGRAM SHAPE: writes `folded`, with nothing but the recording to go by.
profile() {
  krec -q -F 1999 --call-graph "$1" -o run.krec "$2" "$3"
  krep --symfs /nonexistent --no-inline --export=folded run.krec >folded
}

# expect PROGRAM SHAPE STACK [LEAF]: all samples in LEAF have a stack that STACK matches.
expect() {
  local mode leaf=";${4:-spin}"
  for mode in live dwarf; do
    # A PLT entry is one instruction, which some processors seldom interrupt.
    for _ in $(seq 40); do
      profile "$mode" "$1" "$2"
      ! grep -aE "$leaf [0-9]+$" folded >in-leaf || break
    done
    [ -s in-leaf ] || fail "$1 $2, $mode: $(cat folded)"
    [ "$(folded_count in-leaf "^[^;]*;$3$leaf\$")" = "$(folded_count in-leaf .)" ] ||
      fail "$1 $2, $mode: not all are $3: $(cat in-leaf)"
  done
}

# Two frames of the C library's lie between _start and main, and one of them may have no name.
ANY='[^;]*'
MAIN="_start;__libc_start_main$ANY;$ANY;main"

expect_of_both_compilers() {
  expect "$SHARED/gcc" "$@"
  expect "$SHARED/clang" "$@"
}

test_every_linker_and_kind_of_executable_gives_the_same_stack() {
  local linker kind
  gcc -O2 -fomit-frame-pointer -fPIE -c "$WORKLOADS/shapes.c"
  for linker in bfd lld mold; do
    for kind in -pie -no-pie -static -static-pie; do
      gcc -pthread -fuse-ld=$linker $kind shapes.o -o "$linker$kind"
      expect "./$linker$kind" plain "$MAIN;plain"
    done
  done
}

test_a_call_through_the_plt_has_its_name_and_its_caller() {
  local flags
  need_x86_64
  gcc -O2 -fomit-frame-pointer -fPIE -fcf-protection -c "$WORKLOADS/shapes.c"
  for flags in -fuse-ld=bfd -Wl,-z,ibtplt -Wl,-z,now -static -fuse-ld=lld \
    '-fuse-ld=lld -Wl,-z,force-ibt' -fuse-ld=mold; do
    # shellcheck disable=SC2086
    gcc -pthread $flags shapes.o -o program 2>/dev/null
    expect ./program through_plt "$MAIN;through_plt" 'strlen@plt'
  done
}

test_a_signal_handler_leads_to_the_interrupted_function() {
  expect_of_both_compilers in_signal "$MAIN;in_signal;interrupted;$ANY;handler"
}

test_a_crash_handler_leads_to_the_caller_of_a_null_pointer() {
  expect_of_both_compilers calls_null "$MAIN;calls_null;.unknown.;$ANY;crash_handler"
}

test_a_handler_on_its_own_stack_ends_at_the_interrupted_function() {
  expect "$SHARED/gcc" on_signal_stack "[[]truncated[]];interrupted;$ANY;handler"
  krep --info run.krec >info.txt
  assert_has info.txt 'truncated: .*signal stack'
}

# The thread is then past the last instruction of the C library's trampoline.
test_the_return_from_a_signal_leads_to_the_interrupted_function() {
  need_root
  need musl-gcc
  build musl musl-gcc
  local program
  for program in "$SHARED/gcc" ./musl; do
    profile live "$program" many_signals
    assert_stacks 'sys_rt_sigreturn' 5
    # For a few instructions, the kernel has restored only some of the registers.
    assert_true "$(folded_share folded 'truncated|setjmp' 'syscall|el0_svc') < 2" "$program"
  done
}

test_alloca_and_over_aligned_frames_have_their_true_caller() {
  expect_of_both_compilers with_alloca "$MAIN;with_alloca"
  expect_of_both_compilers over_aligned "$MAIN;over_aligned"
}

test_a_call_as_the_last_instruction_has_its_true_caller() {
  expect_of_both_compilers ends_with_a_call "$MAIN;ends_with_a_call;never_returns"
}

test_threads_clones_and_contexts_reach_their_own_roots() {
  local whole='[^[;][^;]*'
  expect "$SHARED/gcc" in_thread "$whole;$ANY;thread_main"
  expect "$SHARED/gcc" in_clone "$whole;child_main"
  expect "$SHARED/gcc" in_context "$whole;plain"
}

test_the_dynamic_linker_reaches_its_root_before_main() {
  # shellcheck disable=SC2016
  krec -q -g -F 4999 -o run.krec sh -c 'for i in $(seq 200); do env true; done'
  # In the kernel, a thread may be waiting for the very page that its stack is in.
  krep --symfs /nonexistent --export=folded run.krec | grep -v '_.k.' >folded
  assert_true "$(folded_count folded ';ld-linux') >= 50" "samples in the dynamic linker"
  assert_true "$(folded_share folded 'truncated' ';ld-linux[^;]*;ld-linux') < 2" "truncated"
}

test_debug_frame_serves_where_there_is_no_eh_frame() {
  build gcc gcc -g -fno-asynchronous-unwind-tables
  expect ./gcc with_alloca "$MAIN;with_alloca"
  build clang clang -g -gz=zlib -fno-asynchronous-unwind-tables
  expect ./clang plain "$MAIN;plain"
}

test_a_debug_file_brings_the_cfi_that_a_raw_recording_lacked() {
  build program gcc -g -fno-asynchronous-unwind-tables
  mkdir debug empty
  objcopy --only-keep-debug program debug/program.debug
  strip -g program
  krec -q -F 1999 --call-graph dwarf --embed symbols -o run.krec ./program plain
  krep --symfs empty --no-inline --export=folded run.krec >folded
  assert_eq "$(folded_share folded 'truncated.;spin$' ';spin$')" 100.000 "truncated without it"
  krep --symfs empty --debug-dir debug --no-inline --export=folded run.krec >folded
  assert_eq "$(folded_share folded ";$MAIN;plain;spin\$" ';spin$')" 100.000 "whole with it"
}

test_eh_frame_is_found_without_its_header_or_without_sections() {
  build no-header gcc -Wl,--no-eh-frame-hdr
  expect ./no-header plain "$MAIN;plain"
  sed 's/KEEP static void \(spin\|plain\)/KEEP void \1/' "$WORKLOADS/shapes.c" >exported.c
  gcc -O2 -rdynamic -pthread exported.c -o no-sections
  llvm-objcopy --strip-sections no-sections
  expect ./no-sections plain "$MAIN;plain"
}

NO_CFI=(-fno-asynchronous-unwind-tables -fno-unwind-tables)

test_code_without_cfi_is_unwound_by_its_instructions() {
  build gcc gcc "${NO_CFI[@]}"
  build clang clang "${NO_CFI[@]}" -Os
  local program
  for program in ./gcc ./clang; do
    expect $program over_aligned "$MAIN;over_aligned"
    expect $program ends_with_a_call "$MAIN;ends_with_a_call;never_returns"
  done
}

test_a_function_without_cfi_that_calls_only_in_its_cases_has_its_true_caller() {
  local compiler level
  for compiler in gcc clang; do
    for level in -O0 -O2; do
      build program $compiler "${NO_CFI[@]}" $level -fno-omit-frame-pointer
      expect ./program interpreted "$MAIN;interpreted;interpret;spin_with"
    done
    build program $compiler "${NO_CFI[@]}"
    expect ./program event_loop "$MAIN;event_loop"
  done
}

test_a_stripped_program_without_cfi_has_the_stacks_of_its_twin() {
  build program gcc "${NO_CFI[@]}"
  mkdir debug empty
  objcopy --only-keep-debug program debug/program.debug
  strip program
  local mode
  for mode in live dwarf; do
    krec -q -F 1999 --call-graph $mode -o run.krec ./program ends_with_a_call
    krep --symfs empty --debug-dir debug --no-inline --export=folded run.krec >folded
    assert_eq "$(folded_share folded ";$MAIN;ends_with_a_call;never_returns;spin\$" ';spin$')" \
      100.000 $mode
  done
}

test_a_perf_data_of_code_without_cfi_is_unwound_from_its_binary() {
  need perf
  build program gcc "${NO_CFI[@]}"
  perf record -q -N -e cpu-clock -F 1999 --call-graph dwarf -o perf.data ./program with_alloca
  krep --no-inline --export=folded perf.data >folded
  assert_eq "$(folded_share folded ";$MAIN;with_alloca;spin\$" ';spin$')" 100.000
}

# Its library has neither CFI nor symbols, and its exported assembly has no sizes.
test_musl_has_whole_stacks_and_no_borrowed_names() {
  need musl-gcc
  local nameless='libc.so[+]0x[0-9a-f]*'
  build program musl-gcc
  expect ./program plain "_start;$nameless;main;plain"
  expect ./program in_thread "$nameless;$nameless;thread_main"
  expect ./program in_signal "_start;$nameless;main;in_signal;interrupted;$ANY;handler"
  assert_lacks folded 'setjmp'
  build program musl-gcc -static "${NO_CFI[@]}"
  expect ./program in_thread "_*clone;start;thread_main"
  # Here exit is the first function after the zeros between two sections.
  expect ./program at_exit "_start;$ANY;exit;$ANY;plain"
}

test_a_fiber_is_complete_at_its_own_root() {
  build bare gcc "${NO_CFI[@]}"
  local program
  for program in "$SHARED/gcc" ./bare; do
    expect "$program" in_fiber 'end_fiber;plain'
    expect "$program" in_fiber_without_return 'ends_with_a_call;never_returns'
  done
}

test_generated_code_and_assembly_are_crossed_by_frame_pointer() {
  need_x86_64
  expect_of_both_compilers through_jit "$MAIN;through_jit;$ANY;plain"
  expect_of_both_compilers through_assembly "$MAIN;through_assembly;with_frame;plain"
}

test_assembly_with_junk_in_the_frame_pointer_has_its_true_caller() {
  need_x86_64
  expect "$SHARED/gcc" through_frameless_assembly \
    "$MAIN;through_frameless_assembly;without_frame;plain"
}

test_a_stack_deeper_than_the_copy_is_marked_counted_and_explained() {
  expect "$SHARED/gcc" too_deep '[[]truncated[]](;descend)+'
  krep --info --json run.krec | jq -e '.complete_user_stacks < .user_stacks / 2'
  krep --info run.krec >info.txt
  assert_has info.txt 'deeper than'
}

test_a_frame_with_untouched_pages_cuts_only_the_first_samples() {
  local mode
  for mode in live dwarf; do
    rm -f stop
    start_krec -q --call-graph $mode,65528 "$SHARED/gcc" untouched_frame_in_thread
    wait_until holds run.krec '^[^;]*;[^[;][^;]*;[^;]*;untouched_frame$'
    touch stop
    wait "$KREC"
  done
}

test_frame_pointers_continue_a_stack_past_the_copy() {
  need_x86_64
  build program gcc -fno-omit-frame-pointer
  # The C library keeps no frame pointer, so the chain ends in its caller of main or of a thread.
  local base='[^[;][^;]*'
  expect ./program too_deep "$base;main;too_deep$(printf ';descend%.0s' {1..40})"
  expect ./program huge_frame_in_thread "$base;huge_thread_main;huge_frame"
  build program gcc -fno-omit-frame-pointer "${NO_CFI[@]}"
  expect ./program huge_frame "$base;main;huge_frame"
}

test_frame_pointers_alone_give_the_caller_of_a_leaf_without_a_frame() {
  build program gcc -fno-omit-frame-pointer -momit-leaf-frame-pointer
  krec -q -e cpu-clock -F 1999 --call-graph fp -o run.krec ./program calls_a_leaf
  krep --no-inline --export=folded run.krec >folded
  assert_eq "$(folded_share folded ';main;calls_a_leaf;frameless_leaf$' ';frameless_leaf$')" 100.000
}

# expect_of_chain SHAPE STACK: as expect, for ./program with frame pointers alone.
expect_of_chain() {
  profile fp ./program "$1"
  assert_eq "$(folded_share folded ";$2;spin\$" ';spin$')" 100.000 "$(cat folded)"$'\n'"$1"
}

test_frame_pointers_alone_neither_skip_nor_invent_a_caller() {
  need_x86_64
  build program gcc -fno-omit-frame-pointer
  expect_of_chain hidden_from_chain 'main;.unknown.;leaves_fp_alone;plain'
  expect_of_chain misleads_chain '.truncated.;borrows_fp;plain'
  expect_of_chain in_signal ".unknown.;$ANY;handler"
}

# As Free Pascal's does.
test_start_up_code_that_ends_in_a_return_is_a_root() {
  need_x86_64
  cat >bare.c <<'END'
__asm__(".globl _start; _start: pop %rsi; and $-16,%rsp; call spin; ret");
void spin(void)
{
	for (volatile int i = 0; i < 50000000; i++)
		;
	__asm__ volatile("syscall" : : "a"(60), "D"(0));
}
END
  gcc -O2 -static -nostdlib "${NO_CFI[@]}" bare.c -o bare
  expect ./bare '' _start
}

test_a_32_bit_process_is_unwound_by_its_own_abi() {
  need_x86_64
  build program gcc -m32 -idirafter /usr/include/x86_64-linux-gnu
  ./program plain || skip "this kernel does not run 32-bit programs"
  expect ./program over_aligned "$MAIN;over_aligned"
  expect ./program through_plt "$MAIN;through_plt" 'strlen@plt'
  expect ./program in_signal "$MAIN;in_signal;interrupted;$ANY;handler"
  build program gcc -m32 -idirafter /usr/include/x86_64-linux-gnu -fno-omit-frame-pointer \
    -fno-shrink-wrap -no-pie -fno-pie "${NO_CFI[@]}"
  # There are only frame pointers to go by, and main has moved its own.
  expect ./program with_alloca "[[]truncated[]];main;with_alloca"
}

test_the_vdso_of_a_short_lived_32_bit_process_is_captured() {
  need_x86_64
  build program gcc -m32 -idirafter /usr/include/x86_64-linux-gnu
  ./program plain || skip "this kernel does not run 32-bit programs"
  # The worker sees the first sample only after the process has gone.
  # shellcheck disable=SC2016
  krec -q --call-graph live,4096 -m 16M -o run.krec sh -c \
    'worker=$(pgrep -P $PPID -x krec-worker); kill -STOP $worker; ./program in_vdso; kill -CONT $worker'
  krep --symfs /nonexistent --no-inline --export=folded run.krec >folded 2>err
  assert_lacks err 'vdso'
  assert_has folded ";$MAIN;in_vdso;$ANY;.*vdso"
}

test_the_vdso_leads_back_to_main() {
  profile live "$SHARED/gcc" in_vdso
  assert_true "$(folded_share folded ";$MAIN;in_vdso;$ANY;" 'clock_gettime;') > 99" "whole"
}

test_text_remapped_in_place_stays_the_executables() {
  expect "$SHARED/gcc" remapped "$MAIN;remapped"
}

run_tests
