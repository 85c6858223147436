#include "report/replay/perf_header.h"

#include "format/layout.h"
#include "report/replay/perf_simpleperf.h"

#include <sys/utsname.h>

enum {
	FILE_HEADER_BYTES = 104,
	PIPE_HEADER_BYTES = 16,
	SECTION_BYTES = 16,
	FEATURE_BITS = 256,
	MAX_SECTION = 64 << 20,
	MAX_IDS = 1 << 22,
	BUILD_ID_BYTES = 20,
	BUILD_ID_HAS_SIZE = 1 << 15,
	UPDATE_NAME = 2,
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_TOTAL_MEM = 10,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_GROUP_DESC = 17,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_SIMPLEPERF_FILES = 128,
	FEATURE_SIMPLEPERF_META = 129,
	FEATURE_SIMPLEPERF_FILES2 = 132,
};

struct section {
	uint64_t offset;
	uint64_t size;
};

bool perf_header_matches(const struct byte_store *store)
{
	char magic[8];
	return byte_store_read(store, 0, magic, sizeof(magic)) &&
	       (memcmp(magic, "PERFILE2", 8) == 0 || memcmp(magic, "2ELIFREP", 8) == 0);
}

static struct section get_section(struct cursor *in)
{
	const uint64_t offset = cursor_u64(in);
	return (struct section){ offset, cursor_u64(in) };
}

/* A failed cursor if the section is not all there. */
static struct cursor load_section(const struct byte_store *store, struct section section,
				  struct buffer *bytes)
{
	if (section.size > MIN(store->size, MAX_SECTION))
		return (struct cursor){ .data = (const uint8_t *)"", .failed = true };
	vec_reserve(bytes, (size_t)section.size);
	const bool whole =
		byte_store_read(store, section.offset, bytes->data, (size_t)section.size);
	struct cursor in = cursor_make(bytes->data, whole ? (size_t)section.size : 0);
	in.failed = !whole;
	return in;
}

void perf_header_add_id(struct perf_header *header, uint64_t id, uint32_t event)
{
	if (header->event_by_id.len < MAX_IDS)
		hashmap_put(&header->event_by_id, id, event);
}

static void add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
	if (attr.size < PERF_ATTR_SIZE_VER0 || header->events.len >= LIMIT_EVENTS)
		return;
	struct perf_event_entry event = { .leader = NO_ID };
	memcpy(&event.attr, attr.data, MIN(attr.size, sizeof(event.attr)));
	event.layout = perf_layout_of(&event.attr, header->arch);
	while (cursor_left(&ids) >= 8)
		perf_header_add_id(header, cursor_u64(&ids), (uint32_t)header->events.len);
	header->features_read = 0;
	vec_push(&header->events, event);
	/* The mappings that perf makes up count as the first event's, whichever asked for IDs. */
	header->events.data[0].layout.build_id |= event.layout.build_id;
}

/* Of all texts together. Later ones are taken to be empty. */
#define MAX_TEXT_SIZE (128 * MIB)

static str_id rest_as_text(struct perf_header *header, struct cursor in)
{
	if (header->strings.arena.total_size > MAX_TEXT_SIZE)
		return 0;
	return strpool_add_len(&header->strings, (const char *)in.data + in.pos,
			       MIN(cursor_left(&in), (size_t)LIMIT_NAME));
}

static str_id get_text(struct perf_header *header, struct cursor *in)
{
	const uint32_t size = cursor_u32(in);
	return rest_as_text(header, cursor_slice(in, size));
}

static void get_build_id(struct perf_header *header, struct cursor *in)
{
	cursor_u32(in);
	const uint16_t misc = cursor_u16(in);
	struct cursor body = cursor_slice(in, (uint64_t)cursor_u16(in) - 8);
	/* perf inject marks some of the host's as a guest's, but gives the host's PID of -1. */
	const bool is_hosts = cursor_u32(&body) == NO_ID ||
			      (misc & PERF_RECORD_MISC_CPUMODE_MASK) <= PERF_RECORD_MISC_USER;
	const uint8_t *bytes = cursor_bytes(&body, BUILD_ID_BYTES + 4);
	if (!bytes || !is_hosts || header->build_ids.len >= MAX_IDS)
		return;
	struct build_id id = { .size = BUILD_ID_BYTES };
	if (misc & BUILD_ID_HAS_SIZE)
		id.size = MIN(bytes[BUILD_ID_BYTES], id.size);
	memcpy(id.bytes, bytes, id.size);
	hashmap_put(&header->build_id_by_path, rest_as_text(header, body),
		    (uint32_t)header->build_ids.len);
	vec_push(&header->build_ids, id);
}

static void get_event_names(struct perf_header *header, struct cursor *in)
{
	const uint32_t count = cursor_u32(in), attr_size = cursor_u32(in);
	for (uint32_t i = 0; i < MIN(count, header->events.len); i++) {
		cursor_bytes(in, attr_size);
		const uint64_t ids = cursor_u32(in);
		const str_id name = get_text(header, in);
		if (!cursor_bytes(in, 8 * ids) || in->failed)
			return;
		header->events.data[i].name = name;
	}
}

