/*
 * Adds one input to a profile, whatever its format. Loading has four phases:
 *
 *   decode   a reader turns bytes into records (format/reader.h, perf_stream.h);
 *   resolve  addresses become frames, where the recorder has not done that (libcommon/resolve);
 *   intern   builder_frame(), builder_stack() and builder_add_*() keep each distinct thing once;
 *   name     builder_commit() finds the function of each new frame, and puts samples in order.
 *
 * Views may read the profile after a commit, until more is added. Then commit again: symbols that
 * have come meanwhile also name the earlier samples.
 */
#pragma once

#include "format/records.h"
#include "libcommon/unwind/unwind.h"
#include "report/replay/budget.h"
#include "report/replay/pairing.h"
#include "report/replay/replay.h"

enum {
	RECENT_STACKS = 16,
	SHALLOW_DEPTH = 4,
	WAITING_STACKS = 64,
};

struct built_object {
	struct image *image;
	struct unwind_table *table;
	bool table_known;
	size_t symbol_count; /* at the last commit */
	bool has_new_symbols;
	bool is_of_runtime; /* a binary of Python or the JVM itself */
	/* Of the input that has it last. */
	uint32_t input;
	uint64_t runtime_addr;
	uint64_t identity; /* see builder_sharing.c; 0 if no other input can have it too */
};

struct built_frame {
	struct raw_frame raw;
	bool depends_on_time; /* it stands in for its JIT function until a commit */
	bool is_copy;	      /* of such a frame, for one of those functions */
	uint32_t inlined; /* for a runtime's: one more than where builder->inlined has them; or 0 */
};

enum root_verdict {
	ROOT_UNJUDGED,
	ROOT_YES,
	ROOT_NO,
};

/* What the builders of one profile pass on to each other. All zeros at first. */
struct known_code {
	bool is_shared; /* there are several inputs */
	/* These three are by the profile's index. */
	VEC(struct built_object) objects;
	VEC(struct built_frame) frames;
	VEC(uint8_t) roots; /* enum root_verdict of each frame; apart, to stay in the cache */
	struct hashmap frame_by_hash;
	struct hashmap function_by_hash;
	struct hashmap object_by_identity;
	struct hashmap pieces; /* the code, CFI and lines that shared objects have */
};

void known_code_deinit(struct known_code *known);

struct built_schema {
	uint32_t recorded; /* fields */
	uint32_t width;	   /* those, and the ones that pairing may add */
};

/* The last stack of some threads, root first. The next one usually starts the same. */
struct recent_stack {
	enum stack_end end;
	VEC(struct recent_level {
		struct raw_frame frame;
		uint32_t stack;
	}) levels;
};

/* A sample's stack that is interned later, together with others. */
struct waiting_stack {
	size_t sample;
	size_t count;
	struct raw_frame frames[SHALLOW_DEPTH]; /* root first */
};

struct builder {
	struct profile *profile;
	struct catalog *catalog;
	const struct replay_options *options;
	struct known_code *known;
	uint32_t input;
	struct budget budget;
	/* The input's own start here. */
	uint32_t first_process;
	uint32_t first_thread;
	uint32_t first_object;
	uint32_t first_frame;
	uint32_t first_stack;
	uint32_t first_schema;
	uint32_t first_unnamed_frame;

	/* A process of a recording is one program that a PID ran. A commit joins them. */
	VEC(struct profile_process) programs;
	u32_vec program_of_thread;
	/* How its objects were stored. Only inputs that are alike in that share any. */
	enum flavour {
		FLAVOUR_PERF,
		FLAVOUR_PERF_WITHOUT_KALLSYMS,
		FLAVOUR_RESOLVED,
		FLAVOUR_RAW
	} flavour;
	bool moves_kernel_code;

	struct hashmap frame_by_stand_in_and_function;
	bool has_stand_ins;
	bool reshapes_stacks;		/* it has a runtime, or a binary of one */
	struct budget reshaping_budget; /* apart, since the writer does not reckon with that */
	u32_vec inlined;		/* lists of frames, outermost first, each ended by NO_ID */
	struct hashmap inlined_by_hash;
	VEC(bool) has_runtime_frame; /* by stack, while the runtime is hidden */
	VEC(struct built_schema) schemas;
	struct hashmap copies_by_event;
	struct hashmap shown_by_symbol;
	u32_vec counted_ppm; /* by event; 0 for one that needs no scaling */
	struct pairing pairing;
	uint32_t unknown_objects[2]; /* user and kernel; NO_ID until needed */
	uint32_t unknown_thread;
	struct recent_stack recent[RECENT_STACKS];
	struct waiting_stack waiting[WAITING_STACKS];
	size_t waiting_count;
	struct buffer text;
	u32_vec path;
};

/* Adds the input. The builder borrows the first four arguments. */
void builder_init(struct builder *builder, struct profile *profile, struct catalog *catalog,
		  struct known_code *known, const struct replay_options *options, const char *path,
		  uint64_t file_size);
/* Completes what has been added since the last commit. Fails if that overspent the budget. */
MUST_USE struct error *builder_commit(struct builder *builder);
void builder_deinit(struct builder *builder);

static inline struct profile_input *builder_input(const struct builder *builder)
{
	return &builder->profile->inputs.data[builder->input];
}

/* Once this is false, stop adding to the input. */
static inline bool builder_has_room(const struct builder *builder)
{
	return budget_has_room(&builder->budget) && builder->profile->stacks.len < NO_ID / 2;
}

/* These two keep the first few thousand. */
void builder_set_fact(struct builder *builder, const char *key, const char *value);
void builder_add_note(struct builder *builder, const char *topic, uint32_t object,
		      const char *cause, const char *remedy);
