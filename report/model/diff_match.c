#include "report/model/diff_match.h"

#include "libcommon/base/text.h"

#include <math.h>

/* The least share of their calls that two functions must have in common to be one. */
#define LIKE 0.5
/* And if their names have no word in common. */
#define SAME 0.8
/* The share of a function's calls that counts as all of them. */
#define ONLY 0.9
/* An inlined function's caller has at least this much of its cost in the other build. */
#define ABSORBED 0.4

enum {
	ROUNDS = 4,	      /* each goes one function further into a run of changed ones */
	MAX_CANDIDATES = 512, /* the costliest on each side */
	MIN_WORD = 3,
	/* With fewer samples, a function may be missing from the other side by chance. */
	MIN_SAMPLES = 8,
	MIN_SAMPLES_BY_COST = 50, /* where nothing but its callers and its cost speak for a match */
};

/* The surest come first. */
enum step {
	STEP_STEMS,
	STEP_INLINED,
	STEP_PLACES,
	STEP_BENEATH, /* once, when the others find no more */
};

size_t diff_name_length(const char *name)
{
	static const char *const suffixes[] = {
		".isra.",     ".constprop.", ".part.", ".llvm.",
		".lto_priv.", ".__uniq.",    ".cold",  " [clone ."
	};
	size_t len = strlen(name);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && strchr(name, '.'); i++) {
		const char *found = strstr(name, suffixes[i]);
		if (found && found > name)
			len = MIN(len, (size_t)(found - name));
	}
	return len;
}

static void put_function(struct buffer *out, const struct profile *profile, uint32_t function)
{
	const struct profile_function *it = &profile->functions.data[function];
	const char *name = profile_text(profile, it->name);
	const enum object_kind kind = profile->objects.data[it->object].kind;
	buffer_put_u8(out, object_kind_is_kernel(kind) ? 'k' : '.');
	/* A BPF program's name is bpf_prog_TAG_NAME, and the tag is a hash of its code. */
	const size_t tagged = strlen("bpf_prog_0123456789abcdef_");
	if (kind == OBJECT_BPF && text_starts_with(name, "bpf_prog_") && strlen(name) > tagged)
		name += tagged;
	buffer_put(out, name, diff_name_length(name));
	/* Lines shift and trees move, but a module keeps its name and its package. */
	const char *file = profile_text(profile, it->file), *module = text_basename(file);
	const char *package =
		module > file ? memrchr(file, '/', (size_t)(module - file - 1)) : NULL;
	if (it->file)
		buffer_printf(out, " %s",
			      package && strchr(profile_text(profile, it->place), '/') ? package
										       : module);
}

/* A call between two names, as a share of its side's whole. */
struct edge {
	str_id ends[2]; /* the caller, and the callee */
	double share;
};

struct graph {
	double *self; /* by name, as are the next two */
	double *total;
	bool *may_differ; /* its binary is of another build on the other side */
	VEC(struct edge) edges;
	struct hashmap edge_by_ends;
	VEC(struct edge) *neighbours[2]; /* by name, for candidates: calls from it, and to it */
	u32_vec candidates;
	double sample; /* the share of one */
};

static void graph_deinit(struct graph *graph, size_t count)
{
	free(graph->self);
	free(graph->total);
	free(graph->may_differ);
	vec_deinit(&graph->edges);
	hashmap_deinit(&graph->edge_by_ends);
	for (size_t end = 0; end < 2; end++) {
		for (size_t name = 0; name < count; name++)
			vec_deinit(&graph->neighbours[end][name]);
		free(graph->neighbours[end]);
	}
	vec_deinit(&graph->candidates);
}

static bool is_of_another_build(const struct profile *profile, const struct profile_object *object,
				const struct profile *other)
{
	bool has_namesake = false;
	vec_for_each(it, &other->objects) {
		if (it->kind != object->kind ||
		    strcmp(profile_text(other, it->name), profile_text(profile, object->name)) != 0)
			continue;
		if (build_id_equal(&it->id, &object->id))
			return false;
		has_namesake = true;
	}
	return has_namesake && object->id.size;
}

/* By object. NULL if there is none such. The caller frees it. */
static bool *find_other_builds(const struct profile *profile, const struct profile *other)
{
	AUTO_FREE bool *differs = xcalloc(profile->objects.len + 1, sizeof(bool));
	bool any = false;
	for (size_t i = 0; i < profile->objects.len && i * other->objects.len < 1 << 24; i++)
		any |= differs[i] = is_of_another_build(profile, &profile->objects.data[i], other);
	return any ? TAKE(differs) : NULL;
}

