#include "report/model/sort_key.h"

#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/model/names.h"

#include <assert.h>

static const struct profile_thread *thread_of(const struct profile *profile, struct place place)
{
	return &profile->threads.data[place.thread];
}

static uint64_t comm_value(const struct profile *profile, struct place place)
{
	const struct profile_thread *thread = thread_of(profile, place);
	return hashmap_pair(thread->comm, thread->comm ? 0 : thread->kind);
}

static const char *comm_text(const struct profile *profile, struct place place)
{
	return names_comm(profile, place.thread);
}

/* A process that execs has a row under each name only if comm is a key too. */
static uint64_t pid_value(const struct profile *profile, struct place place)
{
	const struct profile_thread *thread = thread_of(profile, place);
	return hashmap_pair(thread->pid, thread->pid ? thread->process : thread->kind);
}

static void pid_put(struct buffer *out, const struct profile *profile, struct place place)
{
	buffer_printf(out, "%u:%s", thread_of(profile, place)->pid, comm_text(profile, place));
}

static uint64_t tid_value(const struct profile *profile, struct place place)
{
	const struct profile_thread *thread = thread_of(profile, place);
	return hashmap_pair(thread->tid, thread->tid ? thread->process : thread->kind);
}

static void tid_put(struct buffer *out, const struct profile *profile, struct place place)
{
	buffer_printf(out, "%u:%s", thread_of(profile, place)->tid, comm_text(profile, place));
}

static uint64_t cpu_value(const struct profile *profile, struct place place)
{
	(void)profile;
	return place.cpu;
}

static void cpu_put(struct buffer *out, const struct profile *profile, struct place place)
{
	(void)profile;
	if (place.cpu == PROFILE_NO_CPU)
		buffer_put_text(out, "-");
	else
		buffer_printf(out, "%03u", place.cpu);
}

static uint64_t cgroup_value(const struct profile *profile, struct place place)
{
	return thread_of(profile, place)->cgroup;
}

static const char *cgroup_text(const struct profile *profile, struct place place)
{
	const str_id cgroup = thread_of(profile, place)->cgroup;
	return cgroup ? profile_text(profile, cgroup) : "[unknown]";
}

static void cgroup_put(struct buffer *out, const struct profile *profile, struct place place)
{
	names_put_cgroup(out, cgroup_text(profile, place));
}

static uint64_t host_value(const struct profile *profile, struct place place)
{
	return profile->inputs.data[thread_of(profile, place)->input].host;
}

static const char *host_text(const struct profile *profile, struct place place)
{
	return profile_text(profile, (str_id)host_value(profile, place));
}

static uint64_t dso_value(const struct profile *profile, struct place place)
{
	return profile_frame_object(profile, place.frame)->name;
}

static const char *dso_text(const struct profile *profile, struct place place)
{
	return profile_text(profile, (str_id)dso_value(profile, place));
}

static uint64_t sym_value(const struct profile *profile, struct place place)
{
	return profile_frame_function(profile, place.frame)->row;
}

static const char *sym_text(const struct profile *profile, struct place place)
{
	return profile_text(profile, profile_frame_function(profile, place.frame)->name);
}

static void sym_put(struct buffer *out, const struct profile *profile, struct place place)
{
	const bool is_kernel =
		object_kind_is_kernel(profile_frame_object(profile, place.frame)->kind);
	buffer_put_text(out, is_kernel ? "[k] " : "[.] ");
	buffer_put_text(out, sym_text(profile, place));
	/* Every file of Python's has a <module>. */
	const str_id where = profile_frame_function(profile, place.frame)->place;
	if (where)
		buffer_printf(out, " (%s)", profile_text(profile, where));
}

/* The innermost line, or NULL. */
static const struct profile_line *line_of(const struct profile *profile, struct place place)
{
	const struct profile_line *line =
		frame_line(profile, place.frame, frame_levels(profile, place.frame) - 1);
	return line && line->file ? line : NULL;
}

/* Code without lines has a row for each function. */
static uint64_t srcline_value(const struct profile *profile, struct place place)
{
	const struct profile_line *line = line_of(profile, place);
	return line ? hashmap_pair(line->file, line->line) : sym_value(profile, place);
}

static const char *srcline_text(const struct profile *profile, struct place place)
{
	const struct profile_line *line = line_of(profile, place);
	return line ? profile_text(profile, line->file) : sym_text(profile, place);
}

static void srcline_put(struct buffer *out, const struct profile *profile, struct place place)
{
	const struct profile_line *line = line_of(profile, place);
	if (line)
		buffer_printf(out, "%s:%u", text_basename(srcline_text(profile, place)),
			      line->line);
	else
		buffer_printf(out, "%s:?", sym_text(profile, place));
}

