#include "report/model/where_match.h"

#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/model/names.h"

#include <fnmatch.h>
#include <inttypes.h>

/* What every sample has. Those from COMMON_COMM on are texts. */
enum common {
	COMMON_PID,
	COMMON_TID,
	COMMON_CPU,
	COMMON_PERIOD,
	COMMON_COMM,
	COMMON_EVENT,
	COMMON_SYM,
	COMMON_DSO,
	COMMON_NONE,
};

static const char *const common_names[] = { "pid",   "tid", "cpu", "period", "comm",
					    "event", "sym", "dso", NULL };

/* The kernel's own names for some of them are never those of a field. */
static enum common find_common(const char *name)
{
	name = strcmp(name, "common_pid") == 0			     ? "tid"
	       : strcmp(name, "COMM") == 0			     ? "comm"
	       : !strcmp(name, "CPU") || !strcmp(name, "common_cpu") ? "cpu"
								     : name;
	enum common common = 0;
	while (common < COMMON_NONE && strcmp(name, common_names[common]) != 0)
		common++;
	return common;
}

bool where_name_is_common(const char *name)
{
	return find_common(name) != COMMON_NONE;
}

static struct error *check_node(const struct where_node *node, const struct profile *profile,
				uint32_t event)
{
	const struct field *field = field_of_event(profile, event, node->name);
	const enum common common = find_common(node->name);
	if (!field && common == COMMON_NONE)
		return field_unknown(profile, event, "field", node->name, common_names);
	const bool is_text =
		field ? field_storage_of(field) != STORED_NUMBER : common >= COMMON_COMM;
	if (is_text && node->kind >= WHERE_LESS)
		return error_format("%s is not a number; compare it with ==, != or ~", node->name);
	if (node->is_int && (!field || is_text || !node->is_number))
		return error_format("(int) is for a numeric field that is compared with a number");
	if (field && field->type == FIELD_DURATION && node->is_number && node->is_size)
		return error_format("%s is a time, and %s a size; use ns, us, ms or s", node->name,
				    node->text);
	if (!field && !is_text && !node->is_number && node->kind <= WHERE_UNEQUAL && !node->is_null)
		return error_format("%s is a number, and '%s' is not", node->name, node->text);
	return NULL;
}

struct error *where_check(const struct where *where, const struct profile *profile, uint32_t event)
{
	struct error *error = NULL;
	vec_for_each(node, &where->nodes)
		if (node->name && !error)
			error = check_node(node, profile, field_owning_event(profile, event));
	return error;
}

struct matcher {
	const struct where *where;
	const struct profile *profile;
	struct bound_node {
		struct field_ref ref;
		enum common common;
		struct hashmap verdict_by_key; /* of comparisons with a text */
	} * bound;
	struct buffer text;
};

static bool holds_for_number(const struct where_node *node, uint64_t number, bool is_negative)
{
	/* A register that holds a kernel address is compared with one as its user reads it. */
	is_negative &= node->is_negative || !(node->number >> 63);
	const int order = COMPARE(node->is_negative, is_negative) ?: COMPARE(number, node->number);
	switch (node->kind) {
	case WHERE_EQUAL:
		return number == node->number;
	case WHERE_UNEQUAL:
		return number != node->number;
	case WHERE_LESS:
		return order < 0;
	case WHERE_AT_MOST:
		return order <= 0;
	case WHERE_MORE:
		return order > 0;
	case WHERE_AT_LEAST:
		return order >= 0;
	default:
		return number & node->number;
	}
}

static bool holds_for_text(const struct where_node *node, const char *text)
{
	if (node->kind == WHERE_LIKE || node->kind == WHERE_UNLIKE)
		return (!strcmp(node->text, text) || !fnmatch(node->text, text, 0)) ==
		       (node->kind == WHERE_LIKE);
	/* An errno may be given without its sign. */
	const bool is_equal = !strcmp(node->text, text) ||
			      (text[0] == '-' && text[1] == 'E' && !strcmp(node->text, text + 1));
	return node->kind <= WHERE_UNEQUAL && is_equal == (node->kind == WHERE_EQUAL);
}

