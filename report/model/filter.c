#include "report/model/filter.h"

#include "libcommon/base/text.h"
#include "report/model/field.h"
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
	COPY_LIST(copy.focus);
	COPY_LIST(copy.ignore);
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
	vec_deinit(&filter->focus);
	vec_deinit(&filter->ignore);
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
