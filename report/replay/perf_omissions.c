#include "report/replay/perf_omissions.h"

#include "libcommon/base/facts.h"

void perf_omissions_note(struct builder *builder, const struct perf_stream_result *result,
			 bool has_unread_data)
{
	const struct perf_contents *held = &result->contents;
	const uint64_t fields = held->sample_fields;
	const struct {
		bool is_held;
		const char *what;
	} kinds[] = {
		{ fields & PERF_SAMPLE_AUX || held->has_type[PERF_TOOL_AUXTRACE] ||
			  held->has_type[PERF_RECORD_AUX],
		  "a hardware trace" },
		{ fields & PERF_SAMPLE_REGS_INTR, "register values" },
		{ has_unread_data, "raw data without a format" },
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
