/* Writes the fuzzers' binary seeds into FOLDER/{file,chunks,text}.   fuzz-seeds FOLDER BINARY */
#include "format/layout.h"
#include "format/writer.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "libcommon/elf/binary.h"
#include "libcommon/sched/waits.h"
#include "record/bpf/python_layout.h"
#include "report/replay/perf_header.h"
#include "tests/fuzz/fielded.h"
#include "tests/unit/record/small_jvm.h"

#include <fcntl.h>
#include <zstd.h>

#define KERNEL UINT64_C(0xffffffff9a000000)
#define LOADED UINT64_C(0x400000)

static void check(struct error *error)
{
	if (error) {
		text_diagnose("%s", error->message);
		exit(1);
	}
}

static int create(const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	return open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
}

static void save(const char *folder, const char *name, const struct buffer *bytes)
{
	AUTO_CLOSE int fd = create(folder, name);
	if (file_write_all(fd, bytes->data, bytes->len))
		check(error_format("cannot write %s/%s", folder, name));
}

/* Returns the offset of a place in its code. */
static uint64_t put_binary(struct writer *writer, const char *path)
{
	struct binary *binary;
	struct object_info info = { .kind = OBJECT_BINARY, .path = "/no/such/binary" };
	struct cfi_section cfi = { 0 };
	struct symtab symtab = { 0 };
	check(binary_open(open(path, O_RDONLY), &binary));
	check(binary_read_cfi(binary, CFI_EH_FRAME, &cfi) ?: binary_read_symbols(binary, &symtab));
	binary_describe(binary, &info);
	const uint32_t object = writer_put_object(writer, &info);
	writer_put_cfi(writer, object, CFI_EH_FRAME, cfi.elf_vaddr, cfi.bytes.data, cfi.bytes.len);
	uint64_t place = 0;
	uint8_t code[256];
	vec_for_each(symbol, &symtab.symbols) {
		if (symbol->size > sizeof(code) || strcmp(symbol->name, "h") != 0 ||
		    !binary_read(binary, symbol->start, code, symbol->size))
			continue;
		const struct source_line chain[] = { { "_Z1fv", "/a.h", 1 }, { "", "/a.c", 2 } };
		writer_put_symbol(writer, object, symbol);
		writer_put_code(writer, object, info.arch, symbol->start, code, symbol->size);
		writer_put_lines(writer, object,
				 &(struct record_lines){ symbol->start, 9, chain, 2 });
		place = symbol->start;
	}
	buffer_deinit(&cfi.bytes);
	symtab_deinit(&symtab);
	binary_destroy(binary);
	return place;
}

static void put_recording(struct writer *writer, const char *binary)
{
	static const uint8_t code[] = "\x0f\x1f\x44\0\0\xe8\x16\0\0\0\x48\xc7\xc7\0\0\0\x9a\xc3";
	const uint64_t place = put_binary(writer, binary);
	writer_put_object(writer, &(struct object_info){ OBJECT_KERNEL, ARCH_X86_64,
							 .runtime_addr = KERNEL, .size = 64 });
	writer_put_object(writer, &(struct object_info){ OBJECT_JIT, ARCH_ARM64 });
	writer_put_symbol(writer, 1, &(struct symbol){ KERNEL, 18, "vfs_read" });
	writer_put_symbol(writer, 1, &(struct symbol){ KERNEL + 32, 8, "vfs_read.cold" });
	writer_put_code(writer, 1, ARCH_X86_64, KERNEL, code, 18);
	writer_put_poke(writer, 1, &(struct text_poke){ 2, KERNEL, code, code + 5, 5 });
	writer_put_jit_symbol(writer, 2,
			      &(struct jit_symbol){ 16, 16, 0, false, .name = "old /a.js", code });
	writer_put_jit_symbol(
		writer, 2,
		&(struct jit_symbol){ 16, 8, 2, false, .name = "new", .cfi = code, .cfi_size = 8 });
	writer_put_source(writer, "/a.h", 1, "return;");
	writer_put_fact(writer, "kcore", "full");
	writer_put_note(writer, &(struct record_note){ "binary", 0, "cause", "remedy" });
	writer_put_count(writer, COUNTER_LOST, 1, 1);
	writer_put_event(writer, &(struct record_event){ "cpu-clock", UNIT_CPU_NS, 999 });
	writer_put_exit(writer, writer_put_process(writer, &(struct record_process){ 7, 1 }), 9);
	writer_put_thread(writer, &(struct record_thread){ THREAD_TASK, 0, 7, "comm", "/group" });
	const struct mapping text = { LOADED, 2 * LOADED, 0, 0 };
	writer_put_maps(writer, &(struct record_maps){ 0, 0, &text, 1 });
	const struct raw_frame frames[] = {
		{ KERNEL, 1 },		{ KERNEL + 10, 1, true }, { 20, 2 },
		{ place + 1, 0, true }, { place + 2, 0, true },	  { place + 1, 0, true }
	};
	for (uint32_t i = 0; i < ARRAY_SIZE(frames); i++)
		writer_put_sample(
			writer, &(struct record_sample){ i, 1,
							 .stack = writer_intern_stack(
								 writer, i % 2 + 1, frames + i / 2,
								 ARRAY_SIZE(frames) - i) });
	const uint64_t regs[] = { 0x7010, 0x7000, LOADED + place };
	const uint64_t stack[] = { LOADED + place + 1, LOADED + place + 9, 0x7020,
				   LOADED + place + 9 };
	for (uint64_t i = 0; i < 2; i++)
		writer_put_raw_sample(writer, &(struct record_raw_sample){
						      { 8 + i, 1 },
						      0,
						      2,
						      0x7000,
						      { ARCH_X86_64, 0x1c0, (const uint8_t *)regs,
							(const uint8_t *)stack, sizeof(stack), i,
							(const uint8_t *)stack, 2 } });
}

