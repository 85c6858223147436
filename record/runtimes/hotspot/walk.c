/*
 * Walks through a thread's Java frames, in the copy of its stack.
 *
 * A compiled frame has the size that its site gives. An interpreted one hangs on the frame pointer.
 * Only the innermost frame can be of neither kind: a stub's, or one that is half built. Its caller
 * is then one of a few guesses, and is believed only if the frames lead on from it to the end: the
 * stack is full of old return addresses.
 */
#include "record/runtimes/hotspot/jvm.h"

enum {
	WORD = sizeof(uint64_t),
	/* Words below the interpreter's frame pointer. */
	SLOT_CALLERS_SP = 1,
	SLOT_METHOD = 3,
	MAX_PUSHED_WORDS = 12,
	MAX_PUSHED_ARGUMENTS = 2,
	MAX_OPERANDS = 512,
	FIRST_WITH_R19 = 19,
};

/* How HotSpot uses an architecture. Registers go by their DWARF numbers. */
struct convention {
	uint8_t bytecode_slot; /* the last of an interpreted frame's fixed words */
	uint8_t bytecode_register;
	uint8_t return_register; /* holds the return address while the interpreter builds a frame */
	uint8_t callers_sp_register; /* likewise */
	uint64_t code_mask;
};

struct frame {
	uint64_t pc, sp;
	uint64_t fp; /* 0 if it is not known */
};

enum outcome {
	STEPPED,
	LEFT_JAVA,
	BEYOND_COPY,
	UNSIZED, /* a stub that has made a call */
	FAILED,
};

static struct convention convention_of(const struct jvm *jvm)
{
	if (jvm->abi->has_link_register)
		return (struct convention){ 9, 22, 30,
					    jvm->layout.major >= FIRST_WITH_R19 ? 19 : 13,
					    UINT64_MAX >> 16 };
	return (struct convention){ 8, 13, 0, 13, UINT64_MAX };
}

static uint64_t register_at(const struct jvm_walk *walk, unsigned number)
{
	return registers_know(walk->registers, number) ? walk->registers->values[number] : 0;
}

static bool is_interpreted(const struct jvm_walk *walk, uint64_t pc)
{
	return pc - walk->jvm->layout.interpreter_start < walk->jvm->layout.interpreter_size;
}

/* For such a caller, the stack pointer only has to lie below its frame. */
static bool hangs_on_fp(const struct jvm_walk *walk, uint64_t pc)
{
	return is_interpreted(walk, pc) || pc == walk->jvm->layout.call_stub_return;
}

/* 0 if it is not in the copy. */
static uint64_t word_at(const struct jvm_walk *walk, uint64_t addr)
{
	uint64_t word = 0;
	stack_copy_read(walk->stack, addr, &word);
	return word;
}

/* Leaves a frame whose two top words, at `record`, are its caller's frame pointer and address. */
static enum outcome leave_by_record(const struct jvm_walk *walk, uint64_t record,
				    struct frame *frame)
{
	const struct stack_copy *stack = walk->stack;
	struct frame caller = { .sp = record + 2 * (uint64_t)WORD };
	if (record < frame->sp || record % WORD)
		return FAILED;
	if (!stack_copy_read(stack, record, &caller.fp) ||
	    !stack_copy_read(stack, record + WORD, &caller.pc))
		return record - frame->sp < MIB ? BEYOND_COPY : FAILED;
	caller.pc &= convention_of(walk->jvm).code_mask;
	*frame = caller;
	return STEPPED;
}

/* `bytecode_addr` is 0 to take it from the frame. */
static enum outcome leave_interpreted(const struct jvm_walk *walk, uint64_t bytecode_addr,
				      struct frame *frame, uint64_t *ret_addr)
{
	struct jvm *jvm = walk->jvm;
	const uint64_t fp = frame->fp,
		       slot = fp - (uint64_t)convention_of(jvm).bytecode_slot * WORD;
	const uint64_t method_addr = word_at(walk, fp - (uint64_t)SLOT_METHOD * WORD);
	struct frame caller = *frame;
	const enum outcome outcome =
		slot < frame->sp || slot > fp ? FAILED : leave_by_record(walk, fp, &caller);
	if (outcome == FAILED || (outcome == BEYOND_COPY && !method_addr))
		return outcome;
	const struct java_method *method = jvm_find_method(jvm, method_addr);
	const uint64_t index =
		method ? (bytecode_addr ?: word_at(walk, slot)) - method->bytecode_addr : 0;
	if (method && method->bytecode_size && index >= method->bytecode_size)
		return FAILED;
	/* Compiled code's frame is as it was before the interpreter put its locals on top. */
	const uint64_t callers_sp = word_at(walk, fp - (uint64_t)SLOT_CALLERS_SP * WORD);
	if (outcome == STEPPED &&
	    (callers_sp - fp + MIB > 2 * MIB || !hotspot_find_heap(&jvm->layout, caller.pc)))
		return FAILED;
	caller.sp = hangs_on_fp(walk, caller.pc) ? caller.sp : MAX(caller.sp, callers_sp);
	if (method)
		*ret_addr = routine_line_addr(&jvm->routines->all.data[method->routine],
					      jvm_line_at(jvm, method, (uint32_t)index));
	*frame = caller;
	return outcome;
}

