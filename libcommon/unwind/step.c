/* One step from a frame to its caller, by a rule. */
#include "libcommon/unwind/walk.h"

enum {
	/* The kernel's signal frame, with every vector register in it, is smaller than this. */
	MAX_SIGNAL_FRAME = 32 * 1024,
	/* Before Go fakes a call, it saves the link register in a frame of this size. */
	GO_INJECTED_FRAME = 16,
};

static uint64_t mask_of(unsigned bits)
{
	return UINT64_MAX >> (64 - bits);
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
	const uint64_t word_mask = mask_of(8U * abi->word_size);
	if (!state->regs || !read_perf_register(state, abi->perf_pc, &ret->pc))
		return false;
	for (unsigned number = 0; number < abi->register_count; number++) {
		uint64_t value;
		if (read_perf_register(state, abi->perf_numbers[number], &value))
			registers_set(ret, number, value & word_mask);
	}
	return registers_know(ret, abi->sp);
}

bool walk_init(struct walk *walk, struct unwinder *unwinder, const struct user_state *state,
	       const struct unwind_space *space, struct unwind_result *result,
	       struct walk_frame *ret_leaf)
{
	const struct abi *abi = abi_find(state->arch);
	*ret_leaf = (struct walk_frame){ 0 };
	if (!abi || !read_registers(abi, state, &ret_leaf->registers))
		return false;
	const struct registers *registers = &ret_leaf->registers;
	const uint64_t sp = registers->values[abi->sp];
	*walk = (struct walk){
		.unwinder = unwinder,
		.abi = abi,
		.state = state,
		.space = space,
		.result = result,
		.inquiry = { .decoded = &result->decoded },
		.stack = { sp, state->stack, state->stack_size, abi->word_size },
		.sampled_fp = registers->values[abi->fp],
		.lacks_registers = !registers_know(registers, abi->fp),
		.code_mask = mask_of(abi->address_bits[0]),
		.least_code_mask = UINT64_MAX >> __builtin_clzll(sp | registers->pc | 1),
	};
	return true;
}

/* A return address may lie just past its function, so the call's last byte stands for it. */
static uint64_t lookup_addr(const struct walk_frame *frame)
{
	return frame->registers.pc - frame->is_return;
}

static struct cache_key key_of(const struct walk_frame *frame)
{
	return (struct cache_key){ frame->region.serial,
				   rule_query(lookup_addr(frame) + frame->region.to_offset,
					      frame->is_return, frame->method) };
}

static size_t slot_of(struct cache_key key, unsigned bits)
{
	return (key.query + (key.serial << 35)) * 0x9e3779b97f4a7c15U >> (64 - bits);
}

static bool keys_equal(struct cache_key a, struct cache_key b)
{
	return a.serial == b.serial && a.query == b.query;
}

