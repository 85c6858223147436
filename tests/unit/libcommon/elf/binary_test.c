#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "libcommon/elf/decompress.h"
#include "libcommon/elf/sections.h"
#include "libcommon/unwind/table.h"
#include "tests/unit/binaries.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <lzma.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

static struct symtab symbols_of(const char *path)
{
	struct binary *binary = binaries_open(path);
	struct symtab symtab = { 0 };
	assert_ok(binary_read_symbols(binary, &symtab));
	symtab_freeze(&symtab);
	binary_destroy(binary);
	return symtab;
}

static void expect_objdumps_plt(const char *objdump, const char *path)
{
	struct symtab symtab = symbols_of(path);
	AUTO_FREE char *command = xasprintf("%s -d -j .plt -j .plt.got %s", objdump, path);
	FILE *listing = popen(command, "r");
	size_t compared = 0;
	for (char line[512], name[256]; fgets(line, sizeof(line), listing);) {
		char *rest;
		const uint64_t addr = strtoull(line, &rest, 16);
		if (sscanf(rest, " <%255[^>]", name) != 1 || !text_ends_with(name, "@plt"))
			continue;
		const struct symbol *symbol = symtab_find(&symtab, addr);
		ck_assert_msg(symbol ? symbol->start == addr : name[0] == '*', "%s", line);
		if (name[0] != '*') /* objdump does not name ifuncs */
			ck_assert_str_eq(symbol->name, name);
		compared++;
	}
	ck_assert(pclose(listing) == 0 && compared > 10);
	symtab_deinit(&symtab);
}

TEST(plt_entries_have_the_names_that_objdump_gives)
{
	expect_objdumps_plt("objdump", binaries_libc_path());
	expect_objdumps_plt("objdump", "/bin/ls");
#ifdef __x86_64__
	expect_objdumps_plt("objdump", "/usr/lib32/libc.so.6");
	expect_objdumps_plt("aarch64-linux-gnu-objdump", "/usr/aarch64-linux-gnu/lib/libc.so.6");
#endif
}

static const struct symbol *find_named(const struct symtab *symtab, const char *name)
{
	vec_for_each(symbol, &symtab->symbols)
		if (strcmp(symbol->name, name) == 0)
			return symbol;
	return NULL;
}

__asm__(".pushsection .unsized, \"ax\"\n"
	"unsized_first: .zero 8\n"
	"sized_second: .zero 4\n"
	"label_inside: .zero 4\n"
	".size sized_second, 8\n"
	".zero 4\n"
	"unsized_last: .zero 12\n"
	".popsection");

TEST(a_symbol_without_a_size_ends_at_the_next_or_with_its_section)
{
	struct symtab symtab = symbols_of("/proc/self/exe");
	const struct symbol *first = find_named(&symtab, "unsized_first");
	ck_assert(first && first->size == 8 && first->kind == SYMBOL_FUNCTION);
	ck_assert_str_eq(symtab_find(&symtab, first->start + 13)->name, "sized_second");
	ck_assert(!symtab_find(&symtab, first->start + 17));
	ck_assert_uint_eq(find_named(&symtab, "unsized_last")->size, 12);
	symtab_deinit(&symtab);
}