static uint64_t srcfile_value(const struct profile *profile, struct place place)
{
	const struct profile_line *line = line_of(profile, place);
	return line ? line->file : 0;
}

static const char *srcfile_text(const struct profile *profile, struct place place)
{
	const struct profile_line *line = line_of(profile, place);
	return line ? profile_text(profile, line->file) : "[unknown]";
}

/* Ended by a key without a name. */
static const struct sort_key sort_key_table[] = {
	{ "comm", "command", "Command", SCOPE_THREAD, false, comm_value, comm_text, NULL },
	{ "pid", "tgid", "Pid:Command", SCOPE_THREAD, false, pid_value, NULL, pid_put },
	{ "tid", "thread", "Tid:Command", SCOPE_THREAD, false, tid_value, NULL, tid_put },
	{ "cpu", NULL, "CPU", SCOPE_CPU, false, cpu_value, NULL, cpu_put },
	{ "dso", "module", "Shared Object", SCOPE_FRAME, false, dso_value, dso_text, NULL },
	{ "sym", "symbol", "Symbol", SCOPE_FRAME, false, sym_value, sym_text, sym_put },
	{ "srcline", NULL, "Source:Line", SCOPE_FRAME, true, srcline_value, srcline_text,
	  srcline_put },
	{ "srcfile", NULL, "Source File", SCOPE_FRAME, true, srcfile_value, srcfile_text, NULL },
	{ "cgroup", NULL, "Cgroup", SCOPE_THREAD, false, cgroup_value, cgroup_text, cgroup_put },
	{ "host", NULL, "Host", SCOPE_THREAD, false, host_value, host_text, NULL },
	{ 0 },
};

_Static_assert(ARRAY_SIZE(sort_key_table) - 1 <= SORT_KEYS_MAX, "every key fits in one list");

static struct error *add_key(struct sort_keys *keys, const char *name, struct arena *arena)
{
	const struct sort_key *key = sort_key_table;
	while (key->name && strcmp(name, key->name) != 0 &&
	       strcmp(name, key->alias ?: key->name) != 0)
		key++;
	if (sort_keys_have(keys, key->name ?: name))
		return NULL;
	if (!*name || keys->len == SORT_KEYS_MAX)
		return error_format("give from 1 to %d keys, with one comma between two",
				    SORT_KEYS_MAX);
	if (!key->name) {
		struct sort_key *of_field = arena_alloc(arena, sizeof(*of_field));
		name = arena_copy(arena, name, strlen(name));
		*of_field =
			(struct sort_key){ .name = name, .heading = name, .scope = SCOPE_SAMPLE };
		key = of_field;
	}
	keys->keys[keys->len++] = key;
	return NULL;
}

struct error *sort_keys_parse(const char *text, struct arena *arena, struct sort_keys *ret)
{
	*ret = (struct sort_keys){ 0 };
	AUTO_FREE char *copy = xstrdup(text);
	struct error *error = NULL;
	for (char *rest = copy; rest && !error;) {
		char *name = strsep(&rest, ",");
		error = add_key(ret, name + strspn(name, " "), arena);
	}
	return error;
}

struct error *sort_keys_check(const struct sort_keys *keys, const struct profile *profile,
			      uint32_t event)
{
	const char *names[ARRAY_SIZE(sort_key_table)];
	for (size_t i = 0; i < ARRAY_SIZE(sort_key_table); i++)
		names[i] = sort_key_table[i].name;
	event = field_owning_event(profile, event);
	for (size_t i = 0; i < keys->len; i++) {
		const struct sort_key *key = keys->keys[i];
		if (key->scope == SCOPE_SAMPLE && !field_of_event(profile, event, key->name))
			return field_unknown(profile, event, "key", key->name, names);
	}
	return NULL;
}

struct sort_keys sort_keys_of(const char *text)
{
	struct sort_keys keys;
	const bool failed = error_discard(sort_keys_parse(text, NULL, &keys));
	assert(!failed);
	(void)failed;
	return keys;
}

bool sort_keys_have(const struct sort_keys *keys, const char *name)
{
	for (size_t i = 0; i < keys->len; i++)
		if (strcmp(keys->keys[i]->name, name) == 0)
			return true;
	return false;
}

bool sort_keys_have_scope(const struct sort_keys *keys, enum key_scope scope)
{
	for (size_t i = 0; i < keys->len; i++)
		if (keys->keys[i]->scope == scope)
			return true;
	return false;
}

