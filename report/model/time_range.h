/* A range of time as users type it: seconds from the start, or the time of day of a log's lines. */
#pragma once

#include "report/model/filter.h"

/* Whether the text is FROM,TO in either form. It needs no recording. */
MUST_USE struct error *time_range_check(const char *text);
/*
 * Sets the filter's range, or changes nothing. A time of day without a zone is the recorded
 * machine's; if that misses the recording, it is this machine's or else UTC.
 */
MUST_USE struct error *time_range_apply(const char *text, const struct profile *profile,
					struct filter *filter);
/* Appends "; " and the filter's range as times of day on the recorded machine, if it has them. */
void time_range_put_times(struct buffer *out, const struct profile *profile,
			  const struct filter *filter);
/*
 * Appends the time of day on the recorded machine, at so long after the input's start, with up to 9
 * decimals. False, with nothing appended, if the input has no real time.
 */
bool time_range_put_clock(struct buffer *out, const struct profile *profile, uint32_t input,
			  uint64_t offset_ns, int decimals);
