#include "record/summary.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "record/host/remedy.h"

#include <inttypes.h>

enum {
	NOTES_SHOWN_PER_TOPIC = 3
};

void summary_print_setup(const struct worker *worker)
{
	const struct sampler *sampler = worker->input.sampler;
	const struct stream_table *table = &sampler->table;
	vec_for_each(event, &worker->sink_context.events) {
		if (event->frequency_hz)
			text_diagnose("event %s at %" PRIu64 " Hz", event->name,
				      event->frequency_hz);
		else
			text_diagnose("event %s with period %" PRIu64, event->name, event->period);
	}
	text_diagnose("%zu descriptors on %zu CPUs, %s", table->event_count, sampler->cpus.len,
		      table->target->filtered	? "CPU-wide and filtered"
		      : table->target->cpu_wide ? "CPU-wide"
						: "on each thread");
	text_diagnose(
		"rings of %s for each CPU's samples, %s locked in all; stack copies of %u bytes",
		text_size(table->sizing.sample_ring_size).text, text_size(table->ring_memory).text,
		sizing_whole_stack(&table->sizing));
}

/* Several share one line, so that what is special about this run stands out. */
static bool print_usual_notes(const struct notes *notes, size_t first)
{
	AUTO_BUFFER struct buffer line = { 0 };
	size_t count = 0;
	for (const struct note *note = notes->notes.data + first;
	     note < notes->notes.data + notes->notes.len; note++)
		if (note->is_usual)
			buffer_printf(&line, "%s%.*s", count++ ? "; " : "",
				      (int)strcspn(note->cause, ":"), note->cause);
	if (count > 1)
		text_diagnose("%s (as always here; see krep --info)", buffer_text(&line));
	return count > 1;
}

void summary_print_notes(const struct notes *notes, size_t *said)
{
	size_t hidden = 0;
	const bool has_said_usual = *said < notes->notes.len && print_usual_notes(notes, *said);
	for (const size_t first = *said; *said < notes->notes.len; ++*said) {
		const struct note *note = &notes->notes.data[*said];
		size_t same_topic = 0;
		if (strcmp(note->topic, NOTE_DETAIL) == 0 || (note->is_usual && has_said_usual))
			continue;
		for (size_t i = first; i < *said; i++)
			same_topic += strcmp(notes->notes.data[i].topic, note->topic) == 0;
		if (same_topic < NOTES_SHOWN_PER_TOPIC)
			text_diagnose("%s%s%s", note->cause, *note->remedy ? "; " : "",
				      note->remedy);
		else
			hidden++;
	}
	if (hidden)
		text_diagnose("%zu more such notes; krep --info lists them", hidden);
}

static void print_totals(const struct recording *recording)
{
	const struct sink_totals *totals = &recording->totals;
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_printf(&line, "wrote %s: %s, %s sample%s in %.1f s, %s lost",
		      settings_output_is_stdout(recording->path) ? "to standard output"
								 : recording->path,
		      text_size(totals->file_size).text, text_count(totals->samples).text,
		      text_plural(totals->samples), (double)recording->duration_ns / NS_PER_S,
		      text_count(totals->counters[COUNTER_LOST] + totals->counters[COUNTER_DROPPED])
			      .text);
	const uint64_t user_stacks =
		totals->samples - totals->raw_samples - totals->ends[END_NO_USER];
	/* Rounded down, so that 100.0% means all. */
	const uint64_t per_mille =
		user_stacks ? 1000 * totals->ends[END_COMPLETE] / user_stacks : 0;
	if (totals->raw_samples)
		buffer_printf(&line, ", %s raw stacks for krep to unwind",
			      text_count(totals->raw_samples).text);
	else if (totals->ends[END_FRAME_POINTER])
		buffer_printf(&line, ", user stacks by frame pointer");
	else if (user_stacks)
		buffer_printf(&line, ", %" PRIu64 ".%" PRIu64 "%% of user stacks complete",
			      per_mille / 10, per_mille % 10);
	text_diagnose("%s", buffer_text(&line));
}

