#include "record/runtimes/hotspot/layout.h"

enum {
	OLDEST_MAJOR = 11,
	NEWEST_MAJOR = 25,
	FIRST_WITHOUT_ZEROS = 20, /* in compressed numbers */
	/* The rows of the two tables, as they have been in every version. */
	MEMBER_ROW_SIZE = 48,
	MEMBER_NAME = 8,
	MEMBER_IS_STATIC = 24,
	TYPE_ROW_SIZE = 40,
	ROW_VALUE = 32,
	MEMBER_ADDRESS = 40,
	MAX_ROWS = 4096,
	MAX_NAME = 64,
};

_Static_assert(HS_ITEM_COUNT <= 64, "each has a bit");

/* Without a member, it is the type's size. */
static const struct wanted {
	enum hotspot_item item;
	const char *type;
	const char *member;
} wanted[] = {
	{ HS_MAJOR_VERSION, "Abstract_VM_Version", "_vm_major_version" },
	{ HS_HEAPS, "CodeCache", "_heaps" },
	{ HS_ARRAY_LENGTH, "GenericGrowableArray", "_len" },
	{ HS_ARRAY_LENGTH, "GrowableArrayBase", "_len" },
	{ HS_ARRAY_DATA, "GrowableArray<int>", "_data" },
	{ HS_HEAP_MEMORY, "CodeHeap", "_memory" },
	{ HS_HEAP_SEGMENT_MAP, "CodeHeap", "_segmap" },
	{ HS_HEAP_SEGMENT_BITS, "CodeHeap", "_log2_segment_size" },
	{ HS_SPACE_LOW, "VirtualSpace", "_low" },
	{ HS_SPACE_LIMIT, "VirtualSpace", "_high_boundary" },
	{ HS_BLOCK_IS_USED, "HeapBlock::Header", "_used" },
	{ HS_SIZE_OF_BLOCK, "HeapBlock", "" },
	{ HS_INTERPRETER, "AbstractInterpreter", "_code" },
	{ HS_QUEUE_BUFFER, "StubQueue", "_stub_buffer" },
	{ HS_QUEUE_LIMIT, "StubQueue", "_buffer_limit" },
	{ HS_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address" },
	{ HS_BLOB_NAME, "CodeBlob", "_name" },
	{ HS_BLOB_SIZE, "CodeBlob", "_size" },
	{ HS_BLOB_FRAME_SIZE, "CodeBlob", "_frame_size" },
	{ HS_BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset" },
	{ HS_BLOB_DATA_OFFSET, "CodeBlob", "_data_offset" },
	{ HS_COMPILED_METHOD, "CompiledMethod", "_method" },
	{ HS_COMPILED_METHOD, "nmethod", "_method" },
	{ HS_COMPILE_ID, "nmethod", "_compile_id" },
	{ HS_ORIGINAL_PC_OFFSET, "nmethod", "_orig_pc_offset" },
	{ HS_SITES_OFFSET, "nmethod", "_scopes_pcs_offset" },
	{ HS_SITE_PC_OFFSET, "PcDesc", "_pc_offset" },
	{ HS_SITE_SCOPE_OFFSET, "PcDesc", "_scope_decode_offset" },
	{ HS_SIZE_OF_SITE, "PcDesc", "" },
	{ HS_METHOD_CONSTANT_PART, "Method", "_constMethod" },
	{ HS_METHOD_POOL, "ConstMethod", "_constants" },
	{ HS_METHOD_WORDS, "ConstMethod", "_constMethod_size" },
	{ HS_METHOD_FLAGS, "ConstMethod", "_flags" },
	{ HS_METHOD_FLAGS, "ConstMethod", "_flags._flags" },
	{ HS_METHOD_CODE_SIZE, "ConstMethod", "_code_size" },
	{ HS_METHOD_NAME_INDEX, "ConstMethod", "_name_index" },
	{ HS_SIZE_OF_METHOD, "ConstMethod", "" },
	{ HS_POOL_CLASS, "ConstantPool", "_pool_holder" },
	{ HS_SIZE_OF_POOL, "ConstantPool", "" },
	{ HS_CLASS_NAME, "Klass", "_name" },
	{ HS_SYMBOL_LENGTH, "Symbol", "_length" },
	{ HS_SYMBOL_BODY, "Symbol", "_body" },
	{ HS_BLOB_CODE_START, "CodeBlob", "_code_begin" },
	{ HS_BLOB_CODE_END, "CodeBlob", "_code_end" },
	{ HS_VERIFIED_ENTRY, "nmethod", "_verified_entry_point" },
	{ HS_DEOPT_HANDLER, "CompiledMethod", "_deopt_handler_begin" },
	{ HS_DEOPT_HANDLE_HANDLER, "CompiledMethod", "_deopt_mh_handler_begin" },
	{ HS_SCOPES, "CompiledMethod", "_scopes_data_begin" },
	{ HS_METADATA_OFFSET, "nmethod", "_metadata_offset" },
	{ HS_SITES_END_OFFSET, "nmethod", "_dependencies_offset" },
	{ HS_BLOB_CODE_OFFSET, "CodeBlob", "_code_offset" },
	{ HS_VERIFIED_ENTRY_OFFSET, "nmethod", "_verified_entry_offset" },
	{ HS_DEOPT_HANDLER_OFFSET, "nmethod", "_deopt_handler_offset" },
	{ HS_DEOPT_HANDLE_HANDLER_OFFSET, "nmethod", "_deopt_mh_handler_offset" },
	{ HS_IMMUTABLE_DATA, "nmethod", "_immutable_data" },
	{ HS_SCOPES_OFFSET, "nmethod", "_scopes_data_offset" },
	{ HS_MUTABLE_DATA, "CodeBlob", "_mutable_data" },
	{ HS_RELOCATION_SIZE, "CodeBlob", "_relocation_size" },
	{ HS_POOL_FILE_INDEX, "ConstantPool", "_source_file_name_index" },
	{ HS_CLASS_FILE_INDEX, "InstanceKlass", "_source_file_name_index" },
	{ HS_COUNTERS, "PerfMemory", "_prologue" },
	{ HS_COUNTERS_FIRST, "PerfDataPrologue", "entry_offset" },
	{ HS_COUNTERS_COUNT, "PerfDataPrologue", "num_entries" },
	{ HS_COUNTER_SIZE, "PerfDataEntry", "entry_length" },
	{ HS_COUNTER_NAME, "PerfDataEntry", "name_offset" },
	{ HS_COUNTER_DATA, "PerfDataEntry", "data_offset" },
};

static void read_table(struct hotspot_layout *layout, uint64_t row, bool has_members)
{
	struct process_memory *memory = layout->memory;
	for (size_t count = 0; count < MAX_ROWS && process_memory_word(memory, row); count++) {
		char type[MAX_NAME], member[MAX_NAME] = "";
		process_memory_string(memory, process_memory_word(memory, row), type, sizeof(type));
		for (const struct wanted *it = wanted; it < wanted + ARRAY_SIZE(wanted); it++) {
			if (has_members == !*it->member || strcmp(it->type, type) != 0)
				continue;
			if (has_members && !*member)
				process_memory_string(
					memory, process_memory_word(memory, row + MEMBER_NAME),
					member, sizeof(member));
			if (strcmp(it->member, member) != 0)
				continue;
			const bool is_static =
				has_members &&
				process_memory_number(memory, row + MEMBER_IS_STATIC, 4);
			layout->items[it->item] = process_memory_word(
				memory, row + (is_static ? MEMBER_ADDRESS : ROW_VALUE));
			layout->found |= UINT64_C(1) << it->item;
		}
		row += has_members ? MEMBER_ROW_SIZE : TYPE_ROW_SIZE;
	}
}

static bool has_all(const struct hotspot_layout *layout, enum hotspot_item first,
		    enum hotspot_item end)
{
	for (; first < end; first++)
		if (!hotspot_has(layout, first))
			return false;
	return true;
}

static void read_heaps(struct hotspot_layout *layout)
{
	const uint64_t array = hotspot_pointer(layout, 0, HS_HEAPS);
	const uint64_t data = hotspot_pointer(layout, array, HS_ARRAY_DATA);
	const uint32_t count = hotspot_int(layout, array, HS_ARRAY_LENGTH);
	layout->heap_count = MIN(count, (uint32_t)HOTSPOT_MAX_HEAPS);
	for (size_t i = 0; i < layout->heap_count; i++) {
		const uint64_t heap = process_memory_word(layout->memory, data + i * sizeof(heap));
		const uint64_t space = heap + layout->items[HS_HEAP_MEMORY];
		layout->heaps[i] = (struct code_heap){
			hotspot_pointer(layout, space, HS_SPACE_LOW),
			hotspot_pointer(layout, space, HS_SPACE_LIMIT),
			hotspot_pointer(layout, heap + layout->items[HS_HEAP_SEGMENT_MAP],
					HS_SPACE_LOW),
			hotspot_int(layout, heap, HS_HEAP_SEGMENT_BITS) % 32,
		};
	}
}

/* 0 under -XX:-UsePerfData. */
static uint64_t find_counter(const struct hotspot_layout *layout, const char *name)
{
	const uint64_t head = has_all(layout, HS_COUNTERS, HS_ITEM_COUNT)
				      ? hotspot_pointer(layout, 0, HS_COUNTERS)
				      : 0;
	const uint32_t count = head ? hotspot_int(layout, head, HS_COUNTERS_COUNT) : 0;
	uint64_t entry = head + hotspot_int(layout, head, HS_COUNTERS_FIRST);
	for (uint32_t i = 0; i < count && i < MAX_ROWS; i++) {
		char found[MAX_NAME];
		process_memory_string(layout->memory,
				      entry + hotspot_int(layout, entry, HS_COUNTER_NAME), found,
				      sizeof(found));
		if (strcmp(found, name) == 0)
			return entry + hotspot_int(layout, entry, HS_COUNTER_DATA);
		entry += hotspot_int(layout, entry, HS_COUNTER_SIZE);
	}
	return 0;
}

enum hotspot_readiness hotspot_layout_read(struct hotspot_layout *layout, uint64_t structs_addr,
					   uint64_t types_addr)
{
	if (!layout->major) {
		read_table(layout, process_memory_word(layout->memory, structs_addr), true);
		read_table(layout, process_memory_word(layout->memory, types_addr), false);
	}
	layout->has_tables_apart = has_all(layout, HS_BLOB_CODE_OFFSET, HS_POOL_FILE_INDEX);
	if (!has_all(layout, 0, HS_BLOB_CODE_START) ||
	    !(layout->has_tables_apart || has_all(layout, HS_BLOB_CODE_START, HS_BLOB_CODE_OFFSET)))
		return layout->found && !process_memory_is_closed(layout->memory)
			       ? HOTSPOT_UNSUPPORTED
			       : HOTSPOT_STARTING;
	layout->major = hotspot_int(layout, 0, HS_MAJOR_VERSION);
	if (layout->major && (layout->major < OLDEST_MAJOR || layout->major > NEWEST_MAJOR ||
			      !layout->items[HS_SIZE_OF_SITE]))
		return HOTSPOT_UNSUPPORTED;
	const uint64_t queue = hotspot_pointer(layout, 0, HS_INTERPRETER);
	layout->interpreter_start = hotspot_pointer(layout, queue, HS_QUEUE_BUFFER);
	layout->interpreter_size = hotspot_int(layout, queue, HS_QUEUE_LIMIT);
	layout->call_stub_return = hotspot_pointer(layout, 0, HS_CALL_STUB_RETURN);
	read_heaps(layout);
	layout->compile_counter = find_counter(layout, "sun.ci.totalCompiles");
	layout->load_counter = find_counter(layout, "java.cls.loadedClasses");
	layout->unload_counter = find_counter(layout, "java.cls.unloadedClasses");
	return layout->major && layout->interpreter_size && layout->call_stub_return &&
			       layout->heap_count
		       ? HOTSPOT_READY
		       : HOTSPOT_STARTING;
}

const struct code_heap *hotspot_find_heap(const struct hotspot_layout *layout,
					  uint64_t runtime_addr)
{
	for (const struct code_heap *heap = layout->heaps;
	     heap < layout->heaps + layout->heap_count; heap++)
		if (runtime_addr >= heap->start && runtime_addr < heap->end)
			return heap;
	return NULL;
}

/* Up to five bytes, each worth 64 times the one before. One below 192 is the last. */
uint32_t hotspot_read_compressed(const struct hotspot_layout *layout, struct cursor *in)
{
	const uint32_t least = layout->major >= FIRST_WITHOUT_ZEROS;
	uint32_t value = 0;
	for (uint32_t shift = 0, byte = UINT8_MAX; byte >= 192 && shift <= 24; shift += 6)
		value += ((byte = cursor_u8(in)) - least) << shift;
	return value;
}
