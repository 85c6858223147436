#include "report/cli/invocation.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "report/cli/warnings.h"
#include "report/model/diff_match.h"
#include "report/model/summary.h"
#include "report/model/time_range.h"
#include "report/model/wall_clock.h"
#include "report/replay/wrapper.h"

#include <errno.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	BYTES_FOR_A_ROW = 100
};

void invocation_init(struct invocation *invocation, const struct request *request)
{
	*invocation = (struct invocation){ .request = request, .replay_options = request->replay };
	progress_init(&invocation->progress, !request->quiet);
	invocation->replay_options.catalog.progress = &invocation->progress;
}

/* The first that has samples and suits the command line; else the first with samples, or 0. */
static uint32_t default_event(const struct request *request, const struct profile *profile)
{
	if (profile->events.len < 2)
		return 0;
	AUTO_FREE bool *has_samples = profile_events_with_samples(profile);
	uint32_t first = NO_ID;
	for (uint32_t event = 0; event < profile->events.len; event++) {
		if (has_samples[event] &&
		    !error_discard(
			    output_check_fields(&request->view, &request->filter, profile, event)))
			return event;
		first = has_samples[event] ? MIN(first, event) : first;
	}
	/* A program that only waited still has its wall-clock time. */
	if (request->filter.weight == WEIGHT_WALL && wall_clock_cpu_event(profile) != NO_ID)
		return wall_clock_cpu_event(profile);
	return first == NO_ID ? 0 : first;
}

static struct error *check_fields(const struct request *request, const struct profile *profile,
				  const struct filter *filter)
{
	const bool is_chosen =
		request->event || request->starts_at_waits || profile->events.len == 1;
	struct error *error =
		is_chosen ? NULL : output_check_fields(&request->view, filter, profile, NO_ID);
	if (error || (filter->all_events && !is_chosen))
		return error;
	error = output_check_fields(&request->view, filter, profile, filter->event);
	return error && !is_chosen
		       ? error_prefix(error, "no event with samples has all of these fields")
		       : error;
}

static struct error *choose_event(const struct invocation *invocation,
				  const struct profile *profile, struct filter *filter)
{
	filter->event = default_event(invocation->request, profile);
	if (invocation->request->starts_at_waits) {
		filter->event = profile_find_event(profile, UNIT_OFF_CPU_NS);
		return filter->event != NO_ID
			       ? NULL
			       : error_format("no waits were recorded; record with krec --off-cpu, "
					      "or perf sched record");
	}
	if (invocation->request->event)
		return filter_set_event(filter, profile, invocation->request->event);
	const struct selection *other = invocation->main.selection;
	if (!other || !profile->events.len ||
	    !error_discard(filter_set_event(filter, profile, output_event_name(other))))
		return NULL;
	text_diagnose("warning: the base has no event %s; comparing with its %s",
		      output_event_name(other),
		      profile_text(profile, profile->events.data[filter->event].name));
	return NULL;
}

/* Says so if the path of an option is not a readable folder, or file. */
static bool check_place(const struct invocation *invocation, const char *option, const char *path,
			bool wants_folder)
{
	struct stat status;
	int errnum = stat(path, &status) != 0 ? errno : 0;
	if (!errnum && S_ISDIR(status.st_mode) != wants_folder)
		errnum = wants_folder ? ENOTDIR : EISDIR;
	if (!errnum && access(path, wants_folder ? X_OK : R_OK) != 0)
		errnum = errno;
	if (errnum && !invocation->request->quiet)
		text_diagnose("warning: %s %s: %s", option, path, strerror(errnum));
	return !errnum;
}

/* A mistyped path would otherwise look like a missing debug file. */
static void check_places(struct invocation *invocation)
{
	struct catalog_options *options = &invocation->replay_options.catalog;
	if (options->vmlinux && !check_place(invocation, "--vmlinux", options->vmlinux, false))
		options->vmlinux = NULL;
	if (options->symfs)
		check_place(invocation, "--symfs", options->symfs, true);
	vec_for_each(folder, &invocation->request->debug_dirs)
		check_place(invocation, "--debug-dir", *folder, true);
	vec_for_each(folder, &invocation->request->source_dirs)
		check_place(invocation, "--source-dir", *folder, true);
}

