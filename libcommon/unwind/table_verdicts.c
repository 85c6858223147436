/* The questions about calls and functions that a walk asks of a table when it has to guess. */
#include "libcommon/unwind/table_state.h"

static uint32_t is_thread_base(struct unwind_table *table, uint64_t return_vaddr, uint64_t unused)
{
	(void)unused;
	struct fde fde;
	return table_find_fde(table, return_vaddr - 1, &fde) &&
	       analysis_is_thread_base(&table->analysis, fde.start, fde.size, return_vaddr);
}

static uint32_t call_reach(struct unwind_table *table, uint64_t return_vaddr, uint64_t file_offset)
{
	struct operation call;
	uint64_t elf_vaddr;
	if (!table_to_vaddr(table, file_offset, &elf_vaddr) ||
	    !code_text_call_before(&table->analysis.text, return_vaddr, &call) || !call.target)
		return REACH_NONE;
	return analysis_reach(&table->analysis, call.target, elf_vaddr);
}

static struct code_function function_holding(struct unwind_table *table, uint64_t elf_vaddr)
{
	const struct abi *abi = table->abi;
	struct fde fde;
	struct row row;
	if (!table_find_fde(table, elf_vaddr, &fde))
		return (struct code_function){ .start = elf_vaddr };
	const bool is_entered = row_compute(&fde, fde.start, &row) && row.cfa_register == abi->sp &&
				row.cfa_offset == (abi->has_link_register ? 0 : abi->word_size);
	return (struct code_function){ fde.start, fde.size, !is_entered };
}

static struct code_function function_entered_at(struct unwind_table *table, uint64_t elf_vaddr)
{
	const struct code_function function = function_holding(table, elf_vaddr);
	return function.start == elf_vaddr ? function
					   : (struct code_function){ .start = elf_vaddr };
}

static enum call_lead lead_from(struct unwind_table *table, struct code_function from,
				uint64_t file_offset)
{
	uint64_t elf_vaddr = UINT64_MAX;
	struct code_function to = { 0 };
	if (file_offset != IN_OTHER_BINARY && table_to_vaddr(table, file_offset, &elf_vaddr))
		to = function_holding(table, elf_vaddr);
	return analysis_lead(&table->analysis, from, to, elf_vaddr);
}

static uint32_t call_lead(struct unwind_table *table, uint64_t return_vaddr, uint64_t file_offset)
{
	struct operation call;
	if (!code_text_call_before(&table->analysis.text, return_vaddr, &call) || !call.target)
		return LEAD_POSSIBLE;
	return lead_from(table, function_entered_at(table, call.target), file_offset);
}

static uint32_t jump_lead(struct unwind_table *table, uint64_t return_vaddr, uint64_t file_offset)
{
	const struct code_function from = function_holding(table, return_vaddr - 1);
	return lead_from(table, from.size ? from : (struct code_function){ .start = return_vaddr },
			 file_offset);
}

/* The distance between the two return addresses, doubled so that it is never NO_ID. Or 0. */
static uint32_t inner_call(struct unwind_table *table, uint64_t return_vaddr, uint64_t file_offset)
{
	struct operation call;
	if (!code_text_call_before(&table->analysis.text, return_vaddr, &call) || !call.target)
		return 0;
	u64_vec calls = { 0 };
	analysis_list_calls(&table->analysis, function_entered_at(table, call.target), &calls);
	const enum call_lead wanted = file_offset == IN_OTHER_BINARY ? LEAD_POSSIBLE : LEAD_CERTAIN;
	uint32_t found = 0;
	for (size_t i = 0; i < calls.len && !found; i++) {
		const int64_t distance = (int64_t)(calls.data[i] - return_vaddr);
		if (distance > INT32_MIN / 2 && distance < INT32_MAX / 2 &&
		    table_check_call(table, calls.data[i]) == CALL_DIRECT &&
		    call_lead(table, calls.data[i], file_offset) == wanted)
			found = (uint32_t)(2 * distance);
	}
	vec_deinit(&calls);
	return found;
}

/* The depth plus one, or 0. end_vaddr is one past a byte of the instruction. */
static uint32_t record_depth(struct unwind_table *table, uint64_t end_vaddr, uint64_t is_return)
{
	struct code_function function = function_holding(table, end_vaddr - 1);
	if (!function.size)
		function.start = analysis_find_entry(
			&table->analysis, (struct code_place){ end_vaddr - !is_return, is_return });
	if (!function.start || function.is_cold_part)
		return 0;
	const uint32_t depth = analysis_record_depth(&table->analysis, function, end_vaddr - 1);
	return depth == NO_ID ? 0 : depth + 1;
}

