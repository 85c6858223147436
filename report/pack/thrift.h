/*
 * What --max-size gives up, in this order: the code of the coldest functions, down to the twenty
 * hottest; detail in time; the outer frames of rare stacks; and the rest of the code. Every sample
 * stays, with its thread, its weight and its own function.
 */
#pragma once

#include "libcommon/base/buffer.h"

/* All zeros gives up nothing. */
struct thrift {
	bool limits_code;
	uint32_t functions_with_code;
	uint64_t time_step_ns; /* times are rounded down to this */
	/* A stack is rare if fewer samples than this share its callers, and keeps so many frames.
	 */
	uint64_t min_samples;
	uint32_t rare_depth;
};

/* What that came to. */
struct thrift_losses {
	uint64_t functions_with_code;
	uint64_t functions_without_code;
	uint64_t rounded_samples;
	uint64_t cut_samples;
};

/* Steps count from 0, which gives up nothing. Each gives up all that the one before it does. */
uint32_t thrift_step_count(void);
struct thrift thrift_at(uint32_t step);

/* Appends a note's text, or nothing if nothing was lost. */
void thrift_put_losses(struct buffer *out, const struct thrift *thrift,
		       const struct thrift_losses *losses);
/* Whether that is all that a text is, so that it discloses nothing. */
bool thrift_is_own_note(const char *text);
