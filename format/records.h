/*
 * What a recording holds, as the writer takes it and the reader gives it back. Objects, symbols,
 * frames, pokes and the like are in libcommon/base/kinds.h. Strings and arrays are borrowed for
 * the length of a call, and a NULL string counts as "".
 */
#pragma once

#include "libcommon/base/fields.h"
#include "libcommon/base/kernel_types.h"
#include "libcommon/base/kinds.h"

enum {
	FORMAT_VERSION = 2,	   /* what the writer writes */
	FORMAT_OLDEST_VERSION = 1, /* that the reader takes */
};

struct record_event {
	const char *name;
	enum event_unit unit;
	uint64_t frequency_hz; /* one of these two is 0 */
	uint64_t period;
	const struct field *fields; /* a tracepoint's come first, in the order of its format */
	size_t field_count;
	const char *format; /* a tracepoint's, as tracefs has it */
	const char *filter; /* which the kernel applied */
	bool is_grouped;
	uint32_t leader; /* of its group, perhaps itself */
};

/* Something that is missing or was changed. */
struct record_note {
	const char *topic; /* NOTE_* of libcommon/base/facts.h */
	uint32_t object;   /* the one it concerns, or NO_ID */
	const char *cause;
	const char *remedy;
};

/* A process from its fork or exec to its exit or next exec. A reused PID is another process. */
struct record_process {
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t start_ns; /* 0 if it was running before the recording */
};

/* A thread under one name. A new name or cgroup makes a new one. */
struct record_thread {
	enum thread_kind kind;
	uint32_t process;
	uint32_t tid;
	const char *comm;
	const char *cgroup;
};

/* The time for which a thread's waits were followed. It ran for what they leave of that. */
struct record_life {
	uint32_t thread; /* under its last name */
	uint64_t start_ns;
	uint64_t end_ns;
};

/*
 * The executable mappings of a process that a raw sample needs; time_ns is that of the first such
 * sample. Each set stands alone, rather than being a change to the last, so that a lost chunk
 * cannot leave a stale mapping in force.
 */
struct record_maps {
	uint32_t process;
	uint64_t time_ns;
	const struct mapping *mappings; /* by address, not overlapping */
	size_t count;
};

struct record_sample {
	uint64_t time_ns;
	uint64_t period;
	uint32_t event;
	uint32_t thread;
	uint32_t cpu;
	uint32_t stack;
	const struct field_values *fields; /* or NULL for none; branches are interned */
};

/*
 * A sample whose user stack is still to be unwound. sample.stack holds its kernel frames, or else
 * one user frame: a precise event's leaf, which replaces the one that the registers give.
 */
struct record_raw_sample {
	struct record_sample sample;
	uint32_t maps;
	uint32_t unknown_object; /* for a sampled address outside the maps */
	uint64_t stack_addr;	 /* the stack pointer: where user.stack was copied from */
	struct user_state user;
};

/* What the addresses [start, start + size) of an object stand for. */
struct record_lines {
	uint64_t start;
	uint64_t size;
	const struct source_line *chain;
	size_t depth;
};
