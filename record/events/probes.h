/*
 * Probes: events at an instruction of the user's choice, in the kernel (kprobe) or in a binary
 * (uprobe, usdt). They are made through the kernel's PMUs of those names and not in tracefs, so
 * each ends with its descriptor, however krec ends.
 */
#pragma once

#include "record/events/features.h"
#include "record/events/spec.h"

/* What a probe's attributes point to. */
struct probe {
	int fd;	     /* of the binary, or -1 in the kernel */
	char name[]; /* the kernel's function, or a path to that descriptor */
};

/* Whether the text starts as a probe does. */
bool probes_is_probe(const char *text);
/*
 * Adds a variant for each site. *text has no terms, is cut up, and is left at the modifiers or at
 * NULL.
 */
MUST_USE struct error *probes_parse(const struct event_dirs *dirs, char **text,
				    struct event_spec *spec);
/* Keeps only the first arguments. */
void probes_limit_arguments(struct event_spec *spec, size_t count);
/* Why the kernel refused the probe, with a remedy. */
NEW_ERROR struct error *probes_explain(const struct perf_features *features,
				       const struct event_spec *spec, int errnum);
/* Accepts NULL. */
void probes_destroy(struct probe *probe);
