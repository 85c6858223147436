#include "report/cli/request.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/sched/waits.h"
#include "report/cli/modes.h"
#include "report/cli/options.h"
#include "report/cli/perf_habits.h"
#include "report/model/time_range.h"
#include "report/model/where.h"
#include "report/replay/branch_rows.h"

#include <unistd.h>

#define DEFAULT_FILE "profile.krec"

struct parse {
	struct request *request;
	bool seen[OPT_COUNT];
	bool graph_given;
	enum option_id command; /* that a first word such as "script" stands for, or OPT_COUNT */
	name_list columns;	/* the values of -F */
};

/* Splits at commas outside brackets, since C++ names have commas of their own. */
static struct error *add_names(struct request *request, name_list *list, const char *text)
{
	for (;; text++) {
		size_t len = 0;
		for (size_t depth = 0; text[len] && (depth || text[len] != ','); len++) {
			if (strchr("<(", text[len]) && strpbrk(text + len, ">)"))
				depth++;
			else if (strchr(">)", text[len]) && depth)
				depth--;
		}
		if (!len)
			return error_format("a name is empty");
		vec_push(list, arena_copy(&request->arena, text, len));
		text += len;
		if (!*text)
			return NULL;
	}
}

static struct error *add_redactions(struct request *request, const char *value)
{
	AUTO_VEC name_list words = { 0 };
	struct error *error = add_names(request, &words, value);
	vec_for_each(word, &words)
		error = error ?: redact_parse(*word, &request->redactions);
	return error;
}

static struct error *add_numbers(u32_vec *list, const char *text, uint32_t max)
{
	if (!parse_ranges(text, max, list))
		return error_format("'%s' is not a list of numbers up to %u, such as 1,4-7", text,
				    max);
	return NULL;
}

static struct error *parse_count(const char *text, uint32_t max, uint32_t *ret)
{
	uint64_t count;
	if (!parse_u64(text, &count) || !count)
		return error_format("'%s' is not a number above 0", text);
	*ret = (uint32_t)MIN(count, (uint64_t)max);
	return NULL;
}

/* A tracker's "25 MB" may mean either, so a unit is the smaller one unless it says otherwise. */
static struct error *parse_limit(const char *text, uint64_t *ret)
{
	static const char *const units[] = { "",   "b",	 "k",	"kb", "m",   "mb", "g",
					     "gb", "ki", "kib", "mi", "mib", "gi", "gib" };
	static const double sizes[] = { 1, 1e3, 1e6, 1e9, KIB, MIB, KIB * MIB };
	char *unit;
	const double number = strtod(text, &unit);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		const double bytes = number * sizes[i / 2];
		if (strcasecmp(unit + strspn(unit, " "), units[i]) == 0 && bytes >= 1 &&
		    bytes < 1e18) {
			*ret = (uint64_t)bytes;
			return NULL;
		}
	}
	return error_format("'%s' is not a size such as 500kB, 2.5MB or 1MiB", text);
}

static bool takes_next_word(int id, const char *word)
{
	(void)id;
	return perf_habits_is_graph(word);
}

static struct error *parse_exporter(struct request *request, const char *name)
{
	AUTO_VEC name_list names = { 0 };
	for (const struct exporter *exporter = exporter_table; exporter->name; exporter++)
		vec_push(&names, exporter->name);
	vec_push(&names, NULL);
	uint32_t choice;
	struct error *error = options_choose(name, names.data, &choice);
	request->exporter = &exporter_table[choice];
	return error;
}

static struct error *apply_choice(struct request *request, enum option_id id, const char *value)
{
	static const char *const syntaxes[] = {
		[SYNTAX_ATT] = "att", [SYNTAX_INTEL] = "intel", NULL
	};
	static const char *const colors[] = {
		[COLOR_AUTO] = "auto", [COLOR_ALWAYS] = "always", [COLOR_NEVER] = "never", NULL
	};
	uint32_t choice;
	struct error *error = options_choose(value, id == OPT_SYNTAX ? syntaxes : colors, &choice);
	if (id == OPT_SYNTAX)
		request->view.annotation.syntax = choice;
	else
		request->color = choice;
	return error;
}

static struct error *add_where(struct filter *filter, const char *text)
{
	AUTO_WHERE struct where where = { 0 };
	vec_push(&filter->wheres, text);
	return where_parse(text, &where);
}

