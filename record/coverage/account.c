#include "record/coverage/account.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "record/coverage/family.h"
#include "record/events/groups.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"
#include "record/sandbox/requests.h"

#include <inttypes.h>
#include <unistd.h>

enum {
	/* However many processes and descriptors there are, readings take this part of a CPU. */
	COST_DIVISOR = 500,
	READINGS_IN_A_WINDOW = 8,
};

/* The upper half of the config may name a PMU. */
static bool is_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       ((uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES ||
		(uint32_t)attr->config == PERF_COUNT_HW_REF_CPU_CYCLES);
}

/* A group may be kept to one kind of core, and a clock in it stops while it has no counters. */
static bool runs_everywhere(const event_spec_vec *specs, const struct stream *stream)
{
	const uint32_t first = MIN(specs->data[stream->event].leader, stream->event);
	for (uint32_t i = first, end = groups_end(specs, first); i < end; i++)
		if (specs->data[i].pmu_given)
			return false;
	return !stream->timer_ns || !groups_needs_counters(specs, stream->event);
}

static const struct stream *choose_stream(const struct account_input *input)
{
	vec_for_each(stream, &input->table->streams)
		if (stream->role == STREAM_SAMPLES && stream->attr.sample_period &&
		    (stream->timer_ns || is_cycles(&stream->attr)) &&
		    runs_everywhere(input->specs, stream))
			return stream;
	return NULL;
}

static struct yardstick make_yardstick(const struct account_input *input,
				       const struct stream *stream)
{
	const struct target *target = input->table->target;
	const struct perf_event_attr *attr = &stream->attr;
	return (struct yardstick){
		.is_clock = stream->timer_ns,
		/* A fixed period in cycles is taken at 1 GHz. */
		.period_ns = attr->freq ? NS_PER_S / attr->sample_freq
					: MIN(attr->sample_period, 3600 * NS_PER_S),
		.is_on_threads = !target->cpu_wide,
		.first_threads = target->sampled_tids.len,
		.is_for_machine = target->cpu_wide && !target->filtered && !target->cgroup_id,
		.omits_user = attr->exclude_user,
		.omits_kernel = attr->exclude_kernel,
		.omits_guests = attr->exclude_guest && !stream->timer_ns,
		.kernel_is_refused =
			attr->exclude_kernel && !input->specs->data[stream->event].levels_given,
	};
}

static void gather_family(struct account *account)
{
	const struct target_settings *settings = &account->input.settings->target;
	const struct target *target = account->input.table->target;
	struct family *family = account->family = xcalloc(1, sizeof(*family));
	family->is_reaped_by_krec = target->command_pid;
	family->lacks_proc = machine_self()->proc_is_foreign;
	if (target->command_pid) {
		family_add(family, target->command_pid, KIN_FOLLOWED);
		return;
	}
	vec_for_each(pid, &target->whole_pids)
		family_add(family, *pid, KIN_FOLLOWED);
	vec_for_each(tid, &settings->tids) {
		const struct task *task = tasks_find(&account->input.tracker->tasks, *tid);
		if (task && !task->process->selected)
			family_add(family, *tid, KIN_THREAD);
	}
	/* Those that --tree samples on whole CPUs can only be new since it looked. */
	const bool sees_all = settings->tree && target->cpu_wide;
	const size_t adopted = family_adopt(family, !sees_all);
	account->earlier_count = sees_all ? 0 : adopted;
}

static void note_left_out(const struct account *account)
{
	const size_t count = account->earlier_count;
	const bool is_tree = account->input.settings->target.tree;
	if (is_tree && !account->input.table->target->cpu_wide)
		notes_add(account->input.notes, NOTE_TARGET, NO_ID, remedy_for_refusal(CAP_PERFMON),
			  "--tree may not sample whole CPUs (kernel.perf_event_paranoid is %" PRId64
			  "), so it misses short-lived and setuid processes",
			  account->input.table->features->paranoid);
	if (count)
		notes_add(account->input.notes, NOTE_TARGET, NO_ID,
			  is_tree ? remedy_for_refusal(CAP_PERFMON) : "add --tree",
			  is_tree ? "%zu of the target's descendants %s not yours to sample"
				  : "-p does not sample descendants that are already running, and "
				    "%zu %s",
			  count, count == 1 ? "is" : "are");
}

