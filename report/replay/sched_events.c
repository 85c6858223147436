#include "report/replay/sched_events.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "libcommon/sched/kernel_roles.h"
#include "libcommon/sched/thread_clock.h"
#include "report/model/field.h"

enum role {
	IS_OTHER,
	IS_SWITCH,
	IS_WAKING, /* it runs in the waker */
	IS_WAKEUP, /* it may run on the woken thread's CPU */
	IS_BIRTH,
	ROLE_COUNT,
};

enum {
	AT_PID, /* of the thread that leaves, or is woken */
	AT_STATE,
	AT_NEXT_PID,
	AT_IN_INTERRUPT,
	AT_COUNT,
};

struct traced {
	enum role role;
	uint32_t fields[AT_COUNT];
};

struct traced_thread {
	struct thread_clock clock;
	uint32_t thread; /* NO_ID until it has had a sample */
	uint64_t born_ns;
	uint64_t running_since_ns; /* or 0 */
	uint32_t left_sample;	   /* these two may be NO_ID */
	uint32_t waking_sample;
	struct time_away first; /* held until the thread is known */
	uint32_t first_waking;
};

struct deriver {
	struct builder *builder;
	VEC(struct traced) traced; /* by schema, from the input's first */
	bool has[ROLE_COUNT];
	uint32_t wait_event;
	uint32_t wait_schema;
	uint32_t run_event;	    /* NO_ID where CPU time was sampled */
	uint32_t unknown_stacks[2]; /* of a wait, and of a run */
	VEC(struct traced_thread) threads;
	struct hashmap thread_by_pid;
	struct field_values values;
	uint64_t start_ns;
	uint64_t switches;
	uint64_t contradictions;
};

static struct traced describe(const struct profile *profile, const struct profile_schema *schema)
{
	static const char *const events[ROLE_COUNT] = { "", "sched:sched_switch",
							"sched:sched_waking", "sched:sched_wakeup",
							"sched:sched_wakeup_new" };
	const struct profile_event *event = &profile->events.data[schema->event];
	struct traced traced = { .role = ROLE_COUNT - 1 };
	while (traced.role && strcmp(profile_text(profile, event->name), events[traced.role]) != 0)
		traced.role--;
	const char *const names[AT_COUNT] = { traced.role == IS_SWITCH ? "prev_pid" : "pid",
					      "prev_state", "next_pid", FIELD_IN_INTERRUPT };
	for (size_t i = 0; i < AT_COUNT; i++)
		traced.fields[i] = field_index(profile, schema, names[i]);
	if (event->period != 1 || schema->filter || traced.fields[AT_PID] == NO_ID)
		traced.role = IS_OTHER;
	return traced;
}

static const struct traced *traced_of(const struct deriver *deriver, size_t sample)
{
	static const struct traced other;
	const uint64_t place = deriver->builder->profile->samples.fields[sample];
	return place ? &deriver->traced
				.data[profile_place_schema(place) - deriver->builder->first_schema]
		     : &other;
}

static uint64_t value_of(const struct deriver *deriver, size_t sample, size_t field)
{
	const struct field_cell cell = field_cell_at(deriver->builder->profile, sample,
						     traced_of(deriver, sample)->fields[field]);
	return field_cell_is_present(cell) ? field_cell_number(cell) : 0;
}

static enum kernel_role role_of(const struct profile *profile, uint32_t stack)
{
	const uint32_t frame = profile->stacks.data[stack].frame;
	return object_kind_is_kernel(profile_frame_object(profile, frame)->kind)
		       ? kernel_role_of(profile_text(profile,
						     profile_frame_function(profile, frame)->name))
		       : ROLE_NONE;
}

static uint32_t without_scheduler(struct builder *builder, uint32_t stack)
{
	const struct profile *profile = builder->profile;
	budget_charge(&builder->budget, COST_STEP, profile->stacks.data[stack].depth);
	while (profile->stacks.data[stack].depth > 1 && (role_of(profile, stack) == ROLE_TRACING ||
							 role_of(profile, stack) == ROLE_SCHEDULER))
		stack = profile->stacks.data[stack].parent;
	return stack;
}

