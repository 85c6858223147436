/* krec writes a long wait in parts, so that a cut file has it. A profile has each wait whole. */
#pragma once

#include "report/model/profile.h"

/* Joins those among the samples from `first` on, which are in time order. That leaves fewer. */
void wait_parts_join(struct profile *profile, size_t first);