/* A kernel and a module. Each function has a loop, takes an address and jumps to the next. */
static void put_kernel_code(struct writer *writer, enum arch arch)
{
	static const char *const names[] = { "schedule", "schedule.cold", "do_idle", "xfs_read" };
	static const uint32_t arm64[] = { 0x90000000, 0x10000001, 0xb5ffffc0, 0x14000001 };
	static const uint8_t x86[] = "\x48\x8d\x05\x09\0\0\0\x75\xf7\x74\0\xe9\0\0\0\0";
	writer_put_object(writer, &(struct object_info){ OBJECT_KERNEL, arch,
							 .runtime_addr = KERNEL, .size = 48 });
	writer_put_object(writer, &(struct object_info){ OBJECT_MODULE, arch, "xfs",
							 .runtime_addr = KERNEL + 48, .size = 16 });
	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++) {
		const uint64_t addr = KERNEL + 16 * i;
		writer_put_symbol(writer, i / 3, &(struct symbol){ addr, 16, names[i] });
		writer_put_code(writer, i / 3, arch, addr,
				arch == ARCH_ARM64 ? (const uint8_t *)arm64 : x86, 16);
	}
}

static void put_types(struct writer *writer)
{
	static const struct type_member members[] = { { "next", 0, 64, 4 * 1 + 1 },
						      { "", 64, 64, 4 * 2 },
						      { "list", 128, 0, 4 * 3 } };
	writer_put_type(writer, &(struct kernel_type){ 1, TYPE_STRUCT, "task", 16, 0, members, 3 });
	writer_put_type(writer, &(struct kernel_type){ 2, TYPE_UNION, "", 8, 0, members, 1 });
	writer_put_type(writer, &(struct kernel_type){ 3, TYPE_ARRAY, "", 16, 4 * 1 });
	writer_put_type(writer,
			&(struct kernel_type){ 4, TYPE_FUNCTION, "", 8, 4 * 1 + 1, members, 1 });
	writer_put_symbol_type(writer, 0, "schedule", 4 * 4);
	writer_put_symbol_type(writer, 0, TYPE_CURRENT_TASK, 4 * 1 + 1);
}

