#include "record/events/target.h"

#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "record/host/cgroups.h"
#include "record/host/descendants.h"
#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/host/proc_access.h"
#include "record/host/system_file.h"
#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

static bool contains(const u32_vec *sorted, uint32_t value)
{
	return sorted->len &&
	       bsearch(&value, sorted->data, sorted->len, sizeof(value), vec_compare_u32);
}

static void add_sorted(u32_vec *sorted, uint32_t value)
{
	if (!contains(sorted, value)) {
		size_t at = sorted->len;
		while (at && sorted->data[at - 1] > value)
			at--;
		vec_splice(sorted, at, 0, 1);
		sorted->data[at] = value;
	}
}

/* Adds the process of a thread. As in perf, -p also takes any thread's ID. */
static struct error *add_process_of(uint32_t tid, const char *what, u32_vec *pids)
{
	struct proc_status status;
	if (!proc_read_status(tid, &status) || !proc_is_running(&status))
		return error_format("there is no %s %u; see ps -eL", what, tid);
	add_sorted(pids, status.pid);
	return NULL;
}

/* The kernel lets a user sample the processes whose root folder it lets that user see. */
static void add_own_descendants(struct target *target)
{
	CLEANUP(hashmap_deinit) struct hashmap ancestors = { 0 };
	vec_for_each(pid, &target->whole_pids)
		hashmap_put(&ancestors, *pid, 0);
	AUTO_VEC u32_vec seen = { 0 };
	AUTO_VEC descendant_vec found = { 0 };
	descendants_find(&ancestors, &seen, &found);
	vec_for_each(it, &found) {
		AUTO_CLOSE int root =
			proc_open_link("/proc/%u/root", proc_find_live_thread(it->pid));
		if (root >= 0) {
			add_sorted(&target->whole_pids, it->pid);
			add_sorted(&target->pids, it->pid);
		}
	}
}

/* Not through the C library, whose lookups a static program lacks. */
static bool find_user(const char *name, uint64_t *ret)
{
	if (parse_u64(name, ret))
		return true;
	FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *entry = NULL;
	while (file && (entry = fgetpwent(file)) && strcmp(entry->pw_name, name) != 0)
		continue;
	*ret = entry ? entry->pw_uid : 0;
	if (file)
		fclose(file);
	return entry;
}

struct error *target_add_user(struct target_settings *settings)
{
	uint64_t uid;
	if (!find_user(settings->user, &uid))
		return error_format(
			"-u: /etc/passwd has no user \"%s\"; give the number that id -u prints",
			settings->user);
	AUTO_VEC u32_vec pids = { 0 };
	system_file_list_numbers(SYSTEM_PROCESSES, 0, &pids);
	struct proc_status status;
	vec_for_each(pid, &pids)
		if (*pid != (uint32_t)getpid() && proc_read_status(*pid, &status) &&
		    status.uid == uid && status.has_memory)
			add_sorted(&settings->pids, *pid);
	return settings->pids.len
		       ? NULL
		       : error_format(
				 "-u: %s has no process now; use -a, which also sees later ones",
				 settings->user);
}

bool target_refresh(struct target *target, const struct target_settings *settings)
{
	if (settings->tree && !target->cpu_wide)
		add_own_descendants(target);
	AUTO_VEC u32_vec before = target->sideband_tids;
	target->sideband_tids = (u32_vec){ 0 };
	target->sampled_tids.len = 0;
	bool has_new = false;
	vec_for_each(pid, &target->pids) {
		AUTO_VEC u32_vec tids = { 0 };
		system_file_list_numbers(SYSTEM_THREADS, *pid, &tids);
		vec_for_each(tid, &tids) {
			has_new |= !contains(&before, *tid);
			vec_push(&target->sideband_tids, *tid);
			if (contains(&target->whole_pids, *pid) || contains(&settings->tids, *tid))
				vec_push(&target->sampled_tids, *tid);
		}
	}
	vec_sort(&target->sideband_tids, vec_compare_u32);
	return has_new;
}

static struct error *open_cgroup(struct target *target, const char *name)
{
	struct error *error = cgroups_open(name, &target->cgroup_fd);
	if (error)
		return error;
	target->cgroup_id = machine_inode("/proc/self/fd/%d", target->cgroup_fd);
	target->cpu_stat_fd = openat(target->cgroup_fd, "cpu.stat", O_RDONLY | O_CLOEXEC);
	return NULL;
}

struct error *target_init(struct target *target, const struct target_settings *settings,
			  const struct perf_features *features, uint32_t command_pid)
{
	*target = (struct target){ 0 };
	target->cpu_wide = target->filtered = settings->tree && features->cpu_wide;
	if (settings_samples_command(settings)) {
		target->on_exec = true;
		target->command_pid = command_pid;
		vec_push(&target->sampled_tids, command_pid);
		vec_push(&target->sideband_tids, command_pid);
		return NULL;
	}
	if (machine_self()->proc_is_foreign)
		return error_format("/proc does not show krec's PID namespace; mount one that does "
				    "(unshare --mount-proc)");
	if (!settings_attaches(settings)) {
		target->cpu_wide = true;
		if (!features->cpu_wide)
			return features_refusal(features, settings->cgroup     ? "-G"
							  : settings->all_cpus ? "-a"
									       : "-C");
		return settings->cgroup ? open_cgroup(target, settings->cgroup) : NULL;
	}
	struct error *error = NULL;
	vec_for_each(pid, &settings->pids) {
		error = error ?: add_process_of(*pid, "process", &target->whole_pids);
		/* Any of a user's may have ended since they were listed. */
		if (settings->user)
			error_discard(TAKE(error));
	}
	vec_for_each(pid, &target->whole_pids)
		add_sorted(&target->pids, *pid);
	vec_for_each(tid, &settings->tids)
		error = error ?: add_process_of(*tid, "thread", &target->pids);
	target_refresh(target, settings);
	return error;
}

void target_deinit(struct target *target)
{
	if (target->cgroup_id) {
		file_close(&target->cgroup_fd);
		file_close(&target->cpu_stat_fd);
	}
	vec_deinit(&target->sampled_tids);
	vec_deinit(&target->sideband_tids);
	vec_deinit(&target->pids);
	vec_deinit(&target->whole_pids);
}

bool target_is_alive(const struct target_settings *settings)
{
	struct proc_status status;
	vec_for_each(pid, &settings->pids)
		if (proc_read_status(*pid, &status) && proc_is_running(&status))
			return true;
	vec_for_each(tid, &settings->tids)
		if (proc_read_status(*tid, &status) && status.state != 'Z' && status.state != 'X')
			return true;
	return false;
}
