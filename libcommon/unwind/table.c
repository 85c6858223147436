/* A table's life, and its rules. The rarer questions are in table_verdicts.c. */
#include "libcommon/unwind/table_state.h"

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

/* In the order in which they are searched. */
static const enum cfi_kind searched_kinds[SEARCHED_KIND_COUNT] = { CFI_EH_FRAME, CFI_DEBUG_FRAME };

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
						   .function_at = table_function_at,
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

bool table_find_fde(struct unwind_table *table, uint64_t elf_vaddr, struct fde *ret)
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

uint64_t table_function_at(void *owner, uint64_t elf_vaddr)
{
	struct fde fde;
	return table_find_fde(owner, elf_vaddr, &fde) ? fde.start : 0;
}

bool unwind_table_find_function(struct unwind_table *table, uint64_t elf_vaddr, uint64_t *ret_start,
				uint64_t *ret_size)
{
	struct fde fde;
	pthread_mutex_lock(&table->lock);
	const bool found = table_find_fde(table, elf_vaddr, &fde);
	pthread_mutex_unlock(&table->lock);
	if (found) {
		*ret_start = fde.start;
		*ret_size = fde.size;
	}
	return found;
}

bool table_to_vaddr(const struct unwind_table *table, uint64_t file_offset, uint64_t *ret)
{
	return table->abi &&
	       segments_to_vaddr(table->segments.data, table->segments.len, file_offset, ret);
}

/* Moves *elf_vaddr to where the entry is to be read. */
static bool find_fde_to_unwind(struct unwind_table *table, uint64_t *elf_vaddr, struct fde *ret)
{
	/* Not every signal trampoline's CFI covers the byte before it, as it should. */
	return table_find_fde(table, *elf_vaddr, ret) ||
	       (table_find_fde(table, ++*elf_vaddr, ret) && ret->cie.is_signal_frame);
}

bool table_can_analyse(const struct unwind_table *table)
{
	return table->abi->instructions && table->analysis.text.reader.read;
}

enum call_check table_check_call(struct unwind_table *table, uint64_t return_vaddr)
{
	struct code_text *text = &table->analysis.text;
	const uint64_t failed_reads = text->failed_reads;
	struct operation call;
	if (!table_can_analyse(table))
		return CALL_UNREADABLE;
	if (code_text_call_before(text, return_vaddr, &call))
		return call.target ? CALL_DIRECT : CALL_INDIRECT;
	return text->failed_reads == failed_reads ? CALL_MISSING : CALL_UNREADABLE;
}

