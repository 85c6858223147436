#include "libcommon/unwind/code/analysis.h"
#include "libcommon/unwind/rule.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	/* The dynamic linker's _start, which has no CFI, is shorter than this. */
	MAX_ENTRY_CODE = 0x60,
	MIN_SUSPECT_LEAF = 128, /* bytes */
	/* The cache starts afresh at this size, so that a long recording's memory stays flat. */
	MAX_CACHED_RULES = 1 << 18,
	/* The instructions that may be analysed, so that no binary can stall the unwinder. */
	DECODED_AT_MOST = 1 << 21,
	DECODED_PER_QUERY = 1 << 10,
};

struct answer {
	struct rule rule;
	uint32_t row; /* of the analysis, if the rule is derived */
};

/* In the order in which they are searched. */
static const enum cfi_kind searched_kinds[] = { CFI_EH_FRAME, CFI_DEBUG_FRAME };

struct unwind_table {
	uint64_t serial;
	const struct abi *abi;
	uint64_t entry_vaddr;
	VEC(struct segment) segments;
	struct cfi_section sections[CFI_KIND_COUNT];
	struct cfi cfis[ARRAY_SIZE(searched_kinds)];

	pthread_mutex_t lock; /* for the rest */
	struct cfi_index indexes[ARRAY_SIZE(searched_kinds)];
	bool is_indexed[ARRAY_SIZE(searched_kinds)];
	struct hashmap answer_by_query;
	VEC(struct answer) answers;
	struct hashmap verdicts; /* on the rarer questions */
	struct analysis analysis;
	atomic_size_t memory;
};

static void update_memory(struct unwind_table *table)
{
	size_t size =
		sizeof(*table) + table->answers.cap * sizeof(struct answer) +
		(table->answer_by_query.cap + table->verdicts.cap) * sizeof(struct hashmap_slot) +
		analysis_memory(&table->analysis);
	for (size_t i = 0; i < CFI_KIND_COUNT; i++)
		size += table->sections[i].bytes.len;
	for (size_t i = 0; i < ARRAY_SIZE(table->indexes); i++)
		size += table->indexes[i].places.cap * sizeof(struct fde_place);
	atomic_store_explicit(&table->memory, size, memory_order_relaxed);
}

static uint64_t function_at(void *owner, uint64_t elf_vaddr);

struct unwind_table *unwind_table_create(const struct object_info *info,
					 struct cfi_section sections[CFI_KIND_COUNT])
{
	/* Walkers' caches outlive tables, and a new table may get an old one's address. */
	static atomic_uint_fast64_t last_serial;
	struct unwind_table *table = xcalloc(1, sizeof(*table));
	table->serial = atomic_fetch_add(&last_serial, 1) + 1;
	table->abi = abi_find(info->arch);
	table->entry_vaddr = info->entry_vaddr;
	for (size_t i = 0; i < info->segment_count; i++)
		vec_push(&table->segments, info->segments[i]);
	for (size_t i = 0; i < CFI_KIND_COUNT; i++) {
		table->sections[i] = sections[i];
		sections[i].bytes = (struct buffer){ 0 };
	}
	for (size_t i = 0; i < ARRAY_SIZE(searched_kinds); i++)
		table->cfis[i] = (struct cfi){ &table->sections[searched_kinds[i]],
					       searched_kinds[i] == CFI_EH_FRAME,
					       table->abi ? table->abi->word_size : 8 };
	table->analysis.text = (struct code_text){ .abi = table->abi,
						   .segments = table->segments.data,
						   .segment_count = table->segments.len,
						   .function_at = function_at,
						   .owner = table,
						   .max_decoded = DECODED_AT_MOST };
	pthread_mutex_init(&table->lock, NULL);
	update_memory(table);
	return table;
}

static bool read_binary(void *binary, uint64_t elf_vaddr, uint8_t *out, size_t size)
{
	return binary_read(binary, elf_vaddr, out, size);
}

struct code_reader code_reader_of_binary(struct binary *binary)
{
	return (struct code_reader){ read_binary, binary };
}

struct unwind_table *unwind_table_load(struct binary *binary)
{
	struct object_info info = { 0 };
	binary_describe(binary, &info);
	struct cfi_section sections[CFI_KIND_COUNT];
	for (enum cfi_kind kind = 0; kind < CFI_KIND_COUNT; kind++)
		error_discard(binary_read_cfi(binary, kind, &sections[kind]));
	struct unwind_table *table = unwind_table_create(&info, sections);
	unwind_table_set_code(table, code_reader_of_binary(binary));
	return table;
}

