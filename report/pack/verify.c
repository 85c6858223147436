#include "report/pack/verify.h"

#include "format/reader.h"
#include "libcommon/base/text.h"
#include "report/replay/perf_stream.h"

#include <inttypes.h>

struct verifier {
	const char *name;
	struct buffer *out;
	bool intact;
	uint64_t samples;
	uint64_t malformed;
	struct perf_header header;
};

static struct buffer *start_line(struct verifier *verifier)
{
	text_put_safe(verifier->out, verifier->name);
	buffer_put_text(verifier->out, ": ");
	return verifier->out;
}

static void put_fault(struct verifier *verifier, const char *kind, const char *what)
{
	buffer_printf(start_line(verifier), "%s: ", kind);
	text_put_safe(verifier->out, what);
	buffer_put_u8(verifier->out, '\n');
	verifier->intact = false;
}

static bool on_sample(void *context, const struct record_sample *sample)
{
	(void)sample;
	((struct verifier *)context)->samples++;
	return true;
}

static bool on_raw_sample(void *context, const struct record_raw_sample *raw)
{
	return on_sample(context, &raw->sample);
}

static struct error *verify_krec(struct verifier *verifier, const struct byte_store *store,
				 struct progress *progress)
{
	static const struct reader_visitor visitor = { .sample = on_sample,
						       .raw_sample = on_raw_sample };
	AUTO_READER struct reader *reader = NULL;
	struct error *error =
		reader_open(store, &reader) ?: reader_read(reader, &visitor, verifier, progress);
	if (error)
		return error;
	const struct reader_summary *summary = reader_summary(reader);
	vec_for_each(damage, &summary->damages)
		put_fault(verifier, "damaged", damage->what);
	if (summary->damage_count > summary->damages.len)
		buffer_printf(start_line(verifier), "damaged in %" PRIu64 " more places\n",
			      summary->damage_count - summary->damages.len);
	if (summary->cut)
		put_fault(verifier, "cut short", summary->cut);
	if (verifier->intact)
		buffer_printf(start_line(verifier), "intact: %s, %s samples\n",
			      text_size(store->size).text, text_count(verifier->samples).text);
	return NULL;
}

static bool on_perf_record(void *context, uint32_t event, const uint8_t *record, size_t size)
{
	struct verifier *verifier = context;
	const struct perf_layout *layout = &verifier->header.events.data[event].layout;
	struct perf_event_header header;
	memcpy(&header, record, sizeof(header));
	struct perf_sample sample;
	struct perf_sideband sideband;
	const bool is_sample = header.type == PERF_RECORD_SAMPLE;
	const bool decodes = is_sample ? perf_decode_sample(layout, record, size, &sample)
				       : perf_decode_sideband(layout, record, size, &sideband);
	verifier->samples += is_sample && decodes;
	verifier->malformed += !decodes;
	return true;
}

static struct error *verify_perf_data(struct verifier *verifier, const struct byte_store *store,
				      struct progress *progress)
{
	struct error *error = perf_header_read(&verifier->header, store);
	if (error)
		return error;
	const struct perf_stream_result result =
		perf_stream_read(store, &verifier->header, on_perf_record, verifier, progress);
	if (result.fault)
		put_fault(verifier, result.is_cut ? "cut short" : "damaged", result.fault);
	free(result.fault);
	if (verifier->malformed)
		put_fault(verifier, "damaged", "some records are malformed");
	if (verifier->header.unfinished)
		put_fault(verifier, "cut short", "perf's trailer is missing");
	if (verifier->intact)
		buffer_printf(start_line(verifier),
			      "well-formed: %s, %s samples; a perf.data has no checksums\n",
			      text_size(store->size).text, text_count(verifier->samples).text);
	return NULL;
}

static struct error *verify_part(const struct input_part *part, struct progress *progress,
				 struct buffer *out, bool *intact)
{
	const struct byte_store *store = &part->store;
	struct verifier verifier = { .name = part->name, .out = out, .intact = true };
	if (part->fault)
		put_fault(&verifier, "damaged wrapper", part->fault);
	struct error *error = perf_header_matches(store)
				      ? verify_perf_data(&verifier, store, progress)
				      : verify_krec(&verifier, store, progress);
	perf_header_deinit(&verifier.header);
	progress_clear(progress);
	if (error)
		return error_prefix(error, "%s", part->name);
	if (!verifier.intact)
		buffer_printf(start_line(&verifier), "%s samples survive\n",
			      text_count(verifier.samples).text);
	*intact &= verifier.intact;
	return NULL;
}

struct error *verify_file(const struct input_file *file, struct progress *progress,
			  struct buffer *out, bool *ret_intact)
{
	bool intact = true;
	struct error *error = NULL;
	vec_for_each(part, &file->parts)
		error = error ?: verify_part(part, progress, out, &intact);
	*ret_intact = intact && !error;
	return error;
}
