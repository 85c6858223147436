#include "record/broker/mapped_files.h"

#include "libcommon/base/file.h"
#include "libcommon/base/hashmap.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/tasks.h"
#include "record/host/machine.h"
#include "record/host/proc_access.h"
#include "record/host/thread.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
	MAX_FILES = 1 << 18,
	MAX_PINS = 4096
};

struct entry {
	uint64_t key;
	uint64_t seen_ns;
	struct listed_file file;
	bool wants_pin;
};

struct mapped_files {
	struct thread thread;
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	bool is_stopping;
	VEC(struct entry) entries;
	struct hashmap index_by_key;
	u64_vec wanted;	  /* keys */
	size_t pin_count; /* held and wanted */
	size_t max_pins;
};

uint64_t mapped_files_key(const struct perf_mmap *mmap, uint64_t time_ns)
{
	const uint64_t path_hash = hashmap_hash_bytes(mmap->path, strlen(mmap->path), 0);
	/* Each ABI has one vdso. */
	if (mapped_files_is_vdso(mmap))
		return path_hash + mapped_files_is_foreign_vdso(mmap);
	if (mmap->id.size)
		return hashmap_hash_bytes(mmap->id.bytes, mmap->id.size, path_hash);
	const uint64_t identity[] = { mmap->device, mmap->inode, time_ns };
	return hashmap_hash_bytes(identity, sizeof(identity), path_hash);
}

uint64_t mapped_files_path_hash(const char *path)
{
	return hashmap_hash_bytes(path, text_undeleted_length(path), 0);
}

void listed_file_deinit(struct listed_file *file)
{
	free((char *)TAKE(file->mmap.path));
	file_close(&file->pin);
}

static struct entry *find(const struct mapped_files *files, uint64_t key)
{
	const uint32_t index = hashmap_get(&files->index_by_key, key);
	return index == NO_ID ? NULL : &files->entries.data[index];
}

/* It has no file to hold on to, so it is given one. */
static int copy_vdso(const struct perf_mmap *mmap)
{
	const size_t size = MIN(mmap->end - mmap->start, MAPPED_FILES_MAX_VDSO_SIZE);
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	const size_t got = proc_read_memory(mmap->tid, mmap->start, bytes, size);
	int fd = got ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	if (fd >= 0 && file_write_all(fd, bytes, got))
		file_close(&fd);
	return fd;
}

/* Lets go of the lock meanwhile, since this waits for the process. */
static void pin(struct mapped_files *files, const struct entry *wanted)
{
	const uint64_t key = wanted->key;
	const struct perf_mmap mmap = wanted->file.mmap;
	const bool is_vdso = mapped_files_is_vdso(&mmap);
	pthread_mutex_unlock(&files->lock);
	AUTO_CLOSE int fd = is_vdso ? copy_vdso(&mmap)
			    : machine_self()->proc_is_foreign
				    ? -1
				    : proc_open_mapping(mmap.tid, mmap.start, mmap.end);
	pthread_mutex_lock(&files->lock);
	struct entry *entry = find(files, key);
	if (!entry || !entry->wants_pin)
		return;
	entry->wants_pin = false;
	entry->file.pin = fd;
	files->pin_count -= fd < 0;
	fd = -1;
}

static void pin_all(void *context)
{
	struct mapped_files *files = context;
	pthread_mutex_lock(&files->lock);
	while (!files->is_stopping) {
		if (!files->wanted.len) {
			pthread_cond_wait(&files->has_work, &files->lock);
			continue;
		}
		/* The newest first: its process is the likeliest to be short-lived and still there.
		 */
		const struct entry *entry = find(files, files->wanted.data[--files->wanted.len]);
		if (entry && entry->wants_pin)
			pin(files, entry);
	}
	pthread_mutex_unlock(&files->lock);
}

struct error *mapped_files_create(struct mapped_files **ret)
{
	struct mapped_files *files = *ret = xcalloc(1, sizeof(*files));
	pthread_mutex_init(&files->lock, NULL);
	pthread_cond_init(&files->has_work, NULL);
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	files->max_pins = MIN(limit.rlim_cur / 8, (rlim_t)MAX_PINS);
	return thread_start(&files->thread, THREAD_PINS, pin_all, files);
}

