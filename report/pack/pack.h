/* Writes the selected samples of a profile as a recording that needs no other file. */
#pragma once

#include "report/model/selection.h"
#include "report/pack/redact.h"
#include "report/pack/thrift.h"
#include "report/symbols/catalog.h"

struct pack_options {
	unsigned redactions; /* enum redaction */
	bool with_source;
	struct progress *progress;
	struct thrift thrift;
	struct redactor *redactor; /* that all recordings of the file share, or NULL for only one */
};

struct pack_result {
	uint64_t samples;
	uint64_t functions_with_lines;
	uint64_t source_lines;
	uint64_t unclean_functions; /* whose code REDACT_KASLR dropped */
	struct thrift_losses losses;
};

/* The selection must be of one input. The descriptor stays the caller's. */
MUST_USE struct error *pack_write(const struct selection *selection, struct catalog *catalog,
				  const struct pack_options *options, int fd,
				  struct pack_result *ret);