static enum outcome leave_by_site(const struct jvm_walk *walk, const struct code_site *site,
				  struct frame *frame)
{
	const struct abi *abi = walk->jvm->abi;
	const uint64_t top = (site->is_from_fp ? frame->fp : frame->sp) + site->frame_size;
	enum outcome outcome = STEPPED;
	if (site->is_from_fp || site->has_record)
		outcome = leave_by_record(
			walk, site->is_from_fp ? frame->fp : top - 2 * (uint64_t)WORD, frame);
	else if (abi->has_link_register)
		frame->pc =
			register_at(walk, abi->return_address) & convention_of(walk->jvm).code_mask;
	if (outcome != STEPPED)
		return outcome;
	frame->sp = top;
	return abi->has_link_register || stack_copy_read(walk->stack, top - WORD, &frame->pc)
		       ? STEPPED
		       : BEYOND_COPY;
}

/* A deoptimised frame returns to a handler, and keeps its true address in a slot. */
static const struct code_site *find_return_site(const struct jvm_walk *walk,
						const struct frame *frame)
{
	const struct code_site *site = jvm_find_site(walk->jvm, frame->pc, true);
	const struct code_blob *blob = site ? &walk->jvm->blobs.data[site->blob] : NULL;
	if (!blob || (frame->pc != blob->deopt_handlers[0] && frame->pc != blob->deopt_handlers[1]))
		return site;
	const uint64_t pc = word_at(walk, frame->sp + blob->original_pc_offset);
	return pc > blob->start && pc <= blob->end ? jvm_find_site(walk->jvm, pc, true) : NULL;
}

/* For a frame that has made a call. *ret_addr is 0 if it has no name, and 1 if it is not shown. */
static enum outcome leave_caller(const struct jvm_walk *walk, struct frame *frame,
				 uint64_t *ret_addr)
{
	struct jvm *jvm = walk->jvm;
	*ret_addr = 0;
	if (frame->pc == jvm->layout.call_stub_return) {
		*ret_addr = 1;
		const enum outcome outcome = leave_by_record(walk, frame->fp, frame);
		return outcome == STEPPED ? LEFT_JAVA : outcome;
	}
	if (is_interpreted(walk, frame->pc))
		return leave_interpreted(walk, 0, frame, ret_addr);
	const struct code_site *site = find_return_site(walk, frame);
	if (!site)
		return FAILED;
	const bool is_method = jvm->blobs.data[site->blob].is_method;
	if (is_method && (!site->follows_call || site->frame_size == NO_ID))
		return FAILED;
	if (jvm->blobs.data[site->blob].frame_size) {
		*ret_addr = site->addr;
		const enum outcome outcome = leave_by_site(walk, site, frame);
		return outcome == STEPPED && !is_method &&
				       !hotspot_find_heap(&jvm->layout, frame->pc)
			       ? LEFT_JAVA
			       : outcome;
	}
	/* A virtual thread returns to a stub that fetches its outer frames from the heap. */
	if (!site->follows_call)
		return leave_by_record(walk, frame->fp, frame);
	*ret_addr = site->addr;
	return UNSIZED;
}

static bool leads_on(const struct jvm_walk *walk, struct frame frame, uint32_t steps)
{
	for (uint32_t i = 0; i < steps; i++) {
		uint64_t addr;
		if (!hotspot_find_heap(&walk->jvm->layout, frame.pc))
			return false;
		enum outcome outcome = leave_caller(walk, &frame, &addr);
		if (outcome == UNSIZED && !i &&
		    frame.fp - frame.sp <= (uint64_t)MAX_OPERANDS * WORD)
			outcome = leave_by_record(walk, frame.fp, &frame);
		if (outcome != STEPPED)
			return outcome < UNSIZED && (i || addr);
	}
	return true;
}

