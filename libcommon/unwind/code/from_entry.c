/* Finds a frame by following the code from its function's entry, which must be found first. */
#include "libcommon/unwind/code/analysis.h"

enum {
	STACK_ALIGNMENT = 16,
	FUNCTION_ALIGNMENT = 16,
	FIRST_WINDOW = 512,
	LAST_WINDOW = 128 * 1024,
	/* Decoding that starts inside an instruction has fallen into step after so many bytes. */
	UNSURE_BYTES = 48,
	MAX_PROLOGUE = 32, /* instructions before the stack pointer moves */
	/* A function can have several prologues, so the search goes past this many that fail. */
	MAX_OTHER_ENTRIES = 3,
	MAX_FRAMELESS_TRIES = 64,
	MAX_REMEMBERED = 256, /* instructions after the place */
};

enum mark {
	MARK_HAD_FRAME = 1,
	MARK_ODD = 2,	 /* it has done what only some functions do */
	MARK_ADRIFT = 4, /* it has crossed a call that may never come back */
	MARK_CLONED = 8,
	MARK_HAD_RECORD = 16,
};

/* What following the code from one candidate has shown. */
struct trial {
	uint32_t row;	      /* at the place, if that was reached */
	bool is_odd;	      /* on the way there */
	uint64_t after_call;  /* the last on the way there, or 0 */
	bool is_entry;	      /* it made a frame and used it as a function does */
	bool is_refuted;      /* it did what no function can do */
	bool saves_registers; /* one that a function must keep, on the way to the place */
	bool makes_record;
	bool returns;
	bool jumps_indirectly;
	bool has_switch;
	struct path at_switch;
	struct hashmap visited;
};

struct search {
	struct analysis *analysis;
	const struct abi *abi;
	struct code_place place;
	u64_vec candidates; /* by address */
	uint64_t swept_from;
	/* The best answer so far. */
	uint32_t row;
	uint64_t entry_vaddr; /* unless it is doubtful */
	bool is_doubtful;
	bool may_be_case; /* what seemed a prologue may only push arguments: it never returns */
	/* Entries from which the place was not reached, and the nearest of them. */
	uint32_t other_entries;
	uint64_t nearest_vaddr;
	struct trial nearest;
};

static void trial_deinit(struct trial *trial)
{
	hashmap_deinit(&trial->visited);
}

/* Lists the addresses up to the place that control does not fall into, or only from a call or a
 * system call. */
static void sweep(struct search *search, const struct segment *segment, uint64_t window)
{
	struct code_text *text = &search->analysis->text;
	const uint64_t end = search->place.elf_vaddr - search->place.is_return;
	const uint64_t alignment = search->abi->instructions->alignment;
	const bool is_clipped = end - segment->elf_vaddr <= window;
	const uint64_t start = is_clipped ? segment->elf_vaddr : (end - window) & -alignment;
	search->swept_from = start + (is_clipped || alignment > 1 ? 0 : UNSURE_BYTES);
	search->candidates.len = 0;
	bool follows_end = is_clipped;
	for (uint64_t at = start; at <= end;) {
		struct operation operation;
		/* The zeros between two sections would swallow the first byte after them. */
		if ((follows_end && alignment == 1 && code_text_is_zero(text, at)) ||
		    !code_text_decode(text, at, &operation))
			operation = (struct operation){ .transfer = TRANSFER_TRAP,
							.size = (uint8_t)alignment };
		if (follows_end && at >= search->swept_from &&
		    operation.transfer != TRANSFER_TRAP && operation.transfer != TRANSFER_PADDING)
			vec_push(&search->candidates, at);
		if (operation.transfer != TRANSFER_PADDING)
			follows_end = operation.transfer >= TRANSFER_JUMP;
		at += operation.size;
	}
}

static bool starts_with_prologue(struct search *search, uint64_t elf_vaddr)
{
	const struct value entry_sp = value_of_register(search->abi->sp);
	struct symbolic state;
	symbolic_init(&state, search->abi);
	struct operation operation;
	for (size_t i = 0; i < MAX_PROLOGUE; i++, elf_vaddr += operation.size) {
		if (!code_text_decode(&search->analysis->text, elf_vaddr, &operation) ||
		    operation.transfer > TRANSFER_BRANCH)
			return false;
		symbolic_run(&state, &operation);
		const struct value sp = state.registers[search->abi->sp];
		if (!value_equal(sp, entry_sp))
			return !value_is_near(sp, entry_sp) || sp.offset < 0;
	}
	return false;
}

