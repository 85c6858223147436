/* The state of one pack_write(), shared by the files that make it up. */
#pragma once

#include "format/writer.h"
#include "report/pack/pack.h"
#include "report/pack/rebase.h"
#include "report/pack/redact_fields.h"

struct packer {
	const struct profile *profile;
	const struct pack_options *options;
	struct pack_result result;
	struct writer *writer;
	struct plan plan;
	struct rebase rebase; /* with REDACT_KASLR */
	struct redactor *redactor;
	/* The packed ID of each kept object and event, and of the event that a schema has become.
	 */
	u32_vec objects;
	u32_vec events;
	u32_vec schemas;
};

static inline bool packer_rebases(const struct packer *packer, uint32_t object)
{
	return packer->options->redactions & REDACT_KASLR &&
	       object_kind_is_kernel(packer->profile->objects.data[object].kind);
}

/* Objects, then their symbols, code and changes. */
void packer_put_objects(struct packer *packer);
/* Lines, inlined functions and source text. */
void packer_put_lines(struct packer *packer);
void packer_put_events(struct packer *packer);
void packer_put_samples(struct packer *packer);
/* Replaces `values` by the sample's, redacted, with the profile's stacks. Returns its packed event.
 */
uint32_t packer_get_fields(struct packer *packer, size_t sample, struct field_values *values);
