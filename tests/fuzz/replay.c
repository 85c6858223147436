#include "tests/fuzz/fuzz.h"

#include "report/output/annotation.h"
#include "report/output/views.h"
#include "report/pack/audit_view.h"
#include "report/pack/pack.h"
#include "report/pack/verify.h"
#include "report/replay/replay.h"
#include "report/tui/browser.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	/* Larger profiles are legal, and would only make the fuzzer slow. */
	MAX_ITEMS = 4096,
	ANNOTATED = 4,
};

bool fuzz_writes_everything;

/* One output of one input. */
struct job {
	struct replay *replay;
	struct replay *base; /* or NULL */
	struct output output;
	struct dice dice;
};

static const char *function_name(const struct profile *profile, uint32_t function)
{
	return profile_text(profile, profile->functions.data[function].name);
}

static void annotate(struct job *job)
{
	const struct profile *profile = job->output.selection->profile;
	for (uint32_t i = 0; i < MIN(profile->functions.len, ANNOTATED); i++) {
		const uint32_t function = dice_roll(&job->dice, profile->functions.len);
		error_discard(annotation_text_write(&job->output, function_name(profile, function),
						    i % 2));
	}
}

/* Whatever was read must pack into an intact file with as many samples. */
static void pack(struct job *job)
{
	const struct selection *selection = job->output.selection;
	if (selection->profile->lists_branches)
		return;
	struct pack_options options = { dice_roll(&job->dice, REDACT_ALL + 1) };
	options.with_source = !options.redactions || dice_roll(&job->dice, 2);
	if (dice_roll(&job->dice, 2))
		options.thrift = thrift_at(dice_roll(&job->dice, thrift_step_count()));
	AUTO_BYTE_STORE struct byte_store packed = { .fd = memfd_create("packed", 0) };
	struct pack_result result;
	if (pack_write(selection, job->output.catalog, &options, packed.fd, &result))
		abort();
	packed.size = (uint64_t)lseek(packed.fd, 0, SEEK_END);
	bool intact = false;
	AUTO_INPUT_FILE struct input_file file;
	if (input_file_borrow(&file, "packed", &packed) ||
	    verify_file(&file, NULL, &job->output.text, &intact) || !intact ||
	    result.samples != selection->selected.samples)
		abort();
}

static void add_lines(void *context)
{
	struct job *job = context;
	replay_add_lines(job->replay);
	if (job->base)
		replay_add_lines(job->base);
}

static void put_info(struct buffer *out, struct selection *selection)
{
	struct output output = { .file = fopen("/dev/null", "we"), .selection = selection };
	info_text_write(&output);
	buffer_put(out, output.text.data, output.text.len);
	buffer_deinit(&output.text);
	fclose(output.file);
}

static void browse(struct job *job)
{
	const struct output *output = &job->output;
	const struct browser_options options = {
		.profile = output->selection->profile,
		.catalog = output->catalog,
		.base = output->base,
		.filter = &output->selection->filter,
		.keys = output->options.keys,
		.order = output->options.order,
		.direction = output->options.graph == GRAPH_CALLER ? CALLS_DOWN : CALLS_UP,
		.show_counts = output->options.show_samples,
		.annotation = output->options.annotation,
		.measures = output->options.measures,
		.add_lines = add_lines,
		.put_info = put_info,
		.context = job,
	};
	fuzz_browse(&options, &job->dice);
}

enum {
	ALL_EVENTS = 1,
	WITH_BASE = 2,
	ADDS_LINES = 4, /* by itself, when it needs them */
	OF_WAITS = 8,
};

