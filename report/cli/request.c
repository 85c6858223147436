#include "report/cli/request.h"

#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/sched/waits.h"
#include "report/cli/modes.h"
#include "report/cli/options.h"
#include "report/model/time_range.h"
#include "report/model/where.h"
#include "report/replay/branch_rows.h"

#include <ctype.h>

#define DEFAULT_FILE "profile.krec"

struct parse {
	struct request *request;
	bool seen[OPT_COUNT];
	bool graph_given;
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

/* `choices` ends with NULL. */
static struct error *choose(const char *word, const char *const *choices, uint32_t *ret)
{
	AUTO_BUFFER struct buffer known = { 0 };
	for (*ret = 0; choices[*ret]; ++*ret) {
		if (strcmp(word, choices[*ret]) == 0)
			return NULL;
		buffer_printf(&known, "%s%s",
			      !*ret		  ? ""
			      : choices[*ret + 1] ? ", "
						  : " or ",
			      choices[*ret]);
	}
	*ret = 0;
	return error_format("'%s' is not one of %s", word, buffer_text(&known));
}

static struct error *parse_percent(const char *text, double *ret)
{
	char *end;
	*ret = strtod(text, &end);
	if (end == text || (*end && strcmp(end, "%") != 0) || !(*ret >= 0 && *ret <= 100))
		return error_format("'%s' is not a percentage from 0 to 100", text);
	return NULL;
}

static struct error *parse_graph(struct parse *parse, const char *text)
{
	/* The last two are words of perf's that name what krep does anyway. */
	static const char *const words[] = { [GRAPH_NONE] = "none",
					     [GRAPH_CALLEE] = "callee",
					     [GRAPH_CALLER] = "caller",
					     "graph",
					     "function",
					     NULL };
	struct view_options *view = &parse->request->view;
	AUTO_FREE char *copy = text ? xstrdup(text) : NULL;
	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ",");
		uint32_t choice = NO_ID;
		struct error *error = isdigit((unsigned char)*word) || *word == '.'
					      ? parse_percent(word, &view->graph_limit)
					      : choose(word, words, &choice);
		if (error)
			return error;
		if (choice <= GRAPH_CALLER) {
			view->graph = choice;
			parse->graph_given = true;
		}
	}
	return NULL;
}

/* After -g, a word is its value if it starts like one, so that `-g FILE` works too. */
static bool takes_next_word(int id, const char *word)
{
	(void)id;
	static const char *const starts[] = { "none",  "caller",  "callee", "callers", "callees",
					      "graph", "fractal", "flat",   "folded" };
	AUTO_FREE char *first = xstrndup(word, strcspn(word, ","));
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (strcmp(first, starts[i]) == 0)
			return true;
	return *first && !first[strspn(first, "0123456789.%")];
}

static struct error *parse_exporter(struct request *request, const char *name)
{
	AUTO_VEC name_list names = { 0 };
	for (const struct exporter *exporter = exporter_table; exporter->name; exporter++)
		vec_push(&names, exporter->name);
	vec_push(&names, NULL);
	uint32_t choice;
	struct error *error = choose(name, names.data, &choice);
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
	struct error *error = choose(value, id == OPT_SYNTAX ? syntaxes : colors, &choice);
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
	name_list *const lists[OPT_COUNT] = { [OPT_INPUT] = &request->files,
					      [OPT_DEBUG_DIR] = &request->debug_dirs,
					      [OPT_SOURCE_DIR] = &request->source_dirs };
	if (texts[id])
		*texts[id] = value;
	if (lists[id])
		vec_push(lists[id], value);
}

