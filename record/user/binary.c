#include "record/user/binary.h"

/* A job holds its own copy of all that it writes, in case it is abandoned. */
struct job {
	struct binary *elf;
	struct object_info info;
	struct unwind_table *table;
	struct symtab symtab;
	struct error *error;
	VEC(struct code_range) ranges;
	struct buffer bytes;
};

static void describe(void *argument)
{
	struct job *job = argument;
	binary_describe(job->elf, &job->info);
}

static void load_table(void *argument)
{
	struct job *job = argument;
	job->table = unwind_table_load(job->elf);
}

static void load_symbols(void *argument)
{
	struct job *job = argument;
	job->error = binary_read_symbols(job->elf, &job->symtab);
	symtab_freeze(&job->symtab);
}

static void read_ranges(void *argument)
{
	struct job *job = argument;
	vec_for_each(range, &job->ranges) {
		if (!binary_read(job->elf, range->elf_vaddr,
				 buffer_extend(&job->bytes, range->size), range->size)) {
			job->bytes.len -= range->size;
			range->size = 0;
		}
	}
}

static void set_failure(struct user_binary *binary, const char *why)
{
	binary->failure = binary->failure ?: xstrdup(why);
}

/* Runs a copy of *job, and copies the results back. On failure the copy's memory is given up. */
static bool run(struct user_binary *binary, void (*work)(void *), struct job *job)
{
	struct job *own = xmemdup(job, sizeof(*job));
	own->elf = binary->elf;
	if (!guard_run(binary->guard, work, own)) {
		binary->elf = NULL;
		set_failure(binary, "its file system stopped answering");
		*job = (struct job){ 0 };
		return false;
	}
	*job = *own;
	free(own);
	return true;
}

struct user_binary *user_binary_create(struct binary *elf, struct guard *guard,
				       struct object_info *info)
{
	struct user_binary *binary = xmalloc(sizeof(*binary));
	*binary = (struct user_binary){ .elf = elf, .guard = guard };
	struct job job = { .info = *info };
	if (run(binary, describe, &job))
		*info = job.info;
	else
		user_binary_destroy(TAKE(binary));
	return binary;
}

void user_binary_shrink(struct user_binary *binary)
{
	if (binary->table)
		unwind_table_destroy(TAKE(binary->table));
	symtab_deinit(&binary->symtab);
	binary->tried_table = binary->tried_symbols = false;
}

void user_binary_destroy(struct user_binary *binary)
{
	if (!binary)
		return;
	user_binary_shrink(binary);
	binary_destroy(binary->elf);
	free(binary->failure);
	free(binary);
}

struct unwind_table *user_binary_table(struct user_binary *binary)
{
	if (UNLIKELY(!binary->tried_table) && binary->elf) {
		struct job job = { 0 };
		binary->tried_table = run(binary, load_table, &job);
		binary->table = job.table;
	}
	return binary->table;
}

const struct symtab *user_binary_symbols(struct user_binary *binary)
{
	if (!binary->tried_symbols && binary->elf) {
		struct job job = { 0 };
		binary->tried_symbols = run(binary, load_symbols, &job);
		binary->symtab = job.symtab;
		if (job.error)
			set_failure(binary, job.error->message);
		error_destroy(job.error);
	}
	return &binary->symtab;
}

void user_binary_read(struct user_binary *binary, struct code_range *ranges, size_t count,
		      struct buffer *out)
{
	struct job job = { .bytes = { out->data, 0, out->cap } };
	for (size_t i = 0; i < count; i++)
		vec_push(&job.ranges, ranges[i]);
	const bool done = binary->elf && run(binary, read_ranges, &job);
	for (size_t i = 0; i < count; i++) {
		ranges[i].size = done ? job.ranges.data[i].size : 0;
		if (!ranges[i].size)
			set_failure(binary, "it has changed, or is shorter than its headers say");
	}
	vec_deinit(&job.ranges);
	*out = job.bytes;
}

size_t user_binary_memory(const struct user_binary *binary)
{
	return (binary->table ? unwind_table_memory(binary->table) : 0) +
	       binary->symtab.symbols.cap * sizeof(struct symbol) + binary->symtab.names.total_size;
}
