#include "report/cli/options.h"

const struct option_spec krep_options[] = {
	{ .help = "Modes (default: --tui on a terminal, else --stdio):" },
	{ OPT_TUI, 0, "tui", NULL, "browse the profile in the terminal" },
	{ OPT_STDIO, 0, "stdio", NULL, "print the table, with call graphs" },
	{ OPT_ANNOTATE, 0, "annotate", "SYMBOL",
	  "show a function's instructions and their cost; also takes SYMBOL+0x5 or an address" },
	{ OPT_WAITS, 0, "waits", NULL, "show where threads waited, for how long, and on whom" },
	{ OPT_PROCESSES, 0, "processes", NULL,
	  "show the process tree, with times and command lines" },
	{ OPT_SCRIPT, 0, "script", NULL, "print every sample, as perf script does" },
	{ OPT_INFO, 0, "info", NULL, "describe the machine, the events and what is missing" },
	{ OPT_SUMMARY, 0, "summary", NULL, "print one screen to paste into a bug report" },
	{ OPT_VERIFY, 0, "verify", NULL, "check every byte; exit 1 if cut or damaged" },
	{ OPT_AUDIT, 0, "audit", NULL, "list what the file discloses" },
	{ OPT_DIFF, 0, "diff", "BASE", "rank functions by their change since BASE" },
	{ OPT_EXPORT, 0, "export", "FORMAT",
	  "write folded, svg, html, pprof, firefox or perfetto" },
	{ OPT_PACK, 0, "pack", NULL,
	  "write a self-contained copy to attach, to -o, which may end in .gz or .zip" },
	{ OPT_TOP, 0, "top", NULL, "browse the last seconds of a pipe or a growing file" },

	{ .help = "Input and output:" },
	{ OPT_INPUT, 'i', "input", "FILE", "read FILE, like an operand" },
	{ OPT_OUTPUT, 'o', "output", "FILE", "write to FILE, not to standard output" },
	{ OPT_WINDOW, 0, "window", "SECONDS", "how much --top shows (default: 3)" },
	{ OPT_JSON, 0, "json", NULL,
	  "JSON, for tables, --diff, --waits, --processes, --info, --audit and --script" },
	{ OPT_CSV, 0, "csv", NULL, "CSV, for tables and --diff" },
	{ OPT_FIELDS, 'F', "fields", "COLUMNS",
	  "for --script, some of comm, pid, tid, cpu, time, period, event, trace, ip, sym, symoff, "
	  "dso and srcline; or changes such as +pid,-period" },
	{ OPT_NS, 0, "ns", NULL, "times in nanoseconds, for --script" },
	{ OPT_HEADER, 0, "header", NULL, "start text with the facts of the machine" },

	{ .help = "Tables and graphs:" },
	{ OPT_SORT, 's', "sort", "KEYS",
	  "any of comm, pid, tid, cpu, dso, sym, srcline, srcfile, cgroup, host, and any field "
	  "(default: dso,sym)" },
	{ OPT_CHILDREN, 0, "children", NULL, "show and sort by total cost, callees included" },
	{ OPT_NO_CHILDREN, 0, "no-children", NULL, "sort by self cost (the default)" },
	{ OPT_CALL_GRAPH, 'g', "call-graph", "[HOW]",
	  "none; callee (from each row up to its callers); caller (from callers down); fractal, "
	  "flat or folded; and the "
	  "smallest branch in percent, as in -g callee,0.1" },
	{ OPT_SHOW_SAMPLES, 'n', "show-nr-samples", NULL, "add a column of sample counts" },
	{ OPT_SHOW_PERIOD, 0, "show-total-period", NULL, "add a column of summed periods" },
	{ OPT_SECONDS, 0, "seconds", NULL, "add each row's time in seconds" },
	{ OPT_PERCENT_LIMIT, 0, "percent-limit", "P", "hide rows below P percent" },
	{ OPT_MAX_ROWS, 0, "max-rows", "N", "show only the first N rows" },
	{ OPT_MAX_STACK, 0, "max-stack", "N", "keep only the innermost N frames of each stack" },
	{ OPT_WEIGHT, 0, "weight", "HOW",
	  "weigh by period (the default), samples, or a numeric field" },
	{ OPT_LATENCY, 0, "latency", NULL,
	  "weigh by wall-clock time: divide each sample by the threads then running" },
	{ OPT_WALL, 0, "wall", NULL, "show time on and off the CPU together" },
	{ OPT_STATS, 0, "stats", "FIELD",
	  "add its count, sum, mean, median, 99th percentile and maximum" },
	{ OPT_HISTOGRAM, 0, "histogram", NULL, "add each row's histogram of that field" },
	{ OPT_GROUP, 0, "group", NULL, "show events side by side, with ratios such as IPC" },
	{ OPT_BRANCHES, 'b', "branch-stack", NULL,
	  "a row for each taken branch, with its mispredictions" },
	{ OPT_NO_INLINE, 0, "no-inline", NULL, "leave out inlined functions" },
	{ OPT_HIDE_RUNTIME, 0, "hide-runtime", NULL,
	  "leave out Python's and the JVM's own native frames" },
	{ OPT_NO_DEMANGLE, 0, "no-demangle", NULL, "keep C++ and Rust names mangled" },

	{ .help = "Filters (lists take commas; in names, * is any text and !NAME excludes):" },
	{ OPT_EVENT, 'e', "event", "NAME", "only this event" },
	{ OPT_COMMS, 'c', "comms", "NAMES", "only threads of these names" },
	{ OPT_PID, 0, "pid", "PIDS", "only these processes" },
	{ OPT_TID, 0, "tid", "TIDS", "only these threads" },
	{ OPT_CPU, 'C', "cpu", "CPUS", "only these CPUs, such as 0-3,8" },
	{ OPT_CGROUPS, 0, "cgroups", "NAMES", "only these cgroups or container IDs" },
	{ OPT_TIME, 0, "time", "FROM,TO",
	  "only this range: seconds from the start, or times of day such as 17:52:58" },
	{ OPT_WHERE, 0, "where", "EXPR", "only samples whose fields match, such as 'count > 10'" },
	{ OPT_NO_IDLE, 0, "no-idle", NULL, "leave out idle CPUs" },
	{ OPT_FOCUS, 0, "focus", "NAMES", "only stacks that hold such a function or binary" },
	{ OPT_IGNORE, 0, "ignore", "NAMES", "leave out the stacks that hold one" },
	{ OPT_HIDE_UNRESOLVED, 'U', "hide-unresolved", NULL, "only functions that have a name" },
	{ OPT_DSOS, 'd', "dsos", "NAMES", "only code of these binaries or modules" },
	{ OPT_SYMBOLS, 'S', "symbols", "NAMES", "only these functions" },

	{ .help = "Annotation:" },
	{ OPT_SYNTAX, 'M', "disassembler-style", "STYLE", "att (the default) or intel" },
	{ OPT_NO_SOURCE, 0, "no-source", NULL, "do not interleave source lines" },
	{ OPT_ASM_RAW, 0, "asm-raw", NULL, "show each instruction's bytes" },
	{ OPT_HOT, 0, "hot", NULL, "show only the regions that have samples" },

	{ .help = "Packing:" },
	{ OPT_REDACT, 0, "redact", "WHAT",
	  "remove any of host, paths, comms, names, code, kaslr, fields, argv, or all" },
	{ OPT_WITH_SOURCE, 0, "with-source", NULL, "add the source lines of annotated functions" },
	{ OPT_MAX_SIZE, 0, "max-size", "SIZE",
	  "give up detail until it fits, such as 500kB or 25MB" },

	{ .help = "Debug files (used only if their build ID matches):" },
	{ OPT_VMLINUX, 'k', "vmlinux", "FILE", "the kernel's image, for lines and patches" },
	{ OPT_KALLSYMS, 0, "kallsyms", "FILE", "kernel symbols for a perf.data" },
	{ OPT_SYMFS, 0, "symfs", "DIR", "look for binaries under DIR" },
	{ OPT_DEBUG_DIR, 0, "debug-dir", "DIR", "look for debug files in DIR too" },
	{ OPT_SOURCE_DIR, 0, "source-dir", "DIR", "look for source files in DIR too" },
	{ OPT_NO_DEBUGINFOD, 0, "no-debuginfod", NULL, "ignore DEBUGINFOD_URLS" },

	{ .help = "General:" },
	{ OPT_COLOR, 0, "color", "WHEN", "auto (the default), always or never" },
	{ OPT_NO_PAGER, 0, "no-pager", NULL, "do not page text on a terminal" },
	{ OPT_QUIET, 'q', "quiet", NULL, "no progress, and no warning but of cuts and losses" },
	{ OPT_HELP, 'h', "help", NULL, "print this help" },
	{ OPT_VERSION, 'V', "version", NULL, "print the program's and the format's versions" },

	/* perf's spellings. */
	{ OPT_STDIO, 0, "stdio2", NULL, NULL },
	{ OPT_INFO, 0, "header-only", NULL, NULL },
	{ OPT_INVERTED, 'G', "inverted", NULL, NULL },
	{ OPT_INLINE, 0, "inline", NULL, NULL },
	{ OPT_DEMANGLE, 0, "demangle", NULL, NULL },
	{ OPT_SOURCE, 0, "source", NULL, NULL },
	{ OPT_COLOR, 0, "stdio-color", "WHEN", NULL },
	{ OPT_IGNORED, 'f', "force", NULL, NULL },
	{ OPT_PARENT, 'p', "parent", "PIDS", NULL },
	{ OPT_SEPARATOR, 't', "field-separator", "TIDS", NULL },
	{ OPT_SYMBOLS, 0, "symbol", "NAMES", NULL },
};

const char krep_elder_options[] =
	" tui stdio annotate script info verify audit diff export pack input output json csv sort "
	"children no-children call-graph show-nr-samples show-total-period percent-limit weight "
	"no-inline no-demangle event comms pid tid cpu cgroups time no-idle dsos symbols "
	"disassembler-style no-source asm-raw redact with-source vmlinux kallsyms symfs debug-dir "
	"source-dir no-debuginfod color no-pager quiet help version stdio2 header-only inverted "
	"inline demangle source stdio-color force header ";

const size_t krep_option_count = ARRAY_SIZE(krep_options);
