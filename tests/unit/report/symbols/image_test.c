#include "report/symbols/catalog.h"
#include "report/symbols/sources.h"
#include "tests/unit/binaries.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *name_at(struct image *image, uint64_t addr, uint64_t time_ns)
{
	struct image_function function;
	return image_find_function(image, addr, time_ns, &function) ? function.name : "none";
}

static struct image *add(struct catalog *catalog, struct object_info info)
{
	return catalog_add(catalog, 0, &info, NULL);
}

TEST(jit_code_has_the_name_that_it_had_at_the_time)
{
	struct catalog *catalog = catalog_create(&(struct catalog_options){ 0 });
	struct image *jit = add(catalog, (struct object_info){ .kind = OBJECT_JIT });
	const struct jit_symbol symbols[] = {
		{ 100, 50, 10, false, .name = "first", NULL },
		{ 120, 50, 20, false, .name = "second", NULL },
		{ 500, 10, 30, true, .name = "stale", NULL },
		{ 500, 10, 30, true, .name = "rough", NULL },
		{ 505, 10, 40, true, .name = "rougher", NULL },
	};
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		image_add_jit_symbol(jit, &symbols[i]);
	ck_assert_str_eq(name_at(jit, 130, 9), "none");
	ck_assert_str_eq(name_at(jit, 130, 19), "first");
	ck_assert_str_eq(name_at(jit, 130, 20), "second");
	ck_assert_str_eq(name_at(jit, 170, 20), "none");
	ck_assert_str_eq(name_at(jit, 506, 0), "rough");
	ck_assert_str_eq(name_at(jit, 506, 40), "rougher");
	ck_assert(image_depends_on_time(jit, 506));
	ck_assert(!image_depends_on_time(jit, 500));
	catalog_destroy(catalog);
}

TEST(code_is_pieced_together_whole_or_not_at_all)
{
	struct catalog *catalog = catalog_create(&(struct catalog_options){ 0 });
	struct image *image = add(catalog, (struct object_info){ .kind = OBJECT_BPF });
	image_add_code(image, 104, "efgh", 4);
	image_add_code(image, 100, "abcdXX", 6);
	image_add_code(image, UINT64_MAX - 1, "wraps", 5);
	AUTO_BUFFER struct buffer out = { 0 };
	struct image_function function = { 101, 7, "", NO_ID };
	ck_assert_int_eq(image_read_code(image, &function, &out), CODE_RECORDED);
	function.size++;
	ck_assert_int_eq(image_read_code(image, &function, &out), CODE_MISSING);
	ck_assert_str_eq(buffer_text(&out), "bcdefgh");
	catalog_destroy(catalog);
}

TEST(a_target_is_in_the_module_that_was_loaded_at_the_time)
{
	struct catalog *catalog = catalog_create(&(struct catalog_options){ 0 });
	add(catalog, (struct object_info){ .kind = OBJECT_KERNEL });
	for (uint64_t load = 1; load <= 2; load++) {
		struct image *module = add(catalog, (struct object_info){ .kind = OBJECT_MODULE,
									  .runtime_addr = 0x1000,
									  .size = 0x100,
									  .loaded_ns = load * 10 });
		image_add_symbol(module, &(struct symbol){ 0x1000, 0x10, .name = "work" });
	}
	uint32_t owner;
	ck_assert(!catalog_find_target(catalog, 0, 0x1000, 5, &owner));
	ck_assert(catalog_find_target(catalog, 0, 0x1000, 15, &owner) && owner == 1);
	ck_assert(catalog_find_target(catalog, 0, 0x1000, 25, &owner) && owner == 2);
	catalog_destroy(catalog);
}