/* Options whose value is kept as it is. */
static void apply_text(struct request *request, enum option_id id, const char *value)
{
	const char **const texts[OPT_COUNT] = {
		[OPT_ANNOTATE] = &request->symbol,
		[OPT_DIFF] = &request->base,
		[OPT_OUTPUT] = &request->output_path,
		[OPT_EVENT] = &request->event,
		[OPT_STATS] = &request->view.measures.stats_field,
		[OPT_VMLINUX] = &request->replay.catalog.vmlinux,
		[OPT_KALLSYMS] = &request->replay.kallsyms,
		[OPT_SYMFS] = &request->replay.catalog.symfs,
	};
	name_list *const lists[OPT_COUNT] = {
		[OPT_DEBUG_DIR] = &request->debug_dirs, [OPT_SOURCE_DIR] = &request->source_dirs
	};
	if (id == OPT_INPUT)
		input_list_files(value, &request->arena, &request->files);
	if (texts[id])
		*texts[id] = value;
	if (lists[id])
		vec_push(lists[id], value);
}

static struct error *apply_value(struct parse *parse, enum option_id id, const char *value)
{
	struct request *request = parse->request;
	struct filter *filter = &request->filter;
	name_list *const lists[OPT_COUNT] = {
		[OPT_COMMS] = &filter->comms, [OPT_CGROUPS] = &filter->cgroups,
		[OPT_FOCUS] = &filter->focus, [OPT_IGNORE] = &filter->ignore,
		[OPT_DSOS] = &filter->dsos,   [OPT_SYMBOLS] = &filter->symbols
	};
	if (id == OPT_FOCUS && *value == '!')
		return error_format("to leave stacks out, use --ignore %s", value + 1);
	if (id == OPT_IGNORE && *value == '!')
		return error_format("to keep only some stacks, use --focus %s", value + 1);
	if (lists[id])
		return add_names(request, lists[id], value);
	switch (id) {
	case OPT_EXPORT:
		return parse_exporter(request, value);
	case OPT_SORT:
		return perf_habits_parse_keys(value, &request->arena, &request->view);
	case OPT_CALL_GRAPH:
	case OPT_INVERTED:
		return perf_habits_parse_graph(id == OPT_INVERTED ? "caller" : value,
					       &request->view, &parse->graph_given);
	case OPT_FIELDS:
		vec_push(&parse->columns, value);
		return NULL;
	case OPT_MAX_ROWS:
		return parse_count(value, UINT32_MAX, &request->view.max_rows);
	case OPT_MAX_STACK:
		return parse_count(value, STACK_MAX_DEPTH, &request->max_stack);
	case OPT_MAX_SIZE:
		return parse_limit(value, &request->max_size);
	case OPT_WINDOW:
		return parse_duration(value, &request->window_ns) && request->window_ns
			       ? NULL
			       : error_format("'%s' is not a time such as 5 or 2m", value);
	case OPT_PERCENT_LIMIT:
		return options_parse_percent(value, &request->view.percent_limit);
	case OPT_WEIGHT:
		filter->weight = strcmp(value, "period") == 0	 ? WEIGHT_PERIOD
				 : strcmp(value, "samples") == 0 ? WEIGHT_SAMPLES
								 : WEIGHT_FIELD;
		filter->weight_field = value;
		return NULL;
	case OPT_WHERE:
		return add_where(filter, value);
	case OPT_SYNTAX:
	case OPT_COLOR:
		return apply_choice(request, id, value);
	case OPT_REDACT:
		return add_redactions(request, value);
	case OPT_PID:
	case OPT_TID:
		return add_numbers(id == OPT_PID ? &filter->pids : &filter->tids, value, 1 << 22);
	case OPT_CPU:
		return add_numbers(&filter->cpus, value, PROFILE_NO_CPU - 1);
	case OPT_TIME:
		request->time = value;
		return time_range_check(value);
	default:
		apply_text(request, id, value);
		return NULL;
	}
}

