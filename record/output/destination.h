/* Where a run's observations go: straight into a file, or into the flight recorder. */
#pragma once

#include "record/broker/protocol.h"
#include "record/output/file_sink.h"
#include "record/output/flight.h"

/* A recording that the broker has open. */
struct open_recording {
	enum output_slot slot;
	char *path;
	struct file_sink *sink;
};

/* All zeros may be passed to destination_deinit(). It must not move. */
struct destination {
	const struct sink_context *context;
	struct sink *sink; /* the way into one of the next two */
	struct open_recording file;
	struct flight *flight;
	uint64_t start_ns;
	uint64_t samples;
	uint64_t lost;
	struct cpu_gaps gaps; /* for the flight recorder's next file */
};

/* What a finished recording holds. */
struct recording {
	char *path; /* the caller frees it */
	uint64_t duration_ns;
	struct sink_totals totals;
};

/* Writes what precedes the samples. Call destination_deinit() also after an error. */
MUST_USE struct error *destination_init(struct destination *destination,
					const struct sink_context *context);
void destination_deinit(struct destination *destination);
/* Sampling has begun, so the file takes its place. */
MUST_USE struct error *destination_start(struct destination *destination, uint64_t start_ns);

/* Where a recording that ends at end_ns starts, or 0 if it holds the whole run. */
uint64_t destination_window_start(const struct destination *destination, uint64_t end_ns);
/* The verdict so far, which replaces the last. */
void destination_set_gaps(struct destination *destination, const struct cpu_gaps *gaps);
/* These two pass through to the sink, and count for the status line. */
void destination_add_sample(struct destination *destination, const struct observation *observation);
void destination_add_count(struct destination *destination, enum counter counter, uint64_t time_ns,
			   uint64_t count);
struct run_status destination_status(const struct destination *destination);

void destination_flush(struct destination *destination);
/* Whether the file is full by --max-size, or a write has failed. */
bool destination_has_stopped(const struct destination *destination);
/* Writes what the flight recorder holds to a new file with the time in its name. */
MUST_USE struct error *destination_dump(struct destination *destination, uint64_t end_ns,
					struct recording *ret);
MUST_USE struct error *destination_finish(struct destination *destination, uint64_t end_ns,
					  struct recording *ret);
