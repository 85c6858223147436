/* Other processes, as /proc shows them. Any of these can fail because the process has ended. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/linux/tasks.h"

struct proc_status {
	char state; /* R, S, D, Z and so on */
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t namespace_pid; /* as it sees itself */
	uint32_t uid;		/* for access to files */
	uint32_t threads;
	bool has_memory; /* a kernel thread has none */
};

/* Whether /proc numbers processes as krec's PID namespace does. */
bool proc_is_ours(void);

/* These two never block. */
MUST_USE bool proc_read_status(uint32_t tid, struct proc_status *ret);
MUST_USE bool proc_read_comm(uint32_t tid, char comm[TASK_COMM_SIZE]);

/* A leader that has exited stays as a zombie while other threads run. */
static inline bool proc_is_running(const struct proc_status *status)
{
	return (status->state != 'Z' && status->state != 'X') || status->threads > 1;
}

/* The rest can block on a process that is stuck: call them through a guard. */

struct proc_stat {
	uint64_t start_unix_ns;
	uint64_t code_start; /* the main executable's text */
	uint64_t code_end;
};

MUST_USE bool proc_read_stat(uint32_t pid, struct proc_stat *ret);
/*
 * A thread through which /proc shows the process's memory, files and root. That is the leader,
 * unless it has exited before the others.
 */
uint32_t proc_find_live_thread(uint32_t pid);
/* Appends the maps file. */
void proc_read_maps(uint32_t pid, struct buffer *out);
/* Returns how many bytes could be read. */
size_t proc_read_memory(uint32_t tid, uint64_t runtime_addr, void *out, size_t size);

/* These give an O_PATH descriptor, which has no effect on a FIFO or a device, or -1. */
PRINTF_LIKE(1, 2) int proc_open_link(const char *path_format, ...);
/* The file that is mapped at `start`. */
int proc_open_mapping(uint32_t pid, uint64_t start, uint64_t end);
/* A path with `root_fd` as its root. No symlink is followed. */
int proc_open_beneath(int root_fd, const char *path);
/* Opens an O_PATH descriptor for reading if it is a regular file. Else -1 and errno. */
int proc_reopen_regular(int path_fd);
