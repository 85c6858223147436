#include "tests/fuzz/reopen.h"

#include "libcommon/base/file.h"
#include "report/replay/replay.h"

struct reopened reopen_recording(const char *path)
{
	static const struct replay_options options = { .catalog.symfs = "/nonexistent",
						       .catalog.no_debuginfod = true };
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct replay *replay = replay_create(&options);
	if (error_discard(file_read(path, 64 * MIB, &bytes)
				  ?: replay_add_memory(replay, path, bytes.data, bytes.len)))
		abort();
	const struct profile *profile = replay_profile(replay);
	if (!profile->inputs.data[0].finished || profile->inputs.data[0].damaged_chunks)
		abort();
	struct reopened found = { .samples = profile->samples.len };
	/* A thread that is sampled in its last moment has no ID, whoever's it is. */
	bool has_exited = false;
	for (size_t i = 0; i < profile->samples.len; i++)
		has_exited |= profile->threads.data[profile->samples.thread[i]].tid == NO_ID;
	vec_for_each(process, &profile->processes)
		if (process->pid != NO_ID || !has_exited)
			found.highest_pid = MAX(found.highest_pid, process->pid);
	replay_destroy(replay);
	return found;
}
