#include "record/coverage/family.h"

void family_add(struct family *family, uint32_t id, enum kin kin)
{
	const bool is_new = hashmap_get(&family->kin_by_pid, id) == NO_ID;
	if (is_new)
		vec_push(&family->members,
			 (struct family_member){ .id = id, .is_thread = kin == KIN_THREAD });
	if (kin == KIN_SETID || (is_new && kin != KIN_THREAD))
		hashmap_put(&family->kin_by_pid, id, kin);
}

size_t family_adopt(struct family *family, bool as_earlier)
{
	if (!family->kin_by_pid.len)
		return 0;
	AUTO_VEC descendant_vec found = { 0 };
	descendants_find(&family->kin_by_pid, &family->seen, &found);
	size_t running = 0;
	vec_for_each(it, &found) {
		family_add(family, it->pid,
			   as_earlier ? KIN_EARLIER
				      : hashmap_get(&family->kin_by_pid, it->parent_pid));
		running += it->is_running;
	}
	return running;
}

/* What the members have gained since the last update. */
struct gains {
	struct cpu_time own[KIN_COUNT];
	struct cpu_time children[KIN_COUNT];
};

/* False if it is gone. */
static bool read_member(const struct family *family, struct family_member *member, enum kin kin,
			struct gains *gains)
{
	struct task_usage now;
	if (!usage_read_task(member->id, member->is_thread, &now) ||
	    (member->has_been_read && now.start_ticks != member->usage.start_ticks))
		return false;
	if (member->is_thread)
		now.children = (struct cpu_time){ 0 };
	if (family->has_started) {
		cpu_time_add(&gains->own[kin], cpu_time_since(now.own, member->usage.own));
		cpu_time_add(&gains->children[kin],
			     cpu_time_since(now.children, member->usage.children));
	}
	member->usage = now;
	member->has_been_read = true;
	return true;
}

/* Parents first: a child that is reaped between the two readings then counts late, not twice. */
static void read_members(struct family *family, struct gains *gains)
{
	size_t kept = 0;
	vec_for_each(member, &family->members) {
		const enum kin kin = member->is_thread
					     ? KIN_THREAD
					     : hashmap_get(&family->kin_by_pid, member->id);
		if (read_member(family, member, kin, gains)) {
			family->members.data[kept++] = *member;
		} else if (!member->is_thread) {
			cpu_time_add(&family->debts[0], member->usage.own);
			cpu_time_add(&family->debts[0], member->usage.children);
			family->ends[kin]++;
			hashmap_remove(&family->kin_by_pid, member->id);
		}
	}
	family->members.len = kept;
}

static void pay(struct cpu_time *debt, struct cpu_time *gain)
{
	const struct cpu_time left = cpu_time_since(*debt, *gain);
	*gain = cpu_time_since(*gain, *debt);
	*debt = left;
}

/* Records announce the children of the others, which spares a search of /proc. */
static bool has_unseen_members(const struct family *family)
{
	hashmap_for_each(slot, &family->kin_by_pid)
		if (slot->value != KIN_FOLLOWED)
			return true;
	return false;
}

void family_update(void *argument)
{
	struct family *family = argument;
	struct gains gains = { 0 };
	if (family->is_reaped_by_krec) {
		const struct cpu_time reaped = usage_read_children();
		if (family->has_started)
			gains.children[KIN_FOLLOWED] = cpu_time_since(reaped, family->reaped);
		family->reaped = reaped;
	}
	family->debts[1] = family->debts[0];
	family->debts[0] = (struct cpu_time){ 0 };
	if (!family->lacks_proc) {
		if (family->has_started && has_unseen_members(family))
			family_adopt(family, false);
		read_members(family, &gains);
	}
	for (enum kin kin = 0; kin < KIN_COUNT; kin++) {
		pay(&family->debts[1], &gains.children[kin]);
		pay(&family->debts[0], &gains.children[kin]);
		cpu_time_add(&family->used[kin], gains.own[kin]);
		cpu_time_add(&family->used[kin], gains.children[kin]);
	}
	family->has_started = true;
}

void family_deinit(struct family *family)
{
	vec_deinit(&family->members);
	hashmap_deinit(&family->kin_by_pid);
	vec_deinit(&family->seen);
}
