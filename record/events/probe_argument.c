#include "record/events/probe_argument.h"

static bool read_stack(const struct probe_argument *argument, const struct perf_layout *layout,
		       const struct perf_sample *sample, uint64_t base, uint64_t *ret)
{
	uint64_t sp;
	if (!perf_register_value(sample->intr_regs, layout->regs_intr_mask,
				 perf_sp_register(layout->arch), &sp))
		return false;
	const uint64_t offset = base + (uint64_t)argument->value - sp;
	if (offset > sample->user.stack_size || sample->user.stack_size - offset < argument->size)
		return false;
	memcpy(ret, sample->user.stack + offset, argument->size);
	return true;
}

bool probe_argument_read(const struct probe_argument *argument, const struct perf_layout *layout,
			 const struct perf_sample *sample, uint64_t *ret)
{
	uint64_t value = (uint64_t)argument->value, reg = 0;
	if (argument->place != ARGUMENT_CONSTANT &&
	    (argument->place == ARGUMENT_UNAVAILABLE ||
	     !perf_register_value(sample->intr_regs, layout->regs_intr_mask, argument->reg, &reg)))
		return false;
	if (argument->place == ARGUMENT_REGISTER)
		value = reg >> argument->value;
	if (argument->place == ARGUMENT_SUM)
		value += reg;
	if (argument->place == ARGUMENT_STACK && !read_stack(argument, layout, sample, reg, &value))
		return false;
	const uint32_t unused_bits = 64 - 8U * argument->size;
	value <<= unused_bits;
	*ret = argument->type == FIELD_SIGNED ? (uint64_t)((int64_t)value >> unused_bits)
					      : value >> unused_bits;
	return true;
}
