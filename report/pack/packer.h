/* The state of one pack_write(), shared by the files that make it up. */
#pragma once

#include "format/writer.h"
#include "report/pack/pack.h"
#include "report/pack/rebase.h"

struct packer {
	const struct profile *profile;
	const struct pack_options *options;
	struct pack_result result;
	struct writer *writer;
	struct plan plan;
	struct rebase rebase; /* with REDACT_KASLR */
	struct redactor redactor;
	u32_vec objects; /* the packed ID of each kept object */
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
