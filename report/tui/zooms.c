#include "report/tui/zooms.h"

#include "libcommon/base/clock.h"
#include "report/model/names.h"

#include <inttypes.h>

static void put_names(struct buffer *out, const char *word, const void *member)
{
	filter_put_names(out, word, member);
}

static void put_numbers(struct buffer *out, const char *word, const void *member)
{
	filter_put_numbers(out, word, member);
}

static void put_flag(struct buffer *out, const char *word, const void *member)
{
	if (*(const bool *)member)
		buffer_put_text(out, word);
}

static void put_space(struct buffer *out, const char *word, const void *member)
{
	const enum code_space space = *(const enum code_space *)member;
	if (space != SPACE_ANY)
		buffer_printf(out, "%s%s", space == SPACE_KERNEL ? "kernel" : "user", word);
}

static void put_wheres(struct buffer *out, const char *word, const void *member)
{
	const name_list *wheres = member;
	for (size_t i = 0; i < wheres->len; i++) {
		const bool is_loose = wheres->len > 1 && strstr(wheres->data[i], "||");
		buffer_printf(out, is_loose ? "%s(%s)" : "%s%s", i ? " && " : word,
			      wheres->data[i]);
	}
}

/* The kind of weight and its field are moved as one part. */
#define WEIGHT_OFFSET offsetof(struct filter, weight)
#define WEIGHT_SIZE (offsetof(struct filter, all_events) - WEIGHT_OFFSET)

_Static_assert(offsetof(struct filter, weight_field) + sizeof(char *) ==
			       WEIGHT_OFFSET + WEIGHT_SIZE &&
		       WEIGHT_SIZE <= 2 * sizeof(char *),
	       "the weight's field follows its kind");

static void put_weight(struct buffer *out, const char *word, const void *member)
{
	struct filter filter = { 0 };
	memcpy((uint8_t *)&filter + WEIGHT_OFFSET, member, WEIGHT_SIZE);
	if (filter.weight != WEIGHT_PERIOD)
		buffer_printf(out, "%s%s", word, filter_weight_name(&filter));
}

void zooms_put_seconds(struct buffer *out, uint64_t time_ns)
{
	buffer_printf(out, "%" PRIu64 ".%09" PRIu64, time_ns / NS_PER_S, time_ns % NS_PER_S);
	while (out->data[out->len - 1] == '0')
		out->len--;
	out->len -= out->data[out->len - 1] == '.';
}

static void put_time(struct buffer *out, const char *word, const void *member)
{
	uint64_t range_ns[2];
	memcpy(range_ns, member, sizeof(range_ns));
	if (!range_ns[0] && !range_ns[1])
		return;
	buffer_put_text(out, word);
	zooms_put_seconds(out, range_ns[0]);
	buffer_put_text(out, ",");
	if (range_ns[1])
		zooms_put_seconds(out, range_ns[1]);
}

_Static_assert(offsetof(struct filter, to_ns) ==
			       offsetof(struct filter, from_ns) + sizeof(uint64_t) &&
		       offsetof(struct filter, origin_unix_ns) ==
			       offsetof(struct filter, to_ns) + sizeof(uint64_t),
	       "the time range is moved as one part");

#define MEMBER(name) offsetof(struct filter, name), sizeof((struct filter){ 0 }.name)

static const struct {
	size_t offset;
	size_t size;
	const char *word;
	void (*put)(struct buffer *out, const char *word, const void *member);
} parts[ZOOM_KIND_COUNT] = {
	[ZOOM_TIME] = { offsetof(struct filter, from_ns), 3 * sizeof(uint64_t), "time ", put_time },
	[ZOOM_IDLE] = { MEMBER(no_idle), "no idle", put_flag },
	[ZOOM_CPU] = { MEMBER(cpus), "cpu ", put_numbers },
	[ZOOM_CGROUP] = { MEMBER(cgroups), "cgroup ", put_names },
	[ZOOM_COMM] = { MEMBER(comms), "comm ", put_names },
	[ZOOM_PID] = { MEMBER(pids), "pid ", put_numbers },
	[ZOOM_TID] = { MEMBER(tids), "tid ", put_numbers },
	[ZOOM_WHERE] = { MEMBER(wheres), "where ", put_wheres },
	[ZOOM_FOCUS] = { MEMBER(focus), "with ", put_names },
	[ZOOM_IGNORE] = { MEMBER(ignore), "without ", put_names },
	[ZOOM_NAMED] = { MEMBER(hides_unnamed), "named", put_flag },
	[ZOOM_SPACE] = { MEMBER(space), " code", put_space },
	[ZOOM_DSO] = { MEMBER(dsos), "in ", put_names },
	[ZOOM_SYMBOL] = { MEMBER(symbols), "name ", put_names },
	[ZOOM_WEIGHT] = { WEIGHT_OFFSET, WEIGHT_SIZE, "weight ", put_weight },
};

static void swap_part(struct filter *a, struct filter *b, enum zoom_kind kind)
{
	uint8_t *one = (uint8_t *)a + parts[kind].offset,
		*other = (uint8_t *)b + parts[kind].offset;
	for (size_t i = 0; i < parts[kind].size; i++) {
		const uint8_t byte = one[i];
		one[i] = other[i];
		other[i] = byte;
	}
}

void zooms_put_label(struct buffer *out, const struct filter *filter, enum zoom_kind kind)
{
	parts[kind].put(out, parts[kind].word, (const uint8_t *)filter + parts[kind].offset);
}

