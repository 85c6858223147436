#include "record/tasks/extra_list.h"

#include "libcommon/base/cursor.h"

void extra_list_add(struct extra_list *list, const struct stream_table *table,
		    const struct queue_entry *entry, uint64_t time_ns)
{
	struct perf_sample carrier;
	if (list->time_ns != time_ns)
		list->waiting.len = 0;
	list->time_ns = time_ns;
	if (!perf_decode_sample(&table->extras.layout, &entry->record, entry->record.size,
				&carrier))
		return;
	struct cursor in = cursor_make(carrier.raw, carrier.raw_size);
	struct extra extra = { { .kind = cursor_u16(&in) }, NULL };
	extra.header.size = cursor_u16(&in);
	extra.header.detail = cursor_u32(&in);
	extra.header.addr = cursor_u64(&in);
	extra.bytes = cursor_bytes(&in, extra.header.size);
	if (!in.failed)
		vec_push(&list->waiting,
			 (struct waiting_extra){ extra, entry->cpu, carrier.origin.tid });
}

/* A piece starts within the kernel's own copy, or where the one before it ends. */
static void extend_stack(struct extra_list *list, const struct extra *piece, uint32_t room,
			 struct perf_sample *sample)
{
	struct user_state *user = &sample->user;
	const uint64_t known = sample->user_sp + user->stack_size - piece->header.addr;
	if (known >= piece->header.size || !user->stack_size)
		return;
	if (user->stack != list->stack.data) {
		list->stack.len = 0;
		buffer_put(&list->stack, user->stack, user->stack_size);
	}
	buffer_put(&list->stack, piece->bytes + known, piece->header.size - known);
	user->stack = list->stack.data;
	user->stack_size = MIN(list->stack.len, room);
	user->stack_filled = user->stack_size == room;
	list->stack.len = user->stack_size;
}

const extra_vec *extra_list_take(struct extra_list *list, const struct stream_table *table,
				 struct perf_sample *sample)
{
	list->taken.len = 0;
	if (LIKELY(list->time_ns != sample->origin.time_ns))
		return &list->taken;
	vec_for_each(waiting, &list->waiting) {
		if (waiting->cpu != sample->origin.cpu || waiting->tid != sample->origin.tid)
			continue;
		if (waiting->extra.header.kind == EXTRA_STACK)
			extend_stack(list, &waiting->extra, sizing_whole_stack(&table->sizing),
				     sample);
		else
			vec_push(&list->taken, waiting->extra);
	}
	return &list->taken;
}

void extra_list_deinit(struct extra_list *list)
{
	vec_deinit(&list->waiting);
	vec_deinit(&list->taken);
	buffer_deinit(&list->stack);
}
