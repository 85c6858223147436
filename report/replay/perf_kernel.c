#include "report/replay/perf_kernel.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/proc_text.h"
#include "report/replay/kallsyms_file.h"
#include "report/replay/perf_files.h"

#include <elf.h>

#define KERNEL_PATH "[kernel.kallsyms]"
#define LOWEST_32_BIT_KERNEL UINT64_C(0x40000000)

enum {
	MAX_KALLSYMS = 256 << 20,
	MAX_TEXT = 256 << 20,
	/* A larger mapping of the kernel does not end where the kernel does. */
	MAX_IMAGE = 128 << 20,
	MAX_MODULES = 4096,
	/* How far a module's first function may lie from the address that perf noted for it. */
	MODULE_SLACK = 4096,
};

/* "/lib/modules/.../snd-pcm.ko.xz" and "[snd_pcm]" are both snd_pcm. */
static str_id module_name(struct perf_kernel *kernel, const char *path)
{
	AUTO_FREE char *name = xstrdup(path[0] == '[' ? path + 1 : text_basename(path));
	name[strcspn(name, ".]")] = '\0';
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return strpool_add(&kernel->names, name);
}

/* The address that a kallsyms gives the symbol that perf noted, or 0. */
static uint64_t reference_in(const struct perf_kernel *kernel, const struct buffer *kallsyms)
{
	return kallsyms_file_find(kallsyms, strpool_get(&kernel->names, kernel->proper.name));
}

/* perf inject can leave the symbol out. The mapping then still starts at one of these two. */
static bool lies_as_recorded(const struct perf_kernel *kernel, const struct buffer *kallsyms)
{
	if (kernel->reference_addr)
		return reference_in(kernel, kallsyms) == kernel->reference_addr;
	return kallsyms_file_find(kallsyms, "_text") == kernel->proper.start ||
	       kallsyms_file_find(kallsyms, "_stext") == kernel->proper.start;
}

static bool read_if_same_boot(const struct perf_kernel *kernel, const char *path,
			      struct buffer *out)
{
	out->len = 0;
	if (path && kernel->proper.start && !error_discard(file_read(path, MAX_KALLSYMS, out)) &&
	    lies_as_recorded(kernel, out))
		return true;
	out->len = 0;
	return false;
}

static bool is_running_here(const struct build_id *id)
{
	AUTO_BUFFER struct buffer notes = { 0 };
	if (!id->size || error_discard(file_read("/sys/kernel/notes", MIB, &notes)))
		return false;
	const struct build_id running = proc_text_find_build_id(notes.data, notes.len);
	return perf_header_same_id(id, &running);
}

static void note_given(const struct perf_kernel *kernel, const char *cause, const char *remedy)
{
	AUTO_FREE char *text =
		xasprintf("--kallsyms %s %s", kernel->builder->options->kallsyms, cause);
	builder_add_note(kernel->builder, NOTE_KALLSYMS, NO_ID, text, remedy);
}

/* Recent perf ends the kernel's mapping at _etext or _edata, and older perf at the first module. */
static bool ends_at_a_symbol(const struct perf_kernel *kernel)
{
	vec_for_each(module, &kernel->modules)
		if (module->start == kernel->proper.end)
			return false;
	return kernel->reference_addr && kernel->proper.end - kernel->reference_addr < MAX_IMAGE;
}

/* Says so if the file of --kallsyms is of no use, or seems to be another kernel's. */
static bool check_given(const struct perf_kernel *kernel, uint64_t *ret_slide)
{
	const struct buffer *text = &kernel->given_kallsyms;
	const struct kallsyms_fault fault = kallsyms_file_check(text);
	if (fault.cause) {
		note_given(kernel, fault.cause, fault.remedy);
		return false;
	}
	const uint64_t addr = reference_in(kernel, text);
	*ret_slide = addr && kernel->reference_addr ? kernel->reference_addr - addr : 0;
	if (ends_at_a_symbol(kernel) &&
	    !kallsyms_file_has_address(text, kernel->proper.end - *ret_slide))
		note_given(kernel,
			   "has no symbol where the recorded kernel ends, so it is cut or another "
			   "kernel's, and names may be wrong",
			   "copy all of /proc/kallsyms from the kernel that ran");
	return true;
}

