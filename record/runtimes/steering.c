#include "record/runtimes/steering.h"

#include "libcommon/base/clock.h"
#include "record/host/machine.h"
#include "record/sandbox/requests.h"

#define LINGER_NS (2 * NS_PER_S)

enum {
	MAX_REMEMBERED = 1 << 16,
	MISSES_FOR_TWINS = 3, /* in a row: a full ring can cost one sample its frames */
};

static void add_ids(const struct steering *steering, const stream_id_vec *ids)
{
	if (ids->len)
		drain_add_ids(steering->drain, ids);
}

bool steering_load(struct steering *steering)
{
	if (steering->state != BPF_UNTRIED)
		return steering->state == BPF_LOADED;
	AUTO_VEC stream_id_vec ids = { 0 };
	struct error *error = request_bpf_load(&ids);
	add_ids(steering, &ids);
	steering->state = error ? BPF_UNAVAILABLE : BPF_LOADED;
	if (!error) {
		vec_resize(&steering->cpus, steering->cpu_count);
		return true;
	}
	char *remedy = error->message;
	const char *cause = strsep(&remedy, ";");
	AUTO_FREE char *remedies = xasprintf("%s%sstart Python 3.12 or later with -X perf",
					     remedy ? remedy + 1 : "", remedy ? ", or " : "");
	notes_add(steering->notes, NOTE_RUNTIME, NO_ID, remedies,
		  "Python's own frames are missing, since %s", cause);
	error_destroy(error);
	return false;
}

static bool has_own_events(const struct steering *steering, uint32_t tid)
{
	vec_for_each(own, &steering->table->target->sampled_tids)
		if (*own == tid)
			return true;
	return false;
}

static bool can_use_twins(const struct steering *steering)
{
	/* For deep stacks, every event has the program from the start. */
	return !steering->table->target->cpu_wide && !steering->table->sizing.deep_stack_size;
}

static void open_twins(struct steering *steering, struct task *task)
{
	if (steering->misses_by_tid.len >= MAX_REMEMBERED)
		hashmap_clear(&steering->misses_by_tid);
	hashmap_put(&steering->misses_by_tid, task->tid, MISSES_FOR_TWINS);
	task->twinned_ns = machine_now_ns();
	vec_push(&steering->twin_tids, task->tid);
	steering_update(steering);
}

/*
 * When the kernel switches from a thread to its child or sibling, it lets the two trade their
 * events. So a thread whose own events have the program can be left with older copies of them.
 */
static bool has_lost_program(struct steering *steering, const struct task *task, uint64_t time_ns)
{
	if (task->twinned_roles || time_ns <= task->twinned_ns)
		return false;
	const uint32_t misses = hashmap_intern(&steering->misses_by_tid, task->tid, 0);
	hashmap_put(&steering->misses_by_tid, task->tid, misses + (misses < MISSES_FOR_TWINS));
	return misses + 1 == MISSES_FOR_TWINS;
}

void steering_insist(struct steering *steering, struct task *task, uint64_t time_ns)
{
	if (can_use_twins(steering) &&
	    (!task->twinned_ns || has_lost_program(steering, task, time_ns)))
		open_twins(steering, task);
}

void steering_confirm(struct steering *steering, const struct task *task)
{
	if (hashmap_get(&steering->misses_by_tid, task->tid) < MISSES_FOR_TWINS)
		hashmap_remove(&steering->misses_by_tid, task->tid);
}

void steering_want(struct steering *steering, struct task *task, uint32_t cpu)
{
	if (steering->table->target->cpu_wide) {
		steering->busy_ns = machine_now_ns();
		if (cpu < steering->cpus.len)
			steering->cpus.data[cpu].interpreter_ns = steering->busy_ns;
	} else if (cpu == NO_ID && has_own_events(steering, task->tid)) {
		vec_push(&steering->own_tasks, task);
	} else if (cpu == NO_ID && task->process->start_ns) {
		steering_insist(steering, task, 0);
	}
}

static uint32_t attach(struct steering *steering, enum bpf_place place, u32_vec *numbers)
{
	AUTO_VEC stream_id_vec ids = { 0 };
	const uint32_t cpus = request_bpf_attach(place, numbers, &ids);
	add_ids(steering, &ids);
	numbers->len = 0;
	if (cpus)
		notes_add(steering->notes, NOTE_DETAIL, NO_ID, "--runtimes none does without it",
			  "a BPF program read Python's frames %s, and the kernel then drops the "
			  "samples that fall into other work of BPF's",
			  place == BPF_ON_CPUS ? "while an interpreter was busy"
					       : "in the interpreters' threads");
	return cpus;
}

