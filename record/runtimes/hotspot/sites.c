/*
 * What holds at one address of generated code. A blob's frame has a fixed size, except while it is
 * built or taken down. There the instructions up to the prologue's end, or up to the return, tell.
 */
#include "libcommon/unwind/code/operation.h"
#include "record/runtimes/hotspot/jvm.h"

enum {
	WINDOW_SIZE = 384,
	/* Instructions: of an epilogue, and of one that also restores saved registers. */
	MAX_EPILOGUE = 8,
	MAX_LONG_EPILOGUE = 64,
};

/* What the instructions from some address on do to the frame. */
struct course {
	int64_t sp_change;
	bool stores_fp;
	bool loads_fp;
	bool sets_fp;
	bool is_from_fp; /* sp_change then counts from that */
	bool returns;
	bool is_unclear;
};

static void apply(const struct abi *abi, const struct operation *operation, struct course *course)
{
	for (const struct effect *effect = operation->effects;
	     effect < operation->effects + operation->effect_count; effect++) {
		if (effect->kind == EFFECT_SET && effect->to == abi->sp && effect->from == abi->sp)
			course->sp_change += effect->number;
		else if (effect->kind == EFFECT_SET && effect->to == abi->sp &&
			 effect->from == abi->fp)
			*course = (struct course){ effect->number, .is_from_fp = true,
						   .is_unclear = course->sets_fp };
		else if (effect->kind < EFFECT_STORE && effect->to == abi->sp)
			course->is_unclear = true;
		course->sets_fp |= effect->kind == EFFECT_SET && effect->to == abi->fp;
		course->stores_fp |= effect->kind == EFFECT_STORE && effect->to == abi->sp &&
				     effect->from == abi->fp;
		course->loads_fp |= effect->kind == EFFECT_LOAD && effect->from == abi->sp &&
				    effect->to == abi->fp;
	}
	course->is_unclear |= operation->clobbered >> abi->sp & 1;
}

/* A prologue jumps only to leave for good, so it is read straight on to its end. */
static struct course follow(const struct jvm *jvm, uint64_t pc, uint64_t end, size_t most)
{
	const bool is_prologue = most == SIZE_MAX;
	uint8_t code[WINDOW_SIZE];
	const size_t size = MIN(end - pc, sizeof(code) / (most == MAX_EPILOGUE ? 6 : 1));
	struct course course = { .is_unclear = is_prologue && size < end - pc };
	if (!process_memory_read(jvm->layout.memory, pc, code, size))
		return (struct course){ .is_unclear = true };
	struct operation operation;
	for (size_t at = 0, count = 0; at < size && count < most; at += operation.size, count++) {
		if (!jvm->abi->instructions->decode(code + at, size - at, pc + at, &operation))
			return (struct course){ .is_unclear = true };
		course.returns = operation.transfer == TRANSFER_RETURN;
		if (!is_prologue && operation.transfer > TRANSFER_BRANCH)
			break;
		if (operation.transfer != TRANSFER_CALL)
			apply(jvm->abi, &operation, &course);
	}
	return course;
}

static int64_t least_size(const struct jvm *jvm)
{
	return jvm->abi->has_link_register ? 0 : (int64_t)sizeof(uint64_t);
}

static void set_size(const struct jvm *jvm, int64_t size, struct code_site *site)
{
	site->frame_size = size < least_size(jvm) || size > (int64_t)MIB ? NO_ID : (uint32_t)size;
}

/* Leaves the site as it is, unless a return is near, or words are popped that lie on the frame. */
static void measure_by_epilogue(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
				size_t most, struct code_site *site)
{
	const struct course course = follow(jvm, pc, blob->end, most);
	const int64_t size = least_size(jvm) + course.sp_change;
	if (course.is_unclear)
		return;
	if (course.returns) {
		set_size(jvm, size, site);
		site->has_record = course.loads_fp;
		site->is_from_fp = course.is_from_fp;
	} else if (most > MAX_EPILOGUE && blob->is_method && !course.is_from_fp &&
		   course.sp_change > 0 && !(course.loads_fp && size == blob->frame_size)) {
		set_size(jvm, blob->frame_size + course.sp_change, site);
	}
}

static void measure_interrupted(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
				struct code_site *site)
{
	if (pc <= blob->verified_entry) {
		set_size(jvm, least_size(jvm), site);
		site->has_record = false;
	} else if (!blob->frame_complete || !blob->frame_size) {
		site->frame_size = NO_ID;
		measure_by_epilogue(jvm, blob, pc, MAX_LONG_EPILOGUE, site);
	} else if (pc < blob->frame_complete) {
		const struct course course = follow(jvm, pc, blob->frame_complete, SIZE_MAX);
		set_size(jvm, course.is_unclear ? -1 : blob->frame_size + course.sp_change, site);
		site->has_record = !course.stores_fp;
	} else {
		measure_by_epilogue(jvm, blob, pc, MAX_EPILOGUE, site);
	}
}

/* Calls of the JVM's own functions and stubs have no scope. */
static bool follows_call(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
	const struct instruction_set *instructions = jvm->abi->instructions;
	for (const uint8_t *size = instructions->call_sizes; *size; size++) {
		uint8_t code[OPERATION_MAX_SIZE];
		struct operation operation;
		if (pc - blob->start >= *size &&
		    process_memory_read(jvm->layout.memory, pc - *size, code, *size) &&
		    instructions->decode(code, *size, pc - *size, &operation) &&
		    operation.size == *size && operation.transfer == TRANSFER_CALL)
			return true;
	}
	return process_memory_is_closed(jvm->layout.memory);
}

const struct code_site *jvm_find_site(struct jvm *jvm, uint64_t pc, bool is_return)
{
	const uint64_t key = pc << 1 | is_return, runtime_addr = pc - is_return;
	uint32_t index = hashmap_get(&jvm->site_by_key, key);
	if (LIKELY(index != NO_ID &&
		   jvm_blob_holds(jvm, jvm->sites.data[index].blob, runtime_addr)))
		return &jvm->sites.data[index];
	struct code_site site = { jvm_find_blob(jvm, runtime_addr), .has_record = true };
	if (site.blob == NO_ID)
		return NULL;
	const struct code_blob *blob = &jvm->blobs.data[site.blob];
	site.frame_size = blob->frame_size ?: NO_ID;
	site.addr = jvm->routines->all.data[blob->routine].start;
	if (blob->is_method) {
		site.addr += runtime_addr - blob->start;
		site.follows_call = jvm_describe_address(jvm, blob, runtime_addr);
	}
	if (!is_return) {
		site.follows_call = false;
		if (pc - jvm->layout.interpreter_start >= jvm->layout.interpreter_size)
			measure_interrupted(jvm, blob, pc, &site);
	} else if (!site.follows_call) {
		site.follows_call = follows_call(jvm, blob, pc);
		if (site.follows_call && (blob->is_method || !blob->frame_size))
			measure_by_epilogue(jvm, blob, pc, MAX_LONG_EPILOGUE, &site);
	}
	if (index == NO_ID) {
		index = (uint32_t)jvm->sites.len;
		hashmap_put(&jvm->site_by_key, key, index);
		vec_push(&jvm->sites, site);
	}
	jvm->sites.data[index] = site;
	return &jvm->sites.data[index];
}