/* Those that add lines come first, while the profile has none. */
static const struct task {
	unsigned rarity; /* one input in so many gets it; the slow ones are rarer */
	unsigned flags;
	view_fn *write;
	void (*run)(struct job *job);
} tasks[] = {
	{ 24, ADDS_LINES, .run = browse },
	{ 48, ADDS_LINES | WITH_BASE, .run = browse },
	{ 2, 0, .run = annotate },
	{ 8, ALL_EVENTS, .run = pack },
	{ 3, 0, table_text_write },
	{ 8, 0, table_json_write },
	{ 8, 0, table_csv_write },
	{ 16, WITH_BASE, diff_text_write },
	{ 32, WITH_BASE, diff_json_write },
	{ 32, WITH_BASE, diff_csv_write },
	{ 8, ALL_EVENTS, script_text_write },
	{ 8, ALL_EVENTS, script_json_write },
	{ 8, ALL_EVENTS, info_text_write },
	{ 8, ALL_EVENTS, info_json_write },
	{ 4, OF_WAITS, waits_text_write },
	{ 8, OF_WAITS, waits_json_write },
	{ 8, ALL_EVENTS, processes_text_write },
	{ 8, ALL_EVENTS, processes_json_write },
	{ 8, 0, folded_write },
	{ 32, WITH_BASE, folded_write },
	{ 12, 0, svg_write },
	{ 32, WITH_BASE, svg_write },
	{ 12, 0, html_write },
	{ 32, WITH_BASE, html_write },
	{ 8, 0, summary_text_write },
	{ 12, 0, pprof_write },
	{ 8, 0, firefox_write },
	{ 8, ALL_EVENTS, perfetto_write },
};

static struct view_options choose_options(struct dice *dice)
{
	static const char *const keys[] = { SORT_KEYS_DEFAULT, "sym", "comm,pid,tid,cpu",
					    "srcline,sym", "cgroup,host,srcfile" };
	struct view_options options = { sort_keys_of(DICE_PICK(dice, keys)) };
	options.graph = dice_roll(dice, GRAPH_CALLER + 1);
	const uint32_t bits = dice_roll(dice, 1 << 9);
	options.order = bits & 1 ? COST_TOTAL : COST_SELF;
	options.graph_limit = bits & 2 ? -1 : 0;
	options.show_samples = options.show_period = bits & 4;
	options.each_event = bits & 8;
	options.color = bits & 16;
	options.utf8 = bits & 32;
	options.annotation.syntax = bits & 64 ? SYNTAX_INTEL : SYNTAX_ATT;
	options.annotation.no_source = bits & 128 && bits & 256;
	return options;
}

static struct selection *choose_samples(struct replay *replay, unsigned flags, struct dice *dice)
{
	const struct profile *profile = replay_profile(replay);
	struct filter filter = { .all_events = flags & ALL_EVENTS };
	filter.event = dice_roll(dice, MAX(profile->events.len, 1));
	const enum weight_kind weights[] = { WEIGHT_PERIOD, WEIGHT_SAMPLES, WEIGHT_LATENCY,
					     WEIGHT_WALL };
	filter.weight = weights[dice_roll(dice, flags & ALL_EVENTS ? 2 : ARRAY_SIZE(weights))];
	if (flags & OF_WAITS && profile_find_event(profile, UNIT_OFF_CPU_NS) != NO_ID)
		filter = (struct filter){ .event = profile_find_event(profile, UNIT_OFF_CPU_NS) };
	if (!dice_roll(dice, 4)) {
		filter.space = dice_roll(dice, SPACE_USER + 1);
		filter.no_idle = dice_roll(dice, 2);
		filter.from_ns = dice_roll(dice, 4);
		filter.to_ns = dice_roll(dice, 2) ? filter.from_ns + 4 : 0;
	}
	return selection_create(profile, &filter);
}

/* NULL unless the input is a profile of a useful size. */
static struct replay *load(const uint8_t *data, size_t size)
{
	static const struct replay_options options = { .catalog.no_debuginfod = true,
						       .derives_waits = true };
	struct replay *replay = replay_create(&options);
	const bool failed = error_discard(replay_add_memory(replay, "input", data, size));
	const struct profile *profile = replay_profile(replay);
	if (failed || profile->samples.len + profile->stacks.len >= MAX_ITEMS)
		replay_destroy(TAKE(replay));
	return replay;
}

