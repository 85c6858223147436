#include "libcommon/unwind/walk.h"

enum {
	RULE_CACHE_BITS = 13,
	ROW_CACHE_BITS = 6,
};

struct cache_key {
	uint64_t serial; /* of the table */
	uint64_t file_offset;
};

/* Both caches are direct-mapped, and spare the walk the tables' locks. */
struct unwinder {
	struct cached_rule {
		struct cache_key key;
		struct rule rule;
	} rules[1 << RULE_CACHE_BITS];
	struct cached_row {
		struct cache_key key;
		bool is_valid;
		struct row row;
	} rows[1 << ROW_CACHE_BITS];
};

struct unwinder *unwinder_create(void)
{
	return xcalloc(1, sizeof(struct unwinder));
}

void unwinder_destroy(struct unwinder *unwinder)
{
	free(unwinder);
}

void unwinder_prefetch(const struct unwinder *unwinder)
{
	for (size_t offset = 0; offset < sizeof(unwinder->rules); offset += CACHE_LINE)
		__builtin_prefetch((const uint8_t *)unwinder->rules + offset, 0, 2);
}

uint64_t unwind_regs_mask(enum arch arch)
{
	const struct abi *abi = abi_find(arch);
	return abi ? abi->perf_mask : 0;
}

/* A return address may lie just past its function, so the call's last byte stands for it. */
static uint64_t lookup_addr(const struct walk_frame *frame)
{
	return frame->registers.pc - frame->is_return;
}

static struct cache_key key_of(const struct walk_frame *frame)
{
	return (struct cache_key){ frame->region.serial,
				   lookup_addr(frame) + frame->region.to_offset };
}

static size_t slot_of(struct cache_key key, unsigned bits)
{
	return (key.file_offset + (key.serial << 32)) * 0x9e3779b97f4a7c15U >> (64 - bits);
}

static bool keys_equal(struct cache_key a, struct cache_key b)
{
	return a.serial == b.serial && a.file_offset == b.file_offset;
}

static bool find_region(struct walk *walk, uint64_t runtime_addr, struct walk_region *ret)
{
	for (size_t i = 0; i < MIN(walk->regions_found, WALK_REGIONS); i++) {
		if (runtime_addr - walk->regions[i].start < walk->regions[i].size) {
			*ret = walk->regions[i];
			return true;
		}
	}
	struct unwind_region found;
	if (!walk->space->find(walk->space->context, runtime_addr, &found))
		return false;
	const bool usable = found.table && unwind_table_abi(found.table) == walk->abi;
	*ret = walk->regions[walk->regions_found++ % WALK_REGIONS] = (struct walk_region){
		.start = found.mapping.start,
		.size = found.mapping.end - found.mapping.start,
		.to_offset = found.mapping.offset - found.mapping.start,
		.serial = usable ? unwind_table_serial(found.table) : 0,
		.table = usable ? found.table : NULL,
		.object = found.mapping.object,
		.kind = found.kind,
	};
	return true;
}

static inline bool locate(struct walk *walk, struct walk_frame *frame)
{
	const uint64_t runtime_addr = lookup_addr(frame);
	if (runtime_addr - frame->region.start >= frame->region.size &&
	    !find_region(walk, runtime_addr, &frame->region))
		return false;
	if (UNLIKELY(!frame->region.table)) {
		frame->rule = (struct rule){ .kind = RULE_NONE };
		return true;
	}
	const struct cache_key key = key_of(frame);
	struct cached_rule *cached = &walk->unwinder->rules[slot_of(key, RULE_CACHE_BITS)];
	if (UNLIKELY(!keys_equal(cached->key, key)))
		*cached = (struct cached_rule){ key, unwind_table_rule(frame->region.table,
								       key.file_offset) };
	frame->rule = cached->rule;
	return true;
}

bool walk_locate(struct walk *walk, struct walk_frame *frame)
{
	return locate(walk, frame);
}

