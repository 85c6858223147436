/* Finds a frame by following the code to where it returns. */
#include "libcommon/unwind/code/analysis.h"

enum {
	STACK_ALIGNMENT = 16,
	LONG_PATH = 512,
};

/*
 * After a call that never comes back, a path runs into the next function, and so returns with the
 * stack pointer of the call. Where calls overwrite a link register, such a path has lost it anyway.
 */
static bool is_credible(struct analysis *analysis, const struct path *path, const struct row *now)
{
	const struct abi *abi = analysis->text.abi;
	if (abi->has_link_register || !path->calls || now->cfa.kind != LOCATION_IN_REGISTER)
		return true;
	const struct value base = path->state.registers[now->cfa_register];
	if (!value_is_near(base, path->call_sp))
		return true;
	const int64_t size = (int64_t)base.offset + (int64_t)now->cfa_offset - path->call_sp.offset;
	if (size > abi->word_size)
		return true;
	return size == abi->word_size && analysis_is_helper(analysis, path->call_targets[0]) &&
	       analysis_is_helper(analysis, path->call_targets[1]);
}

/* Whether the path has taken down a frame, which it would not do before a switch's jump. */
static bool has_left_frame(const struct abi *abi, const struct path *path)
{
	const struct value sp = path->state.registers[abi->sp];
	if (!abi->has_link_register && path->calls && value_is_near(sp, path->call_sp))
		return sp.offset > path->call_sp.offset &&
		       ((int64_t)sp.offset - path->call_sp.offset) % STACK_ALIGNMENT ==
			       abi->word_size;
	for (unsigned number = 0; number < abi->register_count; number++) {
		struct value addr;
		if (abi->callee_saved >> number & 1 &&
		    value_is_load(path->state.registers[number], &addr) &&
		    value_is_near(addr, sp) && addr.offset < sp.offset)
			return true;
	}
	return false;
}

static bool start_after_call(struct paths *paths)
{
	struct operation call;
	if (!code_text_call_before(paths->text, paths->path.elf_vaddr, &call))
		return false;
	symbolic_run(&paths->path.state, &call);
	paths_note_call(paths, call.target);
	return paths_may_go_on(paths);
}

uint32_t analysis_to_return(struct analysis *analysis, struct code_place place)
{
	const struct abi *abi = analysis->text.abi;
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, &analysis->text, place.elf_vaddr);
	if (place.is_return && !start_after_call(&paths))
		return NO_ID;
	uint32_t by_tail_call = NO_ID;
	while (paths_next(&paths)) {
		struct path *path = &paths.path;
		const enum transfer transfer = paths.operation.transfer;
		const uint32_t known = hashmap_get(&analysis->row_by_addr, path->elf_vaddr);
		const bool is_certain = known != NO_ID || transfer == TRANSFER_RETURN ||
					transfer == TRANSFER_LINKED;
		if (!is_certain && (transfer != TRANSFER_INDIRECT || by_tail_call != NO_ID ||
				    !has_left_frame(abi, path)))
			continue;
		paths.is_abandoned = true;
		struct row now, row;
		if (known == NO_ID)
			symbolic_row_without_frame(abi, paths.operation.link, &now);
		else
			now = analysis->rows.data[known];
		if (!is_credible(analysis, path, &now) ||
		    !symbolic_row_at_start(&path->state, abi, &now, &row))
			continue;
		const uint32_t id = analysis_intern(analysis, &row);
		/* A mistake about a call must not spread, unless it is costly to ask again. */
		if (is_certain && !place.is_return && (!path->calls || path->length > LONG_PATH))
			analysis_remember(analysis, &analysis->row_by_addr, place.elf_vaddr, id, id,
					  path->length);
		if (is_certain)
			return id;
		by_tail_call = id;
	}
	return by_tail_call;
}