static bool try_caller(const struct jvm_walk *walk, struct frame guess, struct frame *frame)
{
	guess.pc &= convention_of(walk->jvm).code_mask;
	if (guess.sp < frame->sp || !leads_on(walk, guess, STACK_MAX_DEPTH))
		return false;
	*frame = guess;
	return true;
}

/* The first compiler pushes the arguments of some stubs, and so outgrows its frame for a moment. */
static bool try_pushing_caller(const struct jvm_walk *walk, struct frame guess, struct frame *frame)
{
	const uint64_t pushed = (uint64_t)MAX_PUSHED_ARGUMENTS * WORD;
	return try_caller(walk, guess, frame) ||
	       try_caller(walk, (struct frame){ guess.pc, guess.sp + pushed, guess.fp }, frame);
}

/* Compiled code leaves the frame pointer alone, but its frame would lie on the way there. */
static bool is_next_to_frame_pointer(const struct jvm_walk *walk, const struct frame *frame)
{
	if (frame->fp - frame->sp > (uint64_t)MAX_OPERANDS * WORD)
		return false;
	for (uint64_t at = frame->sp; at < frame->fp; at += WORD) {
		const uint64_t word = word_at(walk, at);
		const struct code_site *site = hotspot_find_heap(&walk->jvm->layout, word)
						       ? jvm_find_site(walk->jvm, word, true)
						       : NULL;
		if (site && site->follows_call && walk->jvm->blobs.data[site->blob].is_method)
			return false;
	}
	return true;
}

/* The interpreter is building or taking down a frame. */
static enum outcome guess_interpreters_caller(const struct jvm_walk *walk, struct frame *frame)
{
	const struct convention convention = convention_of(walk->jvm);
	const uint64_t sp = frame->sp, fp = frame->fp;
	const uint64_t callers_sp = register_at(walk, convention.callers_sp_register);
	const uint64_t saved_sp = word_at(walk, fp - (uint64_t)SLOT_CALLERS_SP * WORD);
	const uint64_t fixed_size = (uint64_t)convention.bytecode_slot * WORD;
	const bool is_half_built =
		fp - sp < fixed_size ||
		(fp - sp <= 2 * fixed_size &&
		 word_at(walk, fp + WORD) == register_at(walk, convention.return_register));
	if (is_half_built && try_caller(walk,
					(struct frame){ word_at(walk, fp + WORD),
							hangs_on_fp(walk, word_at(walk, fp + WORD))
								? fp + 2 * (uint64_t)WORD
							: saved_sp - fp < MIB ? saved_sp
									      : callers_sp,
							word_at(walk, fp) },
					frame))
		return STEPPED;
	const uint64_t pcs[] = { word_at(walk, sp), register_at(walk, convention.return_register),
				 word_at(walk, sp + WORD),
				 register_at(walk, convention.callers_sp_register) };
	for (size_t i = 0; i < ARRAY_SIZE(pcs); i++)
		if (try_caller(walk,
			       (struct frame){ pcs[i], hangs_on_fp(walk, pcs[i]) ? sp : callers_sp,
					       fp },
			       frame))
			return STEPPED;
	return FAILED;
}

/* A stub has no frame, a frame record, or a few pushed words. */
static enum outcome guess_stubs_caller(const struct jvm_walk *walk, struct frame *frame)
{
	const struct code_site *site = jvm_find_site(walk->jvm, frame->pc, walk->is_return);
	struct frame by_site = *frame;
	const bool is_measured =
		site && site->frame_size != NO_ID && leave_by_site(walk, site, &by_site) == STEPPED;
	if (is_measured && try_pushing_caller(walk, by_site, frame))
		return STEPPED;
	const struct abi *abi = walk->jvm->abi;
	const uint64_t sp = frame->sp, fp = frame->fp;
	const uint64_t link = abi->has_link_register ? register_at(walk, abi->return_address) : 0;
	struct frame by_record = *frame;
	const bool has_record = is_next_to_frame_pointer(walk, frame) &&
				leave_by_record(walk, fp, &by_record) == STEPPED;
	const struct frame frameless = { link ?: word_at(walk, sp), link ? sp : sp + WORD, fp };
	if ((!(has_record && by_record.pc == link) && try_pushing_caller(walk, frameless, frame)) ||
	    (!link && word_at(walk, sp) == fp &&
	     try_caller(walk,
			(struct frame){ word_at(walk, sp + WORD), sp + 2 * (uint64_t)WORD, fp },
			frame)) ||
	    (has_record && try_caller(walk, by_record, frame)))
		return STEPPED;
	for (uint64_t at = sp + WORD; !link && at <= sp + (uint64_t)MAX_PUSHED_WORDS * WORD;
	     at += WORD)
		if (try_pushing_caller(walk, (struct frame){ word_at(walk, at), at + WORD, fp },
				       frame))
			return STEPPED;
	/* The JVM's own code calls some stubs too. */
	const struct frame native = is_measured ? by_site : by_record;
	if (!(is_measured || has_record) || hotspot_find_heap(&walk->jvm->layout, native.pc))
		return FAILED;
	*frame = native;
	return LEFT_JAVA;
}

