#include "report/model/filter.h"

#include "libcommon/base/folding.h"
#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/model/names.h"
#include "report/model/wall_clock.h"
#include "report/model/where_match.h"

#define COPY_LIST(list)           \
	((list).cap = (list).len, \
	 (list).data =            \
		 (list).len ? xmemdup((list).data, (list).len * sizeof(*(list).data)) : NULL)

struct filter filter_copy(const struct filter *filter)
{
	struct filter copy = *filter;
	COPY_LIST(copy.comms);
	COPY_LIST(copy.cgroups);
	COPY_LIST(copy.pids);
	COPY_LIST(copy.tids);
	COPY_LIST(copy.cpus);
	COPY_LIST(copy.wheres);
	COPY_LIST(copy.dsos);
	COPY_LIST(copy.symbols);
	return copy;
}

void filter_deinit(struct filter *filter)
{
	vec_deinit(&filter->comms);
	vec_deinit(&filter->cgroups);
	vec_deinit(&filter->pids);
	vec_deinit(&filter->tids);
	vec_deinit(&filter->cpus);
	vec_deinit(&filter->wheres);
	vec_deinit(&filter->dsos);
	vec_deinit(&filter->symbols);
}

struct error *filter_set_event(struct filter *filter, const struct profile *profile,
			       const char *name)
{
	AUTO_BUFFER struct buffer known = { 0 };
	uint32_t found = NO_ID;
	size_t near_count = 0;
	for (uint32_t event = 0; event < profile->events.len; event++) {
		const char *text = profile_text(profile, profile->events.data[event].name);
		if (strcmp(text, name) == 0) {
			filter->event = event;
			return NULL;
		}
		/* "cycles" is enough for "cycles:pp", and "sched_switch" for "sched:sched_switch".
		 */
		const char *colon = strchr(text, ':');
		if ((text_starts_with(text, name) && text[strlen(name)] == ':') ||
		    (colon && strlen(name) > 3 && strcmp(colon + 1, name) == 0)) {
			found = event;
			near_count++;
		}
		buffer_printf(&known, "%s%s", event ? ", " : "", text);
	}
	if (near_count != 1)
		return error_format("no event '%s' was recorded; choose from: %s", name,
				    buffer_text(&known));
	filter->event = found;
	return NULL;
}

const char *filter_weight_name(const struct filter *filter)
{
	static const char *const names[] = { [WEIGHT_PERIOD] = "period",
					     [WEIGHT_SAMPLES] = "samples",
					     [WEIGHT_LATENCY] = "latency",
					     [WEIGHT_WALL] = "wall" };
	return filter->weight == WEIGHT_FIELD ? filter->weight_field : names[filter->weight];
}

static struct error *check_wall_clock(const struct filter *filter, const struct profile *profile,
				      uint32_t event)
{
	if (!wall_clock_is_cpu_time(profile,
				    event == NO_ID ? wall_clock_cpu_event(profile) : event))
		return error_format("it needs samples of CPU time%s",
				    wall_clock_cpu_event(profile) != NO_ID
					    ? "; leave out --event"
					    : ": cpu-clock, task-clock, or cycles at a rate (-F), "
					      "as krec takes by default");
	return filter->weight == WEIGHT_WALL &&
			       profile_find_event(profile, UNIT_OFF_CPU_NS) == NO_ID
		       ? error_format("no waits were recorded; record with --off-cpu")
		       : NULL;
}

struct error *filter_check_fields(const struct filter *filter, const struct profile *profile,
				  uint32_t event)
{
	static const char *const weights[] = { "period", "samples", NULL };
	struct error *error =
		filter->weight == WEIGHT_FIELD
			? field_check_quantity(profile, event, filter->weight_field, weights)
			: NULL;
	if (error)
		return error_prefix(error, "--weight");
	error = filter->weight > WEIGHT_FIELD ? check_wall_clock(filter, profile, event) : NULL;
	if (error)
		return error_prefix(error, "--%s", filter_weight_name(filter));
	vec_for_each(text, &filter->wheres) {
		AUTO_WHERE struct where where = { 0 };
		error = where_parse(*text, &where)
				?: where_check(&where, profile, filter_fields_event(filter, event));
		if (error)
			return error_prefix(error, "--where");
	}
	return NULL;
}

