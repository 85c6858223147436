/* The names of threads that are not recorded, but wake those that are. For the main thread. */
#pragma once

#include "libcommon/linux/tasks.h"

/* All zeros is empty. */
struct strangers {
	struct hashmap name_by_tid;
	struct strpool names;
};

/* Takes the records of new names and new threads, from the whole machine. */
void strangers_follow(struct strangers *strangers, const struct perf_sideband *record);
/* "" if the thread has gone without having been announced. Borrowed until the next call. */
const char *strangers_name(struct strangers *strangers, uint32_t tid);
void strangers_deinit(struct strangers *strangers);
