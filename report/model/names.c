#include "report/model/names.h"

enum {
	CONTAINER_ID_DIGITS = 64,
	SHORT_ID_DIGITS = 12,
};

const char *names_comm(const struct profile *profile, uint32_t thread)
{
	const struct profile_thread *it = &profile->threads.data[thread];
	if (it->comm)
		return profile_text(profile, it->comm);
	return it->kind == THREAD_IDLE	    ? "swapper"
	       : it->kind == THREAD_OUTSIDE ? "[outside]"
					    : "[unknown]";
}

void names_put_cgroup(struct buffer *out, const char *path)
{
	while (*path) {
		const size_t digits = strspn(path, "0123456789abcdef");
		const size_t len = MAX(digits, (size_t)1);
		buffer_put(out, path, digits == CONTAINER_ID_DIGITS ? SHORT_ID_DIGITS : len);
		path += len;
	}
}

const char *names_inlined_into(const struct profile *profile, const char *function)
{
	const str_id name = strpool_find(&profile->strings, function);
	vec_for_each(frame, &profile->frames)
		for (uint32_t i = 0; i + 1 < frame->line_count; i++)
			if (profile->lines.data[frame->first_line + i].function == name)
				return profile_text(profile,
						    profile->functions.data[frame->function].name);
	return NULL;
}
