#include "record/settings.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/nearest.h"
#include "libcommon/base/options.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/kernel_abi.h"

#include <unistd.h>

enum option_id {
	OPT_ALL_CPUS,
	OPT_PID,
	OPT_TID,
	OPT_TREE,
	OPT_UID,
	OPT_CPU,
	OPT_CGROUP,
	OPT_EVENT,
	OPT_FILTER,
	OPT_ALL_KERNEL,
	OPT_ALL_USER,
	OPT_FREQ,
	OPT_COUNT,
	OPT_MMAP_PAGES,
	OPT_G,
	OPT_CALL_GRAPH,
	OPT_RUNTIMES,
	OPT_OFF_CPU,
	OPT_DATA,
	OPT_WEIGHT,
	OPT_BRANCH_ANY,
	OPT_BRANCH_FILTER,
	OPT_OUTPUT,
	OPT_DELAY,
	OPT_DURATION,
	OPT_MAX_SIZE,
	OPT_LAST,
	OPT_KCORE,
	OPT_EMBED,
	OPT_ARGV,
	OPT_LIST,
	OPT_QUIET,
	OPT_VERBOSE,
	OPT_HELP,
	OPT_VERSION,
	OPT_SWITCH_OUTPUT,
	OPT_IGNORED,
};

static const struct option_spec specs[] = {
	{ .help = "What to sample (default: COMMAND and its children):" },
	{ OPT_ALL_CPUS, 'a', "all-cpus", NULL, "the whole system" },
	{ OPT_PID, 'p', "pid", "PIDS", "running processes, with their later threads and children" },
	{ OPT_TID, 't', "tid", "TIDS", "running threads, and those that they start" },
	{ OPT_TREE, 0, "tree", NULL,
	  "with -p or COMMAND, all descendants: also those that run already, are short-lived or "
	  "are setuid" },
	{ OPT_UID, 'u', "uid", "USER", "the running processes of that user, and what they start" },
	{ OPT_CPU, 'C', "cpu", "CPUS", "only these CPUs, such as 0-3,8" },
	{ OPT_CGROUP, 'G', "cgroup", "CGROUP", "a cgroup and those below it" },
	{ .help = "How to sample:" },
	{ OPT_EVENT, 'e', "event", "EVENTS",
	  "see --list (default: cycles, else cpu-clock); also sched:*, uprobe:PATH:FUNCTION and "
	  "the like, and groups such as {cycles,instructions}:S" },
	{ OPT_FILTER, 0, "filter", "EXPR",
	  "sample the tracepoints of the preceding -e only where this holds, such as 'fd == 1'" },
	{ OPT_ALL_KERNEL, 0, "all-kernel", NULL, "sample only in the kernel: :k on every event" },
	{ OPT_ALL_USER, 0, "all-user", NULL, "sample only in user space: :u on every event" },
	{ OPT_FREQ, 'F', "freq", "HZ",
	  "samples a second on each CPU, or max (default: 999, less on large machines)" },
	{ OPT_COUNT, 'c', "count", "PERIOD", "one sample for this many events" },
	{ OPT_MMAP_PAGES, 'm', "mmap-pages", "PAGES",
	  "each CPU's ring, in pages or as a size such as 8M" },
	{ OPT_G, 'g', NULL, NULL, "record call graphs: --call-graph live" },
	{ OPT_CALL_GRAPH, 0, "call-graph", "MODE",
	  "live[,SIZE] unwinds now, up to 1M of stack, and stores none of it; dwarf[,SIZE] stores "
	  "raw stacks for "
	  "krep to unwind; fp follows frame pointers; lbr takes the CPU's own record of calls" },
	{ OPT_RUNTIMES, 0, "runtimes", "NAMES",
	  "whose own functions to find: auto (default), none, or some of python,jvm" },
	{ OPT_OFF_CPU, 0, "off-cpu", NULL,
	  "also record where threads wait, for how long, and who wakes them; implies -g" },
	{ OPT_DATA, 'd', "data", NULL, "record the data address, and where the data came from" },
	{ OPT_WEIGHT, 'W', "weight", NULL, "record the cost that the CPU gives each sample" },
	{ OPT_BRANCH_ANY, 'b', "branch-any", NULL, "record the last taken branches: -j any" },
	{ OPT_BRANCH_FILTER, 'j', "branch-filter", "KINDS",
	  "record the last branches of these kinds, such as any_call,any_ret,u" },
	{ .help = "What to write:" },
	{ OPT_OUTPUT, 'o', "output", "FILE",
	  "default profile.krec; - is standard output; an existing file is kept as FILE.old" },
	{ OPT_ARGV, 0, "argv", NULL, "store the command line of every sampled process" },
	{ OPT_DELAY, 'D', "delay", "MS", "leave out so many milliseconds at the start" },
	{ OPT_DURATION, 0, "duration", "SECONDS", "stop after this long" },
	{ OPT_MAX_SIZE, 0, "max-size", "SIZE",
	  "stop before the file passes this size, such as 10M" },
	{ OPT_LAST, 0, "last", "SECONDS",
	  "keep only the last SECONDS, in memory, and write them on SIGUSR2 and at exit" },
	{ OPT_KCORE, 0, "kcore", "[MODE]",
	  "kernel code to store: sampled (default), none, or full, as without a MODE" },
	{ OPT_EMBED, 0, "embed", "MODE",
	  "what to store of user binaries: code[,BUDGET] (default, 32M), symbols or none" },
	{ .help = "Other:" },
	{ OPT_LIST, 0, "list", NULL,
	  "list this machine's events; a word after it narrows the list" },
	{ OPT_QUIET, 'q', "quiet", NULL, "print nothing but errors" },
	{ OPT_VERBOSE, 'v', "verbose", NULL, "also print how the events and rings were set up" },
	{ OPT_HELP, 'h', "help", NULL, "print this help" },
	{ OPT_VERSION, 'V', "version", NULL, "print the program and format versions" },
	/* perf's, most of them for what krec always does. */
	{ OPT_SWITCH_OUTPUT, 0, "switch-output", "[WHEN]", NULL },
	{ OPT_IGNORED, 'z', "compression-level", "[N]", NULL },
	{ OPT_IGNORED, 'N', "no-buildid-cache", NULL, NULL },
	{ OPT_IGNORED, 'T', "timestamp", NULL, NULL },
	{ OPT_IGNORED, 's', "stat", NULL, NULL },
	{ OPT_IGNORED, 'P', "period", NULL, NULL },
	{ OPT_IGNORED, 0, "sample-cpu", NULL, NULL },
};

