#include "report/cli/warnings.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "report/model/names.h"
#include "report/model/where_match.h"
#include "report/output/heading.h"
#include "report/pack/redact.h"

enum {
	MAX_NOTES_SHOWN = 5
};

static void show_note(const struct profile *profile, const struct profile_input *input,
		      const struct profile_note *note)
{
	AUTO_BUFFER struct buffer text = { 0 };
	heading_put_note(&text, profile, note);
	const char *path = profile_text(profile, input->path);
	const bool has_path = text_starts_with(buffer_text(&text), path);
	text_diagnose("%s%s%s%s%s", has_path ? "" : path, has_path ? "" : ": ", buffer_text(&text),
		      note->remedy ? "; " : "", profile_text(profile, note->remedy));
}

/* A fallback is plain from the event's name, and an annotation says why it lacks code. */
static bool shows_itself(const char *topic)
{
	return strcmp(topic, NOTE_EVENT) == 0 || strcmp(topic, NOTE_KERNEL_TEXT) == 0;
}

void warnings_show_notes(const struct invocation *invocation, struct loaded *loaded)
{
	const struct profile *profile = replay_profile(loaded->replay);
	vec_resize(&loaded->notes_shown, profile->inputs.len);
	size_t count = 0;
	for (int pass = 0; pass < (invocation->request->quiet ? 1 : 2); pass++) {
		vec_for_each(input, &profile->inputs) {
			for (size_t i = loaded->notes_shown.data[input - profile->inputs.data];
			     i < input->notes.len; i++) {
				const char *topic =
					profile_text(profile, input->notes.data[i].topic);
				if (strcmp(topic, NOTE_DETAIL) == 0)
					continue;
				const bool is_damage = strcmp(topic, NOTE_DAMAGE) == 0;
				if (is_damage == !pass && !shows_itself(topic) &&
				    count++ < MAX_NOTES_SHOWN)
					show_note(profile, input, &input->notes.data[i]);
			}
		}
	}
	for (size_t i = 0; i < profile->inputs.len; i++)
		loaded->notes_shown.data[i] = (uint32_t)profile->inputs.data[i].notes.len;
	if (count > MAX_NOTES_SHOWN)
		text_diagnose("and %zu more notes; --info lists those of the recording",
			      count - MAX_NOTES_SHOWN);
}

/* NULL if the view has something to show. */
static const char *why_empty(const struct request *request, const struct selection *selection)
{
	if (selection->selected.samples)
		return NULL;
	if (!selection_has_only_callers(selection))
		return "no sample passes the filters";
	if (request->mode == MODE_TUI || request->mode == MODE_TOP ||
	    request->mode == MODE_ANNOTATE || request->starts_at_waits ||
	    request->view.order == COST_TOTAL)
		return NULL;
	return "the code that the filters keep has no self cost; --stdio --children shows its "
	       "total";
}

static void explain_inlined(const struct selection *selection)
{
	vec_for_each(symbol, &selection->filter.symbols) {
		const char *host = names_inlined_into(selection->profile, *symbol);
		if (host)
			text_diagnose("%s is inlined into %s; rows and filters go by that function",
				      *symbol, host);
	}
}

static void explain_conditions(const struct selection *selection)
{
	vec_for_each(text, &selection->filter.wheres) {
		AUTO_WHERE struct where where = { 0 };
		if (error_discard(where_parse(*text, &where)))
			continue;
		vec_for_each(node, &where.nodes) {
			AUTO_FREE char *why = where_explain_doubt(node, selection->profile);
			if (why)
				text_diagnose("--where: %s", why);
		}
	}
}

/* Names the binary that has most of the self cost without source lines. */
static void explain_missing_lines(const struct selection *selection, bool has_debug_dir)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE uint64_t *weights = xcalloc(profile->objects.len, sizeof(*weights));
	uint64_t missing = 0;
	uint32_t worst = 0;
	for (size_t i = 0; i < selection->stacks.len; i++) {
		const uint32_t frame = profile->stacks.data[selection->stacks.data[i].stack].frame;
		const struct profile_line *line =
			frame_line(profile, frame, frame_levels(profile, frame) - 1);
		if ((line && line->file) || !selection_keeps_frame(selection, frame))
			continue;
		const uint32_t object = profile_frame_function(profile, frame)->object;
		const uint64_t weight = stack_costs_sum(&selection->stacks, i, i + 1).weight;
		missing += weight;
		weights[object] += weight;
		worst = weights[object] > weights[worst] ? object : worst;
	}
	const double percent = cost_percent(missing, selection->selected.weight);
	if (percent >= COST_HOT_PERCENT)
		text_diagnose(
			"%.0f%% of the cost has no source lines, above all in %s; %s, or --pack "
			"the recording where they are",
			percent, profile_text(profile, profile->objects.data[worst].name),
			has_debug_dir ? "add its debug files to the folder of --debug-dir"
				      : "give debug files with --debug-dir");
}

