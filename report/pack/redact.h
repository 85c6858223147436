/*
 * What --redact removes, and how it does so for text. It goes by allow-lists: of the kinds of
 * record, of facts, of the topics of notes, of the kinds of object that have a path, and of the
 * classes of fields. What is on none of them is dropped. See also rebase.h and redact_fields.h.
 */
#pragma once

#include "format/layout.h"
#include "libcommon/base/error.h"
#include "report/model/profile.h"

enum redaction {
	REDACT_HOST = 1 << 0,
	REDACT_PATHS = 1 << 1,
	REDACT_COMMS = 1 << 2,
	REDACT_CODE = 1 << 3,
	REDACT_KASLR = 1 << 4,
	REDACT_FIELDS = 1 << 5,
	REDACT_ARGV = 1 << 6,
	REDACT_NAMES = 1 << 7,
	REDACT_ALL = (1 << 8) - 1,
};

/* Adds the redactions that one word of --redact stands for. */
MUST_USE struct error *redact_parse(const char *word, unsigned *redactions);
/* The redactions that a FACT_REDACTED names. Accepts NULL. */
unsigned redact_parse_fact(const char *words);
void redact_put_words(struct buffer *out, unsigned redactions);
/* A bit for each enum chunk_type whose records may be in a file with those redactions. */
uint32_t redact_allowed_records(unsigned redactions);
/* Whether redaction and the audit know what such records can hold. */
bool redact_knows_records(enum chunk_type type);

/*
 * One serves all recordings of a file, so that a stand-in means the same in each. Set the first
 * three members for each; the rest start as zeros. The profile has one input.
 */
struct redactor {
	const struct profile *profile;
	unsigned redactions;
	bool has_short_addresses; /* those of the kernel cannot be told from others */

	uint64_t identity; /* for FACT_STAND_INS */
	struct hashmap text_numbers;
	struct hashmap probed_numbers;
	struct hashmap address_numbers;
	struct hashmap comm_numbers;
	struct hashmap cgroup_numbers;
	struct hashmap program_numbers;
	struct hashmap function_numbers;
	struct hashmap file_numbers;
	struct strpool texts;
	struct hashmap short_by_full_path;
	struct hashmap uses_by_base_name;
	struct hashmap clean_by_name;
	struct hashmap uses_by_clean_name;
	struct buffer scratch;
};

/* Each gives the text to store, which lasts as long as the redactor and the argument. */
const char *redact_comm(struct redactor *redactor, const struct profile_thread *thread);
const char *redact_task_name(struct redactor *redactor, const char *comm);
const char *redact_cgroup(struct redactor *redactor, const struct profile_thread *thread);
const char *redact_object_path(struct redactor *redactor, const struct profile_object *object);
/* Different files keep different names. */
const char *redact_source_path(struct redactor *redactor, enum object_kind kind, const char *path);
/* The redactor's own copy of `scratch`, which it empties. */
const char *redact_keep_scratch(struct redactor *redactor);
/* The prefix and a number, which is the same for the same text. */
const char *redact_numbered(struct redactor *redactor, const char *prefix, struct hashmap *numbers,
			    const char *text);
bool redact_keeps_fact(const struct redactor *redactor, const char *key, const char *value);
/* Notes are free text, which may hold anything. */
bool redact_keeps_note_text(const struct redactor *redactor);
/* What such a note says instead, or NULL for a topic that is not known. */
const char *redact_note_text(const char *topic);
void redactor_deinit(struct redactor *redactor);

/* For audits: whether the text has what the functions above would remove. */
bool redact_comm_discloses(const char *comm);
bool redact_cgroup_discloses(const char *cgroup);
bool redact_path_discloses(const char *path);
bool redact_program_discloses(enum object_kind kind, const char *path);
bool redact_script_discloses(enum object_kind kind, const char *path);
bool redact_is_numbered(const char *text, const char *prefix);
bool redact_is_library(const char *name);
/* Whether the fact is on the allow-list. */
bool redact_knows_fact(const char *key);
