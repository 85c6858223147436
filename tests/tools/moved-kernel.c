/*
 * Copies the samples and names of a recording, from standard input to standard output, as another
 * machine of a fleet would have made them: under another name, with its kernel and modules
 * elsewhere. moved-kernel NUMBER
 */
#include "format/reader.h"
#include "format/writer.h"
#include "libcommon/base/facts.h"

#include <unistd.h>

static struct writer *writer;
static uint64_t number;
static u64_vec slides; /* by object */
static VEC(struct raw_frame) frames;
static VEC(struct node {
	uint32_t parent;
	uint32_t frame;
	uint32_t id;
}) nodes;

#define CONTEXT __attribute__((unused)) void *context

static void on_fact(CONTEXT, const char *key, const char *value)
{
	AUTO_FREE char *host = xasprintf("machine-%d", (int)number);
	writer_put_fact(writer, key, strcmp(key, FACT_HOST) ? value : host);
}

static void on_event(CONTEXT, const struct record_event *event)
{
	writer_put_event(writer, event);
}

static void on_object(CONTEXT, const struct object_info *info)
{
	struct object_info moved = *info;
	const uint64_t slide = info->kind == OBJECT_KERNEL   ? -(number % 64 << 21)
			       : info->kind == OBJECT_MODULE ? (number + slides.len % 3) << 12
							     : 0;
	moved.runtime_addr += slide;
	moved.section_count = 0;
	vec_push(&slides, slide);
	writer_put_object(writer, &moved);
}

static void on_process(CONTEXT, const struct record_process *process)
{
	writer_put_process(writer, process);
}

static void on_thread(CONTEXT, const struct record_thread *thread)
{
	writer_put_thread(writer, thread);
}

static void on_symbol(CONTEXT, uint32_t object, const struct symbol *symbol)
{
	struct symbol moved = *symbol;
	moved.start += slides.data[object];
	writer_put_symbol(writer, object, &moved);
}

static void on_code(CONTEXT, uint32_t object, uint64_t addr, const uint8_t *bytes, size_t size)
{
	writer_put_code(writer, object, ARCH_X86_64, addr + slides.data[object], bytes, size);
}

static void on_frame(CONTEXT, const struct raw_frame *frame)
{
	vec_push(&frames, (struct raw_frame){ frame->offset + slides.data[frame->object],
					      frame->object, frame->is_return });
}

static void on_stack(CONTEXT, uint32_t parent, uint32_t frame)
{
	vec_push(&nodes, (struct node){ parent, frame, 0 });
}

static bool on_sample(CONTEXT, const struct record_sample *sample)
{
	static struct raw_frame path[STACK_MAX_DEPTH];
	struct record_sample moved = *sample;
	uint32_t *id = &nodes.data[sample->stack].id, at = sample->stack;
	size_t depth = 0;
	for (; !*id && at >= STACK_END_COUNT; at = nodes.data[at].parent)
		path[depth++] = frames.data[nodes.data[at].frame];
	moved.stack = *id = *id ?: writer_intern_stack(writer, at, path, depth);
	writer_put_sample(writer, &moved);
	return true;
}

int main(int argc, char **argv)
{
	static const struct reader_visitor visitor = { .fact = on_fact,
						       .event = on_event,
						       .object = on_object,
						       .process = on_process,
						       .thread = on_thread,
						       .symbol = on_symbol,
						       .code = on_code,
						       .frame = on_frame,
						       .stack = on_stack,
						       .sample = on_sample };
	number = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
	writer = writer_create(STDOUT_FILENO, WRITER_FAST);
	vec_resize(&nodes, STACK_END_COUNT);
	AUTO_BYTE_STORE struct byte_store store = { .fd = -1 };
	AUTO_READER struct reader *reader = NULL;
	return error_discard(byte_store_open("-", &store) ?: reader_open(&store, &reader)
				?: reader_read(reader, &visitor, NULL, NULL) ?: writer_finish(writer));
}
