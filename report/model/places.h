/*
 * Where a stack is, as people say it: in the last function of the program's own, below which come
 * the C library or a language's runtime, and then the kernel.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "report/model/profile.h"

/* Names are 0 where the stack has no such frame. */
struct place_in_code {
	str_id own;	    /* the program's last function, inlined or not */
	str_id caller;	    /* the one of its own before that */
	uint32_t frame;	    /* that has it, or else the leaf */
	str_id reason;	    /* the kernel's last function that says something */
	uint64_t path;	    /* equal for stacks that reach `own` through the same few callers */
	bool takes_lock;    /* the frames below it are those of a mutex or the like */
	bool mentions_lock; /* so may it or its callers be, by their names */
	bool awaits_end;    /* of a child or a thread, or a signal */
	bool ends_threads;  /* it is the exit of a process, or an exec, that takes the others along
			     */
	bool sends_signal;  /* other than that of a child's end */
	bool is_frozen;	    /* it writes to a file system that is frozen */
};

/* Lines must be added to the profile before this, or not at all. */
struct place_in_code places_find(const struct profile *profile, uint32_t stack);

/* For one profile and one thread. All zeros is empty. */
struct place_cache {
	VEC(struct place_in_code) places;
	struct hashmap by_stack;
};

/* As places_find(), but remembered. */
struct place_in_code place_cache_find(struct place_cache *cache, const struct profile *profile,
				      uint32_t stack);
void place_cache_deinit(struct place_cache *cache);

/*
 * Appends up to `max` functions from the place outwards, as "f < g < h". Where the kernel's frames
 * say more than a system call's name, the first few of them come first.
 */
void places_put_path(struct buffer *out, const struct profile *profile, uint32_t stack, size_t max);
/* Likewise the kernel's alone, and the callers of the place alone. Both may append nothing. */
void places_put_kernel_path(struct buffer *out, const struct profile *profile, uint32_t stack,
			    size_t max);
void places_put_callers(struct buffer *out, const struct profile *profile, uint32_t stack,
			size_t max);
