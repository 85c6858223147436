#include "report/pack/pack.h"
#include "report/replay/replay.h"
#include "tests/unit/format/made_up.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

struct layout {
	enum arch arch;
	uint64_t kernel;
	uint64_t module;
	uint64_t heap;
};

static void put_relative(struct buffer *code, uint64_t start, const char *opcode, uint64_t target)
{
	buffer_put_text(code, opcode);
	buffer_put_uint(code, target - (start + code->len + 4), 4);
}

static void put_x86_code(struct buffer *code, uint64_t start, const struct layout *layout)
{
	put_relative(code, start, "\xe8", layout->kernel + 0x100);	    /* call */
	put_relative(code, start, "\xe8", layout->module);		    /* call */
	put_relative(code, start, "\x65\x48\x8b\x05", 0x1fb40);		    /* per-CPU */
	put_relative(code, start, "\x48\x8b\x05", layout->kernel + 0x9000); /* unnamed data */
	put_relative(code, start, "\xe9", layout->heap | 0xffffffffe0000000);
	buffer_put_text(code, "\x48\xc7\xc7");
	buffer_put_uint(code, layout->kernel + 0x100, 4);
	buffer_put_text(code, "\x48\xc7\xc6");
	buffer_put_uint(code, layout->module + 0x5008, 4);
	buffer_put_text(code, "\x48\xb8");
	buffer_put_uint(code, layout->heap, 8);
}

static void put_function(struct writer *writer, uint32_t object, uint64_t start,
			 const struct layout *layout)
{
	AUTO_BUFFER struct buffer code = { 0 };
	if (layout->arch == ARCH_X86_64)
		put_x86_code(&code, start, layout);
	else
		buffer_put_uint(&code,
				0x94000000 | ((layout->kernel + 0x100 - start) / 4 & 0x3ffffff), 4);
	writer_put_symbol(writer, object, &(struct symbol){ start, code.len, "hot" });
	writer_put_code(writer, object, layout->arch, start, code.data, code.len);
	writer_put_poke(writer, object,
			&(struct text_poke){ 1, start, code.data, code.data,
					     layout->arch == ARCH_X86_64 ? 5 : 4 });
	const struct raw_frame frames[] = { { start, object }, { layout->heap, 2, true } };
	writer_put_sample(writer,
			  &(struct record_sample){
				  .stack = writer_intern_stack(writer, END_NO_USER, frames, 2) });
}

static struct buffer packed_for(const struct layout *layout, unsigned redactions)
{
	struct made_up recording = made_up_start();
	struct writer *writer = recording.writer;
	AUTO_FREE char *event = xasprintf("mem:0x%llx", (unsigned long long)layout->kernel);
	const struct module_section sections[] = { { ".text", layout->module },
						   { ".bss", layout->heap } };
	writer_put_event(writer, &(struct record_event){ event });
	writer_put_fact(writer, "command_line", event);
	writer_put_note(writer, &(struct record_note){ "event", NO_ID, event, event });
	writer_put_object(writer,
			  &(struct object_info){ OBJECT_KERNEL, layout->arch,
						 .runtime_addr = layout->kernel, .size = 4096 });
	writer_put_object(writer,
			  &(struct object_info){ OBJECT_MODULE, layout->arch, "m",
						 .runtime_addr = layout->module, .size = 4096,
						 .sections = sections, .section_count = 2 });
	writer_put_object(writer, &(struct object_info){ OBJECT_UNKNOWN_KERNEL });
	writer_put_process(writer, &(struct record_process){ 1 });
	writer_put_thread(writer, &(struct record_thread){ .tid = 1 });
	writer_put_symbol(writer, 0, &(struct symbol){ layout->kernel + 0x100, 16, "callee" });
	put_function(writer, 0, layout->kernel, layout);
	put_function(writer, 1, layout->module, layout);
	made_up_finish(&recording);

	struct replay *replay = replay_create(&(struct replay_options){ 0 });
	assert_ok(replay_add_memory(replay, "test", recording.bytes.data, recording.bytes.len));
	struct selection *selection =
		selection_create(replay_profile(replay), &(struct filter){ 0 });
	AUTO_BYTE_STORE struct byte_store packed = { .fd = memfd_create("packed", 0) };
	struct pack_result result;
	assert_ok(pack_write(selection, replay_catalog(replay),
			     &(struct pack_options){ redactions }, packed.fd, &result));
	ck_assert_uint_eq(result.unclean_functions, 0);
	selection_destroy(selection);
	replay_destroy(replay);
	packed.size = (uint64_t)lseek(packed.fd, 0, SEEK_END);
	vec_resize(&recording.bytes, packed.size);
	ck_assert(byte_store_read(&packed, 0, recording.bytes.data, packed.size));
	return recording.bytes;
}

static bool pack_alike(const struct layout *boots, unsigned redactions)
{
	AUTO_BUFFER struct buffer one = packed_for(&boots[0], redactions);
	AUTO_BUFFER struct buffer two = packed_for(&boots[1], redactions);
	return one.len == two.len && memcmp(one.data, two.data, one.len) == 0;
}

TEST(two_x86_boots_give_the_same_bytes_once_kaslr_is_redacted)
{
	const struct layout boots[] = {
		{ ARCH_X86_64, 0xffffffff9a200000, 0xffffffffc0412000, 0xffff9a4001234560 },
		{ ARCH_X86_64, 0xffffffffb3e00000, 0xffffffffc0777000, 0xffff8e1c07654320 },
	};
	ck_assert(pack_alike(boots, REDACT_KASLR));
	ck_assert(!pack_alike(boots, REDACT_ALL & ~REDACT_KASLR));
}

TEST(two_arm64_boots_give_the_same_bytes_once_kaslr_is_redacted)
{
	const struct layout boots[] = {
		{ ARCH_ARM64, 0xffffb7a2d5e10000, 0xffffb7a2d2345000, 0xffff3a4001234560 },
		{ ARCH_ARM64, 0xffffc1002a410000, 0xffffc10028999000, 0xffff1e1c07654320 },
	};
	ck_assert(pack_alike(boots, REDACT_KASLR));
	ck_assert(!pack_alike(boots, 0));
}
