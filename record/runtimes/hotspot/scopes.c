/*
 * Inlined methods and lines. The compiler records a *scope* at each call and safepoint: the chain
 * of methods there, each with its place in the bytecode. An instruction in between counts for the
 * next record, as it does in the JVM's own tools.
 */
#include "record/runtimes/hotspot/jvm.h"

enum {
	SCOPE_HEAD_SIZE = 15, /* three compressed numbers */
	MAX_STORED_CODE = 1 << 18,
};

struct scope_record {
	int64_t end; /* of its instructions, from the blob's start */
	uint32_t scope;
};

static struct scope_record read_record(const struct hotspot_layout *layout,
				       const struct code_blob *blob, uint32_t index)
{
	const uint64_t addr = blob->records_addr + index * layout->items[HS_SIZE_OF_SITE];
	return (struct scope_record){ (int32_t)hotspot_int(layout, addr, HS_SITE_PC_OFFSET),
				      hotspot_int(layout, addr, HS_SITE_SCOPE_OFFSET) };
}

/* The first that ends after that offset; without a scope if there is none. */
static struct scope_record find_record(const struct hotspot_layout *layout,
				       const struct code_blob *blob, int64_t offset)
{
	uint32_t low = 0, high = blob->record_count;
	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;
		if (read_record(layout, blob, middle).end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < blob->record_count ? read_record(layout, blob, low)
					: (struct scope_record){ 0 };
}

/* Returns its depth, or 0 unless all of it makes sense. */
static uint32_t read_chain(struct jvm *jvm, const struct code_blob *blob, uint32_t scope,
			   struct source_line chain[JVM_MAX_INLINED])
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t method_addr = 0;
	uint32_t depth = 0;
	for (; scope && depth < JVM_MAX_INLINED; depth++) {
		uint8_t head[SCOPE_HEAD_SIZE];
		if (!process_memory_read(layout->memory, blob->scopes_addr + scope, head,
					 sizeof(head)))
			return 0;
		struct cursor in = cursor_make(head, sizeof(head));
		scope = hotspot_read_compressed(layout, &in);
		/* Both count from 1. */
		const uint32_t slot = hotspot_read_compressed(layout, &in) - 1;
		const uint32_t position = hotspot_read_compressed(layout, &in);
		method_addr = process_memory_word(layout->memory,
						  blob->metadata_addr + slot * sizeof(uint64_t));
		const struct java_method *method = jvm_find_method(jvm, method_addr);
		if (!method)
			return 0;
		const struct routine *routine = &jvm->routines->all.data[method->routine];
		chain[depth] =
			(struct source_line){ routine->name, routine->file,
					      jvm_line_at(jvm, method, position - (position > 0)) };
	}
	return !scope && method_addr == blob->method_addr ? depth : 0;
}

/* A prologue has no record of its own, and belongs to the method's first line. */
static uint32_t read_entry(struct jvm *jvm, const struct code_blob *blob, struct source_line *chain)
{
	const struct java_method *method = jvm_find_method(jvm, blob->method_addr);
	const struct routine *routine = &jvm->routines->all.data[blob->routine];
	*chain = (struct source_line){ routine->name, routine->file,
				       method ? jvm_line_at(jvm, method, 0) : 0 };
	return chain->line > 0;
}

static void add_place(struct jvm *jvm, const struct code_blob *blob, uint64_t offset, uint64_t size,
		      uint32_t scope)
{
	struct source_line chain[JVM_MAX_INLINED];
	const uint32_t depth = blob->start + offset < blob->frame_complete
				       ? read_entry(jvm, blob, chain)
				       : read_chain(jvm, blob, scope, chain);
	if (depth)
		routines_add_place(jvm->routines,
				   (struct routine_place){
					   jvm->routines->all.data[blob->routine].start + offset,
					   (uint32_t)size, depth, chain });
}

bool jvm_describe_address(struct jvm *jvm, const struct code_blob *blob, uint64_t runtime_addr)
{
	const int64_t offset = (int64_t)(runtime_addr - blob->start);
	if (blob->ended_ns)
		return false;
	const struct scope_record record = find_record(&jvm->layout, blob, offset);
	add_place(jvm, blob, (uint64_t)offset, 1, record.scope);
	return record.end == offset + 1;
}

void jvm_store_code(struct jvm *jvm, const struct code_blob *blob)
{
	const uint64_t size = blob->end - blob->start;
	if (blob->ended_ns || size > MAX_STORED_CODE)
		return;
	const uint32_t first_place = (uint32_t)jvm->routines->places.len;
	uint64_t done = blob->frame_complete ? MIN(blob->frame_complete - blob->start, size) : 0;
	if (done)
		add_place(jvm, blob, 0, done, 0);
	for (uint32_t i = 0; i < blob->record_count; i++) {
		const struct scope_record record = read_record(&jvm->layout, blob, i);
		if (record.end <= (int64_t)done || record.end > (int64_t)size)
			continue;
		add_place(jvm, blob, done, (uint64_t)record.end - done, record.scope);
		done = (uint64_t)record.end;
	}
	vec_resize(&jvm->bytes, size);
	if (process_memory_read(jvm->layout.memory, blob->start, jvm->bytes.data, size))
		routines_add_code(jvm->routines, blob->routine, jvm->bytes.data, first_place);
}
