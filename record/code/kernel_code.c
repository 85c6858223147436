#include "record/code/kernel_code.h"

#include "libcommon/base/cursor.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "record/host/machine.h"
#include "record/sandbox/requests.h"

#define PAGE_BYTES PROTOCOL_PAGE_SIZE
#define MAX_RUN (PROTOCOL_MAX_TRANSFER / PAGE_BYTES)

static uint64_t module_inode(const struct kernel_code *code)
{
	return system_file_inode(SYSTEM_MODULE_LOAD, code->unit->name);
}

static void read_sections(struct kernel_code *code)
{
	AUTO_BUFFER struct buffer list = { 0 };
	if (!system_file_read(SYSTEM_MODULE_SECTIONS, 0, code->unit->name, &list))
		return;
	for (struct cursor in = cursor_make(list.data, list.len); cursor_left(&in);) {
		const char *name = cursor_string(&in);
		uint64_t addr;
		if (parse_u64(cursor_string(&in), &addr) && addr)
			vec_push(&code->sections, (struct module_section){ xstrdup(name), addr });
	}
}

struct kernel_code *kernel_code_create(struct kernel_unit *unit)
{
	struct kernel_code *code = xcalloc(1, sizeof(*code));
	code->unit = unit;
	if (unit->kind == OBJECT_KERNEL)
		code->id = machine_read_build_id("");
	if (unit->kind == OBJECT_MODULE) {
		code->sysfs_inode = module_inode(code);
		code->id = machine_read_build_id(unit->name);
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
	if (code->types)
		btf_deinit(code->types);
	free(code->types);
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
static bool is_hole(const uint8_t *page)
{
	return !page[0] && memcmp(page, page + 1, PAGE_BYTES - 1) == 0;
}

static bool has_page(const struct kernel_code *code, uint64_t runtime_addr)
{
	return hashmap_get(&code->page_by_addr, runtime_addr) != NO_ID;
}

void kernel_code_capture(struct kernel_code *code, uint64_t runtime_addr, uint64_t size)
{
	/* Boot code has a name, but its memory has been freed and may now hold anyone's data. */
	if (!address_space_find(&code->unit->text, runtime_addr))
		return;
	const uint64_t first = runtime_addr & ~(PAGE_BYTES - 1);
	const uint64_t count = (runtime_addr - first + size + PAGE_BYTES - 1) / PAGE_BYTES;
	AUTO_BUFFER struct buffer run = { 0 };
	uint64_t run_addr = 0;
	for (uint64_t i = 0; i < count; i++) {
		const uint64_t at = first + i * PAGE_BYTES;
		if (has_page(code, at))
			continue;
		if (at - run_addr >= run.len &&
		    !request_kernel_text(run_addr = at, MIN(count - i, MAX_RUN), &run))
			return;
		const uint8_t *bytes = run.data + (at - run_addr);
		if (!is_hole(bytes)) {
			hashmap_put(&code->page_by_addr, at, (uint32_t)code->pages.len);
			vec_push(&code->pages,
				 (struct code_page){ at, xmemdup(bytes, PAGE_BYTES) });
		}
	}
}

static bool is_still_loaded(const struct kernel_code *code)
{
	return code->unit->kind != OBJECT_MODULE || module_inode(code) == code->sysfs_inode;
}

void kernel_code_capture_all(struct kernel_code *code)
{
	if (code->was_captured)
		return;
	code->was_captured = true;
	vec_for_each(range, &code->unit->text.mappings)
		kernel_code_capture(code, range->start, range->end - range->start);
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

/* How many pages, from this one on, follow each other in memory too. */
static uint64_t count_in_a_row(const struct kernel_code *code, const struct code_page *first)
{
	const size_t left = MIN((size_t)(code->pages.data + code->pages.len - first), MAX_RUN);
	uint64_t count = 1;
	while (count < left &&
	       first[count].runtime_addr == first->runtime_addr + count * PAGE_BYTES)
		count++;
	return count;
}

void kernel_code_compare(struct kernel_code *code,
			 void (*on_change)(void *context, const struct text_poke *change),
			 void *context)
{
	AUTO_BUFFER struct buffer run = { 0 };
	uint64_t run_addr = 0;
	vec_for_each(page, &code->pages) {
		if (page->runtime_addr - run_addr >= run.len &&
		    !request_kernel_text(run_addr = page->runtime_addr, count_in_a_row(code, page),
					 &run))
			return;
		const uint8_t *now = run.data + (page->runtime_addr - run_addr);
		if (is_hole(now) || memcmp(now, page->bytes, PAGE_BYTES) == 0)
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

const struct btf *kernel_code_types(struct kernel_code *code, const struct btf *kernel)
{
	if (code->types)
		return code->types;
	struct btf *types = code->types = xcalloc(1, sizeof(*types));
	const char *name = kernel ? code->unit->name : "vmlinux";
	/* A module of that name may since have taken its place. */
	if ((!kernel || kernel->offsets.len) &&
	    system_file_read(SYSTEM_TYPES, 0, name, &types->bytes) &&
	    (!kernel || system_file_inode(SYSTEM_MODULE_LOAD, name) == code->sysfs_inode))
		btf_parse(types, kernel, &code->unit->symtab);
	return types;
}
