#include "record/events/streams.h"

#include "libcommon/base/clock.h"
#include "libcommon/unwind/sampled_state.h"
#include "record/events/contents.h"
#include "record/events/groups.h"
#include "record/events/tracefs.h"
#include "record/events/wait_streams.h"

enum {
	GUESSED_RATE_HZ = 4000,
	/* With a shorter period, an event is sampled nearly as fast as it can happen. */
	MAX_BURST_PERIOD = 16,
};

struct module_tracepoints streams_find_module_tracepoints(const char *tracefs_dir,
							  const struct perf_features *features)
{
	const struct module_tracepoints found = {
		tracefs_find_id(tracefs_dir, "module", "module_load"),
		tracefs_find_id(tracefs_dir, "module", "module_free"),
		tracefs_find_field(tracefs_dir, "module", "module_load", "name"),
		tracefs_find_field(tracefs_dir, "module", "module_free", "name"),
	};
	if (features->cpu_wide && found.load_id != NO_ID && found.free_id != NO_ID &&
	    found.load_name_offset != NO_ID && found.free_name_offset != NO_ID)
		return found;
	return (struct module_tracepoints){ NO_ID, NO_ID, NO_ID, NO_ID };
}

struct remap_tracepoints streams_find_remap_tracepoints(const char *tracefs_dir,
							const struct sampling_settings *sampling,
							const event_spec_vec *specs)
{
	const struct remap_tracepoints none = { NO_ID, NO_ID, NO_ID, NO_ID };
	bool has_addresses = false;
	vec_for_each(spec, specs)
		has_addresses |= contents_has_addresses(sampling, spec);
	if (!has_addresses)
		return none;
	const struct remap_tracepoints found = {
		tracefs_find_id(tracefs_dir, "syscalls", "sys_enter_mremap"),
		tracefs_find_id(tracefs_dir, "syscalls", "sys_exit_mremap"),
		tracefs_find_field(tracefs_dir, "syscalls", "sys_enter_mremap", "addr"),
		tracefs_find_field(tracefs_dir, "syscalls", "sys_exit_mremap", "ret"),
	};
	return found.exit_id != NO_ID && found.arguments_offset != NO_ID &&
			       found.result_offset != NO_ID
		       ? found
		       : none;
}

uint64_t streams_period_of(const struct sampling_settings *sampling, const struct event_spec *spec)
{
	if (spec->is_read)
		return 0;
	if (spec->period || spec->frequency_hz)
		return spec->period;
	const bool counts_each =
		event_spec_is_traced(spec) || event_spec_type(spec) == PERF_TYPE_BREAKPOINT;
	return sampling->period ?: counts_each && !sampling->frequency_hz;
}

void streams_estimate_rates(const struct sampling_settings *sampling, const event_spec_vec *specs,
			    struct sizing_input *input)
{
	input->event_count = 0;
	input->fixed_rate_hz = 0;
	input->has_bursts = false;
	vec_for_each(spec, specs) {
		const uint64_t period = streams_period_of(sampling, spec);
		if (spec->is_read)
			continue;
		if (period && spec->unit == UNIT_CPU_NS)
			input->fixed_rate_hz += MIN(NS_PER_S / period, input->max_rate_hz);
		else if (period && period <= MAX_BURST_PERIOD)
			input->has_bursts = true;
		else if (period)
			input->fixed_rate_hz += GUESSED_RATE_HZ;
		else if (spec->frequency_hz)
			input->fixed_rate_hz += MIN(spec->frequency_hz, input->max_rate_hz);
		else
			input->event_count++;
	}
	/* Once, however many they are: a CPU does only so much. */
	input->fixed_rate_hz += input->has_bursts ? GUESSED_RATE_HZ : 0;
}