void unwind_table_set_code(struct unwind_table *table, struct code_reader reader)
{
	table->analysis.text.reader = reader;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	for (size_t i = 0; i < CFI_KIND_COUNT; i++)
		buffer_deinit(&table->sections[i].bytes);
	for (size_t i = 0; i < ARRAY_SIZE(table->indexes); i++)
		cfi_index_deinit(&table->indexes[i]);
	vec_deinit(&table->segments);
	vec_deinit(&table->answers);
	hashmap_deinit(&table->answer_by_query);
	hashmap_deinit(&table->verdicts);
	analysis_deinit(&table->analysis);
	pthread_mutex_destroy(&table->lock);
	free(table);
}

/* The caller holds the lock. */
static bool find_fde(struct unwind_table *table, uint64_t elf_vaddr, struct fde *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(searched_kinds); i++) {
		const struct cfi *cfi = &table->cfis[i];
		if (!table->is_indexed[i]) {
			cfi_index_init(&table->indexes[i], cfi,
				       cfi->is_eh_frame ? &table->sections[CFI_EH_FRAME_HDR]
							: NULL);
			table->is_indexed[i] = true;
			update_memory(table);
		}
		if (cfi_find(cfi, &table->indexes[i], elf_vaddr, ret))
			return true;
	}
	return false;
}

static uint64_t function_at(void *owner, uint64_t elf_vaddr)
{
	struct fde fde;
	return find_fde(owner, elf_vaddr, &fde) ? fde.start : 0;
}

bool unwind_table_find_function(struct unwind_table *table, uint64_t elf_vaddr, uint64_t *ret_start,
				uint64_t *ret_size)
{
	struct fde fde;
	pthread_mutex_lock(&table->lock);
	const bool found = find_fde(table, elf_vaddr, &fde);
	pthread_mutex_unlock(&table->lock);
	if (found) {
		*ret_start = fde.start;
		*ret_size = fde.size;
	}
	return found;
}

static bool to_vaddr(const struct unwind_table *table, uint64_t file_offset, uint64_t *ret)
{
	return table->abi &&
	       segments_to_vaddr(table->segments.data, table->segments.len, file_offset, ret);
}

/* Moves *elf_vaddr to where the entry is to be read. */
static bool find_fde_to_unwind(struct unwind_table *table, uint64_t *elf_vaddr, struct fde *ret)
{
	/* Not every signal trampoline's CFI covers the byte before it, as it should. */
	return find_fde(table, *elf_vaddr, ret) ||
	       (find_fde(table, ++*elf_vaddr, ret) && ret->cie.is_signal_frame);
}

static bool can_analyse(const struct unwind_table *table)
{
	return table->abi->instructions && table->analysis.text.reader.read;
}

static enum call_check check_call(struct unwind_table *table, uint64_t return_vaddr)
{
	struct code_text *text = &table->analysis.text;
	const uint64_t failed_reads = text->failed_reads;
	struct operation call;
	if (!can_analyse(table))
		return CALL_UNREADABLE;
	if (code_text_call_before(text, return_vaddr, &call))
		return call.target ? CALL_DIRECT : CALL_INDIRECT;
	return text->failed_reads == failed_reads ? CALL_MISSING : CALL_UNREADABLE;
}

/* All that can be said without the instructions. */
static struct rule rule_without_code(struct unwind_table *table, uint64_t elf_vaddr)
{
	struct rule rule = { .kind = RULE_NONE, .flags = RULE_LACKS_CODE };
	if (function_at(table, elf_vaddr + 1))
		rule.flags |= RULE_BEFORE_FUNCTION;
	if (table->entry_vaddr && elf_vaddr - table->entry_vaddr < MAX_ENTRY_CODE &&
	    !function_at(table, table->entry_vaddr))
		rule.flags |= RULE_STARTS_THREAD;
	return rule;
}

static struct answer derive(struct unwind_table *table, struct code_place place,
			    enum rule_method method, bool is_brief)
{
	struct analysis *analysis = &table->analysis;
	const uint64_t failed_reads = analysis->text.failed_reads;
	uint32_t row = NO_ID;
	bool is_doubtful = false;
	if (can_analyse(table)) {
		if (analysis_is_in_start(analysis, table->entry_vaddr, place))
			row = ROW_OF_ROOT;
		if (row == NO_ID && method != METHOD_FROM_ENTRY)
			row = analysis_to_return(analysis, place);
		if (row == NO_ID && method != METHOD_TO_RETURN)
			row = analysis_from_entry(analysis, place, is_brief, &is_doubtful);
	}
	struct answer answer = { .rule.kind = row == ROW_OF_ROOT ? RULE_ROOT : RULE_NONE,
				 .row = row };
	if (row < analysis->rows.len) {
		answer.rule = rule_from_row(table->abi, &analysis->rows.data[row]);
		answer.rule.flags |= RULE_IS_DERIVED | (is_doubtful ? RULE_IS_DOUBTFUL : 0);
	} else if (row == NO_ID &&
		   (!can_analyse(table) || analysis->text.failed_reads != failed_reads)) {
		answer.rule = rule_without_code(table, place.elf_vaddr - place.is_return);
	}
	return answer;
}

