/* What tables can be sorted by: any field, or a key that is one row of the table in sort_key.c. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"
#include "report/model/profile.h"

/* Where some cost was spent. A key reads only the member of its scope. */
struct place {
	uint32_t thread;
	uint32_t frame;
	uint16_t cpu;
	uint32_t sample;
};

enum key_scope {
	SCOPE_THREAD,
	SCOPE_CPU,
	SCOPE_FRAME,
	SCOPE_SAMPLE, /* a field of the key's name; the key has none of the functions */
};

struct sort_key {
	const char *name;  /* for --sort, and in JSON and CSV */
	const char *alias; /* or NULL */
	const char *heading;
	enum key_scope scope;
	bool needs_lines; /* replay_add_lines() */
	/* Places share a row when their values are equal. */
	uint64_t (*value)(const struct profile *profile, struct place place);
	/* The name behind the value, which orders rows of equal cost. May be NULL. */
	const char *(*text)(const struct profile *profile, struct place place);
	/* Appends the cell. NULL if that is `text`. */
	void (*put)(struct buffer *out, const struct profile *profile, struct place place);
};

enum {
	SORT_KEYS_MAX = 12
};

struct sort_keys {
	const struct sort_key *keys[SORT_KEYS_MAX];
	size_t len;
};

#define SORT_KEYS_DEFAULT "dso,sym"

/* Takes names with commas between. Any other than a key's is a field's, whose key is in the arena.
 */
MUST_USE struct error *sort_keys_parse(const char *text, struct arena *arena,
				       struct sort_keys *ret);
/* Whether the event has those fields, or any event for NO_ID. */
MUST_USE struct error *sort_keys_check(const struct sort_keys *keys, const struct profile *profile,
				       uint32_t event);
/* For a text that is known to be right, and has no fields. */
struct sort_keys sort_keys_of(const char *text);
bool sort_keys_have(const struct sort_keys *keys, const char *name);
bool sort_keys_have_scope(const struct sort_keys *keys, enum key_scope scope);
bool sort_keys_need_lines(const struct sort_keys *keys);

/* Appends the cell as tables show it, such as "[k] vfs_read". Any bytes but NUL: escape it. */
void sort_key_put(struct buffer *out, const struct sort_key *key, const struct profile *profile,
		  struct place place);

/* Whether the key leaves the two places in one row. */
bool sort_key_equal(const struct sort_key *key, const struct profile *profile, struct place a,
		    struct place b);
/*
 * Numbers the first `count` threads, CPUs or frames from 0, alike where the keys of that scope do
 * not tell them apart. CPUs without samples are left at 0. The caller frees the array.
 */
MUST_USE uint32_t *sort_keys_classify(const struct sort_keys *keys, enum key_scope scope,
				      const struct profile *profile, size_t count,
				      size_t *ret_classes);
/* A total order of the rows that places stand for: by name, then by value. */
int sort_keys_compare(const struct sort_keys *keys, const struct profile *profile, struct place a,
		      struct place b);
