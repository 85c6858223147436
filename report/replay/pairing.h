/*
 * Matches the samples of an entry event with those of its exit, such as a system call's, and gives
 * both the field `duration`. The entry, which has the arguments, also gets the exit's result. No
 * pair is made where the two might not belong together: across lost samples, between events that
 * are not sampled every time or on every CPU, or between events whose filters could let halves of
 * two through.
 */
#pragma once

#include "format/records.h"
#include "report/model/profile.h"

struct builder;

/* All zeros is an empty one. It belongs to one input. */
struct pairing {
	VEC(struct pair_end {
		uint32_t schema;
		const struct pair_rule *rule;
		bool is_exit;
		bool takes_every_one;
		char *subject;	  /* what the two names have in common */
		uint32_t partner; /* the other end among these, or NO_ID */
		uint32_t keys[3]; /* its fields that the two have alike; NO_ID past the last */
		uint32_t duration;
		uint32_t result;
		uint64_t seen; /* samples */
	}) ends;
	size_t linked_count;
	struct hashmap end_by_schema;
	VEC(struct open_entry {
		uint64_t time_ns;
		uint64_t place;
		uint32_t below; /* the entry that it is nested in, or the next free slot; plus 1 */
	}) entries;
	uint32_t first_free; /* plus 1 */
	struct hashmap entry_by_key;
	u64_vec loss_times;
	/* For the reader to set. */
	bool is_hopeless; /* samples are missing at unknown times */
	bool is_done;	  /* by --pack, which may then have left samples out */
};

/* Whether an event of that name is an entry or an exit. */
bool pairing_may_involve(const char *name);
/* Returns how many more fields the schema may gain, for which its rows must have room. */
size_t pairing_add_schema(struct pairing *pairing, uint32_t schema,
			  const struct record_event *declared);
/* Samples were lost just before that time. */
void pairing_add_loss(struct pairing *pairing, uint64_t time_ns);
/* Goes over the builder's samples from that one on, which are in time order. */
void pairing_run(struct builder *builder, size_t first_sample);
void pairing_deinit(struct pairing *pairing);
