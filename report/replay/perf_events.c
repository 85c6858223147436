#include "report/replay/perf_events.h"

#include "libcommon/base/facts.h"

#include <inttypes.h>

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

/* For a file that lost its trailer, where the names are. */
static char *make_up_name(const struct perf_event_attr *attr)
{
	static const char *const names[][7] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions", "cache-references",
					 "cache-misses", "branches", "branch-misses",
					 "bus-cycles" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults",
					 "context-switches", "cpu-migrations", "minor-faults",
					 "major-faults" },
	};
	if (attr->type < ARRAY_SIZE(names) && attr->config < ARRAY_SIZE(names[0]))
		return xstrdup(names[attr->type][attr->config]);
	return xasprintf("type%u/config=0x%" PRIx64 "/", attr->type, (uint64_t)attr->config);
}

uint32_t perf_events_add(struct builder *builder, const struct perf_header *header, uint32_t event)
{
	const struct perf_event_entry *entry = &header->events.data[event];
	const struct perf_event_attr *attr = &entry->attr;
	if (is_software(attr, PERF_COUNT_SW_DUMMY))
		return NO_ID;
	AUTO_FREE char *made_up = make_up_name(attr);
	struct record_event described = {
		.name = entry->name ? perf_header_text(header, entry->name) : made_up,
		.frequency_hz = attr->freq ? attr->sample_freq : 0,
		.period = attr->freq ? 0 : attr->sample_period,
	};
	if (is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
	    is_software(attr, PERF_COUNT_SW_TASK_CLOCK))
		described.unit = UNIT_CPU_NS;
	else if (is_software(attr, PERF_COUNT_SW_BPF_OUTPUT) && strstr(described.name, "offcpu"))
		described.unit = UNIT_OFF_CPU_NS;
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

void perf_events_add_facts(struct builder *builder, const struct perf_header *header)
{
	AUTO_FREE char *recorder = xasprintf("perf%s%s", header->version ? " " : "",
					     perf_header_text(header, header->version));
	add_text(builder, FACT_RECORDER, recorder);
	add_text(builder, FACT_HOST, perf_header_text(header, header->host));
	add_text(builder, FACT_KERNEL, perf_header_text(header, header->release));
	add_text(builder, FACT_ARCH, header->arch ? arch_name(header->arch) : "");
	add_text(builder, FACT_CPU_MODEL, perf_header_text(header, header->cpu_model));
	add_text(builder, FACT_COMMAND_LINE, perf_header_text(header, header->command_line));
	add_number(builder, FACT_CPUS, header->cpus);
	add_number(builder, FACT_MEMORY, header->memory_bytes);
	add_number(builder, FACT_START_NS, header->clock_ns);
	add_number(builder, FACT_START_UNIX_NS, header->clock_unix_ns);
	uint64_t sample_types = 0;
	vec_for_each(event, &header->events) {
		sample_types |= event->attr.sample_type;
		add_number(builder, FACT_STACK_SIZE, event->attr.sample_stack_user);
	}
	add_text(builder, FACT_CALL_GRAPH,
		 sample_types & PERF_SAMPLE_STACK_USER	? "dwarf"
		 : sample_types & PERF_SAMPLE_CALLCHAIN ? "fp"
							: "none");
}
