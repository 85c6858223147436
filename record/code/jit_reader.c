#include "record/code/jit_reader.h"

#include "libcommon/base/file.h"
#include "record/sandbox/client.h"
#include "record/sandbox/requests.h"

#include <sys/stat.h>

#define MAX_READ (4 * MIB)
/* Of a longer perf map, only the end is read: its newest entries. */
#define MAX_MAP_BACKLOG (64 * MIB)

enum {
	TAIL_SIZE = 64
};

struct jit_reader *jit_reader_create(uint32_t pid, uint64_t start_unix_ns)
{
	struct jit_reader *reader = xmalloc(sizeof(*reader));
	*reader = (struct jit_reader){
		.pid = pid, .start_unix_ns = start_unix_ns, .handle = NO_ID, .fd = -1
	};
	return reader;
}

void jit_reader_destroy(struct jit_reader *reader)
{
	if (!reader)
		return;
	if (reader->handle != NO_ID)
		request_jit_release(reader->handle);
	buffer_deinit(&reader->bytes);
	file_close(&reader->fd);
	free(reader);
}

static void restart(struct jit_reader *reader)
{
	reader->offset = reader->bytes.len = 0;
	reader->restarted = true;
}

void jit_reader_use_dump(struct jit_reader *reader, uint64_t key, uint64_t runtime_addr)
{
	reader->is_dump = true;
	reader->dump_key = key;
	reader->dump_addr = runtime_addr;
}

static bool mentions(uint32_t tid, enum system_file file, const char *flag)
{
	AUTO_BUFFER struct buffer text = { 0 };
	return system_file_read(file, tid, "", &text) && text.len &&
	       memmem(text.data, text.len, flag, strlen(flag));
}

static bool was_started_with(uint32_t tid, const char *flag)
{
	return mentions(tid, SYSTEM_COMMAND_LINE, flag) || mentions(tid, SYSTEM_ENVIRONMENT, flag);
}

static void attach(struct jit_reader *reader)
{
	uint32_t tid;
	reader->handle = request_jit_attach(reader->pid, reader->start_unix_ns, &tid);
	if (!tid)
		return;
	reader->has_flag = reader->flag && was_started_with(tid, reader->flag);
	/* A process that is ending has no command line any more. */
	reader->lacks_frames_flag = reader->frames_flag &&
				    !was_started_with(tid, reader->frames_flag) &&
				    mentions(tid, SYSTEM_COMMAND_LINE, "");
}

/* A map can be replaced by a newer one, so it is asked for each time. */
static void open_file(struct jit_reader *reader)
{
	static const char *const refusals[JIT_REFUSAL_COUNT] = {
		[JIT_NOT_REGULAR] = "it is not a regular file",
		[JIT_ANOTHER_USERS] = "it belongs to another user than the process",
		[JIT_TOO_OLD] = "it is older than the process",
		[JIT_TOO_LARGE] = "it is larger than 1 GB",
	};
	const struct message request = { reader->is_dump ? REQUEST_JIT_DUMP : REQUEST_JIT_MAP,
					 reader->handle, reader->dump_key,
					 .extent = reader->dump_addr };
	AUTO_MESSAGE struct message reply = { 0 };
	if (reader->handle == NO_ID || (reader->is_dump && reader->fd >= 0) ||
	    !client_call(&request, &reply))
		return;
	reader->refusal = refusals[reply.value];
	if (reply.has_fd) {
		file_close(&reader->fd);
		reader->fd = message_take_fd(&reply);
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
	if (reader->handle == NO_ID)
		attach(reader);
	open_file(reader);
	reader->has_more = false;
	struct stat status;
	if (reader->fd < 0 || !file_stat(reader->fd, &status))
		return;
	if (reader->offset && hash_tail(reader) != reader->tail_hash)
		restart(reader);
	const uint64_t size = MAX((uint64_t)status.st_size, reader->offset);
	if (!reader->is_dump && size - reader->offset > MAX_MAP_BACKLOG) {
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
