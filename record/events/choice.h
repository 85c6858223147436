/*
 * Settles which events to sample, and how on each PMU: the user's or the default, as far as the
 * kernel allows them. Nothing is known of a processor beforehand; each choice is tried.
 */
#pragma once

#include "record/events/spec.h"
#include "record/events/target.h"
#include "record/host/notes.h"

struct choice_input {
	const struct settings *settings;
	const struct event_dirs *dirs;
	const struct perf_features *features;
	struct target *target; /* becomes CPU-wide and filtered for a probe */
	struct notes *notes;
	/*
	 * Gets a descriptor for each tracepoint, for the caller to close after all other events:
	 * only closing a tracepoint's last event is slow.
	 */
	u32_vec *tracepoint_fds;
};

/* Appends events whose variants are all known to open. Each fallback gets a note. */
MUST_USE struct error *event_choice_make(const struct choice_input *input, event_spec_vec *out);
