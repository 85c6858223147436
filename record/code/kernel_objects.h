/* The kernel's code at the moment being processed, as objects. For the main thread. */
#pragma once

#include "libcommon/linux/kernel_space.h"
#include "record/code/kernel_watch.h"
#include "record/code/objects.h"
#include "record/host/notes.h"
#include "record/settings.h"

/* Set the first six members; the rest start as zeros. */
struct kernel {
	struct objects *objects;
	struct notes *notes;
	enum kcore_mode mode;
	bool has_kcore;
	/* Sees each change to text that has been captured. */
	void (*on_poke)(void *context, uint32_t serial, const struct text_poke *poke);
	void *context;

	struct kernel_space space;
	VEC(struct mapping) init_code; /* of modules loaded since the start */
	bool pokes_are_reported;
};

/* Reads what is there at the start. Call it once changes are being watched. */
void kernel_load(struct kernel *kernel);
void kernel_deinit(struct kernel *kernel);

/* Takes the code out of the change. */
void kernel_apply_change(struct kernel *kernel, struct kernel_change *change);
void kernel_apply_poke(struct kernel *kernel, const struct perf_poke *record, uint64_t time_ns);
/* Unless every poke was reported, reads the captured text again to find what has changed. */
void kernel_find_unreported_pokes(struct kernel *kernel);
