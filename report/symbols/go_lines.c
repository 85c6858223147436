#include "report/symbols/go_lines.h"

#include "libcommon/base/strpool.h"
#include "libcommon/elf/gopclntab.h"

#define MAX_NESTING 512

struct step {
	uint32_t end; /* from the function's start */
	int32_t value;
};

typedef VEC(struct step) step_vec;

struct go_lines {
	struct binary *binary;
	struct go_table table;
	/* The function last asked about, since annotation asks about each of its instructions. */
	struct go_function function;
	step_vec files, lines, calls;
	struct strpool paths;
	VEC(struct source_line) chain;
};

struct inlined_call {
	const char *callee;
	uint32_t site; /* an instruction that has the call's own line, from the function's start */
};

struct go_lines *go_lines_open(struct binary *binary)
{
	struct go_lines *lines = xcalloc(1, sizeof(*lines));
	lines->binary = binary;
	if (!binary || !go_table_read(binary, &lines->table))
		go_lines_destroy(TAKE(lines));
	return lines;
}

void go_lines_destroy(struct go_lines *lines)
{
	if (!lines)
		return;
	go_table_deinit(&lines->table);
	vec_deinit(&lines->files);
	vec_deinit(&lines->lines);
	vec_deinit(&lines->calls);
	strpool_deinit(&lines->paths);
	vec_deinit(&lines->chain);
	free(lines);
}

static void decode(const struct go_lines *lines, uint32_t series, step_vec *steps)
{
	steps->len = 0;
	struct go_run run = go_run_begin(&lines->table, &lines->function, series);
	while (go_run_next(&run))
		vec_push(steps, (struct step){ run.end, run.value });
}

static bool enter_function(struct go_lines *lines, uint64_t elf_vaddr)
{
	if (elf_vaddr - lines->function.start < lines->function.size)
		return true;
	struct go_function function;
	if (!go_table_find(&lines->table, elf_vaddr, &function))
		return false;
	lines->function = function;
	decode(lines, function.files, &lines->files);
	decode(lines, function.lines, &lines->lines);
	decode(lines, function.inlined_calls, &lines->calls);
	return true;
}

/* -1 where the series says nothing. */
static int32_t value_at(const step_vec *steps, uint32_t offset)
{
	const size_t index = vec_upper_bound(steps, end, offset);
	return index < steps->len ? steps->data[index].value : -1;
}

static bool read_call(const struct go_lines *lines, uint32_t index, struct inlined_call *ret)
{
	const struct go_table *table = &lines->table;
	uint32_t words[5];
	const size_t count = table->is_before_1_20 ? 5 : 4, name = table->is_before_1_20 ? 3 : 1;
	const size_t size = count * sizeof(*words);
	if (!table->inline_trees_vaddr || lines->function.inline_tree == UINT32_MAX ||
	    !binary_read(lines->binary,
			 table->inline_trees_vaddr + lines->function.inline_tree + index * size,
			 words, size))
		return false;
	*ret = (struct inlined_call){ go_table_name(table, words[name]), words[name + 1] };
	return *ret->callee && ret->site < lines->function.size;
}

size_t go_lines_find(struct go_lines *lines, uint64_t elf_vaddr,
		     const struct source_line **ret_chain)
{
	if (!enter_function(lines, elf_vaddr))
		return 0;
	lines->chain.len = 0;
	struct inlined_call call = { .site = (uint32_t)(elf_vaddr - lines->function.start) };
	while (lines->chain.len < MAX_NESTING) {
		const int32_t line = value_at(&lines->lines, call.site);
		const int32_t index = value_at(&lines->calls, call.site);
		const char *file = go_table_file(&lines->table, &lines->function,
						 value_at(&lines->files, call.site));
		/* Without its call, an inlined line would be taken for the function's own. */
		if (line < 0 || (index >= 0 && !read_call(lines, (uint32_t)index, &call)))
			return 0;
		strpool_add(&lines->paths, file);
		vec_push(&lines->chain, (struct source_line){ index < 0 ? "" : call.callee, file,
							      (uint32_t)line });
		if (index < 0) {
			*ret_chain = lines->chain.data;
			return lines->chain.len;
		}
	}
	return 0;
}

bool go_lines_name_source(const struct go_lines *lines, const char *path)
{
	return strpool_find(&lines->paths, path) != NO_ID;
}
