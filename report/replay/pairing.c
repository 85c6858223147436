#include "report/replay/pairing.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/replay/builder.h"

#define DURATION "duration"

enum {
	UNPAIRED_PERCENT = 5
};

/* Beside the key fields, what the two ends share. */
enum pair_scope {
	SAME_THREAD,
	SAME_CPU,
	ANYWHERE,
};

/* What an entry means while an earlier one is still open. */
enum repetition {
	REPLACES, /* that one's exit was not recorded, or it was begun again */
	CONTINUES,
	NESTS,
};

struct pair_rule {
	const char *entry, *exit; /* a '*' stands for the same text in both */
	enum pair_scope scope;
	enum repetition repetition;
	const char *keys[3];
	const char *result;		 /* or NULL */
	const struct shortage *shortage; /* or NULL */
};

/* Why many entries of some kind may lack an exit. */
struct shortage {
	const char *why, *remedy;
};

static const struct shortage requests = {
	"a request completes in whichever task is running, on any CPU", "record with -a"
};
static const struct shortage kernel_returns = {
	"the kernel skips returns while many threads are in the function",
	"use a pair of tracepoints, if there is one"
};
static const struct shortage user_returns = {
	"the kernel skips returns past a depth of 64, and a longjmp has none", ""
};

static const struct pair_rule rules[] = {
	{ "raw_syscalls:sys_enter",
	  "raw_syscalls:sys_exit",
	  SAME_THREAD,
	  REPLACES,
	  { "id" },
	  .result = "ret" },
	{ "syscalls:sys_enter_*", "syscalls:sys_exit_*", SAME_THREAD, REPLACES, .result = "ret" },
	{ "block:block_rq_issue",
	  "block:block_rq_complete",
	  ANYWHERE,
	  REPLACES,
	  { "dev", "sector", "nr_sector" },
	  "error",
	  &requests },
	{ "block:block_io_start",
	  "block:block_io_done",
	  ANYWHERE,
	  REPLACES,
	  { "dev", "sector" },
	  .shortage = &requests },
	/* A mutex begins once as it spins, and again as it sleeps. */
	{ "lock:contention_begin",
	  "lock:contention_end",
	  SAME_THREAD,
	  CONTINUES,
	  { "lock_addr" },
	  .result = "ret" },
	{ "irq:irq_handler_entry",
	  "irq:irq_handler_exit",
	  SAME_CPU,
	  REPLACES,
	  { "irq" },
	  .result = "ret" },
	{ "irq:softirq_entry", "irq:softirq_exit", SAME_CPU, REPLACES, .keys = { "vec" } },
	{ "timer:hrtimer_expire_entry", "timer:hrtimer_expire_exit", SAME_CPU, REPLACES,
	  .keys = { "hrtimer" } },
	{ "workqueue:workqueue_execute_start", "workqueue:workqueue_execute_end", SAME_THREAD,
	  REPLACES, .keys = { "work" } },
	{ "vmscan:mm_vmscan_*_reclaim_begin", "vmscan:mm_vmscan_*_reclaim_end", SAME_THREAD,
	  REPLACES, .result = "nr_reclaimed" },
	{ "kprobe:*", "kretprobe:*", SAME_THREAD, NESTS, .result = "retval", &kernel_returns },
	{ "uprobe:*", "uretprobe:*", SAME_THREAD, NESTS, .result = "retval", &user_returns },
	/* Those of perf probe. */
	{ "probe*", "probe*__return", SAME_THREAD, .repetition = NESTS },
};

/* Without the number of a copy, terms between slashes, or the modifiers of a tracepoint. */
static size_t plain_length(const char *name)
{
	size_t len = profile_event_name_length(name);
	const char *terms = len > 2 && name[len - 1] == '/' ? memrchr(name, '/', len - 1) : NULL;
	if (terms && strchr(terms, '='))
		len = (size_t)(terms - name);
	const char *colon = memrchr(name, ':', len);
	if (colon && colon != strchr(name, ':') && !strstr(name, "probe:") &&
	    colon + 1 + strspn(colon + 1, "ukhGHpP") == name + len)
		len = (size_t)(colon - name);
	return len;
}

/* What the '*' stands for, which the caller frees; or NULL. */
static char *match(const char *pattern, const char *name)
{
	const size_t len = plain_length(name), head = strcspn(pattern, "*");
	const char *tail = pattern + head + (pattern[head] != '\0');
	const size_t fixed = head + strlen(tail);
	if (len < fixed || (!pattern[head] && len != head) || strncmp(name, pattern, head) != 0 ||
	    strncmp(name + len - strlen(tail), tail, strlen(tail)) != 0)
		return NULL;
	return xstrndup(name + head, len - fixed);
}

