/* The page's functions, threads, call tree and cells. */
#include "libcommon/base/facts.h"
#include "report/model/names.h"
#include "report/output/page/page.h"

struct cell {
	uint32_t node;
	uint32_t thread; /* of the page */
	uint32_t tag;
	uint64_t slice;
	uint64_t samples;
	uint64_t weight;
	/* Of a wait that began in an earlier slice: one more than how far into this one it ends. */
	uint64_t tail_ns;
};

/* Five bits in a letter of base 64, lowest first. The upper half says that more follow. */
static void put_number(struct buffer *out, uint64_t number)
{
	static const char letters[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (; number >= 32; number >>= 5)
		buffer_put_u8(out, (uint8_t)letters[32 + number % 32]);
	buffer_put_u8(out, (uint8_t)letters[number]);
}

static void put_difference(struct buffer *out, uint64_t difference)
{
	put_number(out, difference << 1 ^ -(difference >> 63));
}

static void open_numbers(struct buffer *out, const char *key)
{
	json_put_key(out, key);
	buffer_put_u8(out, '"');
}

static void put_labels(struct page *page)
{
	const struct flame *flame = &page->flame;
	struct buffer *out = &page->json;
	CLEANUP(strpool_deinit) struct strpool texts = { 0 };
	AUTO_BUFFER struct buffer numbers = { 0 };
	json_open(out, "names", '[');
	for (uint32_t i = 0; i < flame->labels.len; i++) {
		const struct flame_label *label = &flame->labels.data[i];
		const struct profile *profile =
			label->kind >= FLAME_USER ? flame->sides[label->side]->profile : NULL;
		const struct profile_function *function =
			profile ? &profile->functions.data[label->function] : NULL;
		json_put_text(out, NULL, flame_name(flame, i));
		put_number(&numbers, 2 * label->kind + label->inlined);
		put_number(
			&numbers,
			!function ? 0
				  : strpool_add(
					    &texts,
					    profile_text(
						    profile,
						    profile->objects.data[function->object].name)));
		put_number(&numbers,
			   !function || label->inlined
				   ? 0
				   : strpool_add(&texts, profile_text(profile, function->place)));
		page_drain(page);
	}
	json_close(out, ']');
	page_put_text(page, "labels", &numbers);
	json_open(out, "texts", '[');
	for (str_id id = 0; id < strpool_count(&texts); id++)
		json_put_text(out, NULL, strpool_get(&texts, id));
	json_close(out, ']');
}

static void put_nodes(struct page *page)
{
	const struct flame *flame = &page->flame;
	json_put_uint(&page->json, "nodeCount", flame->nodes.len);
	open_numbers(&page->json, "nodes");
	for (uint32_t node = 1; node < flame->nodes.len; node++) {
		put_number(&page->json, node - flame->nodes.data[node].parent);
		put_number(&page->json, flame->nodes.data[node].label);
		if (page->json.len > 64 * KIB)
			page_drain(page);
	}
	buffer_put_u8(&page->json, '"');
}

/* `numbers` gets, for each thread of each side that has samples, the page's number of it. */
static void put_threads(struct page *page, uint32_t *const numbers[DIFF_SIDES])
{
	const struct flame *flame = &page->flame;
	struct buffer *out = &page->json;
	uint32_t count = 0;
	json_open(out, "threads", '[');
	for (enum diff_side side = flame->sides[DIFF_BASE] ? DIFF_BASE : DIFF_NEW;
	     side < DIFF_SIDES; side++) {
		const struct profile *profile = flame->sides[side]->profile;
		CLEANUP(hashmap_deinit) struct hashmap by_process = { 0 }, by_name = { 0 };
		for (uint32_t i = 0; i < profile->threads.len; i++) {
			const struct profile_thread *thread = &profile->threads.data[i];
			const uint32_t comm = flame->comm_of_thread[side][i];
			if (!comm)
				continue;
			const uint32_t task = hashmap_intern(
				&by_process, hashmap_pair(thread->process, thread->tid), i);
			numbers[side][i] =
				hashmap_intern(&by_name, hashmap_pair(task, comm), count);
			if (numbers[side][i] != count)
				continue;
			count++;
			json_open(out, NULL, '[');
			json_put_uint(out, NULL, comm);
			json_put_uint(out, NULL, thread->pid);
			json_put_uint(out, NULL, thread->tid);
			json_put_uint(out, NULL, side == DIFF_BASE);
			json_put_uint(out, NULL, thread->kind == THREAD_IDLE);
			json_put_text(out, NULL,
				      profile->inputs.len > 1
					      ? profile_fact(profile, thread->input, FACT_HOST)
							?: ""
					      : "");
			json_close(out, ']');
			page_drain(page);
		}
	}
	json_close(out, ']');
}

static struct cell cell_of(const struct page *page, struct flame_item item, uint32_t thread)
{
	struct cell cell = { item.node, thread,
			     item.side == DIFF_NEW ? page->tag_of_sample[item.sample] : 0,
			     .samples = 1, .weight = item.weight };
	if (page->flame.sides[DIFF_BASE])
		return cell;
	const struct selection *selection = page->flame.sides[DIFF_NEW];
	const struct profile *profile = selection->profile;
	const struct profile_input *input =
		&profile->inputs.data[profile->threads.data[item.thread].input];
	uint64_t time_ns = profile->samples.time_ns[item.sample], from_ns, to_ns;
	const bool is_wait =
		profile->events.data[profile->samples.event[item.sample]].unit == UNIT_OFF_CPU_NS &&
		(selection->filter.weight == WEIGHT_PERIOD ||
		 selection->filter.weight == WEIGHT_WALL);
	if (is_wait && selection->clipped_waits) {
		filter_time_range(&selection->filter, input, &from_ns, &to_ns);
		time_ns = MIN(time_ns, to_ns);
	}
	time_ns = MIN(time_ns, input->end_ns) - MIN(time_ns, input->start_ns);
	cell.slice = time_ns / page->slice_ns;
	cell.tail_ns = is_wait && item.weight > time_ns % page->slice_ns
			       ? time_ns % page->slice_ns + 1
			       : 0;
	return cell;
}

/* A weight is mostly the first sample's, times the count. */
static void put_cell(struct buffer *out, const struct cell *cell, uint32_t last_node,
		     uint64_t usual_weight)
{
	const uint64_t surplus = cell->weight - cell->samples * usual_weight;
	put_difference(out, (uint64_t)cell->node - last_node);
	put_number(out, cell->thread);
	put_number(out, cell->slice);
	put_number(out, cell->samples << 3 | (surplus ? 4U : 0) | (cell->tag ? 2U : 0) |
				(cell->tail_ns > 0));
	if (surplus)
		put_difference(out, surplus);
	if (cell->tag)
		put_number(out, cell->tag);
	if (cell->tail_ns)
		put_number(out, cell->tail_ns);
}

static void put_cells(struct page *page, uint32_t *const threads[DIFF_SIDES])
{
	const struct flame *flame = &page->flame;
	struct buffer *out = &page->json;
	const uint64_t usual_weight =
		flame->items.len ? flame_item_at(flame, 0).weight % (UINT64_C(1) << 24) : 0;
	json_put_uint(out, "usualWeight", usual_weight);
	open_numbers(out, "cells");
	struct cell open = { 0 };
	uint32_t last_node = 0;
	size_t count = 0;
	for (size_t i = 0; i <= flame->items.len; i++) {
		struct cell next = { 0 };
		if (i < flame->items.len) {
			const struct flame_item item = flame_item_at(flame, i);
			next = cell_of(page, item, threads[item.side][item.thread]);
		}
		if (next.samples && next.node == open.node && next.thread == open.thread &&
		    next.slice == open.slice && next.tag == open.tag && !next.tail_ns &&
		    !open.tail_ns) {
			open.samples++;
			open.weight += next.weight;
			continue;
		}
		if (open.samples) {
			put_cell(out, &open, last_node, usual_weight);
			last_node = open.node;
			count++;
		}
		open = next;
		if (out->len > 64 * KIB)
			page_drain(page);
	}
	buffer_put_u8(out, '"');
	json_put_uint(out, "cellCount", count);
}

void page_put_stacks(struct page *page)
{
	uint32_t *threads[DIFF_SIDES];
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct selection *selection = page->flame.sides[side];
		threads[side] = xcalloc(selection ? selection->profile->threads.len + 1 : 1,
					sizeof(uint32_t));
	}
	put_labels(page);
	put_nodes(page);
	put_threads(page, threads);
	put_cells(page, threads);
	free(threads[DIFF_BASE]);
	free(threads[DIFF_NEW]);
}