/* Whether a call can be made in this state by a function that was entered as the ABI says. */
static bool is_ready_to_call(const struct abi *abi, const struct symbolic *state)
{
	const struct value sp = state->registers[abi->sp];
	if (abi->has_link_register)
		return symbolic_find_saved(state, abi->return_address);
	/* Virtual machines keep their stacks unaligned, and their frame pointers in order. */
	return !value_is_near(sp, value_of_register(abi->sp)) || symbolic_has_record(state, abi) ||
	       -(int64_t)sp.offset % STACK_ALIGNMENT == abi->word_size;
}

/* Code that goes through a frame pointer that it has not set is in the middle of something. */
static bool uses_foreign_frame(const struct abi *abi, const struct paths *paths)
{
	const struct operation *operation = &paths->operation;
	for (size_t i = 0; i < operation->effect_count; i++) {
		const struct effect *effect = &operation->effects[i];
		if ((effect->kind == EFFECT_LOAD && effect->from == abi->fp) ||
		    (effect->kind == EFFECT_STORE && effect->to == abi->fp) ||
		    (effect->kind == EFFECT_STORE && effect->from == abi->fp &&
		     effect->to != abi->sp))
			return value_equal(paths->path.state.registers[abi->fp],
					   value_of_register(abi->fp));
	}
	return false;
}

static bool is_at_place(const struct search *search, const struct paths *paths)
{
	if (!search->place.is_return)
		return paths->path.elf_vaddr == search->place.elf_vaddr;
	return paths->operation.transfer == TRANSFER_CALL &&
	       paths->path.elf_vaddr + paths->operation.size == search->place.elf_vaddr;
}

static void arrive(struct search *search, const struct paths *paths, struct trial *trial)
{
	struct symbolic state = paths->path.state;
	struct row row;
	if (search->place.is_return)
		symbolic_run(&state, &paths->operation);
	trial->is_odd = paths->path.marks & MARK_ODD;
	trial->after_call = paths->path.after_call;
	for (unsigned number = 0; number < search->abi->register_count; number++)
		trial->saves_registers |= search->abi->callee_saved >> number & 1 &&
					  symbolic_find_saved(&state, number);
	if (paths->path.marks & MARK_CLONED)
		trial->row = ROW_OF_ROOT;
	else if (symbolic_row_since_entry(&state, search->abi, &row))
		trial->row = analysis_intern(search->analysis, &row);
}

/* False if the instruction cannot be reached like this from a function's entry. */
static bool inspect(struct search *search, struct paths *paths, struct trial *trial)
{
	const struct abi *abi = search->abi;
	const struct operation *operation = &paths->operation;
	struct path *path = &paths->path;
	const struct value sp = path->state.registers[abi->sp];
	const bool knows_depth = value_is_near(sp, value_of_register(abi->sp));
	const bool has_frame = !knows_depth || sp.offset;
	const int32_t syscall = paths_syscall(paths);
	/* A new thread goes on from here with another stack, and its parent just returns. */
	if (!(path->marks & MARK_HAD_FRAME) &&
	    (syscall == abi->instructions->clone || syscall == abi->instructions->clone3))
		path->marks |= MARK_CLONED;
	if (path->marks & MARK_CLONED)
		return true;
	if (knows_depth && sp.offset > 0)
		return false;
	path->marks |= has_frame ? MARK_HAD_FRAME : 0;
	path->marks |= symbolic_has_record(&path->state, abi) ? MARK_HAD_RECORD : 0;
	trial->makes_record |= path->marks & MARK_HAD_RECORD && !path->calls;
	path->marks |= uses_foreign_frame(abi, paths) ? MARK_ODD : 0;
	switch (operation->transfer) {
	case TRANSFER_CALL:
		if (is_ready_to_call(abi, &path->state)) {
			trial->is_entry |= !path->calls && !(path->marks & MARK_ODD);
			path->marks |= MARK_ADRIFT;
			return true;
		}
		path->marks |= MARK_ODD;
		return analysis_is_helper(search->analysis, operation->target);
	case TRANSFER_RETURN:
	case TRANSFER_LINKED:
		trial->returns |= !has_frame;
		trial->is_entry |= !has_frame && path->marks & MARK_HAD_FRAME;
		return !knows_depth || !has_frame;
	case TRANSFER_INDIRECT:
		trial->jumps_indirectly = true;
		/* An interpreter or an event loop calls and returns only in its cases. */
		trial->is_entry |= has_frame && !path->calls && !(path->marks & MARK_ODD);
		if (has_frame && !trial->has_switch)
			trial->at_switch = *path;
		trial->has_switch |= has_frame;
		return true;
	default:
		return true;
	}
}

