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
	uint64_t switches; /* how often the thread has left a CPU */
	bool has_memory;   /* a kernel thread has none */
};

/* These two never block. */
MUST_USE bool proc_read_status(uint32_t tid, struct proc_status *ret);
MUST_USE bool proc_read_comm(uint32_t tid, char comm[TASK_COMM_SIZE]);

/* A leader that has exited stays as a zombie while other threads run. */
static inline bool proc_is_running(const struct proc_status *status)
{
	return (status->state != 'Z' && status->state != 'X') || status->threads > 1;
}

struct proc_stat {
	uint64_t start_unix_ns;
	uint64_t start_boot_ns; /* the same, by CLOCK_BOOTTIME; rounded down to a clock tick */
	uint64_t code_start;	/* the main executable's text */
	uint64_t code_end;
	uint64_t stack_start;
};

/* It can block on a process that is stuck: call it through a guard. */
MUST_USE bool proc_read_stat(uint32_t pid, struct proc_stat *ret);
/* How often any CPU has switched threads, or gone to or from idle. 0 if that is unknown. */
uint64_t proc_count_switches(void);