static struct error *check_path(const struct invocation *invocation, const char *path)
{
	const struct request *request = invocation->request;
	if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
		return error_format(
			"standard input is a terminal; pipe a recording in, or name a file");
	if (request->file_is_default && path == request->files.data[0] && access(path, F_OK) != 0)
		return error_format("there is no %s here; %s", path,
				    access("perf.data", F_OK) == 0
					    ? "to read perf's file, run: krep perf.data"
					    : "name a file, or record one with krec");
	return NULL;
}

/* What --max-size has given up must not pass for an answer. */
static struct error *check_fitted(const struct request *request, const struct profile *profile,
				  const struct filter *filter)
{
	for (uint32_t i = 0; i < profile->inputs.len; i++) {
		const struct profile_input *input = &profile->inputs.data[i];
		uint64_t step_ns, from_ns, to_ns;
		if (!parse_u64(profile_fact(profile, i, FACT_TIME_STEP_NS) ?: "", &step_ns) ||
		    !step_ns)
			continue;
		filter_time_range(filter, input, &from_ns, &to_ns);
		const bool is_off_step =
			(from_ns > input->start_ns && (from_ns - input->start_ns) % step_ns) ||
			(to_ns < input->end_ns && (to_ns - input->start_ns) % step_ns);
		if (is_off_step || filter->weight == WEIGHT_LATENCY)
			return error_format("--max-size has rounded its times to %s, which is too "
					    "coarse for %s; use %sthe original recording",
					    text_duration(step_ns).text,
					    is_off_step ? "that --time" : "--latency",
					    is_off_step ? "multiples of that, or " : "");
	}
	const bool compares_stacks =
		request->base && (request->view.order == COST_TOTAL || request->exporter);
	for (size_t i = STACK_END_COUNT; compares_stacks && i < profile->stacks.len; i++)
		if (profile->stacks.data[i].end == END_PACKED)
			return error_format("--max-size has cut its stacks, so only functions' own "
					    "costs can be "
					    "compared; leave out --children and --export, or use "
					    "the original recording");
	return NULL;
}

static struct error *check_rows(const struct request *request, const struct selection *selection)
{
	uint64_t file_sizes = 0;
	vec_for_each(input, &selection->profile->inputs)
		file_sizes += input->file_size;
	const uint64_t max_rows = layout_readers_allowance(file_sizes) / BYTES_FOR_A_ROW;
	const bool has_only_self = request->mode == MODE_REPORT && request->format == FORMAT_TEXT &&
				   request->view.order == COST_SELF;
	if (table_would_fit(selection, &request->view.keys, !has_only_self, max_rows))
		return NULL;
	return error_format("refused: these keys could give more rows than the limit of %s; sort "
			    "by fewer, or filter",
			    text_count(max_rows).text);
}

/* Applies the filters to what the replay holds. `name` is for messages. */
static struct error *select_samples(struct invocation *invocation, struct loaded *loaded,
				    const char *name, unsigned flags)
{
	const struct request *request = invocation->request;
	const struct profile *profile = replay_profile(loaded->replay);
	replay_end_files(loaded->replay);
	if (request->lists_branches && !profile->branches.len)
		return error_format(
			"%s has no branch stacks; record with -b, on a CPU that has them", name);
	if (request->lists_branches)
		replay_list_branches(loaded->replay);
	if (request->max_stack)
		replay_cut_stacks(loaded->replay, request->max_stack);
	struct filter filter = request->filter;
	filter.all_events = flags & LOAD_ALL_EVENTS && !request->event;
	struct error *error = choose_event(invocation, profile, &filter);
	if (error)
		return error_prefix(error, "%s", name);
	error = request->time ? time_range_apply(request->time, profile, &filter) : NULL;
	if (error)
		return error_prefix(error, "%s: --time", name);
	error = check_fitted(request, profile, &filter);
	if (error)
		return error_prefix(error, "%s", name);
	error = check_fields(request, profile, &filter);
	invocation->is_misused = error;
	if (error)
		return error;
	const bool is_wait =
		profile->events.len && profile->events.data[filter.event].unit == UNIT_OFF_CPU_NS;
	if (request->exporter && request->exporter->counts_samples && !request->weight_given &&
	    !is_wait)
		filter.weight = WEIGHT_SAMPLES;
	const bool wants_inlines = !request->replay.no_inline &&
				   (filter.focus.len || filter.ignore.len ||
				    (flags & LOAD_INLINES && (!(flags & LOAD_ONLY_FOR_STACKS) ||
							      summary_has_call_graphs(profile))));
	if (flags & LOAD_LINES || wants_inlines)
		replay_add_lines(loaded->replay);
	loaded->selection = selection_create(profile, &filter);
	error = check_rows(request, loaded->selection);
	if (error)
		return error_prefix(error, "%s", name);
	/* The symbol may be that of an inlined function, which the warning then says. */
	if (filter.symbols.len && !loaded->selection->selected.samples &&
	    !selection_has_only_callers(loaded->selection) && !request->quiet)
		replay_add_lines(loaded->replay);
	progress_clear(&invocation->progress);
	if (!(flags & LOAD_SILENTLY))
		warnings_show(invocation, loaded);
	return NULL;
}

