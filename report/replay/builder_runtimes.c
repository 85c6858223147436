/*
 * The frames of Python and Java, as they are interned: their lines, the methods that are inlined
 * into them, and the hiding of the runtime's own frames. A recording has those lines before its
 * stacks.
 */
#include "report/replay/builder.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"

static const struct object_traits *traits_of(const struct builder *builder, uint32_t object)
{
	return &object_traits[builder->profile->objects.data[object].kind];
}

static size_t find_chain(struct builder *builder, uint32_t object, uint64_t addr,
			 const struct source_line **ret)
{
	budget_charge(&builder->budget, COST_STEP, 1);
	return image_find_lines(builder_object(builder, object)->image, addr, ret);
}

static str_id add_text(struct builder *builder, const char *text)
{
	budget_charge(&builder->budget, COST_STEP, strlen(text) / sizeof(uint64_t));
	return strpool_add(&builder->profile->strings, text);
}

static void set_line(struct builder *builder, uint32_t index, str_id file, uint32_t line)
{
	struct profile *profile = builder->profile;
	struct profile_frame *frame = &profile->frames.data[index];
	frame->first_line = (uint32_t)profile->lines.len;
	frame->line_count = 1;
	vec_push(
		&profile->lines,
		(struct profile_line){ profile->functions.data[frame->function].name, file, line });
}

void builder_add_runtime_line(struct builder *builder, uint32_t frame)
{
	const struct raw_frame raw = built_frame(builder, frame)->raw;
	const struct source_line *chain;
	const size_t depth =
		builder->profile->frames.data[frame].line_count
			? 0
			: find_chain(builder, raw.object, raw.offset - raw.is_return, &chain);
	if (depth)
		set_line(builder, frame, add_text(builder, chain[depth - 1].file),
			 chain[depth - 1].line);
}

void builder_find_definition(struct builder *builder, struct profile_function *function)
{
	const struct object_traits *traits = traits_of(builder, function->object);
	const struct source_line *chain;
	if (!traits->is_runtime || traits->recompiles ||
	    !find_chain(builder, function->object, function->start, &chain))
		return;
	function->file = add_text(builder, chain->file);
	function->line = chain->line;
}

/* The length of the path's last components, up to and with the first that `other` lacks. */
static size_t distinct_tail(const char *path, const char *other)
{
	const size_t len = strlen(path), other_len = strlen(other);
	size_t tail = 0;
	while (tail < len && tail < other_len &&
	       path[len - 1 - tail] == other[other_len - 1 - tail])
		tail++;
	for (tail += tail < len; tail < len && path[len - 1 - tail] != '/';)
		tail++;
	return tail;
}

/* By name, and then by path from its end, so that the most alike are neighbours. */
static int compare_definitions(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	const struct profile_function *a = &profile->functions.data[*(const uint32_t *)left],
				      *b = &profile->functions.data[*(const uint32_t *)right];
	if (a->name != b->name || a->file == b->file)
		return COMPARE(a->name, b->name) ?: COMPARE(a->line, b->line);
	const char *one = profile_text(profile, a->file), *other = profile_text(profile, b->file);
	size_t i = strlen(one), j = strlen(other);
	for (; i && j && one[i - 1] == other[j - 1]; j--)
		i--;
	return i && j ? COMPARE(one[i - 1], other[j - 1]) : COMPARE(i, j);
}

void builder_tell_namesakes_apart(struct builder *builder)
{
	struct profile *profile = builder->profile;
	struct profile_function *functions = profile->functions.data;
	AUTO_VEC u32_vec rows = { 0 };
	for (uint32_t i = 0; i < profile->functions.len; i++)
		if (functions[i].file && functions[i].row == i)
			vec_push(&rows, i);
	if (rows.len)
		qsort_r(rows.data, rows.len, sizeof(*rows.data), compare_definitions, profile);
	for (size_t first = 0, end; first < rows.len && builder_has_room(builder); first = end) {
		const struct profile_function *it = &functions[rows.data[first]];
		for (end = first + 1; end < rows.len &&
				      functions[rows.data[end]].name == it->name &&
				      functions[rows.data[end]].file == it->file;)
			end++;
		const char *path = profile_text(profile, it->file);
		size_t tail = strlen(text_basename(path));
		const size_t neighbours[] = { first - 1, end };
		for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++) {
			const struct profile_function *other =
				neighbours[i] < rows.len ? &functions[rows.data[neighbours[i]]]
							 : NULL;
			if (other && other->name == it->name)
				tail = MAX(tail,
					   distinct_tail(path, profile_text(profile, other->file)));
		}
		for (size_t i = first; i < end; i++) {
			builder->text.len = 0;
			buffer_put_text(&builder->text, path + strlen(path) - tail);
			if (end - first > 1)
				buffer_printf(&builder->text, ":%u", functions[rows.data[i]].line);
			functions[rows.data[i]].place =
				add_text(builder, buffer_text(&builder->text));
		}
	}
	vec_for_each(function, &profile->functions)
		function->place = functions[function->row].place;
}

