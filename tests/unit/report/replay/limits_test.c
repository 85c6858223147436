/* Small valid files that ask for a great deal. */
#include "format/reader.h"
#include "libcommon/base/file.h"
#include "libcommon/elf/binary.h"
#include "report/annotate/annotation.h"
#include "report/model/names.h"
#include "tests/unit/report/replay/replays.h"
#include "tests/unit/unit.h"

/* NULL if it is refused. */
static struct replay *finish(struct made_up *recording)
{
	made_up_finish(recording);
	struct replay *replay = replay_of(recording->bytes.data, recording->bytes.len);
	buffer_deinit(&recording->bytes);
	return replay;
}

static void put_deep_sample(struct writer *writer, uint64_t time_ns, uint64_t step)
{
	static struct raw_frame frames[STACK_MAX_DEPTH];
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = (struct raw_frame){ 8 + i * step, 0, i > 0 };
	writer_put_sample(
		writer, &(struct record_sample){
				time_ns, .stack = writer_intern_stack(writer, END_COMPLETE, frames,
								      ARRAY_SIZE(frames)) });
}

TEST(a_jit_address_with_thousands_of_tenants_in_deep_stacks_is_searched_once_for_each)
{
	struct made_up recording = with_one_thread(OBJECT_JIT);
	for (uint64_t i = 0; i < 4096; i++)
		writer_put_jit_symbol(recording.writer, 0,
				      &(struct jit_symbol){ 0, 64, i ? 1000 : 0, false,
							    .name = i ? "new" : "old" });
	for (uint64_t time_ns = 1; time_ns <= 2000; time_ns++)
		put_deep_sample(recording.writer, time_ns, 0);
	struct replay *replay = finish(&recording);
	const struct profile *profile = replay_profile(replay);
	ck_assert_str_eq(name_at(profile, profile->samples.stack[998]), "old");
	ck_assert_str_eq(name_at(profile, profile->samples.stack[999]), "new");
	replay_destroy(replay);
}

TEST(names_that_explode_when_demangled_are_refused)
{
	AUTO_BUFFER struct buffer name = { 0 };
	buffer_put_text(&name, "_Z1fI1AIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRS"; *digit; digit++)
		buffer_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
	buffer_put_text(&name, "Evv");
	struct made_up recording = with_one_thread(OBJECT_BINARY);
	for (uint64_t i = 0; i < 3000; i++) {
		writer_put_symbol(recording.writer, 0,
				  &(struct symbol){ 16 * i, 16, buffer_text(&name) });
		put_sample(recording.writer, i, END_COMPLETE, 16 * i, 1);
	}
	ck_assert_ptr_null(finish(&recording));
}

TEST(thousands_of_events_with_many_samples_each_are_refused)
{
	struct made_up recording = with_one_thread(OBJECT_BINARY);
	for (uint32_t event = 1; event < LIMIT_EVENTS; event++) {
		AUTO_FREE char *name = xasprintf("e%u", event);
		writer_put_event(recording.writer, &(struct record_event){ name });
	}
	for (uint32_t i = 0; i < 100 * LIMIT_EVENTS; i++)
		writer_put_sample(recording.writer,
				  &(struct record_sample){ i, .event = i % LIMIT_EVENTS });
	ck_assert_ptr_null(finish(&recording));
}

TEST(inlined_frames_that_would_fill_the_memory_are_left_out_with_a_note)
{
	static char name[1000];
	memset(name, 'g', sizeof(name) - 1);
	struct source_line chain[LIMIT_INLINE_DEPTH];
	for (size_t i = 0; i < ARRAY_SIZE(chain); i++)
		chain[i] = (struct source_line){ name, "a.c", i + 1 };
	struct made_up recording = with_one_thread(OBJECT_BINARY);
	writer_put_lines(recording.writer, 0,
			 &(struct record_lines){ 0, 64, chain, ARRAY_SIZE(chain) });
	put_deep_sample(recording.writer, 1, 0);
	struct replay *replay = finish(&recording);
	replay_add_lines(replay);
	const struct profile *profile = replay_profile(replay);
	ck_assert_uint_eq(frame_levels(profile, 0), 1);
	ck_assert_uint_eq(frame_line(profile, 0, 0)->line, LIMIT_INLINE_DEPTH);
	ck_assert(strstr(profile_text(profile, profile->inputs.data[0].notes.data[0].cause),
			 "inlined"));
	replay_destroy(replay);
}

TEST(a_very_long_name_is_cut_in_the_operands_that_repeat_it)
{
	static char name[LIMIT_NAME];
	memset(name, 'g', sizeof(name) - 1);
	struct made_up recording = with_one_thread(OBJECT_BINARY);
	writer_put_symbol(recording.writer, 0, &(struct symbol){ 0, 5, "f" });
	writer_put_symbol(recording.writer, 0, &(struct symbol){ 5, 1, name });
	writer_put_code(recording.writer, 0, ARCH_X86_64, 0, (const uint8_t *)"\xe8\0\0\0", 5);
	put_sample(recording.writer, 1, END_COMPLETE, 0, 1);
	struct replay *replay = finish(&recording);
	struct selection *selection =
		selection_create(replay_profile(replay), &(struct filter){ 0 });
	const struct subject subject = subject_of_function(selection->profile, 0);
	struct annotation *annotation;
	assert_ok(annotation_create(selection, replay_catalog(replay), &subject,
				    &(struct annotation_options){ 0 }, &annotation));
	ck_assert(strstr(annotation->lines.data[0].text, "ggg..."));
	ck_assert_uint_lt(strlen(annotation->lines.data[0].text), 600);
	annotation_destroy(annotation);
	selection_destroy(selection);
	replay_destroy(replay);
}

