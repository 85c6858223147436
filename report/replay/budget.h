/*
 * The expansion budget. A small file can describe a vast profile, or one that takes hours to build,
 * so all memory and work that an input causes is charged to an allowance that grows with its size.
 * A unit is about a byte of memory, or the time that it takes to fill one. The costs that are
 * WEIGHT_* are part of the format: the writer keeps to them by the same arithmetic.
 */
#pragma once

#include "format/layout.h"

enum cost {
	COST_INHERITED, /* a unit that an earlier recording in the same file overspent */
	/* Of any input. */
	COST_SAMPLE,
	COST_FRAME,
	COST_STACK_NODE,
	COST_OBJECT,
	COST_TEXT_BYTE,	       /* of a name that is kept, or a file that is read */
	COST_STEP,	       /* of a search, a walk along a stack, or the demangler */
	COST_SAMPLE_REVISITED, /* a report goes over all samples for each event that has some */
	COST_JIT_TENANT,       /* a symbol that once held a new frame's address */
	COST_JIT_LEVEL,	       /* of a sample's stack that is built again for its own time */
	COST_UNWOUND_FRAME,
	COST_ANALYSED_INSTRUCTION,
	COST_STORED_MAPPING,
	COST_MAPPING_RUN,
	COST_DECLARED_FIELD,
	COST_FORMAT_BYTE,
	COST_FIELD_WORD,
	COST_BRANCH,
	/* Of a perf.data. */
	COST_SWITCH_RECORD,
	COST_OTHER_RECORD,
	COST_DEFERRED_SAMPLE,
	COST_READ_COUNTER,
	COST_THREAD,
	COST_HASHED_BYTE,
	COST_COPIED_MAPPING,
	COST_MOVED_MAPPING,
	COST_MAPPED_FILE,
	COST_FILE_LOOKUP,
	COST_SEARCHED_BYTE, /* of a file that may have a binary inside it */
	COST_KERNEL_SYMBOL,
	COST_COUNT,
};

struct budget {
	uint64_t allowance;
	uint64_t spent;
};

static inline void budget_charge(struct budget *budget, enum cost cost, uint64_t count)
{
	/* So many units for every `per` of the thing. */
	static const struct {
		uint32_t units;
		uint32_t per;
	} prices[COST_COUNT] = {
		[COST_INHERITED] = { 1, 1 },
		[COST_SAMPLE] = { 32, 1 },
		[COST_FRAME] = { WEIGHT_FRAME, 1 },
		[COST_STACK_NODE] = { WEIGHT_STACK_NODE, 1 },
		[COST_OBJECT] = { WEIGHT_OBJECT, 1 },
		[COST_TEXT_BYTE] = { 1, 1 },
		[COST_STEP] = { 1, 1 },
		[COST_SAMPLE_REVISITED] = { 1, 2 },
		[COST_JIT_TENANT] = { 4, 1 },
		[COST_JIT_LEVEL] = { 4, 1 },
		[COST_UNWOUND_FRAME] = { WEIGHT_UNWOUND_FRAME, 1 },
		[COST_ANALYSED_INSTRUCTION] = { WEIGHT_ANALYSED_INSTRUCTION, 1 },
		[COST_STORED_MAPPING] = { WEIGHT_MAPPING, 1 },
		[COST_MAPPING_RUN] = { WEIGHT_MAPPING_RUN, 1 },
		[COST_DECLARED_FIELD] = { WEIGHT_DECLARED_FIELD, 1 },
		[COST_FORMAT_BYTE] = { WEIGHT_FORMAT_BYTE, 1 },
		[COST_FIELD_WORD] = { WEIGHT_FIELD_WORD, 1 },
		[COST_BRANCH] = { WEIGHT_BRANCH, 1 },
		[COST_SWITCH_RECORD] = { 8, 1 },
		[COST_OTHER_RECORD] = { 512, 1 },
		[COST_DEFERRED_SAMPLE] = { 48, 1 },
		[COST_READ_COUNTER] = { 48, 1 },
		[COST_THREAD] = { 128, 1 },
		[COST_HASHED_BYTE] = { 1, 8 },
		[COST_COPIED_MAPPING] = { 32, 1 },
		[COST_MOVED_MAPPING] = { 1, 16 },
		[COST_MAPPED_FILE] = { 256, 1 },
		[COST_FILE_LOOKUP] = { 16 << 10, 1 },
		[COST_SEARCHED_BYTE] = { 1, 64 },
		[COST_KERNEL_SYMBOL] = { 4 << 10, 1 },
	};
	budget->spent += count * prices[cost].units / prices[cost].per;
}

/* For an input that has reached a limit of the profile itself. */
static inline void budget_exhaust(struct budget *budget)
{
	budget->allowance = 0;
	budget_charge(budget, COST_STEP, 1);
}

/* False once the input has grown out of proportion to its file: stop adding to it. */
static inline bool budget_has_room(const struct budget *budget)
{
	return budget->spent <= budget->allowance;
}
