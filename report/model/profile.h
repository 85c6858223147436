/*
 * The profile that every view reads: interned functions, frames and stacks, and samples in columns.
 * Things refer to each other by index. Replay builds it; views only read it.
 */
#pragma once

#include "libcommon/base/fields.h"
#include "libcommon/base/kinds.h"
#include "libcommon/base/strpool.h"

struct profile_fact {
	str_id key; /* FACT_* of libcommon/base/facts.h */
	str_id value;
};

struct profile_note {
	str_id topic;	 /* NOTE_* */
	uint32_t object; /* or NO_ID */
	str_id cause;
	str_id remedy;
};

/* The bytes of a file that hold one kind of thing, such as "samples" or "code". */
struct profile_part {
	str_id name;
	uint64_t bytes;
};

/* One input file, and so one machine. */
struct profile_input {
	str_id path;
	str_id host; /* the host name, or the file's name where there is none */
	uint64_t file_size;
	uint32_t format_version; /* 0 for a perf.data */
	bool finished;
	bool lacks_waits; /* it has the scheduler's events of only some threads */
	uint32_t damaged_chunks;
	uint64_t counters[COUNTER_COUNT];
	/* On the input's own clock; they include every sample. --time counts from start_ns. */
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t start_unix_ns; /* start_ns in real time, or 0 if that is not known */
	/* Its samples are these, in time order. */
	size_t first_sample;
	size_t sample_count;
	VEC(struct profile_fact) facts;
	VEC(struct profile_note) notes;
	VEC(struct profile_part) parts; /* empty for a perf.data */
};

/* Inputs share an event of the same name and unit. */
struct profile_event {
	str_id name;
	enum event_unit unit;
	uint64_t frequency_hz;
	uint64_t period;
	uint32_t leader; /* of its group, perhaps itself; or NO_ID */
	/* If it had a counter for only a share of the time, the least such. Its periods are scaled
	 * up. */
	uint32_t counted_ppm;
};

/* The fields that an event has in one input. Their names are among the profile's strings. */
struct profile_schema {
	uint32_t event;
	field_vec fields; /* a FIELD_COUNTER's event is one of the profile's, or NO_ID */
	str_id format_text;
	str_id filter;
	struct trace_format *format; /* or NULL */
	uint32_t traced_count;	     /* so many first fields are the format's */
	uint32_t branch_field;	     /* or NO_ID */
	uint64_t stack_fields;	     /* a bit for each */
	bool is_of_waits;	     /* its fields are those of libcommon/sched/waits.h */
};

/* Of a sample that stands for a branch: 1 or 0, if the CPU says. */
#define FIELD_MISPREDICTED "mispredict"

/* A taken branch. Its stack has two frames: the leaf is its source, and the other its target. */
struct profile_branch {
	uint32_t stack;
	uint32_t flags; /* enum branch_flag */
};

/* Its index is also that of its image in the catalog (report/symbols/catalog.h). */
struct profile_object {
	enum object_kind kind;
	enum arch arch;
	uint32_t input;
	str_id name; /* "libc.so.6", "[kernel]", "[xfs]", "[bpf]", "[vdso]", "[jit]", "[unknown]" */
	str_id path;
	struct build_id id;
	uint64_t runtime_addr; /* these three as in struct object_info */
	uint64_t size;
	uint64_t loaded_ns;
};

/* A physical function. Code without a name has one too, called "binary+0xOFFSET". */
struct profile_function {
	uint32_t object;
	str_id name;	     /* to show: demangled, unless the user asked otherwise */
	str_id raw_name;     /* as in the symbol table; 0 if it has no name */
	uint64_t start;	     /* an object address, as frames have */
	uint64_t size;	     /* 0 if its extent is unknown */
	uint32_t jit_symbol; /* for image_function.jit_symbol */
	/* Where it is defined, if that is what tells it from its namesakes; else 0. */
	str_id file;
	uint32_t line;
	str_id place; /* as little of those two as tells it from them: "util.py", "a/util.py:7" */
	/*
	 * The function whose row this one shares, often itself: the first of that name in an object
	 * of that name. It joins a module's reloads, a JIT's recompilations and several inputs, but
	 * not the overloads or static namesakes within one binary.
	 */
	uint32_t row;
};

/* One level of a frame's inline chain. */
struct profile_line {
	str_id function; /* to show */
	str_id file;	 /* 0 if unknown */
	uint32_t line;
};

struct profile_frame {
	uint64_t addr; /* the ELF address in a binary, else the runtime address */
	uint32_t function;
	/*
	 * Empty until replay_add_lines(), and where nothing is known. Innermost first: the last is
	 * the place in the physical function, and those before it are inlined frames.
	 */
	uint32_t first_line;
	uint16_t line_count;
	bool is_return; /* addr is that of the instruction after a call */
	/*
	 * A runtime's inlined method is a frame like any other, and so has a cost of its own. It
	 * has no address, and its function no start. A runtime's frames always have their one line.
	 */
	bool is_inlined;
};

/*
 * A node of the stack tree; a parent's index is below its children's. The first STACK_END_COUNT
 * nodes are the roots, one for each enum stack_end, and have neither parent nor frame.
 */
struct profile_stack {
	uint32_t parent;
	uint32_t frame;
	uint16_t depth; /* frames from the root, this one included */
	uint8_t end;	/* enum stack_end: its root */
};

struct profile_process {
	uint32_t input;
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t start_ns;   /* 0 if it was running before the recording */
	uint64_t exit_ns;    /* 0 if it outlived it */
	str_id command_line; /* of its last program, with krec --argv; else 0 */
};

/* A thread under one name. */
struct profile_thread {
	enum thread_kind kind;
	uint32_t input;
	uint32_t process;
	uint32_t pid;
	uint32_t tid;
	str_id comm;
	str_id cgroup;
};

