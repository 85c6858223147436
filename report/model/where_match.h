/*
 * Applies an expression of --where to a profile. A name is that of a field, or for an event without
 * such a field one of: comm, pid, tid, cpu, period, event, sym, dso.
 */
#pragma once

#include "report/model/where.h"

/* Whether the names exist in the event, or in any for NO_ID, and the values suit them. */
MUST_USE struct error *where_check(const struct where *where, const struct profile *profile,
				   uint32_t event);
/* Whether the name stands for something of every sample. */
bool where_name_is_common(const char *name);
/*
 * Why a comparison may not do what was meant, as with a text that its field never has; or NULL. The
 * caller frees it.
 */
char *where_explain_doubt(const struct where_node *node, const struct profile *profile);
/* Clears the bit of each sample for which the expression is false. */
void where_narrow(const struct where *where, const struct profile *profile, uint64_t *sample_bits);