static void update_cpus(struct steering *steering)
{
	const uint64_t now_ns = machine_now_ns(), since_ns = now_ns - MIN(now_ns, LINGER_NS);
	AUTO_VEC u32_vec wanted = { 0 };
	bool has_changed = false;
	vec_for_each(cpu, &steering->cpus) {
		const bool is_wanted =
			cpu->interpreter_ns > since_ns ||
			(steering->busy_ns > since_ns && cpu->other_bpf_ns <= since_ns);
		has_changed |= is_wanted != cpu->is_wanted;
		cpu->is_wanted = is_wanted;
		if (is_wanted)
			vec_push(&wanted, (uint32_t)(cpu - steering->cpus.data));
	}
	if (has_changed)
		attach(steering, BPF_ON_CPUS, &wanted);
	steering->is_attached = steering->busy_ns > since_ns;
}

/* What they start from then on inherits the program, and so must get no twins. */
static void attach_to_own_events(struct steering *steering)
{
	AUTO_VEC u32_vec tids = { 0 };
	vec_for_each(task, &steering->own_tasks)
		vec_push(&tids, (*task)->tid);
	attach(steering, BPF_ON_THREADS, &tids);
	const uint64_t now_ns = machine_now_ns();
	vec_for_each(task, &steering->own_tasks)
		(*task)->twinned_ns = (*task)->twinned_ns ?: now_ns;
	steering->own_tasks.len = 0;
}

void steering_update(struct steering *steering)
{
	if (steering->state != BPF_LOADED)
		return;
	if (steering->table->target->cpu_wide)
		update_cpus(steering);
	if (steering->own_tasks.len)
		attach_to_own_events(steering);
	if (steering->twin_tids.len)
		attach(steering, BPF_ON_TWINS, &steering->twin_tids);
}

/* Its system call and the callers of tracing programs, but not the filters of packets or calls. */
static bool is_bpf_work(struct steering *steering, uint64_t addr)
{
	uint32_t is_bpf = hashmap_get(&steering->is_bpf_by_addr, addr);
	if (is_bpf != NO_ID)
		return is_bpf;
	const struct symbol *symbol = kernel_space_find_symbol(steering->kernel, addr);
	is_bpf = symbol && (strstr(symbol->name, "sys_bpf") || strstr(symbol->name, "call_bpf"));
	if (steering->is_bpf_by_addr.len >= MAX_REMEMBERED)
		hashmap_clear(&steering->is_bpf_by_addr);
	hashmap_put(&steering->is_bpf_by_addr, addr, is_bpf);
	return is_bpf;
}

void steering_look_for_other_bpf(struct steering *steering, uint32_t cpu,
				 const struct resolved_sample *resolved)
{
	/* The broker's own calls are few. */
	if (cpu >= steering->cpus.len || resolved->pid == machine_self()->pid)
		return;
	for (size_t i = 0; i < resolved->kernel_frame_count; i++) {
		if (is_bpf_work(steering,
				resolved->frames[i].offset - resolved->frames[i].is_return)) {
			steering->cpus.data[cpu].other_bpf_ns = machine_now_ns();
			steering->has_met_other_bpf |= steering->cpus.data[cpu].is_wanted;
			return;
		}
	}
}

bool steering_is_superseded(const struct steering *steering, struct task *task, uint64_t event_id)
{
	const struct stream *stream = stream_table_find(steering->table, event_id);
	const uint8_t role = stream->role == STREAM_SAMPLES ? 1 : 2;
	if (!task || !stream_can_have_twins(stream))
		return false;
	if (!stream_table_is_twin(steering->table, event_id))
		return task->twinned_roles & role;
	task->twinned_roles |= role;
	task->twinned_ns = task->twinned_ns ?: 1;
	return false;
}

void steering_deinit(struct steering *steering)
{
	vec_deinit(&steering->cpus);
	hashmap_deinit(&steering->is_bpf_by_addr);
	hashmap_deinit(&steering->misses_by_tid);
	vec_deinit(&steering->own_tasks);
	vec_deinit(&steering->twin_tids);
}
