#include "record/probe_lookup.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "record/events/operands.h"
#include "record/host/machine.h"
#include "record/host/signals.h"
#include "record/probe_sites.h"
#include "record/sandbox/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_LIMIT_NS (60 * NS_PER_S)
#define MAX_ANSWER_SIZE (PROBE_MAX_SITES * sizeof(struct probe_site) + 1)

/* An answer is the sites or a message, and then one of these, which shows that it is whole. */
enum {
	ANSWER_SITES = 1,
	ANSWER_ERROR = 2
};

enum {
	MAX_MESSAGE_SIZE = 1024
};

static _Noreturn void run_child(int fd, const struct probe_query *query, int answer_fd)
{
	prctl(PR_SET_NAME, "krec-lookup");
	for (int standard = 0; standard <= STDERR_FILENO; standard++)
		close(standard);
	u32_vec kept = { 0 };
	vec_push(&kept, (uint32_t)fd);
	vec_push(&kept, (uint32_t)answer_fd);
	struct binary *binary = NULL;
	probe_site_vec sites = { 0 };
	struct error *error = confine(&kept) ?: binary_open(fd, &binary);
	error = error ?: probe_sites_find(binary, query, &sites);
	struct buffer answer = { 0 };
	if (error)
		buffer_put(&answer, error->message, strnlen(error->message, MAX_MESSAGE_SIZE));
	else
		buffer_put(&answer, sites.data, sites.len * sizeof(*sites.data));
	buffer_put_u8(&answer, error ? ANSWER_ERROR : ANSWER_SITES);
	_exit(file_write_all(answer_fd, answer.data, answer.len) != 0);
}

/* False if it takes too long, is too large, or the user gives up. */
static bool read_answer(int fd, struct buffer *out)
{
	const uint64_t deadline_ns = machine_now_ns() + TIME_LIMIT_NS;
	while (machine_now_ns() < deadline_ns && out->len <= MAX_ANSWER_SIZE) {
		if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 200) <= 0) {
			if (signals_take().stop)
				return false;
			continue;
		}
		uint8_t bytes[4096];
		const ssize_t size = read(fd, bytes, sizeof(bytes));
		if (size <= 0)
			return !size;
		buffer_put(out, bytes, (size_t)size);
	}
	return false;
}

static bool is_valid(const struct probe_site *site, uint64_t file_size)
{
	bool valid = site->file_offset < file_size && site->semaphore_offset < file_size &&
		     site->argument_count <= PROBE_MAX_ARGUMENTS;
	for (uint32_t i = 0; valid && i < site->argument_count; i++)
		valid = operands_is_valid(arch_of_host(), &site->arguments[i]);
	return valid;
}

static bool take_sites(int fd, const struct buffer *answer, probe_site_vec *out)
{
	struct stat status;
	struct probe_site site;
	if (!answer->len || answer->len % sizeof(site) || !file_stat(fd, &status))
		return false;
	for (size_t at = 0; at < answer->len; at += sizeof(site)) {
		memcpy(&site, answer->data + at, sizeof(site));
		if (!is_valid(&site, (uint64_t)status.st_size))
			return false;
		vec_push(out, site);
	}
	return true;
}

struct error *probe_lookup(int fd, const struct probe_query *query, probe_site_vec *out)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot look it up (see ulimit -n)");
	/* The child must find this settled, since it is not the process that it describes. */
	machine_self();
	const pid_t pid = fork();
	if (pid == 0)
		run_child(fd, query, ends[1]);
	AUTO_CLOSE int answer_fd = ends[0];
	const int errnum = errno;
	file_close(&ends[1]);
	if (pid < 0)
		return error_errno(errnum, "cannot look it up (see ulimit -u)");
	AUTO_BUFFER struct buffer answer = { 0 };
	const bool has_ended = read_answer(answer_fd, &answer);
	kill(pid, SIGKILL);
	/* One that a file system holds cannot be waited for. */
	while (waitpid(pid, NULL, has_ended ? 0 : WNOHANG) < 0 && errno == EINTR)
		continue;
	const uint8_t kind = has_ended && answer.len ? answer.data[--answer.len] : 0;
	if (kind == ANSWER_ERROR)
		return error_format("%.*s", MAX_MESSAGE_SIZE, buffer_text(&answer));
	if (kind == ANSWER_SITES && take_sites(fd, &answer, out))
		return NULL;
	return error_format("the search of the file gave no usable answer; it may be damaged");
}