static bool may_be_running(const struct perf_kernel *kernel)
{
	const struct perf_kernel_map *map = &kernel->proper;
	return map->start && (map->id.size ? is_running_here(&map->id)
					   : perf_header_is_from_here(kernel->header));
}

static void read_and_parse(void *context, size_t piece)
{
	(void)piece;
	struct running_kallsyms *running = context;
	if (!error_discard(file_read("/proc/kallsyms", MAX_KALLSYMS, &running->text)))
		kallsyms_parse(running->text.data, running->text.len, false, &running->units);
}

/*
 * Gives the units, and so needs no text. Without a build ID, it takes the same host and release,
 * and the same start and end.
 */
static bool read_running(struct perf_kernel *kernel)
{
	const struct perf_kernel_map *map = &kernel->proper;
	struct running_kallsyms *running = &kernel->running;
	if (!running->is_started && may_be_running(kernel))
		read_and_parse(running, 0);
	parallel_finish(&running->task);
	if (!running->units.len || !lies_as_recorded(kernel, &running->text) ||
	    (!map->id.size && !kallsyms_file_has_address(&running->text, map->end)))
		return false;
	kernel->unplaced = running->units;
	running->units = (kernel_unit_vec){ 0 };
	return true;
}

/* Returns how far the recorded kernel lay from that of the text. */
static uint64_t find_kallsyms(struct perf_kernel *kernel, struct buffer *text)
{
	uint64_t slide;
	if (kernel->builder->options->kallsyms && check_given(kernel, &slide)) {
		*text = kernel->given_kallsyms;
		kernel->given_kallsyms = (struct buffer){ 0 };
		return slide;
	}
	const struct buffer *own = &kernel->header->kallsyms;
	if (own->len && !kallsyms_file_check(own).cause) {
		buffer_put(text, own->data, own->len);
		return 0;
	}
	AUTO_FREE char *beside =
		kernel->folder ? xasprintf("%s/kcore_dir/kallsyms", kernel->folder) : NULL;
	AUTO_CLOSE int fd = perf_files_open(beside);
	if (fd >= 0 && !error_discard(file_read_fd(fd, MAX_KALLSYMS, text)))
		return 0;
	AUTO_FREE char *cached = perf_files_cache_path(&kernel->proper.id, "kallsyms");
	/* The cached copy may be older than the modules, but is much quicker to read. */
	if (!kernel->modules.len && read_if_same_boot(kernel, cached, text))
		return 0;
	text->len = 0;
	if (read_running(kernel))
		return 0;
	if (!cached || error_discard(file_read(cached, MAX_KALLSYMS, text)))
		text->len = 0;
	const uint64_t addr = reference_in(kernel, text);
	if (addr && kernel->reference_addr)
		return kernel->reference_addr - addr;
	text->len = 0;
	return 0;
}

static void slide_unit(struct kernel_unit *unit, uint64_t slide)
{
	struct symtab moved = { 0 };
	vec_for_each(symbol, &unit->symtab.symbols) {
		symbol->start += slide;
		symtab_add(&moved, symbol);
	}
	symtab_freeze(&moved);
	symtab_deinit(&unit->symtab);
	unit->symtab = moved;
	vec_for_each(range, &unit->text.mappings) {
		range->start += slide;
		range->end += slide;
	}
}

/* Copies a range of code from the kcore of `perf record --kcore`. */
static void add_code(struct image *image, int kcore, const struct mapping *range)
{
	Elf64_Ehdr file;
	if (kcore < 0 || !file_read_at(kcore, 0, &file, sizeof(file)))
		return;
	for (size_t i = 0; i < MIN(file.e_phnum, 16U); i++) {
		Elf64_Phdr load;
		if (!file_read_at(kcore, file.e_phoff + i * sizeof(load), &load, sizeof(load)))
			return;
		const uint64_t start = MAX(range->start, load.p_vaddr);
		const uint64_t end = MIN(range->end, load.p_vaddr + load.p_filesz);
		if (load.p_type != PT_LOAD || start >= end || end - start > MAX_TEXT)
			continue;
		AUTO_FREE uint8_t *bytes = xmalloc(end - start);
		if (file_read_at(kcore, load.p_offset + (start - load.p_vaddr), bytes,
				 end - start)) {
			image_add_code(image, start, bytes, end - start);
			return;
		}
	}
}