static const char elders[] =
	" all-cpus pid tid cpu cgroup event freq count mmap-pages call-graph off-cpu output "
	"duration max-size last kcore embed list quiet verbose help version ";

static const char *const call_graph_names[] = { "none", "live", "dwarf", "fp", "lbr", NULL };
static const char *const kcore_names[] = { "sampled", "full", "none", NULL };
static const char *const embed_names[] = { "code", "symbols", "none", NULL };

const char *settings_call_graph_name(enum call_graph mode)
{
	return call_graph_names[mode];
}

const char *settings_kcore_name(enum kcore_mode mode)
{
	return kcore_names[mode];
}

const char *settings_embed_name(enum embed_mode mode)
{
	return embed_names[mode];
}

const char *settings_target_name(const struct target_settings *target)
{
	if (settings_attaches(target))
		return target->pids.len || target->user ? "process" : "thread";
	if (target->cgroup)
		return "cgroup";
	if (target->cpus.len && !target->tree)
		return "cpu";
	return target->all_cpus ? "system" : "command";
}

/* The index of the name that `value` starts with, up to a comma, or NO_ID. */
static uint32_t find_name(const char *const *names, const char *value)
{
	const size_t len = strcspn(value, ",");
	for (uint32_t i = 0; names[i]; i++)
		if (strlen(names[i]) == len && strncmp(names[i], value, len) == 0)
			return i;
	return NO_ID;
}

static struct error *expected(const char *value, const char *what)
{
	return error_format("\"%s\" is not %s", value, what);
}

static struct error *parse_call_graph(struct sampling_settings *sampling, const char *value)
{
	const uint32_t mode = find_name(call_graph_names, value);
	if (mode == NO_ID)
		return expected(value, "live, dwarf, fp or lbr");
	sampling->call_graph = mode;
	sampling->stack_size = 0;
	const char *comma = strchr(value, ',');
	if (!comma)
		return NULL;
	if (!settings_copies_stacks(sampling))
		return error_format("only live and dwarf take a stack size");
	uint64_t size;
	if (!parse_size(comma + 1, &size) || !size || size > MAX_DEEP_STACK_SIZE)
		return expected(comma + 1, "a stack size from 8 bytes to 1M");
	if (size > 64 * KIB && mode != CALL_GRAPH_LIVE)
		return error_format("dwarf stores at most 65528 bytes of a stack; use live,%s",
				    comma + 1);
	sampling->stack_size = (uint32_t)MIN((size + 7) / 8 * 8,
					     size > 64 * KIB ? size : (uint64_t)MAX_STACK_SIZE);
	return NULL;
}

