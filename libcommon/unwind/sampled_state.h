/* What a sample must carry for the unwinder. Each mask is a sample_regs_user. */
#pragma once

#include "libcommon/base/kinds.h"

/* For unwind_stack(). */
uint64_t unwind_regs_mask(enum arch arch);

/* For unwind_mend_fp_chain(): these registers, and so many bytes from the top of the stack. */
uint64_t unwind_leaf_regs_mask(enum arch arch);
enum {
	UNWIND_LEAF_STACK_SIZE = 192
};