TEST(a_binary_that_was_not_captured_is_named_by_a_local_file_of_its_build_alone)
{
	struct binary *libc = binaries_open(binaries_libc_path());
	struct object_info whole = { 0 };
	binary_describe(libc, &whole);
	Dl_info place;
	ck_assert(dladdr(dlsym(RTLD_DEFAULT, "getppid"), &place));
	uint64_t offset;
	ck_assert(segments_to_offset(whole.segments, whole.segment_count,
				     (uintptr_t)place.dli_saddr - (uintptr_t)place.dli_fbase,
				     &offset));

	struct catalog *catalog =
		catalog_create(&(struct catalog_options){ .no_debuginfod = true });
	struct object_info info = { OBJECT_BINARY, whole.arch, binaries_libc_path(),
				    .id = whole.id };
	struct image *image = add(catalog, info);
	ck_assert(strstr(name_at(image, image_offset_to_addr(image, offset), 0), "getppid"));
	ck_assert(image_unwind_table(image));
	info.id.bytes[5] ^= 1;
	ck_assert_str_eq(name_at(add(catalog, info), offset, 0), "none");
	size_t count;
	const struct catalog_warning *warnings = catalog_warnings(catalog, &count);
	ck_assert(count == 1 && warnings[0].image == 1 && strstr(warnings[0].cause, "not used"));
	catalog_destroy(catalog);
	binary_destroy(libc);
}

static void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");
	ck_assert(file && fputs(text, file) >= 0 && !fclose(file));
}

TEST(a_recording_cannot_choose_which_local_file_is_shown_as_source)
{
	char folder[] = "/tmp/krep-sources-XXXXXX";
	ck_assert(mkdtemp(folder) && !chdir(folder) && !mkdir("tree", 0700));
	write_file("private.c", "private");
	write_file("tree/key", "key");
	write_file("tree/main.c", "one\r\n\nthree");
	ck_assert(!mkfifo("tree/fifo.c", 0600));
	const char *tree = "tree";
	struct catalog *catalog = catalog_create(
		&(struct catalog_options){ .source_dirs = &tree, .source_dir_count = 1 });
	struct image *image = add(catalog, (struct object_info){ .kind = OBJECT_BINARY });
	AUTO_FREE char *absolute = xasprintf("%s/private.c", folder);
	const char *refused[] = { absolute, "private.c",    "../private.c", "a/../../private.c",
				  "key",    "/include/key", "fifo.c" };
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		const struct source_line *chain;
		image_add_lines(image, i, 1, &(struct source_line){ "", refused[i], 1 }, 1);
		ck_assert_uint_eq(image_find_lines(image, i, &chain), 1);
		ck_assert_msg(!catalog_source(catalog, 0, chain->file, 1), "%s", refused[i]);
	}
	ck_assert_str_eq(catalog_source(catalog, 0, "/build/src/main.c", 1), "one");
	ck_assert_str_eq(catalog_source(catalog, 0, "/build/src/main.c", 3), "three");
	ck_assert(!catalog_source(catalog, 0, "/build/src/main.c", 4));
	catalog_add_source(catalog, "key", 7, "packed");
	ck_assert_str_eq(catalog_source(catalog, 0, "key", 7), "packed");
	catalog_destroy(catalog);
	const char *made[] = {
		"private.c", "tree/key", "tree/main.c", "tree/fifo.c", "tree", folder
	};
	for (size_t i = 0; i < ARRAY_SIZE(made); i++)
		ck_assert(!remove(made[i]));
}

TEST(tidying_a_path_keeps_where_it_leads)
{
	const char *pairs[][2] = { { "./a//b/./c.c", "a/b/c.c" },
				   { "/a/b/../../c.c", "/c.c" },
				   { "a/../../b/../c.c", "../c.c" },
				   { "", "" } };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		AUTO_FREE char *path = xstrdup(pairs[i][0]);
		sources_tidy_path(path);
		ck_assert_str_eq(path, pairs[i][1]);
	}
}

TEST(a_functions_relatives_are_its_namesakes_and_cold_parts_even_if_added_later)
{
	struct catalog *catalog = catalog_create(&(struct catalog_options){ 0 });
	struct image *image = add(catalog, (struct object_info){ .kind = OBJECT_KERNEL });
	const char *const names[] = { "get.cold.1", "get_all", "get", "put.cold", "get" };
	const size_t relatives[] = { 1, 1, 2, 2, 3 };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		image_add_symbol(image, &(struct symbol){ 16 * (i + 1), 16, names[i] });
		size_t count = 0;
		for (const struct symbol *symbol = NULL;
		     (symbol = image_next_relative(image, "get.cold", symbol)); count++)
			ck_assert_uint_eq(symbol->start, 16 + 32 * count);
		ck_assert_uint_eq(count, relatives[i]);
	}
	catalog_destroy(catalog);
}
