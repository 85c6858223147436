#include "report/replay/kallsyms_file.h"

#include "libcommon/base/file.h"
#include "libcommon/elf/decompress.h"
#include "libcommon/linux/lines.h"

#define MAX_SIZE (256 * MIB)
#define COPY_AGAIN "on the recording's machine, run sudo cat /proc/kallsyms >FILE"

static bool starts_with(const struct buffer *text, const char *prefix)
{
	return span_starts_with((struct span){ (const char *)text->data, text->len }, prefix);
}

/* A kernel's symbols are ASCII, which in UTF-16 has a zero in every other byte. */
static bool is_utf16(const struct buffer *text)
{
	return starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff") ||
	       (text->len >= 4 && !text->data[0] == !text->data[2] &&
		!text->data[1] == !text->data[3] && !text->data[0] != !text->data[1]);
}

/* Drops a byte order mark, narrows UTF-16, and ends each line with LF. */
static void make_plain(struct buffer *text)
{
	const bool is_wide = is_utf16(text);
	const size_t start = starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
	size_t len = 0;
	for (size_t i = start; i < text->len; i++) {
		const uint8_t byte = text->data[i];
		if (!is_wide || (byte && byte < 0x80))
			text->data[len++] = byte == '\r' ? '\n' : byte;
	}
	text->len = len;
	if (len && text->data[len - 1] != '\n')
		buffer_put_u8(text, '\n');
}

struct error *kallsyms_file_read(const char *path, struct buffer *out)
{
	struct error *error = file_read(path, MAX_SIZE, out);
	enum compression compression;
	if (!error && decompress_detect(out->data, out->len, &compression)) {
		AUTO_BUFFER struct buffer packed = *out;
		*out = (struct buffer){ 0 };
		if (!decompress(compression, packed.data, packed.len, MAX_SIZE, out))
			error = error_format("%s does not decompress; copy it again", path);
	}
	if (error)
		return error_prefix(error, "--kallsyms");
	make_plain(out);
	return NULL;
}

struct entry {
	uint64_t runtime_addr;
	struct span name;
};

/* Passes over the lines that are not "ADDRESS TYPE NAME". */
static bool next_entry(struct cursor *in, struct entry *ret)
{
	for (struct cursor line; lines_next(in, &line);) {
		ret->runtime_addr = lines_number(&line, 16);
		const struct span type = lines_word(&line);
		ret->name = lines_word(&line);
		if (!line.failed && type.len == 1 && ret->name.len)
			return true;
	}
	return false;
}

uint64_t kallsyms_file_find(const struct buffer *text, const char *name)
{
	struct cursor in = cursor_make(text->data, text->len);
	for (struct entry entry; next_entry(&in, &entry);)
		if (span_equals(entry.name, name))
			return entry.runtime_addr;
	return 0;
}

bool kallsyms_file_has_address(const struct buffer *text, uint64_t runtime_addr)
{
	struct cursor in = cursor_make(text->data, text->len);
	for (struct entry entry; next_entry(&in, &entry);)
		if (entry.runtime_addr == runtime_addr)
			return true;
	return false;
}

struct kallsyms_fault kallsyms_file_check(const struct buffer *text)
{
	if (kallsyms_file_find(text, "_stext"))
		return (struct kallsyms_fault){ 0 };
	if (!text->len)
		return (struct kallsyms_fault){
			"is empty", "scp and rsync copy nothing from /proc; " COPY_AGAIN
		};
	if (starts_with(text, "\177ELF"))
		return (struct kallsyms_fault){ "is an ELF file", "give a vmlinux with --vmlinux" };
	struct cursor in = cursor_make(text->data, text->len);
	size_t entries = 0, addresses = 0;
	for (struct entry entry; next_entry(&in, &entry); entries++)
		addresses += entry.runtime_addr != 0;
	if (!entries)
		return (struct kallsyms_fault){ "has no line of the form ADDRESS TYPE NAME",
						COPY_AGAIN };
	if (!addresses)
		return (struct kallsyms_fault){
			"has only zeros for addresses, which the kernel hid",
			"with kernel.kptr_restrict below 2 " COPY_AGAIN
		};
	return (struct kallsyms_fault){ "lacks _stext, and so is not all of a kernel's symbols",
					COPY_AGAIN };
}
