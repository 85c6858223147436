#include "record/events/wait_streams.h"

#include "libcommon/base/clock.h"
#include "libcommon/linux/kernel_abi.h"
#include "libcommon/sched/waits.h"
#include "record/events/tracefs.h"
#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/host/remedy.h"

#define IN_INTERRUPT "common_flags & 0x18"
#define LISTENING_NS (10 * NS_PER_MS)

/*
 * One stream for each period, of which one is enabled at a time: a new period would not reach the
 * copies that children inherit. They are primes, so as not to beat with a cycle of threads.
 */
static const struct {
	uint64_t period;
	uint64_t max_rate_hz; /* on one CPU. The higher it is, the more the timing alone costs */
} steps[] = { { 1, 10000 }, { 13, 25000 }, { 251, UINT64_MAX } };

uint64_t wait_streams_period_for(uint64_t rate_hz)
{
	size_t i = 0;
	while (rate_hz > steps[i].max_rate_hz)
		i++;
	return steps[i].period;
}

struct switch_counts {
	uint64_t time_ns;
	uint64_t all; /* those from idle too */
	uint64_t own;
};

static struct switch_counts count_switches(const struct target *target)
{
	struct switch_counts counts = { machine_now_ns(), proc_count_switches(), 0 };
	struct proc_status status;
	vec_for_each(tid, &target->sampled_tids)
		counts.own += proc_read_status(*tid, &status) ? status.switches : 0;
	return counts;
}

bool wait_streams_suit_whole_cpus(const struct target *target)
{
	const struct switch_counts first = count_switches(target);
	clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = LISTENING_NS }, NULL);
	const struct switch_counts last = count_switches(target);
	const uint64_t all = last.all - first.all, own = last.own - MIN(first.own, last.own);
	return own >= all / 3 ||
	       all * NS_PER_S <= steps[0].max_rate_hz * (last.time_ns - first.time_ns);
}

uint32_t wait_streams_argument_register(enum arch arch)
{
	enum {
		X86_BX = 1,
		X86_DI = 5,
		ARM64_X0 = 0
	};
	return arch == ARCH_X86_64 ? X86_DI : arch == ARCH_I386 ? X86_BX : ARM64_X0;
}

static struct sched_tracepoint find(const char *dir, const char *system, const char *name,
				    const char *const fields[])
{
	struct sched_tracepoint found = { .id = tracefs_find_id(dir, system, name) };
	for (size_t i = 0; fields[i] && found.id != NO_ID; i++) {
		found.offsets[i] = tracefs_find_field(dir, system, name, fields[i]);
		found.id = found.offsets[i] == NO_ID ? NO_ID : found.id;
	}
	return found;
}

#define FIND(dir, system, name, ...) \
	find(dir, system, name, (const char *const[]){ __VA_ARGS__, NULL })

struct sched_tracepoints wait_streams_find_tracepoints(const char *tracefs_dir,
						       const struct settings *settings,
						       const struct perf_features *features)
{
	/* Whoever may read a tracepoint's fields may also open events on whole CPUs. */
	const char *dir = settings->sampling.off_cpu && features->cpu_wide ? tracefs_dir : NULL;
	return (struct sched_tracepoints){
		.waking = FIND(dir, "sched", "sched_waking", "pid"),
		.switches =
			FIND(dir, "sched", "sched_switch", "prev_pid", "prev_state", "next_pid"),
		.locks = FIND(dir, "lock", "contention_begin", "lock_addr"),
		.knows_next = !settings->target.cgroup && !machine_self()->in_pid_namespace,
	};
}

static void add(struct stream stream, stream_vec *out)
{
	stream.name = WAITS_EVENT;
	stream.layout = perf_layout_of(&stream.attr, arch_of_host());
	vec_push(out, stream);
}

static void add_rationed(struct stream stream, stream_vec *out)
{
	/* Asked for its period, a software event samples every occurrence. */
	stream.attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	stream.attr.read_format = 0;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		stream.period = stream.attr.sample_period = steps[i].period;
		add(stream, out);
	}
}

