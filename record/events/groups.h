/*
 * Groups: events that the kernel counts all at once or not at all. A group is opened on the CPUs
 * that have each of its events, so a processor with two kinds of core has one group for each.
 */
#pragma once

#include "record/events/features.h"
#include "record/events/spec.h"
#include "record/host/notes.h"

/* The index after the last event of the group that `leader` leads, or after a lone event. */
uint32_t groups_end(const event_spec_vec *specs, uint32_t leader);
/* Whether every event of that group has a variant for the CPU. */
bool groups_serves(const event_spec_vec *specs, uint32_t leader, uint32_t cpu);
/* Whether that event, or another of its group, takes one of the few hardware counters. */
bool groups_needs_counters(const event_spec_vec *specs, uint32_t event);

/* Borrowed. */
struct group_trial {
	const event_spec_vec *specs; /* each known to open alone */
	const struct perf_features *features;
	bool on_whole_cpus;
	struct notes *notes;
};

/* Fails unless the events also open together, and the kernel can find counters for all. */
MUST_USE struct error *groups_try(const struct group_trial *trial, uint32_t leader);
