#include "report/replay/perf_tracing.h"

#include "libcommon/trace/format.h"

#define MAGIC "\x17\x08\x44tracing"
#define MAX_TEXT_SIZE (64 * MIB) /* of all formats together */

enum {
	MAX_FORMATS = 1 << 16,
	MAX_SYSTEM_NAME = 255,
};

static void read_formats(struct perf_tracing *tracing, struct cursor *in, const char *system)
{
	const str_id system_id = strpool_add_len(&tracing->texts, system, MAX_SYSTEM_NAME);
	for (uint32_t left = cursor_u32(in); left && !in->failed; left--) {
		const struct cursor text = cursor_slice(in, cursor_u64(in));
		if (!text.size || text.size > TRACE_FORMAT_MAX_SIZE ||
		    tracing->formats.len >= MAX_FORMATS ||
		    tracing->texts.arena.total_size > MAX_TEXT_SIZE)
			continue;
		const struct perf_format format = {
			system_id,
			strpool_add_len(&tracing->texts, (const char *)text.data, text.size)
		};
		const char *id = strstr(strpool_get(&tracing->texts, format.text), "\nID: ");
		if (!id)
			continue;
		hashmap_put(&tracing->format_by_id, strtoull(id + strlen("\nID: "), NULL, 10),
			    (uint32_t)tracing->formats.len);
		vec_push(&tracing->formats, format);
	}
}

void perf_tracing_read(struct perf_tracing *tracing, struct cursor in)
{
	const uint8_t *magic = cursor_bytes(&in, strlen(MAGIC));
	if (!magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return;
	cursor_string(&in);   /* its version */
	cursor_bytes(&in, 6); /* the byte order, and the sizes of a long and of a page */
	/* The formats of a page's header and of an event's. */
	for (int i = 0; i < 2; i++) {
		cursor_string(&in);
		cursor_bytes(&in, cursor_u64(&in));
	}
	read_formats(tracing, &in, "ftrace");
	for (uint32_t left = cursor_u32(&in);
	     left && !in.failed && tracing->texts.arena.total_size <= MAX_TEXT_SIZE; left--)
		read_formats(tracing, &in, cursor_string(&in));
}

const struct perf_format *perf_tracing_find(const struct perf_tracing *tracing, uint64_t id)
{
	const uint32_t index = hashmap_get(&tracing->format_by_id, id);
	return index == NO_ID ? NULL : &tracing->formats.data[index];
}

void perf_tracing_deinit(struct perf_tracing *tracing)
{
	strpool_deinit(&tracing->texts);
	vec_deinit(&tracing->formats);
	hashmap_deinit(&tracing->format_by_id);
}
