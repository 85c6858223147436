/* perf_event_open itself: what this kernel has, what krec is allowed, and why a call failed. */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/linux/kernel_abi.h"

/* Found by trying, since distributions backport features and security modules have a say. */
struct perf_features {
	bool kernel_samples;
	bool cpu_wide;
	bool context_switch;
	bool ksymbol;
	bool text_poke;
	bool cgroup;
	bool build_id;
	bool lost_count;
	bool weight_struct;
	bool inherited_reads; /* children can inherit a leader whose samples carry counts */
	int64_t paranoid;
	uint64_t max_rate_hz;
	uint32_t max_chain; /* frames in a callchain, the kernel's and the user's together */
};

/* Fails if nothing at all may be recorded. */
MUST_USE struct error *features_find(struct perf_features *ret);

/* The fields that every record of krec's carries, so that one layout reads them all. */
#define PROBE_ORIGIN_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* Sets what all of krec's events share: the clock and the origin fields. They start disabled. */
void features_complete_attr(struct perf_event_attr *attr);
/* An event that counts nothing, completed likewise. Its ring wakes a reader at `wakeup_bytes`. */
struct perf_event_attr features_dummy_attr(uint32_t wakeup_bytes);
/* 0 if the event opens, else an errno. `pid` is 0 for krec and -1 for all; `cpu` is -1 for any. */
int features_try_event(const struct perf_event_attr *attr, int pid, int cpu);

/* "WHAT needs CAP_PERFMON (...); run it with sudo", or what else stands in the way. */
NEW_ERROR struct error *features_refusal(const struct perf_features *features, const char *what);
/* An errno of perf_api_open() for a sampling event, in words and with a remedy. */
NEW_ERROR struct error *features_explain(const struct perf_features *features, const char *name,
					 const struct perf_event_attr *attr, int errnum);