static bool holds_for_cell(struct matcher *matcher, uint32_t index, struct field_cell cell)
{
	const struct where_node *node = &matcher->where->nodes.data[index];
	if (node->is_number && field_storage_of(field_cell_field(cell)) == STORED_NUMBER) {
		const uint64_t number = field_cell_number(cell);
		return node->is_int ? holds_for_number(node, (uint64_t)(int32_t)number,
						       (int32_t)number < 0)
				    : holds_for_number(node, number, field_cell_is_negative(cell));
	}
	struct hashmap *verdicts = &matcher->bound[index].verdict_by_key;
	uint32_t verdict = hashmap_get(verdicts, field_cell_key(cell));
	if (verdict == NO_ID) {
		matcher->text.len = 0;
		field_cell_put(&matcher->text, matcher->profile, cell);
		verdict = holds_for_text(node, buffer_text(&matcher->text));
		hashmap_put(verdicts, field_cell_key(cell), verdict);
	}
	return verdict;
}

/* A register does not tell how wide its value is, and a negative int fills only half of it. */
static char *explain_int(const struct where_node *node, const struct field_ref *ref)
{
	for (size_t sample = 0; sample < ref->profile->samples.len; sample++) {
		struct field_cell cell;
		if (!field_ref_find(ref, sample, &cell) ||
		    field_cell_field(cell)->type != FIELD_WORD)
			continue;
		const uint64_t number = field_cell_number(cell);
		if (number >> 24 == 0xff &&
		    holds_for_number(node, number, false) !=
			    holds_for_number(node, (uint64_t)(int32_t)number, true))
			return xasprintf("%s holds %" PRIu64 ", which as an int is %" PRId32
					 "; to compare that, write (int)%s",
					 node->name, number, (int32_t)number, node->name);
	}
	return NULL;
}

static char *explain_unseen(const struct where_node *node, const struct field_ref *ref)
{
	const struct profile *profile = ref->profile;
	CLEANUP(hashmap_deinit) struct hashmap seen = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_FREE char *example = NULL;
	struct nearest nearest = { .wanted = node->text };
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		struct field_cell cell;
		const uint32_t count = (uint32_t)seen.len;
		if (!field_ref_find(ref, sample, &cell) ||
		    hashmap_intern(&seen, field_cell_key(cell), count) != count)
			continue;
		text.len = 0;
		field_cell_put(&text, profile, cell);
		const char *value = buffer_text(&text);
		if (holds_for_text(node, value) == (node->kind == WHERE_EQUAL))
			return NULL;
		nearest_offer(&nearest, value);
		if (!example || nearest.best == value) {
			free(example);
			example = xstrdup(value);
			nearest.best = nearest.best ? example : NULL;
		}
	}
	return !example ? NULL
			: xasprintf(nearest.best ? "%s is never '%s'; did you mean '%s'?"
						 : "%s is never '%s'; its values read like '%s'",
				    node->name, node->text, example);
}

static char *explain_unpaired(const struct where_node *node, const struct field_ref *ref)
{
	uint64_t count = 0;
	for (size_t sample = 0; sample < ref->profile->samples.len; sample++) {
		struct field_cell cell;
		count += !field_ref_find(ref, sample, &cell) && cell.schema &&
			 cell.index < cell.schema->fields.len;
	}
	return count ? xasprintf("%s is missing from %" PRIu64 " sample%s, whose other end was not "
				 "recorded; '%s == null' finds those",
				 node->name, count, text_plural(count), node->name)
		     : NULL;
}

char *where_explain_doubt(const struct where_node *node, const struct profile *profile)
{
	if (!node->name || node->is_null || node->is_int)
		return NULL;
	CLEANUP(field_ref_deinit) struct field_ref ref;
	field_ref_init(&ref, profile, node->name);
	const struct field *field = field_of_event(profile, NO_ID, node->name);
	if (node->is_number && field && field->type == FIELD_DURATION)
		return explain_unpaired(node, &ref);
	if (node->is_number)
		return node->is_negative || !node->number ? explain_int(node, &ref) : NULL;
	return node->kind <= WHERE_UNEQUAL ? explain_unseen(node, &ref) : NULL;
}

