/* x86-64's registers and frames, for the unwinder. */
#include "libcommon/unwind/code/operation.h"

enum {
	RAX = 0,
	RCX = 2,
	RSP = 7,
	RIP = 16,
	/* In the kernel's signal frame, from where the handler's return leaves the stack pointer.
	 */
	SAVED_REGISTERS_OFFSET = 40,
	SAVED_SEGMENT_INDEX = 18,
	USER_CODE_SEGMENT = 0x33,
};

static bool leave_signal_frame(const struct stack_copy *stack, struct registers *registers)
{
	static const uint8_t order[] = {
		8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, RSP, RIP
	};
	uint64_t saved[SAVED_SEGMENT_INDEX + 1];
	for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
		if (!stack_copy_read(stack, registers->values[RSP] + SAVED_REGISTERS_OFFSET + 8 * i,
				     &saved[i]))
			return false;
	if ((uint16_t)saved[SAVED_SEGMENT_INDEX] != USER_CODE_SEGMENT)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		registers_set(registers, order[i], saved[i]);
	registers->pc = registers->values[RIP];
	return true;
}

/* A system call's number is gone by then, but the instruction has left its end in rcx. */
static unsigned sigreturn_size(const struct registers *registers)
{
	return registers->values[RCX] == registers->pc ? 2 : 0;
}

static const struct instruction_set instructions = {
	.decode = x86_64_decode,
	.alignment = 1,
	.call_sizes = { 5, 2, 3, 6, 4, 7 },
	.syscall_register = RAX,
	.sigreturn = 15,
	.exit_thread = 60,
	.exit_process = 231,
	.clone = 56,
	.clone3 = 435,
};

/* DWARF: rax rdx rcx rbx rsi rdi rbp rsp r8-r15 rip. perf: ax bx cx dx si di bp sp ip, r8 at 16. */
const struct abi abi_x86_64 = {
	.word_size = 8,
	.sp = RSP,
	.fp = 6,
	.return_address = RIP,
	.callee_saved = 1 << 3 | 1 << 6 | 0xf << 12,
	.address_bits = { 64 },
	.perf_mask = 0xff01ff,
	.perf_pc = 8,
	.register_count = 17,
	.perf_numbers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.leave_signal_frame = leave_signal_frame,
	.sigreturn_size = sigreturn_size,
	.instructions = &instructions,
};
