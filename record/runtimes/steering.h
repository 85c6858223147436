/*
 * Decides where the BPF program runs. record/broker/sampler_bpf.h says what it costs, and why that
 * depends on the place. For the main thread.
 *
 * With events on whole CPUs it is attached only while an interpreter is busy. It is then on every
 * CPU, since the interpreter can move, except on those that do other work of BPF's and no Python.
 */
#pragma once

#include "libcommon/resolve/resolver.h"
#include "record/host/notes.h"
#include "record/rings/drain.h"

struct steered_cpu {
	uint64_t interpreter_ns; /* the last sample of each of these on it */
	uint64_t other_bpf_ns;
	bool is_wanted;
};

/* Set the first five members; the rest start as zeros. */
struct steering {
	const struct stream_table *table;
	struct drain *drain;
	struct kernel_space *kernel;
	struct notes *notes;
	uint32_t cpu_count; /* one more than the highest number */

	enum {
		BPF_UNTRIED,
		BPF_LOADED,
		BPF_UNAVAILABLE
	} state;
	uint64_t busy_ns; /* when an interpreter last was */
	VEC(struct steered_cpu) cpus;
	struct hashmap is_bpf_by_addr;
	struct hashmap misses_by_tid; /* samples in a row that lacked the frames that were due */
	VEC(struct task *) own_tasks; /* waiting for the next update, as are the next */
	u32_vec twin_tids;
	bool is_attached;
	bool has_met_other_bpf; /* where it was attached, and so has cost samples */
};

/* Loads the program on the first call. False, after one note, if BPF cannot be used. */
bool steering_load(struct steering *steering);
/* An interpreter is busy in this thread, or about to be. `cpu` may be NO_ID. */
void steering_want(struct steering *steering, struct task *task, uint32_t cpu);
/* A sample of the thread has come without frames, although the program knew its process. */
void steering_insist(struct steering *steering, struct task *task, uint64_t time_ns);
/* One has come with them. */
void steering_confirm(struct steering *steering, const struct task *task);
/* Attaches and detaches as the calls so far have asked. */
void steering_update(struct steering *steering);
void steering_deinit(struct steering *steering);

void steering_look_for_other_bpf(struct steering *steering, uint32_t cpu,
				 const struct resolved_sample *resolved);

/* Call it with every sample. */
static inline void steering_see(struct steering *steering, uint32_t cpu,
				const struct resolved_sample *resolved)
{
	if (UNLIKELY(steering->is_attached))
		steering_look_for_other_bpf(steering, cpu, resolved);
}

/* Whether a twin has taken over from the event of this sample, which must then be left out. */
bool steering_is_superseded(const struct steering *steering, struct task *task, uint64_t event_id);
