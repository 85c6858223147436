#include "record/tasks/cgroup_paths.h"

#include "tests/unit/unit.h"

#include <unistd.h>

enum {
	GONE_THREAD = 1 << 30, /* above every pid_max */
	PROCESS = 7
};

TEST(a_thread_that_has_gone_is_asked_for_its_cgroup_once)
{
	struct cgroup_paths cgroups = { 0 };
	ck_assert_str_eq(cgroup_paths_find(&cgroups, 0, PROCESS, GONE_THREAD), "");
	/* The root is looked up whenever a thread is asked. */
	ck_assert_ptr_nonnull(cgroups.root);
	free(TAKE(cgroups.root));
	ck_assert_str_eq(cgroup_paths_find(&cgroups, 0, PROCESS, GONE_THREAD), "");
	ck_assert_ptr_null(cgroups.root);
	cgroup_paths_deinit(&cgroups);
}

TEST(a_living_thread_tells_what_one_that_has_gone_could_not)
{
	struct cgroup_paths fresh = { 0 };
	struct cgroup_paths cgroups = { 0 };
	const uint32_t self = (uint32_t)gettid();
	cgroup_paths_find(&cgroups, 0, PROCESS, GONE_THREAD);
	ck_assert_str_eq(cgroup_paths_find(&cgroups, 0, PROCESS, self),
			 cgroup_paths_find(&fresh, 0, PROCESS, self));
	ck_assert_str_eq(cgroup_paths_find(&cgroups, 0, PROCESS, GONE_THREAD),
			 cgroup_paths_find(&fresh, 0, PROCESS, self));
	cgroup_paths_deinit(&cgroups);
	cgroup_paths_deinit(&fresh);
}
