#include "report/model/wait_lines.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "report/model/names.h"
#include "report/model/summary.h"
#include "report/model/time_range.h"

#include <inttypes.h>

/* What is shown of a row: at most so many of each, and none with a smaller share in percent. */
enum {
	MAX_PATHS = 3,
	MAX_WAKERS = 3,
	MAX_CAUSES = 8,
	MIN_PERCENT = CAUSE_MIN_PERCENT,
	MINOR_RATIO = 200,
	MAX_CALLERS = 8,
	MAX_WAKER_FRAMES = 14,
	MAX_KERNEL_FRAMES = 6,
	INDENT = 11,
};

struct maker {
	wait_line_vec *lines;
	struct wait_table *table;
	const struct profile *profile;
	size_t width;
	bool has_stacks;
	struct buffer text;
};

/* Takes maker->text. It is broken where a call path has its signs. */
static void add_line(struct maker *maker, enum wait_line_kind kind, size_t indent, uint32_t sample)
{
	const char *rest = buffer_text(&maker->text);
	for (size_t extra = 0;; extra = 4) {
		const char *cut = NULL;
		const size_t room = maker->width - MIN(maker->width, indent + extra);
		for (const char *at = strlen(rest) > room && kind == WAIT_LINE_DETAIL ? rest : "";
		     *at && (at = strstr(at + 1, " < ")) && (!cut || (size_t)(at - rest) <= room);)
			cut = at;
		const size_t len = cut ? (size_t)(cut - rest) : strlen(rest);
		vec_push(maker->lines,
			 (struct wait_line){ kind,
					     xasprintf("%*s%.*s", (int)(indent + extra), "",
						       (int)MIN(len, (size_t)INT32_MAX), rest),
					     sample });
		if (!cut)
			break;
		rest = cut + 1;
	}
	maker->text.len = 0;
}

static void add_title(struct maker *maker, const char *title)
{
	if (maker->lines->len)
		add_line(maker, WAIT_LINE_BLANK, 0, NO_ID);
	buffer_put_text(&maker->text, title);
	add_line(maker, WAIT_LINE_TITLE, 0, NO_ID);
}

static const char *comm_text(const struct profile *profile, str_id comm)
{
	return comm ? profile_text(profile, comm) : "a thread";
}

static const char *state_words(enum wait_state state)
{
	return state == WAIT_WOKEN	 ? "woken and waiting for a CPU"
	       : state == WAIT_PREEMPTED ? "preempted and waiting for a CPU"
					 : wait_state_names[state];
}

static const char *interrupt_words(enum interrupt_kind kind)
{
	static const char *const words[INTERRUPT_KIND_COUNT] = {
		[INTERRUPT_TIMER] = "a timer",
		[INTERRUPT_DISK] = "a disk interrupt",
		[INTERRUPT_NETWORK] = "a network interrupt",
	};
	return words[kind] ?: "an interrupt";
}

/* " in lookup (futex_wait)", or nothing. */
static void put_place(struct buffer *out, const struct profile *profile, struct place_in_code place)
{
	if (place.own || place.reason)
		buffer_printf(out, " in %s", profile_text(profile, place.own ?: place.reason));
	if (place.own && place.reason)
		buffer_printf(out, " (%s)", profile_text(profile, place.reason));
}

static void put_lock(struct buffer *out, const struct profile *profile, struct place_in_code place,
		     str_id name, uint64_t addr)
{
	if (place.is_frozen)
		buffer_put_text(out, " on a frozen file system");
	else if (name)
		buffer_printf(out, " on %s", profile_text(profile, name));
	else if (addr)
		buffer_printf(out, " on 0x%" PRIx64, addr);
}

void wait_lines_put_wait(struct buffer *out, const struct lives *lives, uint32_t sample)
{
	const struct profile *profile = lives->profile;
	const struct wait wait = lives_read_wait(lives, sample);
	const struct place_in_code place = places_find(profile, profile->samples.stack[sample]);
	buffer_put_text(out, state_words(wait.state));
	put_place(out, profile, place);
	put_lock(out, profile, place, wait.lock_name, wait.lock_addr);
	if (wait.interrupt)
		buffer_printf(out, "; woken by %s", interrupt_words(wait.interrupt));
	else if (wait.waker_tid)
		buffer_printf(out, "; woken by %s %u", comm_text(profile, wait.waker_comm),
			      wait.waker_tid);
}