static void add_edges(struct graph *graph, const struct diff_match *match, enum diff_side side)
{
	const struct selection *selection = match->selections[side];
	const struct profile *profile = selection->profile;
	AUTO_FREE double *below = xcalloc(profile->stacks.len, sizeof(double));
	AUTO_FREE str_id *names = xcalloc(profile->stacks.len, sizeof(str_id));
	for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++)
		names[stack] = diff_match_name_at(match, side, stack)
				       ?: names[profile->stacks.data[stack].parent];
	for (size_t i = 0; i < selection->stacks.len; i++) {
		const uint32_t stack = selection->stacks.data[i].stack;
		below[stack] =
			selection_percent(selection, stack_costs_sum(&selection->stacks, i, i + 1));
		graph->self[names[stack]] += below[stack];
	}
	for (size_t stack = profile->stacks.len; stack-- > STACK_END_COUNT;) {
		const uint32_t parent = profile->stacks.data[stack].parent;
		below[parent] += below[stack];
		if (below[stack] <= 0 || names[parent] == names[stack])
			continue;
		graph->total[names[stack]] += below[stack];
		const uint32_t index = hashmap_intern(&graph->edge_by_ends,
						      hashmap_pair(names[parent], names[stack]),
						      (uint32_t)graph->edges.len);
		if (index == graph->edges.len)
			vec_push(&graph->edges,
				 (struct edge){ { names[parent], names[stack] }, 0 });
		graph->edges.data[index].share += below[stack];
	}
}

static void graph_init(struct graph *graph, const struct diff_match *match, enum diff_side side,
		       const bool *other_builds)
{
	const size_t count = strpool_count(&match->names);
	const struct profile *profile = match->selections[side]->profile;
	*graph = (struct graph){ xcalloc(count, sizeof(double)), xcalloc(count, sizeof(double)),
				 xcalloc(count, sizeof(bool)),
				 .neighbours = { xcalloc(count, sizeof(**graph->neighbours)),
						 xcalloc(count, sizeof(**graph->neighbours)) } };
	for (size_t i = 0; other_builds && i < profile->functions.len; i++)
		graph->may_differ[match->name_of[side][i]] |=
			other_builds[profile->functions.data[i].object] &&
			profile->functions.data[i].raw_name;
	graph->sample = 100.0 / (double)MAX(match->selections[side]->whole.samples, 1U);
	add_edges(graph, match, side);
}

static int compare_totals(const void *left, const void *right, void *context)
{
	const double *total = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(total[b], total[a]) ?: COMPARE(a, b);
}

static void find_candidates(struct graph *graph, const struct graph *other, size_t count)
{
	for (str_id name = 1; name < count; name++)
		if (graph->may_differ[name] && graph->total[name] > 0 && other->total[name] <= 0)
			vec_push(&graph->candidates, name);
	if (graph->candidates.len)
		qsort_r(graph->candidates.data, graph->candidates.len, sizeof(uint32_t),
			compare_totals, graph->total);
	graph->candidates.len = MIN(graph->candidates.len, (size_t)MAX_CANDIDATES);
	vec_for_each(edge, &graph->edges)
		for (size_t end = 0; end < 2; end++)
			if (other->total[edge->ends[end]] <= 0 && edge->ends[0])
				vec_push(&graph->neighbours[end][edge->ends[end]], *edge);
}

static double share_of_call(const struct graph *graph, str_id caller, str_id callee)
{
	const uint32_t index = hashmap_get(&graph->edge_by_ends, hashmap_pair(caller, callee));
	return index == NO_ID ? 0 : graph->edges.data[index].share;
}

/* Of the calls from (end 0) or to a name, the share that `twin` has on the other side; -1 for none.
 */
static double share_in_common(const struct graph *graph, const struct graph *other, str_id name,
			      str_id twin, size_t end)
{
	double all = 0, common = 0;
	vec_for_each(edge, &graph->neighbours[end][name]) {
		/* A neighbour that the other side lacks may yet turn out to be renamed too. */
		if (other->total[edge->ends[!end]] <= 0)
			continue;
		all += edge->share;
		common += share_of_call(other, end ? edge->ends[0] : twin,
					end ? twin : edge->ends[1]) > 0
				  ? edge->share
				  : 0;
	}
	return all > 0 ? common / all : -1;
}

