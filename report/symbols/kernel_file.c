#include "report/symbols/kernel_file.h"

#include "report/symbols/local.h"
#include "report/symbols/patch_sites.h"

#define MAX_TEXT_SIZE (256 * MIB)
/* A field that the loader relocated may start this far outside the range that was asked for. */
#define MARGIN 7

struct module_text {
	uint64_t runtime_addr;
	struct buffer bytes;
	uint8_t *certainty;
};

struct kernel_file {
	struct binary *binary; /* borrowed */
	uint64_t slide;
	struct intervals sites;
	VEC(struct module_text) texts;
};

void kernel_file_destroy(struct kernel_file *file)
{
	if (!file)
		return;
	vec_for_each(text, &file->texts) {
		buffer_deinit(&text->bytes);
		free(text->certainty);
	}
	vec_deinit(&file->texts);
	intervals_deinit(&file->sites);
	free(file);
}

/* What a module may import, as far as the recording names it. */
struct exports {
	struct strpool names;
	u64_vec addrs; /* by name; 0 where several symbols share it */
};

static void collect_exports(const struct image *module, struct exports *exports)
{
	vec_push(&exports->addrs, 0);
	vec_for_each(image, &module->catalog->images) {
		const enum object_kind kind = (*image)->info.kind;
		if ((*image)->input != module->input ||
		    (kind != OBJECT_KERNEL && kind != OBJECT_MODULE))
			continue;
		vec_for_each(symbol, &image_recorded_symbols(*image)->symbols) {
			const str_id name = strpool_add(&exports->names, symbol->name);
			if (name == exports->addrs.len)
				vec_push(&exports->addrs, symbol->start);
			else
				exports->addrs.data[name] = 0;
		}
	}
}

static uint64_t find_export(void *context, const char *name)
{
	const struct exports *exports = context;
	const str_id id = strpool_find(&exports->names, name);
	return id == NO_ID ? 0 : exports->addrs.data[id];
}

static void load_module(struct image *image, struct kernel_file *file)
{
	struct exports exports = { 0 };
	collect_exports(image, &exports);
	struct placed_module module;
	placed_module_init(&module, file->binary, &image->info);
	module.find_import = find_export;
	module.context = &exports;
	const struct binary_layout *layout = binary_layout(file->binary);
	for (size_t i = 0; i < layout->sections.len; i++) {
		const struct section *section = &layout->sections.data[i];
		struct module_text text = { .runtime_addr = module.section_addrs[i] };
		if (!(section->flags & SHF_EXECINSTR) || !text.runtime_addr)
			continue;
		error_discard(
			binary_read_section(file->binary, section, MAX_TEXT_SIZE, &text.bytes));
		text.certainty = xcalloc(text.bytes.len + 1, 1);
		placed_module_relocate(&module, section, &text.bytes, text.certainty);
		vec_push(&file->texts, text);
	}
	patch_sites_of_module(&module, &file->sites);
	placed_module_deinit(&module);
	strpool_deinit(&exports.names);
	vec_deinit(&exports.addrs);
}

static struct kernel_file *kernel_file_of(struct image *image)
{
	const enum object_kind kind = image->info.kind;
	if ((kind != OBJECT_KERNEL && kind != OBJECT_MODULE) || !local_code_file(image))
		return NULL;
	struct local *local = local_find(image);
	if (local->kernel)
		return local->kernel;
	struct kernel_file *file = local->kernel = xmalloc(sizeof(*file));
	*file = (struct kernel_file){ local_code_file(image), .slide = local->kernel_slide };
	if (kind == OBJECT_MODULE)
		load_module(image, file);
	else
		patch_sites_of_kernel(file->binary, &image->info, file->slide, &file->sites);
	return file;
}

static bool read_module(struct kernel_file *file, uint64_t addr, size_t size, uint8_t *bytes,
			uint8_t *unsure)
{
	/* A function's extent in kallsyms runs on into the padding after its section. */
	memset(bytes, 0, size);
	memset(unsure, UNSURE_NOT_RELOCATED, size);
	bool has_start = false;
	vec_for_each(text, &file->texts) {
		has_start |= addr - text->runtime_addr < text->bytes.len;
		for (size_t i = 0; i < size; i++) {
			const uint64_t at = addr + i - text->runtime_addr;
			if (at >= text->bytes.len)
				continue;
			bytes[i] = text->bytes.data[at];
			/* An import is found by its name alone, which only a listed site bears out.
			 */
			const size_t call_size = 5;
			unsure[i] = text->certainty[at] == BYTE_UNSURE ? UNSURE_NOT_RELOCATED : 0;
			if (text->certainty[at] == BYTE_IMPORTED &&
			    !patch_sites_find(&file->sites, addr + i - (call_size - 1), call_size))
				unsure[i] = UNSURE_BY_NAME;
		}
	}
	return has_start;
}

/*
 * Few vmlinux files keep their relocations, and none is needed. Where KASLR moved a field, the
 * running kernel differs from the file by exactly the slide: upwards in an address, downwards in
 * the distance to a per-CPU variable. A 64-bit address changes in its low half alone.
 */
static void follow_kaslr(uint8_t *original, const uint8_t *running, const uint8_t *present,
			 size_t size, uint32_t slide)
{
	for (size_t i = 0; slide && i + sizeof(uint32_t) <= size; i++) {
		uint32_t before, after;
		memcpy(&before, original + i, sizeof(before));
		memcpy(&after, running + i, sizeof(after));
		if ((after - before == slide || before - after == slide) &&
		    !memchr(present + i, 0, sizeof(after)))
			memcpy(original + i, &after, sizeof(after));
	}
}

static bool read_kernel(struct image *image, const struct kernel_file *file, uint64_t addr,
			size_t size, uint8_t *bytes)
{
	const size_t wide = size + 2 * MARGIN;
	AUTO_FREE uint8_t *original = xcalloc(3, wide);
	uint8_t *running = original + wide, *present = running + wide;
	if (!binary_read(file->binary, addr - MARGIN - file->slide, original, wide) &&
	    !binary_read(file->binary, addr - file->slide, original + MARGIN, size))
		return false;
	if (binary_layout(file->binary)->arch !=
	    ARCH_ARM64) { /* whose text is position-independent */
		image_read_recorded(image, addr - MARGIN, wide, running, present);
		follow_kaslr(original, running, present, wide, (uint32_t)file->slide);
	}
	memcpy(bytes, original + MARGIN, size);
	return true;
}

bool image_read_original(struct image *image, uint64_t addr, size_t size, uint8_t *bytes,
			 uint8_t *unsure)
{
	struct kernel_file *file = kernel_file_of(image);
	if (!file || !size || size > MAX_TEXT_SIZE)
		return false;
	if (image->info.kind == OBJECT_MODULE)
		return read_module(file, addr, size, bytes, unsure);
	memset(unsure, 0, size);
	return read_kernel(image, file, addr, size, bytes);
}

uint64_t image_kernel_slide(struct image *image)
{
	const struct kernel_file *file = kernel_file_of(image);
	return file && image->info.kind == OBJECT_KERNEL ? file->slide : 0;
}

enum patch_kind image_patch_kind(struct image *image, uint64_t addr, size_t size)
{
	struct kernel_file *file = kernel_file_of(image);
	return file ? patch_sites_find(&file->sites, addr, size) : PATCH_UNKNOWN;
}
