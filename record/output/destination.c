#include "record/output/destination.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "record/remedy.h"

#include <errno.h>

struct error *destination_init(struct destination *destination, const struct sink_context *context)
{
	*destination = (struct destination){ .context = context };
	return output_file_open(&destination->file, context->settings->output, OUTPUT_REPLACES);
}

void destination_deinit(struct destination *destination)
{
	sink_destroy(TAKE(destination->sink));
	flight_destroy(TAKE(destination->flight));
	error_discard(output_file_close(&destination->file));
	error_destroy(TAKE(destination->error));
}

static struct error *explain(const struct output_file *file, struct error *error, bool is_kept)
{
	if (!error)
		return NULL;
	const int errnum = error->errnum;
	struct error *explained =
		error_format("cannot write %s: %s; %s%s",
			     output_file_is_stdout(file->path) ? "to standard output" : file->path,
			     errnum ? strerror(errnum) : error->message,
			     errnum == EPIPE ? "its reader has gone"
					     : "free some space, or give -o another place",
			     is_kept ? "; what was written before is usable" : "");
	error_destroy(error);
	return explained;
}

struct error *destination_prepare(struct destination *destination)
{
	const struct settings *settings = destination->context->settings;
	if (settings->last_ns) {
		destination->flight = flight_create(settings->last_ns, FLIGHT_BUDGET);
		return NULL;
	}
	destination->sink = sink_create(destination->context, destination->file.fd);
	struct error *error = explain(&destination->file, sink_flush(destination->sink), false);
	if (!error && sink_is_full(destination->sink))
		return error_format(
			"--max-size leaves no room for samples, since the kernel's symbols alone "
			"take %s; raise it",
			text_size(sink_totals(destination->sink).file_size).text);
	return error;
}

struct error *destination_start(struct destination *destination, uint64_t start_ns)
{
	destination->start_ns = start_ns;
	if (destination->sink) {
		sink_set_start(destination->sink, start_ns);
		return output_file_commit(&destination->file);
	}
	/* A flight recorder may run for weeks, and must not keep a file system busy. */
	return destination->file.is_stream ? NULL : output_file_close(&destination->file);
}

void destination_flush(struct destination *destination)
{
	if (!destination->sink || destination->error)
		return;
	destination->error = explain(&destination->file, sink_flush(destination->sink), true);
	destination->is_full |= sink_is_full(destination->sink);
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
	if (destination->sink)
		sink_set_gaps(destination->sink, gaps);
}

void destination_add_sample(struct destination *destination, const struct observation *observation)
{
	if (destination->is_full || destination->error)
		return;
	destination->samples++;
	if (destination->flight) {
		flight_add_sample(destination->flight, observation);
		return;
	}
	sink_add_sample(destination->sink, observation);
	if (sink_needs_flush(destination->sink))
		destination_flush(destination);
}

void destination_add_count(struct destination *destination, enum counter counter, uint64_t time_ns,
			   uint64_t count)
{
	if (!count || destination->is_full)
		return;
	destination->lost += counter == COUNTER_LOST || counter == COUNTER_DROPPED ? count : 0;
	if (destination->flight)
		flight_add_count(destination->flight, counter, time_ns, count);
	else
		sink_add_count(destination->sink, counter, time_ns, count);
}

void destination_add_poke(struct destination *destination, uint32_t serial,
			  const struct text_poke *poke)
{
	if (destination->flight)
		flight_add_poke(destination->flight, serial, poke);
	else
		sink_add_poke(destination->sink, serial, poke);
}

void destination_add_exit(struct destination *destination, uint32_t process_serial,
			  uint64_t time_ns)
{
	if (destination->flight)
		flight_add_exit(destination->flight, process_serial, time_ns);
	else if (!destination->is_full)
		sink_add_exit(destination->sink, process_serial, time_ns);
}

void destination_forget_object(struct destination *destination, uint32_t serial)
{
	if (destination->sink)
		sink_forget_object(destination->sink, serial);
}

static struct error *finish_file(struct sink *sink, struct output_file *file, uint64_t start_ns,
				 uint64_t end_ns, struct recording *ret)
{
	struct error *error =
		explain(file, sink_finish(sink, end_ns), true) ?: output_file_locate(file);
	*ret = (struct recording){ xstrdup(file->path), end_ns - MIN(start_ns, end_ns),
				   sink_totals(sink) };
	return error ?: output_file_close(file);
}

static struct error *write_flight(struct destination *destination, struct output_file *file,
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
	struct sink *sink = sink_create(context, file->fd);
	sink_set_start(sink, start_ns);
	sink_set_gaps(sink, &destination->gaps);
	struct error *error = explain(file, sink_flush(sink), false);
	error = error ?: output_file_commit(file);
	error = error ?: explain(file, flight_play(destination->flight, start_ns, sink), true);
	error = error ?: finish_file(sink, file, start_ns, end_ns, ret);
	sink_destroy(sink);
	return error;
}

struct error *destination_dump(struct destination *destination, uint64_t end_ns,
			       struct recording *ret)
{
	AUTO_FREE char *path = output_file_dated_name(destination->context->settings->output);
	struct output_file file;
	struct error *error = output_file_open(&file, path, OUTPUT_IS_NEW)
				      ?: write_flight(destination, &file, end_ns, ret);
	error_discard(output_file_close(&file));
	return error;
}

struct error *destination_finish(struct destination *destination, uint64_t end_ns,
				 struct recording *ret)
{
	struct output_file *file = &destination->file;
	if (destination->error)
		return TAKE(destination->error);
	if (destination->sink)
		return finish_file(destination->sink, file, destination->start_ns, end_ns, ret);
	struct error *error =
		file->path ? NULL
			   : output_file_open(file, destination->context->settings->output,
					      OUTPUT_REPLACES);
	return error ?: write_flight(destination, file, end_ns, ret);
}