static void add_sleeps(const struct streams_input *input, stream_vec *out)
{
	struct stream stream = { .role = STREAM_SLEEPS,
				 .attr = { .type = PERF_TYPE_SOFTWARE,
					   .config = PERF_COUNT_SW_CONTEXT_SWITCHES },
				 .ration = RATION_TARGET };
	const enum arch arch = arch_of_host();
	const uint64_t arguments = UINT64_C(1) << wait_streams_argument_register(arch) |
				   UINT64_C(1) << wait_streams_argument_register(
					   arch == ARCH_X86_64 ? ARCH_I386 : arch);
	struct stream places = stream;
	streams_add_stacks(input, &stream);
	stream.attr.sample_regs_user |= arguments;
	add_rationed(stream, out);

	/* It comes on with the middle step, but takes every switch. */
	places.role = STREAM_PLACES;
	places.period = steps[1].period;
	features_complete_attr(&places.attr);
	places.attr.sample_period = 1;
	places.attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
	places.attr.exclude_callchain_kernel = 1;
	places.attr.sample_max_stack =
		(uint16_t)MIN(input->features->max_chain, (uint32_t)WAIT_STREAMS_PLACE_FRAMES);
	places.attr.sample_regs_user = arguments | UINT64_C(1) << perf_sp_register(arch) |
				       UINT64_C(1) << perf_ip_register(arch);
	add(places, out);
}

/* The user stacks of the target alone: krec is not given others' memory, and an interrupt has none.
 */
static void add_wakers(const struct streams_input *input, stream_vec *out)
{
	struct stream stream = { .role = STREAM_WAKERS,
				 .attr = streams_tracepoint_attr(input->sched->waking.id),
				 .filter = "!(" IN_INTERRUPT ")",
				 .ration = RATION_TARGET };
	struct stream kernel_only = stream;
	streams_add_stacks(input, &stream);
	add_rationed(stream, out);

	kernel_only.attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
	kernel_only.attr.exclude_callchain_user = 1;
	kernel_only.is_everywhere = true;
	kernel_only.ration = RATION_STRANGERS;
	if (!input->samples_everyone)
		add_rationed(kernel_only, out);
	kernel_only.filter = IN_INTERRUPT;
	kernel_only.ration = RATION_INTERRUPTS;
	add_rationed(kernel_only, out);
}

static struct stream every_hit(const struct streams_input *input, enum stream_role role,
			       uint32_t id)
{
	struct stream stream = { .role = role,
				 .attr = streams_tracepoint_attr(id),
				 .is_everywhere = true };
	stream.attr.sample_type |= PERF_SAMPLE_IP;
	stream.attr.read_format = input->features->lost_count ? PERF_FORMAT_LOST : 0;
	return stream;
}

static void add_tracepoints(const struct streams_input *input, stream_vec *out)
{
	const struct sched_tracepoints *sched = input->sched;
	if (sched->waking.id != NO_ID) {
		add_wakers(input, out);
		struct stream wakings = every_hit(input, STREAM_WAKINGS, sched->waking.id);
		/* For the names of outside wakers, which may be gone before /proc is asked. */
		wakings.attr.comm = !input->samples_everyone;
		add(wakings, out);
	}
	if (sched->switches.id != NO_ID) {
		struct stream states = every_hit(input, STREAM_STATES, sched->switches.id);
		/* In a PID namespace, each switch tells the ID under which its thread is woken. */
		if (!sched->knows_next && !machine_self()->in_pid_namespace) /* not plain sleeps */
			states.filter = "prev_state & 0x0e";
		add(states, out);
	}
	if (sched->locks.id != NO_ID) {
		struct stream locks = every_hit(input, STREAM_LOCKS, sched->locks.id);
		locks.filter = "!(flags & 1)"; /* not those that spin */
		add(locks, out);
	}
}

void wait_streams_add(const struct streams_input *input, stream_vec *out)
{
	add_sleeps(input, out);
	if (input->sched)
		add_tracepoints(input, out);
	struct stream switches = { .role = STREAM_SWITCHES, .attr = features_dummy_attr(0) };
	switches.attr.context_switch = 1;
	switches.attr.read_format = input->features->lost_count ? PERF_FORMAT_LOST : 0;
	add(switches, out);
}

void wait_streams_note_unseen(const struct stream_table *table, const struct settings *settings,
			      struct notes *notes)
{
	const bool may_trace = machine_has_capability(CAP_PERFMON) ||
			       machine_has_capability(CAP_SYS_ADMIN) ||
			       table->features->paranoid < 0;
	const char *remedy = may_trace ? tracefs_remedy() : remedy_for_refusal(CAP_PERFMON);
	if (table->sched.waking.id == NO_ID)
		notes_add(notes, NOTE_OMITTED, NO_ID, remedy,
			  "wakers cannot be seen, inside the target or outside it, so the time "
			  "that a woken thread waits for a CPU counts as its sleep");
	if (table->sched.switches.id == NO_ID)
		notes_add(notes, NOTE_OMITTED, NO_ID, remedy,
			  "the states of waits cannot be seen, so uninterruptible and stopped ones "
			  "may count as sleeping");
	if (settings->target.cpus.len)
		notes_add(notes, NOTE_OMITTED, NO_ID, "",
			  "-C does not apply to waits, since a thread may return on any CPU");
}
