#include "libcommon/elf/container.h"

#include "libcommon/base/file.h"
#include "libcommon/elf/sections.h"

#include <fcntl.h>
#include <inttypes.h>

#define SMALLEST_PAGE (4 * KIB)
/* How far into a member its code may lie, and how far a search for the next member goes. */
#define MAX_CODE_OFFSET (512 * MIB)
#define MAX_SEARCH (UINT64_C(4096) * MIB)
#define ZIP_ENTRY_MAGIC 0x04034b50U

enum {
	MAX_ATTEMPTS = 64,
	ZIP_ENTRY_SIZE = 30, /* before its name and its extra fields, whose lengths end it */
};

bool container_covers(const struct binary *binary, uint64_t file_offset)
{
	vec_for_each(segment, &binary_layout(binary)->segments)
		if (file_offset < segment->file_offset + segment->file_size)
			return true;
	return false;
}

static struct binary *open_at(int fd, uint64_t start)
{
	struct binary *binary = NULL;
	const int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return own < 0 || error_discard(binary_open_at(own, start, &binary)) ? NULL : binary;
}

struct binary *container_open_mapped(int fd, uint64_t file_offset)
{
	const uint64_t lowest = file_offset - MIN(file_offset, MAX_CODE_OFFSET);
	unsigned attempts = 0;
	char magic[SELFMAG];
	for (uint64_t start = file_offset - file_offset % SMALLEST_PAGE;
	     start > lowest && attempts < MAX_ATTEMPTS && file_read_at(fd, start, magic, SELFMAG);
	     start -= SMALLEST_PAGE) {
		if (memcmp(magic, ELFMAG, SELFMAG) != 0)
			continue;
		attempts++;
		struct binary *binary = open_at(fd, start);
		if (binary && container_covers(binary, file_offset - start))
			return binary;
		binary_destroy(binary);
	}
	return NULL;
}

struct binary *container_open_next(int fd, uint64_t file_offset)
{
	struct binary *binary = NULL;
	char magic[SELFMAG];
	for (uint64_t start = file_offset + -file_offset % SMALLEST_PAGE;
	     !binary && start < MAX_SEARCH && file_read_at(fd, start, magic, SELFMAG);
	     start += SMALLEST_PAGE)
		if (memcmp(magic, ELFMAG, SELFMAG) == 0)
			binary = open_at(fd, start);
	return binary;
}

char *container_member_suffix(int fd, uint64_t start)
{
	const size_t size = MIN(start, ZIP_ENTRY_SIZE + 2 * (uint64_t)UINT16_MAX);
	AUTO_FREE uint8_t *before = xmalloc(size + 1);
	const bool was_read = file_read_at(fd, start - size, before, size);
	for (size_t back = ZIP_ENTRY_SIZE; was_read && back <= size; back++) {
		struct cursor entry = cursor_make(before + size - back, back);
		const uint32_t magic = cursor_u32(&entry);
		cursor_bytes(&entry, ZIP_ENTRY_SIZE - sizeof(magic) - 2 * sizeof(uint16_t));
		const uint16_t name_size = cursor_u16(&entry), extra_size = cursor_u16(&entry);
		const char *name = (const char *)cursor_bytes(&entry, name_size);
		if (magic == ZIP_ENTRY_MAGIC && name && name_size &&
		    cursor_left(&entry) == extra_size)
			return xasprintf("!/%.*s", name_size, name);
	}
	return xasprintf("@0x%" PRIx64, start);
}

size_t container_outer_length(const char *path)
{
	const char *mark = strstr(path, "!/"), *at = strrchr(path, '@');
	if (!mark && at && strncmp(at, "@0x", 3) == 0 && !strchr(at, '/'))
		mark = at;
	return mark ? (size_t)(mark - path) : 0;
}