static enum step apply_row(struct walk *walk, struct walk_frame *frame)
{
	static const enum step steps[] = {
		[ROW_DONE] = STEP_TAKEN,
		[ROW_OUTSIDE_COPY] = STEP_OUTSIDE_COPY,
		[ROW_UNKNOWN_REGISTER] = STEP_UNKNOWN_REGISTER,
		[ROW_MALFORMED] = STEP_MALFORMED,
	};
	const struct cache_key key = key_of(frame);
	struct cached_row *cached = &walk->unwinder->rows[slot_of(key, ROW_CACHE_BITS)];
	if (!keys_equal(cached->key, key)) {
		cached->key = key;
		cached->is_valid =
			unwind_table_row(frame->region.table, key.file_offset, &cached->row);
	}
	if (!cached->is_valid)
		return STEP_MALFORMED;
	return steps[row_apply(&cached->row, walk->abi, &walk->stack, &frame->registers)];
}

static inline enum step apply_rule(const struct walk *walk, struct rule rule,
				   struct registers *registers)
{
	const struct abi *abi = walk->abi;
	const uint64_t fp_bit = UINT64_C(1) << abi->fp;
	const unsigned base = rule.kind == RULE_FROM_FP ? abi->fp : abi->sp;
	if (UNLIKELY(!registers_know(registers, base)))
		return STEP_UNKNOWN_REGISTER;
	const uint64_t cfa = registers->values[base] + (uint64_t)(int64_t)rule.cfa_offset;
	if (UNLIKELY(!rule.return_offset)) {
		if (!registers_know(registers, abi->return_address))
			return STEP_UNKNOWN_REGISTER;
		registers->pc = registers->values[abi->return_address];
	} else if (!stack_copy_read(&walk->stack, cfa + (uint64_t)(int64_t)rule.return_offset,
				    &registers->pc)) {
		return STEP_OUTSIDE_COPY;
	}
	uint64_t known = registers->known & fp_bit;
	if (rule.fp_offset) {
		const uint64_t slot = cfa + (uint64_t)(int64_t)rule.fp_offset;
		/* A slot below the stack pointer has been popped, and the register has its value.
		 */
		if (LIKELY(stack_copy_read(&walk->stack, slot, &registers->values[abi->fp])))
			known = fp_bit;
		else if (slot >= walk->stack.runtime_addr)
			known = 0;
	}
	registers->known = known;
	registers_set(registers, abi->sp, cfa);
	return STEP_TAKEN;
}

/*
 * Go's CFI leaves out the frame pointer, and is wrong in the functions that switch stacks. Where
 * the frame pointer is where the CFI implies, both are right. Otherwise the CFI is believed only
 * of an interrupted function, which may be without a frame.
 */
static enum step apply_go_rule(const struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	struct registers *registers = &frame->registers;
	struct rule rule = frame->rule;
	if (frame->is_return && registers_know(registers, abi->fp) && !registers->values[abi->fp])
		return STEP_AT_ROOT;
	const int64_t slot = (int64_t)rule.return_offset - abi->word_size;
	const bool has_frame =
		registers_know(registers, abi->sp) && rule.return_offset &&
		registers->values[abi->fp] ==
			registers->values[abi->sp] + (uint64_t)(rule.cfa_offset + slot);
	if (has_frame)
		rule.fp_offset = (int32_t)slot;
	else if (frame->is_return || !rule.cfa_offset)
		return STEP_NO_CFI;
	return apply_rule(walk, rule, registers);
}

static enum step apply_rare_rule(struct walk *walk, struct walk_frame *frame)
{
	switch (frame->rule.kind) {
	case RULE_NONE:
		return STEP_NO_CFI;
	case RULE_ROOT:
		return STEP_AT_ROOT;
	case RULE_MALFORMED:
		return STEP_MALFORMED;
	case RULE_GO:
		return apply_go_rule(walk, frame);
	default:
		return apply_row(walk, frame);
	}
}

