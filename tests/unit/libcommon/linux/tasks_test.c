#include "libcommon/linux/tasks.h"
#include "tests/unit/unit.h"

#define AUTO_TASKS CLEANUP(tasks_deinit)

enum {
	SHELL = 10,
	CHILD = 20,
	TEXT = 0x1000
};

static void run(struct tasks *tasks, uint32_t pid, const char *name, uint32_t object, uint64_t time)
{
	tasks_comm(tasks, &(struct perf_comm){ pid, pid, true, name }, time);
	tasks_map(tasks_find_process(tasks, pid), (struct mapping){ TEXT, 2 * TEXT, 0, object });
}

static void start(struct tasks *tasks, uint32_t pid, uint32_t tid, uint32_t parent, uint64_t time)
{
	tasks_fork(tasks, &(struct perf_task){ pid, parent, tid, parent }, time);
}

static void end(struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time)
{
	tasks_exit(tasks, &(struct perf_task){ .pid = pid, .tid = tid }, time);
}

static uint32_t object_at(const struct tasks *tasks, uint32_t tid, uint64_t addr)
{
	const struct mapping *mapping =
		address_space_find(&tasks_find(tasks, tid)->process->maps->space, addr);
	return mapping ? mapping->object : NO_ID;
}

TEST(a_fork_copies_the_name_and_the_maps_and_then_goes_its_own_way)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	run(&tasks, SHELL, "sh", 1, 1);
	start(&tasks, CHILD, CHILD, SHELL, 2);
	tasks_map(tasks_find_process(&tasks, SHELL), (struct mapping){ TEXT, 2 * TEXT, 0, 2 });
	ck_assert_str_eq(tasks_find(&tasks, CHILD)->comm, "sh");
	ck_assert_uint_eq(object_at(&tasks, CHILD, TEXT), 1);
	ck_assert_uint_eq(object_at(&tasks, SHELL, TEXT), 2);
}

TEST(an_exec_clears_the_maps_and_a_rename_does_not)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	run(&tasks, SHELL, "sh", 1, 1);
	tasks_comm(&tasks, &(struct perf_comm){ SHELL, SHELL, false, "renamed" }, 2);
	ck_assert_uint_eq(object_at(&tasks, SHELL, TEXT), 1);
	tasks_comm(&tasks, &(struct perf_comm){ SHELL, SHELL, true, "cc" }, 3);
	ck_assert_uint_eq(object_at(&tasks, SHELL, TEXT), NO_ID);
}

TEST(a_process_lives_until_its_last_thread_ends)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	run(&tasks, SHELL, "sh", 1, 1);
	start(&tasks, SHELL, 11, SHELL, 2);
	end(&tasks, SHELL, SHELL, 3);
	tasks_collect(&tasks, 100, NULL, NULL);
	ck_assert_uint_eq(object_at(&tasks, 11, TEXT), 1);
	end(&tasks, SHELL, 11, 200);
	tasks_collect(&tasks, 200, NULL, NULL);
	ck_assert_uint_eq(object_at(&tasks, 11, TEXT), 1);
	/* The leader's own end was seen, and has been forgotten. */
	tasks_collect(&tasks, 201, NULL, NULL);
	ck_assert_uint_eq(tasks.tasks.len + tasks.processes.len, 0);
}

TEST(a_leader_that_nothing_announced_outlives_the_threads_that_were_seen)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	tasks_map(tasks_get(&tasks, SHELL, 11)->process, (struct mapping){ TEXT, 2 * TEXT, 0, 1 });
	end(&tasks, SHELL, 11, 2);
	tasks_collect(&tasks, 100, NULL, NULL);
	ck_assert_uint_eq(object_at(&tasks, SHELL, TEXT), 1);
}

TEST(a_reused_pid_is_another_process_even_if_the_exit_was_lost)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	run(&tasks, SHELL, "sh", 1, 1);
	run(&tasks, CHILD, "old", 2, 2);
	const uint32_t serial = tasks_find_process(&tasks, CHILD)->serial;
	start(&tasks, CHILD, CHILD, SHELL, 3);
	tasks_collect(&tasks, 100, NULL, NULL);
	ck_assert_uint_ne(tasks_find_process(&tasks, CHILD)->serial, serial);
	ck_assert_uint_eq(object_at(&tasks, CHILD, TEXT), 1);
	ck_assert_uint_eq(tasks.processes.len, 2);
}

