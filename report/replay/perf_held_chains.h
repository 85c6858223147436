/*
 * While the kernel's symbols are being read, a sample in the kernel is added with just its user
 * frames. This holds its kernel chain, and adds those frames later.
 */
#pragma once

#include "report/replay/perf_kernel.h"

/* Set the first member; the rest start as zeros. Release them before a commit. */
struct perf_held_chains {
	struct perf_kernel *kernel;

	VEC(struct held_chain {
		size_t sample; /* in the profile */
		uint64_t ip;
		size_t len;
	}) chains;
	struct buffer words; /* of all of them in turn */
};

/* Whether the sample's chain is to be held. */
bool perf_held_chains_want(struct perf_held_chains *held, const struct perf_sample *sample);
/* For the profile's last sample. */
void perf_held_chains_add(struct perf_held_chains *held, const struct perf_sample *sample);
/* Completes the samples, and frees all. Call it before the kernel's code changes, too. */
void perf_held_chains_release(struct perf_held_chains *held);
