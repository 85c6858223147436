#include "record/runtimes/python/build.h"

#include "libcommon/base/text.h"
#include "record/code/user_binary.h"
#include "record/runtimes/runtime.h"

enum {
	RELEASE_CANDIDATE = 0xc,
	MAX_EVALUATOR_SIZE = 1 << 20,
	/* Bytes that merely look like a jump do not lead this often to one function. */
	LEAST_COLD_JUMPS = 16,
};

static struct cursor read_code(struct object *object, uint64_t elf_vaddr, uint64_t size,
			       struct buffer *bytes)
{
	struct code_range range = { elf_vaddr, size };
	user_binary_read(object->binary, &range, 1, bytes);
	return cursor_make(bytes->data, range.size);
}

/* Before 3.11, only the functions that each version added tell. 0 for another version. */
static uint32_t find_minor(struct object *object)
{
	const struct symbol *symbol = runtime_find_symbol(object, "Py_Version");
	if (!symbol)
		return runtime_find_symbol(object, "PyAIter_Check")   ? 10
		       : runtime_find_symbol(object, "PyCMethod_New") ? 9
								      : 0;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct cursor in = read_code(object, symbol->start, sizeof(uint32_t), &bytes);
	const uint32_t version = cursor_u32(&in);
	return version >> 24 == 3 && (version >> 4 & 15) >= RELEASE_CANDIDATE ? version >> 16 & 255
									      : 0;
}

static void add_range(struct python_build *build, const struct object *object, uint64_t elf_vaddr,
		      uint64_t size, bool is_handler)
{
	uint64_t offset;
	if (segments_to_offset(object->info.segments, object->info.segment_count, elf_vaddr,
			       &offset))
		vec_push(&build->ranges,
			 (struct python_range){ offset, offset + size, is_handler });
}

/* In a stripped binary, it is the function that the evaluator's conditional jumps lead to. */
static void add_nameless_cold_part(struct python_build *build, struct object *object,
				   struct symbol evaluator)
{
	struct unwind_table *table = user_binary_table(object->binary);
	if (!table || object->info.arch != ARCH_X86_64 || evaluator.size > MAX_EVALUATOR_SIZE)
		return;
	AUTO_BUFFER struct buffer bytes = { 0 };
	CLEANUP(hashmap_deinit) struct hashmap jumps_by_start = { 0 };
	for (struct cursor in = read_code(object, evaluator.start, evaluator.size, &bytes);
	     cursor_left(&in);) {
		struct cursor jump = in;
		cursor_u8(&in);
		if ((cursor_u16(&jump) & 0xf0ff) != 0x800f)
			continue;
		const int32_t distance = (int32_t)cursor_u32(&jump);
		const uint64_t target = evaluator.start + jump.pos + (uint64_t)(int64_t)distance;
		uint64_t start, size;
		if (target - evaluator.start < evaluator.size ||
		    !unwind_table_find_function(table, target, &start, &size) || target == start)
			continue;
		const uint32_t jumps = hashmap_intern(&jumps_by_start, start, 0) + 1;
		hashmap_put(&jumps_by_start, start, jumps);
		if (jumps == LEAST_COLD_JUMPS) {
			add_range(build, object, start, size, false);
			return;
		}
	}
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct python_range *)a)->start,
		       ((const struct python_range *)b)->start);
}

static void find_ranges(struct python_build *build, struct object *object)
{
	struct symbol evaluator = { 0 };
	bool has_cold_part = false;
	const struct symtab *symtab = user_binary_symbols(object->binary);
	vec_for_each(symbol, &symtab->symbols) {
		const bool is_handler = text_starts_with(symbol->name, "_TAIL_CALL_");
		if (!is_handler && !text_starts_with(symbol->name, PYTHON_EVALUATOR))
			continue;
		add_range(build, object, symbol->start, symbol->size, is_handler);
		has_cold_part |= symtab_cold_parent_length(symbol->name) > 0;
		if (strcmp(symbol->name, PYTHON_EVALUATOR) == 0)
			evaluator = *symbol;
	}
	if (!has_cold_part)
		add_nameless_cold_part(build, object, evaluator);
	vec_sort(&build->ranges, compare_ranges);
}

const char *python_build_init(struct python_build *build, struct object *object)
{
	*build = (struct python_build){ .serial = object->serial };
	const struct python_layout *layout = python_layout_find(find_minor(object));
	if (!layout)
		return "another version";
	if (object->info.arch != arch_of_host())
		return "a 32-bit build";
	if (runtime_find_symbol(object, "_Py_DecRefShared"))
		return "a free-threaded build";
	if (layout->minor < 13 && runtime_find_symbol(object, "_Py_ForgetReference"))
		return "a build that traces references";
	build->layout = layout;
	find_ranges(build, object);
	return NULL;
}

void python_build_deinit(struct python_build *build)
{
	vec_deinit(&build->ranges);
}

enum python_role python_build_role(const struct python_build *build, const struct raw_frame *frame)
{
	if (frame->object != build->serial)
		return PYTHON_FOREIGN;
	const uint64_t offset = frame->offset - frame->is_return;
	const size_t after = vec_upper_bound(&build->ranges, start, offset);
	if (!after || offset >= build->ranges.data[after - 1].end)
		return PYTHON_HELPER;
	return build->ranges.data[after - 1].is_handler ? PYTHON_HANDLER : PYTHON_EVALUATOR_FRAME;
}
