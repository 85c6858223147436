#include "record/sandbox/requests.h"

#include "libcommon/base/cursor.h"
#include "libcommon/base/file.h"
#include "record/broker/mapped_files.h"
#include "record/rings/sideband.h"
#include "record/sandbox/client.h"
#include <errno.h>

#define MAX_LARGE_FILE_SIZE (256 * MIB)

static struct buffer borrow(const void *bytes, size_t size)
{
	return (struct buffer){ (uint8_t *)bytes, size, 0 };
}

/* Receives the payload straight into `out`, which is left empty after a failure. */
static bool call_into(const struct message *request, struct message *reply, struct buffer *out)
{
	reply->payload = *out;
	const bool succeeded = client_call(request, reply);
	*out = (struct buffer){ reply->payload.data, succeeded ? reply->payload.len : 0,
				reply->payload.cap };
	reply->payload = (struct buffer){ 0 };
	return succeeded;
}

bool request_system_file(enum system_file file, uint32_t id, const char *name, struct buffer *out)
{
	AUTO_MESSAGE struct message reply = { 0 };
	if (!client_call(&(struct message){ REQUEST_SYSTEM_FILE, id, file,
					    .payload = borrow(name, strlen(name)) },
			 &reply))
		return false;
	buffer_put(out, reply.payload.data, reply.payload.len);
	return !reply.has_fd || !error_discard(file_read_fd(reply.fd, MAX_LARGE_FILE_SIZE, out));
}

bool request_arguments(uint32_t pid, uint64_t exec_ns, struct buffer *out)
{
	AUTO_MESSAGE struct message reply = { 0 };
	return call_into(
		&(struct message){ .code = REQUEST_ARGUMENTS, .id = pid, .value = exec_ns }, &reply,
		out);
}

uint32_t request_maps(uint32_t pid, uint64_t key_ns, struct buffer *out)
{
	AUTO_MESSAGE struct message reply = { 0 };
	return call_into(&(struct message){ .code = REQUEST_MAPS, .id = pid, .value = key_ns },
			 &reply, out)
		       ? reply.id
		       : pid;
}

size_t request_memory(uint32_t tid, uint64_t runtime_addr, void *out, size_t size)
{
	AUTO_MESSAGE struct message reply = { 0 };
	if (!size ||
	    !client_call(&(struct message){ REQUEST_MEMORY, tid, runtime_addr, .extent = size },
			 &reply) ||
	    !reply.payload.len)
		return 0;
	memcpy(out, reply.payload.data, reply.payload.len);
	return reply.payload.len;
}

int request_open_memory(uint32_t pid)
{
	AUTO_MESSAGE struct message reply = { 0 };
	return client_call(&(struct message){ REQUEST_OPEN_MEMORY, .id = pid }, &reply)
		       ? message_take_fd(&reply)
		       : -1;
}

bool request_add_python(uint32_t pid, uint32_t minor, struct added_python *ret)
{
	AUTO_MESSAGE struct message reply = { 0 };
	return client_call(&(struct message){ REQUEST_ADD_PYTHON, pid, .value = minor }, &reply) &&
	       message_read(&reply, ret, sizeof(*ret));
}

void request_gone_threads(u32_vec *tids)
{
	AUTO_MESSAGE struct message reply = { 0 };
	const size_t size = MIN(tids->len * sizeof(*tids->data), PROTOCOL_MAX_REQUEST_SIZE);
	client_call(&(struct message){ REQUEST_GONE_THREADS, .payload = borrow(tids->data, size) },
		    &reply);
	tids->len = 0;
	for (struct cursor in = cursor_make(reply.payload.data, reply.payload.len);
	     cursor_left(&in);)
		vec_push(tids, cursor_u32(&in));
}

struct file_request request_for_mapping(uint64_t key, const struct perf_mmap *mmap,
					enum route route)
{
	return (struct file_request){ .key = key,
				      .route = route,
				      .pid = mmap->pid,
				      .start = mmap->start,
				      .end = mmap->end,
				      .path_hash = mapped_files_path_hash(mmap->path),
				      .inode = mmap->id.size ? 0 : mmap->inode };
}

bool request_find_file(const struct file_request *request, uint64_t *ret_device)
{
	AUTO_MESSAGE struct message reply = { 0 };
	const bool found =
		client_call(&(struct message){ REQUEST_FIND_FILE,
					       .payload = borrow(request, sizeof(*request)) },
			    &reply);
	*ret_device = reply.value;
	return found;
}

int request_open_file(const struct file_request *request, uint64_t *ret_identity, char **ret_why)
{
	AUTO_MESSAGE struct message reply = { 0 };
	const bool opened =
		client_call(&(struct message){ REQUEST_OPEN_FILE,
					       .payload = borrow(request, sizeof(*request)) },
			    &reply);
	*ret_identity = reply.value;
	*ret_why = reply.payload.len	  ? xstrdup(buffer_text(&reply.payload))
		   : reply.code == EMFILE ? xstrdup(strerror(EMFILE))
					  : NULL;
	return opened ? message_take_fd(&reply) : -1;
}

void request_keep_files(const u64_vec *keys, uint64_t seen_ns)
{
	AUTO_MESSAGE struct message reply = { 0 };
	const size_t size = MIN(keys->len * sizeof(*keys->data), PROTOCOL_MAX_REQUEST_SIZE);
	client_call(&(struct message){ REQUEST_KEEP_FILES, .value = seen_ns,
				       .payload = borrow(keys->data, size) },
		    &reply);
}