static void put_waker(struct maker *maker, const struct waker_share *waker, double percent)
{
	struct buffer *text = &maker->text;
	buffer_printf(text, "%3.0f%% ", percent);
	if (waker->is_unended)
		buffer_put_text(text, "had not ended when the recording did");
	else if (waker->is_thread || waker->interrupt)
		buffer_printf(text,
			      waker->is_fatal ? "lasted until the thread was killed by %s"
					      : "ended by %s",
			      waker->is_thread ? comm_text(maker->profile, waker->comm)
					       : interrupt_words(waker->interrupt));
	else
		buffer_put_text(text, "ended by something that was not seen");
	if (waker->stack != NO_ID && (waker->is_thread || waker->interrupt == INTERRUPT_OTHER)) {
		buffer_put_text(text, " in ");
		places_put_path(text, maker->profile, waker->stack, MAX_WAKER_FRAMES);
	} else if (waker->is_thread && maker->has_stacks) {
		buffer_put_text(text, " (its stack was not taken)");
	}
	if (waker->estimated_ns > waker->time_ns / 2)
		buffer_put_text(text, " [estimated]");
}

static void add_cause(struct maker *maker, const struct cause *cause, size_t indent)
{
	struct buffer *text = &maker->text;
	buffer_printf(text, "%3.0f%% for ", cause->percent);
	if (cause->kind == CAUSE_INTERRUPT)
		buffer_put_text(text, interrupt_words(cause->interrupt));
	else if (cause->kind == CAUSE_UNCLEAR)
		buffer_put_text(text, "waits that are too short to follow");
	else
		buffer_printf(text, "%s, which is %s", comm_text(maker->profile, cause->comm),
			      cause->kind == CAUSE_RUNNING	    ? "running"
			      : cause->kind == CAUSE_UNRECORDED	    ? "not recorded"
			      : wait_state_is_blocked(cause->state) ? wait_state_names[cause->state]
								    : "waiting for a CPU");
	if (cause->is_spread)
		buffer_put_text(text, " in many places");
	put_place(text, maker->profile, cause->place);
	put_lock(text, maker->profile, cause->place, cause->lock_name, 0);
	if (cause->kind == CAUSE_WAITING && cause->place.caller)
		buffer_printf(text, ", from %s", profile_text(maker->profile, cause->place.caller));
	add_line(maker, WAIT_LINE_CAUSE, indent + 2 * (size_t)cause->depth, cause->sample);
}

/* A waker that is no recorded thread has said all there is to say. */
static bool adds_news(const struct cause *cause)
{
	return cause->percent >= MIN_PERCENT && (cause->depth || cause->kind <= CAUSE_UNCLEAR);
}

/* Whether it is among the MAX_CAUSES largest. Then so is the cause that it explains. */
static bool is_shown(const struct wait_causes *causes, const struct cause *cause)
{
	size_t larger = 0;
	vec_for_each(other, &causes->chain)
		larger += adds_news(other) && (other->percent > cause->percent ||
					       (other->percent >= cause->percent && other < cause));
	return adds_news(cause) && larger < MAX_CAUSES;
}

static void add_causes(struct maker *maker, const struct wait_path *path, size_t indent)
{
	CLEANUP(wait_causes_deinit) struct wait_causes causes;
	wait_causes_init(&causes, maker->table, path);
	const bool sees_wakers = maker->table->lives.has_states;
	for (size_t i = 0; i < MIN(causes.wakers.len, (size_t)MAX_WAKERS); i++) {
		const struct waker_share *waker = &causes.wakers.data[i];
		const double percent = cost_percent(waker->time_ns, path->sum.time_ns);
		if ((i && percent < MIN_PERCENT) || !(sees_wakers || waker->is_unended))
			continue;
		put_waker(maker, waker, percent);
		add_line(maker, WAIT_LINE_DETAIL, indent, waker->sample);
	}
	vec_for_each(cause, &causes.chain)
		if (is_shown(&causes, cause))
			add_cause(maker, cause, indent);
}

