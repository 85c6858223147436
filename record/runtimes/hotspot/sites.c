/*
 * What holds at one address of generated code. A blob's frame has a fixed size, except while it is
 * built or taken down. There the instructions up to the prologue's end, or up to the return, tell.
 */
#include "libcommon/unwind/code/operation.h"
#include "record/runtimes/hotspot/jvm.h"

enum {
	WINDOW_SIZE = 192,
	MAX_EPILOGUE = 8, /* instructions */
};

/* What the instructions from some address on do to the frame. */
struct course {
	int64_t sp_change;
	bool stores_fp;
	bool loads_fp;
	bool returns;
	bool is_unclear;
};

static void apply(const struct abi *abi, const struct operation *operation, struct course *course)
{
	for (const struct effect *effect = operation->effects;
	     effect < operation->effects + operation->effect_count; effect++) {
		if (effect->kind == EFFECT_SET && effect->to == abi->sp && effect->from == abi->sp)
			course->sp_change += effect->number;
		else if (effect->kind < EFFECT_STORE && effect->to == abi->sp)
			course->is_unclear = true;
		course->stores_fp |= effect->kind == EFFECT_STORE && effect->to == abi->sp &&
				     effect->from == abi->fp;
		course->loads_fp |= effect->kind == EFFECT_LOAD && effect->from == abi->sp &&
				    effect->to == abi->fp;
	}
	course->is_unclear |= operation->clobbered >> abi->sp & 1;
}

/* A prologue jumps only to leave for good, so it is read straight on to its end. */
static struct course follow(const struct jvm *jvm, uint64_t pc, uint64_t end, bool is_prologue)
{
	uint8_t code[WINDOW_SIZE];
	const size_t size = MIN(end - pc, sizeof(code));
	struct course course = { .is_unclear = is_prologue && size < end - pc };
	if (!process_memory_read(jvm->layout.memory, pc, code, size))
		return (struct course){ .is_unclear = true };
	struct operation operation;
	for (size_t at = 0, count = 0; at < size && (is_prologue || count < MAX_EPILOGUE);
	     at += operation.size, count++) {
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

static void measure_frame(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
			  struct code_site *site)
{
	const int64_t least = jvm->abi->has_link_register ? 0 : (int64_t)sizeof(uint64_t);
	int64_t size = blob->frame_size;
	if (pc <= blob->verified_entry || pc == blob->start) {
		size = least;
		site->has_record = false;
	} else if (!blob->frame_complete) {
		size = -1;
	} else if (pc < blob->frame_complete) {
		const struct course course = follow(jvm, pc, blob->frame_complete, true);
		size = course.is_unclear ? -1 : size + course.sp_change;
		site->has_record = !course.stores_fp;
	} else {
		const struct course course = follow(jvm, pc, blob->end, false);
		if (course.returns && !course.is_unclear) {
			size = least + course.sp_change;
			site->has_record = course.loads_fp;
		}
	}
	site->frame_size = size < least || size > blob->frame_size ? NO_ID : (uint32_t)size;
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
	if (!is_return && blob->frame_size)
		measure_frame(jvm, blob, pc, &site);
	site.addr = jvm->routines->all.data[blob->routine].start;
	if (blob->is_method) {
		site.addr += runtime_addr - blob->start;
		site.follows_call = jvm_describe_address(jvm, blob, runtime_addr);
	}
	site.follows_call = is_return && (site.follows_call || follows_call(jvm, blob, pc));
	if (index == NO_ID) {
		index = (uint32_t)jvm->sites.len;
		hashmap_put(&jvm->site_by_key, key, index);
		vec_push(&jvm->sites, site);
	}
	jvm->sites.data[index] = site;
	return &jvm->sites.data[index];
}
