/*
 * A recording of a small made-up machine, with real x86-64 code, for annotations and the TUI.
 *
 * cpu-clock has a sample each millisecond for 100 ms, and every ten of them are, leaf last:
 *   3  dd, CPU 0      main; vfs_read; xfs_read; fput, on its lock decq
 *   1  dd, CPU 0      main; vfs_read; fput; with the sample in fput.cold
 *   2  dd, CPU 0      main; vfs_read; xfs_read, in its loop
 *   1  dd, CPU 0      main; vfs_read, on its first instruction: a nop, and from 50 ms on a call
 *   1  dd, CPU 0      main; vfs_read; xfs_read; uncaptured
 *   1  node, CPU 1    a JIT function with hostile bytes in its name
 *   1  node, CPU 1    a long C++ name
 * page-faults has 5 samples in main. The kernel and xfs each have a function "twin".
 */
#pragma once

#include "report/cli/invocation.h"

#define SMALL_KERNEL_TEXT UINT64_C(0xffffffff81000000)
#define SMALL_KERNEL_BUILD_ID "0102030405060708090a0b0c0d0e0f1011121314"

enum small_variant {
	SMALL_WHOLE,
	SMALL_EMPTY,
	SMALL_CUT,	     /* with lost samples too */
	SMALL_UNTIMED_POKE,  /* the kernel did not report its change to vfs_read */
	SMALL_WITHOUT_KCORE, /* with a note that says why */
	SMALL_PROBED,	     /* a kprobe's int3 is on fput's lock decq from 20 to 30 ms */
};

/* Returns its path, which lasts as long as the process. The caller frees the text. */
char *small_kernel_write(enum small_variant variant);

/* One run of krep up to the point where its mode takes over. It must not be moved. */
struct small_run {
	struct request request;
	struct invocation invocation;
	char *words;
	VEC(char *) argv;
};

/* The arguments have spaces between them. */
PRINTF_LIKE(2, 3) void small_run_start(struct small_run *run, const char *format, ...);
void small_run_finish(struct small_run *run);

#define AUTO_RUN CLEANUP(small_run_finish)