/*
 * `before` is the state to start in, or NULL for that of an entry. Until the code has shown
 * itself to be a function, it goes on past the place, to see whether what follows fits.
 */
static void try(struct search *search, uint64_t elf_vaddr, const struct path *before,
		struct trial *ret)
{
	*ret = (struct trial){ .row = NO_ID };
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, &search->analysis->text, elf_vaddr);
	if (before) {
		paths.path = *before;
		paths.path.elf_vaddr = elf_vaddr;
		paths.path.marks &= (uint8_t)~MARK_ADRIFT;
	}
	while (!ret->is_refuted && !(ret->is_entry && ret->row != NO_ID) && paths_next(&paths)) {
		paths.is_abandoned = !inspect(search, &paths, ret);
		if (paths.is_abandoned)
			ret->is_refuted = !(paths.path.marks & (MARK_ADRIFT | MARK_HAD_RECORD));
		else if (is_at_place(search, &paths))
			arrive(search, &paths, ret);
	}
	ret->row = ret->is_refuted ? NO_ID : ret->row;
	ret->visited = paths.visited;
	paths.visited = (struct hashmap){ 0 };
}

/*
 * Whether the nearest function has a switch, and the code at the place leads back into that
 * function, or calls as if it had its frame.
 */
static bool is_case(struct search *search)
{
	if (!search->nearest.has_switch)
		return false;
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, &search->analysis->text, search->place.elf_vaddr);
	while (!search->place.is_return && paths_next(&paths)) {
		if (paths.path.elf_vaddr == search->nearest_vaddr)
			return false;
		if (paths.operation.transfer == TRANSFER_CALL ||
		    hashmap_get(&search->nearest.visited, paths.path.elf_vaddr) != NO_ID)
			return true;
	}
	return search->place.is_return;
}

/* The function that clones calls without a frame, which would make it pass for a case. */
static bool starts_thread(struct search *search, uint64_t elf_vaddr)
{
	if (!search->place.is_return)
		return false;
	CLEANUP(trial_deinit) struct trial trial;
	try(search, elf_vaddr, NULL, &trial);
	return trial.row == ROW_OF_ROOT;
}

/*
 * No prologue leads to the place. So it is in a case of the switch in the function before it, or
 * in a function that has no frame.
 */
static uint32_t try_without_prologue(struct search *search)
{
	const struct trial *before = &search->nearest;
	const bool in_switch = is_case(search);
	for (size_t i = search->candidates.len, tried = 0; i-- && tried < MAX_FRAMELESS_TRIES;) {
		const uint64_t candidate = search->candidates.data[i];
		if (candidate <= search->nearest_vaddr ||
		    hashmap_get(&before->visited, candidate) != NO_ID)
			continue;
		if (in_switch && starts_thread(search, candidate))
			return ROW_OF_ROOT;
		CLEANUP(trial_deinit) struct trial trial;
		try(search, candidate, in_switch ? &before->at_switch : NULL, &trial);
		if (trial.row != NO_ID)
			return trial.row;
		tried++;
		if (in_switch || !before->has_switch || !trial.is_refuted)
			continue;
		CLEANUP(trial_deinit) struct trial as_case;
		try(search, candidate, &before->at_switch, &as_case);
		if (as_case.row != NO_ID && as_case.returns)
			return as_case.row;
	}
	return NO_ID;
}