static inline __attribute__((always_inline)) enum step
step_by_cfi(struct walk *walk, struct walk_frame *frame, bool by_whole_row)
{
	const struct abi *abi = walk->abi;
	struct registers *registers = &frame->registers;
	const struct rule rule = frame->rule;
	const uint64_t old_sp = registers->values[abi->sp], old_pc = registers->pc;
	const bool is_compact = rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP;
	const enum step step = LIKELY(is_compact && !by_whole_row)
				       ? apply_rule(walk, rule, registers)
				       : apply_rare_rule(walk, frame);
	if (UNLIKELY(step != STEP_TAKEN))
		return step;
	registers->pc &= abi->code_mask;
	/* A caller's frame lies higher, unless the CFI describes a switch of stacks. */
	const uint64_t sp = registers->values[abi->sp];
	if (UNLIKELY(sp <= old_sp) &&
	    (sp == old_sp ? frame->is_return && (is_compact || registers->pc == old_pc)
			  : is_compact))
		return STEP_MALFORMED;
	if (UNLIKELY(!registers->pc))
		return STEP_AT_ROOT;
	frame->is_return = !(rule.flags & RULE_IS_SIGNAL_FRAME);
	return locate(walk, frame) ? STEP_TAKEN : STEP_UNMAPPED;
}

enum step walk_step_by_cfi(struct walk *walk, struct walk_frame *frame)
{
	return step_by_cfi(walk, frame, false);
}

static enum stack_end end_of(const struct walk *walk, const struct walk_frame *frame,
			     enum step step)
{
	switch (step) {
	case STEP_AT_ROOT:
		return END_COMPLETE;
	case STEP_OUTSIDE_COPY:
		/* A copy that had room to spare ended at a page that was not present. */
		return walk->state->stack_filled ? END_STACK_COPY : END_NO_STACK;
	case STEP_NO_CFI:
		if (!walk->stack.size)
			return END_NO_STACK;
		return frame->region.table || frame->region.kind == OBJECT_JIT ? END_NO_RULE
									       : END_NO_BINARY;
	case STEP_UNMAPPED:
		return END_UNMAPPED;
	default:
		return END_BAD_RULE;
	}
}

/*
 * A short cut through the usual frames: a compact rule, and a caller in the same region whose rule
 * is cached. It keeps the registers out of memory, and leaves any other step to step_by_cfi().
 */
static void take_plain_steps(const struct walk *walk, struct walk_frame *frame,
			     struct unwind_result *result)
{
	const struct abi *abi = walk->abi;
	struct registers *registers = &frame->registers;
	if (!frame->is_return || !registers_know(registers, abi->sp))
		return;
	const struct stack_copy stack = walk->stack;
	const struct walk_region region = frame->region;
	const struct cached_rule *cache = walk->unwinder->rules;
	const uint64_t code_mask = abi->code_mask;
	uint64_t pc = registers->pc, sp = registers->values[abi->sp];
	uint64_t fp = registers->values[abi->fp];
	bool knows_fp = registers_know(registers, abi->fp);
	const struct rule *rule = &frame->rule;
	struct raw_frame *const first = result->frames + result->count, *out = first;
	for (const struct raw_frame *end = result->frames + result->max; out < end;) {
		const bool from_sp = rule->kind == RULE_FROM_SP;
		if (!(from_sp || (rule->kind == RULE_FROM_FP && knows_fp)) ||
		    rule->flags & RULE_IS_SIGNAL_FRAME || !rule->return_offset)
			break;
		const uint64_t cfa = (from_sp ? sp : fp) + (uint64_t)(int64_t)rule->cfa_offset;
		uint64_t caller, caller_fp = fp;
		if (cfa <= sp ||
		    !stack_copy_read(&stack, cfa + (uint64_t)(int64_t)rule->return_offset,
				     &caller) ||
		    (rule->fp_offset &&
		     !stack_copy_read(&stack, cfa + (uint64_t)(int64_t)rule->fp_offset,
				      &caller_fp)))
			break;
		caller &= code_mask;
		const struct cache_key key = { region.serial, caller - 1 + region.to_offset };
		const struct cached_rule *cached = &cache[slot_of(key, RULE_CACHE_BITS)];
		if (!caller || caller - 1 - region.start >= region.size ||
		    !keys_equal(cached->key, key))
			break;
		*out++ = (struct raw_frame){ pc + region.to_offset, region.object, true };
		knows_fp |= rule->fp_offset != 0;
		pc = caller;
		sp = cfa;
		fp = caller_fp;
		rule = &cached->rule;
	}
	if (out == first)
		return;
	result->count += (size_t)(out - first);
	frame->rule = *rule;
	registers->pc = pc;
	registers->values[abi->fp] = fp;
	registers->known = (uint64_t)knows_fp << abi->fp;
	registers_set(registers, abi->sp, sp);
}