/* Returns whether it had anything to say. */
static bool add_path_line(struct maker *maker, const struct wait_row *row,
			  const struct wait_path *path)
{
	const struct profile *profile = maker->profile;
	const bool is_blocked = wait_state_is_blocked(row->state);
	AUTO_BUFFER struct buffer calls = { 0 }, more = { 0 };
	if (!is_blocked) {
		const str_id own = wait_table_place(maker->table, path->stack).own;
		if (own)
			buffer_put_text(&calls, profile_text(profile, own));
		else
			places_put_path(&calls, profile, path->stack, 3);
		places_put_callers(&more, profile, path->stack, 4);
	} else if (row->state == WAIT_UNINTERRUPTIBLE || !row->place.own) {
		places_put_kernel_path(&calls, profile, path->stack, MAX_KERNEL_FRAMES);
		buffer_printf(&calls, "%s%s", calls.len && row->place.own ? " < " : "",
			      profile_text(profile, row->place.own));
	}
	const bool starts_at_place = calls.len;
	if (is_blocked)
		places_put_callers(&more, profile, path->stack, MAX_CALLERS);
	buffer_printf(&calls, "%s%s", calls.len && more.len ? " < " : "", buffer_text(&more));
	if (!calls.len && row->path_count == 1)
		return false;
	if (row->path_count > 1)
		buffer_printf(&maker->text, "%3.0f%% ",
			      cost_percent(path->sum.time_ns, row->sum.time_ns));
	buffer_printf(&maker->text, "%s %s", starts_at_place ? "in" : "from",
		      calls.len ? buffer_text(&calls) : "[unknown]");
	add_line(maker, WAIT_LINE_DETAIL, INDENT, path->sum.longest_sample);
	return true;
}

void wait_lines_put_row(struct buffer *out, const struct profile *profile,
			const struct wait_row *row)
{
	buffer_put_text(out, comm_text(profile, row->comm));
	if (row->threads > 1)
		buffer_printf(out, " (%u threads)", row->threads);
	buffer_printf(out, " %s", state_words(row->state));
	put_place(out, profile, row->place);
	if (row->has_many_locks && !row->place.is_frozen)
		buffer_put_text(out, " on several locks");
	else
		put_lock(out, profile, row->place, row->lock_name, row->lock_addr);
	if (wait_state_is_blocked(row->state) && row->sum.estimated_ns > row->sum.time_ns / 2)
		buffer_put_text(out, " [estimated]");
}

bool wait_lines_put_main_waker(struct buffer *out, struct wait_table *table,
			       const struct wait_row *row)
{
	const struct wait_path *path = &table->paths.data[row->first_path];
	if (!wait_state_is_blocked(row->state) || !table->lives.has_states)
		return false;
	CLEANUP(wait_causes_deinit) struct wait_causes causes;
	wait_causes_init(&causes, table, path);
	if (!causes.wakers.len)
		return false;
	struct maker maker = { .profile = table->selection->profile, .text = *out };
	put_waker(&maker, causes.wakers.data,
		  cost_percent(causes.wakers.data[0].time_ns, row->sum.time_ns));
	*out = maker.text;
	return true;
}

static void add_paths(struct maker *maker, const struct wait_row *row)
{
	for (uint32_t i = 0; i < MIN(row->path_count, (uint32_t)MAX_PATHS); i++) {
		const struct wait_path *path = &maker->table->paths.data[row->first_path + i];
		if (i && cost_percent(path->sum.time_ns, row->sum.time_ns) < MIN_PERCENT)
			break;
		const bool has_line = add_path_line(maker, row, path);
		if (wait_state_is_blocked(row->state))
			add_causes(maker, path,
				   has_line && row->path_count > 1 ? INDENT + 5 : INDENT);
	}
}

