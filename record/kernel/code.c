#include "record/kernel/code.h"

#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "record/machine.h"

#include <dirent.h>

#define PAGE_BYTES UINT64_C(4096)

static uint64_t module_inode(const struct kernel_code *code)
{
	return machine_inode("/sys/module/%s/initstate", code->unit->name);
}

/* Section names start with dots, so this is no plain folder listing. */
static void read_sections(struct kernel_code *code)
{
	AUTO_FREE char *path = xasprintf("/sys/module/%s/sections", code->unit->name);
	struct dirent **entries;
	const int count = scandir(path, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		AUTO_FREE char *text = file_read_line("%s/%s", path, entry->d_name);
		uint64_t addr;
		if (text && parse_u64(text, &addr) && addr)
			vec_push(&code->sections,
				 (struct module_section){ xstrdup(entry->d_name), addr });
	}
	if (count >= 0)
		free(entries);
}

struct kernel_code *kernel_code_create(struct kernel_unit *unit)
{
	struct kernel_code *code = xcalloc(1, sizeof(*code));
	code->unit = unit;
	if (unit->kind == OBJECT_KERNEL)
		code->id = machine_read_build_id("/sys/kernel/notes");
	if (unit->kind == OBJECT_MODULE) {
		AUTO_FREE char *note =
			xasprintf("/sys/module/%s/notes/.note.gnu.build-id", unit->name);
		code->sysfs_inode = module_inode(code);
		code->id = machine_read_build_id(note);
		read_sections(code);
	}
	return code;
}

void kernel_code_drop_pages(struct kernel_code *code)
{
	vec_for_each(page, &code->pages)
		free(page->bytes);
	vec_deinit(&code->pages);
	hashmap_deinit(&code->page_by_addr);
}

void kernel_code_destroy(struct kernel_code *code)
{
	if (!code)
		return;
	kernel_code_drop_pages(code);
	vec_for_each(section, &code->sections)
		free((char *)section->name);
	vec_deinit(&code->sections);
	kernel_unit_destroy(code->unit);
	free(code);
}

uint64_t kernel_code_section(const struct kernel_code *code, const char *name)
{
	vec_for_each(section, &code->sections)
		if (strcmp(section->name, name) == 0)
			return section->runtime_addr;
	return 0;
}

struct object_info kernel_code_describe(const struct kernel_code *code)
{
	struct object_info info = { .id = code->id,
				    .sections = code->sections.data,
				    .section_count = code->sections.len };
	kernel_unit_describe(code->unit, &info);
	const struct mapping *text =
		address_space_find(&code->unit->text, kernel_code_section(code, ".text"));
	if (text) {
		info.runtime_addr = text->start;
		info.size = text->end - text->start;
	}
	return info;
}

/* kcore reads a hole as zeros, and no page of code is all zeros. */
static bool read_page(const struct kcore *kcore, uint64_t runtime_addr, uint8_t *bytes)
{
	return kcore_read(kcore, runtime_addr, bytes, PAGE_BYTES) &&
	       (bytes[0] || memcmp(bytes, bytes + 1, PAGE_BYTES - 1) != 0);
}

void kernel_code_capture(struct kernel_code *code, const struct kcore *kcore, uint64_t runtime_addr,
			 uint64_t size)
{
	const uint64_t first = runtime_addr & ~(PAGE_BYTES - 1);
	/* Boot code has a name, but its memory has been freed and may now hold anyone's data. */
	if (!address_space_find(&code->unit->text, runtime_addr))
		return;
	for (uint64_t at = first; kcore && at - first < runtime_addr - first + size;
	     at += PAGE_BYTES) {
		if (hashmap_get(&code->page_by_addr, at) != NO_ID)
			continue;
		AUTO_FREE uint8_t *bytes = xmalloc(PAGE_BYTES);
		if (read_page(kcore, at, bytes)) {
			hashmap_put(&code->page_by_addr, at, (uint32_t)code->pages.len);
			vec_push(&code->pages, (struct code_page){ at, TAKE(bytes) });
		}
	}
}

static bool is_still_loaded(const struct kernel_code *code)
{
	return code->unit->kind != OBJECT_MODULE || module_inode(code) == code->sysfs_inode;
}

void kernel_code_capture_all(struct kernel_code *code, const struct kcore *kcore)
{
	if (code->was_captured)
		return;
	code->was_captured = true;
	vec_for_each(range, &code->unit->text.mappings)
		kernel_code_capture(code, kcore, range->start, range->end - range->start);
	if (!is_still_loaded(code))
		kernel_code_drop_pages(code);
}

/* The copy of the byte at runtime_addr, or NULL; lowers *size to what follows it in its page. */
static uint8_t *find_bytes(const struct kernel_code *code, uint64_t runtime_addr, size_t *size)
{
	const uint64_t within = runtime_addr % PAGE_BYTES;
	const uint32_t index = hashmap_get(&code->page_by_addr, runtime_addr - within);
	*size = MIN(*size, PAGE_BYTES - within);
	return index == NO_ID ? NULL : code->pages.data[index].bytes + within;
}

bool kernel_code_read(const struct kernel_code *code, uint64_t runtime_addr, void *out, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = size - done;
		const uint8_t *bytes = find_bytes(code, runtime_addr + done, &part);
		if (!bytes)
			return false;
		memcpy((uint8_t *)out + done, bytes, part);
	}
	return true;
}

bool kernel_code_write(struct kernel_code *code, uint64_t runtime_addr, const void *bytes,
		       size_t size)
{
	bool any = false;
	for (size_t done = 0, part; done < size; done += part) {
		part = size - done;
		uint8_t *copy = find_bytes(code, runtime_addr + done, &part);
		if (copy)
			memcpy(copy, (const uint8_t *)bytes + done, part);
		any |= copy != NULL;
	}
	return any;
}

void kernel_code_compare(struct kernel_code *code, const struct kcore *kcore,
			 void (*on_change)(void *context, const struct text_poke *change),
			 void *context)
{
	uint8_t now[PAGE_BYTES];
	vec_for_each(page, &code->pages) {
		if (!read_page(kcore, page->runtime_addr, now) ||
		    memcmp(now, page->bytes, PAGE_BYTES) == 0)
			continue;
		if (!is_still_loaded(code))
			return;
		for (uint32_t start = 0, end; start < PAGE_BYTES; start = end + 1) {
			for (end = start; end < PAGE_BYTES && now[end] != page->bytes[end];)
				end++;
			const struct text_poke change = { .time_ns = machine_now_ns(),
							  .runtime_addr =
								  page->runtime_addr + start,
							  .old_bytes = page->bytes + start,
							  .new_bytes = now + start,
							  .size = end - start,
							  .time_unknown = true };
			/* A page can be shared with neighbours, as BPF programs share theirs. */
			if (change.size &&
			    address_space_find(&code->unit->text, change.runtime_addr))
				on_change(context, &change);
		}
		memcpy(page->bytes, now, PAGE_BYTES);
	}
}
