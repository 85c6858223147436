/*
 * The files in /proc and /sys that krec reads while it records. They go by name and not by path, so
 * that the worker, which can open nothing, can ask the broker for these and for no others. Safe for
 * any thread. Those of a process fail once it has ended, and most can block if it is stuck.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "record/host/folder.h"

enum system_file {
	/* Of the machine. */
	SYSTEM_PROCESSES, /* a folder */
	SYSTEM_CPU_TIMES,
	SYSTEM_CHILDREN_USAGE, /* a struct rusage of those that krec has waited for */
	SYSTEM_KALLSYMS,
	SYSTEM_MODULES,
	SYSTEM_KERNEL_NOTES,
	SYSTEM_TYPES, /* the BTF of `name`: a module, or vmlinux */
	/* Of the process or thread `id`: what ps shows to anyone. */
	SYSTEM_THREADS, /* a folder */
	SYSTEM_STATUS,
	SYSTEM_COMM,
	SYSTEM_CGROUP,
	SYSTEM_THREAD_STAT,
	SYSTEM_PROCESS_STAT,
	/* Likewise, but private. */
	SYSTEM_SYSCALL,
	SYSTEM_KERNEL_STACK,
	SYSTEM_COMMAND_LINE,
	SYSTEM_ENVIRONMENT,
	/* Of the module `name`. */
	SYSTEM_MODULE_LOAD, /* an inode, which tells one load from the next */
	SYSTEM_MODULE_NOTES,
	SYSTEM_MODULE_SECTIONS, /* two strings for each: its name, and its address */
	/* Of the cgroup whose path is `name`. */
	SYSTEM_CGROUP_ID,	/* an inode */
	SYSTEM_CGROUP_CHILDREN, /* a folder */
	SYSTEM_FILE_COUNT,
};

/* Appends the contents. Pass 0 and "" where a file takes no id or name. */
MUST_USE bool system_file_read(enum system_file file, uint32_t id, const char *name,
			       struct buffer *out);
/* These three give nothing, or 0, for what cannot be read. */
struct folder system_file_list(enum system_file file, const char *name);
/* Appends the names that are numbers, such as PIDs, in rising order. */
void system_file_list_numbers(enum system_file file, uint32_t id, u32_vec *out);
uint64_t system_file_inode(enum system_file file, const char *name);

/* From now on, this process reads them all through that function. Call it before any thread starts.
 */
void system_file_delegate(bool (*read)(enum system_file file, uint32_t id, const char *name,
				       struct buffer *out));

/* For the broker. */
MUST_USE bool system_file_read_here(enum system_file file, uint32_t id, const char *name,
				    struct buffer *out);
bool system_file_is_private(enum system_file file);
/* A descriptor for a large file that needs no privilege once it is open. Else -1. */
int system_file_open_large(enum system_file file, const char *name);
/* The folder of the hierarchy that has the perf_event controller, or "". Static. */
const char *system_file_cgroup_root(void);
bool system_file_is_cgroup_folder(const char *path);
