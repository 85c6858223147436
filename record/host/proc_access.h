/*
 * Reaches into other processes: their memory, their root folder and the files that they map. The
 * worker can do none of this, and asks the broker. All of it can block on a process that is stuck.
 */
#pragma once

#include "libcommon/base/buffer.h"

/*
 * A thread through which /proc shows the process's memory, files and root. That is the leader,
 * unless it has exited before the others.
 */
uint32_t proc_find_live_thread(uint32_t pid);

/* Appends the thread's maps file, or nothing. */
void proc_read_maps(uint32_t tid, struct buffer *out);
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
