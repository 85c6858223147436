/* Packing as a whole, and its facts and notes. */
#include "report/pack/packer.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/base/version.h"
#include "report/model/summary.h"

#include <inttypes.h>

static void put_number(struct packer *packer, const char *key, uint64_t value)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, value);
	writer_put_fact(packer->writer, key, text);
}

static void put_times(struct packer *packer)
{
	const struct profile_input *input = packer->profile->inputs.data;
	uint64_t from_ns, to_ns, clock_ns, unix_ns;
	filter_time_range(&packer->plan.selection->filter, input, &from_ns, &to_ns);
	from_ns = MIN(MAX(from_ns, input->start_ns), input->end_ns);
	put_number(packer, FACT_START_NS, from_ns);
	put_number(packer, FACT_END_NS, MAX(MIN(to_ns, input->end_ns), from_ns));
	if (parse_u64(profile_fact(packer->profile, 0, FACT_START_NS) ?: "", &clock_ns) &&
	    parse_u64(profile_fact(packer->profile, 0, FACT_START_UNIX_NS) ?: "", &unix_ns))
		put_number(packer, FACT_START_UNIX_NS, unix_ns + (from_ns - clock_ns));
}

static void put_facts(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	const struct profile_input *input = profile->inputs.data;
	vec_for_each(fact, &input->facts) {
		const char *key = profile_text(profile, fact->key);
		const char *value = profile_text(profile, fact->value);
		/* Those hold the IDs that events had. */
		if (redact_keeps_fact(packer->redactor, key, value) &&
		    !text_starts_with(key, FACT_MULTIPLEXED_PREFIX) &&
		    !text_starts_with(key, FACT_SCALED_PREFIX))
			writer_put_fact(packer->writer, key, value);
	}
	put_times(packer);
	const uint64_t left_out = profile->samples.len - packer->plan.selection->selected.samples;
	if (left_out)
		put_number(packer, FACT_FILTERED_OUT, summary_filtered_out(profile) + left_out);
	writer_put_fact(packer->writer, FACT_PACKED, "krep " PROGRAM_VERSION);
	AUTO_BUFFER struct buffer words = { 0 };
	redact_put_words(&words, packer->options->redactions | redact_parse_fact(profile_fact(
								       profile, 0, FACT_REDACTED)));
	if (words.len)
		writer_put_fact(packer->writer, FACT_REDACTED, buffer_text(&words));
	/* What was redacted before may have stand-ins of that time. */
	if (packer->options->redactions && !profile_fact(profile, 0, FACT_REDACTED)) {
		packer->redactor->identity = packer->redactor->identity ?: input->start_ns + 1;
		put_number(packer, FACT_STAND_INS, packer->redactor->identity);
	}
	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		if (input->counters[counter])
			writer_put_count(packer->writer, counter, input->end_ns,
					 input->counters[counter]);
}

static void put_notes(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	vec_for_each(note, &profile->inputs.data[0].notes) {
		struct record_note copy = { profile_text(profile, note->topic), NO_ID,
					    profile_text(profile, note->cause),
					    profile_text(profile, note->remedy) };
		/* What this machine's debug files are like says nothing about the recording. */
		if (strcmp(copy.topic, NOTE_DEBUG_FILE) == 0 ||
		    (note->object != NO_ID && !packer->plan.object_kept[note->object]))
			continue;
		if (note->object != NO_ID)
			copy.object = packer->objects.data[note->object];
		if (strcmp(copy.topic, NOTE_DAMAGE) == 0 ||
		    !redact_keeps_note_text(packer->redactor)) {
			copy.topic = redact_note_text(copy.topic) ? copy.topic : NOTE_OMITTED;
			copy.cause = thrift_is_own_note(copy.cause) ? copy.cause
								    : redact_note_text(copy.topic);
			copy.remedy = "";
		}
		writer_put_note(packer->writer, &copy);
	}
}

static void put_losses(struct packer *packer)
{
	const struct thrift *thrift = &packer->options->thrift;
	AUTO_BUFFER struct buffer text = { 0 };
	thrift_put_losses(&text, thrift, &packer->result.losses);
	if (text.len)
		writer_put_note(packer->writer, &(struct record_note){ NOTE_OMITTED, NO_ID,
								       buffer_text(&text), "" });
	if (packer->result.losses.rounded_samples)
		put_number(packer, FACT_TIME_STEP_NS, thrift->time_step_ns);
}

struct error *pack_write(const struct selection *selection, struct catalog *catalog,
			 const struct pack_options *options, int fd, struct pack_result *ret)
{
	CLEANUP(redactor_deinit) struct redactor own = { 0 };
	struct packer packer = {
		.profile = selection->profile,
		.options = options,
		.writer = writer_create(fd, WRITER_SMALL),
		.redactor = options->redactor ?: &own,
	};
	packer.redactor->profile = packer.profile;
	packer.redactor->redactions = options->redactions;
	packer.redactor->has_short_addresses =
		arch_from_name(profile_fact(packer.profile, 0, FACT_ARCH) ?: "") == ARCH_I386;
	plan_init(&packer.plan, selection, catalog, options->redactions & REDACT_CODE,
		  &options->thrift, &packer.result.losses, options->progress);
	writer_allow_only(packer.writer, redact_allowed_records(options->redactions));
	if (options->redactions & REDACT_KASLR)
		rebase_init(&packer.rebase, &packer.plan);
	put_facts(&packer);
	packer_put_objects(&packer);
	put_notes(&packer);
	packer_put_lines(&packer);
	packer_put_events(&packer);
	packer_put_samples(&packer);
	put_losses(&packer);
	struct error *error = writer_finish(packer.writer);
	progress_clear(options->progress);
	*ret = packer.result;

	writer_destroy(packer.writer);
	plan_deinit(&packer.plan);
	rebase_deinit(&packer.rebase);
	vec_deinit(&packer.objects);
	vec_deinit(&packer.events);
	vec_deinit(&packer.schemas);
	return error;
}
