#include "report/replay/replay.h"

#include "format/layout.h"
#include "libcommon/base/facts.h"
#include "report/model/names.h"
#include "report/replay/branch_rows.h"
#include "report/replay/krec_file.h"
#include "report/replay/perf_file.h"
#include "report/replay/perf_header.h"
#include "report/symbols/demangle.h"

enum {
	MAX_WARNINGS = 4096
};

#define MAX_INLINED_TEXT (64 * MIB) /* in one stack */

struct replay {
	struct replay_options options;
	struct profile *profile;
	struct catalog *catalog;
	struct known_code known;
	size_t frames_with_lines;
	size_t warnings_noted;
	struct hashmap shown_by_raw_name;
};

struct replay *replay_create(const struct replay_options *options)
{
	struct replay *replay = xcalloc(1, sizeof(*replay));
	replay->options = *options;
	replay->known.is_shared = options->merges;
	replay->profile = profile_create();
	replay->catalog = catalog_create(&replay->options.catalog);
	return replay;
}

void replay_destroy(struct replay *replay)
{
	if (!replay)
		return;
	known_code_deinit(&replay->known);
	catalog_destroy(replay->catalog);
	profile_destroy(replay->profile);
	hashmap_deinit(&replay->shown_by_raw_name);
	free(replay);
}

/* `reader` is NULL for a perf.data. */
static struct error *build(struct replay *replay, const struct input_part *part,
			   struct reader *reader, const char *folder, uint64_t *excess)
{
	const struct byte_store *store = &part->store;
	struct builder builder;
	builder_init(&builder, replay->profile, replay->catalog, &replay->known, &replay->options,
		     part->name, store->size);
	builder.budget.allowance = layout_readers_allowance(part->paid_size);
	budget_charge(&builder.budget, COST_INHERITED, *excess);
	struct error *error = reader ? krec_file_replay(&builder, reader)
				     : perf_file_replay(&builder, store, folder);
	if (reader && replay->options.kallsyms)
		builder_add_note(&builder, NOTE_DEBUG_FILE, NO_ID,
				 "--kallsyms is only for a perf.data, and is not used",
				 "for kernel names that the recording lacks, give --vmlinux");
	if (part->fault) {
		AUTO_FREE char *what = xasprintf("its wrapper is damaged: %s", part->fault);
		builder_add_damage(&builder, what, false, "copy the file again");
		builder_input(&builder)->damaged_chunks += builder_input(&builder)->finished;
	}
	struct error *too_large = builder_commit(&builder);
	*excess = builder.budget.spent -
		  MIN(builder.budget.spent, ALLOWANCE_PER_BYTE * part->paid_size);
	builder_offer_objects(&builder);
	builder_deinit(&builder);
	progress_clear(replay->options.catalog.progress);
	if (error)
		error_destroy(too_large);
	return error ?: too_large;
}

static struct error *add_part(struct replay *replay, const struct input_part *part,
			      const char *folder, uint64_t *excess)
{
	AUTO_READER struct reader *reader = NULL;
	struct error *error =
		perf_header_matches(&part->store) ? NULL : reader_open(&part->store, &reader);
	return error ?: build(replay, part, reader, folder, excess);
}

struct error *replay_add_reader(struct replay *replay, const char *name, struct reader *reader)
{
	const uint64_t size = reader_summary(reader)->size;
	const struct input_part part = { (char *)name, { .fd = -1, .size = size }, size, NULL };
	return build(replay, &part, reader, NULL, &(uint64_t){ 0 });
}

struct error *replay_add_parts(struct replay *replay, const struct input_part *parts, size_t count,
			       const char *folder)
{
	/* The part of the limit that does not grow with the size is granted once for a file. */
	uint64_t excess = 0;
	replay->known.is_shared |= count > 1;
	for (size_t i = 0; i < count; i++) {
		struct error *error = add_part(replay, &parts[i], folder, &excess);
		if (error)
			return error_prefix(error, "%s", parts[i].name);
	}
	return NULL;
}

struct error *replay_add_file(struct replay *replay, const char *path)
{
	AUTO_INPUT_FILE struct input_file file;
	return input_file_open(&file, path)
		       ?: replay_add_parts(replay, file.parts.data, file.parts.len, file.folder);
}

struct error *replay_add_memory(struct replay *replay, const char *name, const void *bytes,
				size_t size)
{
	const struct byte_store store = byte_store_from_memory(bytes, size);
	AUTO_INPUT_FILE struct input_file file;
	return input_file_borrow(&file, name, &store)
		       ?: replay_add_parts(replay, file.parts.data, file.parts.len, NULL);
}

void replay_end_files(struct replay *replay)
{
	known_code_deinit(&replay->known);
}

void replay_list_branches(struct replay *replay)
{
	branch_rows_make(replay->profile);
}

void replay_cut_stacks(struct replay *replay, uint32_t depth)
{
	profile_cut_stacks(replay->profile, depth);
}

