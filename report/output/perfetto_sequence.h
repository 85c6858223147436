/*
 * Writes one sequence of a Perfetto trace: a run of packets that share a clock and tables of
 * interned names and stacks. Packets refer to an entry by its interning ID (IID), which is never
 * 0. A new entry goes out with the next packet.
 */
#pragma once

#include "report/output/output.h"
#include "report/output/perfetto_fields.h"

struct perfetto_sequence {
	struct output *output;
	const struct profile *profile;
	uint32_t id;
	struct buffer packet;
	struct buffer new_entries;
	uint32_t last_iid;
	struct strpool texts;
	struct hashmap iid_by_text; /* with its table */
	struct hashmap iid_by_object, iid_by_frame, iid_by_stack, text_iid_by_stack;
};

/* Writes the first packet. `id` is above 0, and `event_name`, of the samples, may be NULL. */
void perfetto_sequence_init(struct perfetto_sequence *sequence, struct output *output, uint32_t id,
			    const char *event_name);
void perfetto_sequence_deinit(struct perfetto_sequence *sequence);

/* Each writes a packet with the message as that field, and empties the message. */
void perfetto_sequence_put(struct perfetto_sequence *sequence, uint64_t trace_ns, uint32_t field,
			   struct buffer *message);
void perfetto_sequence_put_untimed(struct perfetto_sequence *sequence, uint32_t field,
				   struct buffer *message);

/* Each returns an IID. */
uint32_t perfetto_sequence_intern_text(struct perfetto_sequence *sequence,
				       enum perfetto_table table, const char *text);
uint32_t perfetto_sequence_intern_callstack(struct perfetto_sequence *sequence, uint32_t stack);
/* As an annotation's string: "leaf < caller < root". */
uint32_t perfetto_sequence_intern_stack_text(struct perfetto_sequence *sequence, uint32_t stack);