/*
 * Assembly that was given an entry of CFI and no more says the same of all its instructions. So do
 * a compiler's leaves and cold parts, but too seldom for a look at them to cost much.
 */
static bool is_suspect(const struct abi *abi, const struct fde *fde, struct rule rule,
		       bool is_return)
{
	const bool has_frame = rule.cfa_offset != (abi->has_link_register ? 0 : abi->word_size);
	return (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP) &&
	       (has_frame ? !is_return : is_return || fde->size >= MIN_SUSPECT_LEAF);
}

static struct answer answer_from_cfi(struct unwind_table *table, const struct fde *fde,
				     uint64_t elf_vaddr, struct code_place place)
{
	struct row row;
	if (!row_compute(fde, elf_vaddr, &row))
		return (struct answer){ { .kind = RULE_MALFORMED }, NO_ID };
	const struct rule rule = rule_from_cfi(table->abi, fde, &row);
	if (row.is_only_row && is_suspect(table->abi, fde, rule, place.is_return)) {
		const struct answer derived = derive(table, place, METHOD_BEST, true);
		if (derived.rule.flags & RULE_IS_DERIVED &&
		    (derived.rule.kind != rule.kind || derived.rule.cfa_offset != rule.cfa_offset))
			return derived;
	}
	return (struct answer){ rule, NO_ID };
}

static struct answer compute_answer(struct unwind_table *table, uint64_t query)
{
	const enum rule_method method = rule_query_method(query);
	struct code_place place = { .is_return = rule_query_is_return(query) };
	struct answer answer = { .rule.kind = RULE_NONE, .row = NO_ID };
	uint64_t elf_vaddr;
	if (!to_vaddr(table, rule_query_offset(query), &elf_vaddr))
		return answer;
	place.elf_vaddr = elf_vaddr + place.is_return;
	if (method >= METHOD_TO_RETURN)
		return derive(table, place, method, false);
	struct fde fde;
	const bool has_cfi = find_fde_to_unwind(table, &elf_vaddr, &fde);
	if (has_cfi)
		answer = answer_from_cfi(table, &fde, elf_vaddr, place);
	if (has_cfi && (method == METHOD_BEST || fde.cie.is_signal_frame || !place.is_return))
		return answer;
	const enum call_check call =
		place.is_return ? check_call(table, place.elf_vaddr) : CALL_UNCHECKED;
	if ((!has_cfi || call == CALL_MISSING) && can_analyse(table) &&
	    analysis_is_signal_return(&table->analysis, place.elf_vaddr))
		return (struct answer){
			{ .kind = RULE_SIGNAL_RETURN, .flags = RULE_IS_SIGNAL_FRAME }, NO_ID
		};
	if (!has_cfi && call != CALL_MISSING)
		answer = derive(table, place, method, false);
	answer.rule.call = (uint8_t)call;
	return answer;
}

/* Takes the lock, and returns what end_question() needs. */
static uint64_t begin_question(struct unwind_table *table)
{
	struct code_text *text = &table->analysis.text;
	pthread_mutex_lock(&table->lock);
	if (table->answers.len + table->verdicts.len >= MAX_CACHED_RULES ||
	    analysis_is_full(&table->analysis)) {
		table->answers.len = 0;
		hashmap_clear(&table->answer_by_query);
		hashmap_deinit(&table->verdicts);
		analysis_clear(&table->analysis);
	}
	text->max_decoded =
		MIN(text->max_decoded + DECODED_PER_QUERY, text->decoded + DECODED_AT_MOST);
	return text->decoded;
}

static void end_question(struct unwind_table *table, uint64_t decoded_before, uint64_t *decoded)
{
	*decoded += table->analysis.text.decoded - decoded_before;
	update_memory(table);
	pthread_mutex_unlock(&table->lock);
}

static struct answer find_answer(struct unwind_table *table, uint64_t query)
{
	const uint32_t id =
		hashmap_intern(&table->answer_by_query, query, (uint32_t)table->answers.len);
	if (id == table->answers.len)
		vec_push(&table->answers, compute_answer(table, query));
	return table->answers.data[id];
}

struct rule unwind_table_rule(struct unwind_table *table, uint64_t query, uint64_t *decoded)
{
	const uint64_t before = begin_question(table);
	const struct rule rule = find_answer(table, query).rule;
	end_question(table, before, decoded);
	return rule;
}