TEST(one_local_file_serves_only_so_many_objects)
{
	struct binary *binary;
	struct object_info info = { .kind = OBJECT_BINARY, .path = "/proc/self/exe" };
	assert_ok(binary_open(file_open_regular(info.path), &binary));
	binary_describe(binary, &info);
	struct catalog *catalog =
		catalog_create(&(struct catalog_options){ .no_debuginfod = true });
	size_t served = 0, warnings;
	for (int i = 0; i < 70; i++) {
		struct image *image = catalog_add(catalog, 0, &info, NULL);
		struct image_function function;
		image_find_function(image, 0, 0, &function);
		served += image_symbols(image)->symbols.len > 0;
	}
	ck_assert_uint_eq(served, 64);
	ck_assert(strstr(catalog_warnings(catalog, &warnings)->cause, "only 64"));
	catalog_destroy(catalog);
	binary_destroy(binary);
}

/* The file as version 1's writer made it, which never padded. */
static struct buffer as_version_1(const struct buffer *file)
{
	struct buffer old = { 0 };
	layout_encode_file_header(1, buffer_extend(&old, FILE_HEADER_SIZE));
	struct chunk_header header;
	for (uint32_t at = FILE_HEADER_SIZE, sequence = 0; at < file->len;
	     at += CHUNK_HEADER_SIZE + header.stored_size) {
		ck_assert(layout_decode_chunk_header(file->data + at, &header));
		if (header.type == CHUNK_COUNTS && !header.count)
			continue;
		header.sequence = sequence++;
		layout_encode_chunk_header(&header, buffer_extend(&old, CHUNK_HEADER_SIZE));
		buffer_put(&old, file->data + at + CHUNK_HEADER_SIZE, header.stored_size);
	}
	return old;
}

static void put_raw_sample(struct writer *writer, uint32_t maps, uint64_t ip, size_t stack_size)
{
	static const uint8_t stack[LIMIT_STACK_BYTES];
	const uint64_t regs[] = { 0x1000, ip };
	writer_put_raw_sample(writer, &(struct record_raw_sample){ .sample.time_ns = maps,
								   .maps = maps,
								   .stack_addr = regs[0],
								   .user = { ARCH_X86_64, 0x180,
									     (const uint8_t *)regs,
									     stack, stack_size } });
}

TEST(version_1_files_with_a_whole_set_for_each_new_mapping_open)
{
	enum {
		SETS = 1000,
		STEP = 20
	};
	static struct mapping mappings[SETS * STEP];
	for (uint64_t i = 0; i < ARRAY_SIZE(mappings); i++)
		mappings[i] =
			(struct mapping){ 0x10000 + 0x1000 * i, 0x11000 + 0x1000 * i, 0x100, 0 };
	for (int is_raw = 0; is_raw < 2; is_raw++) {
		struct made_up recording = with_one_thread(OBJECT_BINARY);
		writer_put_symbol(recording.writer, 0, &(struct symbol){ 0x100, 16, "f" });
		for (uint32_t set = 0; set < 2 * SETS; set++) {
			const size_t count = (set / 2 + 1) * STEP;
			writer_put_maps(recording.writer,
					&(struct record_maps){ 0, set, mappings, count });
			if (is_raw)
				put_raw_sample(recording.writer, set, mappings[count - 1].start, 0);
			else
				put_sample(recording.writer, set, END_COMPLETE, 0x100, 1);
		}
		made_up_finish(&recording);
		AUTO_BUFFER struct buffer old = as_version_1(&recording.bytes);
		/* Else the reader's limit would not be at stake. */
		ck_assert_uint_lt(old.len, recording.bytes.len);
		buffer_deinit(&recording.bytes);
		struct replay *replay = replay_of(old.data, old.len);
		ck_assert_ptr_nonnull(replay);
		const struct profile *profile = replay_profile(replay);
		ck_assert_uint_eq(profile->samples.len, 2 * SETS);
		for (size_t i = 0; i < profile->samples.len; i++)
			ck_assert_str_eq(name_at(profile, profile->samples.stack[i]), "f");
		replay_destroy(replay);
	}
}

static bool opens(const uint8_t *bytes, size_t size)
{
	const struct byte_store store = byte_store_from_memory(bytes, size);
	AUTO_READER struct reader *reader = NULL;
	return !error_discard(
		reader_open(&store, &reader)
			?: reader_read(reader, &(struct reader_visitor){ 0 }, NULL, NULL));
}

TEST(records_that_compress_to_nothing_are_padded_so_that_every_prefix_opens)
{
	struct made_up recording = with_one_thread(OBJECT_BINARY);
	for (int i = 0; i < 200000; i++)
		writer_put_object(recording.writer, &(struct object_info){ OBJECT_BINARY });
	writer_put_maps(recording.writer, &(struct record_maps){ 0 });
	for (int i = 0; i < 1000; i++)
		put_raw_sample(recording.writer, 0, 0, LIMIT_STACK_BYTES);
	const uint64_t bound = writer_bytes_pending(recording.writer);
	made_up_finish(&recording);
	AUTO_BUFFER struct buffer file = recording.bytes;
	ck_assert_uint_le(file.len, bound);
	for (size_t tenths = 1; tenths <= 10; tenths++)
		ck_assert(opens(file.data, file.len * tenths / 10));
	AUTO_BUFFER struct buffer unpadded = as_version_1(&file);
	ck_assert(!opens(unpadded.data, unpadded.len));
}
