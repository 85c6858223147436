/* Turns input files, .krec or perf.data, into a profile. */
#pragma once

#include "format/source.h"
#include "report/model/profile.h"
#include "report/symbols/catalog.h"

/* Borrowed until replay_destroy(). All zeros gives the defaults. */
struct replay_options {
	struct catalog_options catalog;
	const char *kallsyms; /* for a perf.data */
	bool no_demangle;
	bool no_inline; /* lines are still found, but only those of physical functions */
	bool no_code;	/* nothing will be annotated or packed */
};

struct replay;

struct replay *replay_create(const struct replay_options *options);
/* Destroys the profile and the catalog too. */
void replay_destroy(struct replay *replay);

/*
 * Adds a file, or standard input for "-", to the profile. A cut or damaged file is no error: what
 * survives is added, and its input gets a NOTE_DAMAGE.
 */
MUST_USE struct error *replay_add_file(struct replay *replay, const char *path);
/* Likewise for bytes that outlive the replay. `name` is for messages. */
MUST_USE struct error *replay_add_memory(struct replay *replay, const char *name, const void *bytes,
					 size_t size);
/* As source_open(), but a folder made by `perf record --kcore` stands for the file in it. */
MUST_USE struct error *replay_open_source(const char *path, struct source *ret);
/* What messages call the path. Borrowed. */
const char *replay_source_name(const char *path);

/* Gives every frame its source lines and inlined frames. It may read debug files: call on need. */
void replay_add_lines(struct replay *replay);

/* Both are borrowed. The catalog's warnings so far are among the profile's notes. */
const struct profile *replay_profile(struct replay *replay);
struct catalog *replay_catalog(struct replay *replay);