void account_init(struct account *account, const struct account_input *input)
{
	*account = (struct account){ .input = *input, .stream = choose_stream(input) };
	const struct target *target = input->table->target;
	if (!target->cpu_wide || target->filtered) {
		gather_family(account);
		note_left_out(account);
	}
	if (account->stream)
		account->yardstick = make_yardstick(input, account->stream);
}

void account_deinit(struct account *account)
{
	if (account->family)
		family_deinit(account->family);
	free(account->family);
	vec_deinit(&account->readings);
	vec_deinit(&account->throttles);
}

/* Records also tell of the descendants whose parents have ended. */
static void add_followed(struct account *account)
{
	const struct tasks *tasks = &account->input.tracker->tasks;
	vec_for_each(process, &tasks->processes)
		if ((*process)->selected && (*process)->start_ns && !(*process)->end_ns)
			family_add(account->family, (*process)->pid, KIN_FOLLOWED);
}

/* False if the kernel's account is out of reach from now on. */
static bool read_family(struct account *account, struct balance *totals)
{
	struct family *family = account->family;
	add_followed(account);
	if (!guard_run(account->input.tracker->binaries.guard, family_update, family)) {
		account->family = NULL;
		return false;
	}
	for (enum kin kin = 0; kin < KIN_COUNT; kin++)
		if (kin != KIN_EARLIER)
			cpu_time_add(&totals->charged, family->used[kin]);
	totals->setid = (struct unseen_usage){ cpu_time_sum(family->used[KIN_SETID]),
					       family->ends[KIN_SETID] };
	totals->earlier = (struct unseen_usage){ cpu_time_sum(family->used[KIN_EARLIER]),
						 family->ends[KIN_EARLIER] };
	return true;
}

/* The kernel keeps a process's or a cgroup's account for all CPUs, so -C leaves the events' own. */
static bool read_totals(struct account *account, struct balance *totals)
{
	const struct target *target = account->input.table->target;
	const u32_vec *cpus = &account->input.settings->target.cpus;
	const struct yardstick *yardstick = &account->yardstick;
	totals->machine = usage_read_machine(cpus);
	if (yardstick->is_on_threads || !yardstick->is_clock || target->cgroup_id) {
		const struct event_totals event = request_event_totals(account->stream->event);
		totals->counted = event.count;
		totals->running_ns = event.running_ns;
		totals->waiting_ns = yardstick->is_clock ? 0 : event.waiting_ns;
		totals->watched_ns = yardstick->is_on_threads ? event.running_ns : 0;
	}
	if (yardstick->is_for_machine)
		totals->charged = totals->machine.tasks;
	else if (account->family)
		return cpus->len || read_family(account, totals);
	else if (cpus->len || !target->cgroup_id ||
		 !usage_read_cgroup(target->cpu_stat_fd, &totals->charged))
		totals->watched_ns = yardstick->is_clock ? totals->counted : 0;
	return true;
}

void account_read(struct account *account)
{
	if (!account->stream)
		return;
	const uint64_t cost_before_ns = clock_read_ns(CLOCK_MONOTONIC);
	struct reading reading = { 0 };
	if (!read_totals(account, &reading.totals)) {
		account->stream = NULL;
		return;
	}
	reading.time_ns = machine_now_ns();
	account->pending = reading;
	/* The first must not wait for its records, of which there are next to none. */
	if (!account->readings.len) {
		vec_push(&account->readings, reading);
		account->pending.time_ns = 0;
	}
	const uint64_t window_ns = account->input.settings->last_ns;
	const uint64_t cost_ns = clock_read_ns(CLOCK_MONOTONIC) - cost_before_ns;
	const uint64_t interval_ns =
		window_ns ? MIN(window_ns / READINGS_IN_A_WINDOW, VERDICT_INTERVAL_NS)
			  : VERDICT_INTERVAL_NS;
	account->due_ns =
		reading.time_ns + MAX(interval_ns, MIN(cost_ns * COST_DIVISOR, 30 * NS_PER_S));
}