/* What an operand, or one of perf's letters, means in this place. */
static struct error *translate(const struct parse *parse, int *id, const char *value)
{
	if (!value)
		return NULL;
	const bool is_numbers = *value != ',' && !value[strspn(value, "0123456789,-")];
	const bool lacks_argument = parse->command != OPT_COUNT && !parse->seen[parse->command];
	if (*id == OPT_PARENT && !is_numbers)
		return error_format(
			"it takes PIDs here; for stacks that hold a function, use --focus NAME");
	if (*id == OPT_SEPARATOR && !is_numbers && strcmp(value, ",") != 0)
		return error_format("it takes TIDs here; for separated columns, use --csv");
	if (*id == OPT_PARENT || *id == OPT_SEPARATOR)
		*id = *id == OPT_PARENT ? OPT_PID : is_numbers ? OPT_TID : OPT_CSV;
	else if (parse->command == OPT_ANNOTATE && (*id == OPT_SORT || *id == OPT_SYMBOLS))
		*id = OPT_ANNOTATE;
	else if (*id == OPTION_OPERAND && lacks_argument &&
		 (parse->command == OPT_DIFF ||
		  (access(value, F_OK) != 0 && strcmp(value, "-") != 0)))
		*id = (int)parse->command;
	else if (*id == OPTION_OPERAND)
		*id = OPT_INPUT;
	return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	/* Of an option and its opposite, the later one counts. */
	static const int opposites[][2] = { { OPT_CHILDREN, OPT_NO_CHILDREN },
					    { OPT_INLINE, OPT_NO_INLINE },
					    { OPT_DEMANGLE, OPT_NO_DEMANGLE },
					    { OPT_SOURCE, OPT_NO_SOURCE } };
	struct parse *parse = context;
	struct error *error = translate(parse, &id, value);
	if (error)
		return error;
	parse->seen[id] = true;
	for (size_t i = 0; i < ARRAY_SIZE(opposites); i++)
		if (id == opposites[i][0] || id == opposites[i][1])
			parse->seen[opposites[i][id == opposites[i][0]]] = false;
	return apply_value(parse, (enum option_id)id, value);
}

static void apply_flags(const struct parse *parse)
{
	struct request *request = parse->request;
	const bool *seen = parse->seen;
	request->format = seen[OPT_JSON] ? FORMAT_JSON : seen[OPT_CSV] ? FORMAT_CSV : FORMAT_TEXT;
	request->weight_given = seen[OPT_WEIGHT] || seen[OPT_LATENCY] || seen[OPT_WALL];
	if (seen[OPT_LATENCY] || seen[OPT_WALL])
		request->filter.weight = seen[OPT_WALL] ? WEIGHT_WALL : WEIGHT_LATENCY;
	request->view.show_seconds = seen[OPT_SECONDS] || seen[OPT_LATENCY] || seen[OPT_WALL];
	request->starts_at_waits = seen[OPT_WAITS];
	request->filter.no_idle = seen[OPT_NO_IDLE];
	if (seen[OPT_CHILDREN] || seen[OPT_NO_CHILDREN])
		request->view.order = seen[OPT_CHILDREN] ? COST_TOTAL : COST_SELF;
	request->view.show_samples |= seen[OPT_SHOW_SAMPLES];
	request->view.shows_ns = seen[OPT_NS];
	request->view.annotation.only_hot = seen[OPT_HOT];
	request->filter.hides_unnamed = seen[OPT_HIDE_UNRESOLVED];
	request->shows_header = seen[OPT_HEADER];
	request->follows = seen[OPT_TOP];
	request->view.show_period |= seen[OPT_SHOW_PERIOD];
	request->view.measures.group = request->view.annotation.group = seen[OPT_GROUP];
	request->view.measures.histograms = seen[OPT_HISTOGRAM];
	request->view.each_event = !request->event;
	request->replay.no_inline = seen[OPT_NO_INLINE];
	request->replay.hides_runtime = seen[OPT_HIDE_RUNTIME];
	request->replay.no_demangle = seen[OPT_NO_DEMANGLE];
	request->replay.catalog.no_debuginfod = seen[OPT_NO_DEBUGINFOD];
	request->replay.catalog.debug_dirs = request->debug_dirs.data;
	request->replay.catalog.debug_dir_count = request->debug_dirs.len;
	request->replay.catalog.source_dirs = request->source_dirs.data;
	request->replay.catalog.source_dir_count = request->source_dirs.len;
	request->view.annotation.no_source = seen[OPT_NO_SOURCE];
	request->show_bytes = request->view.annotation.keeps_padding = seen[OPT_ASM_RAW];
	request->with_source = seen[OPT_WITH_SOURCE];
	request->no_pager = seen[OPT_NO_PAGER];
	request->quiet = seen[OPT_QUIET];
	if (request->output_path && strcmp(request->output_path, "-") == 0)
		request->output_path = NULL;
	if (request->base)
		input_list_files(request->base, &request->arena, &request->base_files);
	request->file_is_default = !request->files.len;
	if (request->file_is_default)
		vec_push(&request->files,
			 request->follows && !isatty(STDIN_FILENO) ? "-" : DEFAULT_FILE);
	request->file_is_default &= strcmp(request->files.data[0], "-") != 0;
}