void mapped_files_destroy(struct mapped_files *files)
{
	if (!files)
		return;
	pthread_mutex_lock(&files->lock);
	files->is_stopping = true;
	pthread_cond_signal(&files->has_work);
	pthread_mutex_unlock(&files->lock);
	if (!thread_join_briefly(&files->thread))
		return;
	vec_for_each(entry, &files->entries)
		listed_file_deinit(&entry->file);
	vec_deinit(&files->entries);
	hashmap_deinit(&files->index_by_key);
	vec_deinit(&files->wanted);
	free(files);
}

static struct entry *add_entry(struct mapped_files *files, uint64_t key,
			       const struct perf_mmap *mmap)
{
	if (files->entries.len >= MAX_FILES)
		return NULL;
	struct entry entry = { .key = key, .file = { *mmap, -1 } };
	entry.file.mmap.path = xstrndup(mmap->path, text_undeleted_length(mmap->path));
	hashmap_put(&files->index_by_key, key, (uint32_t)files->entries.len);
	vec_push(&files->entries, entry);
	return find(files, key);
}

/* Through this mapping, since the process of an earlier one may have ended too soon. */
static void want_pin(struct mapped_files *files, struct entry *entry, const struct perf_mmap *mmap)
{
	if (entry->file.pin >= 0 || entry->wants_pin || files->pin_count >= files->max_pins ||
	    files->wanted.len >= MAX_FILES)
		return;
	entry->file.mmap.tid = mmap->tid ?: mmap->pid;
	entry->file.mmap.start = mmap->start;
	entry->file.mmap.end = mmap->end;
	entry->wants_pin = true;
	files->pin_count++;
	vec_push(&files->wanted, entry->key);
	pthread_cond_signal(&files->has_work);
}

bool mapped_files_add(struct mapped_files *files, uint64_t key, const struct perf_mmap *mmap)
{
	const bool has_file = mmap->path[0] == '/' && !tasks_path_is_anonymous(mmap->path);
	if (!mmap->pid || (!has_file && !mapped_files_is_foreign_vdso(mmap)))
		return false;
	pthread_mutex_lock(&files->lock);
	struct entry *known = find(files, key), *entry = known ?: add_entry(files, key, mmap);
	if (entry) {
		entry->seen_ns = machine_now_ns();
		want_pin(files, entry, mmap);
	}
	pthread_mutex_unlock(&files->lock);
	return !known;
}

void mapped_files_keep(struct mapped_files *files, const uint64_t *keys, size_t count,
		       uint64_t before_ns)
{
	pthread_mutex_lock(&files->lock);
	for (size_t i = 0; i < count; i++) {
		struct entry *entry = find(files, keys[i]);
		if (entry)
			entry->seen_ns = MAX(entry->seen_ns, before_ns);
	}
	uint32_t kept = 0;
	vec_for_each(entry, &files->entries) {
		if (entry->seen_ns < before_ns) {
			files->pin_count -= entry->wants_pin || entry->file.pin >= 0;
			hashmap_remove(&files->index_by_key, entry->key);
			listed_file_deinit(&entry->file);
			continue;
		}
		hashmap_put(&files->index_by_key, entry->key, kept);
		files->entries.data[kept++] = *entry;
	}
	files->entries.len = kept;
	pthread_mutex_unlock(&files->lock);
}

struct listed_file mapped_files_get(struct mapped_files *files, uint64_t key)
{
	struct listed_file copy = { .pin = -1 };
	pthread_mutex_lock(&files->lock);
	const struct entry *entry = find(files, key);
	if (entry) {
		copy.mmap = entry->file.mmap;
		copy.mmap.path = xstrdup(copy.mmap.path);
		copy.pin = entry->file.pin < 0 ? -1 : fcntl(entry->file.pin, F_DUPFD_CLOEXEC, 0);
	}
	pthread_mutex_unlock(&files->lock);
	return copy;
}
