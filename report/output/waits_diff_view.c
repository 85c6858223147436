/* --waits with --diff: how the waiting in each place has changed, as text or JSON. */
#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "libcommon/sched/waits.h"
#include "report/model/diff_match.h"
#include "report/model/wait_table.h"
#include "report/output/heading.h"
#include "report/output/json.h"
#include "report/output/views.h"

#include <inttypes.h>
#include <math.h>

/* A real change is of so many standard deviations, and beyond that ratio. */
#define MIN_SIGMAS 4.0
#define MIN_RATIO 1.2

enum {
	ROWS_SHOWN = 30
};

struct change {
	str_id comm, place, reason; /* among the texts */
	enum wait_state state;
	bool is_idle; /* on each side that has it */
	struct {
		uint64_t time_ns, count;
		double squares;
	} sides[DIFF_SIDES];
	double change_ns;
	bool significant;
};

struct changes {
	struct diff_match match;
	struct strpool texts;
	struct hashmap by_key;
	VEC(struct change) rows;
	double scale; /* by which the new times are divided */
	bool is_by_duration;
};

static str_id add_function(struct changes *changes, const struct profile *profile, str_id name)
{
	const char *text = profile_text(profile, name);
	const size_t length = diff_name_length(text);
	vec_for_each(alias, &changes->match.aliases) {
		const char *old = diff_match_text(&changes->match, alias->other);
		if (strncmp(old, text, length) == 0 && !old[length])
			return strpool_add(&changes->texts,
					   diff_match_text(&changes->match, alias->name));
	}
	return strpool_add_len(&changes->texts, text, length);
}

static void add_side(struct changes *changes, enum diff_side side)
{
	const struct profile *profile = changes->match.selections[side]->profile;
	CLEANUP(wait_table_deinit) struct wait_table table;
	wait_table_init(&table, changes->match.selections[side]);
	vec_for_each(row, &table.rows) {
		const struct change fresh = { strpool_add(&changes->texts,
							  profile_text(profile, row->comm)),
					      add_function(changes, profile, row->place.own),
					      add_function(changes, profile, row->place.reason),
					      row->state, .is_idle = true };
		/* Kernels differ most in their own functions. */
		const uint64_t key = hashmap_key(hashmap_pair(fresh.comm, fresh.state),
						 fresh.place ?: fresh.reason);
		const uint32_t index =
			hashmap_intern(&changes->by_key, key, (uint32_t)changes->rows.len);
		if (index == changes->rows.len)
			vec_push(&changes->rows, fresh);
		struct change *change = &changes->rows.data[index];
		change->is_idle &= row->is_idle;
		change->sides[side].time_ns += row->sum.time_ns;
		change->sides[side].count += row->sum.count;
		for (const struct wait_path *path = table.paths.data + row->first_path;
		     path < table.paths.data + row->first_path + row->path_count; path++) {
			for (size_t i = 0; i < path->samples.count; i++) {
				const struct wait wait = wait_table_read(
					&table, table.samples.data[path->samples.first + i]);
				change->sides[side].squares +=
					(double)(wait.end_ns - wait.start_ns) *
					(double)wait.longest_ns;
			}
		}
	}
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	return COMPARE(a->is_idle, b->is_idle) ?: COMPARE(b->significant, a->significant) ?: COMPARE(fabs(b->change_ns), fabs(a->change_ns)) ?: COMPARE(a->comm, b->comm) ?: COMPARE(a->place, b->place) ?: COMPARE(a->reason, b->reason) ?: COMPARE(a->state, b->state);
}

static double duration_ns(const struct selection *selection)
{
	double sum = 0;
	vec_for_each(input, &selection->profile->inputs) {
		uint64_t from_ns, to_ns;
		filter_time_range(&selection->filter, input, &from_ns, &to_ns);
		sum += fmax((double)MIN(to_ns, input->end_ns) -
				    (double)MAX(from_ns, input->start_ns),
			    0);
	}
	return fmax(sum, 1);
}

/* A command does the same work each time. Anything else was watched for as long as someone chose.
 */
