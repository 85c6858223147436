#include "record/runtimes/process_memory.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/file.h"
#include "record/host/machine.h"
#include "record/sandbox/requests.h"

#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

enum {
	LINE_SIZE = 1024,
	LINE_COUNT = 61,
	/* Larger reads pass the cache by, in pieces of this size. */
	PIECE_SIZE = 16 * 1024,
};

struct cache {
	struct line {
		uint64_t addr;
		uint64_t epoch_ns;
		bool is_readable;
		uint8_t bytes[LINE_SIZE];
	} lines[LINE_COUNT];
	uint8_t piece[PIECE_SIZE];
};

struct process_memory {
	struct guard *guard;
	uint32_t pid;
	int fd;
	bool is_closed;
	bool was_refused;
	uint64_t epoch_ns;
	struct cache *cache;

	void (*work)(void *context);
	void *context;
	bool may_block;
	/* Guarded work holds it, except while it blocks. After that it may find itself abandoned.
	 */
	pthread_mutex_t lock;
	bool is_abandoned;
	sigjmp_buf on_miss;
	sigjmp_buf on_abandonment;
};

struct process_memory *process_memory_create(struct guard *guard, uint32_t pid)
{
	struct process_memory *memory = xmalloc(sizeof(*memory));
	*memory = (struct process_memory){ guard, pid, -1, .epoch_ns = 1,
					   .lock = PTHREAD_MUTEX_INITIALIZER };
	return memory;
}

struct process_memory *process_memory_of_file(int fd)
{
	struct process_memory *memory = process_memory_create(NULL, 0);
	memory->fd = fd;
	return memory;
}

void process_memory_destroy(struct process_memory *memory)
{
	if (!memory || memory->is_abandoned)
		return;
	file_close(&memory->fd);
	free(memory->cache);
	free(memory);
}

uint64_t process_memory_renew(struct process_memory *memory, uint64_t sample_ns)
{
	if (sample_ns >= memory->epoch_ns)
		memory->epoch_ns = MAX(machine_now_ns(), sample_ns + 1);
	return memory->epoch_ns;
}

void process_memory_rest(struct process_memory *memory, uint64_t before_ns)
{
	if (memory->epoch_ns >= before_ns || memory->is_abandoned)
		return;
	file_close(&memory->fd);
	free(TAKE(memory->cache));
}

bool process_memory_is_closed(const struct process_memory *memory)
{
	return memory->is_closed;
}

bool process_memory_was_refused(const struct process_memory *memory)
{
	return memory->was_refused;
}

static void run_blocking(void *job)
{
	struct process_memory *memory = job;
	pthread_mutex_lock(&memory->lock);
	if (!memory->is_abandoned) {
		memory->may_block = true;
		if (!sigsetjmp(memory->on_abandonment, 0))
			memory->work(memory->context);
	}
	pthread_mutex_unlock(&memory->lock);
}

void process_memory_run(struct process_memory *memory, void (*work)(void *context), void *context)
{
	memory->may_block = false;
	if (!sigsetjmp(memory->on_miss, 0)) {
		work(context);
		return;
	}
	memory->work = work;
	memory->context = context;
	memory->cache = memory->cache ?: xcalloc(1, sizeof(*memory->cache));
	if (!memory->guard) {
		run_blocking(memory);
	} else if (!guard_run(memory->guard, run_blocking, memory)) {
		pthread_mutex_lock(&memory->lock);
		memory->is_abandoned = memory->is_closed = true;
		pthread_mutex_unlock(&memory->lock);
		work(context);
	}
}

/* Into the cache's piece. */
static bool fetch(struct process_memory *memory, uint64_t runtime_addr, size_t size)
{
	if (memory->is_closed || runtime_addr >> 63)
		return false;
	if (!memory->may_block)
		siglongjmp(memory->on_miss, 1);
	pthread_mutex_unlock(&memory->lock);
	const int fd = memory->fd < 0 ? request_open_memory(memory->pid) : memory->fd;
	const ssize_t got = fd < 0 ? 0 : pread(fd, memory->cache->piece, size, (off_t)runtime_addr);
	pthread_mutex_lock(&memory->lock);
	if (memory->is_abandoned)
		siglongjmp(memory->on_abandonment, 1);
	memory->fd = fd;
	memory->was_refused = fd < 0;
	memory->is_closed = !got && memory->guard;
	return got == (ssize_t)size;
}

/* NULL if it cannot be read. */
static const uint8_t *find_line(struct process_memory *memory, uint64_t addr)
{
	const size_t slot = addr / LINE_SIZE % LINE_COUNT;
	struct line *line = memory->cache ? &memory->cache->lines[slot] : NULL;
	if (line && line->addr == addr && line->epoch_ns == memory->epoch_ns)
		return line->is_readable ? line->bytes : NULL;
	const bool is_readable = fetch(memory, addr, LINE_SIZE);
	if (!line)
		return NULL;
	line->addr = addr;
	line->epoch_ns = memory->epoch_ns;
	line->is_readable = is_readable;
	return is_readable ? memcpy(line->bytes, memory->cache->piece, LINE_SIZE) : NULL;
}

bool process_memory_read(struct process_memory *memory, uint64_t runtime_addr, void *out,
			 size_t size)
{
	const bool is_large = size > LINE_SIZE;
	for (size_t done = 0, part; done < size; done += part) {
		const uint64_t addr = runtime_addr + done;
		const size_t skipped = is_large ? 0 : addr % LINE_SIZE;
		part = MIN(size - done, is_large ? PIECE_SIZE : LINE_SIZE - skipped);
		const uint8_t *bytes = !is_large ? find_line(memory, addr - skipped)
				       : fetch(memory, addr, part) ? memory->cache->piece
								   : NULL;
		if (!bytes)
			return false;
		memcpy((uint8_t *)out + done, bytes + skipped, part);
	}
	return true;
}

bool process_memory_read_anew(struct process_memory *memory, uint64_t runtime_addr, uint64_t *ret)
{
	if (!fetch(memory, runtime_addr, sizeof(*ret)))
		return false;
	memcpy(ret, memory->cache->piece, sizeof(*ret));
	return true;
}

uint64_t process_memory_number(struct process_memory *memory, uint64_t runtime_addr, size_t size)
{
	uint64_t number = 0;
	return process_memory_read(memory, runtime_addr, &number, size) ? number : 0;
}

void process_memory_string(struct process_memory *memory, uint64_t runtime_addr, char *out,
			   size_t size)
{
	for (size_t done = 0, part; runtime_addr && done < size; done += part) {
		part = MIN(size - done, LINE_SIZE - (runtime_addr + done) % LINE_SIZE);
		if (!process_memory_read(memory, runtime_addr + done, out + done, part))
			break;
		if (memchr(out + done, 0, part))
			return;
	}
	*out = 0;
}
