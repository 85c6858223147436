/* Which threads, binaries, functions and stacks a filter's lists keep. */
#include "libcommon/base/folding.h"
#include "libcommon/base/text.h"
#include "report/model/filter.h"
#include "report/model/names.h"

/* Bits. A thing can go by several names, whose matches add up. */
enum match {
	MATCH_INCLUDED = 1,
	MATCH_EXCLUDED = 2,
};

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

static bool is_exclusion(const struct filter *filter, const char *name)
{
	return filter->wildcards && name[0] == '!' && name[1];
}

static bool is_named(const struct filter *filter, const char *name, const char *text)
{
	return filter->wildcards ? matches_pattern(name, text) : strcmp(name, text) == 0;
}

typedef bool name_test(const struct filter *filter, const char *name, const char *text);

static unsigned match_by(name_test *test, const struct filter *filter, const name_list *list,
			 const char *text)
{
	unsigned found = 0;
	vec_for_each(name, list) {
		const bool excludes = is_exclusion(filter, *name);
		if (test(filter, *name + excludes, text))
			found |= excludes ? MATCH_EXCLUDED : MATCH_INCLUDED;
	}
	return found;
}

static unsigned match(const struct filter *filter, const name_list *list, const char *text)
{
	return match_by(is_named, filter, list, text);
}

/* A list of nothing but exclusions keeps all else. */
static bool keeps(const struct filter *filter, const name_list *list, unsigned found)
{
	vec_for_each(name, list)
		if (!found && !is_exclusion(filter, *name))
			return false;
	return !(found & MATCH_EXCLUDED);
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

static bool names_cgroup(const struct filter *filter, const char *name, const char *path)
{
	AUTO_BUFFER struct buffer shortened = { 0 };
	names_put_cgroup(&shortened, path);
	return is_within(path, name) || is_within(buffer_text(&shortened), name) ||
	       (is_container_id(name) && strstr(path, name)) || is_named(filter, name, path) ||
	       is_named(filter, name, text_basename(path));
}

bool filter_keeps_thread(const struct filter *filter, const struct profile *profile,
			 uint32_t thread)
{
	const struct profile_thread *it = &profile->threads.data[thread];
	return !(filter->no_idle && it->kind == THREAD_IDLE) &&
	       keeps_number(&filter->pids, it->pid) && keeps_number(&filter->tids, it->tid) &&
	       keeps(filter, &filter->comms,
		     match(filter, &filter->comms, names_comm(profile, thread))) &&
	       keeps(filter, &filter->cgroups,
		     match_by(names_cgroup, filter, &filter->cgroups,
			      profile_text(profile, it->cgroup)));
}

static unsigned match_object(const struct filter *filter, const struct profile *profile,
			     const struct profile_object *object)
{
	const name_list *list = &filter->dsos;
	const char *name = profile_text(profile, object->name);
	unsigned found = match(filter, list, name) |
			 match(filter, list, profile_text(profile, object->path));
	if (object->kind == OBJECT_KERNEL)
		found |= match(filter, list, "[kernel.kallsyms]") | match(filter, list, "vmlinux");
	if (name[0] != '[' || !text_ends_with(name, "]"))
		return found;
	AUTO_FREE char *bare = xstrndup(name + 1, strlen(name) - 2);
	return found | match(filter, list, bare);
}

bool filter_keeps_object(const struct filter *filter, const struct profile *profile,
			 uint32_t object)
{
	const struct profile_object *it = &profile->objects.data[object];
	return filter->space != (object_kind_is_kernel(it->kind) ? SPACE_USER : SPACE_KERNEL) &&
	       (!filter->dsos.len ||
		keeps(filter, &filter->dsos, match_object(filter, profile, it)));
}

/* Folded functions go by each of their names. */
static unsigned match_symbol(const struct filter *filter, const name_list *list, const char *name)
{
	unsigned found = match(filter, list, name);
	for (const char *at = folding_is_shared(name) ? name : NULL, *next; at; at = next) {
		size_t length;
		next = folding_next(at, &length);
		AUTO_FREE char *one = xstrndup(at, length);
		found |= match(filter, list, one);
	}
	return found;
}

static unsigned match_function(const struct filter *filter, const name_list *list,
			       const struct profile *profile,
			       const struct profile_function *function)
{
	return match_symbol(filter, list, profile_text(profile, function->name)) |
	       (function->raw_name == function->name
			? 0
			: match_symbol(filter, list, profile_text(profile, function->raw_name)));
}

bool filter_keeps_function(const struct filter *filter, const struct profile *profile,
			   uint32_t function)
{
	const struct profile_function *it = &profile->functions.data[function];
	return (it->raw_name || !filter->hides_unnamed) &&
	       (!filter->symbols.len ||
		keeps(filter, &filter->symbols,
		      match_function(filter, &filter->symbols, profile, it))) &&
	       filter_keeps_object(filter, profile, it->object);
}

/* By stack: whether the list names any of its functions, inlined ones too, or binaries. */
static bool *find_stacks_with(const struct filter *filter, const name_list *list,
			      const struct profile *profile)
{
	AUTO_FREE bool *functions = xcalloc(profile->functions.len + 1, sizeof(bool));
	for (size_t i = 0; list->len && i < profile->functions.len; i++) {
		const struct profile_function *it = &profile->functions.data[i];
		functions[i] =
			(match_function(filter, list, profile, it) |
			 match(filter, list,
			       profile_text(profile, profile->objects.data[it->object].name))) ==
			MATCH_INCLUDED;
	}
	AUTO_FREE bool *frames = xcalloc(profile->frames.len + 1, sizeof(bool));
	for (uint32_t i = 0; list->len && i < profile->frames.len; i++) {
		frames[i] = functions[profile->frames.data[i].function];
		for (uint32_t level = 1; level < frame_levels(profile, i) && !frames[i]; level++)
			frames[i] = match(filter, list,
					  profile_text(profile, frame_name(profile, i, level))) ==
				    MATCH_INCLUDED;
	}
	bool *stacks = xcalloc(profile->stacks.len, sizeof(bool));
	for (size_t i = STACK_END_COUNT; list->len && i < profile->stacks.len; i++)
		stacks[i] = stacks[profile->stacks.data[i].parent] ||
			    frames[profile->stacks.data[i].frame];
	return stacks;
}

bool *filter_judge_stacks(const struct filter *filter, const struct profile *profile)
{
	if (!filter->focus.len && !filter->ignore.len)
		return NULL;
	bool *kept = find_stacks_with(filter, &filter->focus, profile);
	AUTO_FREE bool *ignored = find_stacks_with(filter, &filter->ignore, profile);
	for (size_t i = 0; i < profile->stacks.len; i++)
		kept[i] = (kept[i] || !filter->focus.len) && !ignored[i];
	return kept;
}
