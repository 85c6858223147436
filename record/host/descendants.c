#include "record/host/descendants.h"

#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/host/system_file.h"

static void list_newcomers(const struct hashmap *ancestors, u32_vec *seen, descendant_vec *out)
{
	AUTO_VEC u32_vec before = *seen;
	*seen = (u32_vec){ 0 };
	system_file_list_numbers(SYSTEM_PROCESSES, 0, seen);
	const uint32_t own_pid = machine_self()->pid;
	size_t next = 0;
	vec_for_each(pid, seen) {
		while (next < before.len && before.data[next] < *pid)
			next++;
		struct proc_status status;
		if ((next == before.len || before.data[next] != *pid) && *pid != own_pid &&
		    hashmap_get(ancestors, *pid) == NO_ID && proc_read_status(*pid, &status))
			vec_push(out, (struct descendant){ *pid, status.parent_pid,
							   proc_is_running(&status) });
	}
}

void descendants_find(const struct hashmap *ancestors, u32_vec *seen, descendant_vec *out)
{
	AUTO_VEC descendant_vec others = { 0 };
	list_newcomers(ancestors, seen, &others);
	CLEANUP(hashmap_deinit) struct hashmap found = { 0 };
	/* PIDs wrap around, so a child can come before its parent. */
	for (size_t count = SIZE_MAX; count != others.len;) {
		count = others.len;
		size_t kept = 0;
		vec_for_each(other, &others) {
			if (hashmap_get(ancestors, other->parent_pid) == NO_ID &&
			    hashmap_get(&found, other->parent_pid) == NO_ID) {
				others.data[kept++] = *other;
				continue;
			}
			hashmap_put(&found, other->pid, 0);
			vec_push(out, *other);
		}
		others.len = kept;
	}
}
