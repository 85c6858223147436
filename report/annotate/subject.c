#include "report/annotate/subject.h"

#include "libcommon/base/folding.h"
#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"
#include "report/model/names.h"
#include "report/symbols/demangle.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	MAX_CANDIDATES = 1024,
	MAX_CANDIDATES_LISTED = 12,
	MAX_DEMANGLING_WORK = 1 << 28,
};

struct subject subject_of_function(const struct profile *profile, uint32_t function)
{
	const struct profile_function *it = &profile->functions.data[function];
	return (struct subject){ it->object,
				 .code = { it->start, it->size, profile_text(profile, it->raw_name),
					   it->jit_symbol } };
}

/* The self weight of each function. The caller frees it. */
static uint64_t *weigh_functions(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	uint64_t *weights = xcalloc(profile->functions.len + 1, sizeof(*weights));
	for (size_t i = 0; i < selection->stacks.len; i++) {
		const uint32_t frame = profile->stacks.data[selection->stacks.data[i].stack].frame;
		const uint32_t physical =
			profile_physical_stack(profile, selection->stacks.data[i].stack);
		const uint64_t weight = stack_costs_sum(&selection->stacks, i, i + 1).weight;
		weights[profile->frames.data[frame].function] += weight;
		if (profile->frames.data[frame].is_inlined)
			weights[profile->frames.data[profile->stacks.data[physical].frame]
					.function] += weight;
	}
	return weights;
}

struct subject subject_of_row(const struct selection *selection, uint32_t function)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE uint64_t *weights = weigh_functions(selection);
	for (uint32_t i = 0; i < profile->functions.len; i++)
		if (profile->functions.data[i].row == profile->functions.data[function].row &&
		    weights[i] > weights[function])
			function = i;
	return subject_of_function(profile, function);
}

bool subject_same_code(const struct profile *profile, const struct subject *a,
		       const struct subject *b)
{
	const struct profile_object *one = &profile->objects.data[a->object];
	const struct profile_object *other = &profile->objects.data[b->object];
	if (a->code.start != b->code.start)
		return false;
	if (a->object == b->object && object_traits[one->kind].is_runtime)
		return strcmp(a->code.name, b->code.name) == 0;
	if (a->object == b->object)
		return one->kind != OBJECT_JIT || a->code.jit_symbol == b->code.jit_symbol;
	return one->kind == OBJECT_BINARY && other->kind == OBJECT_BINARY &&
	       build_id_equal(&one->id, &other->id);
}

uint32_t subject_find_function(const struct profile *profile, const struct subject *subject)
{
	for (uint32_t i = 0; i < profile->functions.len; i++) {
		const struct subject other = subject_of_function(profile, i);
		if (subject_same_code(profile, &other, subject))
			return i;
	}
	return NO_ID;
}

static bool has_code(struct catalog *catalog, const struct subject *subject)
{
	AUTO_BUFFER struct buffer code = { 0 };
	return image_read_code(catalog_image(catalog, subject->object), &subject->code, &code) !=
	       CODE_MISSING;
}

struct subject subject_with_code(const struct profile *profile, struct catalog *catalog,
				 const struct subject *subject)
{
	if (profile->inputs.len == 1 || has_code(catalog, subject))
		return *subject;
	struct subject twin = *subject;
	for (twin.object = 0; twin.object < profile->objects.len; twin.object++)
		if (subject_same_code(profile, &twin, subject) && has_code(catalog, &twin))
			return twin;
	return *subject;
}

bool subject_is_by_line(const struct profile *profile, struct catalog *catalog,
			const struct subject *subject)
{
	return object_traits[profile->objects.data[subject->object].kind].is_runtime &&
	       !has_code(catalog, subject);
}

void subject_put_name(struct buffer *out, const struct profile *profile,
		      const struct subject *subject)
{
	if (*subject->code.name) {
		demangle_put(out, subject->code.name);
		return;
	}
	vec_for_each(function, &profile->functions) {
		if (function->start == subject->code.start && function->object == subject->object) {
			buffer_put_text(out, profile_text(profile, function->name));
			return;
		}
	}
	buffer_printf(out, "%s+0x%" PRIx64,
		      profile_text(profile, profile->objects.data[subject->object].name),
		      subject->code.start);
}

struct candidate {
	struct subject subject;
	uint64_t weight;
};

struct search {
	const struct selection *selection;
	const struct profile *profile;
	struct catalog *catalog;
	const char *name;
	VEC(struct candidate) found;
	uint32_t filtered_object; /* one that has the name but that --dsos leaves out, or NO_ID */
	struct nearest nearest;
};

/* A clone is what the compiler made of a function, such as "name.isra.0". */
static bool matches(const struct search *search, const char *name, bool clones)
{
	const size_t length = strlen(search->name);
	for (const char *at = folding_is_shared(name) ? name : NULL, *next; at; at = next) {
		size_t own_length;
		next = folding_next(at, &own_length);
		if (own_length == length && memcmp(at, search->name, length) == 0)
			return true;
	}
	return strncmp(name, search->name, length) == 0 && name[length] == (clones ? '.' : '\0') &&
	       !(clones && symtab_cold_parent_length(name));
}

