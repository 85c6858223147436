/*
 * Looks a probe up in a binary without parsing that with privileges. A child does it, which is
 * confined as the worker is and has only the binary's descriptor. Its answer is not trusted.
 */
#pragma once

#include "record/events/probe_site.h"

/* A probe_site_finder. Call it before any thread starts. */
MUST_USE struct error *probe_lookup(int fd, const struct probe_query *query, probe_site_vec *out);
