/* krec's command line. */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/vec.h"

#include <stdio.h>

enum call_graph {
	CALL_GRAPH_NONE,
	CALL_GRAPH_LIVE,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_FP,
	CALL_GRAPH_LBR
};
enum kcore_mode {
	KCORE_SAMPLED,
	KCORE_FULL,
	KCORE_NONE
};
enum embed_mode {
	EMBED_CODE,
	EMBED_SYMBOLS,
	EMBED_NONE
};
/* Bits. */
enum runtime_choice {
	RUNTIME_PYTHON = 1,
	RUNTIME_JVM = 2,
};
enum action {
	ACTION_RECORD,
	ACTION_LIST,
	ACTION_HELP,
	ACTION_VERSION
};

enum {
	MAX_CPU = 8191,
	MAX_STACK_SIZE = 65528,	       /* the most that the kernel copies */
	MAX_DEEP_STACK_SIZE = 1 << 20, /* and that BPF adds to that */
};

/* Whom to sample. With none of these, COMMAND and its children. */
struct target_settings {
	bool all_cpus;
	u32_vec pids;
	u32_vec tids;
	u32_vec cpus;
	const char *cgroup;
	const char *user; /* a name or a number; target_add_user() puts its processes in `pids` */
	bool tree;	  /* all descendants of the processes, or of COMMAND */
};

/* A --filter, and the index of the -e before it. */
struct event_filter {
	size_t list;
	const char *expression;
};

/* Zero leaves a number to krec. */
struct sampling_settings {
	VEC(const char *) events; /* each a list, as typed */
	VEC(struct event_filter) filters;
	uint64_t frequency_hz;
	uint64_t period;
	uint64_t ring_size;
	enum call_graph call_graph;
	uint32_t stack_size;
	bool only_kernel;
	bool only_user;
	bool off_cpu;
	bool data_addresses;
	bool weights;
	uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_*, or 0 for no branch stacks */
};

struct capture_settings {
	enum kcore_mode kcore;
	enum embed_mode embed;
	uint64_t code_budget; /* bytes of user code, before compression */
	uint64_t max_size;    /* of the file, or 0 */
	bool command_lines;
	uint32_t runtimes; /* enum runtime_choice */
};

/* Strings are borrowed from argv. */
struct settings {
	enum action action;
	struct target_settings target;
	struct sampling_settings sampling;
	struct capture_settings capture;
	const char *output;
	uint64_t delay_ns;
	uint64_t duration_ns;
	uint64_t last_ns;
	bool quiet;
	bool verbose;
	char **argv;
	char **command; /* the end of argv, or NULL */
};

/* Call settings_deinit() also after an error. */
MUST_USE struct error *settings_parse(struct settings *settings, int argc, char **argv);
void settings_deinit(struct settings *settings);
void settings_print_help(FILE *out);

/* The words of the command line, as they are also stored in a recording. */
const char *settings_call_graph_name(enum call_graph mode);
const char *settings_kcore_name(enum kcore_mode mode);
const char *settings_embed_name(enum embed_mode mode);
const char *settings_target_name(const struct target_settings *target);

/* The descriptor that a path such as - or /dev/fd/3 stands for, or -1. */
int settings_output_descriptor(const char *path);
/* Whether a recording to this path takes standard output. */
bool settings_output_is_stdout(const char *path);

static inline bool settings_attaches(const struct target_settings *target)
{
	return target->pids.len || target->tids.len || target->user;
}

static inline bool settings_samples_command(const struct target_settings *target)
{
	return !target->all_cpus && (!target->cpus.len || target->tree) && !target->cgroup &&
	       !settings_attaches(target);
}

static inline bool settings_copies_stacks(const struct sampling_settings *sampling)
{
	return sampling->call_graph == CALL_GRAPH_LIVE || sampling->call_graph == CALL_GRAPH_DWARF;
}
