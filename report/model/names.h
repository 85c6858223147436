/* What every view calls threads, cgroups and kinds of code. Results are not escaped. */
#pragma once

#include "libcommon/base/buffer.h"
#include "report/model/profile.h"

#define NAME_TRUNCATED "[truncated]"

/* Never empty. Borrowed. */
const char *names_comm(const struct profile *profile, uint32_t thread);
/* Appends the path, with each container's ID cut to its usual 12 digits. */
void names_put_cgroup(struct buffer *out, const char *path);

/* A function that the named one is inlined into, or NULL. It needs the lines. Borrowed. */
const char *names_inlined_into(const struct profile *profile, const char *function);

/* Whether it starts programs or threads, if it is among a stack's outermost frames. */
bool names_can_be_start_up(const struct profile *profile, uint32_t function);

/* Whether a stack that ends so lacks its outer frames. */
static inline bool stack_end_is_truncated(enum stack_end end)
{
	return end != END_NO_USER && end != END_COMPLETE;
}

/* How many functions a frame stands for: its physical one, at level 0, and those inlined there. */
static inline uint32_t frame_levels(const struct profile *profile, uint32_t frame)
{
	return MAX(profile->frames.data[frame].line_count, 1U);
}

/* The place in the source at that level, or NULL. */
static inline const struct profile_line *frame_line(const struct profile *profile, uint32_t frame,
						    uint32_t level)
{
	const struct profile_frame *it = &profile->frames.data[frame];
	return it->line_count ? &profile->lines.data[it->first_line + it->line_count - 1 - level]
			      : NULL;
}

static inline str_id frame_name(const struct profile *profile, uint32_t frame, uint32_t level)
{
	return level ? frame_line(profile, frame, level)->function
		     : profile_frame_function(profile, frame)->name;
}
