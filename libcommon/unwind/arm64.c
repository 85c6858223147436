/* arm64's registers and frames, for the unwinder. */
#include "libcommon/unwind/code/operation.h"

enum {
	FP = 29,
	LR = 30,
	SP = 31,
	PC = 32,
	/* In the kernel's signal frame: siginfo, the head of ucontext, then the fault address. */
	SAVED_REGISTERS_OFFSET = 128 + 176 + 8,
};

static bool leave_signal_frame(const struct stack_copy *stack, struct registers *registers)
{
	uint64_t saved[PC + 1], record[2];
	if (!registers_know(registers, SP) || !registers_know(registers, FP))
		return false;
	for (unsigned i = 0; i <= PC; i++)
		if (!stack_copy_read(stack, registers->values[SP] + SAVED_REGISTERS_OFFSET + 8 * i,
				     &saved[i]))
			return false;
	/* The kernel also leaves a frame record, whose two words prove that this is its frame. */
	if (!stack_copy_read(stack, registers->values[FP], &record[0]) ||
	    !stack_copy_read(stack, registers->values[FP] + 8, &record[1]) ||
	    record[0] != saved[FP] || record[1] != saved[LR])
		return false;
	for (unsigned i = 0; i <= SP; i++)
		registers_set(registers, i, saved[i]);
	registers->pc = saved[PC];
	return true;
}

static const struct instruction_set instructions = {
	.decode = arm64_decode,
	.alignment = 4,
	.call_sizes = { 4 },
	.syscall_register = 8,
	.sigreturn = 139,
	.exit_thread = 93,
	.exit_process = 94,
	.clone = 220,
	.clone3 = 435,
};

static unsigned sigreturn_size(const struct registers *registers)
{
	return registers->values[instructions.syscall_register] == instructions.sigreturn ? 4 : 0;
}

/* DWARF and perf agree: x0-x30, sp. */
const struct abi abi_arm64 = {
	.word_size = 8,
	.sp = SP,
	.fp = FP,
	.return_address = LR,
	.has_link_register = true,
	.callee_saved = 0x7ff << 19,
	.address_bits = { 52, 48, 47, 42, 39, 36 },
	.perf_mask = (UINT64_C(1) << (PC + 1)) - 1,
	.perf_pc = PC,
	.register_count = 32,
	.perf_numbers = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
			  16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
	.leave_signal_frame = leave_signal_frame,
	.sigreturn_size = sigreturn_size,
	.instructions = &instructions,
};