static void add_row(struct maker *maker, const struct wait_row *row, const struct wait_row *first)
{
	struct buffer *text = &maker->text;
	const struct wait_sum *sum = &row->sum;
	buffer_printf(text, "%9.*f %8" PRIu64 " %9s %9s  ", sum->time_ns < NS_PER_MS ? 6 : 3,
		      (double)sum->time_ns / NS_PER_S, sum->count,
		      text_duration(sum->time_ns / sum->count).text,
		      text_duration(sum->longest_ns).text);
	wait_lines_put_row(text, maker->profile, row);
	add_line(maker, WAIT_LINE_ROW, 0, sum->longest_sample);
	/* Beside the first row, a very small one is not worth more than its line. */
	if (sum->time_ns >= first->sum.time_ns / MINOR_RATIO)
		add_paths(maker, row);
}

static void add_rows(struct maker *maker, bool are_idle, size_t max, const char *title)
{
	size_t count = 0;
	uint64_t hidden_ns = 0;
	vec_for_each(row, &maker->table->rows) {
		if (row->is_idle != are_idle)
			continue;
		if (!count) {
			add_title(maker, title);
			buffer_put_text(
				&maker->text,
				"  Seconds    Count      Mean       Max  Who waits, and where");
			add_line(maker, WAIT_LINE_TITLE, 0, NO_ID);
		}
		if (count++ < max)
			add_row(maker, row, row + 1 - count);
		else
			hidden_ns += row->sum.time_ns;
	}
	if (count <= max)
		return;
	buffer_printf(&maker->text,
		      "%9.3f in %zu more places; narrow to a command or a process to see them",
		      (double)hidden_ns / NS_PER_S, count - max);
	add_line(maker, WAIT_LINE_DETAIL, 0, NO_ID);
}

static void add_longest(struct maker *maker)
{
	const struct profile *profile = maker->profile;
	struct wait_table *table = maker->table;
	if (!table->longest.len)
		return;
	add_title(maker, "The longest single waits");
	buffer_put_text(&maker->text, "  Seconds     From  Time of day   Who waits, and where");
	add_line(maker, WAIT_LINE_TITLE, 0, NO_ID);
	vec_for_each(sample, &table->longest) {
		const struct wait wait = wait_table_read(table, *sample);
		const struct profile_thread *thread =
			&profile->threads.data[profile->samples.thread[*sample]];
		const uint64_t start_ns = profile->inputs.data[thread->input].start_ns;
		const uint64_t from_ns = wait.start_ns - MIN(start_ns, wait.start_ns);
		buffer_printf(&maker->text, "%9.6f %8.3f  ", (double)wait.longest_ns / NS_PER_S,
			      (double)from_ns / NS_PER_S);
		if (!time_range_put_clock(&maker->text, profile, thread->input, from_ns, 3))
			buffer_printf(&maker->text, "%-12s", "-");
		buffer_printf(&maker->text, "  %s %u ", comm_text(profile, thread->comm),
			      thread->tid);
		wait_lines_put_wait(&maker->text, &table->lives, *sample);
		add_line(maker, WAIT_LINE_ROW, 0, *sample);
	}
}

static struct maker maker_of(wait_line_vec *lines, struct wait_table *table, size_t width)
{
	return (struct maker){ lines, table, table->selection->profile, .width = width,
			       .has_stacks = summary_has_call_graphs(table->selection->profile) };
}

void wait_lines_explain(wait_line_vec *lines, struct wait_table *table, const struct wait_row *row)
{
	struct maker maker = maker_of(lines, table, SIZE_MAX);
	add_paths(&maker, row);
	buffer_deinit(&maker.text);
}

void wait_lines_list_longest(wait_line_vec *lines, struct wait_table *table)
{
	struct maker maker = maker_of(lines, table, SIZE_MAX);
	add_longest(&maker);
	buffer_deinit(&maker.text);
}

void wait_lines_make(wait_line_vec *lines, struct wait_table *table, struct wait_line_limits limits)
{
	struct maker maker = maker_of(lines, table, limits.width);
	add_rows(&maker, false, limits.rows,
		 "Waits for a lock, another thread, the kernel or a CPU");
	add_longest(&maker);
	add_rows(&maker, true, limits.idle_rows, "Idle: asleep by choice, or waiting for work");
	buffer_deinit(&maker.text);
}

void wait_lines_deinit(wait_line_vec *lines)
{
	vec_for_each(line, lines)
		free(line->text);
	vec_deinit(lines);
}