/* What the views divide by: events, CPUs, threads, and times that are step_ns apart. */
static void put_machine(struct writer *writer, enum arch arch, uint64_t step_ns)
{
	put_kernel_code(writer, arch);
	put_types(writer);
	writer_put_fact(writer, FACT_HOST, "box");
	writer_put_fact(writer, FACT_CPUS, "3");
	writer_put_fact(writer, FACT_MEMORY, "4096");
	writer_put_fact(writer, FACT_TARGET, "system");
	writer_put_fact(writer, FACT_START_NS, "1");
	writer_put_fact(writer, FACT_START_UNIX_NS, "1700000000000000000");
	writer_put_event(writer, &(struct record_event){ "cpu-clock", UNIT_CPU_NS, 999 });
	writer_put_event(writer, &(struct record_event){ "off-cpu", UNIT_OFF_CPU_NS, 0, 1 });
	for (uint32_t i = 0; i < THREAD_KIND_COUNT; i++) {
		writer_put_process(writer, &(struct record_process){ 7 + i, 1 });
		writer_put_thread(writer, &(struct record_thread){ i, i, 7 + i, "a", "/b/c" });
	}
	const struct raw_frame frames[] = { { KERNEL + 4 },
					    { KERNEL + 20, 0, true },
					    { KERNEL + 52, 1, true },
					    { KERNEL + 36, 0, true } };
	for (uint32_t i = 0; i < 12; i++) {
		const uint32_t stack = writer_intern_stack(writer, 1, frames + i % 4, 4 - i % 4);
		writer_put_sample(writer,
				  &(struct record_sample){ (i + 1) * step_ns, 3 * step_ns, i / 6,
							   i % 3, i / 2 % 3, stack });
	}
}

/* Three processes that wake each other in a ring, by waits or by the scheduler's tracepoints. */
static void put_waits(struct writer *writer, bool is_traced)
{
	static const struct field switch_fields[] = { { "prev_pid", FIELD_SIGNED },
						      { "prev_state", FIELD_SIGNED },
						      { "next_pid", FIELD_SIGNED } };
	static const struct field waking_fields[] = { { "pid", FIELD_SIGNED } };
	put_kernel_code(writer, ARCH_X86_64);
	writer_put_fact(writer, FACT_START_NS, "1");
	writer_put_fact(writer, FACT_START_UNIX_NS, "1700000000000000000");
	writer_put_fact(writer, FACT_UTC_OFFSET, "+0100");
	const struct record_event events[] = {
		{ "cpu-clock", UNIT_CPU_NS, 999 },
		{ WAITS_EVENT, UNIT_OFF_CPU_NS, 0, 1, wait_fields, WAIT_FIELD_COUNT },
		{ "sched:sched_switch", .period = 1, switch_fields, 3 },
		{ "sched:sched_waking", .period = 1, waking_fields, 1 },
	};
	writer_put_event(writer, &events[2 * is_traced]);
	writer_put_event(writer, &events[2 * is_traced + 1]);
	for (uint32_t i = 0; i < 3; i++) {
		writer_put_process(writer, &(struct record_process){ 7 + i, 6 + i });
		writer_put_thread(writer, &(struct record_thread){ THREAD_TASK, i, 7 + i, "a" });
		writer_put_command_line(writer, i, "make -j2");
		writer_put_life(writer, &(struct record_life){ i, 1, 3000 - 100 * i });
	}
	const struct raw_frame frames[] = { { KERNEL + 4 }, { KERNEL + 52, 1, true } };
	const uint32_t stack = writer_intern_stack(writer, END_NO_USER, frames, 2);
	struct field_values values = { 0 };
	for (uint32_t i = 0; i < 24; i++) {
		const uint32_t thread = i / 2 % 3, next_tid = 7 + (thread + 1) % 3;
		field_values_clear(&values);
		if (is_traced) {
			field_values_set(&values, 0, i % 2 ? next_tid : 7 + thread);
			field_values_set(&values, 1, i % 3);
			field_values_set(&values, 2, next_tid);
			values.present = i % 2 ? 1 : 7;
		} else if (i % 2) {
			field_values_set_text(&values, WAIT_FIELD_STATE,
					      wait_state_names[i / 2 % WAIT_STATE_COUNT], 32);
			field_values_set(&values, WAIT_FIELD_WAKER_TID, next_tid);
			field_values_set_text(&values, WAIT_FIELD_WAKER_COMM, "a", 1);
			field_values_set(&values, WAIT_FIELD_WAKER_STACK, stack);
			field_values_set(&values, WAIT_FIELD_LOCK, KERNEL);
			field_values_set(&values, WAIT_FIELD_MERGED + i / 2 % 3, 2);
		}
		writer_put_sample(writer,
				  &(struct record_sample){ 600 + 100 * i, is_traced ? 1 : 500,
							   i % 2, thread, 0, stack, &values });
	}
	field_values_deinit(&values);
}

