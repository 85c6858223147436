/* Loads beside_sample.bpf.c into the kernel, and fills its maps. For the broker. */
#pragma once

#include "libcommon/base/error.h"
#include "record/bpf/python_layout.h"

struct loaded_bpf;

struct bpf_wishes {
	struct extra_settings settings;
	uint32_t cpus; /* one more than the highest number */
	bool has_waits;
};

/* The error's message is a cause, then "; " and a remedy. */
MUST_USE struct error *loader_load(const struct bpf_wishes *wishes, struct loaded_bpf **ret);
/* Accepts NULL. The programs live on while an event has them. */
void loader_unload(struct loaded_bpf *bpf);

/* These return 0 or an errno. The event is a PERF_COUNT_SW_BPF_OUTPUT that writes to that ring. */
int loader_set_output(const struct loaded_bpf *bpf, uint32_t cpu, enum extra_ring ring, int fd);
/* This one is safe for any thread. */
int loader_set_python(const struct loaded_bpf *bpf, const struct process_family *family,
		      const struct python_layout *layout);
/*
 * Attaches to an event whose samples go to that ring. Closing *ret_link detaches it again. That is
 * -1 before Linux 5.15, and an event's inherited copies always keep what they were born with.
 */
int loader_attach(const struct loaded_bpf *bpf, enum extra_ring ring, int fd, int *ret_link);
