/* Finds the sites of a uprobe or a USDT probe in a binary. Not for a process with privileges. */
#pragma once

#include "libcommon/elf/binary.h"
#include "record/events/probe_site.h"

/* Appends at least one. A name that is not there gets the nearest that is. */
MUST_USE struct error *probe_sites_find(struct binary *binary, const struct probe_query *query,
					probe_site_vec *out);
