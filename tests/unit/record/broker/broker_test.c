#include "libcommon/base/file.h"
#include "record/broker/mapped_files.h"
#include "record/host/machine.h"
#include "record/sandbox/client.h"
#include "record/sandbox/requests.h"
#include "tests/unit/files.h"
#include "tests/unit/record/rig.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* No real process has these. */
enum {
	SAMPLED = 1 << 22,
	CHILD,
	STRANGER
};

static struct rig rig;
static uint32_t target_pid = SAMPLED;
static char folder[] = "/tmp/broker-XXXXXX";

/* As for --tree on a running process: the records are of everyone, and nobody is trusted. */
static void start(void)
{
	ck_assert(mkdtemp(folder) && !chdir(folder));
	rig = (struct rig){ { .target = { .tree = true, .pids = { &target_pid, 1 } },
			      .output = "run.krec" },
			    "cpu-clock",
			    8192,
			    .target = { .cpu_wide = true, .filtered = true } };
	vec_push(&rig.target.sideband_tids, SAMPLED);
	rig_start_broker(&rig);
	AUTO_VEC stream_id_vec ids = { 0 };
	assert_ok(request_connect(&ids) ?: request_start(&(uint64_t){ 0 }));
}

static void stop(void)
{
	assert_ok(rig_stop_broker(&rig));
	files_remove_tree(folder);
}

static uint32_t code_of(struct message request)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&request, &reply);
	return reply.code;
}

static void announce(uint32_t type, uint16_t misc, const void *body, size_t size)
{
	AUTO_BUFFER struct buffer record = { 0 };
	buffer_put(&record, &(struct perf_event_header){ type, misc, 8 + size + 24 }, 8);
	buffer_put(&record, body, size);
	buffer_put(&record, (uint64_t[]){ 0, 1, 0 }, 24);
	ck_assert(rig_produce(&rig.sampler.sideband_rings.data[0], record.data, record.len));
	struct run_status status = { 0 };
	ck_assert_uint_eq(code_of((struct message){ REQUEST_STEP, .payload = { (uint8_t *)&status,
									       sizeof(status) } }),
			  0);
}

static void announce_fork(uint32_t pid, uint32_t parent)
{
	announce(PERF_RECORD_FORK, 0, (uint32_t[]){ pid, parent, pid, parent, 1, 0 }, 24);
}

/* Makes the file, and returns its key. The process claims it by a build ID. */
static uint64_t announce_file(uint32_t pid, const char *name, const char *contents, mode_t mode)
{
	files_put_line(name, contents);
	ck_assert(!chmod(name, mode));
	struct {
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint8_t id[24];
		uint32_t protection, flags;
		char path[64];
	} body = { pid, pid, 4096, 4096, 0, { 20, 0, 0, 0, 7 }, 5, 2 };
	snprintf(body.path, sizeof(body.path), "%s/%s", folder, name);
	announce(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, &body,
		 sizeof(body));
	return mapped_files_key(
		&(struct perf_mmap){ .id = { 20, .bytes = { 7 } }, .path = body.path }, 1);
}

static bool is_granted(uint64_t key)
{
	uint64_t identity;
	AUTO_FREE char *why = NULL;
	AUTO_CLOSE int fd =
		request_open_file(&(struct file_request){ key, ROUTE_OWN_ROOT }, &identity, &why);
	return fd >= 0;
}

#define ELF "\177ELF"

TEST(a_file_is_granted_only_if_a_sampled_process_or_its_child_mapped_it)
{
	start();
	announce_fork(CHILD, SAMPLED);
	ck_assert(is_granted(announce_file(SAMPLED, "a", ELF, 0644)));
	ck_assert(is_granted(announce_file(CHILD, "b", ELF, 0644)));
	ck_assert(!is_granted(announce_file(STRANGER, "c", ELF, 0644)));
	stop();
}

TEST(a_stranger_that_gets_a_sampled_processs_id_is_a_stranger)
{
	start();
	announce_fork(SAMPLED, STRANGER);
	ck_assert(!is_granted(announce_file(SAMPLED, "a", ELF, 0644)));
	stop();
}

TEST(a_path_and_a_build_id_do_not_open_a_private_file_or_one_that_is_no_binary)
{
	start();
	ck_assert(!is_granted(announce_file(SAMPLED, "private", ELF, 0600)));
	ck_assert(!is_granted(announce_file(SAMPLED, "text", "a password", 0644)));
	stop();
}

TEST(a_file_is_forgotten_once_the_worker_has_seen_its_record_and_does_not_keep_it)
{
	start();
	const uint64_t before_ns = machine_now_ns();
	uint64_t kept = announce_file(SAMPLED, "a", ELF, 0644);
	const uint64_t other = announce_file(SAMPLED, "b", ELF, 0644);
	request_keep_files(&(u64_vec){ 0 }, before_ns);
	ck_assert(is_granted(kept) && is_granted(other));
	request_keep_files(&(u64_vec){ &kept, 1 }, machine_now_ns() + 1);
	ck_assert(is_granted(kept) && !is_granted(other));
	stop();
}

TEST(a_side_channel_cannot_steer_the_recording)
{
	start();
	struct side_channel_end side;
	assert_ok(client_open_channel(&side));
	client_use_channel(side.socket);
	for (uint32_t code = REQUEST_CHANNEL; code <= REQUEST_COUNT; code++)
		ck_assert_uint_eq(code_of((struct message){ code }), EINVAL);
	ck_assert_uint_eq(
		code_of((struct message){ REQUEST_SYSTEM_FILE, .value = SYSTEM_CPU_TIMES }), 0);
	client_close_channel(&side);
	stop();
}

TEST(side_channels_are_limited_and_come_back_when_closed)
{
	start();
	static struct side_channel_end sides[200];
	size_t count = 0;
	while (count < ARRAY_SIZE(sides) && !error_discard(client_open_channel(&sides[count])))
		count++;
	ck_assert(count > GUARD_MAX_ABANDONED + 2 && count < ARRAY_SIZE(sides));
	client_close_channel(&sides[0]);
	while (error_discard(client_open_channel(&sides[0])))
		usleep(1000);
	while (count--)
		client_close_channel(&sides[count]);
	stop();
}

TEST(the_output_can_be_made_only_once)
{
	start();
	ck_assert_uint_eq(code_of((struct message){ REQUEST_OUTPUT_COMMIT }), 0);
	ck_assert_uint_eq(code_of((struct message){ REQUEST_OUTPUT_CLOSE }), 0);
	ck_assert_uint_eq(code_of((struct message){ REQUEST_OUTPUT_OPEN }), EACCES);
	ck_assert_uint_eq(code_of((struct message){ REQUEST_OUTPUT_COMMIT }), EBADF);
	ck_assert(!access("run.krec", F_OK) && access("run.krec.old", F_OK));
	stop();
}

TEST(a_request_that_claims_to_be_vast_ends_the_service)
{
	start();
	const uint64_t header[] = { REQUEST_OUTPUT_WRITE, 0, 0, UINT64_C(1) << 40 };
	ck_assert_int_eq(file_write_all(rig.sockets[1], header, sizeof(header)), 0);
	assert_error(rig_stop_broker(&rig), "malformed request");
	files_remove_tree(folder);
}
