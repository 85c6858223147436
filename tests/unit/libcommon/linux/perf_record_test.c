#include "libcommon/linux/perf_record.h"
#include "tests/unit/unit.h"

#include <string.h>

#define HEADER(type, misc) ((type) | (uint64_t)(misc) << 32)
#define PAIR(low, high) ((low) | (uint64_t)(high) << 32)

static const struct perf_layout layout = {
	.arch = ARCH_X86_64,
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
		       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
		       PERF_SAMPLE_CGROUP,
	.regs_user_mask = 7 << 6, /* bp, sp and ip */
	.sample_id_all = true,
	.build_id = true,
};

static const uint64_t sample_words[] = {
	HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL),
	9,
	0xf00,
	PAIR(10, 11),
	555,
	3,
	1000,
	5,
	PERF_CONTEXT_KERNEL,
	0xf00,
	0xf10,
	PERF_CONTEXT_USER,
	0x400,
	PERF_SAMPLE_REGS_ABI_32,
	0x7100,
	0x7000,
	0x400,
	16,
	0xaaaa,
	0xbbbb,
	8,
	77,
};

TEST(a_sample_gives_its_fields_both_chains_and_only_the_used_stack)
{
	struct perf_sample sample;
	ck_assert(perf_decode_sample(&layout, sample_words, sizeof(sample_words), &sample));
	ck_assert(sample.origin.id == 9 && sample.origin.pid == 10 && sample.origin.tid == 11);
	ck_assert(sample.origin.time_ns == 555 && sample.origin.cpu == 3 && sample.period == 1000);
	ck_assert(sample.in_kernel && sample.ip == 0xf00 && sample.cgroup_id == 77);
	ck_assert(sample.kernel_chain == (const uint8_t *)&sample_words[9] &&
		  sample.kernel_chain_len == 2);
	ck_assert(sample.user.fp_chain == (const uint8_t *)&sample_words[12] &&
		  sample.user.fp_chain_len == 1);
	ck_assert(sample.user.arch == ARCH_I386 && sample.user_sp == 0x7000 &&
		  sample.user_ip == 0x400);
	ck_assert(sample.user.stack_size == 8 && !sample.user.stack_filled);
	ck_assert_uint_eq(perf_decode_origin(&layout, sample_words, sizeof(sample_words)).time_ns,
			  555);
}

TEST(a_kernel_threads_sample_has_no_registers_and_no_stack)
{
	const uint64_t words[] = { HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL),
				   9,
				   0xf00,
				   0,
				   555,
				   3,
				   1000,
				   0,
				   PERF_SAMPLE_REGS_ABI_NONE,
				   0,
				   77 };
	struct perf_sample sample;
	ck_assert(perf_decode_sample(&layout, words, sizeof(words), &sample));
	ck_assert(!sample.user.regs && !sample.user.stack_size && sample.cgroup_id == 77);
}

TEST(a_cut_sample_or_a_count_beyond_it_is_refused)
{
	struct perf_sample sample;
	for (size_t size = 0; size < sizeof(sample_words); size++)
		ck_assert(!perf_decode_sample(&layout, sample_words, size, &sample));
	static const size_t counts[] = { 7, 17, 20 };
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		uint64_t words[ARRAY_SIZE(sample_words)];
		memcpy(words, sample_words, sizeof(words));
		words[counts[i]] = UINT64_C(1) << 61;
		ck_assert(!perf_decode_sample(&layout, words, sizeof(words), &sample));
	}
}

TEST(a_mappings_build_id_is_trusted_if_it_was_asked_for_or_cannot_be_a_device)
{
	uint64_t words[] = { HEADER(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID),
			     PAIR(10, 11),
			     0x1000,
			     0x2000,
			     0x30,
			     PAIR(2, 0xbeef),
			     42,
			     0,
			     0,
			     '/' | 'a' << 8,
			     PAIR(10, 11),
			     555,
			     3,
			     9 };
	struct perf_sideband record;
	ck_assert(perf_decode_sideband(&layout, words, sizeof(words), &record));
	ck_assert(record.origin.time_ns == 555 && record.origin.id == 9);
	ck_assert(record.mmap.end == 0x3000 && record.mmap.file_offset == 0x30 &&
		  !record.mmap.inode);
	ck_assert(record.mmap.id.size == 2 && record.mmap.id.bytes[0] == 0xef);
	ck_assert_str_eq(record.mmap.path, "/a");

	struct perf_layout older = layout;
	older.build_id = false;
	ck_assert(perf_decode_sideband(&older, words, sizeof(words), &record));
	ck_assert(!record.mmap.id.size && record.mmap.inode == 42);

	const struct {
		uint64_t word;
		uint8_t id_size;
	} unasked[] = { { PAIR(8, 1), 0 },	   { PAIR(254, 1), 0 }, { PAIR(259, 1), 0 },
			{ PAIR(0, 40), 0 },	   { PAIR(20, 1), 20 }, { PAIR(16, 1), 16 },
			{ PAIR(8, 0x12345678), 8 } };
	for (size_t i = 0; i < ARRAY_SIZE(unasked); i++) {
		words[5] = unasked[i].word;
		ck_assert(perf_decode_sideband(&older, words, sizeof(words), &record));
		ck_assert_uint_eq(record.mmap.id.size, unasked[i].id_size);
		ck_assert_uint_eq(record.mmap.inode, unasked[i].id_size ? 0 : 42);
	}

	words[9] = UINT64_MAX; /* the path runs into the trailer */
	ck_assert(!perf_decode_sideband(&layout, words, sizeof(words), &record));
}
