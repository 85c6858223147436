#include "record/code/jit_arenas.h"

#include "libcommon/jit/cpython.h"
#include "record/sandbox/requests.h"

#define WINDOW_SIZE (16 * KIB)

enum {
	OVERLAP = 32, /* a trampoline can lie across a window's edge */
	MAX_FRUITLESS_SEARCHES = 4,
	MAX_SEARCHES = 4096,
	MAX_TRAMPOLINES = 1 << 16,
};

struct read_job {
	uint32_t pid;
	uint64_t runtime_addr;
	struct buffer bytes;
};

static void read_memory(void *argument)
{
	struct read_job *job = argument;
	job->bytes.len =
		request_memory(job->pid, job->runtime_addr, job->bytes.data, job->bytes.len);
}

void jit_arenas_search(struct jit_arenas *arenas, struct guard *guard,
		       const struct mapping *mapping, uint64_t runtime_addr)
{
	const size_t found = arenas->trampolines.symbols.len, searches = arenas->searched.len;
	if (searches >= (found ? MAX_SEARCHES : MAX_FRUITLESS_SEARCHES) || found > MAX_TRAMPOLINES)
		return;
	const uint64_t window = runtime_addr - runtime_addr % WINDOW_SIZE;
	const uint64_t start = MAX(mapping->start, window - MIN(window, OVERLAP));
	const uint64_t size = MIN(mapping->end - start, window - start + WINDOW_SIZE + OVERLAP);
	hashmap_put(&arenas->searched, hashmap_key(start, size), 0);
	if (arenas->searched.len == searches)
		return;
	struct read_job *job = xmalloc(sizeof(*job));
	*job = (struct read_job){ arenas->pid, .runtime_addr = start };
	buffer_extend(&job->bytes, size);
	if (!guard_run(guard, read_memory, job))
		return;
	cpython_find_trampolines(arch_of_host(), start, &job->bytes, &arenas->trampolines);
	buffer_deinit(&job->bytes);
	free(job);
}

void jit_arenas_deinit(struct jit_arenas *arenas)
{
	jit_symbols_deinit(&arenas->trampolines);
	hashmap_deinit(&arenas->searched);
}
