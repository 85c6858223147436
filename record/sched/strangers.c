#include "record/sched/strangers.h"

#include "record/host/machine.h"
#include "record/host/proc.h"

enum {
	MAX_REMEMBERED = 1 << 15
};

void strangers_deinit(struct strangers *strangers)
{
	hashmap_deinit(&strangers->name_by_tid);
	strpool_deinit(&strangers->names);
	*strangers = (struct strangers){ 0 };
}

static str_id remember(struct strangers *strangers, uint32_t tid, const char *name)
{
	if (MAX(strangers->name_by_tid.len, strpool_count(&strangers->names)) >= MAX_REMEMBERED)
		strangers_deinit(strangers);
	const str_id id = strpool_add_len(&strangers->names, name, TASK_COMM_SIZE - 1);
	hashmap_put(&strangers->name_by_tid, tid, id);
	return id;
}

void strangers_follow(struct strangers *strangers, const struct perf_sideband *record)
{
	if (record->type == PERF_RECORD_COMM)
		remember(strangers, record->comm.tid, record->comm.name);
	if (record->type != PERF_RECORD_FORK)
		return;
	const str_id parents = hashmap_get(&strangers->name_by_tid, record->task.parent_tid);
	if (parents != NO_ID && strangers->name_by_tid.len < MAX_REMEMBERED)
		hashmap_put(&strangers->name_by_tid, record->task.tid, parents);
	else
		hashmap_remove(&strangers->name_by_tid, record->task.tid);
}

const char *strangers_name(struct strangers *strangers, uint32_t tid)
{
	str_id id = hashmap_get(&strangers->name_by_tid, tid);
	if (id == NO_ID) {
		char comm[TASK_COMM_SIZE];
		const bool is_read = !machine_self()->proc_is_foreign && proc_read_comm(tid, comm);
		id = remember(strangers, tid, is_read ? comm : "");
	}
	return strpool_get(&strangers->names, id);
}
