/* Answers the questions that take all of a function's instructions, not just one path through it.
 */
#include "libcommon/unwind/code/analysis.h"

enum {
	/* In place of a depth: the frame pointer is still the caller's, or is so again. */
	NO_RECORD = NO_ID - 1,
};

/*
 * Visits what control reaches from the entry, and then the rest of the function: the cases of its
 * switches, and its landing pads. Those start with the frame that it has at a switch, or at a call.
 */
struct tour {
	struct paths paths;
	struct code_function function;
	uint64_t swept_to;
	struct path body;
	bool has_switch;
};

static void tour_init(struct tour *tour, struct code_text *text, struct code_function function)
{
	*tour = (struct tour){ .function = function, .swept_to = function.start };
	paths_init(&tour->paths, text, function.start);
	tour->body = tour->paths.path;
}

static void tour_deinit(struct tour *tour)
{
	paths_deinit(&tour->paths);
}

static bool is_inside(const struct tour *tour, uint64_t elf_vaddr)
{
	return elf_vaddr - tour->function.start < tour->function.size;
}

static bool has_frame(const struct symbolic *state)
{
	return !value_equal(state->registers[state->sp], value_of_register(state->sp));
}

static bool is_at_switch(const struct paths *paths)
{
	return paths->operation.transfer == TRANSFER_INDIRECT && has_frame(&paths->path.state);
}

static bool resume_at_unvisited(struct tour *tour)
{
	struct paths *paths = &tour->paths;
	while (is_inside(tour, tour->swept_to)) {
		const uint64_t at = tour->swept_to;
		struct operation operation;
		if (!code_text_decode(paths->text, at, &operation)) {
			paths->is_cut_short = true;
			return false;
		}
		tour->swept_to += operation.size;
		if (operation.transfer != TRANSFER_PADDING && !paths_have_visited(paths, at)) {
			paths->path = tour->body;
			paths->path.elf_vaddr = at;
			paths->is_started = false;
			return true;
		}
	}
	return false;
}

static bool tour_next(struct tour *tour)
{
	struct paths *paths = &tour->paths;
	while (!paths_next(paths))
		if (paths->is_cut_short || !resume_at_unvisited(tour))
			return false;
	if (tour->has_switch)
		return true;
	const struct symbolic *state = &paths->path.state, *body = &tour->body.state;
	tour->has_switch = is_at_switch(paths);
	/* The call with the least on the stack has no arguments there. */
	if (tour->has_switch || (paths->operation.transfer == TRANSFER_CALL &&
				 (!has_frame(body) || state->registers[state->sp].offset >
							      body->registers[body->sp].offset)))
		tour->body = paths->path;
	return true;
}

/* How far the frame pointer is above the stack pointer. NO_ID if that depends on the run. */
static uint32_t depth_of(const struct abi *abi, const struct symbolic *state)
{
	const struct value fp = state->registers[abi->fp], sp = state->registers[abi->sp];
	if (!symbolic_has_record(state, abi))
		return NO_RECORD;
	const int64_t depth = (int64_t)fp.offset - sp.offset;
	return value_is_near(fp, sp) && depth >= 0 && depth <= INT32_MAX ? (uint32_t)depth : NO_ID;
}

static bool agrees(struct hashmap *depths, uint64_t elf_vaddr, uint32_t depth)
{
	return depth != NO_ID && hashmap_intern(depths, elf_vaddr, depth) == depth;
}

/* An alloca of a constant size shows only in this: two paths meet with different depths. */
static bool successors_agree(struct hashmap *depths, const struct paths *paths)
{
	const struct operation *operation = &paths->operation;
	const struct path *path = &paths->path;
	const bool jumps =
		operation->transfer == TRANSFER_BRANCH || operation->transfer == TRANSFER_JUMP;
	if (operation->transfer == TRANSFER_BRANCH && path->compared != OPERAND_OTHER &&
	    operation->target <= path->elf_vaddr)
		return true; /* the loop that probes a large frame */
	struct symbolic after = path->state;
	symbolic_run(&after, operation);
	const uint32_t depth = depth_of(paths->text->abi, &after);
	/* Address 0 stands for every case of every switch. */
	if (is_at_switch(paths))
		return agrees(depths, 0, depth);
	if (jumps && !agrees(depths, operation->target, depth))
		return false;
	/* What follows a call that never comes back is padding, or belongs to other paths. */
	const uint64_t next = path->elf_vaddr + operation->size;
	struct code_text *text = paths->text;
	return !operation_falls_through(operation) ||
	       text->function_at(text->owner, next - 1) != text->function_at(text->owner, next) ||
	       agrees(depths, next, depth);
}

uint32_t analysis_record_depth(struct analysis *analysis, struct code_function function,
			       uint64_t elf_vaddr)
{
	CLEANUP(hashmap_deinit) struct hashmap depths = { 0 };
	CLEANUP(tour_deinit) struct tour tour;
	tour_init(&tour, &analysis->text, function);
	struct paths *paths = &tour.paths;
	uint32_t found = NO_RECORD;
	while (tour_next(&tour)) {
		const struct path *path = &paths->path;
		const uint32_t depth = depth_of(analysis->text.abi, &path->state);
		paths->is_abandoned = function.size && !is_inside(&tour, path->elf_vaddr) &&
				      !has_frame(&path->state);
		if (paths->is_abandoned)
			continue;
		if (!agrees(&depths, path->elf_vaddr, depth) || !successors_agree(&depths, paths))
			return NO_ID;
		if (elf_vaddr - path->elf_vaddr < paths->operation.size)
			found = depth;
	}
	const bool has_seen_all = !paths->is_cut_short && (function.size || !tour.has_switch);
	return has_seen_all && found != NO_RECORD ? found : NO_ID;
}

enum call_lead analysis_lead(struct analysis *analysis, struct code_function from,
			     struct code_function to, uint64_t to_vaddr)
{
	CLEANUP(tour_deinit) struct tour tour;
	tour_init(&tour, &analysis->text, from);
	const struct paths *paths = &tour.paths;
	bool is_open = false;
	while (tour_next(&tour)) {
		const uint64_t at = paths->path.elf_vaddr;
		if (at - to.start < to.size || to_vaddr - at < paths->operation.size)
			return LEAD_CERTAIN;
		/* The cases of the function's own switches are visited, except in its cold part. */
		if (is_at_switch(paths) && is_inside(&tour, at))
			is_open |= to.is_cold_part;
		else
			is_open |= paths->operation.transfer == TRANSFER_INDIRECT ||
				   paths->operation.transfer == TRANSFER_LINKED;
	}
	return is_open || paths->is_cut_short ? LEAD_POSSIBLE : LEAD_NONE;
}

void analysis_list_calls(struct analysis *analysis, struct code_function function,
			 u64_vec *return_vaddrs)
{
	CLEANUP(tour_deinit) struct tour tour;
	tour_init(&tour, &analysis->text, function);
	const struct paths *paths = &tour.paths;
	while (tour_next(&tour))
		if (paths->operation.transfer == TRANSFER_CALL)
			vec_push(return_vaddrs, paths->path.elf_vaddr + paths->operation.size);
}