static str_id shown_name(struct replay *replay, const char *raw_name)
{
	struct strpool *strings = &replay->profile->strings;
	const str_id raw = strpool_add(strings, raw_name);
	str_id shown = replay->options.no_demangle || !raw
			       ? raw
			       : hashmap_get(&replay->shown_by_raw_name, raw);
	if (shown == NO_ID) {
		AUTO_BUFFER struct buffer text = { 0 };
		demangle_put(&text, raw_name);
		shown = strpool_add(strings, buffer_text(&text));
		hashmap_put(&replay->shown_by_raw_name, raw, shown);
	}
	return shown;
}

static void add_frame_lines(struct replay *replay, struct profile_frame *frame, size_t max_lines)
{
	struct profile *profile = replay->profile;
	const struct profile_function *function = &profile->functions.data[frame->function];
	if (object_traits[profile->objects.data[function->object].kind].is_runtime)
		return;
	const struct source_line *chain;
	const size_t depth = image_find_lines(catalog_image(replay->catalog, function->object),
					      frame->addr - frame->is_return, &chain);
	frame->first_line = (uint32_t)profile->lines.len;
	frame->line_count = (uint16_t)MIN(depth, max_lines);
	for (size_t i = depth - frame->line_count; i < depth; i++) {
		const struct profile_line line = {
			.function = i + 1 == depth ? function->name
						   : shown_name(replay, chain[i].function),
			.file = strpool_add(&profile->strings, chain[i].file),
			.line = chain[i].line,
		};
		vec_push(&profile->lines, line);
	}
}

/* Views hold a node for each level of each stack, and the text of one whole stack. */
static bool inlines_fit(const struct profile *profile, uint64_t allowance)
{
	AUTO_FREE uint64_t *frame_bytes = xcalloc(profile->frames.len, sizeof(*frame_bytes));
	for (uint32_t frame = 0; frame < profile->frames.len; frame++) {
		for (uint32_t level = 1; level < frame_levels(profile, frame); level++) {
			const struct profile_line *line = frame_line(profile, frame, level);
			frame_bytes[frame] += strlen(profile_text(profile, line->function)) +
					      strlen(profile_text(profile, line->file));
		}
	}
	AUTO_FREE uint32_t *stack_bytes = xcalloc(profile->stacks.len, sizeof(*stack_bytes));
	uint64_t levels = 0;
	for (size_t i = STACK_END_COUNT; i < profile->stacks.len; i++) {
		const struct profile_stack *node = &profile->stacks.data[i];
		const uint64_t bytes = stack_bytes[node->parent] + frame_bytes[node->frame];
		levels += frame_levels(profile, node->frame) - 1;
		if (bytes > MAX_INLINED_TEXT || levels > allowance / 64)
			return false;
		stack_bytes[i] = (uint32_t)bytes;
	}
	return true;
}

static void drop_inlines(struct profile *profile)
{
	vec_for_each(frame, &profile->frames) {
		if (frame->line_count > 1) {
			frame->first_line += frame->line_count - 1U;
			frame->line_count = 1;
		}
	}
	profile_add_note(profile, 0, NOTE_DEBUG_FILE, NO_ID,
			 "inlined functions are left out: they expand beyond the limit",
			 "--no-inline does the same without this note");
}

void replay_add_lines(struct replay *replay)
{
	struct profile *profile = replay->profile;
	struct progress *progress = replay->options.catalog.progress;
	/* One record of lines can cover every frame, so this too must stay in proportion. */
	uint64_t file_sizes = 0;
	vec_for_each(input, &profile->inputs)
		file_sizes += input->file_size;
	const uint64_t max_lines = MIN(layout_allowance(file_sizes) / 32, NO_ID / 2);
	for (size_t i = replay->frames_with_lines; i < profile->frames.len; i++) {
		if (i % 64 == 0)
			progress_update(progress, "finding source lines: %zu%%",
					100 * i / profile->frames.len);
		const bool flat = replay->options.no_inline || profile->lines.len > max_lines;
		add_frame_lines(replay, &profile->frames.data[i], flat ? 1 : LIMIT_INLINE_DEPTH);
	}
	if (replay->frames_with_lines < profile->frames.len &&
	    !inlines_fit(profile, layout_allowance(file_sizes)))
		drop_inlines(profile);
	replay->frames_with_lines = profile->frames.len;
	progress_clear(progress);
}

const struct profile *replay_profile(struct replay *replay)
{
	struct profile *profile = replay->profile;
	size_t count;
	const struct catalog_warning *warnings = catalog_warnings(replay->catalog, &count);
	for (; profile->inputs.len && replay->warnings_noted < MIN(count, (size_t)MAX_WARNINGS);
	     replay->warnings_noted++) {
		const struct catalog_warning *warning = &warnings[replay->warnings_noted];
		const uint32_t input =
			warning->image == NO_ID ? 0 : profile->objects.data[warning->image].input;
		profile_add_note(profile, input, NOTE_DEBUG_FILE, warning->image, warning->cause,
				 warning->remedy);
	}
	return profile;
}

struct catalog *replay_catalog(struct replay *replay)
{
	return replay->catalog;
}
