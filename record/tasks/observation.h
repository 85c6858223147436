/* A sample as krec has worked it out, ready for any recording. Objects are given by serial. */
#pragma once

#include "format/writer.h"
#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"
#include "libcommon/base/fields.h"
#include "libcommon/linux/tasks.h"

struct observed_thread {
	uint64_t key; /* the same for the same thread, name and cgroup */
	uint64_t process_start_ns;
	uint32_t process_serial;
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	enum thread_kind kind;
	char comm[TASK_COMM_SIZE];
	const char *cgroup;
};

/* Pointers are borrowed. */
struct observation {
	uint64_t time_ns;
	uint64_t period;
	uint32_t event;
	uint32_t cpu;
	struct observed_thread thread;

	enum stack_end end;
	const struct raw_frame *frames; /* leaf first; see resolver.h for is_raw */
	size_t frame_count;
	/* After those come this many that are not stored, but whose code is wanted. */
	size_t hint_count;
	const struct stack_prefix *prefix; /* of its frames, in the file that it goes to; or NULL */

	/* If is_raw, those of the process's mappings that unwinding can reach. */
	const struct mapping *mappings;
	size_t mapping_count;

	bool is_raw;
	uint64_t stack_addr;
	struct user_state user;
	const struct field_values *fields; /* or NULL */
};

/* Appends a copy that holds no pointers, for this process to read back. Its size is a multiple
 * of 8. */
void observation_pack(const struct observation *observation, struct buffer *out);
/*
 * The result points into the input, which must be aligned to 8 bytes, and to `fields`, which then
 * borrows from that too. `fields` may be NULL for an observation that had none.
 */
struct observation observation_unpack(struct cursor *in, struct field_values *fields);