static enum interrupt_kind kind_of_interrupt(const struct profile *profile, uint32_t stack)
{
	enum interrupt_kind kind =
		profile->stacks.data[stack].depth > 1 ? INTERRUPT_OTHER : INTERRUPT_UNKNOWN;
	for (; kind == INTERRUPT_OTHER && !profile_stack_is_root(stack) &&
	       role_of(profile, stack) != ROLE_INTERRUPT;
	     stack = profile->stacks.data[stack].parent)
		kind = kernel_role_refine(kind, role_of(profile, stack));
	return kind;
}

static void set_waker(struct deriver *deriver, uint32_t sample)
{
	const struct profile *profile = deriver->builder->profile;
	const struct profile_thread *waker =
		&profile->threads.data[profile->samples.thread[sample]];
	const uint32_t stack = without_scheduler(deriver->builder, profile->samples.stack[sample]);
	struct field_values *values = &deriver->values;
	if (traced_of(deriver, sample)->role == IS_WAKEUP)
		return;
	if (value_of(deriver, sample, AT_IN_INTERRUPT)) {
		field_values_set_text(values, WAIT_FIELD_INTERRUPT,
				      interrupt_names[kind_of_interrupt(profile, stack)], SIZE_MAX);
		return;
	}
	if (waker->kind != THREAD_TASK || waker->tid == NO_ID)
		return;
	field_values_set(values, WAIT_FIELD_WAKER_TID, waker->tid);
	field_values_set_text(values, WAIT_FIELD_WAKER_COMM, profile_text(profile, waker->comm),
			      SIZE_MAX);
	if (profile->stacks.data[stack].depth > 1)
		field_values_set(values, WAIT_FIELD_WAKER_STACK, stack);
}

static void put_away(struct deriver *deriver, const struct traced_thread *thread,
		     struct time_away away, uint32_t left_sample, uint32_t waking_sample)
{
	struct builder *builder = deriver->builder;
	const struct profile_samples *samples = &builder->profile->samples;
	const bool has_left = left_sample != NO_ID;
	struct record_sample sample = {
		.time_ns = away.start_ns,
		.event = deriver->wait_event,
		.thread = thread->thread,
		.cpu = has_left ? samples->cpu[left_sample] : NO_ID,
		.stack = has_left ? without_scheduler(builder, samples->stack[left_sample])
				  : deriver->unknown_stacks[away.state == WAIT_WOKEN],
	};
	for (int part = 0; part < 2; part++) {
		sample.period = part ? away.runnable_ns : away.blocked_ns;
		sample.time_ns += sample.period;
		if (!sample.period)
			continue;
		field_values_clear(&deriver->values);
		field_values_set_text(
			&deriver->values, WAIT_FIELD_STATE,
			wait_state_names[part ? time_away_runnable_state(&away) : away.state],
			SIZE_MAX);
		if (away.has_waking && waking_sample != NO_ID)
			set_waker(deriver, waking_sample);
		builder_add_fielded_sample(
			builder, &sample,
			builder_add_fields(builder, deriver->wait_schema, &deriver->values));
	}
}

static struct traced_thread *get_thread(struct deriver *deriver, uint64_t pid)
{
	const uint32_t index =
		hashmap_intern(&deriver->thread_by_pid, pid, (uint32_t)deriver->threads.len);
	if (index == deriver->threads.len) {
		budget_charge(&deriver->builder->budget, COST_THREAD, 1);
		vec_push(&deriver->threads, (struct traced_thread){ .thread = NO_ID,
								    .left_sample = NO_ID,
								    .waking_sample = NO_ID });
	}
	return &deriver->threads.data[index];
}

static void end_life(struct deriver *deriver, struct traced_thread *thread, uint64_t time_ns)
{
	if (thread->thread != NO_ID)
		vec_push(&deriver->builder->profile->lives,
			 (struct profile_life){ thread->thread, MIN(thread->born_ns, time_ns),
						time_ns });
	*thread = (struct traced_thread){ .thread = NO_ID,
					  .left_sample = NO_ID,
					  .waking_sample = NO_ID };
}

