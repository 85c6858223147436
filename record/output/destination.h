/* Where a run's observations go: straight into a file, or into the flight recorder. */
#pragma once

#include "record/output/file.h"
#include "record/output/flight.h"

/* All zeros may be passed to destination_deinit(). */
struct destination {
	const struct sink_context *context;
	struct output_file file;
	struct sink *sink; /* one of these two */
	struct flight *flight;
	uint64_t start_ns;
	uint64_t samples;
	uint64_t lost;
	struct cpu_gaps gaps; /* for the flight recorder's next file */
	bool is_full;	      /* by --max-size */
	struct error *error;  /* the first write that failed; nothing is written after it */
};

/* What a finished recording holds. */
struct recording {
	char *path; /* the caller frees it */
	uint64_t duration_ns;
	struct sink_totals totals;
};

/* Opens the file, so that a bad path fails early. The context is not read yet. */
MUST_USE struct error *destination_init(struct destination *destination,
					const struct sink_context *context);
void destination_deinit(struct destination *destination);
/* Writes what precedes the samples. */
MUST_USE struct error *destination_prepare(struct destination *destination);
/* Sampling has begun, so the file takes its place. */
MUST_USE struct error *destination_start(struct destination *destination, uint64_t start_ns);

/* Where a recording that ends at end_ns starts, or 0 if it holds the whole run. */
uint64_t destination_window_start(const struct destination *destination, uint64_t end_ns);

/* As their namesakes in sink.h. */
void destination_set_gaps(struct destination *destination, const struct cpu_gaps *gaps);
void destination_add_sample(struct destination *destination, const struct observation *observation);
void destination_add_count(struct destination *destination, enum counter counter, uint64_t time_ns,
			   uint64_t count);
void destination_add_poke(struct destination *destination, uint32_t serial,
			  const struct text_poke *poke);
void destination_add_exit(struct destination *destination, uint32_t process_serial,
			  uint64_t time_ns);
void destination_forget_object(struct destination *destination, uint32_t serial);
void destination_flush(struct destination *destination);

/* Writes what the flight recorder holds to a new file with the time in its name. */
MUST_USE struct error *destination_dump(struct destination *destination, uint64_t end_ns,
					struct recording *ret);
MUST_USE struct error *destination_finish(struct destination *destination, uint64_t end_ns,
					  struct recording *ret);