enum seed {
	SEED_BINARY,
	SEED_MACHINE,
	SEED_FIELDS,
	SEED_WAITS,
	SEED_SCHEDULER,
};

/* In the form that tests/fuzz/chunks_fuzz.c takes. */
static void unwrap(const struct buffer *file, struct buffer *out)
{
	struct chunk_header header;
	for (size_t at = FILE_HEADER_SIZE;
	     at < file->len && layout_decode_chunk_header(file->data + at, &header);
	     at += CHUNK_HEADER_SIZE + header.stored_size) {
		buffer_put_u8(out, (uint8_t)header.type);
		buffer_put_uint(out, header.first_id, 2);
		buffer_put_uint(out, header.count, 2);
		buffer_put_uint(out, header.decoded_size, 2);
		ZSTD_decompress(buffer_extend(out, header.decoded_size), header.decoded_size,
				file->data + at + CHUNK_HEADER_SIZE, header.stored_size);
	}
}

static void put_record(struct buffer *out, uint32_t type, uint16_t misc, const void *body,
		       size_t size, const char *text)
{
	const size_t text_size = text ? (strlen(text) + 8) / 8 * 8 : 0;
	buffer_put(out, &(struct perf_event_header){ type, misc, (uint16_t)(8 + size + text_size) },
		   8);
	buffer_put(out, body, size);
	strncpy((char *)buffer_extend(out, text_size), text ?: "", text_size);
}

#define PUT_RECORD(out, type, misc, text, ...)                   \
	put_record(out, type, misc, (uint64_t[]){ __VA_ARGS__ }, \
		   sizeof((uint64_t[]){ __VA_ARGS__ }), text)

static void put_perf_records(struct buffer *out)
{
	const uint64_t task = UINT64_C(7) << 32 | 7, child = UINT64_C(7) << 32 | 8;
	PUT_RECORD(out, PERF_TOOL_FEATURE, 0, "x86_64", 6);
	PUT_RECORD(out, PERF_TOOL_BUILD_ID, 2, "/no/such/binary", 1, 2, 3, 4);
	PUT_RECORD(out, PERF_RECORD_MMAP, 1, "[kernel.kallsyms]_text", 0, KERNEL, 4096, KERNEL);
	PUT_RECORD(out, PERF_RECORD_MMAP, 1, "/xfs.ko", 0, KERNEL + 8192, 4096, 0);
	PUT_RECORD(out, PERF_RECORD_KSYMBOL, 0, "bpf_prog", KERNEL + 4096, UINT64_C(1) << 32 | 64);
	PUT_RECORD(out, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, "comm", task);
	PUT_RECORD(out, PERF_RECORD_MMAP2, 2, "/no/such/binary", task, LOADED, 4096, 0, 1, 2, 3, 5);
	PUT_RECORD(out, PERF_RECORD_MMAP, 2, "//anon", task, 2 * LOADED, 4096, 0);
	PUT_RECORD(out, PERF_RECORD_FORK, 0, NULL, child, child, 2);
	PUT_RECORD(out, PERF_RECORD_SAMPLE, 1, NULL, KERNEL, task, 5, 6, PERF_CONTEXT_KERNEL,
		   KERNEL, KERNEL + 4100, PERF_CONTEXT_USER, LOADED, 2 * LOADED + 8, 0, 0);
	PUT_RECORD(out, PERF_TOOL_FINISHED_ROUND, 0, NULL, 0);
	PUT_RECORD(out, PERF_RECORD_SAMPLE, 2, NULL, LOADED, task, 4, 0, 2, 0x7000, 0x7000, LOADED,
		   16, 0x7010, LOADED + 8, 16);
	PUT_RECORD(out, PERF_RECORD_LOST, 0, NULL, 1, 3);
	PUT_RECORD(out, PERF_RECORD_EXIT, 0, NULL, child, child, 9);
}

