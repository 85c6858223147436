#include "libcommon/unwind/code/analysis.h"

enum {
	/* Start-up code is shorter than this. */
	MAX_START_SIZE = 0x80,
	/* Helpers call each other no deeper than this. */
	MAX_NESTING = 4,
	MAX_ROWS = 1 << 13,
	MAX_ADDRESSES = 1 << 19,
};

void analysis_clear(struct analysis *analysis)
{
	vec_deinit(&analysis->rows);
	hashmap_deinit(&analysis->row_by_hash);
	hashmap_deinit(&analysis->row_by_addr);
	hashmap_deinit(&analysis->entry_row_by_addr);
	hashmap_deinit(&analysis->helper_by_addr);
	hashmap_deinit(&analysis->text.returns_by_addr);
}

void analysis_deinit(struct analysis *analysis)
{
	analysis_clear(analysis);
	code_text_deinit(&analysis->text);
}

bool analysis_is_full(const struct analysis *analysis)
{
	const size_t addresses = analysis->row_by_addr.len + analysis->entry_row_by_addr.len +
				 analysis->helper_by_addr.len + analysis->text.returns_by_addr.len;
	return analysis->rows.len >= MAX_ROWS || addresses >= MAX_ADDRESSES;
}

size_t analysis_memory(const struct analysis *analysis)
{
	const size_t slots = analysis->row_by_hash.cap + analysis->row_by_addr.cap +
			     analysis->entry_row_by_addr.cap + analysis->helper_by_addr.cap;
	return code_text_memory(&analysis->text) + analysis->rows.cap * sizeof(struct row) +
	       slots * sizeof(struct hashmap_slot);
}

uint32_t analysis_intern(struct analysis *analysis, const struct row *row)
{
	for (uint64_t key = hashmap_hash_bytes(row, sizeof(*row), hashmap_secret);;
	     key += HASHMAP_NEXT_KEY) {
		const size_t count = analysis->rows.len;
		const uint32_t id = hashmap_intern(&analysis->row_by_hash, key, (uint32_t)count);
		if (id == count) {
			vec_resize(&analysis->rows, count + 1);
			memcpy(&analysis->rows.data[id], row, sizeof(*row));
		}
		/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): padding is zero */
		if (memcmp(&analysis->rows.data[id], row, sizeof(*row)) == 0)
			return id;
	}
}

/* The registers that a row stays right without. */
static uint32_t unused_registers(const struct abi *abi, const struct row *row)
{
	uint32_t used = UINT32_C(1) << row->cfa_register | UINT32_C(1) << abi->sp;
	for (unsigned number = 0; number < abi->register_count; number++) {
		const struct location *location = &row->registers[number];
		if (location->kind == LOCATION_SAME)
			used |= UINT32_C(1) << number;
		else if (location->kind == LOCATION_IN_REGISTER)
			used |= UINT32_C(1) << location->number;
		else if (location->kind == LOCATION_AT_REGISTER)
			used |= UINT32_C(1) << location->base_register;
	}
	return ~used;
}

void analysis_remember(struct analysis *analysis, struct hashmap *map, uint64_t elf_vaddr,
		       uint32_t row, uint32_t value, uint32_t length)
{
	const uint32_t unused = unused_registers(analysis->text.abi, &analysis->rows.data[row]);
	struct operation operation;
	while (length-- && hashmap_get(map, elf_vaddr) == NO_ID &&
	       code_text_decode(&analysis->text, elf_vaddr, &operation)) {
		hashmap_put(map, elf_vaddr, value);
		if (operation.transfer > TRANSFER_JUMP || operation_written(&operation) & ~unused)
			return;
		elf_vaddr = operation.transfer == TRANSFER_JUMP
				    ? operation.target
				    : MAX(operation.target, elf_vaddr + operation.size);
	}
}

static bool is_helper(struct analysis *analysis, uint64_t elf_vaddr, unsigned nesting)
{
	const uint32_t known = hashmap_get(&analysis->helper_by_addr, elf_vaddr);
	if (known != NO_ID || !elf_vaddr || nesting > MAX_NESTING)
		return known == true;
	bool returns = false, is_plain = true;
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, &analysis->text, elf_vaddr);
	while (is_plain && paths_next(&paths)) {
		const struct operation *operation = &paths.operation;
		returns |= operation->transfer == TRANSFER_RETURN;
		if (operation->transfer == TRANSFER_CALL && operation->target != elf_vaddr)
			is_plain = is_helper(analysis, operation->target, nesting + 1);
		else
			is_plain = operation->transfer != TRANSFER_LINKED;
	}
	/* A failure that deep may be for the depth alone. */
	if (!nesting || is_plain)
		hashmap_put(&analysis->helper_by_addr, elf_vaddr, returns && is_plain);
	return returns && is_plain;
}