static uint64_t add_or_saturate(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

void filter_time_range(const struct filter *filter, const struct profile_input *input,
		       uint64_t *ret_from_ns, uint64_t *ret_to_ns)
{
	if (filter->origin_unix_ns) {
		const uint64_t late_ns = input->start_unix_ns - filter->origin_unix_ns;
		*ret_from_ns = input->start_ns + (filter->from_ns - MIN(filter->from_ns, late_ns));
		*ret_to_ns = filter->to_ns ? input->start_ns +
						     (filter->to_ns - MIN(filter->to_ns, late_ns))
					   : UINT64_MAX;
		return;
	}
	const uint64_t first = filter->from_ns ?: filter->to_ns;
	const bool is_absolute =
		first > input->end_ns - input->start_ns && first <= input->end_ns &&
		(filter->to_ns ?: first) >= input->start_ns && first >= input->start_ns / 2;
	const uint64_t origin = is_absolute ? 0 : input->start_ns;
	*ret_from_ns = filter->from_ns ? add_or_saturate(origin, filter->from_ns) : 0;
	*ret_to_ns = filter->to_ns ? add_or_saturate(origin, filter->to_ns) : UINT64_MAX;
}

/* Only '*' is special, because brackets are part of ordinary names. */
static bool matches_pattern(const char *pattern, const char *text)
{
	const char *after_star = NULL, *retry = NULL;
	while (*text) {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = text;
		} else if (*pattern == *text) {
			pattern++;
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++retry;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

static bool has_name(const struct filter *filter, const name_list *list, const char *text)
{
	vec_for_each(name, list)
		if (filter->wildcards ? matches_pattern(*name, text) : strcmp(*name, text) == 0)
			return true;
	return false;
}

static bool keeps_number(const u32_vec *list, uint32_t number)
{
	vec_for_each(item, list)
		if (*item == number)
			return true;
	return !list->len;
}

static bool is_within(const char *path, const char *ancestor)
{
	size_t len = strlen(ancestor);
	while (len && ancestor[len - 1] == '/')
		len--;
	if (*path == '/' && *ancestor != '/' && len)
		path++;
	return strncmp(path, ancestor, len) == 0 && (!path[len] || path[len] == '/');
}

static bool is_container_id(const char *text)
{
	return strlen(text) >= 12 && !text[strspn(text, "0123456789abcdef")];
}

static bool keeps_cgroup(const struct filter *filter, const char *path)
{
	AUTO_BUFFER struct buffer shortened = { 0 };
	names_put_cgroup(&shortened, path);
	vec_for_each(name, &filter->cgroups)
		if (is_within(path, *name) || is_within(buffer_text(&shortened), *name) ||
		    (is_container_id(*name) && strstr(path, *name)))
			return true;
	return has_name(filter, &filter->cgroups, path) ||
	       has_name(filter, &filter->cgroups, text_basename(path));
}

bool filter_keeps_thread(const struct filter *filter, const struct profile *profile,
			 uint32_t thread)
{
	const struct profile_thread *it = &profile->threads.data[thread];
	return !(filter->no_idle && it->kind == THREAD_IDLE) &&
	       keeps_number(&filter->pids, it->pid) && keeps_number(&filter->tids, it->tid) &&
	       (!filter->comms.len ||
		has_name(filter, &filter->comms, names_comm(profile, thread))) &&
	       (!filter->cgroups.len || keeps_cgroup(filter, profile_text(profile, it->cgroup)));
}

bool filter_keeps_object(const struct filter *filter, const struct profile *profile,
			 uint32_t object)
{
	const struct profile_object *it = &profile->objects.data[object];
	if (filter->space == (object_kind_is_kernel(it->kind) ? SPACE_USER : SPACE_KERNEL))
		return false;
	const char *name = profile_text(profile, it->name);
	if (!filter->dsos.len || has_name(filter, &filter->dsos, name) ||
	    has_name(filter, &filter->dsos, profile_text(profile, it->path)))
		return true;
	if (it->kind == OBJECT_KERNEL && (has_name(filter, &filter->dsos, "[kernel.kallsyms]") ||
					  has_name(filter, &filter->dsos, "vmlinux")))
		return true;
	if (name[0] != '[' || !text_ends_with(name, "]"))
		return false;
	AUTO_FREE char *bare = xstrndup(name + 1, strlen(name) - 2);
	return has_name(filter, &filter->dsos, bare);
}

/* Folded functions go by each of their names. */
static bool has_symbol(const struct filter *filter, const char *name)
{
	for (const char *at = folding_is_shared(name) ? name : NULL, *next; at; at = next) {
		size_t length;
		next = folding_next(at, &length);
		AUTO_FREE char *one = xstrndup(at, length);
		if (has_name(filter, &filter->symbols, one))
			return true;
	}
	return has_name(filter, &filter->symbols, name);
}

bool filter_keeps_function(const struct filter *filter, const struct profile *profile,
			   uint32_t function)
{
	const struct profile_function *it = &profile->functions.data[function];
	return (!filter->symbols.len || has_symbol(filter, profile_text(profile, it->name)) ||
		has_symbol(filter, profile_text(profile, it->raw_name))) &&
	       filter_keeps_object(filter, profile, it->object);
}

void filter_put_names(struct buffer *out, const char *label, const name_list *names)
{
	for (size_t i = 0; i < names->len; i++)
		buffer_printf(out, "%s%s", i ? "," : label, names->data[i]);
}

void filter_put_numbers(struct buffer *out, const char *label, const u32_vec *numbers)
{
	for (size_t i = 0; i < numbers->len; i++)
		buffer_printf(out, "%s%u", i ? "," : label, numbers->data[i]);
}