/* Adds what a sample holds. With a period, the attributes must have it already. */
static void complete_sampling_attr(const struct streams_input *input, bool is_timer,
				   struct perf_event_attr *attr)
{
	features_complete_attr(attr);
	/*
	 * Asked for its period, a software event samples every occurrence, whatever the period.
	 * A timer does not, and one that ran late may say how many periods its sample stands for.
	 */
	const bool has_period = attr->freq || attr->sample_period == 1 || is_timer;
	attr->sample_type |= PERF_SAMPLE_IP | (has_period ? PERF_SAMPLE_PERIOD : 0);
	if (input->sampling->call_graph != CALL_GRAPH_NONE)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = !input->features->kernel_samples;
	/* An event that the CPU keeps no calls for makes do with frame pointers. */
	const bool is_lbr = input->sampling->call_graph == CALL_GRAPH_LBR;
	if (is_lbr && attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
		attr->exclude_callchain_user = 1;
	} else if (input->sizing->stack_size) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = unwind_regs_mask(arch_of_host());
		attr->sample_stack_user = input->sizing->stack_size;
	} else if (input->sampling->call_graph == CALL_GRAPH_FP || is_lbr) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = unwind_leaf_regs_mask(arch_of_host());
		attr->sample_stack_user = UNWIND_LEAF_STACK_SIZE;
	}
	if (input->features->cgroup)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	attr->read_format |=
		STREAMS_READ_TIMES | (input->features->lost_count ? PERF_FORMAT_LOST : 0);
}

/*
 * The kernel cuts the copy of the stack so that a record's size just fits its 16 bits, and only
 * then adds a probe's registers. So the copy must leave room for everything else by itself.
 */
static void leave_room_for_registers(const struct streams_input *input, struct stream *stream)
{
	const uint64_t counters = groups_end(input->specs, stream->event) - stream->event;
	const uint64_t rest = KIB + UINT64_C(8) * input->features->max_chain + 16 * counters;
	const uint64_t room = MAX_STACK_SIZE - MIN(rest, (uint64_t)MAX_STACK_SIZE - 8 * KIB);
	if (stream->attr.sample_type & PERF_SAMPLE_REGS_INTR)
		stream->attr.sample_stack_user =
			(uint32_t)MIN(stream->attr.sample_stack_user, room);
}

void streams_add_stacks(const struct streams_input *input, struct stream *stream)
{
	complete_sampling_attr(input, stream->timer_ns, &stream->attr);
	stream->method = stack_method_of(&stream->attr, arch_of_host(), input->features->max_chain);
}

static void add_sampling_stream(const struct streams_input *input, struct stream stream,
				stream_vec *out)
{
	streams_add_stacks(input, &stream);
	/* After the method: what is copied of the stack for arguments is not for unwinding. */
	contents_add_arguments(stream.variant, &stream.attr);
	leave_room_for_registers(input, &stream);
	stream.layout = perf_layout_of(&stream.attr, arch_of_host());
	if (input->sampling->call_graph == CALL_GRAPH_DWARF)
		stream.method.user_frames = USER_FRAMES_RAW;
	stream.period =
		stream.attr.sample_type & PERF_SAMPLE_PERIOD ? 0 : stream.attr.sample_period;
	vec_push(out, stream);
}

/* A member that only counts. */
static void add_counting_stream(struct stream stream, stream_vec *out)
{
	features_complete_attr(&stream.attr);
	stream.attr.read_format = STREAMS_READ_TIMES;
	stream.layout = perf_layout_of(&stream.attr, arch_of_host());
	vec_push(out, stream);
}

static void set_timer(struct stream *stream)
{
	struct perf_event_attr *attr = &stream->attr;
	if (attr->freq)
		attr->sample_freq = MIN(attr->sample_freq, NS_PER_S / STREAMS_MIN_TIMER_NS);
	else
		attr->sample_period = MAX(attr->sample_period, STREAMS_MIN_TIMER_NS);
	stream->timer_ns = attr->freq ? NS_PER_S / MAX(attr->sample_freq, 1U) : attr->sample_period;
}

