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

struct rule rule_from_row(const struct abi *abi, const struct row *row)
{
	struct rule rule = { .cfa_offset = (int32_t)row->cfa_offset };
	const struct location *sp = &row->registers[abi->sp];
	const bool is_simple =
		row->cfa.kind == LOCATION_IN_REGISTER && fits(row->cfa_offset) &&
		(row->cfa_register == abi->sp || row->cfa_register == abi->fp) &&
		(sp->kind == LOCATION_UNSPECIFIED ||
		 (sp->kind == LOCATION_IS_OFFSET && !sp->offset)) &&
		row->return_register == abi->return_address &&
		reduce_location(&row->registers[abi->fp], &rule.fp_offset) &&
		reduce_location(&row->registers[row->return_register], &rule.return_offset) &&
		(rule.return_offset || abi->has_link_register);
	if (!is_simple)
		return (struct rule){ .kind = RULE_GENERAL };

	rule.kind = row->cfa_register == abi->sp ? RULE_FROM_SP : RULE_FROM_FP;
	/* arm64's compilers keep a frame record without basing the CFA on it. */
	const bool points_at_slot = rule.kind == RULE_FROM_FP
					    ? (int64_t)rule.cfa_offset + rule.fp_offset == 0
					    : abi->has_link_register;
	if (rule.fp_offset && points_at_slot &&
	    rule.return_offset == (int64_t)rule.fp_offset + abi->word_size)
		rule.flags |= RULE_HAS_FRAME_RECORD;
	return rule;
}

/* Go's linker does not say so, but nothing else counts x86-64's stack in fours. */
static bool is_from_go(const struct abi *abi, const struct fde *fde)
{
	return fde->cie.is_from_go || (abi == &abi_x86_64 && !fde->cfi->is_eh_frame &&
				       (int64_t)fde->cie.data_alignment == -4);
}

static struct rule rule_for_go(const struct abi *abi, const struct fde *fde, struct row *row)
{
	struct location *sp = &row->registers[abi->sp];
	/* Recordings of version 1 say it by a frame of no size. */
	const bool switches =
		sp->kind == LOCATION_UNDEFINED || (!abi->has_link_register && !row->cfa_offset);
	const bool is_injected = fde->cie.is_from_go && sp->kind == LOCATION_IS_OFFSET;
	sp->kind = LOCATION_UNSPECIFIED;
	struct rule rule = rule_from_row(abi, row);
	if (rule.kind == RULE_FROM_SP) {
		rule.kind = RULE_GO;
		rule.flags = switches ? RULE_SWITCHES_STACKS : is_injected ? RULE_IS_INJECTED : 0;
	}
	return rule;
}

struct rule rule_from_cfi(const struct abi *abi, const struct fde *fde, struct row *row)
{
	if (row->registers[row->return_register].kind == LOCATION_UNDEFINED)
		return (struct rule){ .kind = RULE_ROOT };
	if (fde->cie.is_signal_frame)
		return (struct rule){ .kind = RULE_GENERAL, .flags = RULE_IS_SIGNAL_FRAME };
	return is_from_go(abi, fde) ? rule_for_go(abi, fde, row) : rule_from_row(abi, row);
}
