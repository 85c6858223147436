/* Folded stacks: "comm;root;...;leaf COUNT", and for a diff the base's count before it. */
#include "libcommon/base/clock.h"
#include "report/model/flame.h"
#include "report/output/escape.h"
#include "report/output/text_cache.h"
#include "report/output/views.h"

#include <inttypes.h>

static void make_frame(struct buffer *out, const void *context, uint32_t index)
{
	const struct flame *flame = context;
	const struct flame_label *label = &flame->labels.data[index];
	if (label->kind != FLAME_COMM)
		buffer_put_u8(out, ';');
	escape_folded(out, flame_name(flame, index));
	if (label->inlined)
		buffer_put_text(out, "_[i]");
	else if (label->kind == FLAME_KERNEL || label->kind == FLAME_MODULE)
		buffer_put_text(out, "_[k]");
	else if (label->kind == FLAME_JIT)
		buffer_put_text(out, "_[j]");
}

/* The text of the last line's stack, of which the next mostly shares the start. */
struct trail {
	struct buffer text;
	uint32_t comm;
	VEC(struct trail_step {
		uint32_t node;
		size_t text_len;
	}) steps;
	u32_vec path;
	struct text_cache frames;
};

static void trail_deinit(struct trail *trail)
{
	buffer_deinit(&trail->text);
	vec_deinit(&trail->steps);
	vec_deinit(&trail->path);
	text_cache_deinit(&trail->frames);
}

static void retrace(struct trail *trail, const struct flame *flame, struct flame_item item)
{
	const struct flame_node *nodes = flame->nodes.data;
	if (!trail->steps.len || trail->comm != item.comm) {
		trail->comm = item.comm;
		trail->text.len = trail->steps.len = 0;
		text_cache_put(&trail->frames, &trail->text, make_frame, flame, item.comm);
		vec_push(&trail->steps, (struct trail_step){ 0, trail->text.len });
	}
	while (nodes[trail->steps.data[trail->steps.len - 1].node].end <= item.node)
		trail->steps.len--;
	const struct trail_step shared = trail->steps.data[trail->steps.len - 1];
	trail->text.len = shared.text_len;
	for (uint32_t node = item.node; node != shared.node; node = nodes[node].parent)
		vec_push(&trail->path, node);
	while (trail->path.len) {
		const uint32_t node = trail->path.data[--trail->path.len];
		text_cache_put(&trail->frames, &trail->text, make_frame, flame, nodes[node].label);
		vec_push(&trail->steps, (struct trail_step){ node, trail->text.len });
	}
}

void folded_write(struct output *output)
{
	CLEANUP(flame_deinit) struct flame flame;
	flame_init(&flame, output->selection, output->base, FLAME_FOR_NAMES);
	const enum weight_kind weight = output->selection->filter.weight;
	const bool is_wait =
		output_event(output->selection).unit == UNIT_OFF_CPU_NS && weight == WEIGHT_PERIOD;
	const uint64_t unit = is_wait || weight > WEIGHT_FIELD ? NS_PER_US : 1;
	/* What rounding takes from one line goes to the next, so that the sum stays right. */
	uint64_t left_over[DIFF_SIDES] = { 0 };
	CLEANUP(trail_deinit) struct trail trail = { 0 };
	for (size_t i = 0; i < flame.items.len && output_drain(output);) {
		const struct flame_item first = flame_item_at(&flame, i);
		for (; i < flame.items.len; i++) {
			const struct flame_item item = flame_item_at(&flame, i);
			if (item.node != first.node || item.comm != first.comm)
				break;
			left_over[item.side] += item.weight;
		}
		retrace(&trail, &flame, first);
		buffer_put(&output->text, trail.text.data, trail.text.len);
		for (enum diff_side side = output->base ? DIFF_BASE : DIFF_NEW; side < DIFF_SIDES;
		     side++) {
			buffer_printf(&output->text, " %" PRIu64, left_over[side] / unit);
			left_over[side] %= unit;
		}
		buffer_put_u8(&output->text, '\n');
	}
}
