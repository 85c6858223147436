#include "record/recorder.h"
#include "tests/unit/unit.h"

#include <unistd.h>

#define EXACT_KERNEL UINT64_C(0xffffffff81000100)
#define LATE_KERNEL (EXACT_KERNEL + 0x40)
/* In code that no file backs, a frame's offset is its address. */
#define EXACT UINT64_C(0x10001000)
#define LATE (EXACT + 0x40)
#define CALLER (EXACT + 0x800)

/* A precise event's IP is of an earlier instant than its callchain, and may be of the other mode.
 */
TEST(with_frame_pointers_the_leaf_is_the_exact_ip)
{
	static const uint64_t kernel_chain[] = { LATE_KERNEL }, user_chain[] = { LATE, CALLER };
	static const struct {
		uint64_t ip;
		size_t kernel_chain_len;
		uint64_t stack[4];
	} rows[] = {
		{ EXACT, 0, { EXACT, CALLER } },
		{ EXACT, 1, { EXACT, CALLER } },
		{ EXACT_KERNEL, 1, { EXACT_KERNEL, LATE, CALLER } },
		{ EXACT_KERNEL, 0, { EXACT_KERNEL, LATE, CALLER } },
	};
	const struct settings settings = { .sampling.call_graph = CALL_GRAPH_FP };
	const struct stream_table table = { .features = &(struct perf_features){ 0 } };
	struct notes notes = { 0 };
	struct recorder recorder;
	recorder_init(&recorder, &(struct recorder_input){ .settings = &settings,
							   .table = &table,
							   .specs = &(event_spec_vec){ 0 },
							   .notes = &notes });
	const uint32_t pid = (uint32_t)getpid();
	const struct perf_origin origin = { .time_ns = 1, .pid = pid, .tid = pid };
	tracker_apply(&recorder.tracker,
		      &(struct perf_sideband){ PERF_RECORD_COMM, origin,
					       .comm = { pid, pid, true, "test" } });
	tracker_apply(&recorder.tracker,
		      &(struct perf_sideband){ PERF_RECORD_MMAP2, origin,
					       .mmap = { pid, pid, EXACT, EXACT + 4096,
							 .executable = true, .path = "//anon" } });
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const struct perf_sample sample = {
			.origin = origin,
			.ip = rows[i].ip,
			.in_kernel = rows[i].ip == EXACT_KERNEL,
			.kernel_chain = (const uint8_t *)kernel_chain,
			.kernel_chain_len = rows[i].kernel_chain_len,
			.user = { .arch = arch_of_host(),
				  .fp_chain = (const uint8_t *)user_chain,
				  .fp_chain_len = ARRAY_SIZE(user_chain) },
		};
		struct observation seen;
		observer_observe(&recorder.observer, &sample,
				 (struct stack_method){ USER_FRAMES_CHAIN, true, 127 }, &seen);
		for (size_t frame = 0; frame < ARRAY_SIZE(rows[i].stack); frame++)
			ck_assert_uint_eq(frame < seen.frame_count ? seen.frames[frame].offset : 0,
					  rows[i].stack[frame]);
	}
	recorder_deinit(&recorder);
	notes_deinit(&notes);
}
