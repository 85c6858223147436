/*
 * CPU time that the kernel charged to a recording's target, but that no sample stands for. krec
 * works it out and stores it as facts; both programs say it in the same words.
 */
#pragma once

#include "libcommon/base/buffer.h"

/* Facts, in nanoseconds. The prefix is followed by cpu_gap_key(). */
#define FACT_CPU_NS "cpu_ns"
#define FACT_CPU_MISSING_PREFIX "cpu_missing_ns."
/* Present if krec was not allowed to sample whole CPUs: "root" if it ran as root, else "yes". */
#define FACT_UNPRIVILEGED "unprivileged"

enum cpu_gap {
	GAP_EARLIER_CHILDREN,
	GAP_GUESTS,
	GAP_KERNEL,
	GAP_LOST,
	GAP_THROTTLED,
	GAP_MULTIPLEXED,
	GAP_QUIET_THREADS,
	GAP_SETID,
	GAP_SHORT_LIVED,
	GAP_BPF,
	GAP_UNKNOWN,
	CPU_GAP_COUNT,
};

struct cpu_gaps {
	uint64_t cpu_ns; /* all that the kernel charged; 0 if that is not known */
	uint64_t missing_ns[CPU_GAP_COUNT]; /* all 0 unless they are worth a warning */
	bool is_unprivileged;
	bool is_root; /* nevertheless, as in a container */
};

const char *cpu_gap_key(enum cpu_gap gap);
uint64_t cpu_gaps_missing_ns(const struct cpu_gaps *gaps);
/* Whether the key is one of the facts above. */
bool cpu_gaps_has_fact(const char *key);
/* Adds a fact's value, which may be hostile, to the sums. Ignores other facts. */
void cpu_gaps_add_fact(struct cpu_gaps *gaps, const char *key, const char *value);
/* Appends "75% of the CPU time is missing (short-lived processes; record with --tree)", or nothing.
 */
void cpu_gaps_put(struct buffer *out, const struct cpu_gaps *gaps);
/* Likewise in few words, with the main cause alone. */
void cpu_gaps_put_brief(struct buffer *out, const struct cpu_gaps *gaps);