static struct pair_end find_end(const char *name)
{
	for (const struct pair_rule *rule = rules; name && rule < rules + ARRAY_SIZE(rules);
	     rule++) {
		char *of_exit = match(rule->exit, name),
		     *subject = of_exit ?: match(rule->entry, name);
		if (subject)
			return (struct pair_end){ .rule = rule,
						  .is_exit = of_exit,
						  .subject = subject };
	}
	return (struct pair_end){ 0 };
}

bool pairing_may_involve(const char *name)
{
	AUTO_FREE char *subject = find_end(name).subject;
	return subject;
}

size_t pairing_add_schema(struct pairing *pairing, uint32_t schema,
			  const struct record_event *declared)
{
	const size_t gained = 2;
	if (pairing->is_done)
		return 0;
	for (size_t i = 0; i < declared->field_count; i++)
		if (strcmp(declared->fields[i].name, DURATION) == 0)
			return 0;
	struct pair_end end = declared->field_count + gained <= FIELDS_MAX
				      ? find_end(declared->name)
				      : (struct pair_end){ 0 };
	if (!end.rule)
		return 0;
	end.schema = schema;
	end.takes_every_one = declared->period == 1;
	end.partner = NO_ID;
	vec_push(&pairing->ends, end);
	return gained;
}

void pairing_add_loss(struct pairing *pairing, uint64_t time_ns)
{
	vec_push(&pairing->loss_times, time_ns);
}

static struct profile_schema *schema_of(const struct builder *builder, const struct pair_end *end)
{
	return &builder->profile->schemas.data[end->schema];
}

static const char *name_of(const struct builder *builder, const struct pair_end *end)
{
	const struct profile *profile = builder->profile;
	return profile_text(profile, profile->events.data[schema_of(builder, end)->event].name);
}

/* False if it lacks one of them. */
static bool find_keys(const struct builder *builder, struct pair_end *end)
{
	for (size_t i = 0; i < ARRAY_SIZE(end->keys); i++) {
		const char *key = end->rule->keys[i];
		end->keys[i] =
			key ? field_index(builder->profile, schema_of(builder, end), key) : NO_ID;
		if (key && end->keys[i] == NO_ID)
			return false;
	}
	return true;
}

static uint32_t add_field(struct profile_schema *schema, struct field field)
{
	vec_push(&schema->fields, field);
	return (uint32_t)schema->fields.len - 1;
}

/* Whether a filter on one end alone can only drop pairs, and not make wrong ones. */
static bool survives_filter(const struct pair_rule *rule, bool on_entry, bool on_exit)
{
	return on_entry != on_exit &&
	       (rule->repetition == REPLACES || (rule->repetition == CONTINUES && on_entry));
}

static bool has_only_some_cpus(const struct builder *builder)
{
	uint64_t recorded, online;
	return parse_u64(profile_fact(builder->profile, builder->input, FACT_RECORDED_CPUS) ?: "",
			 &recorded) &&
	       !(parse_u64(profile_fact(builder->profile, builder->input, FACT_CPUS) ?: "",
			   &online) &&
		 recorded >= online);
}

static bool may_link(struct builder *builder, struct pair_end *entry, struct pair_end *exit)
{
	const str_id entry_filter = schema_of(builder, entry)->filter;
	const str_id exit_filter = schema_of(builder, exit)->filter;
	const bool takes_all = entry->takes_every_one && exit->takes_every_one;
	if (!find_keys(builder, entry) || !find_keys(builder, exit))
		return false;
	const char *why = "the file is damaged", *remedy = "copy it again";
	if (!takes_all) {
		why = "not every one is sampled";
		remedy = "record without -c and -F";
	} else if (entry->rule->scope == SAME_THREAD && has_only_some_cpus(builder)) {
		why = "a thread may have ended one call, and begun another, on a CPU that was not "
		      "recorded";
		remedy = "record without -C; -p or -t picks the threads";
	} else if (entry_filter != exit_filter &&
		   !survives_filter(entry->rule, entry_filter, exit_filter)) {
		why = "their filters differ";
		remedy = entry->rule->repetition == NESTS
				 ? "record without --filter, and use --where"
				 : "filter only the entry";
	} else if (!builder->pairing.is_hopeless) {
		return true;
	}
	AUTO_FREE char *cause = xasprintf("%s and %s give" NOTE_NO_DURATIONS "%s",
					  name_of(builder, entry), name_of(builder, exit), why);
	builder_add_note(builder, NOTE_OMITTED, NO_ID, cause, remedy);
	return false;
}

