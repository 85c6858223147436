/* The keys under which a recording describes its machine and itself. Values are text. */
#pragma once

#define FACT_HOST "host"
#define FACT_ARCH "arch"		     /* as arch_name() spells it */
#define FACT_KERNEL "kernel"		     /* uname -r */
#define FACT_KERNEL_VERSION "kernel_version" /* uname -v */
#define FACT_KERNEL_BUILD_ID "kernel_build_id"
#define FACT_OS "os"
#define FACT_CPU_MODEL "cpu_model"
#define FACT_CPUS "cpus"		   /* online at the start */
#define FACT_RECORDED_CPUS "recorded_cpus" /* how many -C named; absent without it */
#define FACT_MEMORY "memory"		   /* bytes */
/* Followed by a name from /sys/devices/system/cpu/vulnerabilities. */
#define FACT_MITIGATION_PREFIX "mitigation."
#define FACT_RECORDER "recorder" /* program and version */
#define FACT_COMMAND_LINE "command_line"
#define FACT_TARGET "target"	     /* system, command, process, thread, cpu or cgroup */
#define FACT_CALL_GRAPH "call_graph" /* none, live, dwarf or fp */
#define FACT_STACK_SIZE "stack_size" /* bytes asked of the kernel with each sample */
#define FACT_KCORE "kcore"	     /* sampled, full or none */
#define FACT_EMBED "embed"	     /* code, symbols or none */
/* One moment on both clocks: the samples' own, and nanoseconds since 1970. */
#define FACT_START_NS "start_ns"
#define FACT_START_UNIX_NS "start_unix_ns"
/*
 * Scripts that have not changed since this moment are those that ran: when the first interpreter
 * started. It is 0 if one of them had files of its own, as in a container.
 */
#define FACT_SCRIPTS_UNIX_NS "scripts_unix_ns"
#define FACT_UTC_OFFSET "utc_offset" /* of the machine's time zone, such as +0100 */
#define FACT_END_NS "end_ns"	     /* absent from a recording that was cut */
#define FACT_PACKED "packed"	     /* the krep that packed it */
#define FACT_REDACTED "redacted"     /* what --redact removed, with commas between */
/* Recordings with the same value were redacted together: a stand-in means the same in each. */
#define FACT_STAND_INS "stand_ins"
/* How many samples the filters of --pack left out. Losses are a share of those too. */
#define FACT_FILTERED_OUT "filtered_out"
/* --max-size has rounded the times of samples down to multiples of this. */
#define FACT_TIME_STEP_NS "time_step_ns"
/*
 * Followed by an event's ID: the millionths of the time for which it had a counter. The first says
 * that its periods are still to be scaled up, and the second that they have been.
 */
#define FACT_MULTIPLEXED_PREFIX "multiplexed."
#define FACT_SCALED_PREFIX "scaled."
#define PPM 1000000U

/* With a number after it, the whole path of an executable after --redact comms. */
#define REDACTED_PROGRAM_PREFIX "program-"
/* Likewise for an interpreter, which --hide-runtime must still know. */
#define REDACTED_RUNTIME_PREFIX REDACTED_PROGRAM_PREFIX "runtime-"

/* What a note is about. A note says what is missing or was changed, why, and what to do. */
#define NOTE_EVENT "event"
#define NOTE_KALLSYMS "kallsyms"
#define NOTE_KERNEL_TEXT "kernel-text"
#define NOTE_MODULES "modules"
#define NOTE_BINARY "binary"
#define NOTE_JIT "jit"
#define NOTE_RUNTIME "runtime"			  /* frames of Python or Java are missing */
#define NOTE_DETAIL "detail"			  /* worth no warning: only --info shows it */
#define NOTE_NO_DURATIONS " no durations, since " /* within the cause of a NOTE_OMITTED */
#define NOTE_TARGET "target"
#define NOTE_SETID "setid" /* it names a process */
#define NOTE_BUDGET "budget"
#define NOTE_LOSS "loss"
#define NOTE_DAMAGE "damage"
#define NOTE_DEBUG_FILE "debug-file"
#define NOTE_OMITTED "omitted"	   /* asked for or in the file, but not sampled or not shown */
#define NOTE_PRECISION "precision" /* stacks were unwound from a precise event's samples */

/* For printf, with the event's name. */
#define NOTE_PRECISION_CAUSE                                                                    \
	"%s is a precise event, whose address is of an earlier instant than the registers and " \
	"stack, so many user stacks may be wrong"
#define NOTE_PRECISION_REMEDY "record with -e cycles, without :p or :P, or with --call-graph fp"

/* For data addresses that were recorded without the calls of mremap. */
#define NOTE_REMAP_CAUSE                                                                     \
	"memory that mremap or realloc moved or grew is not followed: its dso_daddr may be " \
	"[unknown], or name what was mapped there before"
