/* The registers and frames of 32-bit x86, for the unwinder. */
#include "libcommon/unwind/abi.h"

/* DWARF: eax ecx edx ebx esp ebp esi edi eip. perf: ax bx cx dx si di bp sp ip. */
const struct abi abi_i386 = {
	.word_size = 4,
	.sp = 4,
	.fp = 5,
	.return_address = 8,
	.callee_saved = 1 << 3 | 1 << 5 | 1 << 6 | 1 << 7,
	.address_bits = { 32 },
	.perf_mask = 0x1ff,
	.perf_pc = 8,
	.register_count = 9,
	.perf_numbers = { 0, 2, 3, 1, 7, 6, 4, 5, 8 },
};