static const char *common_text(const struct profile *profile, enum common common, size_t sample)
{
	const struct profile_samples *samples = &profile->samples;
	const uint32_t frame = profile->stacks.data[samples->stack[sample]].frame;
	if (common == COMMON_COMM)
		return names_comm(profile, samples->thread[sample]);
	return profile_text(
		profile, common == COMMON_EVENT ? profile->events.data[samples->event[sample]].name
			 : common == COMMON_SYM ? profile_frame_function(profile, frame)->name
						: profile_frame_object(profile, frame)->name);
}

static bool holds_for_common(struct matcher *matcher, uint32_t index, size_t sample)
{
	const struct where_node *node = &matcher->where->nodes.data[index];
	const struct profile *profile = matcher->profile;
	struct bound_node *bound = &matcher->bound[index];
	if (bound->common >= COMMON_COMM) {
		const char *text = common_text(profile, bound->common, sample);
		uint32_t verdict = hashmap_get(&bound->verdict_by_key, (uintptr_t)text);
		if (verdict == NO_ID)
			verdict = hashmap_intern(&bound->verdict_by_key, (uintptr_t)text,
						 holds_for_text(node, text));
		return verdict;
	}
	const struct profile_samples *samples = &profile->samples;
	const struct profile_thread *thread = &profile->threads.data[samples->thread[sample]];
	const uint64_t numbers[COMMON_COMM] = { thread->pid, thread->tid, samples->cpu[sample],
						samples->period[sample] };
	if (node->is_number)
		return holds_for_number(node, numbers[bound->common], false);
	matcher->text.len = 0;
	buffer_printf(&matcher->text, "%" PRIu64, numbers[bound->common]);
	return holds_for_text(node, buffer_text(&matcher->text));
}

static bool holds(struct matcher *matcher, uint32_t index, size_t sample)
{
	const struct where_node *node = &matcher->where->nodes.data[index];
	if (node->kind == WHERE_NOT)
		return !holds(matcher, node->left, sample);
	if (node->kind == WHERE_AND)
		return holds(matcher, node->left, sample) && holds(matcher, node->right, sample);
	if (node->kind == WHERE_OR)
		return holds(matcher, node->left, sample) || holds(matcher, node->right, sample);
	const struct bound_node *bound = &matcher->bound[index];
	struct field_cell cell;
	const bool is_field =
		field_ref_find(&bound->ref, field_owner(matcher->profile, sample), &cell);
	const bool is_common = (!cell.schema || cell.index == FIELDS_MAX) &&
			       bound->common != COMMON_NONE &&
			       (bound->common != COMMON_CPU ||
				matcher->profile->samples.cpu[sample] != PROFILE_NO_CPU);
	if (node->is_null)
		return (is_field || is_common) == (node->kind == WHERE_UNEQUAL);
	return is_field ? holds_for_cell(matcher, index, cell)
			: is_common && holds_for_common(matcher, index, sample);
}

void where_narrow(const struct where *where, const struct profile *profile, uint64_t *sample_bits)
{
	const uint32_t count = (uint32_t)where->nodes.len;
	struct matcher matcher = { where, profile, xcalloc(count, sizeof(*matcher.bound)), { 0 } };
	for (uint32_t i = 0; i < count; i++) {
		const char *name = where->nodes.data[i].name;
		if (name)
			field_ref_init(&matcher.bound[i].ref, profile, name);
		matcher.bound[i].common = name ? find_common(name) : COMMON_NONE;
	}
	for (size_t sample = 0; sample < profile->samples.len; sample++)
		if (sample_bits[sample / 64] >> sample % 64 & 1 &&
		    !holds(&matcher, count - 1, sample))
			sample_bits[sample / 64] &= ~(UINT64_C(1) << sample % 64);
	for (uint32_t i = 0; i < count; i++) {
		field_ref_deinit(&matcher.bound[i].ref);
		hashmap_deinit(&matcher.bound[i].verdict_by_key);
	}
	free(matcher.bound);
	buffer_deinit(&matcher.text);
}