void account_restart(struct account *account)
{
	account_read(account);
	account->restarts = true;
}

void account_add_setid(struct account *account, const struct task *task)
{
	account->has_setid = true;
	notes_add(account->input.notes, NOTE_SETID, NO_ID,
		  account->input.table->features->cpu_wide
			  ? "add --tree"
			  : "record with --tree and CAP_PERFMON on the host",
		  "%s is not sampled: the kernel takes its events from a setuid, setgid or setcap "
		  "program",
		  task->comm);
	if (account->family && account->stream && !account->input.settings->target.cpus.len)
		family_add(account->family, task->process->pid, KIN_SETID);
}

void account_add_throttle(struct account *account, const struct perf_sideband *record)
{
	const struct perf_origin *origin = &record->origin;
	if (!account->stream ||
	    !account_is_measured_by(account, stream_table_find(account->input.table, origin->id)))
		return;
	if (origin->cpu >= account->throttles.len)
		vec_resize(&account->throttles, origin->cpu + 1U);
	struct throttle *last = &account->throttles.data[origin->cpu];
	if (record->type == PERF_RECORD_THROTTLE) {
		account->tally.throttles++;
		*last = (struct throttle){ origin->time_ns, origin->tid };
	} else if (!account->yardstick.is_on_threads || last->tid == origin->tid) {
		/* If it lasted beyond a tick, its thread or CPU slept for an unknown part of it. */
		const uint64_t time_ns = origin->time_ns - last->time_ns;
		account->tally.throttled_ns += time_ns <= VERDICT_TICK_NS ? time_ns : 0;
		last->time_ns = 0;
	}
}

/* The share of the time for which a group had its counters, or 1 if it hardly waited. */
static double counted_share(const struct account *account, uint32_t leader)
{
	if (!groups_needs_counters(account->input.specs, leader))
		return 1;
	const struct event_totals totals = request_event_totals(leader);
	const uint64_t enabled_ns = totals.running_ns + totals.waiting_ns;
	return totals.waiting_ns > MAX(enabled_ns / 100 * VERDICT_WARNING_PERCENT, VERDICT_TICK_NS)
		       ? (double)totals.running_ns / (double)enabled_ns
		       : 1;
}

void account_find_multiplexing(const struct account *account, struct event_fields *fields)
{
	const event_spec_vec *specs = account->input.specs;
	for (uint32_t leader = 0; specs && leader < specs->len;
	     leader = groups_end(specs, leader)) {
		const double share = counted_share(account, leader);
		for (uint32_t event = leader; event < groups_end(specs, leader); event++)
			fields->events.data[event].counted_ppm =
				share < 1 ? (uint32_t)(share * PPM) : 0;
	}
}

static void note_waiting(const struct account *account, uint32_t event)
{
	const struct event_spec *spec = &account->input.specs->data[event];
	const double share = counted_share(account, event);
	const bool is_group = spec->leader != NO_ID;
	if (share < 1)
		notes_add(account->input.notes, NOTE_OMITTED, NO_ID,
			  is_group ? "split the group, or end the programs that hold counters"
				   : "sample fewer events, or end the programs that hold counters",
			  "%s%s had %s for only %.0f%% of the time%s",
			  is_group ? "the group of " : "", spec->name,
			  is_group ? "all its hardware counters" : "a hardware counter",
			  100 * share, share > 0 ? ", and its counts are scaled up" : "");
}

/* The leader of a :S group that new threads do not inherit, or NULL. */
static const struct stream *find_followed_group(const struct account *account)
{
	const struct stream_table *table = account->input.table;
	vec_for_each(stream, &table->streams)
		if (stream_is_read_together(stream) && !stream->attr.inherit &&
		    !table->target->cpu_wide)
			return stream;
	return NULL;
}

