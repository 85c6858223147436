/*
 * The broker against a worker that asks for anything, in any order. The input is a script of
 * records (perf_script.h) with requests between them. No sampled process is a real one, so nothing
 * of this process may be granted, and no file but those that the script maps.
 */
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "record/broker/mapped_files.h"
#include "record/sandbox/client.h"
#include "record/sandbox/requests.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/perf_script.h"
#include "tests/unit/record/rig.h"

#include <limits.h>
#include <unistd.h>

enum {
	STEP_REQUEST = 'r',
	OWN_PROCESS = 0xfd
};

static uint32_t next_id(struct cursor *in)
{
	const uint8_t byte = cursor_u8(in);
	return byte == OWN_PROCESS ? (uint32_t)getpid()
	       : byte == 0xff	   ? NO_ID
	       : byte < 16	   ? SCRIPT_FIRST_PID + byte
				   : byte % 2;
}

static void check_descriptor(int fd)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX] = { 0 };
	if (readlink(link, path, sizeof(path) - 1) < 0 ||
	    !(text_starts_with(path, scratch_folder()) || text_starts_with(path, "socket:") ||
	      strcmp(path, "/proc/kallsyms") == 0))
		abort();
}

/* A code, an ID, a value, an extent and a payload. A value of 1 stands for the last mapped file. */
static void send_request(struct cursor *in, uint64_t last_key, bool shows_all_maps)
{
	struct message request = { .code = cursor_u8(in) % (REQUEST_COUNT + 1) };
	request.id = next_id(in);
	request.value = cursor_varint(in);
	request.extent = cursor_varint(in);
	const size_t wanted = cursor_u8(in), size = MIN(wanted, cursor_left(in));
	buffer_put(&request.payload, cursor_bytes(in, size), size);
	const bool is_for_file =
		request.code == REQUEST_FIND_FILE || request.code == REQUEST_OPEN_FILE;
	if (is_for_file && !size)
		buffer_put(&request.payload,
			   &(struct file_request){ request.value == 1 ? last_key : request.value,
						   (uint32_t)request.extent, request.id },
			   sizeof(struct file_request));
	if (request.code == REQUEST_JIT_DUMP && request.value == 1)
		request.value = last_key;
	AUTO_MESSAGE struct message reply = { 0 };
	const bool granted = client_call(&request, &reply);
	const bool is_private =
		request.code == REQUEST_MEMORY || request.code == REQUEST_OPEN_MEMORY ||
		request.code == REQUEST_ADD_PYTHON ||
		(request.code == REQUEST_MAPS && !shows_all_maps) ||
		request.code == REQUEST_JIT_ATTACH || request.code == REQUEST_KERNEL_TEXT ||
		(request.code == REQUEST_SYSTEM_FILE && request.value < SYSTEM_FILE_COUNT &&
		 system_file_is_private(request.value));
	if (granted && is_private && request.id == (uint32_t)getpid())
		abort();
	if (reply.has_fd)
		check_descriptor(reply.fd);
	message_deinit(&request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *path = xasprintf("%s/run.krec", scratch_folder());
	scratch_write("jit-1.dump", "", 0);
	struct script script = { cursor_make(data, size), .time_ns = RIG_START_NS };
	const uint8_t choice = cursor_u8(&script.in);
	struct rig rig = { { .target.tree = choice & 1, .last_ns = choice & 2, .output = path },
			   "cpu-clock",
			   8192,
			   .target = { .cpu_wide = choice & 1, .filtered = choice & 1 } };
	vec_push(&rig.target.sideband_tids, SCRIPT_FIRST_PID);
	rig_start_broker(&rig);
	script.layout = &stream_table_first(&rig.sampler.table, STREAM_SAMPLES)->layout;
	uint64_t last_key = 0;
	while (cursor_left(&script.in)) {
		struct perf_sideband record;
		if (script_step(&script) == STEP_REQUEST)
			send_request(&script.in, last_key, rig.target.cpu_wide);
		if (!script.record.len || !script.is_sideband)
			continue;
		rig_produce(&rig.sampler.sideband_rings.data[0], script.record.data,
			    script.record.len);
		if (perf_decode_sideband(&rig.sampler.table.sideband_layout, script.record.data,
					 script.record.len, &record) &&
		    record.type == PERF_RECORD_MMAP2)
			last_key = mapped_files_key(&record.mmap, record.origin.time_ns);
	}
	rig_require(rig_stop_broker(&rig));
	buffer_deinit(&script.record);
	unlink(path);
	return 0;
}
