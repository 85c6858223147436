/*
 * Reads a running process's memory. Any read can hang, and a trip through the guard costs more than
 * ten reads. So reading is wrapped in *work*, which first runs with what is cached. At its first
 * miss it is broken off, and run again through the guard. Work must allow for that at every read:
 * it holds nothing that needs freeing, and changes its state only once it has all that it needs.
 *
 * What is read is of a later moment than the sample. An *epoch* is a time for which it is cached.
 */
#pragma once

#include "record/sandbox/hang_guard.h"

struct process_memory;

/* For the main thread. The memory is opened on first need. */
struct process_memory *process_memory_create(struct guard *guard, uint32_t pid);
/* One that reads this file, whose offsets are the addresses, with no guard. Takes over fd. */
struct process_memory *process_memory_of_file(int fd);
void process_memory_destroy(struct process_memory *memory);

/* Starts a new epoch unless this one began after sample_ns. Returns when it began. */
uint64_t process_memory_renew(struct process_memory *memory, uint64_t sample_ns);
/* Gives up the cache and the descriptor if there has been no epoch since before_ns. */
void process_memory_rest(struct process_memory *memory, uint64_t before_ns);
/* If the process hangs, the work is run once more, and all reads fail from then on. */
void process_memory_run(struct process_memory *memory, void (*work)(void *context), void *context);
/* Whether reads fail because the process has ended, hangs, or is not krec's to read. */
bool process_memory_is_closed(const struct process_memory *memory);
/* Whether it was the last of those. */
bool process_memory_was_refused(const struct process_memory *memory);

/* The rest are for work. False unless all of it could be read. */
MUST_USE bool process_memory_read(struct process_memory *memory, uint64_t runtime_addr, void *out,
				  size_t size);
/* Likewise a word as it is now, and not as the cache has it. */
MUST_USE bool process_memory_read_anew(struct process_memory *memory, uint64_t runtime_addr,
				       uint64_t *ret);
/* An unsigned number of up to 8 bytes, or 0. */
uint64_t process_memory_number(struct process_memory *memory, uint64_t runtime_addr, size_t size);
/* A string with a NUL. "" if it cannot be read, or is too long. */
void process_memory_string(struct process_memory *memory, uint64_t runtime_addr, char *out,
			   size_t size);

static inline uint64_t process_memory_word(struct process_memory *memory, uint64_t runtime_addr)
{
	return process_memory_number(memory, runtime_addr, sizeof(uint64_t));
}
