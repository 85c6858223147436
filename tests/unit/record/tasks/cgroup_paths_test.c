#include "record/tasks/cgroup_paths.h"

#include "record/host/system_file.h"
#include "tests/unit/unit.h"

#include <unistd.h>

enum {
	GONE_THREAD = 1 << 30, /* above every pid_max */
	PROCESS = 7
};

static size_t readings;

static bool count_reading(enum system_file file, uint32_t id, const char *name, struct buffer *out)
{
	readings += file == SYSTEM_CGROUP;
	return system_file_read_here(file, id, name, out);
}

TEST(a_thread_that_has_gone_is_asked_for_its_cgroup_once)
{
	system_file_delegate(count_reading);
	struct cgroup_paths cgroups = { 0 };
	for (int i = 0; i < 2; i++) {
		ck_assert_str_eq(cgroup_paths_find(&cgroups, 0, PROCESS, GONE_THREAD), "");
		ck_assert_uint_eq(readings, 1);
	}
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
