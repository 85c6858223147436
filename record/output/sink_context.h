/* What every recording of a run starts from. */
#pragma once

#include "format/records.h"
#include "record/code/kernel_objects.h"
#include "record/events/stream_table.h"
#include "record/host/fact_list.h"
#include "record/tasks/event_fields.h"

/* Set the first six members, which are borrowed until the last sink is destroyed. */
struct sink_context {
	const struct objects *objects;
	const struct kernel *kernel;
	const struct settings *settings;
	const struct event_fields *fields;
	struct notes *notes;
	const uint64_t *scripts_unix_ns; /* as in struct runtimes */
	fact_list facts;
	VEC(struct record_event) events;
	u64_vec breakpoints; /* their addresses */
};

/* Fills in the facts and the events. */
void sink_context_describe(struct sink_context *context, const fact_list *machine_facts,
			   const struct stream_table *table, const event_spec_vec *specs);
void sink_context_deinit(struct sink_context *context);