TEST(a_thread_that_calls_exec_leaves_nothing_behind)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	run(&tasks, SHELL, "sh", 1, 1);
	start(&tasks, SHELL, 11, SHELL, 2);
	end(&tasks, SHELL, SHELL, 3);
	run(&tasks, SHELL, "cc", 2, 4);
	tasks_collect(&tasks, 100, NULL, NULL);
	ck_assert_uint_eq(tasks.tasks.len, 1);
	ck_assert_uint_eq(tasks.processes.len, 1);
	ck_assert_uint_eq(object_at(&tasks, SHELL, TEXT), 2);
}

TEST(anonymous_memory_replaces_a_library_but_not_the_programs_text)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	run(&tasks, SHELL, "sh", 1, 1);
	struct process *process = tasks_find_process(&tasks, SHELL);
	tasks_map(process, (struct mapping){ 2 * TEXT, 3 * TEXT, 0, 2 });
	tasks_map(process, (struct mapping){ 1, 4 * TEXT, 0, MAPPING_ANONYMOUS });
	ck_assert_uint_eq(object_at(&tasks, SHELL, TEXT - 1), MAPPING_ANONYMOUS);
	ck_assert_uint_eq(object_at(&tasks, SHELL, TEXT), 1);
	ck_assert_uint_eq(object_at(&tasks, SHELL, 2 * TEXT), MAPPING_ANONYMOUS);
}

TEST(records_in_any_order_keep_the_tables_consistent)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	uint64_t seed = 1;
	for (uint64_t time = 1; time < 20000; time++) {
		const uint32_t pid = 1 + unit_random(&seed) % 5, other = 1 + unit_random(&seed) % 8;
		const uint64_t kind = unit_random(&seed) % 6;
		if (kind < 2)
			start(&tasks, pid, kind ? pid : other, kind ? other : pid, time);
		else if (kind == 2)
			run(&tasks, pid, "program", other, time);
		else if (kind == 3)
			end(&tasks, pid, other, time);
		else if (kind == 4)
			ck_assert_uint_eq(tasks_get(&tasks, pid, other)->process->pid, pid);
		else
			tasks_collect(&tasks, time, NULL, NULL);
	}
	vec_for_each(task, &tasks.tasks)
		ck_assert_ptr_eq(tasks_find(&tasks, (*task)->tid), *task);
	ck_assert_uint_lt(tasks.processes.len, 40);
}

TEST(only_the_kernels_own_names_stand_for_anonymous_memory)
{
	static const char *const anonymous[] = { "",
						 "//anon",
						 "[heap]",
						 "[anon:jit]",
						 "/dev/zero",
						 "/dev/zero (deleted)",
						 "/SYSV0000beef (deleted)",
						 "/anon_hugepage (deleted)" };
	static const char *const files[] = { "/SYSVx/jit-1.dump", "/SYSV0000beef/lib.so",
					     "/dev/zero.so", "/anon_hugepages/app", "[vdso]" };
	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
		ck_assert_msg(tasks_path_is_anonymous(anonymous[i]), "%s", anonymous[i]);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		ck_assert_msg(!tasks_path_is_anonymous(files[i]), "%s", files[i]);
}

TEST(a_mapping_that_finds_no_room_is_not_taken_for_the_one_it_replaces)
{
	AUTO_TASKS struct tasks tasks = { 0 };
	struct process *process = tasks_get(&tasks, SHELL, SHELL)->process;
	for (uint64_t i = 1; i <= TASKS_MAX_MAPPINGS; i++)
		tasks_map(process, (struct mapping){ 4 * i * TEXT, (4 * i + 3) * TEXT, 0, 1 });
	ck_assert(!process->maps->is_overfull);
	tasks_map(process, (struct mapping){ 5 * TEXT, 6 * TEXT, 0, 2 });
	ck_assert(process->maps->is_overfull);
	ck_assert_uint_eq(object_at(&tasks, SHELL, 5 * TEXT), NO_ID);
	ck_assert_uint_le(process->maps->space.mappings.len, TASKS_MAX_MAPPINGS);
}