static uint32_t inlined_function(struct builder *builder, uint32_t object, str_id name)
{
	const uint32_t fresh = (uint32_t)builder->profile->functions.len;
	const uint32_t index =
		hashmap_intern(&builder->inlined_by_hash, hashmap_pair(object, name), fresh);
	if (index == fresh)
		profile_add_function(
			builder->profile,
			(struct profile_function){ object, name, name, .jit_symbol = NO_ID });
	return index;
}

static uint32_t inlined_frame(struct builder *builder, uint32_t object,
			      const struct source_line *line, bool is_return)
{
	const uint32_t function =
		inlined_function(builder, object, add_text(builder, line->function));
	const str_id file = add_text(builder, line->file);
	const uint32_t fresh = (uint32_t)builder->profile->frames.len;
	const uint32_t index = hashmap_intern(
		&builder->inlined_by_hash,
		hashmap_key(hashmap_pair(function, file), hashmap_pair(line->line, is_return)) |
			UINT64_C(1) << 63,
		fresh);
	if (index != fresh)
		return index;
	builder_push_frame(builder,
			   (struct built_frame){ .raw = { is_return, object, is_return } });
	struct profile_frame *frame = &builder->profile->frames.data[index];
	frame->addr = is_return;
	frame->function = function;
	frame->is_inlined = true;
	set_line(builder, index, file, line->line);
	return index;
}

/* Where builder->inlined has the frames that are inlined into this one. */
static uint32_t find_inlined(struct builder *builder, uint32_t frame)
{
	const struct built_frame built = *built_frame(builder, frame);
	if (built.inlined)
		return built.inlined - 1;
	const uint32_t first = (uint32_t)builder->inlined.len;
	const struct source_line *chain;
	const size_t depth = find_chain(builder, built.raw.object,
					built.raw.offset - built.raw.is_return, &chain);
	budget_charge(&builder->budget, COST_JIT_LEVEL, depth);
	for (size_t i = depth; i > 1 && builder_has_room(builder); i--) {
		const uint32_t inlined = inlined_frame(builder, built.raw.object, &chain[i - 2],
						       built.raw.is_return || i > 2);
		vec_push(&builder->inlined, inlined);
	}
	vec_push(&builder->inlined, NO_ID);
	built_frame(builder, frame)->inlined = first + 1;
	return first;
}

static bool is_runtimes_own(const struct builder *builder, uint32_t frame)
{
	return builder_object(builder, built_frame(builder, frame)->raw.object)->is_of_runtime;
}

static uint32_t without_runtimes_own(struct builder *builder, uint32_t stack)
{
	const struct profile_stack *stacks = builder->profile->stacks.data;
	AUTO_VEC u32_vec kept = { 0 };
	budget_charge(&builder->budget, COST_JIT_LEVEL, stacks[stack].depth);
	for (; !profile_stack_is_root(stack); stack = stacks[stack].parent)
		if (!is_runtimes_own(builder, stacks[stack].frame))
			vec_push(&kept, stacks[stack].frame);
	while (kept.len)
		stack = builder_intern_stack(builder, stack, kept.data[--kept.len]);
	return stack;
}

static void swap_budgets(struct builder *builder)
{
	const struct budget other = builder->reshaping_budget;
	builder->reshaping_budget = builder->budget;
	builder->budget = other;
}

static uint32_t call_inlined(struct builder *builder, uint32_t stack, uint32_t frame)
{
	for (uint32_t i = find_inlined(builder, frame);
	     builder->inlined.data[i] != NO_ID &&
	     builder->profile->stacks.data[stack].depth < STACK_MAX_DEPTH;
	     i++) {
		budget_charge(&builder->budget, COST_STEP, 1);
		stack = builder_intern_stack(builder, stack, builder->inlined.data[i]);
	}
	return stack;
}

/* A stack without frames of the runtime, such as a garbage collector's, has nothing else to show.
 */
uint32_t builder_call_with_runtimes(struct builder *builder, uint32_t parent, uint32_t frame)
{
	const bool is_runtime =
		traits_of(builder, built_frame(builder, frame)->raw.object)->is_runtime;
	const bool is_below =
		parent < builder->has_runtime_frame.len && builder->has_runtime_frame.data[parent];
	if (is_below && is_runtimes_own(builder, frame))
		return parent;
	uint32_t stack = builder_intern_stack(builder, parent, frame);
	if (is_runtime && budget_has_room(&builder->reshaping_budget)) {
		swap_budgets(builder);
		if (builder->options->hides_runtime && !is_below)
			stack = without_runtimes_own(builder, stack);
		if (!builder->options->no_inline)
			stack = call_inlined(builder, stack, frame);
		swap_budgets(builder);
		if (!budget_has_room(&builder->reshaping_budget))
			builder_add_note(builder, NOTE_BUDGET, NO_ID,
					 "some stacks lack their inlined methods: they expand "
					 "beyond the limit",
					 "--no-inline leaves out all of them");
	}
	if (builder->options->hides_runtime && (is_runtime || is_below)) {
		vec_resize(&builder->has_runtime_frame, builder->profile->stacks.len);
		builder->has_runtime_frame.data[stack] = true;
	}
	return stack;
}