static struct error *apply_value(struct parse *parse, enum option_id id, const char *value)
{
	struct request *request = parse->request;
	struct filter *filter = &request->filter;
	switch (id) {
	case OPT_EXPORT:
		return parse_exporter(request, value);
	case OPT_SORT:
		return sort_keys_parse(value, &request->arena, &request->view.keys);
	case OPT_CALL_GRAPH:
		return parse_graph(parse, value);
	case OPT_INVERTED:
		return parse_graph(parse, "caller");
	case OPT_PERCENT_LIMIT:
		return parse_percent(value, &request->view.percent_limit);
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
	case OPT_COMMS:
		return add_names(request, &filter->comms, value);
	case OPT_CGROUPS:
		return add_names(request, &filter->cgroups, value);
	case OPT_DSOS:
		return add_names(request, &filter->dsos, value);
	case OPT_SYMBOLS:
		return add_names(request, &filter->symbols, value);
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

static struct error *apply(void *context, int id, const char *value)
{
	/* Of an option and its opposite, the later one counts. */
	static const int opposites[][2] = { { OPT_CHILDREN, OPT_NO_CHILDREN },
					    { OPT_INLINE, OPT_NO_INLINE },
					    { OPT_DEMANGLE, OPT_NO_DEMANGLE },
					    { OPT_SOURCE, OPT_NO_SOURCE } };
	struct parse *parse = context;
	if (id == OPTION_OPERAND)
		id = OPT_INPUT;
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
	request->view.order = seen[OPT_CHILDREN] ? COST_TOTAL : COST_SELF;
	request->view.show_samples = seen[OPT_SHOW_SAMPLES];
	request->view.show_period = seen[OPT_SHOW_PERIOD];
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
	request->show_bytes = seen[OPT_ASM_RAW];
	request->with_source = seen[OPT_WITH_SOURCE];
	request->no_pager = seen[OPT_NO_PAGER];
	request->quiet = seen[OPT_QUIET];
	if (request->output_path && strcmp(request->output_path, "-") == 0)
		request->output_path = NULL;
	request->file_is_default = !request->files.len;
	if (request->file_is_default)
		vec_push(&request->files, DEFAULT_FILE);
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
		      { OPT_WAITS, MODE_WAITS },       { OPT_PROCESSES, MODE_PROCESSES } };
	struct request *request = parse->request;
	const bool *seen = parse->seen;
	enum option_id chosen = OPT_STDIO;
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		if (!seen[modes[i].option] || (modes[i].option == OPT_DIFF && seen[OPT_EXPORT]))
			continue;
		if (chosen != OPT_STDIO)
			return clash(chosen, modes[i].option);
		chosen = modes[i].option;
		request->mode = modes[i].mode;
	}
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
	if (seen[OPT_TUI] && (!can_browse || text_wish != OPT_TUI))
		return clash(OPT_TUI, can_browse ? text_wish : chosen);
	if (seen[OPT_TUI] ||
	    (interactive && can_browse && text_wish == OPT_TUI && request->mode != MODE_WAITS))
		request->mode = MODE_TUI;
	return NULL;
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
	return request->mode == MODE_WAITS || request->mode == MODE_PROCESSES ||
	       request->mode == MODE_TUI || request->filter.weight > WEIGHT_FIELD ||
	       (request->exporter && request->exporter->shows_threads) ||
	       strcmp(event, WAITS_EVENT) == 0 || strcmp(event, RUNS_EVENT) == 0;
}

static struct error *check(const struct parse *parse)
{
	const struct request *request = parse->request;
	if (request->mode != MODE_PACK && (request->redactions || request->with_source))
		return error_format(
			"--%s needs --pack",
			option_name(request->redactions ? OPT_REDACT : OPT_WITH_SOURCE));
	static const enum option_id weighings[] = { OPT_WEIGHT, OPT_LATENCY, OPT_WALL, OPT_WAITS,
						    OPT_PROCESSES };
	for (size_t i = 0; i < ARRAY_SIZE(weighings); i++)
		for (size_t j = 0; j < i; j++)
			if (parse->seen[weighings[i]] && parse->seen[weighings[j]])
				return clash(weighings[j], weighings[i]);
	static const enum option_id of_samples[] = { OPT_CPU, OPT_WHERE, OPT_DSOS, OPT_SYMBOLS };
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
	if (request->mode == MODE_PACK && parse->seen[OPT_HIDE_RUNTIME])
		return error_format(
			"--pack keeps all frames; give --hide-runtime when you read the copy");
	if (request->mode == MODE_PACK && request->files.len > 1)
		return error_format("--pack takes one file at a time");
	if (request->with_source && request->redactions & REDACT_CODE)
		return error_format(
			"--with-source would add what --redact code removes; leave one out");
	if (request->mode == MODE_EXPORT && request->base && !request->exporter->takes_base)
		return error_format("--export %s cannot show a diff; use svg or folded",
				    request->exporter->name);
	size_t piped = request->base && strcmp(request->base, "-") == 0;
	vec_for_each(file, &request->files)
		piped += strcmp(*file, "-") == 0;
	return piped > 1 ? error_format("standard input can be read only once") : NULL;
}

struct error *request_parse(struct request *request, int argc, char **argv, bool interactive)
{
	*request = (struct request){ .filter.wildcards = true,
				     .view = { .keys = sort_keys_of(SORT_KEYS_DEFAULT),
					       .graph_limit = -1 } };
	struct parse parse = { .request = request };
	const struct option_parser parser = { .specs = krep_options,
					      .count = krep_option_count,
					      .takes_next_word = takes_next_word,
					      .apply = apply,
					      .context = &parse };
	int next;
	struct error *error = options_parse(&parser, argc, argv, &next);
	if (error)
		return error;
	if (parse.seen[OPT_HELP] || parse.seen[OPT_VERSION]) {
		request->mode = parse.seen[OPT_HELP] ? MODE_HELP : MODE_VERSION;
		request->output_path = NULL;
		return NULL;
	}
	apply_flags(&parse);
	error = choose_mode(&parse, interactive) ?: choose_branches(&parse);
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
	vec_deinit(&request->debug_dirs);
	vec_deinit(&request->source_dirs);
	arena_deinit(&request->arena);
}

void request_print_help(FILE *out)
{
	fputs("Usage: krep [MODE] [OPTIONS] [FILE...]\n\n"
	      "Reports on a recording: a .krec file, a perf.data, or - for standard input.\n"
	      "The default is " DEFAULT_FILE ". Several files merge into one profile.\n",
	      out);
	options_print_help(out, krep_options, krep_option_count);
	fputs("\nExit status: 0, 1 on an error, 2 on bad usage. The manual is krep(1).\n", out);
}