static void link_ends(struct builder *builder, uint32_t entry_index, uint32_t exit_index)
{
	struct pairing *pairing = &builder->pairing;
	struct pair_end *entry = &pairing->ends.data[entry_index],
			*exit = &pairing->ends.data[exit_index];
	if (!may_link(builder, entry, exit))
		return;
	struct profile_schema *first = schema_of(builder, entry), *last = schema_of(builder, exit);
	const uint32_t frames[] = { field_index(builder->profile, first, FIELD_FRAME),
				    field_index(builder->profile, last, FIELD_FRAME) };
	if (!entry->rule->keys[0] && frames[0] != NO_ID && frames[1] != NO_ID) {
		entry->keys[0] = frames[0];
		exit->keys[0] = frames[1];
	}
	const struct field duration = { DURATION, FIELD_DURATION, HOLDS_MEASURE, NO_ID };
	const char *result = entry->rule->result;
	exit->result = result && field_index(builder->profile, first, result) == NO_ID
			       ? field_index(builder->profile, last, result)
			       : NO_ID;
	if (exit->result != NO_ID &&
	    field_storage_of(&last->fields.data[exit->result]) == STORED_NUMBER &&
	    last->fields.data[exit->result].type != FIELD_COUNTER)
		entry->result = add_field(first, last->fields.data[exit->result]);
	else
		exit->result = NO_ID;
	if (exit->result != NO_ID && first->fields.data[entry->result].type == FIELD_SIGNED &&
	    last->format)
		first->fields.data[entry->result].type = FIELD_RESULT;
	entry->duration = add_field(first, duration);
	exit->duration = add_field(last, duration);
	entry->partner = exit_index;
	exit->partner = entry_index;
	hashmap_put(&pairing->end_by_schema, entry->schema, entry_index);
	hashmap_put(&pairing->end_by_schema, exit->schema, exit_index);
}

static void link_new_ends(struct builder *builder)
{
	struct pairing *pairing = &builder->pairing;
	for (; pairing->linked_count < pairing->ends.len; pairing->linked_count++) {
		const uint32_t index = (uint32_t)pairing->linked_count;
		const struct pair_end *end = &pairing->ends.data[index];
		budget_charge(&builder->budget, COST_STEP, index);
		for (uint32_t i = 0; i < index && builder_has_room(builder); i++) {
			const struct pair_end *other = &pairing->ends.data[i];
			if (other->rule != end->rule || other->is_exit == end->is_exit ||
			    strcmp(other->subject, end->subject) != 0)
				continue;
			if (other->partner == NO_ID) {
				link_ends(builder, end->is_exit ? i : index,
					  end->is_exit ? index : i);
				break;
			}
		}
	}
}

/* False if the sample lacks what it is matched by. */
static bool make_key(const struct builder *builder, uint32_t index, size_t sample, uint64_t *ret)
{
	const struct profile *profile = builder->profile;
	const struct pair_end *end = &builder->pairing.ends.data[index];
	const struct profile_thread *thread =
		&profile->threads.data[profile->samples.thread[sample]];
	const uint16_t cpu = profile->samples.cpu[sample];
	/* Every CPU's idle task has the same ID. */
	const bool is_by_cpu = end->rule->scope == SAME_CPU ||
			       (end->rule->scope == SAME_THREAD && thread->kind == THREAD_IDLE);
	const bool is_by_thread = end->rule->scope == SAME_THREAD && !is_by_cpu;
	if ((is_by_cpu && cpu == PROFILE_NO_CPU) ||
	    (is_by_thread && (thread->kind != THREAD_TASK || thread->tid == NO_ID)))
		return false;
	*ret = hashmap_key(end->is_exit ? end->partner : index,
			   is_by_thread ? hashmap_pair(thread->pid + 1, thread->tid)
			   : is_by_cpu	? cpu
					: 0);
	for (size_t i = 0; i < ARRAY_SIZE(end->keys) && end->keys[i] != NO_ID; i++) {
		const struct field_cell cell = field_cell_at(profile, sample, end->keys[i]);
		if (!field_cell_is_present(cell))
			return false;
		*ret = hashmap_key(*ret, field_cell_number(cell));
	}
	return true;
}