/* "run (util.py)", as tables show it. */
static bool matches_with_place(const struct search *search, const struct profile_function *function)
{
	AUTO_FREE char *shown =
		function->place
			? xasprintf("%s (%s)", profile_text(search->profile, function->name),
				    profile_text(search->profile, function->place))
			: NULL;
	return shown && strcmp(shown, search->name) == 0;
}

static void offer(struct search *search, struct subject subject, uint64_t weight)
{
	if (!filter_keeps_object(&search->selection->filter, search->profile, subject.object)) {
		search->filtered_object = subject.object;
		return;
	}
	vec_for_each(known, &search->found) {
		if (subject_same_code(search->profile, &known->subject, &subject)) {
			known->weight += weight;
			return;
		}
	}
	if (search->found.len < MAX_CANDIDATES)
		vec_push(&search->found, (struct candidate){ subject, weight });
}

static void search_sampled(struct search *search, bool clones)
{
	const struct profile *profile = search->profile;
	AUTO_FREE uint64_t *weights = weigh_functions(search->selection);
	CLEANUP(hashmap_deinit) struct hashmap by_line_by_row = { 0 };
	for (uint32_t i = 0; i < profile->functions.len; i++) {
		const struct profile_function *function = &profile->functions.data[i];
		const char *raw_name = profile_text(profile, function->raw_name);
		const char *name = profile_text(profile, function->name);
		/* A part may demangle to its function's name, and is shown with it anyway. */
		if (matches(search, raw_name, clones) || matches_with_place(search, function) ||
		    (matches(search, name, clones) && !symtab_cold_parent_length(raw_name))) {
			/* One listing by line has all versions. */
			const struct subject subject = subject_of_function(profile, i);
			const uint32_t first =
				subject_is_by_line(profile, search->catalog, &subject)
					? hashmap_intern(&by_line_by_row, function->row, i)
					: i;
			offer(search, subject_of_function(profile, first), weights[i]);
		} else if (!clones) {
			nearest_offer(&search->nearest, name);
		}
	}
}

static void search_symbols(struct search *search, bool clones)
{
	AUTO_BUFFER struct buffer name = { 0 };
	size_t work = 0;
	const char *colon = strrchr(search->name, ':');
	const char *last_word = colon ? colon + 1 : search->name;
	for (uint32_t object = 0; object < search->profile->objects.len; object++) {
		const struct symtab *symtab = image_symbols(catalog_image(search->catalog, object));
		vec_for_each(symbol, &symtab->symbols) {
			if (symbol->kind != SYMBOL_FUNCTION)
				continue;
			name.len = 0;
			if (*symbol->name == '_' && work < MAX_DEMANGLING_WORK &&
			    strstr(symbol->name, last_word) &&
			    !symtab_cold_parent_length(symbol->name))
				work += demangle_put(&name, symbol->name);
			if (matches(search, symbol->name, clones) ||
			    matches(search, buffer_text(&name), clones))
				offer(search,
				      (struct subject){ object,
							.code = { symbol->start, symbol->size,
								  symbol->name, NO_ID } },
				      0);
			else if (!clones)
				nearest_offer(&search->nearest, symbol->name);
		}
	}
}

static str_id object_name(const struct search *search, uint32_t object)
{
	return search->profile->objects.data[object].name;
}

static struct error *explain_unknown(const struct search *search)
{
	const char *host = names_inlined_into(search->profile, search->name);
	if (search->filtered_object != NO_ID)
		return error_format("%s is in %s, which --dsos leaves out", search->name,
				    profile_text(search->profile,
						 object_name(search, search->filtered_object)));
	if (host)
		return error_format("%s has no code of its own; it is inlined into %s",
				    search->name, host);
	if (search->nearest.best)
		return error_format("no function is called '%s'; did you mean '%s'?", search->name,
				    search->nearest.best);
	return error_format("no function is called '%s'; krep --stdio lists those with samples",
			    search->name);
}

static struct error *check_one_object(const struct search *search)
{
	AUTO_BUFFER struct buffer list = { 0 };
	size_t count = 0;
	vec_for_each(candidate, &search->found) {
		const str_id name = object_name(search, candidate->subject.object);
		uint64_t weight = 0;
		bool listed = false;
		vec_for_each(other, &search->found) {
			if (object_name(search, other->subject.object) == name) {
				listed |= other < candidate;
				weight += other->weight;
			}
		}
		if (!listed && ++count <= MAX_CANDIDATES_LISTED)
			buffer_printf(&list, "%s%s (%.2f%%)", count > 1 ? ", " : "",
				      profile_text(search->profile, name),
				      cost_percent(weight, search->selection->whole.weight));
	}
	if (count == 1)
		return NULL;
	return error_format("%s is in %zu objects: %s%s; pick one with --dsos", search->name, count,
			    buffer_text(&list), count > MAX_CANDIDATES_LISTED ? ", ..." : "");
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	return COMPARE(b->weight, a->weight)
		       ?: COMPARE(a->subject.object, b->subject.object)
		       ?: COMPARE(a->subject.code.start, b->subject.code.start)
		       ?: COMPARE(a->subject.code.jit_symbol, b->subject.code.jit_symbol);
}