void invocation_unload(const struct invocation *invocation, struct loaded *loaded)
{
	if (loaded->notes_shown.len)
		warnings_show_notes(invocation, loaded);
	vec_deinit(&loaded->notes_shown);
	selection_destroy(loaded->selection);
	if (loaded->replay)
		replay_destroy(loaded->replay);
	*loaded = (struct loaded){ 0 };
}

/* A key or a weight that can only be a field is bad usage where there is no recording to have it.
 */
static struct error *add_misuse(struct invocation *invocation, struct error *error)
{
	const struct request *request = invocation->request;
	struct profile *empty = profile_create();
	const struct view_options view = { .keys = request->view.keys };
	const struct filter filter = { .weight = request->filter.weight == WEIGHT_FIELD
							 ? WEIGHT_FIELD
							 : WEIGHT_PERIOD,
				       .weight_field = request->filter.weight_field };
	struct error *misuse = output_check_fields(&view, &filter, empty, NO_ID);
	profile_destroy(empty);
	if (!misuse)
		return error;
	invocation->is_misused = true;
	misuse = error_prefix(misuse, "%s. And without a recording's fields", error->message);
	error_destroy(error);
	return misuse;
}

static struct error *load(struct invocation *invocation, struct loaded *loaded,
			  const path_vec *files, unsigned flags)
{
	const char *const *paths = files->data;
	const size_t count = files->len;
	invocation->replay_options.merges = count > 1;
	loaded->replay = replay_create(&invocation->replay_options);
	struct error *error = NULL;
	for (size_t i = 0; i < count && !error; i++)
		error = check_path(invocation, paths[i])
				?: replay_add_file(loaded->replay, paths[i]);
	return error ? add_misuse(invocation, error)
		     : select_samples(invocation, loaded, paths[0], flags);
}

struct error *invocation_open_input(struct invocation *invocation, size_t index,
				    struct input_file *file)
{
	const char *path = invocation->request->files.data[index];
	*file = INPUT_FILE_NONE;
	if (!invocation->main.replay)
		check_places(invocation);
	return check_path(invocation, path) ?: input_file_open(file, path);
}

struct error *invocation_load_part(struct invocation *invocation, const struct input_file *file,
				   size_t index, unsigned flags)
{
	const struct input_part *part = &file->parts.data[index];
	invocation_unload(invocation, &invocation->main);
	invocation->main.replay = replay_create(&invocation->replay_options);
	return replay_add_parts(invocation->main.replay, part, 1, file->folder)
		       ?: select_samples(invocation, &invocation->main, part->name, flags);
}

struct error *invocation_load_reader(struct invocation *invocation, const char *name,
				     struct reader *reader, unsigned flags)
{
	const struct request *request = invocation->request;
	invocation->replay_options.last_ns = request->window_ns;
	invocation->main.replay = replay_create(&invocation->replay_options);
	struct error *error = replay_add_reader(invocation->main.replay, name, reader)
				      ?: select_samples(invocation, &invocation->main, name, flags);
	if (error || !request->base || invocation->base.replay)
		return error;
	invocation->replay_options.last_ns = 0;
	return load(invocation, &invocation->base, &request->base_files, flags);
}

struct error *invocation_load(struct invocation *invocation, unsigned flags)
{
	const struct request *request = invocation->request;
	invocation->replay_options.no_code = flags & (LOAD_NO_CODE | LOAD_ONLY_NAMES);
	invocation->replay_options.no_addresses =
		flags & LOAD_ONLY_NAMES && !request->lists_branches;
	check_places(invocation);
	if (!request->base)
		return load(invocation, &invocation->main, &request->files, flags);
	struct error *error =
		load(invocation, &invocation->main, &request->files, flags | LOAD_SILENTLY)
			?: load(invocation, &invocation->base, &request->base_files,
				flags | LOAD_SILENTLY);
	if (error)
		return error;
	struct selection *const sides[DIFF_SIDES] = { invocation->base.selection,
						      invocation->main.selection };
	diff_match_widen(sides, DIFF_BASE);
	diff_match_widen(sides, DIFF_NEW);
	if (!(flags & LOAD_SILENTLY)) {
		warnings_show(invocation, &invocation->main);
		warnings_show(invocation, &invocation->base);
		warnings_show_stand_ins(sides[DIFF_BASE]->profile, sides[DIFF_NEW]->profile);
	}
	return NULL;
}