static enum outcome leave_interrupted(const struct jvm_walk *walk, struct frame *frame,
				      uint64_t *ret_addr)
{
	struct jvm *jvm = walk->jvm;
	*ret_addr = 0;
	if (is_interpreted(walk, frame->pc)) {
		/* The register points into the frame's own bytecode only while that frame is whole.
		 */
		const uint64_t bytecode_addr =
			register_at(walk, convention_of(jvm).bytecode_register);
		struct frame caller = *frame;
		const enum outcome outcome =
			leave_interpreted(walk, bytecode_addr ?: 1, &caller, ret_addr);
		if (outcome != FAILED && (*ret_addr || jvm->sample_ns < jvm->unloaded_ns)) {
			*frame = caller;
			return outcome;
		}
	}
	const struct code_site *found = jvm_find_site(jvm, frame->pc, false);
	if (!found)
		return FAILED;
	const struct code_site site = *found;
	*ret_addr = site.addr;
	jvm->is_guessing = true;
	if (is_interpreted(walk, frame->pc)) {
		if (guess_interpreters_caller(walk, frame) == STEPPED)
			return STEPPED;
		return is_next_to_frame_pointer(walk, frame)
			       ? leave_interpreted(walk, 0, frame, ret_addr)
			       : FAILED;
	}
	if (!jvm->blobs.data[site.blob].is_method || site.frame_size == NO_ID)
		return guess_stubs_caller(walk, frame);
	struct frame caller = *frame;
	const enum outcome outcome = leave_by_site(walk, &site, &caller);
	if (outcome == BEYOND_COPY || (outcome == STEPPED && leads_on(walk, caller, 1))) {
		*frame = caller;
		return outcome;
	}
	for (uint64_t pushed = WORD;
	     site.has_record && pushed <= (uint64_t)MAX_PUSHED_ARGUMENTS * WORD; pushed += WORD) {
		caller = (struct frame){ frame->pc, frame->sp + pushed, frame->fp };
		if (leave_by_site(walk, &site, &caller) == STEPPED &&
		    try_caller(walk, caller, frame))
			return STEPPED;
	}
	return FAILED;
}

void jvm_walk(struct jvm_walk *walk)
{
	const struct abi *abi = walk->jvm->abi;
	struct registers *registers = walk->registers;
	enum outcome outcome = STEPPED;
	while (outcome == STEPPED && walk->addrs->len < STACK_MAX_DEPTH) {
		struct frame frame = { registers->pc, registers->values[abi->sp],
				       register_at(walk, abi->fp) };
		uint64_t addr;
		walk->jvm->is_guessing = false;
		outcome = walk->is_return ? leave_caller(walk, &frame, &addr)
					  : leave_interrupted(walk, &frame, &addr);
		walk->jvm->is_guessing = true;
		if (outcome == UNSIZED)
			outcome = guess_stubs_caller(walk, &frame);
		if (addr > 1 || (!addr && (outcome == STEPPED || !walk->addrs->len)))
			vec_push(walk->addrs, addr);
		walk->is_return = true;
		registers->pc = frame.pc;
		registers->known = 0;
		registers_set(registers, abi->sp, frame.sp);
		registers_set(registers, abi->fp, frame.fp);
	}
	static const enum stack_end ends[] = { [STEPPED] = END_DEPTH_LIMIT,
					       [LEFT_JAVA] = END_NO_USER,
					       [BEYOND_COPY] = END_STACK_COPY,
					       [FAILED] = END_NO_RULE };
	walk->end = ends[outcome];
}