static void get_groups(struct perf_header *header, struct cursor *in)
{
	size_t end = 0;
	for (uint32_t left = cursor_u32(in); left && !in->failed; left--) {
		cursor_bytes(in, cursor_u32(in));
		const uint32_t leader = cursor_u32(in), count = cursor_u32(in);
		if (leader < end)
			return;
		for (end = leader; end < header->events.len && end - leader < count; end++)
			header->events.data[end].leader = leader;
	}
}

static void get_command_line(struct perf_header *header, struct cursor *in)
{
	AUTO_BUFFER struct buffer line = { 0 };
	header->arguments.len = 0;
	for (uint32_t left = cursor_u32(in);
	     left && !in->failed && MAX(line.len, header->arguments.len) < LIMIT_NAME; left--) {
		const str_id argument = get_text(header, in);
		vec_push(&header->arguments, argument);
		buffer_printf(&line, line.len ? " %s" : "%s", perf_header_text(header, argument));
	}
	header->command_line = strpool_add(&header->strings, buffer_text(&line));
}

static void set_arch(struct perf_header *header, enum arch arch)
{
	header->arch = arch;
	vec_for_each(event, &header->events)
		event->layout.arch = arch;
}

static void get_feature(struct perf_header *header, uint64_t feature, struct cursor *in)
{
	str_id *const texts[] = {
		[FEATURE_HOSTNAME] = &header->host,
		[FEATURE_OSRELEASE] = &header->release,
		[FEATURE_VERSION] = &header->version,
		[FEATURE_CPUDESC] = &header->cpu_model,
	};
	if (feature < ARRAY_SIZE(texts) && texts[feature]) {
		*texts[feature] = get_text(header, in);
	} else if (feature == FEATURE_BUILD_ID) {
		while (cursor_left(in))
			get_build_id(header, in);
	} else if (feature == FEATURE_ARCH) {
		const char *name = perf_header_text(header, get_text(header, in));
		set_arch(header, strcmp(name, "i686") == 0 ? ARCH_I386 : arch_from_name(name));
	} else if (feature == FEATURE_NRCPUS) {
		cursor_u32(in);
		header->cpus = cursor_u32(in);
	} else if (feature == FEATURE_TOTAL_MEM) {
		header->memory_bytes = cursor_u64(in) * KIB;
	} else if (feature == FEATURE_CMDLINE) {
		get_command_line(header, in);
	} else if (feature == FEATURE_EVENT_DESC) {
		get_event_names(header, in);
	} else if (feature == FEATURE_GROUP_DESC) {
		get_groups(header, in);
	} else if (feature == FEATURE_TRACING_DATA) {
		perf_tracing_read(&header->tracing, *in);
	} else if (feature == FEATURE_CLOCK_DATA) {
		cursor_u64(in);
		header->clock_unix_ns = cursor_u64(in);
		header->clock_ns = cursor_u64(in);
	}
}

static void read_features(struct perf_header *header, const struct byte_store *store,
			  const uint8_t *bits)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	uint64_t entry = header->data_end;
	for (unsigned feature = 0; feature < FEATURE_BITS && !header->unfinished; feature++) {
		if (!(bits[feature / 8] >> feature % 8 & 1))
			continue;
		struct cursor in =
			load_section(store, (struct section){ entry, SECTION_BYTES }, &bytes);
		const struct section section = get_section(&in);
		entry += SECTION_BYTES;
		header->unfinished = in.failed || section.offset > store->size ||
				     section.size > store->size - section.offset;
		if (!header->unfinished)
			header->trailer_end =
				MAX(header->trailer_end, MAX(entry, section.offset + section.size));
		if (!header->unfinished && feature <= FEATURE_CLOCK_DATA) {
			in = load_section(store, section, &bytes);
			get_feature(header, feature, &in);
		}
		if (!header->unfinished && feature == FEATURE_SIMPLEPERF_META)
			perf_simpleperf_read_meta(header, load_section(store, section, &bytes));
		header->has_symbol_tables |= section.size && (feature == FEATURE_SIMPLEPERF_FILES ||
							      feature == FEATURE_SIMPLEPERF_FILES2);
	}
}

static void read_events(struct perf_header *header, const struct byte_store *store,
			struct section attrs, uint64_t entry_size)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	AUTO_BUFFER struct buffer id_bytes = { 0 };
	struct cursor in = load_section(store, attrs, &bytes);
	uint64_t unread = store->size;
	while (entry_size > SECTION_BYTES && cursor_left(&in) >= entry_size) {
		const struct cursor attr = cursor_slice(&in, entry_size - SECTION_BYTES);
		struct section ids = get_section(&in);
		ids.size = MIN(ids.size, unread);
		unread -= ids.size;
		add_event(header, attr, load_section(store, ids, &id_bytes));
	}
}

