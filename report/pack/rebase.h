/*
 * Moves the kernel to its link address and its modules to made-up ones, so that a packed file does
 * not show where they were. An address whose new value cannot be worked out is blanked.
 */
#pragma once

#include "report/pack/plan.h"

/* What stands in for a blanked operand. */
#define REBASE_BLANK UINT64_C(0xffffffffdeaddead)

struct rebase {
	struct plan *plan;
	u64_vec bases;			     /* the new runtime_addr of each object */
	const struct profile_object *kernel; /* or NULL */
	uint64_t kernel_slide;
};

/* Sets the packed_start of the plan's kernel items. */
void rebase_init(struct rebase *rebase, struct plan *plan);
void rebase_deinit(struct rebase *rebase);

/* Where a rebased kernel starts, but for the low 16 bits, which are not random. */
uint64_t rebase_kernel_base(enum arch arch);
/* The new value of an address within an object's text. False for any other. */
bool rebase_text_addr(const struct rebase *rebase, uint32_t object, uint64_t addr, uint64_t *ret);
/* Likewise, or anywhere in the kernel's image. */
bool rebase_section_addr(const struct rebase *rebase, uint32_t object, uint64_t addr,
			 uint64_t *ret);
/*
 * Rewrites the operands of whole instructions of the item, which lay at `addr`. False if the bytes
 * cannot be proved clean, and must be dropped.
 */
MUST_USE bool rebase_code(const struct rebase *rebase, const struct plan_item *item, uint64_t addr,
			  uint8_t *bytes, size_t size);
/* Whether an instruction of the item's code starts at the offset. */
bool rebase_starts_instruction(const struct rebase *rebase, const struct plan_item *item,
			       const struct buffer *code, uint64_t offset);