/* All that can be said without the instructions. */
static struct rule rule_without_code(struct unwind_table *table, uint64_t elf_vaddr)
{
	struct rule rule = { .kind = RULE_NONE, .flags = RULE_LACKS_CODE };
	if (table_function_at(table, elf_vaddr + 1))
		rule.flags |= RULE_BEFORE_FUNCTION;
	if (table->entry_vaddr && elf_vaddr - table->entry_vaddr < MAX_ENTRY_CODE &&
	    !table_function_at(table, table->entry_vaddr))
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
	if (table_can_analyse(table)) {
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
		   (!table_can_analyse(table) || analysis->text.failed_reads != failed_reads)) {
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

static bool needs_call_check(uint64_t query, const struct fde *fde)
{
	return rule_query_method(query) != METHOD_BEST && rule_query_is_return(query) &&
	       !fde->cie.is_signal_frame;
}

static struct answer compute_answer(struct unwind_table *table, uint64_t query)
{
	const enum rule_method method = rule_query_method(query);
	struct code_place place = { .is_return = rule_query_is_return(query) };
	struct answer answer = { .rule.kind = RULE_NONE, .row = NO_ID };
	uint64_t elf_vaddr;
	if (!table_to_vaddr(table, rule_query_offset(query), &elf_vaddr))
		return answer;
	place.elf_vaddr = elf_vaddr + place.is_return;
	if (method >= METHOD_TO_RETURN)
		return derive(table, place, method, false);
	struct fde fde;
	const bool has_cfi = find_fde_to_unwind(table, &elf_vaddr, &fde);
	if (has_cfi)
		answer = answer_from_cfi(table, &fde, elf_vaddr, place);
	if (has_cfi && !needs_call_check(query, &fde))
		return answer;
	const enum call_check call =
		place.is_return ? table_check_call(table, place.elf_vaddr) : CALL_UNCHECKED;
	if ((!has_cfi || call == CALL_MISSING) && table_can_analyse(table) &&
	    analysis_is_signal_return(&table->analysis, place.elf_vaddr))
		return (struct answer){
			{ .kind = RULE_SIGNAL_RETURN, .flags = RULE_IS_SIGNAL_FRAME }, NO_ID
		};
	if (!has_cfi && call != CALL_MISSING)
		answer = derive(table, place, method, false);
	answer.rule.call = (uint8_t)call;
	return answer;
}

uint64_t table_begin_question(struct unwind_table *table)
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

void table_end_question(struct unwind_table *table, uint64_t decoded_before,
			struct inquiry *inquiry)
{
	*inquiry->decoded += table->analysis.text.decoded - decoded_before;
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

/* The row for a query that compute_answer() would settle by an entry of CFI that is indexed. */
static bool read_plain_row(const struct unwind_table *table, uint64_t query, struct fde *ret_fde,
			   struct row *ret)
{
	uint64_t elf_vaddr;
	if (rule_query_method(query) >= METHOD_TO_RETURN ||
	    !table_to_vaddr(table, rule_query_offset(query), &elf_vaddr))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(searched_kinds) && table->is_indexed[i]; i++)
		if (cfi_find(&table->cfis[i], &table->indexes[i], elf_vaddr, ret_fde))
			return row_compute(ret_fde, elf_vaddr, ret);
	return false;
}

static struct answer read_answer(const struct unwind_table *table, uint64_t query,
				 struct inquiry *inquiry)
{
	const uint32_t id = hashmap_get(&table->answer_by_query, query);
	if (id != NO_ID)
		return table->answers.data[id];
	struct fde fde;
	struct row row;
	if (read_plain_row(table, query, &fde, &row) && !needs_call_check(query, &fde)) {
		const struct rule rule = rule_from_cfi(table->abi, &fde, &row);
		if (!row.is_only_row ||
		    !is_suspect(table->abi, &fde, rule, rule_query_is_return(query)))
			return (struct answer){ rule, NO_ID };
	}
	inquiry->is_unanswered = true;
	return (struct answer){ { .kind = RULE_MALFORMED }, NO_ID };
}

static bool read_row(const struct unwind_table *table, uint64_t query, struct inquiry *inquiry,
		     struct row *ret)
{
	const uint32_t row = read_answer(table, query, inquiry).row;
	struct fde fde;
	if (row < table->analysis.rows.len)
		*ret = table->analysis.rows.data[row];
	else if (!read_plain_row(table, query, &fde, ret))
		inquiry->is_unanswered = true;
	return !inquiry->is_unanswered;
}

struct rule unwind_table_rule(struct unwind_table *table, uint64_t query, struct inquiry *inquiry)
{
	if (inquiry->only_reads)
		return read_answer(table, query, inquiry).rule;
	const uint64_t before = table_begin_question(table);
	const struct rule rule = find_answer(table, query).rule;
	table_end_question(table, before, inquiry);
	return rule;
}

bool unwind_table_row(struct unwind_table *table, uint64_t query, struct inquiry *inquiry,
		      struct row *ret)
{
	if (inquiry->only_reads)
		return read_row(table, query, inquiry, ret);
	const uint64_t before = table_begin_question(table);
	const uint32_t row = find_answer(table, query).row;
	uint64_t elf_vaddr;
	struct fde fde;
	bool found = row < table->analysis.rows.len;
	if (found)
		*ret = table->analysis.rows.data[row];
	else
		found = rule_query_method(query) < METHOD_TO_RETURN &&
			table_to_vaddr(table, rule_query_offset(query), &elf_vaddr) &&
			find_fde_to_unwind(table, &elf_vaddr, &fde) &&
			row_compute(&fde, elf_vaddr, ret);
	table_end_question(table, before, inquiry);
	return found;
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
