/* The rings, and every stream opened on every CPU and target. For the broker's main thread. */
#pragma once

#include "record/broker/protocol.h"
#include "record/broker/thread_news.h"
#include "record/events/stream_table.h"
#include "record/host/notes.h"
#include "record/rings/ring.h"

struct open_event {
	int fd;
	int ring_fd;
	uint32_t stream;
	uint32_t tid; /* 0 for the whole CPU, or a cgroup on it */
	bool is_twin;
	bool has_bpf;
	int link_fd; /* with has_bpf: closing it detaches the program; or -1 */
};

struct event_values {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t lost; /* where the kernel counts them */
};

struct sampler_cpu {
	uint32_t number;
	bool sampled;
	uint64_t generation; /* machine_cpu_generation() when its events were opened */
	VEC(struct open_event) events;
	bool wants_bpf;
	uint64_t outputs_generation; /* that for which the next are open */
	u32_vec output_fds;
	VEC(struct event_values) retired; /* by stream, of the events that are closed; or empty */
};

/* All zeros may be passed to sampler_deinit(). */
struct sampler {
	struct stream_table table;
	const event_spec_vec *specs;

	/* One of each for every CPU that is present, online or not. */
	VEC(struct sampler_cpu) cpus;
	ring_vec sideband_rings;
	/* These are the worker's to map. */
	/* All zeros for a CPU that is not sampled. With --off-cpu, those for its stacks follow. */
	ring_vec sample_rings;
	ring_vec kernel_rings; /* empty without a STREAM_KERNEL */
	bool is_connected;
	bool has_moved_stacks;
	stream_id_vec new_ids; /* for the caller to take */
	const char *sees_krec; /* an event that krec's own work could not be kept out of, or NULL */
	struct hashmap followed;	/* the threads of sampler_follow_threads() */
	uint64_t missed_threads;	/* those of them on which opening failed */
	struct loaded_bpf *_Atomic bpf; /* or NULL. Other threads read it */
	bool wants_bpf_everywhere;
	size_t twin_count;
};

/* One more than the highest number of a CPU. */
static inline uint32_t sampler_cpu_limit(const struct sampler *sampler)
{
	return sampler->cpus.len ? sampler->cpus.data[sampler->cpus.len - 1].number + 1 : 1;
}

/* What the pointers lead to is borrowed until sampler_deinit(). */
struct sampler_input {
	const struct settings *settings;
	const event_spec_vec *specs;
	const struct perf_features *features;
	struct target *target; /* becomes CPU-wide and filtered where that is cheaper */
	const char *tracefs_dir;
	struct notes *notes;
};

/*
 * Opens everything. Only the records of mappings and tasks are enabled, and no request of the
 * worker's turns them off, since the grants rest on them. Call sampler_deinit() also after an
 * error.
 */
MUST_USE struct error *sampler_init(struct sampler *sampler, const struct sampler_input *input);
void sampler_deinit(struct sampler *sampler);

/* For the worker. The error says why that memory cannot be locked. */
MUST_USE struct error *sampler_map_rings(struct sampler *sampler, const struct settings *settings);
/* After that: sends the other events to their rings, and enables those of kernel changes. */
MUST_USE struct error *sampler_connect(struct sampler *sampler);
/* Enables the others; COMMAND's come on by themselves when it calls exec. */
void sampler_start(struct sampler *sampler);
/* Disables what sampler_start() enabled. */
void sampler_stop(struct sampler *sampler);
/* Enables those of the ration's streams that have this period, in place of the others. */
void sampler_set_ration(struct sampler *sampler, enum ration ration, uint64_t period);
/*
 * Takes the stacks of waits from these threads and their later children, and no more from whole
 * CPUs. False if they are too many, or it has been done.
 */
MUST_USE bool sampler_move_stacks(struct sampler *sampler, const u32_vec *tids);
/* Opens twins of the events that the thread has inherited. They are left without the program. */
void sampler_open_twins(struct sampler *sampler, uint32_t tid);
/* Opens the events again on each CPU that has come online. Returns whether any has. */
bool sampler_follow_cpus(struct sampler *sampler);
/*
 * Before Linux 6.12, a new thread cannot inherit a :S group. If the first of these says that there
 * is such a group, the second opens it on the threads that are born and closes it on those that
 * end.
 */
bool sampler_follows_threads(const struct sampler *sampler);
void sampler_follow_threads(struct sampler *sampler, const thread_change_vec *changes);
/* Appends the descriptors that are slow to close, which stay the sampler's. */
void sampler_list_slow(const struct sampler *sampler, u32_vec *out);

/*
 * What was lost in all, also what no record has reported yet. 0 if the kernel cannot say. Call it
 * once the rings have been drained for the last time.
 */
struct losses sampler_count_lost(const struct sampler *sampler);
/* `event` is its number in the recording. */
struct event_totals sampler_read_event(const struct sampler *sampler, uint32_t event);