static void save_perf_files(const char *folder)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.sample_regs_user = 0x1c0,
	};
	AUTO_BUFFER struct buffer records = { 0 };
	AUTO_BUFFER struct buffer file = { 0 };
	put_perf_records(&records);
	uint8_t packed[2048];
	buffer_put(&file, "PERFILE2\x10\0\0\0\0\0\0", 16);
	put_record(&file, PERF_TOOL_ATTR, 0, &attr, sizeof(attr), NULL);
	put_record(&file, PERF_TOOL_COMPRESSED, 0, packed,
		   ZSTD_compress(packed, sizeof(packed), records.data, records.len, 1), NULL);
	save(folder, "file/perf_pipe", &file);

	const uint64_t entry = sizeof(attr) + 16, end = 104 + entry + records.len;
	const uint64_t header[12] = {
		104, entry, 104, entry, 104 + entry, records.len, 0, 0, 1 << 3
	};
	file.len = 8;
	buffer_put(&file, header, sizeof(header));
	buffer_put(&file, &attr, sizeof(attr));
	buffer_put(&file, (uint64_t[]){ 8, 8 }, 16);
	buffer_put(&file, records.data, records.len);
	buffer_put(&file, (uint64_t[]){ end + 16, 8 }, 16);
	buffer_put(&file, "\4\0\0\0box", 8);
	save(folder, "file/perf_file", &file);

	file.len = 0;
	buffer_put(&file, "\6\1\x27\x30\0\0\0\0\0\0\0\xc0\1\0\0\0\0\0\0\0", 20);
	PUT_RECORD(&file, PERF_RECORD_SAMPLE, 2, NULL, 1, 2, 3, 1, 4, 2, 5, 6, 7, 8, 9, 8);
	save(folder, "text/perf_record", &file);
}

static void save_recording(const char *folder, const char *name, enum seed kind, const char *binary,
			   enum arch arch, uint64_t step_ns)
{
	AUTO_FREE char *whole = xasprintf("file/%s", name);
	AUTO_FREE char *chunks = xasprintf("chunks/%s", name);
	AUTO_CLOSE int fd = create(folder, whole);
	struct writer *writer = writer_create(fd, WRITER_FAST);
	if (kind == SEED_BINARY)
		put_recording(writer, binary);
	else if (kind == SEED_MACHINE)
		put_machine(writer, arch, step_ns);
	else if (kind == SEED_FIELDS)
		fielded_put_recording(writer);
	else
		put_waits(writer, kind == SEED_SCHEDULER);
	check(writer_finish(writer));
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO_BUFFER struct buffer seed = { 0 };
	vec_resize(&file, writer_bytes_written(writer));
	writer_destroy(writer);
	if (!file_read_at(fd, 0, file.data, file.len))
		check(error_format("cannot read %s/%s", folder, whole));
	unwrap(&file, &seed);
	save(folder, chunks, &seed);
}

/* A function of 32 bytes after its CFI, and a trampoline of CPython's. */
static void save_jitdump(const char *folder)
{
	static const char cfi[48] = "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
				    "\x14\0\0\0\x1c\0\0\0\xc0\xff\xff\xff\x20\0\0\0\0\x41\x0e\x10";
	const uint64_t header[] = { UINT64_C(1) << 32 | 0x4a695444, 40, 0, 1, 0 };
	const uint64_t unwinding[] = { UINT64_C(88) << 32 | 4, 2, sizeof(cfi), 0, sizeof(cfi) };
	const uint64_t load[] = { UINT64_C(96) << 32, 2, 0, 16, 16, 32, 0, 'f', 0, 0, 0, 0 };
	AUTO_BUFFER struct buffer seed = { 0 };
	buffer_put_u8(&seed, 5);
	buffer_put(&seed, header, sizeof(header));
	buffer_put(&seed, unwinding, sizeof(unwinding));
	buffer_put(&seed, cfi, sizeof(cfi));
	buffer_put(&seed, load, sizeof(load));
	buffer_put_text(&seed, "\n1000 b py::g\n");
	while (seed.len % ARCH_COUNT != (1 + ARCH_X86_64) % ARCH_COUNT) /* the size picks it */
		buffer_put_u8(&seed, '\n');
	save(folder, "text/jitdump", &seed);
}

static void save_memory(const char *folder, const char *name, unsigned number,
			const struct small_jvm *image)
{
	AUTO_FREE char *path = xasprintf("runtime/%s-%u", name, number);
	save(folder, path, &(struct buffer){ (uint8_t *)image->memory, sizeof(image->memory), 0 });
}