static void put_run(struct deriver *deriver, struct traced_thread *thread, uint64_t end_ns,
		    uint32_t cpu)
{
	if (thread->running_since_ns && end_ns > thread->running_since_ns &&
	    thread->thread != NO_ID && deriver->run_event != NO_ID)
		builder_add_sample(deriver->builder,
				   &(struct record_sample){ end_ns,
							    end_ns - thread->running_since_ns,
							    deriver->run_event, thread->thread, cpu,
							    .stack = deriver->unknown_stacks[1] });
	thread->running_since_ns = 0;
}

static void leave(struct deriver *deriver, struct traced_thread *thread, uint32_t sample)
{
	const struct profile *profile = deriver->builder->profile;
	const uint64_t time_ns = profile->samples.time_ns[sample];
	/* At its last switch a thread may have lost its ID. */
	if (profile->threads.data[profile->samples.thread[sample]].tid != NO_ID)
		thread->thread = profile->samples.thread[sample];
	if (thread->thread != NO_ID)
		put_away(deriver, thread, thread->first, NO_ID, thread->first_waking);
	thread->first = (struct time_away){ 0 };
	deriver->contradictions += thread->clock.left_ns && thread->left_sample != NO_ID;
	thread->born_ns = thread->born_ns ?: time_ns;
	put_run(deriver, thread, time_ns, profile->samples.cpu[sample]);
	const enum wait_state state = wait_state_of_switch(value_of(deriver, sample, AT_STATE));
	if (state == WAIT_STATE_COUNT) {
		end_life(deriver, thread, time_ns);
		return;
	}
	thread_clock_leave(&thread->clock, time_ns, state);
	thread->left_sample = sample;
}

static void come_back(struct deriver *deriver, struct traced_thread *thread, uint64_t time_ns)
{
	const struct time_away away = thread_clock_return(&thread->clock, time_ns);
	thread->born_ns = thread->born_ns ?: away.start_ns ?: time_ns;
	thread->running_since_ns = time_ns;
	if (thread->thread != NO_ID) {
		put_away(deriver, thread, away, thread->left_sample, thread->waking_sample);
	} else {
		thread->first = away;
		thread->first_waking = thread->waking_sample;
	}
}

static void wake(struct deriver *deriver, struct traced_thread *thread, uint32_t sample,
		 enum role role)
{
	const uint64_t time_ns = deriver->builder->profile->samples.time_ns[sample];
	if (role == IS_BIRTH)
		end_life(deriver, thread, time_ns);
	/* One that is first seen being woken has slept since the start. */
	if (role == IS_BIRTH || (!thread->born_ns && !thread->clock.left_ns))
		thread_clock_leave(&thread->clock, role == IS_BIRTH ? time_ns : deriver->start_ns,
				   role == IS_BIRTH ? WAIT_WOKEN : WAIT_SLEEPING);
	if (role == IS_BIRTH || thread_clock_wake(&thread->clock, time_ns))
		thread->waking_sample = sample;
}

static void follow(struct deriver *deriver, uint32_t sample)
{
	const enum role role = traced_of(deriver, sample)->role;
	if (role == IS_OTHER || (role == IS_WAKEUP && deriver->has[IS_WAKING]))
		return;
	const uint64_t time_ns = deriver->builder->profile->samples.time_ns[sample];
	const uint64_t pid = value_of(deriver, sample, AT_PID);
	if (role != IS_SWITCH) {
		wake(deriver, get_thread(deriver, pid), sample, role);
		return;
	}
	deriver->switches++;
	if (pid)
		leave(deriver, get_thread(deriver, pid), sample);
	if (value_of(deriver, sample, AT_NEXT_PID))
		come_back(deriver, get_thread(deriver, value_of(deriver, sample, AT_NEXT_PID)),
			  time_ns);
}

/* Ends every open wait and run: at a loss, after which any thread may be anywhere, or at the end.
 */
static void cut_all(struct deriver *deriver, uint64_t time_ns)
{
	budget_charge(&deriver->builder->budget, COST_STEP, deriver->threads.len);
	vec_for_each(thread, &deriver->threads) {
		if (thread->thread != NO_ID)
			put_away(deriver, thread, thread_clock_split(&thread->clock, time_ns),
				 thread->left_sample, thread->waking_sample);
		thread->clock = (struct thread_clock){ 0 };
		put_run(deriver, thread, time_ns, NO_ID);
	}
}