static bool has_stand_ins(const struct profile *profile, uint32_t input)
{
	return redact_parse_fact(profile_fact(profile, input, FACT_REDACTED)) &
	       (REDACT_COMMS | REDACT_NAMES);
}

void warnings_show_stand_ins(const struct profile *profile, const struct profile *other)
{
	const char *first = NULL;
	for (; profile; profile = TAKE(other)) {
		for (uint32_t input = 0; input < profile->inputs.len; input++) {
			if (!has_stand_ins(profile, input))
				continue;
			const char *identity = profile_fact(profile, input, FACT_STAND_INS) ?: "";
			if (first && (!*first || strcmp(first, identity) != 0)) {
				text_diagnose(
					"warning: these recordings were redacted apart, so a name "
					"like task-1 or function-1 need not mean the same in "
					"each; to merge them, give the originals to one --pack");
				return;
			}
			first = identity;
		}
	}
}

/* As when a folder holds recordings and their --pack. */
static void explain_repeats(const struct profile *profile)
{
	CLEANUP(hashmap_deinit) struct hashmap seen = { 0 };
	for (uint32_t index = 0; index < profile->inputs.len; index++) {
		const struct profile_input *input = &profile->inputs.data[index];
		const uint32_t first =
			hashmap_intern(&seen, hashmap_key(input->start_ns, input->end_ns), index);
		if (first == index || !input->start_ns)
			continue;
		text_diagnose("%s and %s seem to be the same recording, and both count",
			      profile_text(profile, profile->inputs.data[first].path),
			      profile_text(profile, input->path));
		return;
	}
}

void warnings_show(const struct invocation *invocation, struct loaded *loaded)
{
	const struct selection *selection = loaded->selection;
	const struct profile *profile = selection->profile;
	const char *name = profile->inputs.len == 1
				   ? profile_text(profile, profile->inputs.data[0].path)
				   : "the merged files";
	warnings_show_notes(invocation, loaded);
	AUTO_SUMMARY struct summary summary = { 0 };
	summary_add_inputs(&summary, profile);
	AUTO_BUFFER struct buffer faults = { 0 };
	summary_put_faults(&faults, &summary);
	if (faults.len)
		text_diagnose("%s: warning: %s", name, buffer_text(&faults));
	if (invocation->request->mode != MODE_DIFF)
		warnings_show_stand_ins(profile, NULL);
	if (invocation->request->quiet)
		return;
	explain_repeats(profile);
	const enum mode mode = invocation->request->mode;
	const bool shows_one_event =
		!selection->filter.all_events && mode != MODE_REPORT && mode != MODE_PROCESSES;
	const bool selection_is_all_shown =
		shows_one_event || invocation->request->event || profile->events.len == 1;
	const bool shows_group = invocation->request->view.measures.group &&
				 invocation->request->mode != MODE_EXPORT;
	const char *empty =
		selection_is_all_shown ? why_empty(invocation->request, selection) : NULL;
	if (!profile->samples.len)
		text_diagnose("%s: no samples %s", name,
			      summary.cut_inputs || summary.damaged_chunks ? "survive"
									   : "were recorded");
	else if (empty)
		text_diagnose("%s: %s", name, empty);
	else if (shows_one_event && !invocation->request->event && profile->events.len > 1 &&
		 !shows_group && !invocation->request->starts_at_waits &&
		 selection->filter.weight <= WEIGHT_FIELD)
		text_diagnose("%s: showing %s, one of %zu events; --event picks another", name,
			      output_event_name(selection), profile->events.len);
	explain_conditions(selection);
	if (empty)
		explain_inlined(selection);
	else if (sort_keys_need_lines(&invocation->request->view.keys))
		explain_missing_lines(selection, invocation->request->debug_dirs.len);
}
