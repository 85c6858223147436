/*
 * Where the recorder puts what it observes: a file being written, or the flight recorder's memory,
 * which is later played into such a file. For the main thread.
 */
#pragma once

#include "record/tasks/observation.h"

/* Each kind of sink has one of these as its first member. Objects are given by serial. */
struct sink {
	void (*add_sample)(struct sink *sink, const struct observation *observation);
	void (*add_count)(struct sink *sink, enum counter counter, uint64_t time_ns,
			  uint64_t count);
	void (*add_poke)(struct sink *sink, uint32_t serial, const struct text_poke *poke);
	/* No more of this process's samples will come. */
	void (*add_exit)(struct sink *sink, uint32_t process_serial, uint64_t time_ns);
	void (*add_life)(struct sink *sink, const struct observed_thread *thread, uint64_t start_ns,
			 uint64_t end_ns);
	/* Of the thread's process. */
	void (*add_command_line)(struct sink *sink, const struct observed_thread *thread,
				 const char *text, uint64_t time_ns);
	/* The object is about to be collected. */
	void (*forget_object)(struct sink *sink, uint32_t serial);
};
