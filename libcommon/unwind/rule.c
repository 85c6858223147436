#include "libcommon/unwind/rule.h"

static bool fits(uint64_t offset)
{
	return (int64_t)offset == (int32_t)offset;
}

/* False unless the register is untouched or in a slot of the frame. */
static bool reduce_location(const struct location *location, int32_t *ret_offset)
{
	*ret_offset = 0;
	if (location->kind != LOCATION_AT_OFFSET)
		return location->kind == LOCATION_UNSPECIFIED || location->kind == LOCATION_SAME;
	*ret_offset = (int32_t)location->offset;
	return fits(location->offset) && location->offset;
}

/* Only Go counts x86-64's stack in fours. On arm64 its CFI needs no special care. */
static bool is_from_go(const struct abi *abi, const struct fde *fde)
{
	return abi == &abi_x86_64 && (int64_t)fde->cie.data_alignment == -4 &&
	       !fde->cfi->is_eh_frame;
}

struct rule rule_from_fde(const struct abi *abi, const struct fde *fde, uint64_t elf_vaddr)
{
	struct row row;
	if (!row_compute(fde, elf_vaddr, &row))
		return (struct rule){ .kind = RULE_MALFORMED };
	if (row.registers[row.return_register].kind == LOCATION_UNDEFINED)
		return (struct rule){ .kind = RULE_ROOT };
	if (fde->cie.is_signal_frame)
		return (struct rule){ .kind = RULE_GENERAL, .flags = RULE_IS_SIGNAL_FRAME };

	struct rule rule = { .cfa_offset = (int32_t)row.cfa_offset };
	const struct location *sp = &row.registers[abi->sp];
	const bool is_simple =
		row.cfa.kind == LOCATION_IN_REGISTER && fits(row.cfa_offset) &&
		(row.cfa_register == abi->sp || row.cfa_register == abi->fp) &&
		(sp->kind == LOCATION_UNSPECIFIED ||
		 (sp->kind == LOCATION_IS_OFFSET && !sp->offset)) &&
		row.return_register == abi->return_address &&
		reduce_location(&row.registers[abi->fp], &rule.fp_offset) &&
		reduce_location(&row.registers[row.return_register], &rule.return_offset) &&
		(rule.return_offset || abi->has_link_register);
	if (!is_simple)
		return (struct rule){ .kind = RULE_GENERAL };

	rule.kind = row.cfa_register == abi->sp ? RULE_FROM_SP : RULE_FROM_FP;
	if (is_from_go(abi, fde))
		rule.kind = RULE_GO;
	/* arm64's compilers keep a frame record without basing the CFA on it. */
	const bool points_at_slot = rule.kind == RULE_FROM_FP
					    ? (int64_t)rule.cfa_offset + rule.fp_offset == 0
					    : abi->has_link_register;
	if (rule.fp_offset && points_at_slot &&
	    rule.return_offset == (int64_t)rule.fp_offset + abi->word_size)
		rule.flags |= RULE_HAS_FRAME_RECORD;
	return rule;
}
