/*
 * Hand-written frames of every shape that libraries use, without CFI or with odd or wrong CFI. Each
 * routine calls its argument from inside its frame. The stack is first filled with stale return
 * addresses, so that a wrong rule finds one.
 */
#include "driver.h"

#define FUNCTION(name, body)             \
	void name(void (*callee)(void)); \
	__asm__(".text\n.p2align 4\n" #name ":\n" body "\n");
/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

#ifdef __x86_64__
FUNCTION(pushes, "push %rbx; push %rbp; push %r12; sub $32,%rsp; mov %rdi,%rbp; call *%rbp\n"
		 "add $32,%rsp; pop %r12; pop %rbp; pop %rbx; ret")
FUNCTION(moves, "sub $40,%rsp; mov %rbx,8(%rsp); mov %rbp,16(%rsp); xor %ebp,%ebp; call *%rdi\n"
		"mov 8(%rsp),%rbx; mov 16(%rsp),%rbp; lea 40(%rsp),%rsp; ret")
FUNCTION(realigned,
	 "push %rbp; mov %rsp,%rbp; sub $100,%rsp; and $-64,%rsp; call *%rdi; leave; ret")
FUNCTION(sp_in_register, "push %rbx; mov %rsp,%rbx; sub $4096,%rsp; and $-4096,%rsp; call *%rdi\n"
			 "mov %rbx,%rsp; pop %rbx; ret")
FUNCTION(sp_in_slot, "push %r15; mov %rsp,%rax; sub $100,%rsp; and $-64,%rsp; mov %rax,24(%rsp)\n"
		     "call *%rdi; mov 24(%rsp),%rsp; pop %r15; ret")
FUNCTION(enters, "enter $32,$0; call *%rdi; lea 1f(%rip),%rax; jmp *%rax; 1: leave; ret")
FUNCTION(with_helper, "call 1f; call 1f; jmp *%rdi\n"
		      "1: push %rcx; mov $3,%ecx; 2: dec %ecx; jnz 2b; pop %rcx; ret")
FUNCTION(computed_jump, "push %rbx; lea 1f(%rip),%rbx; mov $2,%ecx; add %rcx,%rbx; jmp *%rbx\n"
			"1: ud2; call *%rdi; pop %rbx; ret")
FUNCTION(probes, "lea -16384(%rsp),%r11; 1: sub $4096,%rsp; orq $0,(%rsp); cmp %r11,%rsp; jne 1b\n"
		 "sub $8,%rsp; call *%rdi; add $16392,%rsp; ret")
FUNCTION(shrink_wrapped, "test %rdi,%rdi; jnz 1f; ret\n"
			 "1: push %rax; call *%rdi; pop %rcx; jmp 2f; ud2; 2: ret")
FUNCTION(
	cfa_in_scratch,
	".cfi_startproc; mov %rsp,%rax; .cfi_def_cfa_register %rax; sub $200,%rsp; and $-128,%rsp\n"
	"call 1f; mov %rax,%rsp; .cfi_def_cfa_register %rsp; jmp *%rdi; .cfi_endproc\n"
	"1: .cfi_startproc; mov $3,%ecx; 2: dec %ecx; jnz 2b; ret; .cfi_endproc")
FUNCTION(
	cfa_in_red_zone,
	".cfi_startproc; mov %rsp,%rax; .cfi_def_cfa_register %rax; sub $600,%rsp; and $-256,%rsp\n"
	"mov %rax,-8(%rsp); .cfi_escape 0x0f,5,0x77,0x78,0x06,0x23,8\n"
	"xor %eax,%eax; mov -8(%rsp),%rsp; .cfi_def_cfa %rsp,8; jmp *%rdi; .cfi_endproc")
FUNCTION(bare_cfi, ".cfi_startproc; push %rbx; sub $128,%rsp; .fill 128,1,0x90; call *%rdi\n"
		   "add $128,%rsp; pop %rbx; ret; .cfi_endproc")
/* One row for a whole interpreter, as LuaJIT has: right for its body, and for nothing else. */
FUNCTION(one_row, ".cfi_startproc; .cfi_def_cfa_offset 48; sub $40,%rsp; call 1f; call *%rdi\n"
		  "add $40,%rsp; ret; 1: xor %eax,%eax; ret; .cfi_endproc")
FUNCTION(one_row_from_fp, ".cfi_startproc; .cfi_def_cfa %rbp,16; .cfi_offset %rbp,-16\n"
			  "push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret; .cfi_endproc")
#define ROUTINES(X)       \
	X(pushes)         \
	X(moves)          \
	X(realigned)      \
	X(sp_in_register) \
	X(sp_in_slot)     \
	X(with_helper)    \
	X(computed_jump)  \
	X(probes)         \
	X(shrink_wrapped) \
	X(cfa_in_scratch) X(cfa_in_red_zone) X(bare_cfi) X(one_row) X(one_row_from_fp) X(enters)
#else
FUNCTION(pushes, "stp x19,x20,[sp,#-48]!; stp x29,x30,[sp,#32]; mov x29,#1; mov x19,x0; blr x19\n"
		 "ldp x29,x30,[sp,#32]; ldp x19,x20,[sp],#48; ret")
FUNCTION(signs, ".arch armv8.3-a; paciasp; str x30,[sp,#-16]!; blr x0; ldr x30,[sp],#16\n"
		"autiasp; ret")
FUNCTION(realigned, "stp x29,x30,[sp,#-16]!; mov x29,sp; sub x9,sp,#100; and sp,x9,#-64; blr x0\n"
		    "mov sp,x29; ldp x29,x30,[sp],#16; ret")
FUNCTION(vectors, "sub sp,sp,#48; st1 {v8.8b-v11.8b},[sp]; str x30,[sp,#32]; blr x0\n"
		  "ld1 {v8.8b-v11.8b},[sp],#32; ldr x30,[sp],#16; ret")
FUNCTION(large, "str x30,[sp,#-16]!; mov x12,#20000; sub sp,sp,x12; blr x0; mov x12,#20000\n"
		"add sp,sp,x12; ldr x30,[sp],#16; ret")
FUNCTION(with_helper, "mov x15,x30; bl 1f; bl 1f; mov x30,x15; mov x16,x0; br x16\n"
		      "1: mov w1,#3; 2: subs w1,w1,#1; b.ne 2b; ret")
FUNCTION(link_in_register, "mov x14,x30; bl 1f; ret x14; 1: mov w1,#3; ret")
FUNCTION(computed_jump, "str x30,[sp,#-16]!; adr x9,1f; add x9,x9,#4; br x9\n"
			"1: brk #0; blr x0; ldr x30,[sp],#16; ret")
FUNCTION(shrink_wrapped, "cbnz x0,1f; ret\n"
			 "1: str x30,[sp,#-16]!; blr x0; ldr x30,[sp],#16; b 2f; brk #0; 2: ret")
FUNCTION(bare_cfi, ".cfi_startproc; str x30,[sp,#-128]!; .fill 32,4,0xd503201f; blr x0\n"
		   "ldr x30,[sp],#128; ret; .cfi_endproc")
FUNCTION(one_row_from_fp,
	 ".cfi_startproc; .cfi_def_cfa x29,16; .cfi_offset x29,-16; .cfi_offset x30,-8\n"
	 "stp x29,x30,[sp,#-16]!; mov x29,sp; blr x0; ldp x29,x30,[sp],#16; ret; .cfi_endproc")
#define ROUTINES(X)    \
	X(pushes)      \
	X(signs)       \
	X(realigned)   \
	X(vectors)     \
	X(large)       \
	X(with_helper) \
	X(link_in_register) X(computed_jump) X(shrink_wrapped) X(bare_cfi) X(one_row_from_fp)
#endif

__attribute__((noinline)) static void leaf(void)
{
	sink++;
}

__attribute__((noinline)) static void litter(int depth)
{
	if (depth)
		litter(depth - 1);
	KEEP_FRAME();
}

/* Its frame is found through the frame pointer, which the routines must give back. */
__attribute__((noinline)) static void call_all(size_t size)
{
	volatile char bytes[size];
	bytes[0] = 1;
#define CALL(routine) litter(24), routine(leaf), sink += bytes[0];
	ROUTINES(CALL)
}

static void work(void)
{
	call_all(1 + sink % 2);
}