/* The time for which a thread's waits were followed. There may be several for one thread. */
struct profile_life {
	uint32_t thread;
	uint64_t start_ns;
	uint64_t end_ns;
};

/* Every sample's stack has at least one frame. */
struct profile_samples {
	size_t len;
	size_t cap;
	uint64_t *time_ns;
	uint64_t *period;
	uint32_t *thread;
	uint32_t *stack;
	uint16_t *cpu; /* PROFILE_NO_CPU if it was not recorded */
	uint16_t *event;
	/* NULL until the profile has a schema. Then profile_field_place(), or 0 for no fields. */
	uint64_t *fields;
};

enum {
	PROFILE_NO_CPU = UINT16_MAX
};

struct profile {
	struct strpool strings;
	VEC(struct profile_input) inputs;
	VEC(struct profile_event) events;
	VEC(struct profile_object) objects;
	VEC(struct profile_function) functions;
	VEC(struct profile_frame) frames;
	VEC(struct profile_line) lines;
	VEC(struct profile_stack) stacks;
	VEC(struct profile_process) processes;
	VEC(struct profile_thread) threads;
	VEC(struct profile_life) lives;
	struct profile_samples samples;
	VEC(struct profile_schema) schemas;
	/*
	 * The samples' rows: a bit for each field that is present, and then a word for each. That
	 * is a number, a str_id, a stack, or for branches the index of the first << 16 | their
	 * count. See field.h.
	 */
	u64_vec field_words;
	VEC(struct profile_branch) branches;
	/* Each sample stands for one taken branch, and these many were recorded. */
	bool lists_branches;
	size_t samples_before_branches;
	uint32_t max_stack;	/* the frames that profile_cut_stacks() has left, or 0 */
	uint32_t *uncut_stacks; /* by sample, if there is a max_stack */

	/* For building. */
	struct hashmap stack_by_parent_and_frame;
	struct hashmap row_by_names;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

/* An input's second event of one name is NAME#2. This is the length without that number. */
size_t profile_event_name_length(const char *name);

/* Sets the function's `row`, and returns its index. */
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
/* The node for `frame` called from `parent`, whose depth must be below STACK_MAX_DEPTH. */
uint32_t profile_intern_stack(struct profile *profile, uint32_t parent, uint32_t frame);
/* For a call of that which comes soon. */
void profile_prefetch_stack(const struct profile *profile, uint32_t parent, uint32_t frame);
/* The innermost `depth` frames of the stack, cut off at END_DEPTH_LIMIT if it has more. */
uint32_t profile_cut_stack(struct profile *profile, uint32_t stack, uint32_t depth);
/* Does that to the stack of every sample. */
void profile_cut_stacks(struct profile *profile, uint32_t depth);
/* Makes room for `count` samples in all; the caller fills the columns and raises `len`. */
void profile_reserve_samples(struct profile *profile, size_t count);

/* Takes over what the schema owns. Returns its index. */
uint32_t profile_add_schema(struct profile *profile, struct profile_schema schema);
/* By event. The caller frees it. */
MUST_USE bool *profile_events_with_samples(const struct profile *profile);
/* The first event of that unit, or NO_ID. */
uint32_t profile_find_event(const struct profile *profile, enum event_unit unit);
void profile_samples_reserve(struct profile_samples *samples, size_t count, bool with_fields);
void profile_samples_move(struct profile_samples *samples, size_t from, size_t to);
void profile_samples_deinit(struct profile_samples *samples);
void profile_set_fact(struct profile *profile, uint32_t input, const char *key, const char *value);
/* Borrowed, or NULL. */
const char *profile_fact(const struct profile *profile, uint32_t input, const char *key);
/* Does nothing if the input has that note already. */
void profile_add_note(struct profile *profile, uint32_t input, const char *topic, uint32_t object,
		      const char *cause, const char *remedy);

/* Any bytes but NUL: escape it for the output at hand. Borrowed until profile_destroy(). */
static inline const char *profile_text(const struct profile *profile, str_id id)
{
	return strpool_get(&profile->strings, id);
}

/* A schema, and where a row starts in field_words. */
static inline uint64_t profile_field_place(uint32_t schema, size_t row)
{
	return (schema + UINT64_C(1)) << 40 | row;
}

static inline uint32_t profile_place_schema(uint64_t place)
{
	return (uint32_t)(place >> 40) - 1;
}

static inline size_t profile_place_row(uint64_t place)
{
	return place & ((UINT64_C(1) << 40) - 1);
}

static inline uint32_t profile_branch_source(const struct profile *profile,
					     struct profile_branch branch)
{
	return profile->stacks.data[branch.stack].frame;
}

static inline uint32_t profile_branch_target(const struct profile *profile,
					     struct profile_branch branch)
{
	return profile->stacks.data[profile->stacks.data[branch.stack].parent].frame;
}

static inline bool profile_stack_is_root(uint32_t stack)
{
	return stack < STACK_END_COUNT;
}

static inline const struct profile_function *profile_frame_function(const struct profile *profile,
								    uint32_t frame)
{
	return &profile->functions.data[profile->frames.data[frame].function];
}

static inline const struct profile_object *profile_frame_object(const struct profile *profile,
								uint32_t frame)
{
	return &profile->objects.data[profile_frame_function(profile, frame)->object];
}

/* The node itself, or that of the compiled method which its frame is inlined into. */
static inline uint32_t profile_physical_stack(const struct profile *profile, uint32_t stack)
{
	while (!profile_stack_is_root(stack) && profile->stacks.data[stack].depth > 1 &&
	       profile->frames.data[profile->stacks.data[stack].frame].is_inlined)
		stack = profile->stacks.data[stack].parent;
	return stack;
}