static const char *choose_field(const struct profile *profile, struct dice *dice)
{
	const field_vec *fields =
		&profile->schemas.data[dice_roll(dice, profile->schemas.len)].fields;
	return fields->len ? fields->data[dice_roll(dice, fields->len)].name : "none";
}

/* The command line would refuse some of these, but the TUI can switch to an event that they do not
 * suit. */
static void use_fields(struct job *job, struct arena *arena)
{
	struct output *output = &job->output;
	const struct profile *profile = output->selection->profile;
	output->options.measures.group = output->options.annotation.group =
		!dice_roll(&job->dice, 3);
	if (!profile->schemas.len)
		return;
	AUTO_FREE char *text = xasprintf("%s,sym", choose_field(profile, &job->dice));
	struct sort_keys keys;
	if (dice_roll(&job->dice, 2) && !error_discard(sort_keys_parse(text, arena, &keys)))
		output->options.keys = keys;
	if (dice_roll(&job->dice, 2))
		output->options.measures.stats_field = choose_field(profile, &job->dice);
	output->options.measures.histograms = dice_roll(&job->dice, 2);
	struct filter filter = output->selection->filter;
	filter.weight = WEIGHT_FIELD;
	filter.weight_field = choose_field(profile, &job->dice);
	if (!dice_roll(&job->dice, 3))
		selection_refilter(output->selection, &filter);
}

static void run_task(const struct task *task, struct job *job)
{
	struct output *output = &job->output;
	*output = (struct output){ .file = fopen("/dev/null", "we"),
				   .options = choose_options(&job->dice),
				   .catalog = replay_catalog(job->replay) };
	if (!(task->flags & ADDS_LINES))
		add_lines(job);
	output->selection = choose_samples(job->replay, task->flags, &job->dice);
	if (job->base)
		output->base = choose_samples(job->base, task->flags, &job->dice);
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	use_fields(job, &arena);
	if (task->write)
		task->write(output);
	else
		task->run(job);
	selection_destroy(output->selection);
	selection_destroy(output->base);
	buffer_deinit(&output->text);
	fclose(output->file);
}

static void run_tasks(struct replay *replay, const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		struct job job = { replay, .dice = { hashmap_hash_bytes(data, size, i) } };
		if (dice_roll(&job.dice, tasks[i].rarity) && !fuzz_writes_everything)
			continue;
		/* The base is the same file, whole or cut short. */
		if (tasks[i].flags & WITH_BASE &&
		    !(job.base = load(data, size - size / 8 * dice_roll(&job.dice, 3))))
			continue;
		run_task(&tasks[i], &job);
		if (job.base)
			replay_destroy(job.base);
	}
}

void fuzz_replay(const uint8_t *data, size_t size)
{
	struct replay *replay = load(data, size);
	if (replay) {
		run_tasks(replay, data, size);
		const size_t branches = replay_profile(replay)->branches.len;
		if (branches && branches < MAX_ITEMS) {
			replay_list_branches(replay);
			run_tasks(replay, data, size);
		}
		replay_destroy(replay);
	}

	const struct byte_store store = byte_store_from_memory(data, size);
	AUTO_INPUT_FILE struct input_file file;
	if (error_discard(input_file_borrow(&file, "input", &store)))
		return;
	struct dice dice = { hashmap_hash_bytes(data, size, ARRAY_SIZE(tasks)) };
	const bool verifies = dice_roll(&dice, 2);
	AUTO_BUFFER struct buffer text = { 0 };
	bool intact;
	if (verifies || fuzz_writes_everything)
		error_discard(verify_file(&file, NULL, &text, &intact));
	AUTO_AUDIT struct audit audit = { 0 };
	if ((!verifies || fuzz_writes_everything) &&
	    !error_discard(audit_file(&file, NULL, &audit))) {
		audit_put_text(&text, "input", &audit);
		audit_put_json(&text, "input", &audit);
	}
}
