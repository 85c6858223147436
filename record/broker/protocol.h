/*
 * All that the worker can ask of the broker. Each request gets one reply. The comments give the
 * members of struct message that a request uses, and after the arrow those of its reply.
 */
#pragma once

#include "libcommon/base/compiler.h"
#include "record/bpf/extras.h"

#define PROTOCOL_MAX_REQUEST_SIZE (4 * MIB)
/* Of memory, kernel text or output in one message. */
#define PROTOCOL_MAX_TRANSFER MIB
#define PROTOCOL_PAGE_SIZE UINT64_C(4096)

enum request {
	/* These only read, and may come on any channel. They can block on a stuck process or disk.
	 */
	REQUEST_SYSTEM_FILE,  /* value: enum system_file; id; payload: name -> payload, or fd */
	REQUEST_MAPS,	      /* id: pid; value: time for the keys -> id: a live thread; payload */
	REQUEST_MEMORY,	      /* id: thread; value: address; extent: size -> payload */
	REQUEST_OPEN_MEMORY,  /* id: pid -> fd, for reading */
	REQUEST_ADD_PYTHON,   /* id: pid; value: the N of 3.N -> payload: struct added_python */
	REQUEST_FIND_FILE,    /* payload: struct file_request -> value: its device */
	REQUEST_OPEN_FILE,    /* likewise -> fd; value: the same for the same unchanged file */
	REQUEST_KEEP_FILES,   /* payload: the keys in use; value: up to when records were seen */
	REQUEST_JIT_ATTACH,   /* id: pid; value: its start, or 0 -> id: handle; value: a live thread
			       */
	REQUEST_JIT_MAP,      /* id: handle -> fd, or value: enum jit_refusal */
	REQUEST_JIT_DUMP,     /* id: handle; value: its key; extent: its address -> likewise */
	REQUEST_JIT_RELEASE,  /* id: handle */
	REQUEST_GONE_THREADS, /* payload: thread IDs -> payload: those that do not exist */
	REQUEST_KERNEL_TEXT,  /* value: address; extent: pages -> payload, with zeros for holes */
	REQUEST_BPF_SIZES,    /* -> payload: see bpf_sizes.h */
	REQUEST_ARGUMENTS,    /* id: pid; value: the time of its exec -> payload */
	REQUEST_PING,	      /* id: a side channel -> value: the CPU time spent on its requests */

	/* These steer the recording, and must come on the first channel. */
	REQUEST_CHANNEL, /* -> fd: a side channel; id: its number */
	REQUEST_CONNECT, /* the rings are mapped -> payload: struct stream_id each */
	REQUEST_START,	 /* -> value: when sampling began */
	REQUEST_STEP,	 /* payload: struct run_status -> id: enum step_flag; sideband records */
	REQUEST_FOLLOW_CPUS, /* -> id: whether any has come online; payload: struct stream_id each
			      */
	REQUEST_RATION,	     /* id: enum ration; value: its period */
	REQUEST_STACKS_ON_THREADS, /* payload: their TIDs */
	/* These reply with struct stream_id each, or with why BPF cannot be used. */
	REQUEST_BPF_LOAD,
	REQUEST_BPF_ATTACH,   /* id: enum bpf_place; payload: numbers -> id: on how many CPUs it now
				 is */
	REQUEST_EVENT_TOTALS, /* id: event -> payload: struct event_totals */
	REQUEST_STOP,	      /* -> value: when sampling ended; the last sideband records */
	REQUEST_LOSSES,	      /* -> payload: struct losses */
	/* In these, id is an enum output_slot. All but a write reply with the path. */
	REQUEST_OUTPUT_OPEN,
	REQUEST_OUTPUT_WRITE, /* payload */
	REQUEST_OUTPUT_COMMIT,
	REQUEST_OUTPUT_CLOSE,
	REQUEST_COUNT,
};

/* Ways to a mapped file, in which the broker follows its own record of the mapping. */
enum route {
	ROUTE_PIN,	    /* the next one, as it was when the file was mapped */
	ROUTE_MAPPING,	    /* the kernel's link from the process to the file */
	ROUTE_PROGRAM,	    /* its link to the process's executable, which needs no privilege */
	ROUTE_PROCESS_ROOT, /* the path, as the process would resolve it */
	ROUTE_OWN_ROOT,
	ROUTE_COUNT,
};

struct file_request {
	uint64_t key; /* from mapped_files_key() */
	uint32_t route;
	/* A process that has the file mapped at [start, end), or 0. */
	uint32_t pid;
	uint64_t start;
	uint64_t end;
	uint64_t mapped_unix_ns; /* 0 if unknown */
	/* For a key that the broker does not know, these pick the file among the process's. */
	uint64_t path_hash;
	uint64_t inode; /* 0 if unknown */
};

/* Why a JIT's file is there, but not granted. */
enum jit_refusal {
	JIT_GRANTED,
	JIT_NOT_REGULAR,
	JIT_ANOTHER_USERS,
	JIT_TOO_OLD,
	JIT_TOO_LARGE,
	JIT_REFUSAL_COUNT,
};

/* Where the BPF program is to run. sampler_bpf.h has the reasons. */
enum bpf_place {
	BPF_ON_CPUS,	/* these, and no others */
	BPF_ON_THREADS, /* the events that were opened on these */
	BPF_ON_TWINS,	/* new events on these threads */
	BPF_PLACE_COUNT,
};

/* For the status line. */
struct run_status {
	uint64_t samples;
	uint64_t lost;
	uint64_t file_size;
};

enum step_flag {
	STEP_IS_LAST = 1,    /* by a signal, or because COMMAND or the target has ended */
	STEP_WANTS_DUMP = 2, /* SIGUSR2 */
	/* Events were opened. Their samples are lost unless REQUEST_FOLLOW_CPUS comes next. */
	STEP_HAS_NEW_IDS = 4,
	STEP_IS_URGENT = 8, /* an interpreter is starting, and has no frames until it is known */
};

struct event_totals {
	uint64_t count;
	uint64_t running_ns;
	uint64_t waiting_ns;	 /* enabled, but without a counter */
	uint64_t missed_threads; /* new ones, on which the :S groups could not be opened */
};

struct losses {
	uint64_t samples;
	uint64_t sideband;
};

enum output_slot {
	OUTPUT_MAIN, /* the file of -o */
	OUTPUT_DUMP, /* the flight recorder's next, one for each SIGUSR2 */
	OUTPUT_SLOT_COUNT,
};

/* The reply to REQUEST_ADD_PYTHON. */
struct added_python {
	struct process_family family;
	uint64_t scripts_unix_ns; /* see FACT_SCRIPTS_UNIX_NS */
};
