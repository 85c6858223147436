#include "record/broker/thread_news.h"

#include "libcommon/base/file.h"

#include <errno.h>
#include <sys/eventfd.h>

enum {
	/* For a main thread that the output holds up. */
	MAX_CHANGES = 1 << 20
};

struct error *thread_news_init(struct thread_news *news, bool is_wanted)
{
	*news = (struct thread_news){ .fd = is_wanted ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1,
				      .lock = PTHREAD_MUTEX_INITIALIZER };
	return is_wanted && news->fd < 0
		       ? error_errno(errno,
				     "cannot start; raise the limit on open files (ulimit -n)")
		       : NULL;
}

void thread_news_deinit(struct thread_news *news)
{
	file_close(&news->fd);
	vec_deinit(&news->changes);
}

bool thread_news_add(struct thread_news *news, const struct perf_sideband *record)
{
	if (news->fd < 0 || (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT))
		return false;
	/* A thread that the kernel cannot number would stand for krec, or for everyone. */
	if (!record->task.tid || record->task.tid > INT32_MAX)
		return false;
	pthread_mutex_lock(&news->lock);
	if (news->changes.len < MAX_CHANGES)
		vec_push(&news->changes,
			 (struct thread_change){ record->task.tid, record->task.parent_tid,
						 record->type == PERF_RECORD_EXIT });
	pthread_mutex_unlock(&news->lock);
	eventfd_write(news->fd, 1);
	return true;
}

thread_change_vec thread_news_take(struct thread_news *news)
{
	eventfd_t ignored;
	eventfd_read(news->fd, &ignored);
	pthread_mutex_lock(&news->lock);
	const thread_change_vec changes = news->changes;
	news->changes = (thread_change_vec){ 0 };
	pthread_mutex_unlock(&news->lock);
	return changes;
}
