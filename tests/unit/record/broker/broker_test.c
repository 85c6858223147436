#include "libcommon/base/file.h"
#include "record/broker/mapped_files.h"
#include "record/host/machine.h"
#include "record/sandbox/client.h"
#include "record/sandbox/requests.h"
#include "tests/unit/files.h"
#include "tests/unit/record/rig.h"
#include "tests/unit/unit.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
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

/* On a running process, so nobody is trusted. With --tree, the records are of everyone. */
static void start_with(bool tree)
{
	ck_assert(mkdtemp(folder) && !chdir(folder));
	rig = (struct rig){ { .target = { .tree = tree, .pids = { &target_pid, 1 } },
			      .output = "run.krec" },
			    "cpu-clock",
			    8192,
			    .target = { .cpu_wide = tree, .filtered = tree } };
	vec_push(&rig.target.sideband_tids, SAMPLED);
	rig_start_broker(&rig);
	AUTO_VEC stream_id_vec ids = { 0 };
	assert_ok(request_connect(&ids) ?: request_start(&(uint64_t){ 0 }));
}

static void start(void)
{
	start_with(true);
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

static uint64_t record_ns = 1;

/* Nothing wakes the broker for it, so it must look by itself before it answers. */
static void announce(uint32_t type, uint16_t misc, const void *body, size_t size)
{
	AUTO_BUFFER struct buffer record = { 0 };
	buffer_put(&record, &(struct perf_event_header){ type, misc, 8 + size + 24 }, 8);
	buffer_put(&record, body, size);
	buffer_put(&record, (uint64_t[]){ 0, record_ns, 0 }, 24);
	ck_assert(rig_produce(&rig.sampler.sideband_rings.data[0], record.data, record.len));
}

static void announce_task(uint32_t type, uint32_t pid, uint32_t parent)
{
	announce(type, 0, (uint32_t[]){ pid, parent, pid, parent, 1, 0 }, 24);
}

static void announce_fork(uint32_t pid, uint32_t parent)
{
	announce_task(PERF_RECORD_FORK, pid, parent);
}

/* Returns the file's key. The process claims it by that inode, or if 0 by a build ID of 7. */
static uint64_t announce_mapping(uint32_t pid, const char *name, dev_t device, uint64_t inode)
{
	struct {
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t id[6];
		uint32_t protection, flags;
		char path[64];
	} body = { pid, pid, 4096, 4096, 0, { 20, 7 }, 5, 2 };
	if (inode)
		memcpy(body.id, (uint32_t[]){ major(device), minor(device), inode, inode >> 32 },
		       16);
	snprintf(body.path, sizeof(body.path), "%s/%s", folder, name);
	announce(PERF_RECORD_MMAP2,
		 PERF_RECORD_MISC_USER | (inode ? 0 : PERF_RECORD_MISC_MMAP_BUILD_ID), &body,
		 sizeof(body));
	return mapped_files_key(&(struct perf_mmap){ .id = { inode ? 0 : 20, .bytes = { 7 } },
						     .device = device,
						     .inode = inode,
						     .path = body.path },
				record_ns);
}

struct contents {
	uint16_t type; /* 0 if it is no ELF file */
	uint32_t build_id;
	off_t note_offset;
};

#define ELF ((struct contents){ ET_DYN, 7, 64 })

static struct stat make_file(const char *name, struct contents contents, mode_t mode)
{
	AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT, 0600);
	const Elf64_Ehdr header = { { contents.type ? 0x7f : '#', 'E', 'L', 'F' }, contents.type };
	const uint32_t note[9] = { 4, 20, NT_GNU_BUILD_ID, 0x554e47, contents.build_id };
	struct stat status;
	ck_assert(write(fd, &header, sizeof(header)) > 0 &&
		  pwrite(fd, note, sizeof(note), contents.note_offset) > 0 && !fchmod(fd, mode) &&
		  !fstat(fd, &status));
	return status;
}

static uint64_t announce_file(uint32_t pid, const char *name, struct contents contents, mode_t mode)
{
	make_file(name, contents, mode);
	return announce_mapping(pid, name, 0, 0);
}