/* Without a trailer, only the registers that were asked for can tell the architecture. */
static enum arch guess_arch(const struct perf_header *header)
{
	vec_for_each(event, &header->events)
		if (event->attr.sample_regs_user)
			return event->attr.sample_regs_user >> 12 & 1 ? ARCH_ARM64 : ARCH_X86_64;
	return ARCH_UNKNOWN;
}

struct error *perf_header_read(struct perf_header *header, const struct byte_store *store)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	const struct section start = { 0, MIN(store->size, FILE_HEADER_BYTES) };
	struct cursor in = load_section(store, start, &bytes);
	if ((uint8_t)cursor_u64(&in) != 'P')
		return error_format(
			"a perf.data from a big-endian machine, which krep cannot read");
	header->is_pipe = cursor_u64(&in) == PIPE_HEADER_BYTES;
	header->data_start = PIPE_HEADER_BYTES;
	header->data_end = store->size;
	if (header->is_pipe)
		return NULL;
	const uint64_t entry_size = cursor_u64(&in);
	const struct section attrs = get_section(&in), data = get_section(&in);
	get_section(&in);
	const uint8_t *features = cursor_bytes(&in, FEATURE_BITS / 8);
	if (!in.failed)
		read_events(header, store, attrs, entry_size);
	if (!header->events.len || data.offset > store->size)
		return error_format("a perf.data whose header is cut or damaged; copy it again");
	set_arch(header, guess_arch(header));
	header->data_start = data.offset;
	header->unfinished = !data.size || data.size > store->size - data.offset;
	if (!header->unfinished) {
		header->data_end = data.offset + data.size;
		read_features(header, store, features);
		header->has_trailer = !header->unfinished;
	}
	return NULL;
}

uint64_t perf_header_measure(const struct byte_store *store)
{
	CLEANUP(perf_header_deinit) struct perf_header header = { 0 };
	return !error_discard(perf_header_read(&header, store)) && header.has_trailer
		       ? MAX(header.data_end, header.trailer_end)
		       : store->size;
}

void perf_header_apply(struct perf_header *header, struct cursor record)
{
	struct cursor body = record;
	const uint32_t type = (uint32_t)cursor_u64(&body);
	if (type == PERF_TOOL_ATTR) {
		struct cursor peek = body;
		const struct cursor attr = cursor_slice(&body, cursor_u64(&peek) >> 32);
		add_event(header, attr, body);
	} else if (type == PERF_TOOL_BUILD_ID) {
		get_build_id(header, &record);
	} else if (type == PERF_TOOL_FEATURE) {
		const uint64_t feature = cursor_u64(&body);
		/* A few bytes can cost a pass over all events, so repeats are not read. */
		if (feature > FEATURE_CLOCK_DATA || header->features_read >> feature & 1)
			return;
		header->features_read |= 1U << feature;
		get_feature(header, feature, &body);
	} else if (type == PERF_TOOL_EVENT_UPDATE && cursor_u64(&body) == UPDATE_NAME) {
		const uint32_t event = hashmap_get(&header->event_by_id, cursor_u64(&body));
		if (event != NO_ID)
			header->events.data[event].name = rest_as_text(header, body);
	}
}

void perf_header_deinit(struct perf_header *header)
{
	strpool_deinit(&header->strings);
	vec_deinit(&header->events);
	hashmap_deinit(&header->event_by_id);
	perf_tracing_deinit(&header->tracing);
	vec_deinit(&header->arguments);
	buffer_deinit(&header->kallsyms);
	buffer_deinit(&header->joined_record);
	vec_deinit(&header->build_ids);
	hashmap_deinit(&header->build_id_by_path);
}

uint32_t perf_header_find_event(const struct perf_header *header, const void *record, size_t size)
{
	if (header->events.len <= 1)
		return header->events.len ? 0 : NO_ID;
	/* perf puts the ID in the same place for all events. The records that it makes up have 0.
	 */
	const uint64_t id = perf_decode_origin(&header->events.data[0].layout, record, size).id;
	return id ? hashmap_get(&header->event_by_id, id) : 0;
}

struct build_id perf_header_build_id(const struct perf_header *header, const char *path)
{
	const uint32_t index =
		hashmap_get(&header->build_id_by_path, strpool_find(&header->strings, path));
	return index == NO_ID ? (struct build_id){ 0 } : header->build_ids.data[index];
}

bool perf_header_same_id(const struct build_id *recorded, const struct build_id *actual)
{
	uint8_t a[BUILD_ID_BYTES] = { 0 }, b[BUILD_ID_BYTES] = { 0 };
	memcpy(a, recorded->bytes, MIN(recorded->size, sizeof(a)));
	memcpy(b, actual->bytes, MIN(actual->size, sizeof(b)));
	return recorded->size && actual->size && !actual->is_content_hash &&
	       memcmp(a, b, sizeof(a)) == 0;
}

bool perf_header_is_from_here(const struct perf_header *header)
{
	struct utsname here;
	return uname(&here) == 0 &&
	       strcmp(here.nodename, perf_header_text(header, header->host)) == 0 &&
	       strcmp(here.release, perf_header_text(header, header->release)) == 0;
}