/* Takes over the unit. `info` brings what the unit does not know. */
static void add_unit(struct perf_kernel *kernel, struct kernel_unit *unit, struct object_info info,
		     int kcore)
{
	const uint64_t runtime_addr = info.runtime_addr;
	kernel_unit_describe(unit, &info);
	info.runtime_addr = runtime_addr ?: info.runtime_addr;
	/* Its range is a guess, by which no vmlinux may be placed. */
	if (unit->kind == OBJECT_KERNEL && !unit->symtab.symbols.len && !kernel->proper.start)
		info.runtime_addr = info.size = 0;
	info.arch = kernel->header->arch;
	struct builder *builder = kernel->builder;
	builder->flavour = unit->symtab.symbols.len ? FLAVOUR_PERF : FLAVOUR_PERF_WITHOUT_KALLSYMS;
	const uint32_t object = builder_add_object(builder, &info);
	builder->flavour = FLAVOUR_PERF;
	struct image *image = builder_object(builder, object)->image;
	vec_for_each(symbol, &unit->symtab.symbols) {
		struct symbol placed = *symbol;
		if (builder_lacks_symbol(builder, object, &placed))
			image_add_symbol(image, &placed);
	}
	for (size_t i = 0; !builder_inherited(builder, object) && i < unit->text.mappings.len; i++)
		add_code(image, kcore, &unit->text.mappings.data[i]);
	vec_push(&kernel->units, unit);
	kernel_space_add(&kernel->space, unit, object);
}

static struct kernel_unit *nameless_unit(enum object_kind kind, const char *name,
					 const struct perf_kernel_map *map)
{
	struct kernel_unit *unit =
		kernel_unit_create(kind, name, map->start, map->end - map->start);
	symtab_deinit(&unit->symtab);
	unit->symtab = (struct symtab){ 0 };
	return unit;
}

/* Takes the unit that is this load of the module out of those parsed, or returns NULL. */
static struct kernel_unit *take_module(kernel_unit_vec *parsed, const char *name, uint64_t start)
{
	vec_for_each(unit, parsed) {
		if (!*unit || (*unit)->kind != OBJECT_MODULE || strcmp((*unit)->name, name) != 0)
			continue;
		vec_for_each(range, &(*unit)->text.mappings)
			if (range->start - start < MODULE_SLACK)
				return TAKE(*unit);
	}
	return NULL;
}

static int compare_maps(const void *left, const void *right)
{
	const struct perf_kernel_map *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->name, b->name) ?: COMPARE(a->end, b->end);
}

static struct build_id id_of(const struct perf_kernel *kernel, const struct perf_kernel_map *map)
{
	return map->id.size ? map->id
			    : perf_header_build_id(kernel->header,
						   strpool_get(&kernel->names, map->path));
}

static void add_module(struct perf_kernel *kernel, const struct perf_kernel_map *module, int kcore)
{
	const char *name = strpool_get(&kernel->names, module->name);
	budget_charge(&kernel->builder->budget, COST_STEP, kernel->unplaced.len);
	struct kernel_unit *unit = take_module(&kernel->unplaced, name, module->start);
	const struct object_info info = { .id = id_of(kernel, module),
					  .runtime_addr = module->start };
	if (unit)
		add_unit(kernel, unit, info, kcore);
	else if (module->start)
		add_unit(kernel, nameless_unit(OBJECT_MODULE, name, module), info, -1);
}

/* perf inject can put a mapping just before the first sample that needs it, in each process. */
static void map_module(struct perf_kernel *kernel, struct perf_kernel_map map)
{
	budget_charge(&kernel->builder->budget, COST_STEP, kernel->modules.len);
	vec_for_each(known, &kernel->modules)
		if (compare_maps(known, &map) == 0)
			return;
	vec_push(&kernel->modules, map);
	if (kernel->loaded)
		add_module(kernel, &map, -1);
}