/* Linux marks variants so, and allocators have been wrapped for profiling. */
static bool have_one_stem(const char *a, const char *b)
{
	a += strspn(a, "_");
	b += strspn(b, "_");
	const size_t length = strlen(a) - (text_ends_with(a, "_noprof") ? strlen("_noprof") : 0);
	return strncmp(a, b, length) == 0 && (!b[length] || strcmp(b + length, "_noprof") == 0);
}

static bool share_a_space(const struct diff_match *match, str_id a, str_id b)
{
	return *strpool_get(&match->names, a) == *strpool_get(&match->names, b);
}

static bool has_word(const char *name, const char *word, size_t length)
{
	for (; *(name += strspn(name, "_:")); name += strcspn(name, "_:"))
		if (strcspn(name, "_:") == length && strncmp(name, word, length) == 0)
			return true;
	return false;
}

static bool share_a_word(const char *a, const char *b)
{
	for (size_t length; *(a += strspn(a, "_:")); a += length) {
		length = strcspn(a, "_:");
		if (length >= MIN_WORD && has_word(b, a, length))
			return true;
	}
	return false;
}

/* 0 if they are not one function; else the more the surer. */
static double likeness(const struct diff_match *match, const struct graph graphs[DIFF_SIDES],
		       str_id old, str_id new, enum step step)
{
	const char *old_text = diff_match_text(match, old), *new_text = diff_match_text(match, new);
	const struct graph *before = &graphs[DIFF_BASE], *after = &graphs[DIFF_NEW];
	const double samples =
		fmin(before->total[old] / before->sample, after->total[new] / after->sample);
	if (!share_a_space(match, old, new) ||
	    (step == STEP_STEMS ? !have_one_stem(old_text, new_text) : samples < MIN_SAMPLES))
		return 0;
	const double callers = fmin(share_in_common(before, after, old, new, 1),
				    share_in_common(after, before, new, old, 1));
	/* A leaf seems to call the interrupts that hit it. */
	const bool are_leaves = before->self[old] >= ONLY * before->total[old] &&
				after->self[new] >= ONLY * after->total[new];
	const double callees = are_leaves ? -1
					  : fmin(share_in_common(before, after, old, new, 0),
						 share_in_common(after, before, new, old, 0));
	const double costs = fmin(before->total[old], after->total[new]) /
			     fmax(before->total[old], after->total[new]);
	const bool is_akin = share_a_word(old_text, new_text);
	/* As memset_erms and memset_orig, whose costs may really differ. */
	const bool are_variants =
		callees < 0 &&
		strncmp(old_text, new_text,
			strspn(old_text, "_") + strcspn(old_text + strspn(old_text, "_"), "_") +
				1) == 0;
	const bool are_roots = !before->neighbours[1][old].len && !after->neighbours[1][new].len;
	const bool is_alike = callees < 0
				      ? is_akin || (costs >= LIKE && samples >= MIN_SAMPLES_BY_COST)
				      : callees >= (is_akin ? LIKE : SAME);
	const bool is_in_place = (costs >= LIKE / 2 || are_variants) &&
				 (are_roots ? callees >= SAME || (is_akin && callees > 0)
					    : callers >= LIKE && is_alike);
	return step == STEP_STEMS || is_in_place
		       ? is_akin + fmax(callers, 0) + fmax(callees, 0) + costs
		       : 0;
}

/* Pairs each with the other's best match. Returns how many it has renamed. */
static size_t find_renamed(struct diff_match *match, const struct graph graphs[DIFF_SIDES],
			   enum step step)
{
	const size_t count = strpool_count(&match->names), known = match->aliases.len;
	AUTO_FREE str_id *best = xcalloc(count, sizeof(str_id));
	AUTO_FREE double *score = xcalloc(count, sizeof(double));
	vec_for_each(old, &graphs[DIFF_BASE].candidates) {
		vec_for_each(new, &graphs[DIFF_NEW].candidates) {
			const double own = likeness(match, graphs, *old, *new, step);
			best[*old] = own > score[*old] ? *new : best[*old];
			best[*new] = own > score[*new] ? *old : best[*new];
			score[*old] = fmax(score[*old], own);
			score[*new] = fmax(score[*new], own);
		}
	}
	vec_for_each(old, &graphs[DIFF_BASE].candidates) {
		if (best[*old] && best[best[*old]] == *old)
			vec_push(&match->aliases,
				 (struct diff_alias){ best[*old], *old, DIFF_BASE, false, false });
		else
			best[*old] = 0;
	}
	for (size_t i = 0; i < match->selections[DIFF_BASE]->profile->functions.len; i++) {
		str_id *name = &match->name_of[DIFF_BASE][i];
		*name = graphs[DIFF_BASE].total[*name] > 0 && best[*name] ? best[*name] : *name;
	}
	return match->aliases.len - known;
}

