/*
 * The expressions by which the kernel picks among the hits of a tracepoint or a probe. Beside the
 * user's, krec has one of its own for whole CPUs: handling a sample makes system calls and
 * allocates memory, and if those were sampled, each sample would cause more.
 */
#pragma once

#include "record/events/spec.h"

/* Makes the spec's filter require `expression` as well. */
void filter_add(struct event_spec *spec, const char *expression);
/* The spec's filter and krec's own, for the caller to free. NULL if the event needs none of that.
 */
char *filter_without_krec(const struct event_spec *spec);
/* Why the kernel may have refused the spec's filter, which it does not say. */
NEW_ERROR struct error *filter_explain(const struct event_spec *spec, int errnum);