/* What a table gives in place of an answer must not be found again. */
static struct cache_key key_to_keep(const struct walk *walk, struct cache_key key)
{
	return walk->inquiry.is_unanswered ? (struct cache_key){ 0 } : key;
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

/*
 * A signature fills the bits above the machine's size of address, which a sample does not tell.
 * Nothing is mapped up there, so the widest size at which the address is code is the right one.
 */
static bool find_signed_region(struct walk *walk, struct walk_frame *frame)
{
	const uint64_t word = frame->registers.pc;
	uint64_t tried = 0;
	for (const uint8_t *bits = walk->abi->address_bits; *bits; bits++) {
		if (tried && mask_of(*bits) < walk->least_code_mask)
			break;
		frame->registers.pc = word & mask_of(*bits);
		if (frame->registers.pc == tried)
			continue;
		tried = frame->registers.pc;
		if (find_region(walk, lookup_addr(frame), &frame->region)) {
			walk->code_mask &= mask_of(*bits);
			return true;
		}
	}
	return false;
}

static inline bool locate(struct walk *walk, struct walk_frame *frame, enum rule_method method)
{
	if (lookup_addr(frame) - frame->region.start >= frame->region.size &&
	    !find_signed_region(walk, frame))
		return false;
	frame->method = method;
	if (UNLIKELY(!frame->region.table)) {
		frame->rule = (struct rule){ .kind = RULE_NONE, .flags = RULE_LACKS_CODE };
		return true;
	}
	const struct cache_key key = key_of(frame);
	struct cached_rule *cached = &walk->unwinder->rules[slot_of(key, RULE_CACHE_BITS)];
	if (UNLIKELY(!keys_equal(cached->key, key))) {
		cached->rule = unwind_table_rule(frame->region.table, key.query, &walk->inquiry);
		cached->key = key_to_keep(walk, key);
	}
	frame->rule = cached->rule;
	return true;
}

bool walk_locate(struct walk *walk, struct walk_frame *frame, enum rule_method method)
{
	return locate(walk, frame, method);
}

const struct row *walk_row(struct walk *walk, const struct walk_frame *frame)
{
	const struct cache_key key = key_of(frame);
	struct cached_row *cached = &walk->unwinder->rows[slot_of(key, ROW_CACHE_BITS)];
	if (!keys_equal(cached->key, key)) {
		cached->is_valid = unwind_table_row(frame->region.table, key.query, &walk->inquiry,
						    &cached->row);
		cached->key = key_to_keep(walk, key);
	}
	return cached->is_valid ? &cached->row : NULL;
}

static enum step apply_row(struct walk *walk, struct walk_frame *frame)
{
	static const enum step steps[] = {
		[ROW_DONE] = STEP_TAKEN,
		[ROW_OUTSIDE_COPY] = STEP_OUTSIDE_COPY,
		[ROW_BELOW_COPY] = STEP_BELOW_COPY,
		[ROW_UNKNOWN_REGISTER] = STEP_UNKNOWN_REGISTER,
		[ROW_MALFORMED] = STEP_MALFORMED,
	};
	const struct row *row = walk_row(walk, frame);
	return row ? steps[row_apply(row, walk->abi, &walk->stack, &frame->registers)]
		   : STEP_MALFORMED;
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
	const uint64_t return_slot = cfa + (uint64_t)(int64_t)rule.return_offset;
	if (UNLIKELY(!rule.return_offset)) {
		if (!registers_know(registers, abi->return_address))
			return STEP_UNKNOWN_REGISTER;
		registers->pc = registers->values[abi->return_address];
	} else if (UNLIKELY(!stack_copy_read(&walk->stack, return_slot, &registers->pc))) {
		return row_read(&walk->stack, return_slot, &registers->pc) == ROW_BELOW_COPY
			       ? STEP_BELOW_COPY
			       : STEP_OUTSIDE_COPY;
	}
	uint64_t known = registers->known & fp_bit;
	if (rule.fp_offset) {
		const uint64_t slot = cfa + (uint64_t)(int64_t)rule.fp_offset;
		/* A slot below the stack pointer has been popped: the register has its value. */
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
 * Go's table gives the frame's size alone. A function with a frame saves the frame pointer just
 * below the return address, in its prologue; its assembly routines may then use the register.
 */
static enum step apply_go_rule(const struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	struct registers *registers = &frame->registers;
	struct rule rule = frame->rule;
	const bool has_frame = rule.cfa_offset > (abi->has_link_register ? 0 : abi->word_size);
	const uint64_t fp = registers->values[abi->fp];
	if (rule.flags & RULE_SWITCHES_STACKS)
		return STEP_NO_RULE;
	/* Where the linker's CFI stands in for the table, nothing else marks goexit. */
	if (frame->is_return && !has_frame && registers_know(registers, abi->fp) && !fp)
		return STEP_AT_ROOT;
	const int32_t slot = (int32_t)((uint32_t)rule.return_offset - abi->word_size);
	if (has_frame &&
	    (frame->is_return ||
	     fp == registers->values[abi->sp] + (uint64_t)((int64_t)rule.cfa_offset + slot)))
		rule.fp_offset = slot;
	const enum step step = apply_rule(walk, rule, registers);
	if (step != STEP_TAKEN || !(rule.flags & RULE_IS_INJECTED) || !abi->has_link_register)
		return step;
	uint64_t link;
	if (rule.cfa_offset < 0)
		return STEP_MALFORMED;
	if (!stack_copy_read(&walk->stack, registers->values[abi->sp], &link))
		return STEP_OUTSIDE_COPY;
	registers_set(registers, abi->return_address, link);
	registers->values[abi->sp] += GO_INJECTED_FRAME;
	return STEP_TAKEN;
}

static enum step apply_rare_rule(struct walk *walk, struct walk_frame *frame)
{
	switch (frame->rule.kind) {
	case RULE_NONE:
		return STEP_NO_RULE;
	case RULE_ROOT:
		return STEP_AT_ROOT;
	case RULE_MALFORMED:
		return STEP_MALFORMED;
	case RULE_GO:
		return apply_go_rule(walk, frame);
	case RULE_SIGNAL_RETURN:
		return walk->abi->leave_signal_frame(&walk->stack, &frame->registers)
			       ? STEP_TAKEN
			       : STEP_OUTSIDE_COPY;
	default:
		return apply_row(walk, frame);
	}
}

/*
 * A function without a frame can look like a case of the switch in the function before it. The word
 * on top of the stack then follows a call that leads here, as none does to a case.
 */
static bool leave_if_just_called(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const struct walk_region *region = &frame->region;
	uint64_t *sp = &frame->registers.values[abi->sp], word;
	if (abi->has_link_register || !stack_copy_read(&walk->stack, *sp, &word) ||
	    word - region->start >= region->size ||
	    unwind_table_call_reach(region->table, word + region->to_offset, walk_offset(frame),
				    &walk->inquiry) != REACH_FRAMELESS)
		return false;
	frame->registers.pc = word;
	*sp += abi->word_size;
	return true;
}

/* Compilers' CFI is believed. Other rules must lead to an address that follows a call. */
static bool needs_check(const struct walk *walk, struct rule rule)
{
	/* Go pushes return addresses of its own making. */
	return !(rule.flags & RULE_IS_SIGNAL_FRAME) && rule.kind != RULE_GO &&
	       (walk->is_careful || rule.kind == RULE_GENERAL || rule.flags & RULE_IS_DERIVED);
}

enum step walk_step(struct walk *walk, struct walk_frame *frame, bool by_whole_row)
{
	const struct abi *abi = walk->abi;
	struct registers *registers = &frame->registers;
	const struct rule rule = frame->rule;
	const uint64_t old_sp = registers->values[abi->sp], old_pc = registers->pc;
	const bool is_compact = rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP;
	enum step step = STEP_TAKEN;
	if (LIKELY(!(rule.flags & RULE_IS_DOUBTFUL)) || !leave_if_just_called(walk, frame))
		step = LIKELY(is_compact && !by_whole_row) ? apply_rule(walk, rule, registers)
							   : apply_rare_rule(walk, frame);
	if (UNLIKELY(step != STEP_TAKEN))
		return step;
	/* A caller's frame lies higher, unless the CFI describes a switch of stacks. */
	const uint64_t sp = registers->values[abi->sp];
	if (UNLIKELY(sp <= old_sp) &&
	    (sp == old_sp ? frame->is_return && (is_compact || registers->pc == old_pc)
			  : is_compact || rule.flags & RULE_IS_DERIVED))
		return STEP_MALFORMED;
	if (UNLIKELY(!registers->pc))
		return STEP_NULL;
	frame->is_return = !rule_interrupts(rule);
	frame->is_on_other_stack |= !frame->is_return && sp - old_sp > MAX_SIGNAL_FRAME;
	frame->follows_gap = false;
	const bool is_checked = needs_check(walk, rule);
	if (!locate(walk, frame, is_checked ? METHOD_CHECKED : METHOD_BEST))
		return STEP_UNMAPPED;
	if (LIKELY(!is_checked))
		return STEP_TAKEN;
	if (frame->rule.call == CALL_UNREADABLE && rule.flags & RULE_IS_DERIVED &&
	    !object_kind_is_jit(frame->region.kind))
		return STEP_UNCHECKED;
	return frame->rule.call == CALL_MISSING ? STEP_NO_CALL : STEP_TAKEN;
}

/*
 * The usual frame has a compact rule, and a caller in the same region whose rule is cached. This
 * keeps the registers out of memory, and leaves any other step to walk_step().
 */
void walk_take_plain_steps(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	struct unwind_result *result = walk->result;
	struct registers *registers = &frame->registers;
	if (!frame->is_return || frame->follows_gap || !registers_know(registers, abi->sp))
		return;
	const struct stack_copy stack = walk->stack;
	const struct walk_region region = frame->region;
	const struct cached_rule *cache = walk->unwinder->rules;
	const uint64_t code_mask = walk->code_mask;
	uint64_t *const stack_pointers = result->stack_pointers;
	const uint16_t always_checked = walk->is_careful ? RULE_IS_DERIVED : 0;
	uint64_t pc = registers->pc, sp = registers->values[abi->sp];
	uint64_t fp = registers->values[abi->fp];
	bool knows_fp = registers_know(registers, abi->fp);
	const struct rule *rule = &frame->rule;
	enum rule_method method = frame->method;
	struct raw_frame *const first = result->frames + result->count, *out = first;
	for (const struct raw_frame *end = result->frames + result->max; out < end;) {
		const bool from_sp = rule->kind == RULE_FROM_SP;
		if (!(from_sp || (rule->kind == RULE_FROM_FP && knows_fp)) ||
		    !rule->return_offset || rule->flags & RULE_IS_DOUBTFUL)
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
		const enum rule_method next_method =
			(rule->flags | always_checked) & RULE_IS_DERIVED ? METHOD_CHECKED
									 : METHOD_BEST;
		const struct cache_key key = {
			region.serial, rule_query(caller - 1 + region.to_offset, true, next_method)
		};
		const struct cached_rule *cached = &cache[slot_of(key, RULE_CACHE_BITS)];
		if (!caller || caller - 1 - region.start >= region.size ||
		    !keys_equal(cached->key, key) || cached->rule.call >= CALL_MISSING)
			break;
		if (UNLIKELY(stack_pointers))
			stack_pointers[out - result->frames] = sp;
		*out++ = (struct raw_frame){ pc + region.to_offset, region.object, true };
		knows_fp |= rule->fp_offset != 0;
		pc = caller;
		sp = cfa;
		fp = caller_fp;
		rule = &cached->rule;
		method = next_method;
	}
	if (out == first)
		return;
	result->count += (size_t)(out - first);
	frame->rule = *rule;
	frame->method = method;
	registers->pc = pc;
	registers->values[abi->fp] = fp;
	registers->known = (uint64_t)knows_fp << abi->fp;
	registers_set(registers, abi->sp, sp);
}
