#include "report/replay/perf_omissions.h"

#include "libcommon/base/facts.h"

#define ACCESS_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)
#define ACCESS_DETAILS (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE)

void perf_omissions_note(struct builder *builder, const struct perf_stream_result *result)
{
	const struct perf_contents *held = &result->contents;
	/* perf turns these on for --call-graph dwarf, whose user has not asked for them. */
	const uint64_t fields =
		held->sample_fields &
		~(held->sample_fields & PERF_SAMPLE_STACK_USER ? ACCESS_FIELDS : 0U);
	const bool has_lbr_stacks = held->branch_kinds & PERF_SAMPLE_BRANCH_CALL_STACK;
	const struct {
		bool is_held;
		const char *what;
	} kinds[] = {
		{ fields & PERF_SAMPLE_READ,
		  "counter values read with each sample (event groups)" },
		{ has_lbr_stacks, "user call stacks in branch stacks (--call-graph lbr)" },
		{ fields & PERF_SAMPLE_BRANCH_STACK && !has_lbr_stacks, "branch stacks" },
		{ fields & PERF_SAMPLE_AUX || held->has_type[PERF_TOOL_AUXTRACE] ||
			  held->has_type[PERF_RECORD_AUX],
		  "a hardware trace" },
		{ fields & (ACCESS_FIELDS | ACCESS_DETAILS), "data addresses" },
		{ fields & PERF_SAMPLE_WEIGHT_TYPE, "latencies" },
		{ fields & PERF_SAMPLE_TRANSACTION, "transaction flags" },
		{ fields & PERF_SAMPLE_REGS_INTR, "register values" },
		{ fields & PERF_SAMPLE_RAW, "tracepoint fields or other raw data" },
		{ held->has_type[PERF_RECORD_SWITCH] || held->has_type[PERF_RECORD_SWITCH_CPU_WIDE],
		  "context-switch records" },
		{ held->has_type[PERF_TOOL_STAT], "counts from perf stat" },
		{ held->has_guest_samples, "the code addresses of samples in virtual machines" },
		{ result->skipped, "records of unknown types" },
	};
	AUTO_BUFFER struct buffer list = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].is_held)
			buffer_printf(&list, "%s%s", list.len ? ", " : "", kinds[i].what);
	if (!list.len)
		return;
	AUTO_FREE char *cause = xasprintf("in the perf.data but not shown: %s", buffer_text(&list));
	profile_add_note(builder->profile, builder->input, NOTE_OMITTED, NO_ID, cause,
			 "perf script reads them");
}
