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

void folded_write(struct output *output)
{
	CLEANUP(flame_deinit) struct flame flame;
	flame_init(&flame, output->selection, output->base);
	const enum weight_kind weight = output->selection->filter.weight;
	const bool is_wait =
		output_event(output->selection).unit == UNIT_OFF_CPU_NS && weight == WEIGHT_PERIOD;
	const uint64_t unit = is_wait || weight > WEIGHT_FIELD ? NS_PER_US : 1;
	/* What rounding takes from one line goes to the next, so that the sum stays right. */
	uint64_t left_over[DIFF_SIDES] = { 0 };
	AUTO_TEXT_CACHE struct text_cache frames = { 0 };
	AUTO_BUFFER struct buffer path = { 0 };
	vec_reserve(&path, 4 * KIB);
	AUTO_VEC u64_vec path_len_at_depth = { 0 };
	for (size_t i = 1; i < flame.order.len && output_drain(output); i++) {
		const struct flame_node *node = &flame.nodes.data[flame.order.data[i]];
		vec_resize(&path_len_at_depth, node->depth + (size_t)1);
		path.len = path_len_at_depth.data[node->depth - 1];
		text_cache_put(&frames, &path, make_frame, &flame, node->label);
		path_len_at_depth.data[node->depth] = path.len;
		if (!node->has_samples)
			continue;
		buffer_put(&output->text, path.data, path.len);
		for (enum diff_side side = output->base ? DIFF_BASE : DIFF_NEW; side < DIFF_SIDES;
		     side++) {
			left_over[side] += node->self[side];
			buffer_printf(&output->text, " %" PRIu64, left_over[side] / unit);
			left_over[side] %= unit;
		}
		buffer_put_u8(&output->text, '\n');
	}
}
