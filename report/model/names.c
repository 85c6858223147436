#include "report/model/names.h"

#include "libcommon/base/text.h"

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

bool names_can_be_start_up(const struct profile *profile, uint32_t function)
{
	const struct profile_function *it = &profile->functions.data[function];
	const char *name = profile_text(profile, it->name);
	const char *object = profile_text(profile, profile->objects.data[it->object].name);
	AUTO_FREE char *word = xasprintf(" %s ", name);
	/* Stripped, these have no names for the frames before main() and a thread's function. */
	return (!it->raw_name &&
		text_starts_with_any(object, "libc.so libc-2 libpthread libstdc++ ld-musl")) ||
	       strstr(" _start start_thread thread_start clone __clone clone3 __clone3 "
		      "__GI___clone __GI___clone3 "
		      "libc_start_main_stage2 execute_native_thread_routine kthread ret_from_fork "
		      "ret_from_fork_asm "
		      "runtime.goexit runtime.goexit.abi0 runtime.main Py_BytesMain Py_RunMain ",
		      word) ||
	       text_starts_with_any(name, "__libc_start_ pymain_ std::rt::lang_start");
}
