#include "record/user/pins.h"

#include "libcommon/base/file.h"
#include "libcommon/base/hashmap.h"
#include "record/thread.h"
#include "record/user/proc.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* Values of the map beside descriptors. */
#define PIN_WANTED (NO_ID - 1)
#define PIN_TAKEN (NO_ID - 2)

enum {
	MAX_PINS = 4096
};

struct request {
	uint64_t key;
	uint64_t start;
	uint64_t end;
	uint32_t tid;
	bool is_vdso;
};

struct pins {
	struct thread thread;
	pthread_mutex_t lock;
	pthread_cond_t wanted;
	bool stopping;
	VEC(struct request) requests;
	struct hashmap fd_by_key;
	size_t held; /* descriptors and requests */
	size_t limit;
};

/* It has no file to hold on to, so it is given one. */
static int copy_vdso(const struct request *request)
{
	const size_t size = MIN(request->end - request->start, PINS_MAX_VDSO_SIZE);
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	const size_t got = proc_read_memory(request->tid, request->start, bytes, size);
	int fd = got ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	if (fd >= 0 && file_write_all(fd, bytes, got))
		file_close(&fd);
	return fd;
}

static void serve(void *context)
{
	struct pins *pins = context;
	thread_raise_priority();
	pthread_mutex_lock(&pins->lock);
	while (!pins->stopping) {
		if (!pins->requests.len) {
			pthread_cond_wait(&pins->wanted, &pins->lock);
			continue;
		}
		/* The newest first: its process is the likeliest to be short-lived and still there.
		 */
		const struct request request = pins->requests.data[--pins->requests.len];
		pthread_mutex_unlock(&pins->lock);
		int fd = request.is_vdso
				 ? copy_vdso(&request)
				 : proc_open_mapping(request.tid, request.start, request.end);
		pthread_mutex_lock(&pins->lock);
		const bool is_wanted = hashmap_get(&pins->fd_by_key, request.key) == PIN_WANTED;
		if (is_wanted && fd >= 0) {
			hashmap_put(&pins->fd_by_key, request.key, (uint32_t)fd);
			continue;
		}
		if (is_wanted)
			hashmap_remove(&pins->fd_by_key, request.key);
		file_close(&fd);
		pins->held--;
	}
	pthread_mutex_unlock(&pins->lock);
}

struct error *pins_create(struct pins **ret)
{
	struct pins *pins = *ret = xcalloc(1, sizeof(*pins));
	pthread_mutex_init(&pins->lock, NULL);
	pthread_cond_init(&pins->wanted, NULL);
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	pins->limit = MIN(limit.rlim_cur / 8, (rlim_t)MAX_PINS);
	return thread_start(&pins->thread, "krec-pins", serve, pins);
}

static int as_fd(uint32_t value)
{
	return value < PIN_TAKEN ? (int)value : -1;
}

void pins_destroy(struct pins *pins)
{
	if (!pins)
		return;
	pthread_mutex_lock(&pins->lock);
	pins->stopping = true;
	pthread_cond_signal(&pins->wanted);
	pthread_mutex_unlock(&pins->lock);
	if (!thread_join_briefly(&pins->thread))
		return;
	hashmap_for_each(slot, &pins->fd_by_key)
		file_close(&(int){ as_fd(slot->value) });
	hashmap_deinit(&pins->fd_by_key);
	vec_deinit(&pins->requests);
	free(pins);
}

uint64_t pins_key(const struct perf_mmap *mmap, uint64_t time_ns)
{
	const uint64_t path_hash = hashmap_hash_bytes(mmap->path, strlen(mmap->path), 0);
	/* Each ABI has one vdso. */
	if (pins_is_vdso(mmap))
		return path_hash + pins_is_foreign_vdso(mmap);
	if (mmap->id.size)
		return hashmap_hash_bytes(mmap->id.bytes, mmap->id.size, path_hash);
	const uint64_t identity[] = { mmap->device, mmap->inode, time_ns };
	return hashmap_hash_bytes(identity, sizeof(identity), path_hash);
}

void pins_request(struct pins *pins, uint64_t key, const struct perf_mmap *mmap)
{
	const bool is_vdso = pins_is_foreign_vdso(mmap);
	if (!mmap->pid ||
	    (!is_vdso && (mmap->path[0] != '/' || tasks_path_is_anonymous(mmap->path))))
		return;
	pthread_mutex_lock(&pins->lock);
	if (pins->held < pins->limit && hashmap_get(&pins->fd_by_key, key) == NO_ID) {
		hashmap_put(&pins->fd_by_key, key, PIN_WANTED);
		vec_push(&pins->requests, (struct request){ key, mmap->start, mmap->end,
							    mmap->tid ?: mmap->pid, is_vdso });
		pins->held++;
		pthread_cond_signal(&pins->wanted);
	}
	pthread_mutex_unlock(&pins->lock);
}

static int remove_pin(struct pins *pins, uint64_t key, bool for_good)
{
	pthread_mutex_lock(&pins->lock);
	const int fd = as_fd(hashmap_get(&pins->fd_by_key, key));
	pins->held -= fd >= 0;
	if (for_good)
		hashmap_put(&pins->fd_by_key, key, PIN_TAKEN);
	else
		hashmap_remove(&pins->fd_by_key, key);
	pthread_mutex_unlock(&pins->lock);
	return fd;
}

int pins_take(struct pins *pins, uint64_t key)
{
	return remove_pin(pins, key, true);
}

void pins_forget(struct pins *pins, uint64_t key)
{
	file_close(&(int){ remove_pin(pins, key, false) });
}
