#include "record/code/user_binary.h"

#include "libcommon/unwind/extents.h"

/* Each read costs two switches of thread, so the unwinder's small ones are served from larger. */
#define WINDOW_SIZE (16 * KIB)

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
	extents_measure(job->elf, &job->symtab);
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
	if (!run(binary, describe, &job)) {
		user_binary_destroy(binary);
		return NULL;
	}
	*info = job.info;
	binary->segments = info->segments;
	binary->segment_count = info->segment_count;
	return binary;
}

void user_binary_shrink(struct user_binary *binary)
{
	if (binary->table)
		unwind_table_destroy(TAKE(binary->table));
	symtab_deinit(&binary->symtab);
	buffer_deinit(&binary->window);
	binary->tried_table = binary->tried_symbols = false;
}

void user_binary_destroy(struct user_binary *binary)
{
	if (!binary)
		return;
	user_binary_shrink(binary);
	binary_destroy(binary->elf);
	vec_deinit(&binary->analysed);
	hashmap_deinit(&binary->analysed_by_addr);
	free(binary->failure);
	free(binary);
}

static void move_window(struct user_binary *binary, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct segment *segment = &binary->segments[i];
		const uint64_t within = elf_vaddr - segment->elf_vaddr;
		if (!segment->executable || within >= segment->file_size)
			continue;
		const uint64_t start = within - within % WINDOW_SIZE;
		struct code_range range = { segment->elf_vaddr + start,
					    MIN(WINDOW_SIZE, segment->file_size - start) };
		binary->window_vaddr = range.elf_vaddr;
		user_binary_read(binary, &range, 1, &binary->window);
		return;
	}
}

static bool window_holds(const struct user_binary *binary, uint64_t elf_vaddr, size_t size)
{
	const uint64_t within = elf_vaddr - binary->window_vaddr;
	return within < binary->window.len && size <= binary->window.len - within;
}

static bool read_for_unwinder(void *context, uint64_t elf_vaddr, uint8_t *out, size_t size)
{
	struct user_binary *binary = context;
	if (!window_holds(binary, elf_vaddr, size))
		move_window(binary, elf_vaddr);
	if (!window_holds(binary, elf_vaddr, size))
		return false;
	memcpy(out, binary->window.data + (elf_vaddr - binary->window_vaddr), size);
	const size_t count = binary->analysed.len;
	if (hashmap_intern(&binary->analysed_by_addr, elf_vaddr, (uint32_t)count) == count)
		vec_push(&binary->analysed, (struct code_range){ elf_vaddr, size });
	return true;
}

struct unwind_table *user_binary_table(struct user_binary *binary)
{
	if (UNLIKELY(!binary->tried_table) && binary->elf) {
		struct job job = { 0 };
		binary->tried_table = run(binary, load_table, &job);
		binary->table = job.table;
		if (binary->table)
			unwind_table_set_code(binary->table,
					      (struct code_reader){ read_for_unwinder, binary });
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
	return (binary->table ? unwind_table_memory(binary->table) : 0) + binary->window.cap +
	       binary->symtab.symbols.cap * sizeof(struct symbol) + binary->symtab.names.total_size;
}
