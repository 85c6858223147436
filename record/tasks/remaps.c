#include "record/tasks/remaps.h"

#include "libcommon/base/cursor.h"

#include <unistd.h>

static uint64_t whole_pages(uint64_t size)
{
	const uint64_t page_size = (uint64_t)getpagesize();
	return (size + page_size - 1) & ~(page_size - 1);
}

/* The first `kept_size` bytes stay what they are, and the mapping at their end grows. */
static void note_pieces(struct remap_call *call, const struct address_space *data,
			uint64_t kept_size)
{
	const uint64_t start = call->old_start, end = start + kept_size;
	for (size_t i = vec_upper_bound(&data->mappings, end, start);
	     i < data->mappings.len && data->mappings.data[i].start < end; i++) {
		struct mapping piece = data->mappings.data[i];
		piece.start = MAX(piece.start, start) - start;
		piece.end = piece.end >= end ? call->new_size : piece.end - start;
		vec_push(&call->pieces.mappings, piece);
	}
}

static void enter(struct remaps *remaps, const struct process *process, uint32_t tid,
		  struct cursor *arguments)
{
	struct remap_call call = { .tid = tid, .old_start = cursor_u64(arguments) };
	const uint64_t old_size = whole_pages(cursor_u64(arguments));
	call.new_size = whole_pages(cursor_u64(arguments));
	if (arguments->failed)
		return;
	/* An old size of 0 asks for a second mapping of the same shared pages. */
	note_pieces(&call, &process->maps->data, MIN(old_size ?: 1, call.new_size));
	vec_push(&remaps->calls, call);
}

static void leave(const struct remap_call *call, struct tasks *tasks, struct process *process,
		  uint64_t time_ns, struct cursor *result)
{
	const uint64_t start = cursor_u64(result);
	if (result->failed || (int64_t)start < 0)
		return;
	/* /proc was read after the call, and showed the new range in place of the old. */
	if (!call->pieces.mappings.len && time_ns < process->maps->data_read_ns)
		return;
	tasks_unmap_data(process, start, start + call->new_size);
	vec_for_each(piece, &call->pieces.mappings) {
		const char *path = strpool_get(&tasks->data_paths, piece->object);
		const bool leaves_heap = start != call->old_start && strcmp(path, "[heap]") == 0;
		tasks_map_data(tasks, process,
			       &(struct perf_mmap){ .start = start + piece->start,
						    .end = start + piece->end,
						    .path = leaves_heap ? "[anon]" : path });
	}
}

void remaps_apply(struct remaps *remaps, const struct remap_tracepoints *tracepoints,
		  struct tasks *tasks, const struct perf_sample *sample)
{
	const struct perf_origin *origin = &sample->origin;
	/* Any task outside krec's PID namespace. */
	if (!origin->pid)
		return;
	struct process *process = tasks_get(tasks, origin->pid, origin->tid)->process;
	struct cursor fields = cursor_make(sample->raw, sample->raw_size), type = fields;
	const bool is_entry = cursor_u16(&type) == tracepoints->enter_id;
	cursor_bytes(&fields,
		     is_entry ? tracepoints->arguments_offset : tracepoints->result_offset);
	vec_for_each(call, &remaps->calls) {
		if (call->tid != origin->tid)
			continue;
		if (!is_entry)
			leave(call, tasks, process, origin->time_ns, &fields);
		address_space_deinit(&call->pieces);
		*call = remaps->calls.data[--remaps->calls.len];
		break;
	}
	if (is_entry)
		enter(remaps, process, origin->tid, &fields);
}

void remaps_deinit(struct remaps *remaps)
{
	vec_for_each(call, &remaps->calls)
		address_space_deinit(&call->pieces);
	vec_deinit(&remaps->calls);
}
