/* The kernel of a perf.data: its objects, and names and code where they provably belong to it. */
#pragma once

#include "libcommon/base/parallel.h"
#include "libcommon/linux/kernel_space.h"
#include "report/replay/builder.h"
#include "report/replay/perf_header.h"

/* Set the first three members; the rest start as zeros. */
struct perf_kernel {
	struct builder *builder;
	const struct perf_header *header;
	const char *folder; /* of `perf record --kcore`, or NULL */

	bool loaded;
	bool is_prepared;
	struct strpool names;
	/* The kernel's own mapping, which is tied to the address of one of its symbols. */
	struct perf_kernel_map {
		str_id name;
		str_id path;
		struct build_id id;
		uint64_t start;
		uint64_t end;
	} proper;
	uint64_t reference_addr;
	VEC(struct perf_kernel_map) modules;
	/* They wait for the loading, since in a pipe the kernel's build ID comes after them. */
	VEC(struct perf_early_ksymbol {
		struct perf_ksymbol ksymbol;
		uint64_t time_ns;
	}) early_ksymbols;
	kernel_unit_vec unplaced; /* what kallsyms has of modules that no record has mapped yet */
	struct buffer given_kallsyms; /* --kallsyms, which the caller reads */
	/* This machine's, which take long to read. */
	struct running_kallsyms {
		bool is_started;
		struct parallel_task task;
		struct buffer text;
		kernel_unit_vec units;
	} running;
	kernel_unit_vec units;
	struct kernel_space space;
};

void perf_kernel_map(struct perf_kernel *kernel, const struct perf_mmap *mmap);
void perf_kernel_ksymbol(struct perf_kernel *kernel, const struct perf_ksymbol *ksymbol,
			 uint64_t time_ns);
/*
 * For a sample that needs `space`, but could wait for it. Returns whether that pays, since the
 * symbols are being read meanwhile. Until the loading, `space` is valid and empty.
 */
bool perf_kernel_is_on_its_way(struct perf_kernel *kernel);
/* Fills `space`, for the first sample that needs it. Later calls do nothing. */
void perf_kernel_load(struct perf_kernel *kernel);
void perf_kernel_deinit(struct perf_kernel *kernel);
