/* Finds on this machine the perf map and the jitdump of a process in a perf.data. */
#pragma once

#include "libcommon/linux/tasks.h"
#include "report/replay/perf_files.h"

/* Remembers the mapped file if it is the process's jitdump. */
void perf_jit_note_mapping(struct perf_files *files, const struct process *process,
			   const struct perf_mmap *mmap);
/* Adds an object for the process's anonymous code, with what the two files say of it. */
uint32_t perf_jit_add(struct perf_files *files, const struct process *process);