/* Says what is wrong with the file, and for a cut one how much time survives. Call it last. */
void builder_add_damage(struct builder *builder, const char *what, bool is_cut, const char *remedy);

/* Returns an index in `programs`, which is what a thread refers to. */
uint32_t builder_add_process(struct builder *builder, const struct record_process *process);
/* Each returns an index in the profile. References may be NO_ID for something lost. */
uint32_t builder_add_event(struct builder *builder, const struct record_event *event);

uint32_t builder_add_thread(struct builder *builder, const struct record_thread *thread);
/*
 * It may be one that an earlier input has added. A frame-pointer chain counts as whole only if its
 * image has its root's symbol by then.
 */
uint32_t builder_add_object(struct builder *builder, const struct object_info *info);
uint32_t builder_unknown_object(struct builder *builder, bool in_kernel);
uint32_t builder_frame(struct builder *builder, struct raw_frame frame);
/* `parent` itself if that is as deep as a stack can be. */
uint32_t builder_call(struct builder *builder, uint32_t parent, uint32_t frame);
/* Frames are leaf first. `thread` is only a hint for speed. */
uint32_t builder_stack(struct builder *builder, uint32_t thread, enum stack_end end,
		       const struct raw_frame *frames, size_t count);
/* The frames of `inner` called from `outer`, which says why the stack ends. */
uint32_t builder_join(struct builder *builder, uint32_t outer, uint32_t inner);
/* This leaves out the sample's fields. */
void builder_add_sample(struct builder *builder, const struct record_sample *sample);
/*
 * Likewise with frames in place of its stack, which it may lack until the next call below or a
 * commit. If there are none, the caller must give it some before the commit.
 */
void builder_add_stacked_sample(struct builder *builder, const struct record_sample *sample,
				enum stack_end end, const struct raw_frame *frames, size_t count);
void builder_intern_waiting(struct builder *builder);

/* The fields that an event has in this input, or NO_ID. Events are given by the profile's index. */
uint32_t builder_add_schema(struct builder *builder, uint32_t event,
			    const struct record_event *declared);
/* The event had a counter for only that share of the time. Call it before its samples come. */
void builder_scale_event(struct builder *builder, uint32_t event, uint32_t counted_ppm,
			 bool is_scaled);
/* Stores one sample's values, which may be NULL. Returns their place, or 0 for the schema NO_ID. */
uint64_t builder_add_fields(struct builder *builder, uint32_t schema,
			    const struct field_values *values);
/*
 * Adds the sample with those fields, unless its event is NO_ID. Each other event of its group that
 * they say has counted something gets a sample too.
 */
void builder_add_fielded_sample(struct builder *builder, const struct record_sample *sample,
				uint64_t place);

static inline struct built_object *builder_object(const struct builder *builder, uint32_t object)
{
	return &builder->known->objects.data[object];
}

static inline bool builder_inherited(const struct builder *builder, uint32_t object)
{
	return object < builder->first_object;
}

/* An address of this input's, as the object has it. */
uint64_t builder_place_addr(const struct builder *builder, uint32_t object, uint64_t addr);
/*
 * Whether the object is still without a record of that type for a range. If so it must be added,
 * at *addr, which this places.
 */
bool builder_lacks_piece(struct builder *builder, uint32_t object, enum chunk_type type,
			 uint64_t *addr, uint64_t size);
/* Likewise. A name takes the place of an extent that had none. */
bool builder_lacks_symbol(struct builder *builder, uint32_t object, struct symbol *symbol);

/* What the unwinder needs to know at an address in a mapping of one of the input's objects. */
struct unwind_region builder_region(struct builder *builder, struct mapping mapping,
				    uint64_t runtime_addr, uint64_t time_ns);

/* The rest is for the builder's own files. */

static inline struct built_frame *built_frame(const struct builder *builder, uint32_t frame)
{
	return &builder->known->frames.data[frame];
}

static inline uint32_t builder_intern_stack(struct builder *builder, uint32_t parent,
					    uint32_t frame)
{
	const size_t known = builder->profile->stacks.len;
	const uint32_t stack = profile_intern_stack(builder->profile, parent, frame);
	budget_charge(&builder->budget, COST_STACK_NODE, stack == known);
	return stack;
}

/* The earlier input's object that is the same code, or NO_ID. Sets what identifies it. */
uint32_t builder_find_shared(struct builder *builder, const struct object_info *info,
			     uint64_t *ret_identity);
/* Lets later inputs have this one's objects, unless it is damaged. */
void builder_offer_objects(struct builder *builder);
void builder_push_frame(struct builder *builder, struct built_frame built);
/* For a shallow stack, whose sample has just its end so far. */
void builder_let_wait(struct builder *builder, size_t sample, const struct raw_frame *frames,
		      size_t count);
/* builder_call() for an input with a runtime. */
uint32_t builder_call_with_runtimes(struct builder *builder, uint32_t parent, uint32_t frame);
/* Gives a runtime's frame its line. */
void builder_add_runtime_line(struct builder *builder, uint32_t frame);
/* Sets the function's file and line, if it needs them. */
void builder_find_definition(struct builder *builder, struct profile_function *function);
/* Sets the `place` of each function that has a file. */
void builder_tell_namesakes_apart(struct builder *builder);
/* Whether threads start in the frame's function. It is all that interning asks of names. */
bool builder_is_thread_root(struct builder *builder, uint32_t frame);
/* Names the frames. The samples from that one on are the new ones, in time order. */
void builder_name_frames(struct builder *builder, size_t first_sample);
/* Makes the input's processes anew from its programs. */
void builder_join_programs(struct builder *builder);