/* The row, if what follows this call is better taken for the next function, which has no frame. */
static uint32_t try_after_call(struct search *search, uint64_t elf_vaddr)
{
	struct operation next;
	if (!elf_vaddr || !code_text_decode(&search->analysis->text, elf_vaddr, &next))
		return NO_ID;
	const bool is_set_apart =
		next.transfer == TRANSFER_PADDING || elf_vaddr % FUNCTION_ALIGNMENT == 0;
	CLEANUP(trial_deinit) struct trial trial;
	try(search, elf_vaddr, NULL, &trial);
	return trial.returns || (trial.jumps_indirectly && is_set_apart) ? trial.row : NO_ID;
}

/* Tries the candidates that start with a prologue, nearest first. True once that is enough. */
static bool try_prologues(struct search *search, uint64_t tried_from)
{
	for (size_t i = search->candidates.len; i--;) {
		const uint64_t candidate = search->candidates.data[i];
		if (candidate >= tried_from || !starts_with_prologue(search, candidate))
			continue;
		CLEANUP(trial_deinit) struct trial trial;
		try(search, candidate, NULL, &trial);
		if (trial.row != NO_ID && !trial.is_odd &&
		    (trial.is_entry || trial.saves_registers)) {
			const uint32_t other = try_after_call(search, trial.after_call);
			search->is_doubtful = other != NO_ID;
			search->entry_vaddr = search->is_doubtful ? 0 : candidate;
			search->may_be_case = false;
			search->row = other != NO_ID ? other : trial.row;
			return true;
		}
		if (trial.row != NO_ID && search->row == NO_ID) {
			search->row = trial.row;
			search->may_be_case = !trial.returns;
		}
		if (!trial.is_entry || trial.is_refuted)
			continue;
		search->other_entries += trial.returns || trial.makes_record;
		if (!search->nearest_vaddr) {
			search->nearest = trial;
			search->nearest_vaddr = candidate;
			trial.visited = (struct hashmap){ 0 };
		}
		if (search->other_entries == MAX_OTHER_ENTRIES)
			return true;
	}
	return false;
}

static void search_prologues(struct search *search, struct analysis *analysis,
			     struct code_place place, uint64_t last_window)
{
	*search =
		(struct search){ analysis,     analysis->text.abi, place, .swept_from = UINT64_MAX,
				 .row = NO_ID, .is_doubtful = true };
	const struct segment *segment =
		code_text_segment(&analysis->text, place.elf_vaddr - place.is_return);
	for (uint64_t window = FIRST_WINDOW;
	     segment && window <= last_window && search->swept_from > segment->elf_vaddr;
	     window *= 4) {
		const uint64_t tried_from = search->swept_from;
		sweep(search, segment, window);
		if (try_prologues(search, tried_from))
			break;
	}
}

static void search_deinit(struct search *search)
{
	trial_deinit(&search->nearest);
	vec_deinit(&search->candidates);
}

uint64_t analysis_find_entry(struct analysis *analysis, struct code_place place)
{
	const uint64_t failed_reads = analysis->text.failed_reads;
	CLEANUP(search_deinit) struct search search;
	search_prologues(&search, analysis, place, LAST_WINDOW);
	return analysis->text.failed_reads == failed_reads ? search.entry_vaddr : 0;
}

uint32_t analysis_from_entry(struct analysis *analysis, struct code_place place, bool is_brief,
			     bool *ret_is_doubtful)
{
	const uint32_t known = hashmap_get(&analysis->entry_row_by_addr, place.elf_vaddr);
	if (known != NO_ID && !place.is_return) {
		*ret_is_doubtful = known & 1;
		return known >> 1;
	}
	const uint64_t failed_reads = analysis->text.failed_reads;
	CLEANUP(search_deinit) struct search search;
	search_prologues(&search, analysis, place, is_brief ? FIRST_WINDOW : LAST_WINDOW);
	if (is_brief && search.is_doubtful)
		search.row = NO_ID;
	else if (search.row == NO_ID || (search.may_be_case && is_case(&search)))
		search.row = try_without_prologue(&search);
	*ret_is_doubtful = search.is_doubtful;
	/* What could not be read may have held the true entry. */
	if (analysis->text.failed_reads != failed_reads)
		return NO_ID;
	if (search.row < analysis->rows.len && !place.is_return)
		analysis_remember(analysis, &analysis->entry_row_by_addr, place.elf_vaddr,
				  search.row, search.row << 1 | search.is_doubtful, MAX_REMEMBERED);
	return search.row;
}
