#include "libcommon/linux/proc_text.h"

#include <elf.h>
#include <sys/sysmacros.h>

bool proc_text_next_mapping(struct cursor *in, struct buffer *path, struct perf_mmap *ret)
{
	for (struct cursor line; lines_next(in, &line);) {
		*ret = (struct perf_mmap){ .start = lines_number(&line, 16) };
		lines_expect(&line, '-');
		ret->end = lines_number(&line, 16);
		const struct span permissions = lines_word(&line);
		ret->executable = permissions.len == 4 && permissions.text[2] == 'x';
		ret->file_offset = lines_number(&line, 16);
		const uint32_t device_major = (uint32_t)lines_number(&line, 16);
		lines_expect(&line, ':');
		ret->device = makedev(device_major, (uint32_t)lines_number(&line, 16));
		ret->inode = lines_number(&line, 10);
		if (line.failed || ret->start >= ret->end)
			continue;
		const struct span rest = lines_rest(&line);
		path->len = 0;
		buffer_put(path, rest.text, rest.len);
		ret->path = buffer_text(path);
		return true;
	}
	return false;
}

bool proc_text_next_module(struct cursor *in, struct module_entry *ret)
{
	for (struct cursor line; lines_next(in, &line);) {
		const struct span name = lines_word(&line);
		*ret = (struct module_entry){ .total_size = lines_number(&line, 10) };
		lines_word(&line); /* references */
		lines_word(&line); /* dependents */
		lines_word(&line); /* state */
		ret->runtime_addr = lines_number(&line, 16);
		if (!line.failed && name.len < sizeof(ret->name)) {
			memcpy(ret->name, name.text, name.len);
			return true;
		}
	}
	return false;
}

struct build_id proc_text_find_build_id(const void *notes, size_t size)
{
	struct build_id id = { 0 };
	for (struct cursor in = cursor_make(notes, size); cursor_left(&in);) {
		const uint64_t owner_size = cursor_u32(&in), id_size = cursor_u32(&in);
		const uint32_t type = cursor_u32(&in);
		const uint8_t *owner = cursor_bytes(&in, (owner_size + 3) & ~UINT64_C(3));
		const uint8_t *bytes = cursor_bytes(&in, (id_size + 3) & ~UINT64_C(3));
		if (owner && bytes && type == NT_GNU_BUILD_ID && owner_size == 4 &&
		    memcmp(owner, "GNU", 4) == 0 && id_size <= BUILD_ID_MAX) {
			id.size = (uint8_t)id_size;
			memcpy(id.bytes, bytes, id.size);
			break;
		}
	}
	return id;
}