static uint32_t starts_function(struct unwind_table *table, uint64_t elf_vaddr, uint64_t unused)
{
	(void)unused;
	return table_function_at(table, elf_vaddr) == elf_vaddr;
}

enum question {
	ASK_FUNCTION_START,
	ASK_THREAD_BASE,
	ASK_CALL_REACH,
	ASK_CALL_LEAD,
	ASK_JUMP_LEAD,
	ASK_INNER_CALL,
	ASK_RECORD_DEPTH,
	QUESTION_COUNT,
};

/* Answers a question about a return address, once. Without the code, the answer is 0. */
static uint32_t judge(struct unwind_table *table, uint64_t return_offset, uint64_t other,
		      enum question question, struct inquiry *inquiry)
{
	static uint32_t (*const judges[])(struct unwind_table *, uint64_t, uint64_t) = {
		[ASK_FUNCTION_START] = starts_function,
		[ASK_THREAD_BASE] = is_thread_base,
		[ASK_CALL_REACH] = call_reach,
		[ASK_CALL_LEAD] = call_lead,
		[ASK_JUMP_LEAD] = jump_lead,
		[ASK_INNER_CALL] = inner_call,
		[ASK_RECORD_DEPTH] = record_depth,
	};
	const uint64_t key = hashmap_key(return_offset * QUESTION_COUNT + question, other);
	if (inquiry->only_reads) {
		const uint32_t known = hashmap_get(&table->verdicts, key);
		inquiry->is_unanswered |= known == NO_ID;
		return known == NO_ID ? 0 : known;
	}
	const uint64_t before = table_begin_question(table);
	uint32_t verdict = hashmap_get(&table->verdicts, key);
	if (verdict == NO_ID) {
		uint64_t call_vaddr;
		verdict = table_to_vaddr(table, return_offset - 1, &call_vaddr) &&
					  table_can_analyse(table)
				  ? judges[question](table, call_vaddr + 1, other)
				  : 0;
		hashmap_put(&table->verdicts, key, verdict);
	}
	table_end_question(table, before, inquiry);
	return verdict;
}

bool unwind_table_starts_function(struct unwind_table *table, uint64_t file_offset,
				  struct inquiry *inquiry)
{
	return judge(table, file_offset, 0, ASK_FUNCTION_START, inquiry);
}

bool unwind_table_is_thread_base(struct unwind_table *table, uint64_t return_offset,
				 struct inquiry *inquiry)
{
	return judge(table, return_offset, 0, ASK_THREAD_BASE, inquiry);
}

enum call_reach unwind_table_call_reach(struct unwind_table *table, uint64_t return_offset,
					uint64_t file_offset, struct inquiry *inquiry)
{
	return (enum call_reach)judge(table, return_offset, file_offset, ASK_CALL_REACH, inquiry);
}

enum call_lead unwind_table_call_lead(struct unwind_table *table, uint64_t return_offset,
				      uint64_t file_offset, struct inquiry *inquiry)
{
	return (enum call_lead)judge(table, return_offset, file_offset, ASK_CALL_LEAD, inquiry);
}

enum call_lead unwind_table_jump_lead(struct unwind_table *table, uint64_t return_offset,
				      uint64_t file_offset, struct inquiry *inquiry)
{
	return (enum call_lead)judge(table, return_offset, file_offset, ASK_JUMP_LEAD, inquiry);
}

bool unwind_table_inner_call(struct unwind_table *table, uint64_t return_offset,
			     uint64_t file_offset, struct inquiry *inquiry, uint64_t *ret_offset)
{
	const int32_t doubled =
		(int32_t)judge(table, return_offset, file_offset, ASK_INNER_CALL, inquiry);
	*ret_offset = return_offset + (uint64_t)(int64_t)(doubled / 2);
	return doubled;
}

bool unwind_table_record_depth(struct unwind_table *table, uint64_t file_offset, bool is_return,
			       struct inquiry *inquiry, uint32_t *ret)
{
	const uint32_t verdict =
		judge(table, file_offset + !is_return, is_return, ASK_RECORD_DEPTH, inquiry);
	*ret = verdict - 1;
	return verdict;
}
