/* x86-64's registers and frames, for the unwinder. */
#include "libcommon/unwind/abi.h"

/* DWARF: rax rdx rcx rbx rsi rdi rbp rsp r8-r15 rip. perf: ax bx cx dx si di bp sp ip, r8 at 16. */
const struct abi abi_x86_64 = {
	.word_size = 8,
	.sp = 7,
	.fp = 6,
	.return_address = 16,
	.callee_saved = 1 << 3 | 1 << 6 | 0xf << 12,
	.code_mask = UINT64_MAX,
	.perf_mask = 0xff01ff,
	.perf_pc = 8,
	.register_count = 17,
	.perf_numbers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
};
