/*
 * Prints what krep would show for each ELF address on standard input, in the layout of
 * llvm-symbolizer --output-style=GNU -a: the address, then function and place, innermost first.
 *   symbolize BINARY [DEBUG_DIR]
 */
#include "report/symbols/catalog.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

static void print_address(struct image *image, uint64_t addr)
{
	struct image_function function;
	const bool is_named = image_find_function(image, addr, 0, &function) && *function.name;
	const char *physical = is_named ? function.name : "??";
	const struct source_line *chain;
	const size_t depth = image_find_lines(image, addr, &chain);
	printf("0x%" PRIx64 "\n", addr);
	for (size_t i = 0; i < depth; i++)
		printf("%s\n%s:%u\n", i + 1 < depth ? chain[i].function : physical,
		       *chain[i].file ? chain[i].file : "??", chain[i].line);
	if (!depth)
		printf("%s\n??:0\n", physical);
}

int main(int argc, char **argv)
{
	struct binary *binary;
	if (argc < 2 || error_discard(binary_open(open(argv[1], O_RDONLY), &binary))) {
		fprintf(stderr, "usage: symbolize BINARY [DEBUG_DIR]\n");
		return 2;
	}
	const char *debug_dir = argv[2];
	struct catalog *catalog = catalog_create(
		&(struct catalog_options){ .debug_dirs = &debug_dir, .debug_dir_count = argc > 2 });
	AUTO_FREE char *path = realpath(argv[1], NULL);
	struct object_info info = { .kind = OBJECT_BINARY, .path = path };
	binary_describe(binary, &info);
	struct image *image = catalog_add(catalog, 0, &info, NULL);
	binary_destroy(binary);
	for (char line[64]; fgets(line, sizeof(line), stdin);)
		print_address(image, strtoull(line, NULL, 16));
	size_t count;
	const struct catalog_warning *warnings = catalog_warnings(catalog, &count);
	for (size_t i = 0; i < count; i++)
		fprintf(stderr, "%s; %s\n", warnings[i].cause, warnings[i].remedy);
	catalog_destroy(catalog);
	return 0;
}
