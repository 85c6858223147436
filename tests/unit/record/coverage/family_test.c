#include "libcommon/base/clock.h"
#include "record/coverage/family.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORK_NS (200 * NS_PER_MS)

/* A child that has used WORK_NS, and stopped. */
static pid_t start_worker(void)
{
	const pid_t pid = fork();
	if (!pid) {
		while (clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) < WORK_NS)
			continue;
		raise(SIGSTOP);
		_exit(0);
	}
	ck_assert_int_eq(waitpid(pid, NULL, WUNTRACED), pid);
	return pid;
}

static void end_worker(pid_t pid)
{
	kill(pid, SIGCONT);
	ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
}

/* To the nearest worker's worth: /proc rounds down to 10 ms. */
static uint64_t workers_in(const struct family *family, enum kin kin)
{
	return (cpu_time_sum(family->used[kin]) + WORK_NS / 2) / WORK_NS;
}

TEST(a_child_counts_once_whether_or_not_it_was_seen_alive_and_not_for_its_past)
{
	struct family family = { .is_reaped_by_krec = true };
	const pid_t earlier = start_worker();
	family_add(&family, (uint32_t)earlier, KIN_EARLIER);
	family_update(&family);
	end_worker(earlier);
	family_update(&family);
	ck_assert_uint_eq(workers_in(&family, KIN_FOLLOWED) + workers_in(&family, KIN_EARLIER), 0);
	ck_assert_uint_eq(family.ends[KIN_EARLIER], 1);

	const pid_t seen = start_worker();
	family_add(&family, (uint32_t)seen, KIN_FOLLOWED);
	family_add(&family, (uint32_t)seen, KIN_SETID);
	family_update(&family);
	end_worker(seen);
	end_worker(start_worker());
	family_update(&family);
	ck_assert_uint_eq(workers_in(&family, KIN_SETID), 1);
	ck_assert_uint_eq(workers_in(&family, KIN_FOLLOWED), 1);
	family_deinit(&family);
}