bool analysis_is_helper(struct analysis *analysis, uint64_t elf_vaddr)
{
	return is_helper(analysis, elf_vaddr, 0);
}

static bool starts_signal_return(struct code_text *text, uint64_t elf_vaddr, uint64_t *ret_second)
{
	const struct instruction_set *set = text->abi->instructions;
	struct operation first, second;
	if (!code_text_decode(text, elf_vaddr, &first) || first.effect_count != 1)
		return false;
	const struct effect effect = first.effects[0];
	*ret_second = elf_vaddr + first.size;
	return effect.kind == EFFECT_CONSTANT && effect.to == set->syscall_register &&
	       effect.number == set->sigreturn && code_text_decode(text, *ret_second, &second) &&
	       second.transfer == TRANSFER_SYSCALL;
}

bool analysis_is_signal_return(struct analysis *analysis, uint64_t elf_vaddr)
{
	struct code_text *text = &analysis->text;
	struct operation operation;
	uint64_t second;
	if (!code_text_decode(text, elf_vaddr, &operation))
		return false;
	if (operation.transfer != TRANSFER_SYSCALL)
		return starts_signal_return(text, elf_vaddr, &second);
	for (uint64_t back = 4; back <= 7; back++)
		if (starts_signal_return(text, elf_vaddr - back, &second) && second == elf_vaddr)
			return true;
	return false;
}

bool analysis_is_in_start(struct analysis *analysis, uint64_t entry_vaddr, struct code_place place)
{
	if (!entry_vaddr || place.elf_vaddr - entry_vaddr > MAX_START_SIZE)
		return false;
	/*
	 * A library's entry point can be any function. Start-up code neither decides nor returns,
	 * though it may end in a return that could never work. It may run straight on into a
	 * function that it calls.
	 */
	uint64_t at = entry_vaddr, end = entry_vaddr + MAX_START_SIZE;
	struct symbolic state;
	symbolic_init(&state, analysis->text.abi);
	for (struct operation operation; at < end;) {
		if (!code_text_decode(&analysis->text, at, &operation) ||
		    operation.transfer == TRANSFER_BRANCH ||
		    (operation.transfer == TRANSFER_RETURN &&
		     value_equal(state.registers[state.sp], value_of_register(state.sp))))
			return false;
		symbolic_run(&state, &operation);
		at += operation.size;
		if (operation.target >= at)
			end = MIN(end, operation.target);
		if (!operation_falls_through(&operation) ||
		    analysis->text.function_at(analysis->text.owner, at))
			break;
	}
	return place.elf_vaddr - place.is_return < at;
}

bool analysis_is_thread_base(struct analysis *analysis, uint64_t start, uint64_t size,
			     uint64_t return_vaddr)
{
	struct code_text *text = &analysis->text;
	const struct instruction_set *set = text->abi->instructions;
	struct operation operation;
	if (!code_text_call_before(text, return_vaddr, &operation) || operation.target)
		return false;
	struct symbolic state;
	symbolic_init(&state, text->abi);
	bool ends_thread = false;
	for (uint64_t at = start; at - start < size; at += operation.size) {
		if (!code_text_decode(text, at, &operation) ||
		    operation.transfer == TRANSFER_RETURN)
			return false;
		const struct value number = state.registers[set->syscall_register];
		ends_thread |= operation.transfer == TRANSFER_SYSCALL &&
			       number.base == BASE_CONSTANT && number.offset == set->exit_thread;
		symbolic_run(&state, &operation);
	}
	return ends_thread;
}

enum call_reach analysis_reach(struct analysis *analysis, uint64_t from_vaddr, uint64_t to_vaddr)
{
	const unsigned sp = analysis->text.abi->sp;
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, &analysis->text, from_vaddr);
	while (paths_next(&paths))
		if (paths.path.elf_vaddr == to_vaddr)
			return value_equal(paths.path.state.registers[sp], value_of_register(sp))
				       ? REACH_FRAMELESS
				       : REACH_IN_FRAME;
	return REACH_NONE;
}