/* A compiled frame under an interpreted one. See runtime_fuzz.c. */
static void save_java(const char *folder, enum arch arch)
{
	static struct small_jvm image;
	const uint64_t method = small_jvm_put_method(&image, 0, "a/B", "c"),
		       fp = SMALL_STACK + 0x100;
	small_jvm_put_method(&image, 1, "d", "e");
	small_jvm_put_code(&image, 1, arch, 2);
	const uint64_t code = small_jvm_put_code(&image, 0, arch, 1);
	const uint64_t words[][2] = { { SMALL_STACK + 32, fp },
				      { SMALL_STACK + 40, SMALL_INTERPRETER + 8 },
				      { fp - 72, small_jvm_bytecode(0) },
				      { fp - 64, small_jvm_bytecode(0) },
				      { fp - 24, method },
				      { fp - 8, fp + 16 },
				      { fp, fp + 32 },
				      { fp + 8, SMALL_CALL_STUB } };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		small_jvm_put(&image, words[i][0], words[i][1]);
	const uint16_t pcs[] = { code + 12, code + 8, SMALL_INTERPRETER + 4,
				 code + small_code_of(arch)->after_call };
	image.memory[1] = arch == ARCH_ARM64;
	for (size_t i = 0; i < ARRAY_SIZE(pcs); i++)
		memcpy(image.memory + 2 + 18 * i,
		       (uint16_t[]){ pcs[i], SMALL_STACK, fp, 0, 0, 0, 0, i == 3, 0x1f }, 18);
	save_memory(folder, "java", arch, &image);
}

/* A thread's state, with a frame, its marker, and a code object whose strings are all one. */
static void save_python(const char *folder, uint8_t minor)
{
	enum {
		BASE = 1 << 16,
		STATE = 0x100,
		C_FRAME = SMALL_STACK + 0x100,
		FRAME = 0x300,
		CODE = 0x400,
		TYPE = 0x500,
		TEXT = 0x600
	};
	const struct python_layout *layout = python_layout_find(minor);
	const bool has_entry = layout->runs == PYTHON_RUNS_TO_ENTRY_FRAME;
	struct small_jvm image = { { 1, (uint8_t)(minor - 9) } };
	const uint64_t words[][2] = {
		{ STATE + 16, BASE },
		{ STATE + layout->thread_id, BASE },
		{ STATE + layout->thread_frame,
		  layout->has_c_frames ? C_FRAME - 32 : BASE + FRAME },
		{ C_FRAME - 32 + layout->c_frame_current, BASE + FRAME },
		{ C_FRAME + layout->frame_flag, PYTHON_OWNED_BY_EVALUATOR },
		{ FRAME + layout->frame_flag, layout->runs == PYTHON_RUNS_TO_FLAG },
		{ FRAME + layout->frame_code, BASE + CODE },
		{ FRAME + layout->frame_previous, has_entry ? C_FRAME : 0 },
		{ CODE + 8, BASE + TYPE },
		{ CODE + layout->code_name, BASE + TEXT },
		{ CODE + layout->code_file, BASE + TEXT },
		{ CODE + layout->code_lines, BASE + TEXT },
		{ TYPE + 32, layout->code_instructions ?: 176 },
		{ TYPE + 40, layout->code_instructions ? 2 : 0 },
		{ TEXT + 16, 8 },
		{ TEXT + 32, 0x0102f00302e80264 },
		{ SMALL_SIZE - 16, BASE + FRAME },
		{ SMALL_SIZE - 8, BASE + STATE },
	};
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		small_jvm_put(&image, words[i][0], words[i][1]);
	save_memory(folder, "python", minor, &image);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	save_recording(argv[1], "krec", SEED_BINARY, argv[2], ARCH_X86_64, 1);
	save_recording(argv[1], "arm64_machine", SEED_MACHINE, NULL, ARCH_ARM64, 1000000);
	save_recording(argv[1], "fields", SEED_FIELDS, NULL, ARCH_X86_64, 0);
	save_recording(argv[1], "waits", SEED_WAITS, NULL, ARCH_X86_64, 0);
	save_recording(argv[1], "scheduler", SEED_SCHEDULER, NULL, ARCH_X86_64, 0);
	/* Mutations seldom make numbers whose sums overflow. */
	save_recording(argv[1], "ancient_machine", SEED_MACHINE, NULL, ARCH_X86_64,
		       UINT64_C(1) << 60);
	save_perf_files(argv[1]);

	save_jitdump(argv[1]);
	save_java(argv[1], ARCH_X86_64);
	save_java(argv[1], ARCH_ARM64);
	for (uint8_t minor = 9; python_layout_find(minor); minor++)
		save_python(argv[1], minor);
	return 0;
}