static void search_by_name(struct search *search)
{
	for (int clones = 0; clones < 2 && !search->found.len; clones++) {
		search_sampled(search, clones);
		if (!search->found.len)
			search_symbols(search, clones);
	}
}

static void search_hottest(struct search *search)
{
	const struct profile *profile = search->profile;
	AUTO_FREE uint64_t *weights = weigh_functions(search->selection);
	uint32_t best = NO_ID;
	for (uint32_t i = 0; i < profile->functions.len; i++)
		if (weights[i] > (best == NO_ID ? 0 : weights[best]) &&
		    filter_keeps_function(&search->selection->filter, profile, i))
			best = i;
	if (best != NO_ID)
		offer(search, subject_of_function(profile, best), 0);
}

/* In the objects of that name, from their start; or for NULL in any, as it is. Sampled code first.
 */
static void search_by_address(struct search *search, const char *object_name, uint64_t offset)
{
	const struct profile *profile = search->profile;
	for (int needs_samples = 1; needs_samples >= 0 && !search->found.len; needs_samples--) {
		for (uint32_t i = 0; i < profile->objects.len; i++) {
			const struct profile_object *object = &profile->objects.data[i];
			struct subject subject = {
				i, .asked_addr = offset + (object_name ? object->runtime_addr : 0)
			};
			if (object_traits[object->kind].is_runtime ||
			    object_traits[object->kind].is_unknown ||
			    (object_name &&
			     strcmp(object_name, profile_text(profile, object->name)) != 0) ||
			    !image_find_function(catalog_image(search->catalog, i),
						 subject.asked_addr, UINT64_MAX, &subject.code))
				continue;
			if (!needs_samples || subject_find_function(profile, &subject) != NO_ID)
				offer(search, subject, 0);
		}
	}
}

/* Takes an address, or "fput+0x5", perhaps with the "/0xa0 [xfs]" that follows in a kernel's log.
 */
static struct error *search_by_place(struct search *search, const char *text)
{
	const char *plus = strrchr(text, '+'), *digits = plus ? plus + 1 : text;
	char *end;
	const uint64_t number = strtoull(digits, &end, plus ? 0 : 16);
	if (!isxdigit((unsigned char)*digits) || (*end && (!plus || !strchr("/ ", *end))) ||
	    plus == text)
		return NULL;
	if (!plus) {
		search_by_address(search, NULL, number);
		return search->found.len || search->filtered_object != NO_ID ||
				       !text_starts_with(text, "0x")
			       ? NULL
			       : error_format("no known function holds %s; a binary's addresses "
					      "are its file's, as --script gives them",
					      text);
	}
	AUTO_FREE char *name = xstrndup(text, (size_t)(plus - text));
	search->name = search->nearest.wanted = name;
	search_by_name(search);
	const size_t namesakes = search->found.len;
	size_t kept = 0;
	vec_for_each(candidate, &search->found) {
		candidate->subject.asked_addr = candidate->subject.code.start + number;
		if (number < candidate->subject.code.size)
			search->found.data[kept++] = *candidate;
	}
	search->found.len = kept;
	if (!namesakes)
		search_by_address(search, name, number);
	struct error *error = search->found.len ? NULL
			      : namesakes	? error_format("%s ends before +0x%" PRIx64
							       "; is that of another build?",
							       name, number)
						: explain_unknown(search);
	search->name = text;
	return error;
}

struct error *subject_find(const struct selection *selection, struct catalog *catalog,
			   const char *name, subject_list *out)
{
	struct search search = { .selection = selection,
				 .profile = selection->profile,
				 .catalog = catalog,
				 .name = name,
				 .filtered_object = NO_ID,
				 .nearest = { .wanted = name } };
	if (!*name)
		return error_format("the name of the function to annotate is empty");
	const bool wants_hottest = strcmp(name, SUBJECT_HOTTEST) == 0;
	(wants_hottest ? search_hottest : search_by_name)(&search);
	struct error *error =
		search.found.len ? NULL
		: wants_hottest	 ? error_format("no function has samples; name one to annotate")
				 : search_by_place(&search, name);
	vec_sort(&search.found, compare_candidates);
	error = error ?: (search.found.len ? check_one_object(&search) : explain_unknown(&search));
	for (size_t i = 0; i < search.found.len && !error; i++)
		vec_push(out, search.found.data[i].subject);
	vec_deinit(&search.found);
	return error;
}
