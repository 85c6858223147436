#include "report/replay/perf_events.h"

#include "libcommon/base/facts.h"
#include "report/replay/perf_filters.h"

#include <inttypes.h>

enum {
	DEFAULT_MAX_CHAIN = 127,
	WAIT_MAX_CHAIN = 32,
};

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static bool is_wait(const struct perf_header *header, const struct perf_event_entry *entry)
{
	return is_software(&entry->attr, PERF_COUNT_SW_BPF_OUTPUT) &&
	       strstr(perf_header_text(header, entry->name), "offcpu");
}

/* For a file that lost its trailer, where the names are. */
static char *make_up_name(const struct perf_event_attr *attr, const char *system,
			  const struct trace_format *format)
{
	static const char *const names[][7] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions", "cache-references",
					 "cache-misses", "branches", "branch-misses",
					 "bus-cycles" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults",
					 "context-switches", "cpu-migrations", "minor-faults",
					 "major-faults" },
	};
	if (format)
		return xasprintf("%s:%s", system, trace_format_name(format));
	if (attr->type < ARRAY_SIZE(names) && attr->config < ARRAY_SIZE(names[0]))
		return xstrdup(names[attr->type][attr->config]);
	return xasprintf("type%u/config=0x%" PRIx64 "/", attr->type, (uint64_t)attr->config);
}

bool perf_events_has_addresses(const struct perf_event_attr *attr)
{
	/* perf asks for them wherever it copies stacks. */
	const bool can_have_any =
		attr->type == PERF_TYPE_SOFTWARE
			? attr->config > PERF_COUNT_SW_TASK_CLOCK &&
				  !is_software(attr, PERF_COUNT_SW_DUMMY)
			: attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_HARDWARE;
	return attr->sample_type & PERF_SAMPLE_ADDR &&
	       (can_have_any || !(attr->sample_type & PERF_SAMPLE_STACK_USER));
}

static const struct perf_format *format_of(const struct perf_header *header,
					   const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT
		       ? perf_tracing_find(&header->tracing, attr->config)
		       : NULL;
}

/* Returns the name of its system. */
static const char *plan_fields(struct builder *builder, const struct perf_header *header,
			       const struct perf_event_entry *entry, struct perf_known_event *known)
{
	const struct perf_format *found = format_of(header, &entry->attr);
	const char *system = strpool_get(&header->tracing.texts, found ? found->system : 0);
	const char *text = strpool_get(&header->tracing.texts, found ? found->text : 0);
	budget_charge(&builder->budget, COST_FORMAT_BYTE, strlen(text));
	if (found && builder_has_room(builder))
		error_discard(trace_format_parse(system, text, strlen(text), &known->format));
	struct perf_layout layout = entry->layout;
	if (layout.sample_type & PERF_SAMPLE_ADDR && !perf_events_has_addresses(&entry->attr))
		layout.sample_type &= ~(uint64_t)(PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC);
	field_plan_init(&known->plan, &layout, known->format);
	return system;
}

static uint32_t add_event(struct builder *builder, const struct perf_header *header,
			  const struct perf_event_entry *entry, struct perf_known_event *known)
{
	const struct perf_event_attr *attr = &entry->attr;
	if (is_software(attr, PERF_COUNT_SW_DUMMY))
		return NO_ID;
	const char *system = plan_fields(builder, header, entry, known);
	AUTO_FREE char *made_up = make_up_name(attr, system, known->format);
	struct record_event described = {
		.name = entry->name ? perf_header_text(header, entry->name) : made_up,
		.frequency_hz = attr->freq ? attr->sample_freq : 0,
		.period = attr->freq ? 0 : attr->sample_period,
	};
	if (is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
	    is_software(attr, PERF_COUNT_SW_TASK_CLOCK))
		described.unit = UNIT_CPU_NS;
	known->is_wait = is_wait(header, entry);
	if (known->is_wait) {
		/* Its attributes say nothing of how its samples come about. */
		described = (struct record_event){ .name = described.name,
						   .unit = UNIT_OFF_CPU_NS,
						   .period = 1 };
		known->method = (struct stack_method){ .user_frames = USER_FRAMES_CHAIN,
						       .max_chain = WAIT_MAX_CHAIN };
	}
	if (attr->precise_ip && attr->sample_type & PERF_SAMPLE_STACK_USER) {
		AUTO_FREE char *cause = xasprintf(NOTE_PRECISION_CAUSE, described.name);
		profile_add_note(builder->profile, builder->input, NOTE_PRECISION, NO_ID, cause,
				 NOTE_PRECISION_REMEDY);
	}
	return builder_add_event(builder, &described);
}

static void add_text(struct builder *builder, const char *key, const char *text)
{
	if (*text)
		builder_set_fact(builder, key, text);
}

static void add_number(struct builder *builder, const char *key, uint64_t number)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, number);
	if (number)
		builder_set_fact(builder, key, text);
}