bool sort_keys_need_lines(const struct sort_keys *keys)
{
	for (size_t i = 0; i < keys->len; i++)
		if (keys->keys[i]->needs_lines)
			return true;
	return false;
}

void sort_key_put(struct buffer *out, const struct sort_key *key, const struct profile *profile,
		  struct place place)
{
	struct field_cell cell;
	if (key->scope == SCOPE_SAMPLE && field_find(profile, key->name, place.sample, &cell))
		field_cell_put(out, profile, cell);
	else if (key->scope == SCOPE_SAMPLE)
		buffer_put_text(out, "-");
	else if (key->put)
		key->put(out, profile, place);
	else
		buffer_put_text(out, key->text(profile, place));
}

/* The CPUs below `count` that have samples, in rising order. */
static void list_sampled_cpus(const struct profile *profile, size_t count, u32_vec *out)
{
	AUTO_FREE bool *seen = xcalloc(UINT16_MAX + 1, sizeof(*seen));
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		const uint16_t cpu = profile->samples.cpu[sample];
		if (!seen[cpu] && cpu < count)
			vec_push(out, cpu);
		seen[cpu] = true;
	}
	vec_sort(out, vec_compare_u32);
}

uint32_t *sort_keys_classify(const struct sort_keys *keys, enum key_scope scope,
			     const struct profile *profile, size_t count, size_t *ret_classes)
{
	uint32_t *classes = xcalloc(count + 1, sizeof(*classes));
	*ret_classes = 1;
	AUTO_VEC u32_vec cpus = { 0 };
	if (scope == SCOPE_CPU) {
		list_sampled_cpus(profile, count, &cpus);
		count = cpus.len;
	}
	for (size_t k = 0; k < keys->len; k++) {
		if (keys->keys[k]->scope != scope)
			continue;
		CLEANUP(hashmap_deinit) struct hashmap values = { 0 }, pairs = { 0 };
		for (uint32_t n = 0; n < count; n++) {
			const uint32_t i = scope == SCOPE_CPU ? cpus.data[n] : n;
			const uint64_t value = keys->keys[k]->value(
				profile, (struct place){ i, i, (uint16_t)i, 0 });
			const uint32_t id = hashmap_intern(&values, value, (uint32_t)values.len);
			classes[i] = *ret_classes == 1
					     ? id
					     : hashmap_intern(&pairs, hashmap_pair(classes[i], id),
							      (uint32_t)pairs.len);
		}
		*ret_classes = MAX(MAX(values.len, pairs.len), (size_t)1);
	}
	return classes;
}

/* Plain numbers come first and by size, then names, and then what has no value. */
static int compare_fields(const char *name, const struct profile *profile, size_t a, size_t b)
{
	struct field_cell left, right;
	const bool has_left = field_find(profile, name, a, &left);
	const bool has_right = field_find(profile, name, b, &right);
	if (!has_left || !has_right || field_cell_key(left) == field_cell_key(right))
		return COMPARE(has_right, has_left);
	AUTO_BUFFER struct buffer left_text = { 0 }, right_text = { 0 };
	const bool left_is_number = field_cell_put(&left_text, profile, left);
	const bool right_is_number = field_cell_put(&right_text, profile, right);
	if (left_is_number && right_is_number)
		return COMPARE(field_cell_is_negative(right), field_cell_is_negative(left))
			       ?: COMPARE(field_cell_number(left), field_cell_number(right));
	return COMPARE(right_is_number, left_is_number)
		       ?: strcmp(buffer_text(&left_text), buffer_text(&right_text));
}

static int compare_by_key(const struct sort_key *key, const struct profile *profile, struct place a,
			  struct place b)
{
	if (key->scope == SCOPE_SAMPLE)
		return compare_fields(key->name, profile, a.sample, b.sample);
	const uint64_t a_value = key->value(profile, a), b_value = key->value(profile, b);
	const int by_name = a_value != b_value && key->text
				    ? strcmp(key->text(profile, a), key->text(profile, b))
				    : 0;
	return by_name ?: COMPARE(a_value, b_value);
}

bool sort_key_equal(const struct sort_key *key, const struct profile *profile, struct place a,
		    struct place b)
{
	return !compare_by_key(key, profile, a, b);
}

int sort_keys_compare(const struct sort_keys *keys, const struct profile *profile, struct place a,
		      struct place b)
{
	int order = 0;
	for (size_t i = 0; i < keys->len && !order; i++)
		order = compare_by_key(keys->keys[i], profile, a, b);
	return order;
}