struct filter *zooms_begin(struct zooms *zooms, enum zoom_kind kind)
{
	struct zoom_step step = { .kind = kind };
	swap_part(&zooms->filter, &step.before, kind);
	vec_push(&zooms->steps, step);
	zooms->changed = true;
	return &zooms->filter;
}

bool zooms_undo(struct zooms *zooms)
{
	if (!zooms->steps.len)
		return false;
	struct zoom_step *step = &zooms->steps.data[--zooms->steps.len];
	swap_part(&zooms->filter, &step->before, step->kind);
	filter_deinit(&step->before);
	zooms->changed = true;
	return true;
}

bool zooms_lift(struct zooms *zooms, enum zoom_kind kind)
{
	AUTO_BUFFER struct buffer label = { 0 };
	zooms_put_label(&label, &zooms->filter, kind);
	if (!label.len)
		return false;
	zooms_begin(zooms, kind);
	size_t kept = 0;
	vec_for_each(step, &zooms->steps) {
		if (step->kind == kind)
			filter_deinit(&step->before);
		else
			zooms->steps.data[kept++] = *step;
	}
	zooms->steps.len = kept;
	return true;
}

const char *zooms_keep(struct zooms *zooms, const char *text)
{
	return strpool_get(&zooms->patterns, strpool_add(&zooms->patterns, text));
}

bool zooms_have_thread(const struct zooms *zooms)
{
	return zooms->filter.tids.len || zooms->filter.pids.len || zooms->filter.comms.len;
}

bool zooms_has_where(const struct zooms *zooms, const char *text)
{
	vec_for_each(where, &zooms->filter.wheres)
		if (strcmp(*where, text) == 0)
			return true;
	return false;
}

void zooms_toggle_where(struct zooms *zooms, const char *text)
{
	const bool had_it = zooms_has_where(zooms, text);
	const name_list before = zooms->filter.wheres;
	const struct zoom_step *last =
		zooms->steps.len ? &zooms->steps.data[zooms->steps.len - 1] : NULL;
	if (had_it && last && last->kind == ZOOM_WHERE && last->before.wheres.len < before.len &&
	    strcmp(before.data[before.len - 1], text) == 0) {
		zooms_undo(zooms);
		return;
	}
	/* The new step keeps the earlier list alive. */
	struct filter *filter = zooms_begin(zooms, ZOOM_WHERE);
	vec_for_each(where, &before)
		if (strcmp(*where, text) != 0)
			vec_push(&filter->wheres, *where);
	if (!had_it)
		vec_push(&filter->wheres, zooms_keep(zooms, text));
}

void zooms_pick_stacks(struct zooms *zooms, enum zoom_kind kind, const char *name)
{
	/* The new step keeps the earlier list alive. */
	const name_list before = kind == ZOOM_IGNORE ? zooms->filter.ignore : (name_list){ 0 };
	struct filter *filter = zooms_begin(zooms, kind);
	filter->wildcards = true;
	vec_for_each(ignored, &before)
		vec_push(&filter->ignore, *ignored);
	name_list *list = kind == ZOOM_IGNORE ? &filter->ignore : &filter->focus;
	vec_push(list, zooms_keep(zooms, name));
}

void zooms_set_search(struct zooms *zooms, const char *text)
{
	if (zooms->steps.len && zooms->steps.data[zooms->steps.len - 1].kind == ZOOM_SYMBOL)
		zooms_undo(zooms);
	if (!*text)
		return;
	AUTO_FREE char *pattern = xasprintf("*%s*", text);
	struct filter *filter = zooms_begin(zooms, ZOOM_SYMBOL);
	filter->wildcards = true;
	vec_push(&filter->symbols, zooms_keep(zooms, pattern));
}

bool zooms_toggle_place(struct zooms *zooms, const struct profile *profile, const char *key,
			struct place place)
{
	static const char *const keys[ZOOM_KIND_COUNT] = {
		[ZOOM_CPU] = "cpu", [ZOOM_CGROUP] = "cgroup", [ZOOM_COMM] = "comm",
		[ZOOM_PID] = "pid", [ZOOM_TID] = "tid",
	};
	enum zoom_kind kind = 0;
	while (kind < ZOOM_KIND_COUNT && strcmp(keys[kind] ?: "", key) != 0)
		kind++;
	if (kind == ZOOM_KIND_COUNT)
		return false;
	if (zooms_lift(zooms, kind))
		return true;
	struct filter *filter = zooms_begin(zooms, kind);
	if (kind == ZOOM_CPU) {
		vec_push(&filter->cpus, place.cpu);
		return true;
	}
	const struct profile_thread *thread = &profile->threads.data[place.thread];
	if (kind == ZOOM_CGROUP)
		vec_push(&filter->cgroups,
			 zooms_keep(zooms, profile_text(profile, thread->cgroup)));
	else if (kind == ZOOM_COMM)
		vec_push(&filter->comms, zooms_keep(zooms, names_comm(profile, place.thread)));
	else if (kind == ZOOM_PID)
		vec_push(&filter->pids, thread->pid);
	else
		vec_push(&filter->tids, thread->tid);
	return true;
}

void zooms_deinit(struct zooms *zooms)
{
	vec_for_each(step, &zooms->steps)
		filter_deinit(&step->before);
	vec_deinit(&zooms->steps);
	filter_deinit(&zooms->filter);
	strpool_deinit(&zooms->patterns);
}