uint32_t request_jit_attach(uint32_t pid, uint64_t start_unix_ns, uint32_t *ret_tid)
{
	AUTO_MESSAGE struct message reply = { 0 };
	const bool attached = client_call(
		&(struct message){ REQUEST_JIT_ATTACH, pid, .value = start_unix_ns }, &reply);
	*ret_tid = (uint32_t)reply.value;
	return attached ? reply.id : NO_ID;
}

void request_jit_release(uint32_t handle)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ REQUEST_JIT_RELEASE, .id = handle }, &reply);
}

bool request_kernel_text(uint64_t runtime_addr, uint64_t pages, struct buffer *out)
{
	AUTO_MESSAGE struct message reply = { 0 };
	return call_into(
		&(struct message){ REQUEST_KERNEL_TEXT, .value = runtime_addr, .extent = pages },
		&reply, out);
}

void request_bpf_sizes(struct hashmap *size_by_addr)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ .code = REQUEST_BPF_SIZES }, &reply);
	for (struct cursor in = cursor_make(reply.payload.data, reply.payload.len);
	     cursor_left(&in);) {
		const uint64_t runtime_addr = cursor_u64(&in);
		hashmap_put(size_by_addr, runtime_addr, (uint32_t)cursor_u64(&in));
	}
}

static void read_ids(const struct message *reply, stream_id_vec *ids)
{
	struct cursor in = cursor_make(reply->payload.data, reply->code ? 0 : reply->payload.len);
	while (cursor_left(&in)) {
		const uint64_t id = cursor_u64(&in);
		vec_push(ids, (struct stream_id){ id, cursor_u64(&in) });
	}
}

struct error *request_connect(stream_id_vec *ids)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ .code = REQUEST_CONNECT }, &reply);
	read_ids(&reply, ids);
	return client_error(&reply);
}

bool request_follow_cpus(stream_id_vec *ids)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ .code = REQUEST_FOLLOW_CPUS }, &reply);
	read_ids(&reply, ids);
	return reply.id;
}

struct error *request_start(uint64_t *ret_start_ns)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ .code = REQUEST_START }, &reply);
	*ret_start_ns = reply.value;
	return client_error(&reply);
}

uint32_t request_step(const struct run_status *status, struct queue_lane *lane)
{
	AUTO_MESSAGE struct message reply = { 0 };
	if (!client_call(
		    &(struct message){ REQUEST_STEP, .payload = borrow(status, sizeof(*status)) },
		    &reply))
		return STEP_IS_LAST;
	sideband_enqueue(lane, &reply.payload, reply.value);
	return reply.id;
}

uint64_t request_stop(struct queue_lane *lane)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ .code = REQUEST_STOP }, &reply);
	sideband_enqueue(lane, &reply.payload, UINT64_MAX);
	return reply.value;
}

void request_ration(uint32_t ration, uint64_t period)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ REQUEST_RATION, .id = ration, .value = period }, &reply);
}

bool request_stacks_on_threads(const u32_vec *tids)
{
	AUTO_MESSAGE struct message reply = { 0 };
	const size_t size = tids->len * sizeof(*tids->data);
	return size <= PROTOCOL_MAX_REQUEST_SIZE &&
	       client_call(&(struct message){ REQUEST_STACKS_ON_THREADS,
					      .payload = borrow(tids->data, size) },
			   &reply);
}

struct error *request_bpf_load(stream_id_vec *ids)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ .code = REQUEST_BPF_LOAD }, &reply);
	read_ids(&reply, ids);
	return client_error(&reply);
}

uint32_t request_bpf_attach(enum bpf_place place, const u32_vec *numbers, stream_id_vec *ids)
{
	AUTO_MESSAGE struct message reply = { 0 };
	const size_t size = MIN(numbers->len * sizeof(*numbers->data), PROTOCOL_MAX_REQUEST_SIZE);
	const bool is_done =
		client_call(&(struct message){ REQUEST_BPF_ATTACH, place,
					       .payload = borrow(numbers->data, size) },
			    &reply);
	read_ids(&reply, ids);
	return is_done ? reply.id : 0;
}

struct event_totals request_event_totals(uint32_t event)
{
	AUTO_MESSAGE struct message reply = { 0 };
	struct event_totals totals;
	client_call(&(struct message){ REQUEST_EVENT_TOTALS, .id = event }, &reply);
	return message_read(&reply, &totals, sizeof(totals)) ? totals : (struct event_totals){ 0 };
}

struct losses request_losses(void)
{
	AUTO_MESSAGE struct message reply = { 0 };
	struct losses lost;
	client_call(&(struct message){ .code = REQUEST_LOSSES }, &reply);
	return message_read(&reply, &lost, sizeof(lost)) ? lost : (struct losses){ 0 };
}

struct error *request_output(enum request request, enum output_slot slot, char **path)
{
	AUTO_MESSAGE struct message reply = { 0 };
	if (!client_call(&(struct message){ request, .id = slot }, &reply))
		return client_error(&reply);
	free(*path);
	*path = xstrdup(buffer_text(&reply.payload));
	return NULL;
}

int request_write(enum output_slot slot, const void *bytes, size_t size)
{
	AUTO_MESSAGE struct message reply = { 0 };
	for (size_t done = 0; done < size && !reply.code; done += PROTOCOL_MAX_TRANSFER) {
		const struct buffer part = borrow((const uint8_t *)bytes + done,
						  MIN(size - done, PROTOCOL_MAX_TRANSFER));
		client_call(&(struct message){ REQUEST_OUTPUT_WRITE, slot, .payload = part },
			    &reply);
	}
	return (int)reply.code;
}