TEST(among_aliases_the_public_name_wins_and_none_has_a_version)
{
	struct symtab symtab = symbols_of(binaries_libc_path());
	const char *names[] = { "malloc", "free", "read", "write", "open64", "strlen@plt" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		ck_assert_msg(find_named(&symtab, names[i]), "%s", names[i]);
	symtab_deinit(&symtab);
	symtab = symbols_of("/proc/self/exe");
	ck_assert(find_named(&symtab, "main"));
	vec_for_each(symbol, &symtab.symbols)
		ck_assert_msg(!strstr(symbol->name, "@GLIBC"), "%s", symbol->name);
	symtab_deinit(&symtab);
}

/* Returns the number of symbols. */
static size_t read_everything(struct binary *binary)
{
	struct symtab symtab = { 0 };
	error_discard(binary_read_symbols(binary, &symtab));
	symtab_freeze(&symtab);
	struct unwind_table *table = unwind_table_load(binary);
	uint64_t start, size;
	vec_for_each(symbol, &symtab.symbols)
		if (unwind_table_find_function(table, symbol->start, &start, &size) &&
		    symbol->start - start >= size)
			ck_abort_msg("%s is outside its function", symbol->name);
	const size_t count = symtab.symbols.len;
	unwind_table_destroy(table);
	symtab_deinit(&symtab);
	binary_destroy(binary);
	return count;
}

TEST(damaged_headers_are_refused_or_read_as_far_as_they_go)
{
	AUTO_BUFFER struct buffer file = { 0 };
	assert_ok(file_read("/bin/true", 16 * MIB, &file));
	uint64_t seed = 1;
	size_t with_symbols = 0;
	for (int round = 0; round < 2000; round++) {
		AUTO_FREE uint8_t *copy = xmemdup(file.data, file.len);
		for (int i = 0; i < 12; i++) {
			const size_t at = unit_random(&seed) % (i % 3 ? 2048 : file.len);
			copy[i % 2 ? at : file.len - 1 - at] = (uint8_t)unit_random(&seed);
		}
		struct binary *binary;
		if (!error_discard(binary_open_memory(copy, file.len, &binary)))
			with_symbols += read_everything(binary) > 0;
	}
	ck_assert_uint_gt(with_symbols, 1000);
}

TEST(a_file_that_is_cut_after_it_was_opened_gives_errors)
{
	AUTO_BUFFER struct buffer file = { 0 };
	assert_ok(file_read("/bin/true", 16 * MIB, &file));
	AUTO_CLOSE int fd = memfd_create("binary", 0);
	ck_assert(!file_write_all(fd, file.data, file.len));
	struct binary *binary;
	assert_ok(binary_open(dup(fd), &binary));
	ck_assert(!ftruncate(fd, 100));
	struct cfi_section section;
	assert_error(binary_read_cfi(binary, CFI_EH_FRAME, &section), "could not be read");
	buffer_deinit(&section.bytes);
	ck_assert_uint_eq(read_everything(binary), 0);
}

TEST(a_program_whose_section_headers_are_out_of_reach_has_its_segments)
{
	AUTO_BUFFER struct buffer file = { 0 };
	assert_ok(file_read("/bin/true", 16 * MIB, &file));
	Elf64_Ehdr *header = (Elf64_Ehdr *)file.data;
	const uint64_t offsets[] = { 0, file.len - 8, file.len, UINT64_MAX - 8 };
	for (size_t i = 0; i < 2 * ARRAY_SIZE(offsets); i++) {
		header->e_shoff = offsets[i / 2];
		header->e_shnum = i % 2 * 2;
		struct binary *binary;
		assert_ok(binary_open_memory(file.data, file.len, &binary));
		ck_assert(binary_layout(binary)->segments.len &&
			  !binary_layout(binary)->sections.len);
		binary_destroy(binary);
	}
}

TEST(what_is_not_a_regular_elf_file_is_refused_with_the_reason)
{
	struct binary *binary;
	assert_error(binary_open(open("/dev/zero", O_RDONLY), &binary), "not a regular file");
	assert_error(binary_open_memory("#!/bin/sh", 9, &binary), "not an ELF file");
	struct {
		Elf64_Ehdr header;
		Elf64_Shdr first;
	} huge = { { { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1 }, .e_shoff = 64 },
		   { .sh_size = 1 << 30 } };
	assert_error(binary_open_memory(&huge, sizeof(huge), &binary), "sections");
}

TEST(each_compression_is_undone_unless_it_is_cut_or_too_large)
{
	const size_t size = MIB;
	AUTO_FREE uint8_t *plain = xcalloc(1, size);
	plain[size - 1] = 7;
	uint8_t packed[3][8192];
	size_t sizes[3] = { sizeof(packed[0]) };
	ck_assert(compress(packed[COMPRESSION_ZLIB], &sizes[COMPRESSION_ZLIB], plain, size) ==
		  Z_OK);
	sizes[COMPRESSION_ZSTD] = ZSTD_compress(packed[COMPRESSION_ZSTD], 8192, plain, size, 1);
	ck_assert(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, plain, size,
					  packed[COMPRESSION_XZ], &sizes[COMPRESSION_XZ],
					  8192) == LZMA_OK);
	for (enum compression method = 0; method < ARRAY_SIZE(packed); method++) {
		AUTO_BUFFER struct buffer out = { 0 };
		ck_assert(decompress(method, packed[method], sizes[method], size, &out));
		ck_assert(out.len == size && memcmp(out.data, plain, size) == 0);
		ck_assert(!decompress(method, packed[method], sizes[method] - 1, size, &out));
		ck_assert(!decompress(method, packed[method], sizes[method], size - 1, &out));
	}
}
