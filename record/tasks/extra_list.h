/* Keeps the extras that the queue gives until their sample follows. For the main thread. */
#pragma once

#include "record/events/stream_table.h"
#include "record/rings/queue.h"
#include "record/runtimes/runtime.h"

/* All zeros is an empty list. */
struct extra_list {
	uint64_t time_ns;
	VEC(struct waiting_extra {
		struct extra extra;
		uint32_t cpu;
		uint32_t tid;
	}) waiting;
	extra_vec taken;
	struct buffer stack;
};

/* The entry is an ENTRY_EXTRA, and is borrowed until the queue has moved past its time. */
void extra_list_add(struct extra_list *list, const struct stream_table *table,
		    const struct queue_entry *entry, uint64_t time_ns);
/*
 * The sample's extras. It also gives the sample the rest of its stack, if that came with them. Both
 * are borrowed until the next call.
 */
const extra_vec *extra_list_take(struct extra_list *list, const struct stream_table *table,
				 struct perf_sample *sample);
void extra_list_deinit(struct extra_list *list);
