/* What a file discloses, judged by what it holds rather than by what it says of itself. */
#pragma once

#include "libcommon/base/fields.h"
#include "libcommon/base/progress.h"
#include "libcommon/base/strpool.h"
#include "report/replay/input_file.h"

enum disclosure {
	DISCLOSES_RAW_STACKS,
	DISCLOSES_HOST,
	DISCLOSES_COMMAND_LINE,
	DISCLOSES_ARGV,
	DISCLOSES_PATHS,
	DISCLOSES_COMMS,
	DISCLOSES_NAMES,
	DISCLOSES_FIELDS,
	DISCLOSES_FIELD_TEXTS,
	DISCLOSES_CODE,
	DISCLOSES_SOURCE,
	DISCLOSES_KERNEL_LAYOUT,
	DISCLOSES_MAPPINGS,
	DISCLOSES_NOTES,
	DISCLOSES_UNREAD,
	/* The text that no redaction removes. */
	REMAINS_FUNCTIONS,
	REMAINS_SOURCE_FILES,
	REMAINS_LIBRARIES,
	REMAINS_EVENTS,
	REMAINS_TYPES,
	REMAINS_MACHINE,
	DISCLOSURE_COUNT,
};

struct finding {
	uint64_t count;
	uint64_t bytes;	      /* before compression */
	struct strpool texts; /* the distinct ones, for the kinds that are text */
};

/* All zeros is an empty one. */
struct audit {
	uint64_t file_size;
	struct finding findings[DISCLOSURE_COUNT];
};

/* The error starts with a name. */
MUST_USE struct error *audit_file(const struct input_file *file, struct progress *progress,
				  struct audit *ret);
void audit_deinit(struct audit *audit);
#define AUTO_AUDIT CLEANUP(audit_deinit)

/* For the files that make up an audit: counts a text, unless it was seen before. */
void audit_add_text(struct audit *audit, enum disclosure kind, const char *text);
/* Likewise for the name of a function or variable, as the kinds that it is of. */
void audit_add_name(struct audit *audit, enum object_kind kind, const char *name);

struct audited_event {
	field_vec fields; /* each under the name that the audit lists it by, which it owns */
	uint64_t listed;  /* a bit for each that has disclosed something */
};

void audit_event_init(struct audit *audit, struct audited_event *ret, const char *name,
		      const struct field *fields, size_t count);
void audit_event_deinit(struct audited_event *event);
void audit_add_values(struct audit *audit, struct audited_event *event,
		      const struct field_values *values, bool claims_rebase);

MUST_USE struct error *audit_perf_data(const struct byte_store *store, struct progress *progress,
				       struct audit *audit);
