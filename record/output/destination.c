#include "record/output/destination.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "record/host/remedy.h"
#include "record/sandbox/requests.h"

#include <errno.h>

static struct error *explain(const struct open_recording *file, struct error *error, bool is_kept)
{
	if (!error)
		return NULL;
	const int errnum = error->errnum;
	struct error *explained = error_format(
		"cannot write %s: %s; %s%s",
		settings_output_is_stdout(file->path) ? "to standard output" : file->path,
		errnum ? strerror(errnum) : error->message,
		errnum == EPIPE ? "its reader has gone"
				: "free some space, or give -o another place",
		is_kept ? "; what was written before is usable" : "");
	error_destroy(error);
	return explained;
}

static int write_through_broker(void *target, const void *bytes, size_t size)
{
	const struct open_recording *file = target;
	return request_write(file->slot, bytes, size);
}

static struct error *open_file(struct open_recording *file, const struct sink_context *context,
			       enum output_slot slot)
{
	*file = (struct open_recording){ .slot = slot };
	struct error *error = request_output(REQUEST_OUTPUT_OPEN, slot, &file->path);
	if (!error)
		file->sink = file_sink_create(context, write_through_broker, file);
	return error;
}

static void forget_file(struct open_recording *file)
{
	file_sink_destroy(TAKE(file->sink));
	free(TAKE(file->path));
}

static struct error *write_head(struct open_recording *file)
{
	file_sink_flush(file->sink);
	return explain(file, file_sink_take_error(file->sink), false);
}

struct error *destination_init(struct destination *destination, const struct sink_context *context)
{
	*destination = (struct destination){ .context = context };
	if (context->settings->last_ns) {
		destination->flight = flight_create(context->settings->last_ns, FLIGHT_BUDGET);
		destination->sink = flight_input(destination->flight);
		return NULL;
	}
	struct open_recording *file = &destination->file;
	struct error *error = open_file(file, context, OUTPUT_MAIN) ?: write_head(file);
	if (error)
		return error;
	destination->sink = file_sink_input(file->sink);
	if (file_sink_is_full(file->sink))
		return error_format("--max-size leaves no room for samples, since the kernel's "
				    "symbols alone take %s; raise it",
				    text_size(file_sink_totals(file->sink).file_size).text);
	return NULL;
}

void destination_deinit(struct destination *destination)
{
	forget_file(&destination->file);
	flight_destroy(TAKE(destination->flight));
}

struct error *destination_start(struct destination *destination, uint64_t start_ns)
{
	struct open_recording *file = &destination->file;
	destination->start_ns = start_ns;
	if (!file->sink)
		return NULL;
	file_sink_set_start(file->sink, start_ns);
	return request_output(REQUEST_OUTPUT_COMMIT, file->slot, &file->path);
}

uint64_t destination_window_start(const struct destination *destination, uint64_t end_ns)
{
	const uint64_t start_ns =
		destination->flight ? flight_start_ns(destination->flight, end_ns) : 0;
	return start_ns > destination->start_ns ? start_ns : 0;
}

void destination_set_gaps(struct destination *destination, const struct cpu_gaps *gaps)
{
	destination->gaps = *gaps;
	if (destination->file.sink)
		file_sink_set_gaps(destination->file.sink, gaps);
}

static bool is_in_delay(const struct destination *destination, uint64_t time_ns)
{
	return time_ns < destination->start_ns && destination->context->settings->delay_ns;
}

void destination_add_sample(struct destination *destination, const struct observation *observation)
{
	if (UNLIKELY(is_in_delay(destination, observation->time_ns)))
		return;
	destination->samples++;
	destination->sink->add_sample(destination->sink, observation);
}

void destination_add_count(struct destination *destination, enum counter counter, uint64_t time_ns,
			   uint64_t count)
{
	if (!count || is_in_delay(destination, time_ns))
		return;
	destination->lost += counter == COUNTER_LOST || counter == COUNTER_DROPPED ? count : 0;
	destination->sink->add_count(destination->sink, counter, time_ns, count);
}

struct run_status destination_status(const struct destination *destination)
{
	const struct file_sink *file = destination->file.sink;
	return (struct run_status){ destination->samples, destination->lost,
				    file ? file_sink_totals(file).file_size : 0 };
}

void destination_flush(struct destination *destination)
{
	if (destination->file.sink)
		file_sink_flush(destination->file.sink);
}

bool destination_has_stopped(const struct destination *destination)
{
	const struct file_sink *file = destination->file.sink;
	return file && (file_sink_is_full(file) || file_sink_has_failed(file));
}

static struct error *finish_file(struct open_recording *file, uint64_t start_ns, uint64_t end_ns,
				 struct recording *ret)
{
	struct error *error =
		explain(file, file_sink_finish(file->sink, end_ns), true)
			?: request_output(REQUEST_OUTPUT_CLOSE, file->slot, &file->path);
	*ret = (struct recording){ xstrdup(file->path), end_ns - MIN(start_ns, end_ns),
				   file_sink_totals(file->sink) };
	return error;
}

static struct error *play_flight(struct destination *destination, struct open_recording *file,
				 uint64_t end_ns, struct recording *ret)
{
	const struct sink_context *context = destination->context;
	const uint64_t start_ns =
		destination_window_start(destination, end_ns) ?: destination->start_ns;
	if (start_ns > destination->start_ns &&
	    end_ns - start_ns + NS_PER_S < context->settings->last_ns)
		notes_add(context->notes, NOTE_BUDGET, NO_ID,
			  remedy_for_rate(&context->settings->sampling, false),
			  "the flight recorder's %s of memory hold less than --last asks for",
			  text_size(FLIGHT_BUDGET).text);
	file_sink_set_start(file->sink, start_ns);
	file_sink_set_gaps(file->sink, &destination->gaps);
	struct error *error =
		write_head(file) ?: request_output(REQUEST_OUTPUT_COMMIT, file->slot, &file->path);
	if (error)
		return error;
	flight_play(destination->flight, start_ns, file_sink_input(file->sink));
	return finish_file(file, start_ns, end_ns, ret);
}

static struct error *write_flight(struct destination *destination, enum output_slot slot,
				  uint64_t end_ns, struct recording *ret)
{
	CLEANUP(forget_file) struct open_recording file;
	struct error *error = open_file(&file, destination->context, slot)
				      ?: play_flight(destination, &file, end_ns, ret);
	if (error)
		error_discard(request_output(REQUEST_OUTPUT_CLOSE, slot, &file.path));
	return error;
}

struct error *destination_dump(struct destination *destination, uint64_t end_ns,
			       struct recording *ret)
{
	return write_flight(destination, OUTPUT_DUMP, end_ns, ret);
}

struct error *destination_finish(struct destination *destination, uint64_t end_ns,
				 struct recording *ret)
{
	struct open_recording *file = &destination->file;
	if (!file->sink)
		return write_flight(destination, OUTPUT_MAIN, end_ns, ret);
	if (file_sink_is_full(file->sink))
		notes_add(destination->context->notes, NOTE_BUDGET, NO_ID,
			  "raise it for a longer recording", "the recording stopped at --max-size");
	return finish_file(file, destination->start_ns, end_ns, ret);
}