static const char *option_name(enum option_id id)
{
	const struct option_spec *spec = krep_options;
	while (!spec->name || spec->id != (int)id)
		spec++;
	return spec->name;
}

static struct error *clash(enum option_id a, enum option_id b)
{
	return error_format("--%s and --%s do not go together; choose one", option_name(a),
			    option_name(b));
}

static struct error *choose_mode(const struct parse *parse, bool interactive)
{
	static const struct {
		enum option_id option;
		enum mode mode;
	} modes[] = { { OPT_EXPORT, MODE_EXPORT },     { OPT_DIFF, MODE_DIFF },
		      { OPT_ANNOTATE, MODE_ANNOTATE }, { OPT_SCRIPT, MODE_SCRIPT },
		      { OPT_INFO, MODE_INFO },	       { OPT_VERIFY, MODE_VERIFY },
		      { OPT_AUDIT, MODE_AUDIT },       { OPT_PACK, MODE_PACK },
		      { OPT_WAITS, MODE_WAITS },       { OPT_PROCESSES, MODE_PROCESSES },
		      { OPT_SUMMARY, MODE_SUMMARY } };
	struct request *request = parse->request;
	const bool *seen = parse->seen;
	enum option_id chosen = OPT_STDIO;
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		if (!seen[modes[i].option] ||
		    (modes[i].option == OPT_DIFF && (seen[OPT_EXPORT] || seen[OPT_WAITS])))
			continue;
		if (chosen != OPT_STDIO)
			return clash(chosen, modes[i].option);
		chosen = modes[i].option;
		request->mode = modes[i].mode;
	}
	if (request->mode == MODE_WAITS && seen[OPT_DIFF])
		request->mode = MODE_WAITS_DIFF;
	if (seen[OPT_MAX_ROWS] && (seen[OPT_SCRIPT] || seen[OPT_PROCESSES]))
		return clash(OPT_MAX_ROWS, chosen);
	if (seen[OPT_MAX_ROWS] && request->mode == MODE_WAITS && seen[OPT_JSON])
		return clash(OPT_MAX_ROWS, OPT_JSON);
	if (seen[OPT_JSON] && seen[OPT_CSV])
		return clash(OPT_JSON, OPT_CSV);
	if (request->format != FORMAT_TEXT && !mode_table[request->mode].views[request->format] &&
	    !(request->format == FORMAT_JSON && mode_table[request->mode].has_json))
		return clash(chosen, seen[OPT_JSON] ? OPT_JSON : OPT_CSV);
	const enum option_id text_wish = seen[OPT_JSON]	    ? OPT_JSON
					 : seen[OPT_CSV]    ? OPT_CSV
					 : seen[OPT_OUTPUT] ? OPT_OUTPUT
					 : seen[OPT_STDIO]  ? OPT_STDIO
							    : OPT_TUI;
	const bool can_browse = mode_table[request->mode].can_browse;
	const bool must_browse = seen[OPT_TUI] || seen[OPT_TOP];
	if (must_browse && (!can_browse || text_wish != OPT_TUI))
		return clash(seen[OPT_TOP] ? OPT_TOP : OPT_TUI, can_browse ? text_wish : chosen);
	if (must_browse ||
	    (interactive && can_browse && text_wish == OPT_TUI && request->mode != MODE_WAITS))
		request->mode = seen[OPT_TOP] ? MODE_TOP : MODE_TUI;
	return NULL;
}

