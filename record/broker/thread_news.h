/* Births and ends of threads, on their way from the sideband's thread to the broker's main one. */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/vec.h"
#include "libcommon/linux/perf_record.h"

#include <pthread.h>

struct thread_change {
	uint32_t tid;
	uint32_t parent_tid;
	bool has_ended;
};

typedef VEC(struct thread_change) thread_change_vec;

struct thread_news {
	int fd; /* readable while there is news; -1 if nobody wants any */
	pthread_mutex_t lock;
	thread_change_vec changes;
};

/* Call thread_news_deinit() also after an error. */
MUST_USE struct error *thread_news_init(struct thread_news *news, bool is_wanted);
void thread_news_deinit(struct thread_news *news);
/* For any thread, and any record. Returns whether it was news. */
bool thread_news_add(struct thread_news *news, const struct perf_sideband *record);
/* All that has gathered, oldest first, for the caller to free. */
thread_change_vec thread_news_take(struct thread_news *news);