void perf_kernel_map(struct perf_kernel *kernel, const struct perf_mmap *mmap)
{
	const bool is_proper = text_starts_with(mmap->path, KERNEL_PATH);
	struct perf_kernel_map map = { .id = mmap->id, .start = mmap->start, .end = mmap->end };
	if (is_proper ? kernel->loaded : kernel->modules.len >= MAX_MODULES)
		return;
	budget_charge(&kernel->builder->budget, COST_TEXT_BYTE, 2 * strlen(mmap->path));
	map.path = strpool_add(&kernel->names, is_proper ? KERNEL_PATH : mmap->path);
	if (is_proper) {
		map.name = strpool_add(&kernel->names, mmap->path + strlen(KERNEL_PATH));
		kernel->reference_addr = map.name ? mmap->file_offset : 0;
		/* Old versions of perf map it from 0, but note where its first symbol is. */
		if (!map.start && kernel->reference_addr < map.end)
			map.start = kernel->reference_addr;
		kernel->proper = map;
	} else if (mmap->path[0] == '[' || mmap->path[0] == '/') {
		map.name = module_name(kernel, mmap->path);
		map_module(kernel, map);
	}
}

/* For a mapping from 0, as simpleperf makes it, or perf where the kernel hides its addresses. */
static struct perf_kernel_map guess_range(const struct perf_kernel *kernel)
{
	struct perf_kernel_map map = kernel->proper;
	map.start = kernel->header->arch == ARCH_X86_64 ? X86_64_TEXT_START : LOWEST_32_BIT_KERNEL;
	if (kernel->header->arch == ARCH_ARM64)
		map.start = UINT64_C(1) << 63;
	map.end = map.end > map.start ? map.end : UINT64_MAX;
	return map;
}

static void add_nameless_kernel(struct perf_kernel *kernel)
{
	/* An image counts from _stext, which only on x86 is the same place as _text. */
	const bool starts_at_stext =
		kernel->header->arch == ARCH_X86_64 ||
		strcmp(strpool_get(&kernel->names, kernel->proper.name), "_stext") == 0;
	const struct object_info info = { .id = starts_at_stext ? kernel->proper.id
								: (struct build_id){ 0 } };
	const struct perf_kernel_map map =
		kernel->proper.start ? kernel->proper : guess_range(kernel);
	if (kernel->proper.path)
		add_unit(kernel, nameless_unit(OBJECT_KERNEL, "", &map), info, -1);
	if (!kernel->builder->options->catalog.vmlinux && !kernel->builder->options->kallsyms)
		builder_add_note(
			kernel->builder, NOTE_KALLSYMS, NO_ID,
			kernel->proper.id.size
				? "a perf.data holds no kernel symbols, and this machine "
				  "does not have those of its kernel"
				: "a perf.data holds no kernel symbols, and this one has no "
				  "build ID to find them by",
			"pass the recording machine's /proc/kallsyms with --kallsyms");
}

static void apply_ksymbol(struct perf_kernel *kernel, const struct perf_ksymbol *ksymbol,
			  uint64_t time_ns)
{
	budget_charge(&kernel->builder->budget, COST_STEP, kernel->space.ranges.mappings.len);
	if (ksymbol->removed)
		kernel_space_unmap(&kernel->space, ksymbol->runtime_addr,
				   ksymbol->runtime_addr + ksymbol->size);
	else
		add_unit(kernel,
			 kernel_unit_create(ksymbol->kind, ksymbol->name, ksymbol->runtime_addr,
					    ksymbol->size),
			 (struct object_info){ .loaded_ns = time_ns }, -1);
}

static void prepare(struct perf_kernel *kernel)
{
	kernel->is_prepared = true;
	kernel->space.arch = kernel->header->arch;
	kernel->space.unknown_object = builder_unknown_object(kernel->builder, true);
	if (kernel->proper.path)
		kernel->proper.id = id_of(kernel, &kernel->proper);
}

/* Whether find_kallsyms() may well stop before this machine's. */
static bool has_quicker_kallsyms(const struct perf_kernel *kernel)
{
	AUTO_FREE char *cached = perf_files_cache_path(&kernel->proper.id, "kallsyms");
	AUTO_CLOSE int fd = kernel->modules.len ? -1 : perf_files_open(cached);
	return kernel->builder->options->kallsyms || kernel->header->kallsyms.len ||
	       kernel->folder || fd >= 0;
}