static void note_late_threads(const struct account *account)
{
	const struct stream *group = account->tally.births ? find_followed_group(account) : NULL;
	if (!group)
		return;
	notes_add(account->input.notes, NOTE_TARGET, NO_ID, "record on Linux 6.12 or later",
		  "this kernel does not pass a :S group on to new threads and processes, so their "
		  "first milliseconds are missing");
	const uint64_t missed = request_event_totals(group->event).missed_threads;
	if (missed)
		notes_add(account->input.notes, NOTE_TARGET, NO_ID,
			  "raise the limit on open files (ulimit -n)",
			  "the group of %s could not be opened on %" PRIu64 " new thread%s",
			  group->name, missed, text_plural(missed));
}

void account_note_multiplexing(const struct account *account)
{
	const event_spec_vec *specs = account->input.specs;
	if (!specs)
		return;
	for (uint32_t event = 0; event < specs->len; event = groups_end(specs, event))
		note_waiting(account, event);
	note_late_threads(account);
}

void account_tick(struct account *account, uint64_t now_ns)
{
	if (now_ns >= account->due_ns && !account->pending.time_ns)
		account_read(account);
}

void account_close_reading(struct account *account)
{
	const uint64_t window_ns = account->input.settings->last_ns;
	account->pending.totals.tally = account->tally;
	if (!window_ns || account->restarts)
		account->readings.len = !account->restarts;
	account->restarts = false;
	vec_push(&account->readings, account->pending);
	const uint64_t oldest_ns = usage_increase(account->pending.time_ns, window_ns);
	if (window_ns)
		vec_splice(&account->readings, 0,
			   vec_upper_bound(&account->readings, time_ns, oldest_ns), 0);
	account->pending.time_ns = 0;
}

static struct tally tally_since(struct tally now, struct tally before)
{
	return (struct tally){ now.periods - before.periods,
			       now.all_periods - before.all_periods,
			       now.lost - before.lost,
			       now.throttles - before.throttles,
			       now.throttled_ns - before.throttled_ns,
			       now.births - before.births,
			       now.has_met_bpf };
}

static struct unseen_usage unseen_since(struct unseen_usage now, struct unseen_usage before)
{
	return (struct unseen_usage){ now.time_ns - before.time_ns, now.ends - before.ends };
}

struct cpu_gaps account_judge(const struct account *account, uint64_t from_ns)
{
	const size_t index =
		from_ns ? vec_upper_bound(&account->readings, time_ns, from_ns - 1) : 0;
	if (index >= account->readings.len)
		return (struct cpu_gaps){ 0 };
	const struct reading *first = &account->readings.data[index];
	const struct reading *last = &account->readings.data[account->readings.len - 1];
	const struct balance *now = &last->totals, *before = &first->totals;
	const struct balance balance = {
		.duration_ns = last->time_ns - first->time_ns,
		.charged = cpu_time_since(now->charged, before->charged),
		.setid = unseen_since(now->setid, before->setid),
		.earlier = unseen_since(now->earlier, before->earlier),
		.watched_ns = usage_increase(now->watched_ns, before->watched_ns),
		.counted = usage_increase(now->counted, before->counted),
		.running_ns = usage_increase(now->running_ns, before->running_ns),
		.waiting_ns = usage_increase(now->waiting_ns, before->waiting_ns),
		.machine = { .other_ns = usage_increase(now->machine.other_ns,
							before->machine.other_ns),
			     .steal_ns = usage_increase(now->machine.steal_ns,
							before->machine.steal_ns),
			     .switches = usage_increase(now->machine.switches,
							before->machine.switches),
			     .cpus = MIN(now->machine.cpus, before->machine.cpus) },
		.tally = tally_since(now->tally, before->tally),
	};
	struct cpu_gaps gaps = verdict_make(&account->yardstick, &balance);
	gaps.is_unprivileged = !account->input.table->features->cpu_wide;
	gaps.is_root = gaps.is_unprivileged && machine_self()->is_root;
	return gaps;
}
