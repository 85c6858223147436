/* Packing source lines: those of every frame, and all of each function that samples fell in. */
#include "report/pack/packer.h"

struct place {
	uint32_t item;
	uint64_t addr;
};

/* Neighbouring places that stand for the same thing become one record. */
struct line_packer {
	struct packer *packer;
	uint32_t object;
	uint64_t start;
	uint64_t end;
	VEC(struct source_line) chain;
	VEC(struct source_line) next_chain;
	struct strpool strings;
	struct hashmap source_lines_seen;
};

typedef VEC(struct place) place_vec;

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	return COMPARE(a->item, b->item) ?: COMPARE(a->addr, b->addr);
}

static void flush_range(struct line_packer *lines)
{
	if (lines->chain.len)
		writer_put_lines(lines->packer->writer, lines->packer->objects.data[lines->object],
				 &(struct record_lines){ lines->start, lines->end - lines->start,
							 lines->chain.data, lines->chain.len });
	lines->chain.len = 0;
}

static const char *intern(struct line_packer *lines, const char *text)
{
	return strpool_get(&lines->strings, strpool_add(&lines->strings, text));
}

static enum object_kind kind_of(const struct line_packer *lines, uint32_t object)
{
	return lines->packer->profile->objects.data[object].kind;
}

static void put_source(struct line_packer *lines, uint32_t object, const struct source_line *line)
{
	struct packer *packer = lines->packer;
	const uint64_t key = hashmap_pair(strpool_add(&lines->strings, line->file), line->line);
	const size_t seen = lines->source_lines_seen.len;
	hashmap_intern(&lines->source_lines_seen, key, 0);
	if (lines->source_lines_seen.len == seen)
		return;
	const char *text = catalog_source(packer->plan.catalog, object, line->file, line->line);
	if (!text)
		return;
	writer_put_source(packer->writer,
			  redact_source_path(packer->redactor, kind_of(lines, object), line->file),
			  line->line, text);
	packer->result.source_lines++;
}

/* The strings are interned, so equal ones are the same. */
static bool chains_equal(const struct source_line *a, const struct source_line *b, size_t depth)
{
	for (size_t i = 0; i < depth; i++)
		if (a[i].function != b[i].function || a[i].file != b[i].file ||
		    a[i].line != b[i].line)
			return false;
	return true;
}

static void put_place(struct line_packer *lines, const struct plan_item *item, uint64_t addr,
		      uint64_t size)
{
	struct packer *packer = lines->packer;
	const uint64_t start = item->packed_start + (addr - item->code.start);
	const struct source_line *chain;
	const size_t depth =
		image_find_lines(catalog_image(packer->plan.catalog, item->object), addr, &chain);
	if (!depth)
		return;
	const enum object_kind kind = kind_of(lines, item->object);
	lines->next_chain.len = 0;
	for (size_t i = 0; i < depth; i++)
		vec_push(&lines->next_chain,
			 (struct source_line){
				 intern(lines, i + 1 < depth
						       ? redact_function(packer->redactor, kind,
									 chain[i].function)
						       : ""),
				 intern(lines,
					redact_source_path(packer->redactor, kind, chain[i].file)),
				 chain[i].line });
	const struct object_traits *traits = &object_traits[kind];
	const size_t sourced = traits->is_runtime ? depth : item->need == NEED_LINES;
	for (size_t i = 0; packer->options->with_source && i < sourced; i++) {
		struct source_line line = { "", intern(lines, chain[i].file), chain[i].line };
		/* Python's have an address for each line, and one more. */
		const bool is_whole =
			traits->is_runtime && !traits->recompiles && addr == item->code.start;
		for (uint64_t left = is_whole ? MIN(item->code.size - 1, (uint64_t)UINT16_MAX) : 1;
		     left--; line.line++)
			put_source(lines, item->object, &line);
	}
	if (lines->object != item->object || lines->end != start || lines->chain.len != depth ||
	    !chains_equal(lines->chain.data, lines->next_chain.data, depth)) {
		flush_range(lines);
		vec_for_each(level, &lines->next_chain)
			vec_push(&lines->chain, *level);
		lines->object = item->object;
		lines->start = start;
	}
	lines->end = start + size;
}

static void put_instructions(struct line_packer *lines, const struct plan_item *item,
			     struct buffer *code)
{
	struct plan *plan = &lines->packer->plan;
	struct disasm *decoder = plan_decoder(plan, item);
	plan_read_code(plan, item, code);
	if (!decoder)
		return;
	struct instruction instruction;
	for (size_t at = 0; at < code->len; at += instruction.size) {
		disasm_decode(decoder, code->data + at, code->len - at, item->code.start + at,
			      &instruction);
		put_place(lines, item, item->code.start + at, instruction.size);
	}
}

static bool has_lines_at(const struct line_packer *lines, const struct plan_item *item,
			 uint64_t addr)
{
	const struct source_line *chain;
	return image_find_lines(catalog_image(lines->packer->plan.catalog, item->object), addr,
				&chain);
}

static void put_item(struct line_packer *lines, const struct plan_item *item,
		     const struct place *places, size_t count, struct buffer *code)
{
	bool known = has_lines_at(lines, item, item->code.start);
	for (size_t i = 0; i < count && !known; i++)
		known = has_lines_at(lines, item, places[i].addr);
	if (!known)
		return;
	lines->packer->result.functions_with_lines++;
	if (object_traits[kind_of(lines, item->object)].is_runtime)
		put_place(lines, item, item->code.start, 1);
	if (item->need == NEED_LINES)
		put_instructions(lines, item, code);
	/* Later records win, so a frame keeps its own lines even if decoding fell out of step. */
	for (size_t i = 0; i < count; i++)
		put_place(lines, item, places[i].addr, 1);
}

void packer_put_lines(struct packer *packer)
{
	const struct plan *plan = &packer->plan;
	AUTO_VEC place_vec places = { 0 };
	for (size_t i = 0; i < packer->profile->frames.len; i++) {
		const struct profile_frame *frame = &packer->profile->frames.data[i];
		if (plan->frame_kept[i])
			vec_push(&places, (struct place){ plan->item_by_function[frame->function],
							  frame->addr - frame->is_return });
	}
	vec_sort(&places, compare_places);
	vec_reserve(&places, 1);
	struct line_packer lines = { .packer = packer };
	AUTO_BUFFER struct buffer code = { 0 };
	for (size_t item = 0, first = 0, end = 0; item < plan->items.len; item++, first = end) {
		progress_update(packer->options->progress, "packing source lines: %zu%%",
				100 * item / plan->items.len);
		while (end < places.len && places.data[end].item == item)
			end++;
		if (end > first || plan->items.data[item].need == NEED_LINES)
			put_item(&lines, &plan->items.data[item], places.data + first, end - first,
				 &code);
	}
	flush_range(&lines);
	vec_deinit(&lines.chain);
	vec_deinit(&lines.next_chain);
	strpool_deinit(&lines.strings);
	hashmap_deinit(&lines.source_lines_seen);
}
