/* What a perf.data discloses. It names every task and mapping, sampled or not. */
#include "report/pack/audit.h"

#include "report/replay/perf_stream.h"

struct perf_auditor {
	struct audit *audit;
	struct perf_header header;
};

static void add_bytes(struct audit *audit, enum disclosure kind, uint64_t bytes)
{
	audit->findings[kind].count += bytes > 0;
	audit->findings[kind].bytes += bytes;
}

static void add_sample(struct audit *audit, const struct perf_sample *sample)
{
	add_bytes(audit, DISCLOSES_RAW_STACKS, sample->user.stack_size);
	add_bytes(audit, DISCLOSES_UNREAD, sample->raw_size);
	if (sample->in_kernel)
		add_bytes(audit, DISCLOSES_KERNEL_LAYOUT, 8 * (1 + sample->kernel_chain_len));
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
		add_sample(auditor->audit, &sample);
	else if (header.type != PERF_RECORD_SAMPLE &&
		 perf_decode_sideband(layout, record, size, &sideband))
		add_sideband(auditor->audit, &sideband);
	else
		add_bytes(auditor->audit, DISCLOSES_UNREAD, size);
	return true;
}

struct error *audit_perf_data(const struct byte_store *store, struct progress *progress,
			      struct audit *audit)
{
	struct perf_auditor auditor = { .audit = audit };
	struct perf_header *header = &auditor.header;
	struct error *error = perf_header_read(header, store);
	if (!error) {
		const struct perf_stream_result result =
			perf_stream_read(store, header, on_record, &auditor, progress);
		audit->findings[DISCLOSES_UNREAD].count += result.skipped + (result.fault != NULL);
		free(result.fault);
		audit_add_text(audit, DISCLOSES_HOST, perf_header_text(header, header->host));
		audit_add_text(audit, DISCLOSES_COMMAND_LINE,
			       perf_header_text(header, header->command_line));
	}
	perf_header_deinit(header);
	return error;
}
