#include "report/replay/perf_simpleperf.h"

#include "format/layout.h"

#define MAX_JOINED (64 * MIB)

enum simpleperf_record {
	RECORD_KERNEL_SYMBOLS = SIMPLEPERF_FIRST_RECORD,
	RECORD_BINARY,
	RECORD_SYMBOL,
	RECORD_PART, /* of a record that is too large for its header */
	RECORD_LAST_PART,
	RECORD_EVENT_IDS,
	RECORD_TRACING_DATA = 32777,
};

static void read_event_ids(struct perf_header *header, struct cursor body)
{
	for (uint64_t left = cursor_u64(&body); left && cursor_left(&body) >= 16; left--) {
		const uint64_t event = cursor_u64(&body), id = cursor_u64(&body);
		if (event < header->events.len)
			perf_header_add_id(header, id, (uint32_t)event);
	}
}

static void apply_whole(struct perf_header *header, struct cursor in)
{
	const uint32_t type = (uint32_t)cursor_u64(&in);
	if (type == RECORD_EVENT_IDS) {
		read_event_ids(header, in);
		return;
	}
	const struct cursor payload = cursor_slice(&in, cursor_u32(&in));
	if (type == RECORD_TRACING_DATA || type == PERF_TOOL_TRACING_DATA)
		perf_tracing_read(&header->tracing, payload);
	else if (type == RECORD_KERNEL_SYMBOLS && !header->kallsyms.len)
		buffer_put(&header->kallsyms, payload.data, payload.size);
	else if (type == RECORD_SYMBOL)
		header->has_symbol_tables = true;
}

void perf_simpleperf_apply(struct perf_header *header, struct cursor record)
{
	struct buffer *joined = &header->joined_record;
	struct cursor body = record;
	const uint32_t type = (uint32_t)cursor_u64(&body);
	if (type == RECORD_PART) {
		if (joined->len < MAX_JOINED)
			buffer_put(joined, body.data + body.pos, cursor_left(&body));
	} else if (type == RECORD_LAST_PART) {
		apply_whole(header, cursor_make(joined->data, joined->len));
		joined->len = 0;
	} else {
		apply_whole(header, record);
	}
}

/* Lines of "name,type,config", in the order of the events. */
static void read_event_names(struct perf_header *header, const char *lines)
{
	vec_for_each(event, &header->events) {
		const size_t len = strcspn(lines, "\n");
		const char *config = memrchr(lines, ',', len);
		const char *type = config ? memrchr(lines, ',', (size_t)(config - lines)) : NULL;
		if (type && !event->name && strtoull(type + 1, NULL, 10) == event->attr.type)
			event->name = strpool_add_len(
				&header->strings, lines,
				MIN((size_t)(type - lines), (size_t)LIMIT_FIELD_NAME));
		lines += len + (lines[len] != '\0');
	}
}

void perf_simpleperf_read_meta(struct perf_header *header, struct cursor in)
{
	const char *names = "", *version = NULL;
	while (cursor_left(&in)) {
		const char *key = cursor_string(&in), *value = cursor_string(&in);
		if (strcmp(key, "event_type_info") == 0)
			names = value;
		else if (strcmp(key, "simpleperf_version") == 0)
			version = value;
	}
	read_event_names(header, names);
	header->is_by_simpleperf = version;
	if (version)
		header->version = strpool_add_len(&header->strings, version, LIMIT_FIELD_NAME);
}
