#include "record/user/cgroups.h"

#include "tests/unit/unit.h"

#include <unistd.h>

enum {
	GONE_THREAD = 1 << 30, /* above every pid_max */
	PROCESS = 7
};

TEST(a_thread_that_has_gone_is_asked_for_its_cgroup_once)
{
	struct cgroups cgroups = { 0 };
	ck_assert_str_eq(cgroups_find(&cgroups, 0, PROCESS, GONE_THREAD), "");
	/* The root is looked up whenever a thread is asked. */
	ck_assert_ptr_nonnull(cgroups.root);
	free(TAKE(cgroups.root));
	ck_assert_str_eq(cgroups_find(&cgroups, 0, PROCESS, GONE_THREAD), "");
	ck_assert_ptr_null(cgroups.root);
	cgroups_deinit(&cgroups);
}

TEST(a_living_thread_tells_what_one_that_has_gone_could_not)
{
	struct cgroups fresh = { 0 };
	struct cgroups cgroups = { 0 };
	const uint32_t self = (uint32_t)gettid();
	cgroups_find(&cgroups, 0, PROCESS, GONE_THREAD);
	ck_assert_str_eq(cgroups_find(&cgroups, 0, PROCESS, self),
			 cgroups_find(&fresh, 0, PROCESS, self));
	ck_assert_str_eq(cgroups_find(&cgroups, 0, PROCESS, GONE_THREAD),
			 cgroups_find(&fresh, 0, PROCESS, self));
	cgroups_deinit(&cgroups);
	cgroups_deinit(&fresh);
}
