/* What could not be captured or had to be changed: said once, and stored. For the main thread. */
#pragma once

#include "libcommon/base/facts.h"
#include "libcommon/base/vec.h"

struct note {
	const char *topic; /* NOTE_* */
	uint32_t object;   /* its serial, or NO_ID */
	char *cause;
	char *remedy;
	bool is_usual; /* every run on this machine has it */
};

/* All zeros is an empty list. */
struct notes {
	VEC(struct note) notes;
};

/* Adds a note unless it is there already. A topic holds a bounded number. */
PRINTF_LIKE(5, 6)
void notes_add(struct notes *notes, const char *topic, uint32_t object, const char *remedy,
	       const char *cause_format, ...);
/* Of the note that has just been added. */
void notes_mark_usual(struct notes *notes);
void notes_deinit(struct notes *notes);