static void add_facts(struct builder *builder, const struct perf_header *header)
{
	AUTO_FREE char *recorder =
		xasprintf("%s%s%s", header->is_by_simpleperf ? "simpleperf" : "perf",
			  header->version ? " " : "", perf_header_text(header, header->version));
	add_text(builder, FACT_RECORDER, recorder);
	add_text(builder, FACT_HOST, perf_header_text(header, header->host));
	add_text(builder, FACT_KERNEL, perf_header_text(header, header->release));
	add_text(builder, FACT_ARCH, header->arch ? arch_name(header->arch) : "");
	add_text(builder, FACT_CPU_MODEL, perf_header_text(header, header->cpu_model));
	add_text(builder, FACT_COMMAND_LINE, perf_header_text(header, header->command_line));
	add_number(builder, FACT_CPUS, header->cpus);
	add_number(builder, FACT_RECORDED_CPUS, perf_filters_count_cpus(header));
	add_number(builder, FACT_MEMORY, header->memory_bytes);
	add_number(builder, FACT_START_NS, header->clock_ns);
	add_number(builder, FACT_START_UNIX_NS, header->clock_unix_ns);
	uint64_t sample_types = 0, branch_kinds = 0;
	vec_for_each(event, &header->events) {
		sample_types |= event->attr.sample_type;
		if (is_wait(header, event))
			sample_types |= PERF_SAMPLE_CALLCHAIN;
		branch_kinds |= event->attr.branch_sample_type;
		add_number(builder, FACT_STACK_SIZE, event->attr.sample_stack_user);
	}
	add_text(builder, FACT_CALL_GRAPH,
		 sample_types & PERF_SAMPLE_STACK_USER		? "dwarf"
		 : branch_kinds & PERF_SAMPLE_BRANCH_CALL_STACK ? "lbr"
		 : sample_types & PERF_SAMPLE_CALLCHAIN		? "fp"
								: "none");
}

static void join_group(struct builder *builder, uint32_t event, uint32_t leader)
{
	if (event != NO_ID && builder->profile->events.data[event].leader == NO_ID)
		builder->profile->events.data[event].leader = leader;
}

void perf_events_add_new(struct builder *builder, const struct perf_header *header,
			 perf_known_event_vec *events)
{
	if (!events->len)
		add_facts(builder, header);
	while (events->len < header->events.len) {
		const struct perf_event_entry *entry = &header->events.data[events->len];
		struct perf_known_event known = {
			.method = stack_method_of(&entry->attr, header->arch, DEFAULT_MAX_CHAIN),
			.schema = NO_ID,
			.own_counter = NO_ID,
		};
		known.index = add_event(builder, header, entry, &known);
		vec_push(events, known);
	}
}

static void plan_counters(struct builder *builder, const struct perf_header *header,
			  perf_known_event_vec *events, uint32_t event,
			  const struct perf_sample *sample)
{
	struct perf_known_event *known = &events->data[event];
	const struct profile *profile = builder->profile;
	/* Without IDs, the counters are in the order of the group. */
	const uint32_t first = header->events.data[event].attr.read_format & PERF_FORMAT_GROUP
				       ? MIN(header->events.data[event].leader, event)
				       : event;
	uint32_t leader = NO_ID;
	for (uint32_t i = 0; i < MIN(sample->counter_count, (uint32_t)FIELDS_MAX); i++) {
		const uint64_t id =
			perf_sample_counter(&header->events.data[event].layout, sample, i).id;
		const uint32_t owner = id ? hashmap_get(&header->event_by_id, id) : first + i;
		const uint32_t index = owner < events->len ? events->data[owner].index : NO_ID;
		leader = leader == NO_ID ? index : leader;
		if (sample->counter_count > 1)
			join_group(builder, index, leader);
		if (owner == event)
			known->own_counter = i;
		else if (index != NO_ID)
			field_plan_add_counter(
				&known->plan,
				profile_text(profile, profile->events.data[index].name), index, i);
	}
}

static void note_left_out(struct builder *builder, const char *name, size_t count)
{
	AUTO_FREE char *cause = xasprintf("the last %zu fields of %s are not shown", count, name);
	if (count)
		builder_add_note(builder, NOTE_OMITTED, NO_ID, cause, "perf script reads them");
}

void perf_events_declare(struct builder *builder, const struct perf_header *header,
			 perf_known_event_vec *events, uint32_t event,
			 const struct perf_sample *sample)
{
	struct perf_known_event *known = &events->data[event];
	const struct perf_event_attr *attr = &header->events.data[event].attr;
	if (known->is_declared || known->index == NO_ID)
		return;
	known->is_declared = true;
	/* In a pipe, its format can come after another event's first sample. */
	if (!known->format && format_of(header, attr)) {
		field_plan_deinit(&known->plan);
		plan_fields(builder, header, &header->events.data[event], known);
	}
	if (sample)
		plan_counters(builder, header, events, event, sample);
	AUTO_BUFFER struct buffer filter = { 0 };
	const struct perf_format *found = known->format ? format_of(header, attr) : NULL;
	if (found) {
		AUTO_FREE char *name = make_up_name(
			attr, strpool_get(&header->tracing.texts, found->system), known->format);
		perf_filters_put(&filter, header, name, &builder->budget);
		budget_charge(&builder->budget, COST_TEXT_BYTE, filter.len);
		note_left_out(builder, name, trace_format_left_out(known->format));
	}
	const struct profile *profile = builder->profile;
	const struct record_event declared = {
		.name = profile_text(profile, profile->events.data[known->index].name),
		.period = attr->freq ? 0 : attr->sample_period,
		.fields = known->plan.fields.data,
		.field_count = known->plan.fields.len,
		.format = found ? strpool_get(&header->tracing.texts, found->text) : NULL,
		.filter = buffer_text(&filter),
	};
	known->schema = builder_add_schema(builder, known->index, &declared);
}

void perf_events_finish(struct builder *builder, const struct perf_header *header,
			perf_known_event_vec *events)
{
	perf_events_add_new(builder, header, events);
	for (uint32_t event = 0; event < events->len; event++) {
		const uint32_t leader = header->events.data[event].leader;
		perf_events_declare(builder, header, events, event, NULL);
		if (leader < events->len)
			join_group(builder, events->data[event].index, events->data[leader].index);
	}
}

void perf_events_deinit(perf_known_event_vec *events)
{
	vec_for_each(known, events) {
		field_plan_deinit(&known->plan);
		trace_format_destroy(known->format);
	}
	vec_deinit(events);
}
