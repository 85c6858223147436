/* Writes a small recording to standard output, in which 50,000 threads each have the deepest stack.
 */
#include "format/writer.h"

#include <unistd.h>

int main(void)
{
	static struct raw_frame frames[STACK_MAX_DEPTH];
	struct writer *writer = writer_create(STDOUT_FILENO, WRITER_FAST);
	writer_put_event(writer, &(struct record_event){ "cpu-clock", UNIT_CPU_NS, 999 });
	writer_put_object(writer, &(struct object_info){ OBJECT_KERNEL, ARCH_X86_64 });
	for (uint64_t i = 0; i < STACK_MAX_DEPTH; i++)
		frames[i].offset = i;
	const uint32_t stack = writer_intern_stack(writer, END_NO_USER, frames, STACK_MAX_DEPTH);
	const uint32_t process = writer_put_process(writer, &(struct record_process){ 1 });
	for (uint32_t i = 1; i <= 50000; i++) {
		const uint32_t thread = writer_put_thread(
			writer, &(struct record_thread){ THREAD_TASK, process, i, "crowd" });
		writer_put_sample(writer, &(struct record_sample){ i, 1, 0, thread, 0, stack });
	}
	const bool failed = error_discard(writer_finish(writer));
	writer_destroy(writer);
	return failed;
}
