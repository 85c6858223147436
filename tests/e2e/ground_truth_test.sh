#!/usr/bin/env bash
# Before every instruction, the unwinder agrees with a shadow stack. These are the first steps of
# each program; tests/full has them all.
# shellcheck source=tests/ground_truth.sh
. "$(dirname "$0")/../ground_truth.sh"

briefly() {
  build_library "${@:2}"
  step_library "$1" "$2" --steps 25000
}

test_hand_written_frames() { briefly assembly assembly; }
test_glibc() { briefly glibc libc; }
test_openssl() { briefly OpenSSL openssl; }
test_gmp() { briefly GMP gmp; }
test_openblas() { briefly OpenBLAS openblas; }
test_x264() { briefly x264 x264; }
test_libjpeg_turbo() { briefly libjpeg-turbo jpeg; }
test_nettle() { briefly Nettle nettle; }
test_luajit() { briefly LuaJIT luajit; }

test_musl() {
  need musl-gcc
  briefly musl libc musl-gcc
}

test_go() {
  need go
  briefly Go go
}

test_a_stripped_static_program_from_its_first_instruction() {
  need musl-gcc
  build_library libc musl-gcc -static -s -Os -fno-asynchronous-unwind-tables -fno-unwind-tables
  step-through --steps 25000 ./libc >steps 2>&1
  judge_steps 'musl, static' steps
}

# The tool must be able to fail: this CFI names a stale return address in a complete stack.
test_a_wrong_stack_is_noticed() {
  [ "$(uname -m)" = x86_64 ] || skip "is for x86-64"
  cat >liar.c <<'END'
__asm__("liar: .cfi_startproc; push (%rsp); .cfi_def_cfa_offset 16; mov 8(%rsp),%rax; sub $5,%rax\n"
	"mov %rax,8(%rsp); addq $5,8(%rsp); pop %rax; .cfi_def_cfa_offset 8; ret; .cfi_endproc");
void liar(void);
__attribute__((noinline)) void traced(void) { __asm__ volatile("nop"); liar(); __asm__ volatile(""); }
int main(void) { traced(); return 0; }
END
  gcc -O2 liar.c -o liar
  step-through --from traced ./liar >steps 2>&1
  assert_eq "$(count_in steps wrong)" 1
}

# Compilers' CFI is a second truth, which covers the instructions that no run reaches.
test_analysis_gives_what_the_compiler_wrote_down() {
  local library same
  for library in "$(x86_64-linux-gnu-gcc -print-file-name=libm.so.6)" \
    "$(aarch64-linux-gnu-gcc -print-file-name=libm.so.6)"; do
    compare-analysis -v "$library" >verdicts
    assert_lacks verdicts '^different'
    same=$(awk '/^(instructions|returns):/ { same += $2; all += $2 + $4 + $8 + $10 + $12 }
      END { print 100 * same / all }' verdicts)
    assert_true "$same >= 95" "$(tail -n 3 verdicts)"
  done
}

run_tests
