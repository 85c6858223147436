/*
 * Writes a recording to standard output that has private text in every place that can hold text:
 * "secret" and the place's name. What no redaction removes says "public".
 */
#include "format/writer.h"
#include "libcommon/base/facts.h"

#include <unistd.h>

static struct writer *writer;

static void put_facts_and_notes(void)
{
	writer_put_fact(writer, FACT_HOST, "secret01-host");
	writer_put_fact(writer, FACT_KERNEL, "6.1-secret01-host");
	writer_put_fact(writer, FACT_COMMAND_LINE, "krec secret02-recorder");
	writer_put_fact(writer, "secret03-key", "secret04-value");
	writer_put_fact(writer, FACT_CPU_MODEL, "public-cpu");
	writer_put_note(writer, &(struct record_note){ "secret05-topic", NO_ID, "secret06-cause",
						       "secret07-remedy" });
	writer_put_note(writer, &(struct record_note){ NOTE_OMITTED, NO_ID,
						       "packed to fit a size: secret08-note", "" });
}

static struct raw_frame put_function(enum object_kind kind, const char *path, const char *name,
				     const char *inlined, const char *file)
{
	static const uint8_t code[16] = { 0x90, 0xc3 };
	static const struct segment segment = { 0, 0, 0x10000, true };
	static uint64_t start;
	start += 0x100;
	const uint32_t object = writer_put_object(
		writer, &(struct object_info){ kind, ARCH_X86_64, path, .segments = &segment,
					       .segment_count = kind == OBJECT_BINARY });
	if (kind == OBJECT_JIT)
		writer_put_jit_symbol(
			writer, object,
			&(struct jit_symbol){ start, 16, .name = name, .code = code });
	else
		writer_put_symbol(writer, object, &(struct symbol){ start, 16, name });
	if (kind == OBJECT_BINARY)
		writer_put_code(writer, object, ARCH_X86_64, start, code, sizeof(code));
	const struct source_line chain[] = { { inlined, file, 1 }, { "", file, 2 } };
	if (file)
		writer_put_lines(
			writer, object,
			&(struct record_lines){ start, 16, chain + !inlined, inlined ? 2 : 1 });
	return (struct raw_frame){ start, object, false };
}

static uint32_t put_stack(void)
{
	const struct raw_frame frames[] = {
		put_function(OBJECT_BINARY, "/secret09-folder/secret10-program",
			     "_/secret11-go/public.Work",
			     "f<(lambda at /secret12-lambda/a.cc:1:2)>",
			     "/secret13-source/public.cc"),
		put_function(OBJECT_BINARY, "/secret14-lib/libpublic.so",
			     "example.com/secret15-import/a.F", NULL, "C:\\secret16-windows\\b.c"),
		put_function(OBJECT_BINARY, "/memfd:secret17-memfd.so (deleted)", "public_function",
			     NULL, NULL),
		put_function(OBJECT_JIT, "/tmp/secret18-jit", "RegExp: secret19-pattern", NULL,
			     NULL),
		put_function(OBJECT_PYTHON, "/secret20-runtime/", "secret21_python", NULL,
			     "secret22-script.py"),
		put_function(OBJECT_JVM, "", "secret23.Java.run", "secret24.Inlined.run",
			     "secret25/Java.java"),
		put_function(OBJECT_BPF, "secret26-bpf", "bpf_prog_0_secret27_probe", NULL, NULL),
		put_function(OBJECT_KERNEL, "/secret28-build/vmlinux", "public_kernel", NULL,
			     "/secret29-linux/k.c"),
	};
	return writer_intern_stack(writer, END_COMPLETE, frames, ARRAY_SIZE(frames));
}

int main(void)
{
	static const struct field fields[] = {
		{ "public_field", FIELD_TEXT, HOLDS_PAYLOAD, NO_ID },
		{ "file", FIELD_TEXT, HOLDS_PATH, NO_ID },
		{ "task", FIELD_TEXT, HOLDS_COMM, NO_ID },
		{ "word", FIELD_TEXT, HOLDS_ARGUMENT, NO_ID },
		{ "peer", FIELD_TEXT, HOLDS_ADDRESS, NO_ID },
		{ "variable", FIELD_SYMBOL, HOLDS_MEASURE, NO_ID },
	};
	static const char *const texts[] = { "secret30-payload", "/secret31-file",
					     "secret32-task",	 "secret33-word",
					     "secret34-peer",	 "_/secret35-variable/a.V" };
	writer = writer_create(STDOUT_FILENO, WRITER_FAST);
	put_facts_and_notes();
	writer_put_event(writer, &(struct record_event){
					 "uprobe:/secret36-probe/secret37-probed:work", .period = 1,
					 .fields = fields, .field_count = ARRAY_SIZE(fields),
					 .filter = "file == secret38-filter" });
	writer_put_source(writer, "/secret13-source/public.cc", 1, "secret_source();");
	const uint32_t process = writer_put_process(writer, &(struct record_process){ 1 });
	writer_put_command_line(writer, process, "a --password secret39-argv");
	const uint32_t thread = writer_put_thread(
		writer, &(struct record_thread){ THREAD_TASK, process, 1, "secret40-comm",
						 "/secret41-cgroup" });
	struct field_values values = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		field_values_set_text(&values, i, texts[i], SIZE_MAX);
	writer_put_sample(writer,
			  &(struct record_sample){ 1, 1, 0, thread, 0, put_stack(), &values });
	field_values_deinit(&values);
	const bool failed = error_discard(writer_finish(writer));
	writer_destroy(writer);
	return failed;
}
