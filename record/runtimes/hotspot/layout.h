/*
 * Where one HotSpot JVM keeps things. It exports tables of its own structures for debuggers, so the
 * offsets are read from the process. The functions here are work, as process_memory.h defines that.
 */
#pragma once

#include "libcommon/base/cursor.h"
#include "record/runtimes/process_memory.h"

/* Offsets of members, addresses of static ones, and sizes of types. */
enum hotspot_item {
	HS_MAJOR_VERSION,
	HS_HEAPS,
	HS_ARRAY_LENGTH,
	HS_ARRAY_DATA,
	HS_HEAP_MEMORY,
	HS_HEAP_SEGMENT_MAP,
	HS_HEAP_SEGMENT_BITS,
	HS_SPACE_LOW,
	HS_SPACE_LIMIT,
	HS_BLOCK_IS_USED,
	HS_SIZE_OF_BLOCK,
	HS_INTERPRETER,
	HS_QUEUE_BUFFER,
	HS_QUEUE_LIMIT,
	HS_CALL_STUB_RETURN,
	HS_BLOB_NAME,
	HS_BLOB_SIZE,
	HS_BLOB_FRAME_SIZE,
	HS_BLOB_FRAME_COMPLETE,
	HS_BLOB_DATA_OFFSET,
	HS_COMPILED_METHOD,
	HS_COMPILE_ID,
	HS_ORIGINAL_PC_OFFSET,
	HS_SITES_OFFSET,
	HS_SITE_PC_OFFSET,
	HS_SITE_SCOPE_OFFSET,
	HS_SIZE_OF_SITE,
	HS_METHOD_CONSTANT_PART,
	HS_METHOD_POOL,
	HS_METHOD_WORDS,
	HS_METHOD_FLAGS,
	HS_METHOD_CODE_SIZE,
	HS_METHOD_NAME_INDEX,
	HS_SIZE_OF_METHOD,
	HS_POOL_CLASS,
	HS_SIZE_OF_POOL,
	HS_CLASS_NAME,
	HS_SYMBOL_LENGTH,
	HS_SYMBOL_BODY,

	/* Up to 21, compiled code has its tables within itself. */
	HS_BLOB_CODE_START,
	HS_BLOB_CODE_END,
	HS_VERIFIED_ENTRY,
	HS_DEOPT_HANDLER,
	HS_DEOPT_HANDLE_HANDLER,
	HS_SCOPES,
	HS_METADATA_OFFSET,
	HS_SITES_END_OFFSET,

	/* In 25 they lie apart. */
	HS_BLOB_CODE_OFFSET,
	HS_VERIFIED_ENTRY_OFFSET,
	HS_DEOPT_HANDLER_OFFSET,
	HS_DEOPT_HANDLE_HANDLER_OFFSET,
	HS_IMMUTABLE_DATA,
	HS_SCOPES_OFFSET,
	HS_MUTABLE_DATA,
	HS_RELOCATION_SIZE,

	/* It can do without these. */
	HS_POOL_FILE_INDEX,
	HS_CLASS_FILE_INDEX,
	HS_COUNTERS,
	HS_COUNTERS_FIRST,
	HS_COUNTERS_COUNT,
	HS_COUNTER_SIZE,
	HS_COUNTER_NAME,
	HS_COUNTER_DATA,
	HS_ITEM_COUNT,
};

enum {
	HOTSPOT_MAX_HEAPS = 4
};

struct hotspot_layout {
	struct process_memory *memory;
	uint64_t items[HS_ITEM_COUNT];
	uint64_t found; /* a bit for each */
	uint32_t major;
	bool has_tables_apart;
	struct code_heap {
		uint64_t start;
		uint64_t end;
		uint64_t segment_map;
		uint32_t segment_bits;
	} heaps[HOTSPOT_MAX_HEAPS];
	uint32_t heap_count;
	uint64_t interpreter_start;
	uint64_t interpreter_size;
	uint64_t call_stub_return; /* where Java code returns to the JVM's own */
	/* The addresses of its counts of classes and of compilations, or 0. */
	uint64_t load_counter, unload_counter, compile_counter;
};

enum hotspot_readiness {
	HOTSPOT_STARTING,
	HOTSPOT_READY,
	HOTSPOT_UNSUPPORTED,
};

/* Set layout->memory first. The addresses are those of gHotSpotVMStructs and gHotSpotVMTypes. */
enum hotspot_readiness hotspot_layout_read(struct hotspot_layout *layout, uint64_t structs_addr,
					   uint64_t types_addr);
/* Or NULL. */
const struct code_heap *hotspot_find_heap(const struct hotspot_layout *layout,
					  uint64_t runtime_addr);
/* A number as HotSpot compresses it. */
uint32_t hotspot_read_compressed(const struct hotspot_layout *layout, struct cursor *in);

static inline bool hotspot_has(const struct hotspot_layout *layout, enum hotspot_item item)
{
	return layout->found >> item & 1;
}

/* A member of that size, of the structure at `base`; or 0. For a static member, `base` is 0. */
static inline uint64_t hotspot_member(const struct hotspot_layout *layout, uint64_t base,
				      enum hotspot_item item, size_t size)
{
	return process_memory_number(layout->memory, base + layout->items[item], size);
}

static inline uint64_t hotspot_pointer(const struct hotspot_layout *layout, uint64_t base,
				       enum hotspot_item item)
{
	return hotspot_member(layout, base, item, sizeof(uint64_t));
}

static inline uint32_t hotspot_int(const struct hotspot_layout *layout, uint64_t base,
				   enum hotspot_item item)
{
	return (uint32_t)hotspot_member(layout, base, item, sizeof(uint32_t));
}

static inline uint16_t hotspot_short(const struct hotspot_layout *layout, uint64_t base,
				     enum hotspot_item item)
{
	return (uint16_t)hotspot_member(layout, base, item, sizeof(uint16_t));
}
