/* What the sampler's events have counted and lost, also those that it has closed since. */
#pragma once

#include "record/broker/sampler.h"

/* Closes one of the CPU's events, and keeps its totals. The caller takes it off the list. */
void sampler_retire_event(const struct sampler *sampler, struct sampler_cpu *cpu,
			  struct open_event *event);
/* Closes it and forgets its totals. */
void sampler_close_event(struct open_event *event);
