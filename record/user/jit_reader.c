#include "record/user/jit_reader.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "record/user/proc.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_READ (4 * MIB)
/* Of a longer perf map, only the end is read: its newest entries. */
#define MAX_MAP_BACKLOG (64 * MIB)
#define MAX_DUMP_SIZE (1024 * MIB)
/* File times and a process's start time are both coarse. */
#define CLOCK_SLACK_NS (50 * NS_PER_MS)

enum {
	TAIL_SIZE = 64
};

struct jit_reader *jit_reader_create(uint32_t pid, uint64_t start_unix_ns, bool trusted)
{
	struct jit_reader *reader = xmalloc(sizeof(*reader));
	*reader = (struct jit_reader){ .pid = pid,
				       .start_unix_ns = start_unix_ns,
				       .trusted = trusted,
				       .tmp_fd = -1,
				       .fd = -1 };
	return reader;
}

void jit_reader_destroy(struct jit_reader *reader)
{
	if (!reader)
		return;
	free(reader->dump_path);
	buffer_deinit(&reader->bytes);
	file_close(&reader->tmp_fd);
	file_close(&reader->fd);
	free(reader);
}

static void restart(struct jit_reader *reader)
{
	reader->offset = reader->bytes.len = 0;
	reader->restarted = true;
}

void jit_reader_use_dump(struct jit_reader *reader, const char *path, uint64_t runtime_addr)
{
	reader->dump_path = xstrdup(path);
	reader->dump_addr = runtime_addr;
}

static bool mentions(uint32_t tid, const char *file, const char *flag)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/%s", tid, file);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer text = { 0 };
	return fd >= 0 && !error_discard(file_read_fd(fd, MAX_READ, &text)) && text.len &&
	       memmem(text.data, text.len, flag, strlen(flag));
}

static bool was_started_with(uint32_t tid, const char *flag)
{
	return mentions(tid, "cmdline", flag) || mentions(tid, "environ", flag);
}

/* Holding its /tmp lets krec read a map that is written as the process exits. */
static void learn_process(struct jit_reader *reader)
{
	reader->knows_process = true;
	struct proc_status status;
	struct proc_stat stat;
	const uint32_t tid = proc_find_live_thread(reader->pid);
	AUTO_CLOSE int root = proc_open_link("/proc/%u/root", tid);
	if (root >= 0 && proc_read_status(tid, &status) && proc_read_stat(reader->pid, &stat)) {
		reader->namespace_pid = status.namespace_pid;
		reader->uid = status.uid;
		reader->start_unix_ns = stat.start_unix_ns;
		reader->tmp_fd = reader->dump_path ? -1 : proc_open_beneath(root, "tmp");
		reader->has_flag = reader->flag && was_started_with(tid, reader->flag);
		/* A process that is ending has no command line any more. */
		reader->lacks_frames_flag = reader->frames_flag &&
					    !was_started_with(tid, reader->frames_flag) &&
					    mentions(tid, "cmdline", "");
		return;
	}
	/* It has ended already. Its files can still be found if it shared krec's namespaces. */
	reader->namespace_pid = reader->pid;
	reader->uid = reader->trusted ? getuid() : NO_ID;
	if (reader->start_unix_ns && !reader->dump_path)
		reader->tmp_fd = proc_open_link("/tmp");
}

static const char *find_objection(const struct jit_reader *reader, const struct stat *status)
{
	if (!S_ISREG(status->st_mode))
		return "it is not a regular file";
	/* Another user could plant false names, or link to a file that the process cannot read. */
	const bool is_own = status->st_uid == reader->uid;
	const bool is_public =
		status->st_mode & S_IROTH && (!status->st_uid || reader->uid == NO_ID);
	if (!is_own && !is_public)
		return "it belongs to another user than the process";
	if (clock_to_ns(status->st_mtim) + CLOCK_SLACK_NS < reader->start_unix_ns)
		return "it is older than the process";
	if (reader->dump_path && (uint64_t)status->st_size > MAX_DUMP_SIZE)
		return "it is larger than 1 GB";
	return NULL;
}

static int open_path(const struct jit_reader *reader)
{
	if (!reader->dump_path) {
		AUTO_FREE char *name = xasprintf("perf-%u.map", reader->namespace_pid);
		return proc_open_beneath(reader->tmp_fd, name);
	}
	const uint32_t tid = proc_find_live_thread(reader->pid);
	AUTO_CLOSE int root = proc_open_link("/proc/%u/root", tid);
	int fd = proc_open_beneath(root, reader->dump_path);
	if (fd < 0)
		fd = proc_open_mapping(tid, reader->dump_addr, reader->dump_addr + 1);
	AUTO_CLOSE int own_root = fd < 0 ? proc_open_link("/") : -1;
	return fd < 0 ? proc_open_beneath(own_root, reader->dump_path) : fd;
}

/* A map can be replaced by a newer one, so its path is tried each time. */
static void open_file(struct jit_reader *reader)
{
	AUTO_CLOSE int path_fd = reader->dump_path && reader->fd >= 0 ? -1 : open_path(reader);
	struct stat status;
	if (path_fd < 0 || fstat(path_fd, &status))
		return;
	reader->refusal = find_objection(reader, &status);
	const int fd = reader->refusal ? -1 : proc_reopen_regular(path_fd);
	if (fd >= 0) {
		file_close(&reader->fd);
		reader->fd = fd;
		reader->found = true;
	}
}

static uint64_t hash_tail(const struct jit_reader *reader)
{
	uint8_t tail[TAIL_SIZE];
	const size_t size = MIN(reader->offset, sizeof(tail));
	return file_read_at(reader->fd, reader->offset - size, tail, size)
		       ? hashmap_hash_bytes(tail, size, 0)
		       : 0;
}

void jit_reader_run(void *argument)
{
	struct jit_reader *reader = argument;
	if (!reader->knows_process)
		learn_process(reader);
	open_file(reader);
	reader->has_more = false;
	struct stat status;
	if (reader->fd < 0 || fstat(reader->fd, &status))
		return;
	if (reader->offset && hash_tail(reader) != reader->tail_hash)
		restart(reader);
	const uint64_t size = MAX((uint64_t)status.st_size, reader->offset);
	if (!reader->dump_path && size - reader->offset > MAX_MAP_BACKLOG) {
		reader->offset = size - MAX_MAP_BACKLOG;
		reader->bytes.len = 0;
		buffer_put_text(&reader->bytes, "#"); /* spoils the line that this cuts */
	}
	const size_t wanted = MIN(size - reader->offset, MAX_READ);
	if (!file_read_at(reader->fd, reader->offset, buffer_extend(&reader->bytes, wanted),
			  wanted)) {
		reader->bytes.len -= wanted;
		return;
	}
	reader->offset += wanted;
	reader->tail_hash = hash_tail(reader);
	reader->has_more = reader->offset < size;
}
