/* What a perf.data discloses. It names every task and mapping, sampled or not. */
#include "report/pack/audit.h"

#include "format/layout.h"
#include "libcommon/trace/format.h"
#include "report/replay/budget.h"
#include "report/replay/perf_stream.h"

struct perf_auditor {
	struct audit *audit;
	struct perf_header header;
	struct budget budget;
	/* By event. One that is no tracepoint has the fields for its addresses. */
	VEC(struct perf_audited {
		bool is_known;
		struct trace_format *format;
		struct audited_event event;
	}) events;
	struct field_values values;
};

static void add_bytes(struct audit *audit, enum disclosure kind, uint64_t bytes)
{
	audit->findings[kind].count += bytes > 0;
	audit->findings[kind].bytes += bytes;
}

static struct perf_audited *get_event(struct perf_auditor *auditor, uint32_t event)
{
	static const struct field addresses[] = { { "addr", FIELD_ADDRESS, HOLDS_ADDRESS, NO_ID },
						  { "phys_daddr", FIELD_ADDRESS, HOLDS_PAYLOAD,
						    NO_ID } };
	const struct perf_header *header = &auditor->header;
	const struct perf_event_entry *entry = &header->events.data[event];
	vec_resize(&auditor->events, header->events.len);
	struct perf_audited *it = &auditor->events.data[event];
	if (it->is_known)
		return it;
	it->is_known = true;
	const struct perf_format *found =
		entry->attr.type == PERF_TYPE_TRACEPOINT
			? perf_tracing_find(&header->tracing, entry->attr.config)
			: NULL;
	const char *text = strpool_get(&header->tracing.texts, found ? found->text : 0);
	budget_charge(&auditor->budget, COST_FORMAT_BYTE, strlen(text));
	if (found)
		error_discard(trace_format_parse(strpool_get(&header->tracing.texts, found->system),
						 text, strlen(text), &it->format));
	const field_vec *fields = it->format ? trace_format_fields(it->format) : NULL;
	AUTO_FREE char *name = xstrndup(entry->name ? perf_header_text(header, entry->name)
					: fields    ? trace_format_name(it->format)
						    : "event",
					LIMIT_FIELD_NAME);
	audit_event_init(auditor->audit, &it->event, name, fields ? fields->data : addresses,
			 fields ? fields->len : ARRAY_SIZE(addresses));
	return it;
}

static void add_sample(struct perf_auditor *auditor, uint32_t event,
		       const struct perf_sample *sample)
{
	struct audit *audit = auditor->audit;
	struct perf_audited *it = get_event(auditor, event);
	struct field_values *values = &auditor->values;
	field_values_clear(values);
	if (it->format && sample->raw)
		trace_format_read(it->format, sample->raw, sample->raw_size, values);
	if (!it->format && sample->data_addr)
		field_values_set(values, 0, sample->data_addr);
	if (!it->format && sample->physical_addr)
		field_values_set(values, 1, sample->physical_addr);
	budget_charge(&auditor->budget, COST_HASHED_BYTE, values->texts.len);
	audit_add_values(audit, &it->event, values, false);
	add_bytes(audit, DISCLOSES_RAW_STACKS, sample->user.stack_size);
	add_bytes(audit, DISCLOSES_UNREAD, it->format ? 0 : sample->raw_size);
	if (sample->in_kernel)
		add_bytes(audit, DISCLOSES_KERNEL_LAYOUT, 8 * (1 + sample->kernel_chain_len));
	uint64_t kernel_ends = 0;
	for (uint32_t i = 0; i < sample->branch_count; i++) {
		const struct perf_branch_entry branch = perf_sample_branch(sample, i);
		kernel_ends += (branch.from >> 63) + (branch.to >> 63);
	}
	add_bytes(audit, DISCLOSES_KERNEL_LAYOUT, 8 * kernel_ends);
	/* Registers hold whatever a program worked with. */
	const struct perf_layout *layout = &auditor->header.events.data[event].layout;
	const int registers =
		__builtin_popcountll(sample->intr_regs ? layout->regs_intr_mask : 0) +
		__builtin_popcountll(sample->user.stack_size ? 0 : sample->user.regs_mask);
	add_bytes(audit, DISCLOSES_RAW_STACKS, 8 * (uint64_t)registers);
}

static void add_sideband(struct audit *audit, const struct perf_sideband *record)
{
	if (record->type == PERF_RECORD_MMAP2 && record->mmap.in_kernel && record->mmap.start)
		add_bytes(audit, DISCLOSES_KERNEL_LAYOUT, 8);
	if (record->type == PERF_RECORD_MMAP2 && !record->mmap.in_kernel)
		add_bytes(audit, DISCLOSES_MAPPINGS, 16);
	if (record->type == PERF_RECORD_MMAP2 && record->mmap.path[0] == '/' &&
	    record->mmap.path[1] != '/')
		audit_add_text(audit, DISCLOSES_PATHS, record->mmap.path);
	else if (record->type == PERF_RECORD_CGROUP)
		audit_add_text(audit, DISCLOSES_PATHS, record->cgroup.path);
	else if (record->type == PERF_RECORD_COMM)
		audit_add_text(audit, DISCLOSES_COMMS, record->comm.name);
}

static bool on_record(void *context, uint32_t event, const uint8_t *record, size_t size)
{
	struct perf_auditor *auditor = context;
	const struct perf_layout *layout = &auditor->header.events.data[event].layout;
	struct perf_event_header header;
	memcpy(&header, record, sizeof(header));
	struct perf_sample sample;
	struct perf_sideband sideband;
	if (header.type == PERF_RECORD_SAMPLE && perf_decode_sample(layout, record, size, &sample))
		add_sample(auditor, event, &sample);
	else if (header.type != PERF_RECORD_SAMPLE &&
		 perf_decode_sideband(layout, record, size, &sideband))
		add_sideband(auditor->audit, &sideband);
	else
		add_bytes(auditor->audit, DISCLOSES_UNREAD, size);
	return budget_has_room(&auditor->budget);
}

struct error *audit_perf_data(const struct byte_store *store, struct progress *progress,
			      struct audit *audit)
{
	struct perf_auditor auditor = { .audit = audit,
					.budget.allowance = layout_allowance(store->size) };
	struct perf_header *header = &auditor.header;
	struct error *error = perf_header_read(header, store);
	if (!error) {
		const struct perf_stream_result result =
			perf_stream_read(store, header, on_record, &auditor, progress);
		audit->findings[DISCLOSES_UNREAD].count +=
			result.skipped + (result.fault != NULL) +
			!budget_has_room(&auditor.budget) +
			result.contents.has_type[PERF_TOOL_AUXTRACE] + header->has_symbol_tables;
		add_bytes(audit, DISCLOSES_KERNEL_LAYOUT, header->kallsyms.len);
		free(result.fault);
		audit_add_text(audit, DISCLOSES_HOST, perf_header_text(header, header->host));
		audit_add_text(audit, DISCLOSES_COMMAND_LINE,
			       perf_header_text(header, header->command_line));
	}
	vec_for_each(it, &auditor.events) {
		trace_format_destroy(it->format);
		audit_event_deinit(&it->event);
	}
	vec_deinit(&auditor.events);
	field_values_deinit(&auditor.values);
	perf_header_deinit(header);
	return error;
}
