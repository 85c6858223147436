/*
 * An ELF file inside another file, whose header is the input's end. Whatever can be read of it
 * there must be what the same bytes give as a file of their own.
 */
#include "libcommon/base/file.h"
#include "libcommon/elf/container.h"
#include "libcommon/elf/sections.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>

enum {
	START = 4096,
	HEADER_SIZE = 64,
};

static void compare(struct binary *member, struct binary *alone)
{
	const struct binary_layout *ours = binary_layout(member), *theirs = binary_layout(alone);
	if (ours->size > theirs->size || ours->arch != theirs->arch)
		abort();
	for (size_t i = 0; i < MIN(ours->sections.len, theirs->sections.len); i++)
		if (ours->sections.data[i].file_offset != theirs->sections.data[i].file_offset)
			abort();
	uint8_t byte, expected;
	if (binary_read_file(member, ours->size - 1, &byte, 1) &&
	    (!binary_read_file(alone, ours->size - 1, &expected, 1) || byte != expected))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_BUFFER struct buffer outer = { 0 };
	const size_t header_size = MIN(size, (size_t)HEADER_SIZE);
	vec_resize(&outer, START - header_size);
	buffer_put(&outer, data + size - header_size, header_size);
	buffer_put(&outer, data, size);
	scratch_write("outer", outer.data, outer.len);
	AUTO_FREE char *path = xasprintf("%s/outer", scratch_folder());
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	free(container_member_suffix(fd, START));
	binary_destroy(container_open_mapped(fd, START + size / 2));
	struct binary *member = container_open_next(fd, START), *alone = NULL;
	if (member && binary_layout(member)->start == START &&
	    !error_discard(binary_open_memory(data, size, &alone))) {
		compare(member, alone);
		CLEANUP(symtab_deinit) struct symtab symtab = { 0 };
		error_discard(binary_read_symbols(member, &symtab));
		symtab_freeze(&symtab);
	}
	binary_destroy(member);
	binary_destroy(alone);
	return 0;
}
