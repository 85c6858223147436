/*
 * Turns a profile of samples into one of the branches that they carry, so that every view and
 * filter works on branches. Each becomes a sample at its source, with fields for the rest.
 */
#pragma once

#include "report/model/profile.h"

#define BRANCH_ROWS_KEYS "dso_from,symbol_from,symbol_to"

/* Whether such a profile has a field of that name, and no recorded one has. */
bool branch_rows_have_field(const char *name);
/* For a profile that gains no more inputs. Samples without branches go. */
void branch_rows_make(struct profile *profile);
