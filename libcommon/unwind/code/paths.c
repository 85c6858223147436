#include "libcommon/unwind/code/paths.h"

enum {
	MAX_VISITED = 1 << 16,
	MAX_WAITING = 1024,
	MAX_NESTING = 3,
};

void paths_init(struct paths *paths, struct code_text *text, uint64_t elf_vaddr)
{
	*paths = (struct paths){ .text = text,
				 .path = { .elf_vaddr = elf_vaddr, .compared = OPERAND_OTHER } };
	symbolic_init(&paths->path.state, text->abi);
}

void paths_deinit(struct paths *paths)
{
	hashmap_deinit(&paths->visited);
	vec_deinit(&paths->branches);
	vec_deinit(&paths->after_calls);
}

void paths_note_call(struct paths *paths, uint64_t target)
{
	struct path *path = &paths->path;
	const struct value sp = path->state.registers[paths->text->abi->sp];
	if (!path->calls++ ||
	    (value_is_near(sp, path->call_sp) && sp.offset > path->call_sp.offset)) {
		path->call_sp = sp;
		path->call_targets[0] = target;
	}
	if (value_equal(sp, path->call_sp))
		path->call_targets[1] = target;
	path->after_call = path->elf_vaddr;
	path->last_target = target;
	path->lost_link = path->state.registers[paths->text->abi->return_address];
}

int32_t paths_syscall(const struct paths *paths)
{
	const struct value number =
		paths->path.state.registers[paths->text->abi->instructions->syscall_register];
	return paths->operation.transfer == TRANSFER_SYSCALL && number.base == BASE_CONSTANT
		       ? number.offset
		       : -1;
}

static bool has_room(struct paths *paths, size_t waiting)
{
	paths->is_cut_short |= waiting >= MAX_WAITING;
	return waiting < MAX_WAITING;
}

static void take_branch(struct paths *paths, unsigned compared)
{
	struct path *path = &paths->path;
	const uint64_t next = path->elf_vaddr, target = paths->operation.target;
	if (target < next && compared != OPERAND_OTHER) {
		/* A loop that touches each page of a large frame, until the two are equal. */
		path->state.registers[paths->text->abi->sp] = path->state.registers[compared];
		return;
	}
	/* The higher address first: it skips loops, and is usually nearer to the end. */
	path->elf_vaddr = MIN(next, target);
	if (!paths_have_visited(paths, path->elf_vaddr) && has_room(paths, paths->branches.len))
		vec_push(&paths->branches, *path);
	path->elf_vaddr = MAX(next, target);
}

static bool may_leave(const struct paths *paths)
{
	const struct abi *abi = paths->text->abi;
	const struct value sp = paths->path.state.registers[abi->sp];
	/* With its frame still in place, a return is that of the next function. */
	if (paths->operation.transfer == TRANSFER_RETURN ||
	    paths->operation.transfer == TRANSFER_LINKED)
		return !value_is_near(sp, value_of_register(abi->sp)) || sp.offset >= 0;
	return paths->operation.transfer == TRANSFER_INDIRECT;
}

static bool may_return(struct code_text *text, uint64_t elf_vaddr, uint32_t nesting)
{
	if (!elf_vaddr || nesting > MAX_NESTING)
		return true;
	const uint32_t known = hashmap_get(&text->returns_by_addr, elf_vaddr);
	if (known != NO_ID)
		return known;
	hashmap_put(&text->returns_by_addr, elf_vaddr, true);
	const uint64_t failed_reads = text->failed_reads;
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, text, elf_vaddr);
	paths.nesting = nesting;
	while (paths_next(&paths))
		if (may_leave(&paths))
			return true;
	if (paths.is_cut_short || text->failed_reads != failed_reads)
		return true;
	hashmap_put(&text->returns_by_addr, elf_vaddr, false);
	return false;
}

bool paths_may_go_on(const struct paths *paths)
{
	struct code_text *text = paths->text;
	const uint64_t next = paths->path.elf_vaddr;
	return text->function_at(text->owner, next - 1) == text->function_at(text->owner, next) &&
	       may_return(text, paths->path.last_target, paths->nesting + 1);
}

/* After a call that never comes back, a path runs into the next function's prologue. */
static bool saves_lost_link(const struct paths *paths)
{
	const struct abi *abi = paths->text->abi;
	const struct operation *operation = &paths->operation;
	if (!abi->has_link_register || !paths->path.calls ||
	    !value_equal(paths->path.state.registers[abi->return_address], paths->path.lost_link))
		return false;
	for (size_t i = 0; i < operation->effect_count; i++)
		if (operation->effects[i].kind == EFFECT_STORE &&
		    operation->effects[i].to == abi->sp &&
		    operation->effects[i].from == abi->return_address)
			return true;
	return false;
}

/* Runs the instruction that was visited. False if its path does not go on now. */
static bool advance(struct paths *paths)
{
	const struct instruction_set *set = paths->text->abi->instructions;
	const struct operation *operation = &paths->operation;
	struct path *path = &paths->path;
	const int32_t syscall = paths_syscall(paths);
	const unsigned compared = path->compared;
	const bool compares =
		operation->effect_count && operation->effects[0].kind == EFFECT_COMPARE;
	path->compared = compares ? operation->effects[0].from : OPERAND_OTHER;
	symbolic_run(&path->state, operation);
	path->elf_vaddr += operation->size;
	path->length++;
	switch (operation->transfer) {
	case TRANSFER_BRANCH:
		take_branch(paths, compared);
		return true;
	case TRANSFER_JUMP:
		path->elf_vaddr = operation->target;
		return true;
	case TRANSFER_CALL:
		paths_note_call(paths, operation->target);
		if (has_room(paths, paths->after_calls.len))
			vec_push(&paths->after_calls, *path);
		return false;
	case TRANSFER_SYSCALL:
		return syscall != set->sigreturn && syscall != set->exit_thread &&
		       syscall != set->exit_process;
	default:
		return operation_falls_through(operation);
	}
}

static bool take_waiting(struct paths *paths)
{
	if (paths->branches.len) {
		paths->path = paths->branches.data[--paths->branches.len];
		return true;
	}
	while (paths->after_calls_taken < paths->after_calls.len) {
		paths->path = paths->after_calls.data[paths->after_calls_taken++];
		if (!paths_have_visited(paths, paths->path.elf_vaddr) && paths_may_go_on(paths))
			return true;
	}
	return false;
}

bool paths_next(struct paths *paths)
{
	bool goes_on = !paths->is_started ||
		       (!paths->is_abandoned && !saves_lost_link(paths) && advance(paths));
	paths->is_started = true;
	paths->is_abandoned = false;
	for (; goes_on || take_waiting(paths); goes_on = false) {
		const uint64_t elf_vaddr = paths->path.elf_vaddr;
		if (paths_have_visited(paths, elf_vaddr))
			continue;
		if (paths->visited.len < MAX_VISITED &&
		    code_text_decode(paths->text, elf_vaddr, &paths->operation)) {
			hashmap_put(&paths->visited, elf_vaddr, 0);
			return true;
		}
		paths->is_cut_short = true;
	}
	return false;
}
