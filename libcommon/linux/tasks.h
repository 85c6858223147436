/*
 * Threads, processes and their mappings, followed through fork, exec, mmap and exit. Feed it
 * records in time order. All zeros is an empty table.
 */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/base/strpool.h"
#include "libcommon/linux/address_space.h"
#include "libcommon/linux/perf_record.h"

/* The object of a mapping that no file backs. Its offset is its runtime address. */
#define MAPPING_ANONYMOUS (NO_ID - 1)

enum {
	TASK_COMM_SIZE = 16,
	/* Above vm.max_map_count's default. It bounds the time that a hostile file can cost. */
	TASKS_MAX_MAPPINGS = 65536,
};

/* Shared by a parent and its children until one of them maps something. */
struct process_maps {
	struct address_space space;
	struct address_space data; /* of tasks_map_data(); an object is an ID in data_paths */
	struct mapping program;	   /* the main executable's text, or empty */
	uint64_t data_read_ns;	   /* for the caller */
	uint32_t references;
	bool is_overfull; /* some were left out */
	bool is_crowded;  /* for the caller */
};

/* From a fork or exec to the last thread's exit or the next exec. */
struct process {
	uint32_t serial; /* counts up, so that a reused PID has another */
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t start_ns; /* 0 if it was running before the first record */
	uint64_t fork_ns;  /* likewise, but an exec leaves it as it is */
	uint64_t end_ns;   /* 0 while it lives */
	struct process_maps *maps;
	/* Until it first runs, its user registers may still be those of the program before. */
	bool in_exec;
	bool leader_has_exited;
	uint32_t live_threads;
	uint32_t references;

	/* For the caller. The first two pass on through fork and exec; the tags start as NO_ID. */
	bool selected;
	uint64_t maps_read_ns; /* its maps are not known for samples before this time */
	uint32_t tag;
	uint32_t jit_tag;
	uint32_t runtime_tag; /* this one passes on through fork */
};

struct task {
	uint32_t serial; /* changes with the name or the process */
	uint32_t tid;
	struct process *process;
	char comm[TASK_COMM_SIZE]; /* "" if unknown */
	uint64_t exit_ns;

	/*
	 * For the caller. `selected` passes on to new threads, and the next two to those that are
	 * born after twinned_ns. `tag` is NO_ID for each new serial.
	 */
	bool selected;
	uint8_t twinned_roles;
	uint64_t twinned_ns;
	uint32_t tag;
	uint64_t cgroup_id;
};

struct tasks {
	VEC(struct task *) tasks;
	VEC(struct process *) processes; /* ended ones too, until they are collected */
	struct hashmap task_by_tid;
	struct hashmap process_by_pid;
	uint32_t next_serial;
	struct strpool data_paths;
};

/* Pointers last until the next tasks_collect(). These two return NULL for an unknown ID. */
struct task *tasks_find(const struct tasks *tasks, uint32_t tid);
struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid);
/* The thread, made with no name, and its process with no maps, if nothing has announced them. */
struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid);

void tasks_fork(struct tasks *tasks, const struct perf_task *record, uint64_t time_ns);
void tasks_exit(struct tasks *tasks, const struct perf_task *record, uint64_t time_ns);
/* A new name, and with is_exec a new process. */
void tasks_comm(struct tasks *tasks, const struct perf_comm *record, uint64_t time_ns);
/*
 * mapping.object is the caller's ID for a file, or MAPPING_ANONYMOUS. Anonymous memory does not
 * replace the main executable's text: that is the same code, moved to huge pages.
 */
void tasks_map(struct process *process, struct mapping mapping);
/* Notes any mapping, executable or not, for naming data addresses. */
void tasks_map_data(struct tasks *tasks, struct process *process, const struct perf_mmap *mmap);
/* Takes the names from a range of data addresses. */
void tasks_unmap_data(struct process *process, uint64_t start, uint64_t end);
void tasks_clear_maps(struct process *process);
/* Whether all its code lies below 4 GiB. Once exec is done, a 64-bit process's vDSO does not. */
bool tasks_is_32_bit(const struct process *process);
/* Whether the kernel's name for a mapping stands for memory without a file. */
bool tasks_path_is_anonymous(const char *path);
/* Whether text may be moved to such a mapping: those, a memfd, or a file on hugetlbfs. */
bool tasks_path_may_be_copy(const char *path);
/* Whether the mapping is such a one within the main executable's text, and so changes nothing. */
bool tasks_is_copy_of_program(const struct process *process, const struct perf_mmap *mmap);

/*
 * Forgets what ended before before_ns; samples can trail an exit, so leave some time. `on_process`
 * sees each process before it goes, and may be NULL.
 */
void tasks_collect(struct tasks *tasks, uint64_t before_ns,
		   void (*on_process)(void *context, const struct process *process), void *context);
void tasks_deinit(struct tasks *tasks);