static struct error *parse_runtimes(const char *value, uint32_t *ret)
{
	static const char *const names[] = { "none", "auto", "python", "jvm", "java", NULL };
	static const uint32_t choices[] = { 0, UINT32_MAX, RUNTIME_PYTHON, RUNTIME_JVM,
					    RUNTIME_JVM };
	*ret = 0;
	for (const char *word = value; word;
	     word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
		const uint32_t index = find_name(names, word);
		if (index == NO_ID)
			return expected(value, "auto, none, python, jvm or python,jvm");
		*ret |= choices[index];
	}
	return NULL;
}

static struct error *add_branch_kind(const char *word, uint64_t *filter)
{
	static const struct {
		const char *name;
		uint64_t bit;
	} kinds[] = {
		{ "any", PERF_SAMPLE_BRANCH_ANY },
		{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
		{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
		{ "call", PERF_SAMPLE_BRANCH_CALL },
		{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
		{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
		{ "cond", PERF_SAMPLE_BRANCH_COND },
		{ "stack", PERF_SAMPLE_BRANCH_CALL_STACK },
		{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX },
		{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX },
		{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX },
		{ "u", PERF_SAMPLE_BRANCH_USER },
		{ "k", PERF_SAMPLE_BRANCH_KERNEL },
		{ "hv", PERF_SAMPLE_BRANCH_HV },
		{ "no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS },
		{ "no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES },
		{ "save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE },
		{ "hw_index", PERF_SAMPLE_BRANCH_HW_INDEX },
		{ "priv", PERF_SAMPLE_BRANCH_PRIV_SAVE },
	};
	struct nearest nearest = { .wanted = word };
	AUTO_BUFFER struct buffer all = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcasecmp(word, kinds[i].name) == 0) {
			*filter |= kinds[i].bit;
			return NULL;
		}
		nearest_offer(&nearest, kinds[i].name);
		buffer_printf(&all, "%s%s", i ? ", " : "", kinds[i].name);
	}
	if (nearest.best)
		return error_format("\"%s\" is not a kind of branch; did you mean %s?", word,
				    nearest.best);
	return error_format("\"%s\" is not a kind of branch; use %s", word, buffer_text(&all));
}

static struct error *parse_branch_filter(const char *value, uint64_t *filter)
{
	const uint64_t qualifiers = PERF_SAMPLE_BRANCH_PLM_ALL | PERF_SAMPLE_BRANCH_NO_FLAGS |
				    PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_TYPE_SAVE |
				    PERF_SAMPLE_BRANCH_HW_INDEX | PERF_SAMPLE_BRANCH_PRIV_SAVE;
	AUTO_FREE char *copy = xstrdup(value);
	struct error *error = NULL;
	for (char *rest = copy, *word; !error && (word = strsep(&rest, ","));)
		error = add_branch_kind(word, filter);
	if (!(*filter & ~qualifiers))
		*filter |= PERF_SAMPLE_BRANCH_ANY;
	return error;
}

static struct error *add_filter(struct sampling_settings *sampling, const char *expression)
{
	if (!sampling->events.len)
		return error_format("it applies to the -e before it, and there is none");
	if (!expression[strspn(expression, " ")])
		return expected(expression, "an expression such as 'fd == 1'");
	vec_push(&sampling->filters, (struct event_filter){ sampling->events.len - 1, expression });
	return NULL;
}

static struct error *parse_embed(struct capture_settings *capture, const char *value)
{
	const uint32_t mode = find_name(embed_names, value);
	const char *comma = strchr(value, ',');
	if (mode == NO_ID ||
	    (comma && (mode != EMBED_CODE || !parse_size(comma + 1, &capture->code_budget))))
		return expected(value, "code, code,BUDGET (such as code,64M), symbols or none");
	capture->embed = mode;
	return NULL;
}

static struct error *parse_kcore(struct capture_settings *capture, const char *value)
{
	const uint32_t mode = find_name(kcore_names, value);
	if (mode == NO_ID || strchr(value, ','))
		return expected(value, "sampled, full or none");
	capture->kcore = mode;
	return NULL;
}

static struct error *parse_ring_size(const char *value, uint64_t *ret)
{
	const uint64_t page_size = (uint64_t)getpagesize();
	uint64_t size;
	if (parse_u64(value, &size))
		size = MIN(size, UINT32_MAX) * page_size;
	else if (!parse_size(value, &size))
		size = 0;
	if (!size || size > 1024 * MIB)
		return expected(value, "a number of pages, or a size such as 8M, of at most 1G");
	for (*ret = page_size; *ret < size;)
		*ret *= 2;
	return NULL;
}

static struct error *parse_ids(const char *value, uint32_t min, uint32_t max, const char *what,
			       u32_vec *ids)
{
	if (!parse_ranges(value, max, ids))
		return expected(value, what);
	vec_sort(ids, vec_compare_u32);
	size_t kept = 0;
	vec_for_each(id, ids)
		if (!kept || ids->data[kept - 1] != *id)
			ids->data[kept++] = *id;
	ids->len = kept;
	return ids->data[0] < min ? expected(value, what) : NULL;
}

static struct error *parse_positive(bool (*parse)(const char *, uint64_t *), const char *value,
				    const char *what, uint64_t *ret)
{
	return parse(value, ret) && *ret && *ret <= INT64_MAX ? NULL : expected(value, what);
}

static struct error *parse_delay(const char *value, uint64_t *ret_ns)
{
	uint64_t ms;
	if (!parse_u64(value, &ms) || ms > UINT32_MAX)
		return expected(
			value,
			"a number of milliseconds; to keep the time before a signal, use --last");
	*ret_ns = ms * NS_PER_MS;
	return NULL;
}

static struct error *apply_with_value(struct settings *settings, int id, const char *value)
{
	enum {
		MAX_PID = 1 << 22
	};
	struct sampling_settings *sampling = &settings->sampling;
	switch (id) {
	case OPT_PID:
		return parse_ids(value, 1, MAX_PID, "a list of process IDs",
				 &settings->target.pids);
	case OPT_TID:
		return parse_ids(value, 1, MAX_PID, "a list of thread IDs", &settings->target.tids);
	case OPT_CPU:
		return parse_ids(value, 0, MAX_CPU, "a list of CPUs such as 0-3,8",
				 &settings->target.cpus);
	case OPT_CGROUP:
		settings->target.cgroup = value;
		return NULL;
	case OPT_EVENT:
		vec_push(&sampling->events, value);
		return NULL;
	case OPT_FILTER:
		return add_filter(sampling, value);
	case OPT_FREQ:
		sampling->frequency_hz = UINT64_MAX;
		return strcmp(value, "max") == 0
			       ? NULL
			       : parse_positive(parse_u64, value, "a rate above 0, or max",
						&sampling->frequency_hz);
	case OPT_COUNT:
		return parse_positive(parse_u64, value, "a number above 0", &sampling->period);
	case OPT_MMAP_PAGES:
		return parse_ring_size(value, &sampling->ring_size);
	case OPT_CALL_GRAPH:
		return parse_call_graph(sampling, value);
	case OPT_RUNTIMES:
		return parse_runtimes(value, &settings->capture.runtimes);
	case OPT_BRANCH_FILTER:
		return parse_branch_filter(value, &sampling->branch_filter);
	case OPT_OUTPUT:
		settings->output = value;
		return *value ? NULL : expected(value, "a file name");
	case OPT_DURATION:
	case OPT_LAST:
		return parse_positive(parse_duration, value, "a time such as 10, 0.5 or 5m",
				      id == OPT_LAST ? &settings->last_ns : &settings->duration_ns);
	case OPT_UID:
		settings->target.user = value;
		return NULL;
	case OPT_DELAY:
		return parse_delay(value, &settings->delay_ns);
	case OPT_MAX_SIZE:
		return parse_positive(parse_size, value, "a size such as 10M",
				      &settings->capture.max_size);
	case OPT_KCORE:
		return parse_kcore(&settings->capture, value);
	default:
		return parse_embed(&settings->capture, value);
	}
}

static struct error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	if (id == OPT_SWITCH_OUTPUT)
		return error_format("use --last SECONDS, which writes a new file at each SIGUSR2; "
				    "or run krec --duration SECONDS in a loop");
	if (id == OPT_IGNORED)
		return NULL;
	if (value || id == OPT_KCORE)
		return apply_with_value(settings, id, value ?: "full");
	settings->sampling.only_kernel |= id == OPT_ALL_KERNEL;
	settings->sampling.only_user |= id == OPT_ALL_USER;
	settings->target.all_cpus |= id == OPT_ALL_CPUS;
	settings->target.tree |= id == OPT_TREE;
	settings->sampling.off_cpu |= id == OPT_OFF_CPU;
	settings->capture.command_lines |= id == OPT_ARGV;
	settings->sampling.data_addresses |= id == OPT_DATA;
	settings->sampling.weights |= id == OPT_WEIGHT;
	if (id == OPT_BRANCH_ANY)
		settings->sampling.branch_filter |= PERF_SAMPLE_BRANCH_ANY;
	settings->quiet |= id == OPT_QUIET;
	settings->verbose |= id == OPT_VERBOSE;
	if ((id == OPT_G || id == OPT_OFF_CPU) && settings->sampling.call_graph == CALL_GRAPH_NONE)
		settings->sampling.call_graph = CALL_GRAPH_LIVE;
	if (id == OPT_LIST)
		settings->action = ACTION_LIST;
	if (id == OPT_HELP || id == OPT_VERSION)
		settings->action = id == OPT_HELP ? ACTION_HELP : ACTION_VERSION;
	return NULL;
}

static bool takes_next_word(int id, const char *word)
{
	return id == OPT_KCORE && find_name(kcore_names, word) != NO_ID;
}

int settings_output_descriptor(const char *path)
{
	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	uint64_t number;
	return (text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/")) &&
			       parse_u64(text_basename(path), &number) && number <= INT32_MAX
		       ? (int)number
		       : -1;
}

bool settings_output_is_stdout(const char *path)
{
	return settings_output_descriptor(path) == STDOUT_FILENO;
}

static struct error *check_combination(const struct settings *settings)
{
	const struct target_settings *target = &settings->target;
	if (target->tree && (target->all_cpus || target->cgroup))
		return error_format("--tree cannot go with -a or -G; choose one");
	if (target->tree && !settings_attaches(target) && !settings->command)
		return error_format("--tree needs a root; give a COMMAND, or -p");
	if (settings_samples_command(target) && !settings->command)
		return error_format("nothing to record; give a COMMAND, or -a, -p, -t, -C or -G "
				    "(see --help)");
	if (settings_attaches(target) && (target->all_cpus || target->cgroup))
		return error_format("%s cannot go with -a or -G; choose one",
				    target->user ? "-u" : "-p and -t");
	if (settings->sampling.only_kernel && settings->sampling.only_user)
		return error_format("--all-kernel cannot go with --all-user; choose one");
	if (settings->sampling.frequency_hz && settings->sampling.period)
		return error_format("-F and -c both set the rate; choose one");
	if (settings->sampling.branch_filter && settings->sampling.call_graph == CALL_GRAPH_LBR)
		return error_format("--call-graph lbr cannot go with -b or -j, which need the same "
				    "registers; use -g");
	if (settings->last_ns && settings->capture.max_size)
		return error_format("--last cannot go with --max-size; shorten --last instead");
	if (settings->last_ns && settings_output_descriptor(settings->output) >= 0)
		return error_format("--last writes several files; give -o a file name");
	return NULL;
}

struct error *settings_parse(struct settings *settings, int argc, char **argv)
{
	*settings = (struct settings){ .output = "profile.krec",
				       .capture.code_budget = 32 * MIB,
				       .capture.runtimes = UINT32_MAX,
				       .argv = argv };
	const struct option_parser parser = { .specs = specs,
					      .count = ARRAY_SIZE(specs),
					      .elders = elders,
					      .stop_at_operand = true,
					      .takes_next_word = takes_next_word,
					      .apply = apply,
					      .context = settings };
	int next;
	struct error *error = options_parse(&parser, argc, argv, &next);
	if (error)
		return error;
	/* A runtime's frames are nothing but their names. */
	if (settings->capture.embed == EMBED_NONE)
		settings->capture.runtimes = 0;
	/* As in perf. */
	settings->target.all_cpus &= !settings->target.user;
	settings->command = next < argc ? argv + next : NULL;
	return settings->action == ACTION_RECORD ? check_combination(settings) : NULL;
}

void settings_deinit(struct settings *settings)
{
	vec_deinit(&settings->target.pids);
	vec_deinit(&settings->target.tids);
	vec_deinit(&settings->target.cpus);
	vec_deinit(&settings->sampling.events);
	vec_deinit(&settings->sampling.filters);
}

void settings_print_help(FILE *out)
{
	fputs("Usage: krec [OPTIONS] [--] [COMMAND...]\n"
	      "Records a profile that krep can read on any other machine.\n"
	      "\n"
	      "  krec -g ./program         a command and its children\n"
	      "  krec -a -g sleep 10       the whole system, for ten seconds\n"
	      "  krec -g -p 1234           a running process, until it ends or Ctrl-C\n",
	      out);
	options_print_help(out, specs, ARRAY_SIZE(specs));
	fputs("\nExit status: COMMAND's; 0 if something else ended the recording; 125 if krec\n"
	      "failed; 126 or 127 if COMMAND could not run.\n",
	      out);
}