static void changes_init(struct changes *changes, const struct output *output)
{
	*changes = (struct changes){ 0 };
	diff_match_init(&changes->match, output->base, output->selection);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		changes->is_by_duration |=
			strcmp(profile_fact(changes->match.selections[side]->profile, 0,
					    FACT_TARGET)
				       ?: "",
			       "command") != 0;
		add_side(changes, side);
	}
	changes->scale = changes->is_by_duration
				 ? duration_ns(output->selection) / duration_ns(output->base)
				 : 1;
	vec_for_each(row, &changes->rows) {
		const double base = (double)row->sides[DIFF_BASE].time_ns,
			     new = (double)row->sides[DIFF_NEW].time_ns / changes->scale;
		const double variance =
			row->sides[DIFF_BASE].squares +
			row->sides[DIFF_NEW].squares / changes->scale / changes->scale;
		row->change_ns = new - base;
		row->significant = fabs(new - base) > MIN_SIGMAS * sqrt(variance) &&
				   fmax(base, new) > MIN_RATIO * fmin(base, new);
	}
	vec_sort(&changes->rows, compare_changes);
}

static void changes_deinit(struct changes *changes)
{
	diff_match_deinit(&changes->match);
	strpool_deinit(&changes->texts);
	hashmap_deinit(&changes->by_key);
	vec_deinit(&changes->rows);
}

static void write_row(struct output *output, const struct changes *changes,
		      const struct change *row)
{
	struct buffer *out = &output->text;
	output_style(output, !row->significant ? "2" : row->change_ns > 0 ? "31" : "32");
	buffer_printf(out, "%+9.3f %c", row->change_ns / NS_PER_S, row->significant ? '*' : '~');
	output_style(output, "");
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		buffer_printf(out, " %9.3f %8" PRIu64, (double)row->sides[side].time_ns / NS_PER_S,
			      row->sides[side].count);
	AUTO_BUFFER struct buffer words = { 0 };
	buffer_printf(&words, "  %s %s", strpool_get(&changes->texts, row->comm),
		      wait_state_names[row->state]);
	if (row->place || row->reason)
		buffer_printf(&words, " in %s",
			      strpool_get(&changes->texts, row->place ?: row->reason));
	if (row->place && row->reason)
		buffer_printf(&words, " (%s)", strpool_get(&changes->texts, row->reason));
	text_put_safe(out, buffer_text(&words));
	buffer_put_text(out, row->is_idle ? ", idle\n" : "\n");
}

void waits_diff_text_write(struct output *output)
{
	CLEANUP(changes_deinit) struct changes changes;
	changes_init(&changes, output);
	heading_write(output, output->base, "Base: ");
	heading_write(output, output->selection, "New:  ");
	buffer_printf(&output->text,
		      "# Change is in seconds%s. * marks a real change; ~ is within\n"
		      "# what so few or such uneven waits vary by. Idle waits come last.\n#\n"
		      "#  Change    Base (s)    Count   New (s)    Count  Who waits, and where\n",
		      changes.is_by_duration ? ", over the base's duration" : "");
	const size_t count =
		MIN(changes.rows.len, (size_t)(output->options.max_rows ?: ROWS_SHOWN));
	for (size_t i = 0; i < count; i++)
		write_row(output, &changes, &changes.rows.data[i]);
	output_put_more_rows(output, changes.rows.len - count);
}

void waits_diff_json_write(struct output *output)
{
	static const char *const side_names[DIFF_SIDES] = { "base", "new" };
	struct buffer *out = &output->text;
	CLEANUP(changes_deinit) struct changes changes;
	changes_init(&changes, output);
	buffer_put_u8(out, '{');
	json_put_real(out, "scale", changes.scale);
	json_open(out, "places", '[');
	for (size_t i = 0; i < output_row_count(output, changes.rows.len) && output_drain(output);
	     i++) {
		const struct change *row = &changes.rows.data[i];
		json_open_line(out);
		json_put_text(out, "comm", strpool_get(&changes.texts, row->comm));
		json_put_text(out, "state", wait_state_names[row->state]);
		json_put_bool(out, "idle", row->is_idle);
		json_put_text(out, "place",
			      row->place ? strpool_get(&changes.texts, row->place) : NULL);
		json_put_text(out, "reason",
			      row->reason ? strpool_get(&changes.texts, row->reason) : NULL);
		json_put_real(out, "change_ns", round(row->change_ns));
		json_put_bool(out, "significant", row->significant);
		for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
			json_open(out, side_names[side], '{');
			json_put_uint(out, "time_ns", row->sides[side].time_ns);
			json_put_uint(out, "count", row->sides[side].count);
			json_close(out, '}');
		}
		json_close(out, '}');
	}
	buffer_put_text(out, "]}\n");
}