/* The caller that it is mostly inlined into on the other side, or 0. */
static str_id find_host(const struct graph *graph, const struct graph *other, str_id name)
{
	double surplus = 0, bypassed = 0, calls = 0, most = 0;
	str_id host = 0;
	vec_for_each(edge, &graph->neighbours[1][name]) {
		const str_id caller = edge->ends[0];
		if (other->total[caller] <= 0)
			continue;
		host = edge->share > most ? caller : host;
		most = fmax(most, edge->share);
		surplus += fmax(other->self[caller] - graph->self[caller], 0);
	}
	vec_for_each(edge, &graph->neighbours[0][name]) {
		calls += other->total[edge->ends[1]] > 0 ? edge->share : 0;
		bypassed += share_of_call(other, host, edge->ends[1]) >
					    share_of_call(graph, host, edge->ends[1])
				    ? edge->share
				    : 0;
	}
	const bool passes_on = calls >= graph->self[name] && calls > 0 && bypassed >= LIKE * calls;
	const bool is_absorbed = graph->self[name] > 0 && surplus >= ABSORBED * graph->self[name];
	return passes_on || is_absorbed ? host : 0;
}

static size_t find_inlined(struct diff_match *match, const struct graph graphs[DIFF_SIDES],
			   enum diff_side side)
{
	const size_t known = match->aliases.len;
	AUTO_FREE bool *is_inlined = xcalloc(strpool_count(&match->names), sizeof(bool));
	vec_for_each(name, &graphs[side].candidates) {
		const str_id host = find_host(&graphs[side], &graphs[!side], *name);
		is_inlined[*name] =
			host && graphs[side].total[*name] >= MIN_SAMPLES * graphs[side].sample &&
			share_a_space(match, host, *name);
		if (is_inlined[*name])
			vec_push(&match->aliases,
				 (struct diff_alias){ host, *name, side, true, false });
	}
	for (size_t i = 0; i < match->selections[side]->profile->functions.len; i++)
		match->is_dissolved[side][i] |= is_inlined[match->name_of[side][i]];
	return match->aliases.len - known;
}

/* Its main caller, if nearly all of its calls are from functions that the other side lacks too. */
static str_id find_lone_caller(const struct diff_match *match, const struct graph *graph,
			       const struct graph *other, str_id name)
{
	double lone = 0, most = 0;
	str_id caller = 0;
	vec_for_each(edge, &graph->neighbours[1][name]) {
		if (other->total[edge->ends[0]] > 0 || !share_a_space(match, edge->ends[0], name))
			continue;
		lone += edge->share;
		caller = edge->share > most ? edge->ends[0] : caller;
		most = fmax(most, edge->share);
	}
	return lone >= ONLY * graph->total[name] ? caller : 0;
}

/* A tree of functions that one side lacks is one change, and gets one row: that of its root. */
static size_t find_beneath(struct diff_match *match, const struct graph graphs[DIFF_SIDES],
			   enum diff_side side)
{
	const size_t count = strpool_count(&match->names), known = match->aliases.len;
	AUTO_FREE str_id *callers = xcalloc(count, sizeof(str_id));
	AUTO_FREE bool *is_beneath = xcalloc(count, sizeof(bool));
	vec_for_each(name, &graphs[side].candidates)
		callers[*name] = find_lone_caller(match, &graphs[side], &graphs[!side], *name);
	vec_for_each(name, &graphs[side].candidates) {
		str_id root = callers[*name];
		for (size_t steps = 0; callers[root] && steps < MAX_CANDIDATES; steps++)
			root = callers[root];
		is_beneath[*name] = root && !callers[root] &&
				    graphs[side].total[root] >= MIN_SAMPLES * graphs[side].sample;
		if (is_beneath[*name])
			vec_push(&match->aliases,
				 (struct diff_alias){ root, *name, side, true, true });
	}
	for (size_t i = 0; i < match->selections[side]->profile->functions.len; i++)
		match->is_dissolved[side][i] |= is_beneath[match->name_of[side][i]];
	return match->aliases.len - known;
}

