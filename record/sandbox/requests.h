/* The requests of protocol.h as functions. Those on another process can block: use a guard. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"
#include "record/bpf/extras.h"
#include "record/broker/protocol.h"
#include "record/events/stream_table.h"
#include "record/host/system_file.h"
#include "record/rings/queue.h"

/* For system_file_delegate(). */
bool request_system_file(enum system_file file, uint32_t id, const char *name, struct buffer *out);
/* Replaces `out`, and returns the thread that showed them. key_ns is for mapped_files_key(). */
uint32_t request_maps(uint32_t pid, uint64_t key_ns, struct buffer *out);
/* Returns how many bytes could be read. */
size_t request_memory(uint32_t tid, uint64_t runtime_addr, void *out, size_t size);
/* A descriptor for pread(), or -1. */
int request_open_memory(uint32_t pid);
/* Has the BPF program read the frames of the process's family, which runs Python 3.minor. */
MUST_USE bool request_add_python(uint32_t pid, uint32_t minor, struct added_python *ret);
/* Leaves those threads in the list that do not exist. */
void request_gone_threads(u32_vec *tids);

/* A request for the file behind a mapping of mmap->pid. */
struct file_request request_for_mapping(uint64_t key, const struct perf_mmap *mmap,
					enum route route);
/* Whether the route leads to a file. It is not opened. */
bool request_find_file(const struct file_request *request, uint64_t *ret_device);
/* A descriptor, or -1. The caller frees *ret_why, which is NULL unless there is a reason. */
int request_open_file(const struct file_request *request, uint64_t *ret_identity, char **ret_why);
/* The broker may forget all other files that the records up to seen_ns announced. */
void request_keep_files(const u64_vec *keys, uint64_t seen_ns);

/* A handle for the process's JIT files, or NO_ID. *ret_tid is a thread of it, or 0 if it has ended.
 */
uint32_t request_jit_attach(uint32_t pid, uint64_t start_unix_ns, uint32_t *ret_tid);
void request_jit_release(uint32_t handle);

/* Replaces `out` by whole pages, at most PROTOCOL_MAX_TRANSFER. A hole is all zeros. */
MUST_USE bool request_kernel_text(uint64_t runtime_addr, uint64_t pages, struct buffer *out);
void request_bpf_sizes(struct hashmap *size_by_addr);

/* The rest are for the main thread. These two append the IDs of the events that are new. */
MUST_USE struct error *request_connect(stream_id_vec *ids);
bool request_follow_cpus(stream_id_vec *ids);
MUST_USE struct error *request_start(uint64_t *ret_start_ns);
/* These two put the records of mappings and tasks in the lane. This returns enum step_flag. */
uint32_t request_step(const struct run_status *status, struct queue_lane *lane);
/* Returns when sampling ended. */
uint64_t request_stop(struct queue_lane *lane);
void request_ration(uint32_t ration, uint64_t period);
MUST_USE bool request_stacks_on_threads(const u32_vec *tids);
/* These two append the IDs of new events. This returns on how many CPUs the program then is. */
uint32_t request_bpf_attach(enum bpf_place place, const u32_vec *numbers, stream_id_vec *ids);
MUST_USE struct error *request_bpf_load(stream_id_vec *ids);
struct event_totals request_event_totals(uint32_t event);
struct losses request_losses(void);

/* Opens, commits or closes an output. If that succeeds, it replaces *path. */
MUST_USE struct error *request_output(enum request request, enum output_slot slot, char **path);
/* Returns 0 or an errno. */
MUST_USE int request_write(enum output_slot slot, const void *bytes, size_t size);
/* Appends the NUL-ended words that the broker read at that exec. It never blocks. */
bool request_arguments(uint32_t pid, uint64_t exec_ns, struct buffer *out);
