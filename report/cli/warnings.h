/* What krep says on standard error about the files that it has loaded. */
#pragma once

#include "report/cli/invocation.h"

/* The notes, the faults, and why the view is empty or incomplete. */
void warnings_show(const struct invocation *invocation, struct loaded *loaded);
/* The notes that are new since the last call, those of damage first. */
void warnings_show_notes(const struct invocation *invocation, struct loaded *loaded);
/* Warns if the inputs of the two number their stand-ins apart. `other` may be NULL. */
void warnings_show_stand_ins(const struct profile *profile, const struct profile *other);
