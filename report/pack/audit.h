/* What a file discloses, judged by what it holds rather than by what it says of itself. */
#pragma once

#include "format/byte_store.h"
#include "libcommon/base/progress.h"
#include "libcommon/base/strpool.h"

enum disclosure {
	DISCLOSES_RAW_STACKS,
	DISCLOSES_HOST,
	DISCLOSES_COMMAND_LINE,
	DISCLOSES_PATHS,
	DISCLOSES_COMMS,
	DISCLOSES_CODE,
	DISCLOSES_SOURCE,
	DISCLOSES_KERNEL_LAYOUT,
	DISCLOSES_MAPPINGS,
	DISCLOSES_UNREAD,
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

/* Takes a .krec file or a perf.data. The error starts with `name`. */
MUST_USE struct error *audit_file(const char *name, const struct byte_store *store,
				  struct progress *progress, struct audit *ret);
void audit_deinit(struct audit *audit);
#define AUTO_AUDIT CLEANUP(audit_deinit)

/* For the files that make up an audit: counts a text, unless it was seen before. */
void audit_add_text(struct audit *audit, enum disclosure kind, const char *text);
MUST_USE struct error *audit_perf_data(const struct byte_store *store, struct progress *progress,
				       struct audit *audit);