bool unwind_table_row(struct unwind_table *table, uint64_t query, uint64_t *decoded,
		      struct row *ret)
{
	const uint64_t before = begin_question(table);
	const uint32_t row = find_answer(table, query).row;
	uint64_t elf_vaddr;
	struct fde fde;
	bool found = row < table->analysis.rows.len;
	if (found)
		*ret = table->analysis.rows.data[row];
	else
		found = rule_query_method(query) < METHOD_TO_RETURN &&
			to_vaddr(table, rule_query_offset(query), &elf_vaddr) &&
			find_fde_to_unwind(table, &elf_vaddr, &fde) &&
			row_compute(&fde, elf_vaddr, ret);
	end_question(table, before, decoded);
	return found;
}

static uint32_t is_thread_base(struct unwind_table *table, uint64_t return_vaddr, uint64_t unused)
{
	(void)unused;
	struct fde fde;
	return find_fde(table, return_vaddr - 1, &fde) &&
	       analysis_is_thread_base(&table->analysis, fde.start, fde.size, return_vaddr);
}

static uint32_t call_reach(struct unwind_table *table, uint64_t return_vaddr, uint64_t file_offset)
{
	struct operation call;
	uint64_t elf_vaddr;
	if (!to_vaddr(table, file_offset, &elf_vaddr) ||
	    !code_text_call_before(&table->analysis.text, return_vaddr, &call) || !call.target)
		return REACH_NONE;
	return analysis_reach(&table->analysis, call.target, elf_vaddr);
}

static struct code_function function_holding(struct unwind_table *table, uint64_t elf_vaddr)
{
	const struct abi *abi = table->abi;
	struct fde fde;
	struct row row;
	if (!find_fde(table, elf_vaddr, &fde))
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
	if (file_offset != IN_OTHER_BINARY && to_vaddr(table, file_offset, &elf_vaddr))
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
		    check_call(table, calls.data[i]) == CALL_DIRECT &&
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
	return function_at(table, elf_vaddr) == elf_vaddr;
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
		      enum question question, uint64_t *decoded)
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
	const uint64_t before = begin_question(table);
	const uint64_t key = hashmap_key(return_offset * QUESTION_COUNT + question, other);
	uint32_t verdict = hashmap_get(&table->verdicts, key);
	if (verdict == NO_ID) {
		uint64_t call_vaddr;
		verdict = to_vaddr(table, return_offset - 1, &call_vaddr) && can_analyse(table)
				  ? judges[question](table, call_vaddr + 1, other)
				  : 0;
		hashmap_put(&table->verdicts, key, verdict);
	}
	end_question(table, before, decoded);
	return verdict;
}

bool unwind_table_starts_function(struct unwind_table *table, uint64_t file_offset,
				  uint64_t *decoded)
{
	return judge(table, file_offset, 0, ASK_FUNCTION_START, decoded);
}

bool unwind_table_is_thread_base(struct unwind_table *table, uint64_t return_offset,
				 uint64_t *decoded)
{
	return judge(table, return_offset, 0, ASK_THREAD_BASE, decoded);
}

enum call_reach unwind_table_call_reach(struct unwind_table *table, uint64_t return_offset,
					uint64_t file_offset, uint64_t *decoded)
{
	return (enum call_reach)judge(table, return_offset, file_offset, ASK_CALL_REACH, decoded);
}

enum call_lead unwind_table_call_lead(struct unwind_table *table, uint64_t return_offset,
				      uint64_t file_offset, uint64_t *decoded)
{
	return (enum call_lead)judge(table, return_offset, file_offset, ASK_CALL_LEAD, decoded);
}

enum call_lead unwind_table_jump_lead(struct unwind_table *table, uint64_t return_offset,
				      uint64_t file_offset, uint64_t *decoded)
{
	return (enum call_lead)judge(table, return_offset, file_offset, ASK_JUMP_LEAD, decoded);
}

bool unwind_table_inner_call(struct unwind_table *table, uint64_t return_offset,
			     uint64_t file_offset, uint64_t *decoded, uint64_t *ret_offset)
{
	const int32_t doubled =
		(int32_t)judge(table, return_offset, file_offset, ASK_INNER_CALL, decoded);
	*ret_offset = return_offset + (uint64_t)(int64_t)(doubled / 2);
	return doubled;
}

bool unwind_table_record_depth(struct unwind_table *table, uint64_t file_offset, bool is_return,
			       uint64_t *decoded, uint32_t *ret)
{
	const uint32_t verdict =
		judge(table, file_offset + !is_return, is_return, ASK_RECORD_DEPTH, decoded);
	*ret = verdict - 1;
	return verdict;
}

uint64_t unwind_table_serial(const struct unwind_table *table)
{
	return table->serial;
}

const struct abi *unwind_table_abi(const struct unwind_table *table)
{
	return table->abi;
}

const struct cfi_section *unwind_table_section(const struct unwind_table *table, enum cfi_kind kind)
{
	return &table->sections[kind];
}

size_t unwind_table_memory(const struct unwind_table *table)
{
	return atomic_load_explicit(&table->memory, memory_order_relaxed);
}