/* In a table, perf's -F names the keys. */
static struct error *choose_columns(const struct parse *parse)
{
	struct request *request = parse->request;
	struct error *error = NULL;
	vec_for_each(text, &parse->columns)
		error = error
				?: (parse->seen[OPT_SCRIPT]
					    ? perf_habits_parse_columns(
						      *text, &request->view.script_columns)
					    : perf_habits_parse_keys(*text, &request->arena,
								     &request->view));
	return error ? error_prefix(error, "-F") : NULL;
}

/* Annotation shows branches by itself, and the other modes are about the file as it is. */
static struct error *choose_branches(const struct parse *parse)
{
	struct request *request = parse->request;
	const enum mode mode = request->mode;
	bool is_wanted = parse->seen[OPT_BRANCHES];
	for (size_t i = 0; i < request->view.keys.len; i++)
		is_wanted |= branch_rows_have_field(request->view.keys.keys[i]->name);
	request->lists_branches =
		is_wanted && !request->symbol && mode != MODE_INFO && mode != MODE_PACK;
	return request->lists_branches && !parse->seen[OPT_SORT]
		       ? sort_keys_parse(BRANCH_ROWS_KEYS, &request->arena, &request->view.keys)
		       : NULL;
}

/* Otherwise the scheduler's tracepoints are shown as they are, and no event is added to them. */
static bool is_about_waits(const struct request *request)
{
	const char *event = request->event ?: "";
	return request->starts_at_waits || request->mode == MODE_PROCESSES ||
	       request->mode == MODE_SUMMARY || request->mode == MODE_TUI ||
	       request->mode == MODE_TOP || request->filter.weight > WEIGHT_FIELD ||
	       (request->exporter &&
		(request->exporter->shows_threads || request->exporter->shows_waits)) ||
	       strcmp(event, WAITS_EVENT) == 0 || strcmp(event, RUNS_EVENT) == 0;
}

static struct error *check(const struct parse *parse)
{
	const struct request *request = parse->request;
	static const enum option_id of_packing[] = { OPT_REDACT, OPT_WITH_SOURCE, OPT_MAX_SIZE };
	for (size_t i = 0; request->mode != MODE_PACK && i < ARRAY_SIZE(of_packing); i++)
		if (parse->seen[of_packing[i]])
			return error_format("--%s needs --pack", option_name(of_packing[i]));
	static const enum option_id weighings[] = { OPT_WEIGHT, OPT_LATENCY, OPT_WALL, OPT_WAITS,
						    OPT_PROCESSES };
	for (size_t i = 0; i < ARRAY_SIZE(weighings); i++)
		for (size_t j = 0; j < i; j++)
			if (parse->seen[weighings[i]] && parse->seen[weighings[j]])
				return clash(weighings[j], weighings[i]);
	static const enum option_id of_samples[] = { OPT_CPU,	  OPT_WHERE, OPT_DSOS,
						     OPT_SYMBOLS, OPT_FOCUS, OPT_IGNORE };
	for (size_t i = 0; request->mode == MODE_PROCESSES && i < ARRAY_SIZE(of_samples); i++)
		if (parse->seen[of_samples[i]])
			return clash(OPT_PROCESSES, of_samples[i]);
	if (request->filter.weight > WEIGHT_FIELD &&
	    (request->mode == MODE_PACK || request->view.measures.group))
		return clash(parse->seen[OPT_WALL] ? OPT_WALL : OPT_LATENCY,
			     request->mode == MODE_PACK ? OPT_PACK : OPT_GROUP);
	if (request->view.measures.histograms && !request->view.measures.stats_field &&
	    request->filter.weight != WEIGHT_FIELD)
		return error_format(
			"--histogram needs a field; add --stats FIELD or --weight FIELD");
	if (request->base && (request->view.measures.group || request->view.measures.stats_field))
		return clash(OPT_DIFF, request->view.measures.group ? OPT_GROUP : OPT_STATS);
	if (request->mode == MODE_PACK && !parse->seen[OPT_OUTPUT])
		return error_format("--pack needs a file to write: --pack -o OUT");
	if (request->mode == MODE_PACK && (parse->seen[OPT_HIDE_RUNTIME] || request->max_stack))
		return error_format(
			"--pack keeps all frames; give --%s when you read the copy",
			option_name(request->max_stack ? OPT_MAX_STACK : OPT_HIDE_RUNTIME));
	if (request->follows && (request->files.len > 1 || request->time))
		return error_format(
			"--top follows the end of one recording; give one file, and no --time");
	if (!request->follows && parse->seen[OPT_WINDOW])
		return error_format("--window needs --top; for part of a file, use --time");
	if (parse->command == OPT_DIFF && !request->base)
		return error_format("diff needs two recordings: krep diff BASE NEW");
	if (request->with_source && request->redactions & REDACT_CODE)
		return error_format(
			"--with-source would add what --redact code removes; leave one out");
	if (request->mode == MODE_EXPORT && request->base && !request->exporter->takes_base)
		return error_format("--export %s cannot show a diff; use html, svg or folded",
				    request->exporter->name);
	size_t piped = request->base && strcmp(request->base, "-") == 0;
	vec_for_each(file, &request->files)
		piped += strcmp(*file, "-") == 0;
	return piped > 1 ? error_format("standard input can be read only once") : NULL;
}