static bool is_granted_by(struct file_request request)
{
	uint64_t identity;
	AUTO_FREE char *why = NULL;
	AUTO_CLOSE int fd = request_open_file(&request, &identity, &why);
	return fd >= 0;
}

static bool is_granted(uint64_t key)
{
	return is_granted_by((struct file_request){ key, ROUTE_OWN_ROOT });
}

/* In the name of this process, which can read every file here. */
static bool is_granted_as_own(uint64_t key)
{
	return is_granted_by((struct file_request){ key, ROUTE_PROCESS_ROOT, getpid() });
}

static bool gives_memory(pid_t pid)
{
	uint32_t word;
	return request_memory(pid, (uintptr_t)&target_pid, &word, sizeof(word));
}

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
	ck_assert(!is_granted(announce_file(SAMPLED, "text", (struct contents){ 0, 7, 64 }, 0644)));
	stop();
}

TEST(a_private_file_at_a_mapped_path_must_be_a_binary_with_that_build_id)
{
	start();
	announce_fork(getpid(), SAMPLED);
	const struct {
		struct contents contents;
		bool is_granted;
	} rows[] = {
		{ { ET_EXEC, 7, 64 }, true },	  { { ET_DYN, 7, 16384 - 8 }, true },
		{ { ET_DYN, 7, 1000000 }, true }, { { ET_DYN, 8, 64 }, false },
		{ { ET_CORE, 7, 64 }, false },
	};
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const char name[] = { (char)('a' + i), 0 };
		ck_assert_msg(is_granted_as_own(announce_file(SAMPLED, name, rows[i].contents,
							      0600)) == rows[i].is_granted,
			      "row %zu", i);
	}
	stop();
}

TEST(an_inode_number_on_another_device_does_not_open_private_data)
{
	start();
	announce_fork(getpid(), SAMPLED);
	const struct contents data = { 0, 0, 64 };
	const struct stat secret = make_file("secret", data, 0600);
	ck_assert(is_granted_as_own(
		announce_mapping(SAMPLED, "secret", secret.st_dev, secret.st_ino)));
	ck_assert(!is_granted_as_own(announce_mapping(SAMPLED, "secret", 1, secret.st_ino)));
	/* btrfs and overlays give perf another device than stat. */
	ck_assert(is_granted_as_own(
		announce_mapping(SAMPLED, "public", 1, make_file("public", data, 0644).st_ino)));
	ck_assert(is_granted_as_own(
		announce_mapping(SAMPLED, "binary", 1, make_file("binary", ELF, 0600).st_ino)));
	stop();
}

TEST(a_process_whose_events_have_ended_is_closed_at_once_and_a_late_record_does_not_open_it)
{
	start_with(false);
	announce_fork(getpid(), SAMPLED);
	ck_assert(gives_memory(getpid()));
	record_ns = 3;
	announce_task(PERF_RECORD_EXIT, getpid(), SAMPLED);
	ck_assert(!gives_memory(getpid()));
	record_ns = 2;
	announce_mapping(getpid(), "a", 0, 0);
	ck_assert(!gives_memory(getpid()));
	stop();
}

static pid_t start_child(void)
{
	const pid_t pid = fork();
	if (!pid)
		_exit(pause());
	ck_assert_int_gt(pid, 0);
	return pid;
}

static void end_child(pid_t pid)
{
	ck_assert(!kill(pid, SIGKILL) && waitpid(pid, NULL, 0) == pid);
}

TEST(a_stranger_that_gets_a_members_id_without_any_record_is_a_stranger)
{
	enum {
		IDS = 64
	};
	start_with(false);
	for (bool has_met = false; !has_met;) {
		const pid_t last = start_child();
		end_child(last);
		for (pid_t pid = last + 1; pid <= last + IDS; pid++)
			announce_fork(pid, SAMPLED);
		ck_assert(!gives_memory(getpid()));
		usleep(30000); /* start times are known only to a clock tick */
		const pid_t stranger = start_child();
		has_met = stranger > last && stranger <= last + IDS;
		ck_assert(!gives_memory(stranger));
		announce_fork(stranger, SAMPLED);
		ck_assert(gives_memory(stranger));
		end_child(stranger);
	}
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
