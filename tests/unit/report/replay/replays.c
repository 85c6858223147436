#include "tests/unit/report/replay/replays.h"

struct replay *replay_of(const void *bytes, size_t size)
{
	static const struct replay_options options = { .catalog.symfs = "/nonexistent",
						       .catalog.no_debuginfod = true };
	struct replay *replay = replay_create(&options);
	if (!error_discard(replay_add_memory(replay, "test", bytes, size)))
		return replay;
	replay_destroy(replay);
	return NULL;
}

const char *name_at(const struct profile *profile, uint32_t stack)
{
	return profile_text(
		profile, profile_frame_function(profile, profile->stacks.data[stack].frame)->name);
}

struct made_up with_one_thread(enum object_kind kind)
{
	struct made_up recording = made_up_start();
	writer_put_event(recording.writer, &(struct record_event){ "e" });
	writer_put_object(recording.writer,
			  &(struct object_info){ kind, ARCH_X86_64, .path = "/no/such/app" });
	writer_put_process(recording.writer, &(struct record_process){ 1 });
	writer_put_thread(recording.writer, &(struct record_thread){ .tid = 1 });
	return recording;
}

void put_sample(struct writer *writer, uint64_t time_ns, enum stack_end end, uint64_t leaf,
		uint64_t caller)
{
	const struct raw_frame frames[] = { { leaf }, { caller, 0, true } };
	writer_put_sample(writer,
			  &(struct record_sample){
				  time_ns, .stack = writer_intern_stack(writer, end, frames, 2) });
}