static bool has_loss_since(const struct pairing *pairing, uint64_t from_ns, uint64_t to_ns)
{
	size_t low = 0, high = pairing->loss_times.len;
	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		if (pairing->loss_times.data[middle] <= from_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low < pairing->loss_times.len && pairing->loss_times.data[low] <= to_ns;
}

static void enter(struct builder *builder, const struct pair_end *end, uint64_t key, size_t sample)
{
	struct pairing *pairing = &builder->pairing;
	const struct profile_samples *samples = &builder->profile->samples;
	struct open_entry entry = { samples->time_ns[sample], samples->fields[sample], 0 };
	uint32_t slot = hashmap_get(&pairing->entry_by_key, key);
	if (slot != NO_ID && end->rule->repetition == CONTINUES &&
	    !has_loss_since(pairing, pairing->entries.data[slot].time_ns, entry.time_ns))
		return;
	if (slot == NO_ID || end->rule->repetition == NESTS) {
		entry.below = slot + 1;
		slot = pairing->first_free - 1;
		if (slot == NO_ID) {
			slot = (uint32_t)pairing->entries.len;
			vec_resize(&pairing->entries, slot + (size_t)1);
		}
		pairing->first_free = pairing->entries.data[slot].below;
		hashmap_put(&pairing->entry_by_key, key, slot);
	}
	pairing->entries.data[slot] = entry;
}

static void set_value(uint64_t *row, uint32_t field, uint64_t value)
{
	row[0] |= UINT64_C(1) << field;
	row[1 + field] = value;
}

/* False if a loss lies between the two. */
static bool leave(struct builder *builder, const struct pair_end *end, uint64_t key, size_t sample)
{
	struct pairing *pairing = &builder->pairing;
	struct profile *profile = builder->profile;
	const uint32_t slot = hashmap_get(&pairing->entry_by_key, key);
	if (slot == NO_ID)
		return true;
	const struct open_entry entry = pairing->entries.data[slot];
	if (entry.below)
		hashmap_put(&pairing->entry_by_key, key, entry.below - 1);
	else
		hashmap_remove(&pairing->entry_by_key, key);
	pairing->entries.data[slot].below = pairing->first_free;
	pairing->first_free = slot + 1;

	const uint64_t time_ns = profile->samples.time_ns[sample];
	if (time_ns < entry.time_ns || has_loss_since(pairing, entry.time_ns, time_ns))
		return false;
	const struct pair_end *partner = &pairing->ends.data[end->partner];
	uint64_t *first = profile->field_words.data + profile_place_row(entry.place);
	uint64_t *last =
		profile->field_words.data + profile_place_row(profile->samples.fields[sample]);
	set_value(first, partner->duration, time_ns - entry.time_ns);
	set_value(last, end->duration, time_ns - entry.time_ns);
	if (end->result != NO_ID && last[0] >> end->result & 1)
		set_value(first, partner->result, last[1 + end->result]);
	return true;
}

static void note_unpaired(struct builder *builder, const struct pair_end *end)
{
	const struct pair_end *ends = builder->pairing.ends.data;
	const char *name = name_of(builder, end);
	const struct shortage *shortage = end->rule->shortage;
	AUTO_FREE char *cause = NULL;
	if (end->partner == NO_ID && name[profile_event_name_length(name)]) {
		cause = xasprintf("%s gives" NOTE_NO_DURATIONS "it is a second copy", name);
		builder_add_note(builder, NOTE_OMITTED, NO_ID, cause,
				 "record it once, and join its filters with ||");
	} else if (end->partner != NO_ID && !end->is_exit && shortage &&
		   100 * ends[end->partner].seen < (100 - UNPAIRED_PERCENT) * end->seen) {
		cause = xasprintf("more than %d%% of %s have no exit, and so no duration: they had "
				  "not ended, or %s",
				  UNPAIRED_PERCENT, name, shortage->why);
		builder_add_note(builder, NOTE_OMITTED, NO_ID, cause, shortage->remedy);
	}
}

void pairing_run(struct builder *builder, size_t first_sample)
{
	struct pairing *pairing = &builder->pairing;
	const struct profile_samples *samples = &builder->profile->samples;
	link_new_ends(builder);
	vec_sort(&pairing->loss_times, vec_compare_u64);
	bool all_held = true;
	for (size_t sample = first_sample; pairing->end_by_schema.len && sample < samples->len;
	     sample++) {
		const uint32_t index = hashmap_get(&pairing->end_by_schema,
						   profile_place_schema(samples->fields[sample]));
		uint64_t key;
		if (index == NO_ID || !make_key(builder, index, sample, &key))
			continue;
		const struct pair_end *end = &pairing->ends.data[index];
		if (end->is_exit)
			all_held &= leave(builder, end, key, sample);
		else
			enter(builder, end, key, sample);
		pairing->ends.data[index].seen++;
	}
	vec_for_each(end, &pairing->ends)
		note_unpaired(builder, end);
	if (!all_held)
		builder_add_note(
			builder, NOTE_OMITTED, NO_ID,
			"what was under way while samples were lost has no duration, so long ones "
			"are missing most",
			"record with a larger -m, or with a --filter");
}

void pairing_deinit(struct pairing *pairing)
{
	vec_for_each(end, &pairing->ends)
		free(end->subject);
	vec_deinit(&pairing->ends);
	hashmap_deinit(&pairing->end_by_schema);
	vec_deinit(&pairing->entries);
	hashmap_deinit(&pairing->entry_by_key);
	vec_deinit(&pairing->loss_times);
}
