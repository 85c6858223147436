/* What an event's samples carry besides their origin and their stack. */
#pragma once

#include "record/events/features.h"
#include "record/events/spec.h"
#include "record/settings.h"

/* The PERF_SAMPLE_BRANCH_* that the options ask of a hardware event, or 0. */
uint64_t contents_branches(const struct sampling_settings *sampling);
/* Whether -d is given, and the event's samples may have data addresses. */
bool contents_has_addresses(const struct sampling_settings *sampling,
			    const struct event_spec *spec);
/* Adds to `attr` all that the options and the event ask for, apart from a probe's arguments. */
void contents_add(const struct sampling_settings *sampling, const struct perf_features *features,
		  const struct event_spec *spec, struct perf_event_attr *attr);
/* Adds the registers, and the bytes of the stack, that hold the variant's arguments. */
void contents_add_arguments(const struct event_variant *variant, struct perf_event_attr *attr);
