#include "record/summary.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "record/remedy.h"

#include <inttypes.h>

enum {
	NOTES_SHOWN_PER_TOPIC = 3
};

void summary_print_setup(const struct session *session)
{
	const struct sampler *sampler = &session->sampler;
	vec_for_each(event, &session->sink_context.events) {
		if (event->frequency_hz)
			text_diagnose("event %s at %" PRIu64 " Hz", event->name,
				      event->frequency_hz);
		else
			text_diagnose("event %s with period %" PRIu64, event->name, event->period);
	}
	size_t descriptors = 0;
	vec_for_each(cpu, &sampler->cpus)
		descriptors += cpu->events.len;
	text_diagnose("%zu descriptors on %zu CPUs, %s", descriptors, sampler->cpus.len,
		      session->target.filtered	 ? "CPU-wide and filtered"
		      : session->target.cpu_wide ? "CPU-wide"
						 : "on each thread");
	text_diagnose(
		"rings of %s for each CPU's samples, %s locked in all; stack copies of %u bytes",
		text_size(sampler->plan.sample_ring_size).text,
		text_size(sampler->ring_memory).text, sampler->plan.stack_size);
}

void summary_show_status(const struct session *session, struct progress *progress)
{
	const struct destination *destination = &session->destination;
	progress_update(progress, "krec: %.1f s, %s samples, %s lost, %s; Ctrl-C finishes",
			(double)(machine_now_ns() - destination->start_ns) / NS_PER_S,
			text_count(destination->samples).text, text_count(destination->lost).text,
			destination->sink ? text_size(sink_totals(destination->sink).file_size).text
					  : "SIGUSR2 writes a file");
}

void summary_print_notes(const struct notes *notes, size_t *said)
{
	size_t hidden = 0;
	for (const size_t first = *said; *said < notes->notes.len; ++*said) {
		const struct note *note = &notes->notes.data[*said];
		size_t same_topic = 0;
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
		      output_file_is_stdout(recording->path) ? "to standard output"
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

static void print_trouble(const struct session *session, const struct sink_totals *totals)
{
	const struct sampling_settings *sampling = &session->settings->sampling;
	const char *fewer = remedy_for_rate(sampling, false);
	AUTO_BUFFER struct buffer gaps = { 0 };
	cpu_gaps_put(&gaps, &totals->gaps);
	if (gaps.len)
		text_diagnose("warning: %s", buffer_text(&gaps));
	else if (!totals->samples && session->recorder.account.earlier_count &&
		 !session->settings->target.tree)
		text_diagnose(
			"nothing was sampled; if the target's children do its work, add --tree");
	else if (!totals->samples && !session->recorder.account.has_setid)
		text_diagnose(
			"nothing was sampled; record for longer%s%s%s",
			sampling->frequency_hz == UINT64_MAX ? "" : ", or ",
			sampling->frequency_hz == UINT64_MAX ? "" : remedy_for_rate(sampling, true),
			sampling->off_cpu ? ""
					  : ", or use --off-cpu for a program that mostly waits");
	if (totals->counters[COUNTER_LOST] && session->recorder.lost_by_pmu)
		text_diagnose(
			"the PMU discarded samples of precise events that overflowed together; "
			"%s, or sample fewer events",
			fewer);
	if (totals->counters[COUNTER_LOST] > session->recorder.lost_by_pmu)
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

static void print_disclosure(const struct session *session, const struct sink_totals *totals)
{
	const struct kernel *kernel = &session->recorder.kernel;
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_printf(&line, "it discloses the host name, this command line, process names, paths");
	if (totals->user_code_size)
		buffer_printf(&line, ", %s of user code", text_size(totals->user_code_size).text);
	if (session->features.kernel_samples)
		buffer_printf(&line, ", kernel %s",
			      kernel->kcore ? "code and addresses" : "addresses");
	buffer_printf(&line, totals->raw_samples
				     ? ", and RAW STACK MEMORY, which krep --pack removes"
				     : ", and no stack memory (see krep --audit)");
	text_diagnose("%s", buffer_text(&line));
}

void summary_print(const struct session *session, const struct recording *recording, size_t *said)
{
	print_totals(recording);
	print_trouble(session, &recording->totals);
	summary_print_notes(&session->notes, said);
	print_disclosure(session, &recording->totals);
}