/* Returns whether it has found anything. */
static bool run_round(struct diff_match *match, bool *const other_builds[DIFF_SIDES],
		      enum step step)
{
	const size_t count = strpool_count(&match->names);
	struct graph graphs[DIFF_SIDES];
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		graph_init(&graphs[side], match, side, other_builds[side]);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		find_candidates(&graphs[side], &graphs[!side], count);
	size_t found =
		step == STEP_STEMS || step == STEP_PLACES ? find_renamed(match, graphs, step) : 0;
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		found += step == STEP_INLINED	? find_inlined(match, graphs, side)
			 : step == STEP_BENEATH ? find_beneath(match, graphs, side)
						: 0;
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		graph_deinit(&graphs[side], count);
	return found;
}

void diff_match_init(struct diff_match *match, const struct selection *base,
		     const struct selection *new)
{
	*match = (struct diff_match){ .selections = { base, new } };
	AUTO_BUFFER struct buffer name = { 0 };
	bool *other_builds[DIFF_SIDES];
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct profile *profile = match->selections[side]->profile;
		match->name_of[side] = xcalloc(profile->functions.len + 1, sizeof(str_id));
		match->is_dissolved[side] = xcalloc(profile->functions.len + 1, sizeof(bool));
		for (uint32_t i = 0; i < profile->functions.len; i++, name.len = 0) {
			put_function(&name, profile, i);
			match->name_of[side][i] = strpool_add(&match->names, buffer_text(&name));
		}
		other_builds[side] = find_other_builds(profile, match->selections[!side]->profile);
	}
	bool goes_on = other_builds[DIFF_BASE] || other_builds[DIFF_NEW];
	for (int round = 0; round < ROUNDS && goes_on; round++) {
		goes_on = false;
		for (enum step step = 0; step < STEP_BENEATH; step++)
			goes_on |= run_round(match, other_builds, step);
	}
	if (other_builds[DIFF_BASE] || other_builds[DIFF_NEW])
		run_round(match, other_builds, STEP_BENEATH);
	free(other_builds[DIFF_BASE]);
	free(other_builds[DIFF_NEW]);
}

void diff_match_deinit(struct diff_match *match)
{
	strpool_deinit(&match->names);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		free(match->name_of[side]);
		free(match->is_dissolved[side]);
	}
	vec_deinit(&match->aliases);
}

/* Adds to the list what one side calls the functions that it names on the other. */
static void add_other_names(name_list *list, const struct diff_match *match, enum diff_side side,
			    bool wildcards)
{
	const struct profile *own = match->selections[side]->profile,
			     *other = match->selections[!side]->profile;
	const struct filter named = { .symbols = *list, .wildcards = wildcards };
	AUTO_FREE bool *is_named = xcalloc(strpool_count(&match->names), sizeof(bool));
	AUTO_VEC name_list more = { 0 };
	for (uint32_t i = 0; list->len && i < other->functions.len; i++)
		is_named[match->name_of[!side][i]] |= filter_keeps_function(&named, other, i);
	for (uint32_t i = 0; i < own->functions.len; i++)
		if (is_named[match->name_of[side][i]] && !filter_keeps_function(&named, own, i))
			vec_push(&more, profile_text(own, own->functions.data[i].name));
	vec_for_each(name, &more)
		vec_push(list, *name);
}

void diff_match_widen(struct selection *const sides[DIFF_SIDES], enum diff_side side)
{
	if (!sides[side]->filter.focus.len && !sides[side]->filter.ignore.len)
		return;
	AUTO_SELECTION struct selection *base =
		selection_create(sides[DIFF_BASE]->profile,
				 &(struct filter){ .event = sides[DIFF_BASE]->filter.event });
	AUTO_SELECTION struct selection *new =
		selection_create(sides[DIFF_NEW]->profile,
				 &(struct filter){ .event = sides[DIFF_NEW]->filter.event });
	CLEANUP(diff_match_deinit) struct diff_match match;
	diff_match_init(&match, base, new);
	CLEANUP(filter_deinit) struct filter filter = filter_copy(&sides[side]->filter);
	add_other_names(&filter.focus, &match, side, filter.wildcards);
	add_other_names(&filter.ignore, &match, side, filter.wildcards);
	selection_refilter(sides[side], &filter);
}
