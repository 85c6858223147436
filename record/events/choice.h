/* Settles which events to sample: the user's or the default, as far as the kernel allows them. */
#pragma once

#include "record/events/probe.h"
#include "record/events/spec.h"
#include "record/notes.h"
#include "record/settings.h"

/* Appends events that are known to open. Each fallback gets a note. */
MUST_USE struct error *event_choice_make(const struct sampling_settings *sampling,
					 const struct event_sources *sources,
					 const struct perf_features *features, struct notes *notes,
					 event_spec_vec *out);
