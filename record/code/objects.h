/*
 * Every body of code that krec knows of. Frames refer to an object by its serial, which is never
 * used again, so a recording can give it an ID of its own. For the main thread.
 */
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/hashmap.h"
#include "libcommon/base/kinds.h"

enum {
	SERIAL_UNKNOWN_USER,
	SERIAL_UNKNOWN_KERNEL
};

struct object {
	uint32_t serial;
	struct object_info info;
	struct arena arena; /* holds what info points to */
	uint64_t used_ns;   /* the time of its last sample */
	bool in_use;	    /* a mapping, a process or the kernel's space still refers to it */

	/* At most one of these, owned. An unreadable binary has none. */
	struct user_binary *binary;
	struct kernel_code *kernel;
	struct jit *jit;
	struct routines *routines;
};

struct objects {
	VEC(struct object *) all; /* by serial */
	struct hashmap index_by_serial;
	uint32_t next_serial;
};

/* Starts with the two unknown objects. */
void objects_init(struct objects *objects);
void objects_deinit(struct objects *objects);

/* A new object, in use, with a copy of `info`. */
struct object *objects_add(struct objects *objects, const struct object_info *info);
/* NULL once it has been collected. */
struct object *objects_find(const struct objects *objects, uint32_t serial);
/* Destroys the objects that are not in use and had no sample since before_ns. */
void objects_collect(struct objects *objects, uint64_t before_ns,
		     void (*on_object)(void *context, const struct object *object), void *context);