static void add_user_events(const struct streams_input *input, stream_vec *out)
{
	vec_for_each(spec, input->specs) {
		const uint64_t period = streams_period_of(input->sampling, spec);
		const uint64_t rate_hz = MIN(spec->frequency_hz ?: input->sizing->rate_hz,
					     input->features->max_rate_hz);
		vec_for_each(variant, &spec->variants) {
			struct stream stream = { .role = STREAM_SAMPLES,
						 .attr = variant->attr,
						 .name = spec->name,
						 .event = (uint32_t)(spec - input->specs->data),
						 .variant = variant,
						 .spec = spec };
			if (spec->is_read) {
				add_counting_stream(stream, out);
				continue;
			}
			stream.attr.freq = !period;
			stream.attr.sample_period = period ?: rate_hz;
			if (spec->unit == UNIT_CPU_NS)
				set_timer(&stream);
			contents_add(input->sampling, input->features, spec, &stream.attr);
			add_sampling_stream(input, stream, out);
		}
	}
}

struct perf_event_attr streams_tracepoint_attr(uint32_t id)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = id,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_RAW };
	features_complete_attr(&attr);
	return attr;
}

static void add_remap_streams(const struct streams_input *input, stream_vec *out)
{
	struct stream stream = { .role = STREAM_SIDEBAND,
				 .attr = streams_tracepoint_attr(input->remaps->enter_id),
				 .name = "mremap" };
	stream.attr.read_format = input->features->lost_count ? PERF_FORMAT_LOST : 0;
	vec_push(out, stream);
	stream.attr.config = input->remaps->exit_id;
	vec_push(out, stream);
}

static void add_kernel_streams(const struct streams_input *input, stream_vec *out)
{
	struct stream stream = { .role = STREAM_KERNEL,
				 .attr = features_dummy_attr(0),
				 .name = "kernel changes",
				 .is_everywhere = true };
	attr_set_flag(&stream.attr, ATTR_KSYMBOL, input->features->ksymbol);
	attr_set_flag(&stream.attr, ATTR_TEXT_POKE, input->features->text_poke);
	vec_push(out, stream);
	if (input->modules->load_id == NO_ID)
		return;
	stream.attr = streams_tracepoint_attr(input->modules->load_id);
	vec_push(out, stream);
	stream.attr.config = input->modules->free_id;
	vec_push(out, stream);
}

void streams_make(const struct streams_input *input, stream_vec *out)
{
	struct stream sideband = { .role = STREAM_SIDEBAND,
				   .attr = features_dummy_attr(0),
				   .name = "mappings" };
	/* mmap2 alone turns nothing on. */
	sideband.attr.mmap = sideband.attr.mmap2 = 1;
	sideband.attr.mmap_data = input->sampling->data_addresses;
	sideband.attr.comm = sideband.attr.comm_exec = sideband.attr.task = 1;
	attr_set_flag(&sideband.attr, ATTR_BUILD_ID, input->features->build_id);
	attr_set_flag(&sideband.attr, ATTR_CGROUP, input->features->cgroup);
	sideband.attr.read_format = input->features->lost_count ? PERF_FORMAT_LOST : 0;
	vec_push(out, sideband);
	if (input->remaps && input->remaps->enter_id != NO_ID)
		add_remap_streams(input, out);
	if (input->features->cpu_wide && input->features->kernel_samples)
		add_kernel_streams(input, out);
	add_user_events(input, out);
	if (input->sampling->off_cpu)
		wait_streams_add(input, out);
}

struct perf_layout streams_remap_layout(void)
{
	const struct perf_event_attr attr = streams_tracepoint_attr(0);
	return perf_layout_of(&attr, arch_of_host());
}

struct perf_layout streams_sideband_layout(const struct perf_features *features)
{
	struct perf_event_attr attr = features_dummy_attr(0);
	attr_set_flag(&attr, ATTR_BUILD_ID, features->build_id);
	return perf_layout_of(&attr, arch_of_host());
}

struct stream streams_extras(void)
{
	struct stream stream = { .role = STREAM_EXTRAS,
				 .attr = { .type = PERF_TYPE_SOFTWARE,
					   .config = PERF_COUNT_SW_BPF_OUTPUT,
					   .sample_period = 1,
					   .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_RAW },
				 .name = "BPF output" };
	features_complete_attr(&stream.attr);
	stream.attr.disabled = 0;
	stream.layout = perf_layout_of(&stream.attr, arch_of_host());
	return stream;
}