bool perf_kernel_is_on_its_way(struct perf_kernel *kernel)
{
	struct running_kallsyms *running = &kernel->running;
	if (UNLIKELY(!kernel->is_prepared)) {
		prepare(kernel);
		running->is_started = !has_quicker_kallsyms(kernel) && may_be_running(kernel);
		if (running->is_started)
			parallel_start(&running->task, read_and_parse, running);
	}
	return running->is_started && !kernel->loaded;
}

static void destroy_units(kernel_unit_vec *units)
{
	vec_for_each(unit, units)
		kernel_unit_destroy(*unit);
	vec_deinit(units);
}

static void drop_running(struct running_kallsyms *running)
{
	parallel_finish(&running->task);
	buffer_deinit(&running->text);
	destroy_units(&running->units);
}

void perf_kernel_load(struct perf_kernel *kernel)
{
	if (LIKELY(kernel->loaded))
		return;
	struct builder *builder = kernel->builder;
	kernel->loaded = true;
	/* That forgets what it was asked while it was empty. */
	kernel_space_deinit(&kernel->space);
	prepare(kernel);
	if (kernel->proper.id.size)
		builder_set_fact(builder, FACT_KERNEL_BUILD_ID,
				 build_id_format(&kernel->proper.id).text);
	AUTO_BUFFER struct buffer text = { 0 };
	const uint64_t slide = find_kallsyms(kernel, &text);
	drop_running(&kernel->running);
	kernel_unit_vec *parsed = &kernel->unplaced;
	/* simpleperf's text is part of the file, and each of its lines can make a unit. */
	budget_charge(&builder->budget, COST_FORMAT_BYTE, kernel->header->kallsyms.len);
	if (text.len && builder_has_room(builder))
		kallsyms_parse(text.data, text.len, false, parsed);
	AUTO_FREE char *kcore_path =
		kernel->folder ? xasprintf("%s/kcore_dir/kcore", kernel->folder) : NULL;
	AUTO_CLOSE int kcore = perf_files_open(kcore_path);
	if (parsed->len && parsed->data[0]->kind == OBJECT_KERNEL) {
		if (slide)
			slide_unit(parsed->data[0], slide);
		add_unit(kernel, TAKE(parsed->data[0]),
			 (struct object_info){ .id = kernel->proper.id }, kcore);
	} else {
		add_nameless_kernel(kernel);
	}
	/* A recorded size can reach over later modules, which then take their part of it. */
	vec_sort(&kernel->modules, compare_maps);
	for (size_t i = 0; i < kernel->modules.len && builder_has_room(builder); i++)
		add_module(kernel, &kernel->modules.data[i], kcore);
	for (size_t i = 0; i < kernel->early_ksymbols.len && builder_has_room(builder); i++)
		apply_ksymbol(kernel, &kernel->early_ksymbols.data[i].ksymbol,
			      kernel->early_ksymbols.data[i].time_ns);
}

void perf_kernel_ksymbol(struct perf_kernel *kernel, const struct perf_ksymbol *ksymbol,
			 uint64_t time_ns)
{
	if (ksymbol->runtime_addr + ksymbol->size <= ksymbol->runtime_addr)
		return;
	budget_charge(&kernel->builder->budget, COST_KERNEL_SYMBOL, 1);
	budget_charge(&kernel->builder->budget, COST_TEXT_BYTE, strlen(ksymbol->name));
	if (kernel->loaded) {
		apply_ksymbol(kernel, ksymbol, time_ns);
		return;
	}
	struct perf_early_ksymbol early = { *ksymbol, time_ns };
	early.ksymbol.name =
		strpool_get(&kernel->names, strpool_add(&kernel->names, ksymbol->name));
	vec_push(&kernel->early_ksymbols, early);
}

void perf_kernel_deinit(struct perf_kernel *kernel)
{
	kernel_space_deinit(&kernel->space);
	drop_running(&kernel->running);
	destroy_units(&kernel->units);
	destroy_units(&kernel->unplaced);
	vec_deinit(&kernel->early_ksymbols);
	vec_deinit(&kernel->modules);
	buffer_deinit(&kernel->given_kallsyms);
	strpool_deinit(&kernel->names);
}