/* False if the walk must be made again with more whole rows. */
static bool walk_from(struct walk *walk, struct walk_frame *frame, struct unwind_result *result)
{
	enum step step = STEP_TAKEN;
	for (result->count = 0; step == STEP_TAKEN;) {
		if (result->count >= walk->whole_rows)
			take_plain_steps(walk, frame, result);
		if (UNLIKELY(result->count == result->max)) {
			result->end = END_DEPTH_LIMIT;
			return true;
		}
		walk_add_frame(frame, result);
		step = step_by_cfi(walk, frame, result->count <= walk->whole_rows);
		if (LIKELY(step == STEP_TAKEN))
			continue;
		if (step == STEP_UNKNOWN_REGISTER && result->count > walk->whole_rows + 1) {
			walk->whole_rows = MAX(result->count, 2 * walk->whole_rows);
			return false;
		}
		if (step != STEP_NO_CFI)
			break;
		/* makecontext and its like plant the address of a function as a return address. */
		if (frame->is_return && frame->rule.flags & RULE_BEFORE_FUNCTION)
			result->frames[result->count - 1].is_return = false;
		step = walk_step_by_guess(walk, frame);
	}
	result->end = end_of(walk, frame, step);
	if (step == STEP_OUTSIDE_COPY || step == STEP_NO_CFI)
		walk_join_fp_chain(walk, frame, result);
	return true;
}

static bool read_perf_register(const struct user_state *state, unsigned number, uint64_t *ret)
{
	const uint64_t bit = UINT64_C(1) << number;
	if (!(state->regs_mask & bit))
		return false;
	const size_t index = (size_t)__builtin_popcountll(state->regs_mask & (bit - 1));
	memcpy(ret, state->regs + index * sizeof(*ret), sizeof(*ret));
	return true;
}

static bool read_registers(const struct abi *abi, const struct user_state *state,
			   struct registers *ret)
{
	const uint64_t word_mask = abi->word_size == 4 ? UINT32_MAX : UINT64_MAX;
	if (!state->regs || !read_perf_register(state, abi->perf_pc, &ret->pc))
		return false;
	for (unsigned number = 0; number < abi->register_count; number++) {
		uint64_t value;
		if (read_perf_register(state, abi->perf_numbers[number], &value))
			registers_set(ret, number, value & word_mask);
	}
	return registers_know(ret, abi->sp);
}

void unwind_stack(struct unwinder *unwinder, const struct user_state *state,
		  const struct unwind_space *space, struct unwind_result *result)
{
	const struct abi *abi = abi_find(state->arch);
	struct walk_frame leaf = { 0 };
	if (!abi || !read_registers(abi, state, &leaf.registers)) {
		unwind_fp_chain(state, space, result);
		if (!result->count)
			result->end = END_NO_STACK;
		return;
	}
	struct walk walk = {
		.unwinder = unwinder,
		.abi = abi,
		.state = state,
		.space = space,
		.stack = { leaf.registers.values[abi->sp], state->stack, state->stack_size,
			   abi->word_size },
		.sampled_fp = leaf.registers.values[abi->fp],
	};
	if (!locate(&walk, &leaf)) {
		result->frames[0] =
			(struct raw_frame){ leaf.registers.pc, space->unknown_object, false };
		result->count = 1;
		result->end = state->stack_size ? END_UNMAPPED : END_NO_STACK;
		return;
	}
	struct walk_frame frame;
	do
		frame = leaf;
	while (!walk_from(&walk, &frame, result));
}
