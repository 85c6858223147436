#include "record/broker/jit_grants.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/jit/jit_files.h"
#include "record/broker/protocol.h"
#include "record/host/proc.h"
#include "record/host/proc_access.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_DUMP_SIZE (1024 * MIB)
/* File times and a process's start time are both coarse. */
#define CLOCK_SLACK_NS (50 * NS_PER_MS)

enum {
	MAX_HANDLES = 1 << 17
};

struct jit_process {
	uint32_t pid; /* 0 in a free slot */
	uint32_t namespace_pid;
	uint32_t uid;		/* NO_ID if unknown */
	uint64_t start_unix_ns; /* or 0; an older map is a namesake's */
	int tmp_fd;
};

struct jit_grants {
	pthread_mutex_t lock;
	VEC(struct jit_process) processes; /* by handle */
	u32_vec free_handles;
};

struct jit_grants *jit_grants_create(void)
{
	struct jit_grants *jits = xcalloc(1, sizeof(*jits));
	pthread_mutex_init(&jits->lock, NULL);
	return jits;
}

void jit_grants_destroy(struct jit_grants *jits)
{
	if (!jits)
		return;
	vec_for_each(process, &jits->processes)
		file_close(&process->tmp_fd);
	vec_deinit(&jits->processes);
	vec_deinit(&jits->free_handles);
	free(jits);
}

static bool learn_running(uint32_t tid, struct jit_process *process)
{
	AUTO_CLOSE int root = proc_open_link("/proc/%u/root", tid);
	struct proc_status status;
	struct proc_stat stat;
	if (root < 0 || !proc_read_status(tid, &status) || !proc_read_stat(process->pid, &stat))
		return false;
	*process = (struct jit_process){ process->pid, status.namespace_pid, status.uid,
					 stat.start_unix_ns, proc_open_beneath(root, "tmp") };
	return true;
}

/* NO_ID if there are too many. */
static uint32_t add_handle(struct jit_grants *jits, struct jit_process process)
{
	uint32_t handle = NO_ID;
	pthread_mutex_lock(&jits->lock);
	if (jits->free_handles.len) {
		handle = jits->free_handles.data[--jits->free_handles.len];
		jits->processes.data[handle] = process;
	} else if (jits->processes.len < MAX_HANDLES) {
		handle = (uint32_t)jits->processes.len;
		vec_push(&jits->processes, process);
	}
	pthread_mutex_unlock(&jits->lock);
	return handle;
}

int jit_grants_attach(const struct grants *grants, const struct message *request,
		      struct message *reply)
{
	const uint32_t pid = request->id, tid = members_find_thread(grants->members, pid);
	if (!pid || (!tid && !members_held(grants->members, pid)))
		return EACCES;
	/* If it has ended already, its files can still be found if it shared krec's namespaces. */
	struct jit_process process = { pid, pid, grants->trusts_target ? getuid() : NO_ID,
				       request->value, -1 };
	if (tid && learn_running(tid, &process))
		reply->value = tid;
	else if (process.start_unix_ns)
		process.tmp_fd = proc_open_link("/tmp");
	reply->id = add_handle(grants->jits, process);
	if (reply->id == NO_ID)
		file_close(&process.tmp_fd);
	return reply->id == NO_ID ? ENOSPC : 0;
}

/* A copy with its own descriptor. Its pid is 0 for a handle that is not in use. */
static struct jit_process get_process(struct jit_grants *jits, uint32_t handle)
{
	struct jit_process process = { .tmp_fd = -1 };
	pthread_mutex_lock(&jits->lock);
	if (handle < jits->processes.len) {
		process = jits->processes.data[handle];
		process.tmp_fd =
			process.tmp_fd < 0 ? -1 : fcntl(process.tmp_fd, F_DUPFD_CLOEXEC, 0);
	}
	pthread_mutex_unlock(&jits->lock);
	return process;
}

static int find_map(const struct jit_process *process)
{
	AUTO_FREE char *name = xasprintf("perf-%u.map", process->namespace_pid);
	return proc_open_beneath(process->tmp_fd, name);
}

static int find_dump(const struct grants *grants, const struct jit_process *process, uint64_t key,
		     uint64_t runtime_addr)
{
	CLEANUP(listed_file_deinit) struct listed_file file = mapped_files_get(grants->files, key);
	const char *path =
		file.mmap.path && jit_files_is_dump_path(file.mmap.path) ? file.mmap.path : NULL;
	const uint32_t tid = members_find_thread(grants->members, process->pid);
	AUTO_CLOSE int root = tid && path ? proc_open_link("/proc/%u/root", tid) : -1;
	int fd = root < 0 ? -1 : proc_open_beneath(root, path);
	if (fd < 0 && tid)
		fd = proc_open_mapping(tid, runtime_addr, runtime_addr + 1);
	if (fd >= 0 || !path)
		return fd;
	AUTO_CLOSE int own_root = proc_open_link("/");
	return proc_open_beneath(own_root, path);
}

static enum jit_refusal judge(const struct jit_process *process, const struct stat *status,
			      bool is_dump)
{
	if (!S_ISREG(status->st_mode))
		return JIT_NOT_REGULAR;
	/* Another user could plant false names, or link to a file that the process cannot read. */
	const bool is_own = status->st_uid == process->uid;
	const bool is_public =
		status->st_mode & S_IROTH && (!status->st_uid || process->uid == NO_ID);
	if (!is_own && !is_public)
		return JIT_ANOTHER_USERS;
	if (clock_to_ns(status->st_mtim) + CLOCK_SLACK_NS < process->start_unix_ns)
		return JIT_TOO_OLD;
	return is_dump && (uint64_t)status->st_size > MAX_DUMP_SIZE ? JIT_TOO_LARGE : JIT_GRANTED;
}

int jit_grants_open(const struct grants *grants, const struct message *request,
		    struct message *reply)
{
	const bool is_dump = request->code == REQUEST_JIT_DUMP;
	struct jit_process process = get_process(grants->jits, request->id);
	if (!process.pid)
		return EINVAL;
	AUTO_CLOSE int path_fd =
		is_dump ? find_dump(grants, &process, request->value, request->extent)
			: find_map(&process);
	file_close(&process.tmp_fd);
	struct stat status;
	if (path_fd < 0 || fstat(path_fd, &status))
		return ENOENT;
	reply->value = judge(&process, &status, is_dump);
	if (reply->value == JIT_GRANTED)
		message_put_fd(reply, proc_reopen_regular(path_fd));
	return 0;
}

int jit_grants_release(const struct grants *grants, const struct message *request,
		       struct message *reply)
{
	(void)reply;
	struct jit_grants *jits = grants->jits;
	pthread_mutex_lock(&jits->lock);
	const bool is_in_use =
		request->id < jits->processes.len && jits->processes.data[request->id].pid;
	if (is_in_use) {
		file_close(&jits->processes.data[request->id].tmp_fd);
		jits->processes.data[request->id].pid = 0;
		vec_push(&jits->free_handles, request->id);
	}
	pthread_mutex_unlock(&jits->lock);
	return is_in_use ? 0 : EINVAL;
}
