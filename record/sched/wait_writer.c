#include "record/sched/wait_writer.h"

static bool has_frames(const struct held_stack *stack)
{
	return stack && stack->frames.len;
}

static void set_waker(struct field_values *fields, const struct wait *wait)
{
	const struct held_stack *stack = wait->waker_stack;
	if (wait->waker.tid)
		field_values_set(fields, WAIT_FIELD_WAKER_TID, wait->waker.tid);
	if (wait->waker.comm[0])
		field_values_set_text(fields, WAIT_FIELD_WAKER_COMM, wait->waker.comm,
				      TASK_COMM_SIZE);
	if (wait->waker.is_interrupt)
		field_values_set_text(
			fields, WAIT_FIELD_INTERRUPT,
			interrupt_names[has_frames(stack) ? stack->interrupt : INTERRUPT_UNKNOWN],
			SIZE_MAX);
	if (has_frames(stack)) {
		field_values_set(fields, WAIT_FIELD_WAKER_STACK, 0);
		fields->stack = (struct field_stack){ stack->frames.data, stack->frames.len,
						      stack->end, WAIT_FIELD_WAKER_STACK };
	}
}

static void set_fields(struct wait_writer *writer, const struct wait *wait, enum wait_state state)
{
	struct field_values *fields = &writer->fields;
	const struct held_stack *stack = wait->stack;
	const bool is_blocked = wait_state_is_blocked(state);
	field_values_clear(fields);
	field_values_set_text(fields, WAIT_FIELD_STATE, wait_state_names[state], SIZE_MAX);
	if (wait->away.has_waking)
		set_waker(fields, wait);
	if (is_blocked && has_frames(stack) && stack->lock_addr)
		field_values_set(fields, WAIT_FIELD_LOCK, stack->lock_addr);
	if (is_blocked && has_frames(stack) && stack->lock_name)
		field_values_set_text(fields, WAIT_FIELD_LOCK_NAME,
				      strpool_get(&writer->stacks->lock_names, stack->lock_name),
				      SIZE_MAX);
	if (wait->merged)
		field_values_set(fields, WAIT_FIELD_MERGED, wait->merged);
	if (wait->merged > 1)
		field_values_set(fields, WAIT_FIELD_LONGEST,
				 is_blocked ? wait->longest_blocked_ns : wait->longest_runnable_ns);
	if (wait->continues && state == wait->away.state)
		field_values_set(fields, WAIT_FIELD_CONTINUES, 1);
}

void wait_writer_put(struct wait_writer *writer, const struct waiter *waiter,
		     const struct wait *wait)
{
	const struct time_away *away = &wait->away;
	struct observation observation;
	observer_observe_thread(writer->stacks->observer,
				&(struct perf_origin){ .time_ns = away->start_ns,
						       .pid = waiter->pid,
						       .tid = waiter->tid,
						       .cpu = waiter->cpu },
				waiter->cgroup_id, END_UNSAMPLED_WAIT, &observation);
	if (has_frames(wait->stack)) {
		observation.frames = wait->stack->frames.data;
		observation.frame_count = wait->stack->frames.len;
		observation.end = wait->stack->end;
	}
	observation.event = writer->event;
	observation.fields = &writer->fields;
	const struct {
		uint64_t length_ns;
		enum wait_state state;
	} parts[] = { { away->blocked_ns, away->state },
		      { away->runnable_ns, time_away_runnable_state(away) } };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (!parts[i].length_ns)
			continue;
		observation.period = parts[i].length_ns;
		observation.time_ns += parts[i].length_ns;
		set_fields(writer, wait, parts[i].state);
		writer->emit(writer->context, &observation);
	}
}

void wait_writer_deinit(struct wait_writer *writer)
{
	field_values_deinit(&writer->fields);
}
