/* Turns input files, .krec or perf.data, into a profile. */
#pragma once

#include "format/reader.h"
#include "report/model/profile.h"
#include "report/replay/input_file.h"
#include "report/symbols/catalog.h"

/* Borrowed until replay_destroy(). All zeros gives the defaults. */
struct replay_options {
	struct catalog_options catalog;
	const char *kallsyms; /* for a perf.data */
	uint64_t last_ns;     /* if not 0, only so much of the end of each input is kept */
	bool no_demangle;
	bool no_inline;	    /* lines are still found, but only those of physical functions */
	bool hides_runtime; /* the native frames of Python or the JVM, among their own */
	bool no_code;	    /* nothing will be annotated or packed */
	bool no_addresses;  /* nor will any address be shown, so inputs can share a kernel */
	bool merges;	    /* several files will be added */
	bool derives_waits; /* from the scheduler's tracepoints, as sched_events.h says */
};

struct replay;

struct replay *replay_create(const struct replay_options *options);
/* Destroys the profile and the catalog too. */
void replay_destroy(struct replay *replay);

/*
 * Adds a file, or standard input for "-", to the profile: an input for each recording in it. A cut
 * or damaged one is no error: what survives is added, and its input gets a NOTE_DAMAGE.
 */
MUST_USE struct error *replay_add_file(struct replay *replay, const char *path);
/* Likewise for bytes that outlive the replay. `name` is for messages. */
MUST_USE struct error *replay_add_memory(struct replay *replay, const char *name, const void *bytes,
					 size_t size);
/* Likewise for some parts of an open file. */
MUST_USE struct error *replay_add_parts(struct replay *replay, const struct input_part *parts,
					size_t count, const char *folder);
/* Likewise for what a reader has opened, and has yet to read. */
MUST_USE struct error *replay_add_reader(struct replay *replay, const char *name,
					 struct reader *reader);

/* Frees what only adding files needs. */
void replay_end_files(struct replay *replay);
/* Once all files are added: makes it a profile of their branches, as branch_rows.h says. */
void replay_list_branches(struct replay *replay);
/* Likewise: leaves each stack so many frames. */
void replay_cut_stacks(struct replay *replay, uint32_t depth);
/* Gives every frame its source lines and inlined frames. It may read debug files: call on need. */
void replay_add_lines(struct replay *replay);

/* Both are borrowed. The catalog's warnings so far are among the profile's notes. */
const struct profile *replay_profile(struct replay *replay);
struct catalog *replay_catalog(struct replay *replay);
