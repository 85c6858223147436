/* The command lines of --argv, as a shell would take them. For the main thread. */
#pragma once

#include "record/tasks/observer.h"

/* Set the first five members; the rest start as zeros. */
struct command_lines {
	struct observer *observer;
	struct notes *notes;
	void (*emit)(void *context, const struct observed_thread *thread, const char *text,
		     uint64_t time_ns);
	void *context;
	bool repeats; /* at each exit and dump, for a flight recorder that may have dropped them */
	VEC(struct command_line {
		uint32_t pid;
		char *text;
	}) lines;
	struct hashmap line_by_pid;
};

/* Call it for each thread of a process, since a leader that has exited shows none. */
void command_lines_read_proc(struct command_lines *lines, const struct task *task,
			     uint64_t time_ns);
/* A record of a sampled task, after the tracker has applied it. */
void command_lines_follow(struct command_lines *lines, const struct perf_sideband *record);
void command_lines_repeat(struct command_lines *lines, uint64_t time_ns);
void command_lines_deinit(struct command_lines *lines);
