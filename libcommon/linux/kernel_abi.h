/*
 * The kernel's interface, whatever the age of the headers that the programs are built with. Include
 * this in place of the headers below. Linux 4.18's are enough, and a krec built with them still
 * uses all that the running kernel offers.
 *
 * Most of the newer names are enumerators, which the preprocessor cannot ask about, and
 * distributions add some of them to old versions. So those are always defined here, after the
 * kernel's own. tests/full/portable_build_test.sh compares each value with that of current headers.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BPF_PERF_EVENT 41
#define PERF_COUNT_SW_CGROUP_SWITCHES 11
#define PERF_FORMAT_LOST (1 << 4)
#define PERF_RECORD_NAMESPACES 16
#define PERF_RECORD_KSYMBOL 17
#define PERF_RECORD_CGROUP 19
#define PERF_RECORD_TEXT_POKE 20
#define PERF_RECORD_KSYMBOL_TYPE_BPF 1
#define PERF_SAMPLE_AUX (1 << 20)
#define PERF_SAMPLE_CGROUP (1 << 21)
#define PERF_SAMPLE_DATA_PAGE_SIZE (1 << 22)
#define PERF_SAMPLE_CODE_PAGE_SIZE (1 << 23)
#define PERF_SAMPLE_WEIGHT_STRUCT (1 << 24)
#define PERF_SAMPLE_BRANCH_HW_INDEX (1 << 17)
#define PERF_SAMPLE_BRANCH_PRIV_SAVE (1 << 18)

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif
#ifndef CAP_BPF
#define CAP_BPF 39
#endif
#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif
#ifndef PERF_PMU_TYPE_SHIFT
#define PERF_PMU_TYPE_SHIFT 32
#define PERF_HW_EVENT_MASK 0xffffffff
#endif
#ifndef PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
#define PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER 1
#endif
#ifndef PERF_RECORD_MISC_FORK_EXEC
#define PERF_RECORD_MISC_FORK_EXEC (1 << 13)
#endif
#ifndef PERF_RECORD_MISC_MMAP_BUILD_ID
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#endif
#ifndef PERF_SAMPLE_WEIGHT_TYPE
#define PERF_SAMPLE_WEIGHT_TYPE (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)
#endif

/* The one-bit members of perf_event_attr that old headers lack, by their place among its flags. */
enum attr_flag {
	ATTR_KSYMBOL = 29,
	ATTR_CGROUP = 32,
	ATTR_TEXT_POKE = 33,
	ATTR_BUILD_ID = 34,
};

/* The word of flags has no name. It follows read_format. */
#define ATTR_FLAGS_OFFSET (offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t))

static inline bool attr_has_flag(const struct perf_event_attr *attr, enum attr_flag flag)
{
	uint64_t flags;
	memcpy(&flags, (const char *)attr + ATTR_FLAGS_OFFSET, sizeof(flags));
	return flags >> flag & 1;
}

static inline void attr_set_flag(struct perf_event_attr *attr, enum attr_flag flag, bool value)
{
	uint64_t flags;
	memcpy(&flags, (char *)attr + ATTR_FLAGS_OFFSET, sizeof(flags));
	flags = (flags & ~(UINT64_C(1) << flag)) | (uint64_t)value << flag;
	memcpy((char *)attr + ATTR_FLAGS_OFFSET, &flags, sizeof(flags));
}