static bool prepare(struct deriver *deriver)
{
	struct builder *builder = deriver->builder;
	const struct profile *profile = builder->profile;
	bool has_cpu_time = false, has_waits = false;
	for (size_t i = builder->first_schema; i < profile->schemas.len; i++) {
		vec_push(&deriver->traced, describe(profile, &profile->schemas.data[i]));
		deriver->has[deriver->traced.data[deriver->traced.len - 1].role] = true;
	}
	for (size_t i = builder_input(builder)->first_sample;
	     deriver->has[IS_SWITCH] && i < profile->samples.len; i++) {
		const enum event_unit unit = profile->events.data[profile->samples.event[i]].unit;
		has_cpu_time |= unit == UNIT_CPU_NS;
		has_waits |= unit == UNIT_OFF_CPU_NS;
	}
	if (!deriver->has[IS_SWITCH] || has_waits ||
	    builder_input(builder)->first_sample == profile->samples.len)
		return false;
	const struct record_event waits = { WAITS_EVENT, UNIT_OFF_CPU_NS, .period = 1,
					    .fields = wait_fields,
					    .field_count = WAIT_FIELD_COUNT };
	deriver->wait_event = builder_add_event(builder, &waits);
	deriver->wait_schema = builder_add_schema(builder, deriver->wait_event, &waits);
	deriver->run_event =
		has_cpu_time ? NO_ID
			     : builder_add_event(builder,
						 &(struct record_event){ RUNS_EVENT, UNIT_CPU_NS,
									 .period = 1 });
	const uint32_t unknown = builder_frame(builder, (struct raw_frame){ .object = NO_ID });
	deriver->unknown_stacks[0] = builder_call(builder, END_UNSAMPLED_WAIT, unknown);
	deriver->unknown_stacks[1] = builder_call(builder, END_NO_USER, unknown);
	builder_name_frames(builder, profile->samples.len);
	return deriver->wait_schema != NO_ID;
}

static void note_what_is_missing(struct deriver *deriver)
{
	if (!deriver->has[IS_WAKING])
		builder_add_note(
			deriver->builder, NOTE_OMITTED, NO_ID,
			deriver->has[IS_WAKEUP]
				? "wakers are not known, since sched_wakeup need not run in them"
				: "wakers are not known, and the time that a woken thread waits "
				  "for a CPU counts as its sleep",
			"record sched:sched_waking too");
	struct profile_input *input = builder_input(deriver->builder);
	input->lacks_waits = deriver->contradictions > deriver->switches / 100;
	if (input->lacks_waits)
		builder_add_note(deriver->builder, NOTE_OMITTED, NO_ID,
				 "many waits are missing, since the switches that end them were "
				 "not recorded",
				 "record on all CPUs (-a), or with krec --off-cpu");
}

static void follow_all(struct deriver *deriver)
{
	struct builder *builder = deriver->builder;
	const struct profile_samples *samples = &builder->profile->samples;
	const size_t first = builder_input(builder)->first_sample, end = samples->len;
	u64_vec *losses = &builder->pairing.loss_times;
	vec_sort(losses, vec_compare_u64);
	uint64_t last_ns = deriver->start_ns = samples->time_ns[first];
	for (size_t i = first, passed = 0; i < end && builder_has_room(builder); i++) {
		const size_t before = passed;
		while (passed < losses->len && losses->data[passed] <= samples->time_ns[i])
			passed++;
		if (passed > before) {
			cut_all(deriver, last_ns);
			deriver->start_ns = samples->time_ns[i];
		}
		last_ns = samples->time_ns[i];
		follow(deriver, (uint32_t)i);
	}
	cut_all(deriver, last_ns);
	vec_for_each(thread, &deriver->threads)
		end_life(deriver, thread, last_ns);
	note_what_is_missing(deriver);
}

bool sched_events_derive(struct builder *builder)
{
	struct deriver deriver = { .builder = builder };
	const bool is_due = prepare(&deriver);
	if (is_due)
		follow_all(&deriver);
	vec_deinit(&deriver.traced);
	vec_deinit(&deriver.threads);
	hashmap_deinit(&deriver.thread_by_pid);
	field_values_deinit(&deriver.values);
	return is_due;
}
