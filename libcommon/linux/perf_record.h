/* Decodes the records of perf_event_open(2), from a ring or from a perf.data. They may be hostile.
 */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/base/kinds.h"
#include "libcommon/linux/kernel_abi.h"

/* Newer than Debian 12's headers: the user half of an earlier sample's callchain. */
enum {
	PERF_RECORD_DEFERRED_CHAIN = 22
};

/* Likewise, in branch_sample_type: each branch has a word of event counts. */
#define PERF_BRANCH_COUNTERS (UINT64_C(1) << 19)

/* The parts of an event's attributes that shape its records. */
struct perf_layout {
	enum arch arch;
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t branch_sample_type;
	uint64_t regs_user_mask;
	uint64_t regs_intr_mask;
	bool sample_id_all;
	bool build_id; /* asked for: else a mapping record's flag may be another event's */
};

/* Who wrote a record, and when. Fields that the layout lacks are 0, and cpu is NO_ID. */
struct perf_origin {
	uint64_t time_ns;
	uint64_t id;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
};

/* Pointers are borrowed from the record. Chains are 8-byte words, leaf first, not aligned. */
struct perf_sample {
	struct perf_origin origin;
	uint64_t ip;
	uint64_t period;
	uint64_t cgroup_id;
	bool in_kernel;
	bool in_guest;	/* of a hypervisor: its addresses mean nothing here */
	bool is_shed;	/* its copy of the stack was dropped on the way; set by whoever did that */
	bool is_asleep; /* it was made up from /proc just now, and the thread is still there */
	const uint8_t *kernel_chain;
	size_t kernel_chain_len;
	uint64_t deferred_cookie; /* not 0 if the user chain comes in a later record */
	const uint8_t *raw;	  /* a tracepoint's fields */
	size_t raw_size;
	/* The rest of what a sample can carry. Each is 0 unless the layout has it. */
	uint64_t data_addr;
	uint64_t data_source;
	uint64_t weight; /* with PERF_SAMPLE_WEIGHT_STRUCT, three numbers in one */
	uint64_t transaction;
	uint64_t physical_addr;
	uint64_t data_page_size;
	uint64_t code_page_size;
	const uint8_t *counters; /* for perf_sample_counter() */
	const uint8_t *branches; /* for perf_sample_branch() */
	uint32_t counter_count;
	uint32_t branch_count;
	const uint8_t *intr_regs; /* where the event happened: those of regs_intr_mask, or NULL */
	/* regs is NULL if there are none; fp_chain is the user half of the callchain. */
	struct user_state user;
	uint64_t user_ip; /* these two come from regs */
	uint64_t user_sp;
};

/* A record other than a sample. `type` says which member is set; strings are borrowed. */
struct perf_sideband {
	uint32_t type; /* PERF_RECORD_*, with MMAP given as MMAP2 and SWITCH_CPU_WIDE as SWITCH */
	struct perf_origin origin;
	union {
		struct perf_mmap {
			uint32_t pid;
			uint32_t tid;
			uint64_t start;
			uint64_t end;
			uint64_t file_offset;
			bool executable;
			bool in_kernel;
			struct build_id id; /* if empty, the next three may be set */
			uint64_t device;
			uint64_t inode;
			uint64_t inode_generation;
			const char *path;
		} mmap;
		struct perf_comm {
			uint32_t pid;
			uint32_t tid;
			bool is_exec;
			const char *name;
		} comm;
		struct perf_task {
			uint32_t pid;
			uint32_t parent_pid;
			uint32_t tid;
			uint32_t parent_tid;
		} task;	       /* FORK and EXIT */
		uint64_t lost; /* LOST and LOST_SAMPLES */
		struct perf_switch {
			bool out;
			bool preempted;
		} context_switch;
		struct perf_ksymbol {
			uint64_t runtime_addr;
			uint32_t size;
			enum object_kind kind;
			bool removed;
			const char *name;
		} ksymbol;
		struct perf_poke {
			uint64_t runtime_addr;
			const uint8_t *old_bytes;
			const uint8_t *new_bytes;
			uint16_t old_size;
			uint16_t new_size;
		} poke;
		struct perf_cgroup {
			uint64_t id;
			const char *path;
		} cgroup;
		struct perf_deferred {
			uint64_t cookie;
			const uint8_t *chain;
			size_t len;
		} deferred;
	};
};

struct perf_layout perf_layout_of(const struct perf_event_attr *attr, enum arch arch);

/* In all of these, `record` starts at the header, need not be aligned, and has `size` bytes. */
MUST_USE bool perf_decode_sample(const struct perf_layout *layout, const void *record, size_t size,
				 struct perf_sample *ret);
/* For a type that it does not know, it sets type and origin alone. False if malformed. */
MUST_USE bool perf_decode_sideband(const struct perf_layout *layout, const void *record,
				   size_t size, struct perf_sideband *ret);
/*
 * Where in a sample its stack copy's size stands, or 0 if the layout has no copy. It is for the
 * kernel's own records, in place: word_at() gives the 8 bytes at an aligned offset.
 */
size_t perf_find_stack_field(const struct perf_layout *layout,
			     uint64_t (*word_at)(const void *record, size_t offset),
			     const void *record);
/* Reads a count and a callchain, and splits that into the sample's kernel and user chains. */
void perf_read_callchain(struct cursor *in, struct perf_sample *sample);
/* The origin of any record of the kernel's, at less cost than decoding it. */
struct perf_origin perf_decode_origin(const struct perf_layout *layout, const void *record,
				      size_t size);

/*
 * Whether the sample is of user code, and its user chain starts elsewhere: at where the thread had
 * got to when a precise event's interrupt came. The IP is then the leaf.
 */
bool perf_sample_chain_has_skid(const struct perf_sample *sample);

/* What an event of the sample's group has counted so far. `id` is 0 if the layout has none. */
struct perf_counter {
	uint64_t value;
	uint64_t id;
};

struct perf_counter perf_sample_counter(const struct perf_layout *layout,
					const struct perf_sample *sample, uint32_t index);
/* How long its counters were enabled, and how long they counted. False if it does not say. */
bool perf_sample_counter_times(const struct perf_layout *layout, const struct perf_sample *sample,
			       uint64_t *ret_enabled_ns, uint64_t *ret_running_ns);
/* The newest is the first. */
struct perf_branch_entry perf_sample_branch(const struct perf_sample *sample, uint32_t index);
/* Register `number` of those that `mask` lists at `regs`. False if it is not among them. */
bool perf_register_value(const uint8_t *regs, uint64_t mask, uint32_t number, uint64_t *ret);
/* The numbers of the instruction and stack pointers among an architecture's sampled registers. */
uint32_t perf_ip_register(enum arch arch);
uint32_t perf_sp_register(enum arch arch);
