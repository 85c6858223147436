/*
 * A thread that captures new modules, BPF programs and trampolines while they exist. It puts each
 * change into the queue at its true time, as an ENTRY_KERNEL_CHANGE; pokes go in as they are.
 */
#pragma once

#include "libcommon/linux/proc_text.h"
#include "record/code/kernel_code.h"
#include "record/events/streams.h"
#include "record/rings/queue.h"
#include "record/rings/ring.h"

enum change_kind {
	CHANGE_MODULE_LOADED,
	CHANGE_MODULE_FREED,
	CHANGE_SYMBOL_ADDED,
	CHANGE_SYMBOL_REMOVED,
	/* Records were lost: pokes are missing, and BPF programs and trampolines are announced
	 * anew. */
	CHANGE_RECORDS_LOST,
};

/* Whoever takes one from the queue destroys it. */
struct kernel_change {
	enum change_kind kind;
	uint64_t time_ns;
	char module[MODULE_NAME_SIZE];
	uint64_t runtime_addr;	  /* of a symbol */
	struct kernel_code *code; /* what was added; NULL for a module that was gone too soon */
	uint64_t captured_ns;
};

void kernel_change_destroy(struct kernel_change *change);

/* Borrowed. A watch lasts as long as the worker. */
struct kernel_watch_options {
	struct ring *rings;
	size_t ring_count;
	struct module_tracepoints modules; /* without them, /proc/modules is polled */
	bool has_kcore;
	struct queue *queue;
};

struct kernel_watch;

MUST_USE struct error *kernel_watch_create(const struct kernel_watch_options *options,
					   struct kernel_watch **ret);

/* Completes its lane of the queue up to about now, unless the thread has work in hand. */
void kernel_watch_sync(struct kernel_watch *watch);
/* Ends the thread, does what is left, and completes the lane for good. */
void kernel_watch_finish(struct kernel_watch *watch);
