#include "libcommon/base/alloc.h"
#include "record/host/thread.h"
#include "tests/unit/unit.h"

#include <semaphore.h>

static sem_t may_end;

static void wait_to_end(void *context)
{
	sem_wait(&may_end);
}

__attribute__((noinline)) static pthread_t abandon_a_thread(void)
{
	struct thread *thread = xmalloc(sizeof(*thread));
	ck_assert_ptr_null(thread_start(thread, "held", wait_to_end, thread));
	ck_assert(!thread_join_briefly(thread));
	return thread->handle;
}

/* LeakSanitizer has the last word on this one. */
TEST(a_held_thread_is_given_up_and_is_no_leak_if_it_ends_after_all)
{
	sem_init(&may_end, 0, 0);
	const pthread_t handle = abandon_a_thread();
	sem_post(&may_end);
	ck_assert_int_eq(pthread_join(handle, NULL), 0);
}