static void print_trouble(const struct worker *worker, const struct sink_totals *totals)
{
	const struct sampling_settings *sampling = &worker->input.settings->sampling;
	const char *fewer = remedy_for_rate(sampling, false);
	AUTO_BUFFER struct buffer gaps = { 0 };
	cpu_gaps_put(&gaps, &totals->gaps);
	if (gaps.len)
		text_diagnose("warning: %s", buffer_text(&gaps));
	else if (!totals->samples && worker->recorder.account.earlier_count &&
		 !worker->input.settings->target.tree)
		text_diagnose(
			"nothing was sampled; if the target's children do its work, add --tree");
	else if (!totals->samples && worker->is_delayed)
		text_diagnose(
			"nothing was sampled, since the recording ended within -D; shorten that");
	else if (!totals->samples && !worker->recorder.account.has_setid)
		text_diagnose(
			"nothing was sampled; record for longer%s%s%s",
			sampling->frequency_hz == UINT64_MAX ? "" : ", or ",
			sampling->frequency_hz == UINT64_MAX ? "" : remedy_for_rate(sampling, true),
			sampling->off_cpu ? ""
					  : ", or use --off-cpu for a program that mostly waits");
	if (totals->counters[COUNTER_LOST] && worker->recorder.lost_by_pmu)
		text_diagnose(
			"the PMU discarded samples of precise events that overflowed together; "
			"%s, or sample fewer events",
			fewer);
	if (totals->counters[COUNTER_LOST] > worker->recorder.lost_by_pmu)
		text_diagnose("a ring was full; %s, or enlarge the rings (-m)", fewer);
	if (totals->counters[COUNTER_DROPPED] || totals->ends[END_SHED])
		text_diagnose("krec fell behind: %s samples have no user stack and %s were "
			      "dropped; %s",
			      text_count(totals->ends[END_SHED]).text,
			      text_count(totals->counters[COUNTER_DROPPED]).text, fewer);
	if (totals->counters[COUNTER_LOST_SIDEBAND])
		text_diagnose(
			"%s mapping and task records were lost, so some samples have no names",
			text_count(totals->counters[COUNTER_LOST_SIDEBAND]).text);
	if (totals->counters[COUNTER_THROTTLED])
		text_diagnose("the kernel throttled sampling %s time%s; %s",
			      text_count(totals->counters[COUNTER_THROTTLED]).text,
			      text_plural(totals->counters[COUNTER_THROTTLED]), fewer);
}

static bool stores_arguments(const struct event_fields *fields)
{
	vec_for_each(event, &fields->events)
		vec_for_each(field, &event->plan.fields)
			if (field->disclosure != HOLDS_MEASURE)
				return true;
	return false;
}

static void print_disclosure(const struct worker *worker, const struct sink_totals *totals)
{
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_printf(&line, "it discloses the host name, this command line, process names, paths");
	if (worker->input.settings->capture.command_lines)
		buffer_printf(&line, ", the COMMAND LINES of all sampled processes");
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (worker->recorder.runtimes.all[i].samples)
			buffer_printf(&line, ", %s's function and file names",
				      worker->recorder.runtimes.all[i].class->title);
	if (worker->input.settings->sampling.off_cpu)
		buffer_printf(&line, ", the names of wakers and the addresses of locks");
	if (stores_arguments(&worker->recorder.fields))
		buffer_printf(&line, ", the arguments, addresses and data in its fields");
	if (totals->user_code_size)
		buffer_printf(&line, ", %s of user code", text_size(totals->user_code_size).text);
	if (worker->input.sampler->table.features->kernel_samples)
		buffer_printf(&line, ", kernel %s",
			      worker->input.has_kcore ? "code and addresses" : "addresses");
	buffer_printf(&line, totals->raw_samples
				     ? ", and RAW STACK MEMORY, which krep --pack removes"
				     : ", and no stack memory (see krep --audit)");
	text_diagnose("%s", buffer_text(&line));
}

void summary_print(const struct worker *worker, const struct recording *recording, size_t *said)
{
	print_totals(recording);
	print_trouble(worker, &recording->totals);
	summary_print_notes(worker->input.notes, said);
	print_disclosure(worker, &recording->totals);
}
