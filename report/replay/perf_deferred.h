/*
 * With deferred call chains, the kernel walks a thread's user stack once, on its way back to user
 * mode, and a cookie ties that chain to the samples that it belongs to. Those are added to the
 * profile at once, and this gives them their callers. One whose chain never comes stays as it is.
 */
#pragma once

#include "libcommon/resolve/resolver.h"
#include "report/replay/builder.h"

/* Set the first member; the rest start as zeros. Nothing may be committed while it is in use. */
struct perf_deferred_chains {
	struct builder *builder;

	VEC(struct deferred_samples {
		size_t first; /* in the profile: a sample, and those of its group's members */
		uint32_t count;
		uint32_t process; /* its serial */
		uint32_t earlier; /* with the same cookie, or NO_ID */
		bool in_kernel;
	}) waiting;
	struct hashmap waiting_by_cookie;
	VEC(struct deferred_chain {
		uint32_t stack;
		uint32_t process;
	}) chains;
	struct hashmap chain_by_cookie;
};

/* The profile's samples from `first` on were made of that one. */
void perf_deferred_add_samples(struct perf_deferred_chains *deferred,
			       const struct perf_sample *sample,
			       const struct resolved_sample *resolved, size_t first);
void perf_deferred_add_chain(struct perf_deferred_chains *deferred, uint64_t cookie,
			     const struct resolved_sample *user);
void perf_deferred_deinit(struct perf_deferred_chains *deferred);
