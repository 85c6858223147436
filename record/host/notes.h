/* What could not be captured or had to be changed: said once, and stored. For the main thread. */
#pragma once

#include "libcommon/base/facts.h"
#include "libcommon/base/vec.h"

struct note {
	const char *topic; /* NOTE_* */
	uint32_t object;   /* its serial, or NO_ID */
	char *cause;
	char *remedy;
};

/* All zeros is an empty list. */
struct notes {
	VEC(struct note) notes;
};

/* Adds a note unless it is there already. A topic holds a bounded number. */
PRINTF_LIKE(5, 6)
void notes_add(struct notes *notes, const char *topic, uint32_t object, const char *remedy,
	       const char *cause_format, ...);
void notes_deinit(struct notes *notes);