static bool same_file(const char *path, const struct stat *file)
{
	struct stat other;
	return path && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
	       other.st_ino == file->st_ino;
}

bool invocation_is_input(const struct invocation *invocation, const char *path)
{
	const struct request *request = invocation->request;
	struct stat file;
	if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
		return false;
	vec_for_each(input, &request->files)
		if (same_file(strcmp(*input, "-") == 0 ? "/dev/stdin" : *input, &file))
			return true;
	vec_for_each(input, &request->base_files)
		if (same_file(*input, &file))
			return true;
	return false;
}

bool invocation_allows_color(const struct invocation *invocation)
{
	const char *no_color = getenv("NO_COLOR") ?: "";
	return invocation->request->color == COLOR_ALWAYS ||
	       (invocation->request->color == COLOR_AUTO && !*no_color && !text_terminal_is_dumb());
}

/* 0 if nothing says. */
static uint32_t find_width(bool on_terminal)
{
	uint64_t columns;
	struct winsize size;
	if (parse_u64(getenv("COLUMNS") ?: "", &columns) && columns <= UINT16_MAX)
		return (uint32_t)columns;
	return on_terminal && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) ? size.ws_col : 0;
}

static bool promises_compression_in_vain(const struct request *request)
{
	const bool is_gzipped = request->exporter && strcmp(request->exporter->name, "pprof") == 0;
	return wrapper_has_name(request->output_path) && !is_gzipped;
}

struct error *invocation_open_output(struct invocation *invocation)
{
	const struct request *request = invocation->request;
	const char *path = request->output_path;
	if (path && invocation_is_input(invocation, path))
		return error_format("%s is an input; name another file for -o", path);
	const bool on_terminal = !path && isatty(STDOUT_FILENO);
	if (on_terminal && request->exporter && request->exporter->is_binary)
		return error_format("%s is a binary format; name a file with -o",
				    request->exporter->name);
	FILE *file = path ? fopen(path, "we") : stdout;
	if (!file)
		return error_errno(errno, "cannot write %s", path);
	if (path && !request->quiet && promises_compression_in_vain(request))
		text_diagnose("warning: %s is not compressed, whatever its name; only --pack "
			      "compresses by name, so give a plain one and compress that file",
			      path);
	invocation->output = (struct output){
		.file = file,
		.options = request->view,
		.selection = invocation->main.selection,
		.base = invocation->base.selection,
		.catalog = invocation->main.replay ? replay_catalog(invocation->main.replay) : NULL
	};
	invocation->output.options.color = (on_terminal || request->color == COLOR_ALWAYS) &&
					   invocation_allows_color(invocation);
	invocation->output.options.width = find_width(on_terminal);
	invocation->output.options.utf8 = on_terminal && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	progress_clear(&invocation->progress);
	if (on_terminal && !request->no_pager && request->mode != MODE_VERSION &&
	    request->mode != MODE_HELP) {
		invocation->progress.enabled = false;
		pager_start(&invocation->pager);
	}
	return NULL;
}

static struct error *close_output(struct invocation *invocation)
{
	struct output *output = &invocation->output;
	if (!output->file)
		return NULL;
	output_flush(output);
	int errnum = output->errnum;
	if ((fflush(output->file) != 0 || ferror(output->file)) && !errnum)
		errnum = errno ?: EIO;
	if (output->file != stdout && fclose(output->file) != 0 && !errnum)
		errnum = errno;
	buffer_deinit(&output->text);
	pager_finish(&invocation->pager);
	if (!errnum || errnum == EPIPE)
		return NULL;
	return error_errno(errnum, "cannot write %s",
			   invocation->request->output_path ?: "standard output");
}

struct error *invocation_finish(struct invocation *invocation)
{
	progress_clear(&invocation->progress);
	struct error *error = close_output(invocation);
	invocation_unload(invocation, &invocation->main);
	invocation_unload(invocation, &invocation->base);
	return error;
}