static void parse_deinit(struct parse *parse)
{
	vec_deinit(&parse->columns);
}

struct error *request_parse(struct request *request, int argc, char **argv, bool interactive)
{
	*request = (struct request){ .filter.wildcards = true,
				     .view = { .keys = sort_keys_of(SORT_KEYS_DEFAULT),
					       .graph_limit = -1 },
				     .window_ns = 3 * NS_PER_S };
	CLEANUP(parse_deinit)
	struct parse parse = { .request = request,
			       .command = argc > 1 ? perf_habits_command(argv[1]) : OPT_COUNT };
	const bool has_command = parse.command != OPT_COUNT;
	if (has_command && parse.command != OPT_ANNOTATE && parse.command != OPT_DIFF)
		parse.seen[parse.command] = true;
	const struct option_parser parser = { .specs = krep_options,
					      .count = krep_option_count,
					      .elders = krep_elder_options,
					      .takes_next_word = takes_next_word,
					      .apply = apply,
					      .context = &parse };
	int next;
	struct error *error = options_parse(&parser, argc - has_command, argv + has_command, &next);
	if (error)
		return error;
	if (parse.seen[OPT_HELP] || parse.seen[OPT_VERSION]) {
		request->mode = parse.seen[OPT_HELP] ? MODE_HELP : MODE_VERSION;
		request->output_path = NULL;
		return NULL;
	}
	if (parse.command == OPT_ANNOTATE && !request->symbol) {
		parse.seen[OPT_ANNOTATE] = true;
		request->symbol = SUBJECT_HOTTEST;
	}
	apply_flags(&parse);
	error = choose_mode(&parse, interactive) ?: choose_columns(&parse) ?: choose_branches(&parse);
	request->filter.clips_all_waits = request->mode == MODE_PACK ||
					  (request->exporter && request->exporter->shows_threads);
	request->replay.derives_waits = is_about_waits(request);
	/* A table by thread or by binary is an overview, which graphs would bury. */
	const bool is_overview = request->mode == MODE_REPORT && !parse.seen[OPT_CALL_GRAPH] &&
				 !sort_keys_have(&request->view.keys, "sym");
	if (!parse.graph_given)
		request->view.graph = is_overview			  ? GRAPH_NONE
				      : request->view.order == COST_TOTAL ? GRAPH_CALLER
									  : GRAPH_CALLEE;
	return error ?: check(&parse);
}

void request_deinit(struct request *request)
{
	filter_deinit(&request->filter);
	vec_deinit(&request->files);
	vec_deinit(&request->base_files);
	vec_deinit(&request->debug_dirs);
	vec_deinit(&request->source_dirs);
	arena_deinit(&request->arena);
}

void request_print_help(FILE *out)
{
	fputs("Usage: krep [MODE] [OPTIONS] [FILE...]\n\n"
	      "Reports on a recording: a .krec file, a perf.data, or - for standard input,\n"
	      "also in gzip, xz, zstd, bzip2, zip or tar.\n"
	      "The default is " DEFAULT_FILE
	      ". Several files, or a folder, merge into one profile.\n",
	      out);
	options_print_help(out, krep_options, krep_option_count);
	fputs("\nExit status: 0, 1 on an error, 2 on bad usage. The manual is krep(1).\n", out);
}
