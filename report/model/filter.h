/* Which samples a view is about. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"
#include "report/model/cost.h"
#include "report/model/profile.h"

/* The names are borrowed. */
typedef VEC(const char *) name_list;

enum code_space {
	SPACE_ANY,
	SPACE_KERNEL,
	SPACE_USER,
};

/*
 * All zeros keeps every sample of the first event. An empty list keeps everything. With wildcards,
 * a name that starts with '!' leaves out what it matches.
 */
struct filter {
	uint32_t event;
	enum weight_kind weight;
	const char *weight_field; /* samples without it are left out */
	bool all_events;
	bool clips_all_waits; /* to the time range, even with all_events */
	bool wildcards;	      /* a '*' in a name stands for any text */

	/* Sample filters: percentages are of what these keep. */
	bool no_idle;
	name_list comms;
	name_list cgroups; /* a path (with all below it), a shortened name, or a container's ID */
	u32_vec pids;
	u32_vec tids;
	u32_vec cpus;
	/* A sample needs a frame of the first list, and none of the second: functions or binaries.
	 */
	name_list focus;
	name_list ignore;
	name_list wheres; /* expressions that where_parse() takes, all of which must hold */
	/*
	 * From each input's start_ns, half-open. A to_ns of 0 is the end. If the one event is
	 * off-CPU time, a wait counts for the part of it that is in the range.
	 */
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t origin_unix_ns; /* if not 0, they count from this moment in every input */
	bool is_by_clock;	 /* they were given as times of day */

	/* Code filters: they pick rows, and samples by their innermost frame. */
	name_list dsos; /* a name, a path, or a module's name without its brackets */
	name_list symbols;
	enum code_space space;
	bool hides_unnamed;
};

/* The copy has lists of its own, and borrows the same names. */
struct filter filter_copy(const struct filter *filter);
void filter_deinit(struct filter *filter);

/* Sets `event` to the one of that name. The error lists those that there are. */
MUST_USE struct error *filter_set_event(struct filter *filter, const struct profile *profile,
					const char *name);
/* Whether the weight's field and the expressions suit the event, or any event for NO_ID. */
MUST_USE struct error *filter_check_fields(const struct filter *filter,
					   const struct profile *profile, uint32_t event);
/*
 * The range on the input's own clock, half-open. Times past the end of the recording that fit that
 * clock, such as those that --script prints, are taken to be on it.
 */
void filter_time_range(const struct filter *filter, const struct profile_input *input,
		       uint64_t *ret_from_ns, uint64_t *ret_to_ns);

/* The word for its weight on the command line. */
const char *filter_weight_name(const struct filter *filter);

bool filter_keeps_thread(const struct filter *filter, const struct profile *profile,
			 uint32_t thread);
bool filter_keeps_object(const struct filter *filter, const struct profile *profile,
			 uint32_t object);
bool filter_keeps_function(const struct filter *filter, const struct profile *profile,
			   uint32_t function);

/* By stack: whether `focus` and `ignore` keep it. NULL if both are empty. The caller frees it. */
MUST_USE bool *filter_judge_stacks(const struct filter *filter, const struct profile *profile);

/* Each appends the label and the list with commas between, or nothing for an empty list. */
void filter_put_names(struct buffer *out, const char *label, const name_list *names);
void filter_put_numbers(struct buffer *out, const char *label, const u32_vec *numbers);

static inline bool filter_picks_code(const struct filter *filter)
{
	return filter->dsos.len || filter->symbols.len || filter->space != SPACE_ANY ||
	       filter->hides_unnamed;
}

/* The event whose fields can be used with that one. NO_ID is any: the wall clock takes waits too.
 */
static inline uint32_t filter_fields_event(const struct filter *filter, uint32_t event)
{
	return filter->weight == WEIGHT_WALL ? NO_ID : event;
}
