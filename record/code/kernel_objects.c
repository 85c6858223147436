#include "record/code/kernel_objects.h"

#include "record/code/code_references.h"
#include "record/code/kernel_units.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"

#include <inttypes.h>

struct capture {
	struct kernel_code *code;
	const struct symbol *function;
};

static void capture_cold_part(void *context, uint64_t target)
{
	const struct capture *capture = context;
	const struct symbol *symbol = symtab_find(&capture->code->unit->symtab, target);
	if (symbol && references_is_cold_part(symbol, capture->function))
		kernel_code_capture(capture->code, symbol->start, symbol->size);
}

/* The kernel proper stays, so a function at a time will do. A module may go: take all of it. */
static void capture_function(void *context, uint32_t serial, const struct symbol *function)
{
	const struct kernel *kernel = context;
	struct kernel_code *code = objects_find(kernel->objects, serial)->kernel;
	if (!kernel->has_kcore)
		return;
	if (code->unit->kind != OBJECT_KERNEL) {
		kernel_code_capture_all(code);
		return;
	}
	const struct symbol *hot = references_find_hot_part(&code->unit->symtab, function);
	if (hot)
		kernel_code_capture(code, hot->start, hot->size);
	kernel_code_capture(code, function->start, function->size);
	AUTO_FREE uint8_t *bytes = xmalloc(function->size);
	struct capture capture = { code, function };
	if (kernel_code_read(code, function->start, bytes, function->size))
		references_scan(arch_of_host(), function->start, bytes, function->size,
				capture_cold_part, &capture);
}

static void remove_object(struct kernel *kernel, uint32_t serial, uint64_t time_ns)
{
	struct object *object = objects_find(kernel->objects, serial);
	if (!object || object->info.kind == OBJECT_KERNEL)
		return;
	kernel_space_remove(&kernel->space, serial);
	object->in_use = false;
	object->used_ns = time_ns;
}

static struct object *add_object(struct kernel *kernel, struct kernel_code *code, uint64_t time_ns)
{
	struct object_info info = kernel_code_describe(code);
	info.loaded_ns = time_ns;
	struct object *object = objects_add(kernel->objects, &info);
	object->kernel = code;
	kernel_space_add(&kernel->space, code->unit, object->serial);
	return object;
}

static void note_hidden_symbols(struct kernel *kernel)
{
	const int64_t restriction = machine_self()->kptr_restrict;
	notes_add(kernel->notes, NOTE_KALLSYMS, NO_ID, remedy_for_hidden_addresses(),
		  "kernel functions have no names: /proc/kallsyms hides its addresses "
		  "(kernel.kptr_restrict is %" PRId64 ")",
		  restriction);
}

void kernel_load(struct kernel *kernel)
{
	kernel->space.on_function = capture_function;
	kernel->space.context = kernel;
	kernel_unit_vec units = { 0 };
	kernel_units_read(false, &units);
	if (!units.len || units.data[0]->kind != OBJECT_KERNEL)
		note_hidden_symbols(kernel);
	vec_for_each(unit, &units) {
		struct kernel_code *code = kernel_code_create(TAKE(*unit));
		add_object(kernel, code, 0);
		/* Nothing tells later whether a BPF program's memory still holds that program. */
		if (kernel->has_kcore &&
		    (kernel->mode == KCORE_FULL || object_traits[code->unit->kind].is_generated))
			kernel_code_capture_all(code);
	}
	kernel_units_deinit(&units);
}

void kernel_deinit(struct kernel *kernel)
{
	kernel_space_deinit(&kernel->space);
	vec_deinit(&kernel->init_code);
}

/* With a name, that module; without, every BPF program and trampoline. */
static void remove_objects(struct kernel *kernel, const char *module, uint64_t time_ns)
{
	for (size_t i = kernel->space.units.len; i--;) {
		const struct kernel_place place = kernel->space.units.data[i];
		if (module ? place.unit->kind == OBJECT_MODULE &&
				     strcmp(place.unit->name, module) == 0
			   : object_traits[place.unit->kind].is_generated)
			remove_object(kernel, place.object, time_ns);
	}
}

static void load_module(struct kernel *kernel, struct kernel_change *change)
{
	/* Init code is freed without a word, and the next module is the likeliest to take its
	 * place. */
	vec_for_each(range, &kernel->init_code)
		if (kernel_space_find(&kernel->space, range->start) == range->object)
			kernel_space_unmap(&kernel->space, range->start, range->end);
	kernel->init_code.len = 0;
	if (!change->code) {
		notes_add(kernel->notes, NOTE_MODULES, NO_ID, "keep it loaded for a moment longer",
			  "module %s was gone before krec could read it, so its samples have no "
			  "names",
			  change->module);
		return;
	}
	const struct object *object = add_object(kernel, TAKE(change->code), change->time_ns);
	const struct mapping *init = address_space_find(
		&object->kernel->unit->text, kernel_code_section(object->kernel, ".init.text"));
	if (init && init->start != object->info.runtime_addr)
		vec_push(&kernel->init_code,
			 (struct mapping){ init->start, init->end, 0, object->serial });
}

void kernel_apply_change(struct kernel *kernel, struct kernel_change *change)
{
	const struct object *at_address = objects_find(
		kernel->objects, kernel_space_find(&kernel->space, change->runtime_addr));
	switch (change->kind) {
	case CHANGE_MODULE_LOADED:
	case CHANGE_MODULE_FREED:
		remove_objects(kernel, change->module, change->time_ns);
		if (change->kind == CHANGE_MODULE_LOADED && kernel->space.kernel)
			load_module(kernel, change);
		break;
	case CHANGE_SYMBOL_ADDED:
	case CHANGE_SYMBOL_REMOVED:
		if (at_address && at_address->info.runtime_addr == change->runtime_addr)
			remove_object(kernel, at_address->serial, change->time_ns);
		if (change->code)
			add_object(kernel, TAKE(change->code), change->time_ns);
		break;
	case CHANGE_RECORDS_LOST:
		kernel->pokes_are_reported = false;
		remove_objects(kernel, NULL, change->time_ns);
		notes_add(kernel->notes, NOTE_LOSS, NO_ID,
			  "annotation flags what changed, but not when",
			  "some records of changes to the kernel's code were lost");
		break;
	}
}

void kernel_apply_poke(struct kernel *kernel, const struct perf_poke *record, uint64_t time_ns)
{
	const uint64_t addr = record->runtime_addr;
	const struct object *object =
		objects_find(kernel->objects, kernel_space_find(&kernel->space, addr));
	if (!object || !record->new_size)
		return;
	/* Code that is new, such as a trampoline's, comes with no old bytes. */
	AUTO_FREE uint8_t *old = xmalloc(record->new_size);
	if (record->old_size < record->new_size &&
	    !kernel_code_read(object->kernel, addr, old, record->new_size))
		return;
	memcpy(old, record->old_bytes, MIN(record->old_size, record->new_size));
	if (kernel_code_write(object->kernel, addr, record->new_bytes, record->new_size) &&
	    memcmp(old, record->new_bytes, record->new_size) != 0)
		kernel->on_poke(kernel->context, object->serial,
				&(struct text_poke){ time_ns, addr, old, record->new_bytes,
						     record->new_size, false });
}

struct comparison {
	const struct kernel *kernel;
	uint32_t serial;
};

static void report_change(void *context, const struct text_poke *change)
{
	const struct comparison *comparison = context;
	comparison->kernel->on_poke(comparison->kernel->context, comparison->serial, change);
}

void kernel_find_unreported_pokes(struct kernel *kernel)
{
	if (kernel->pokes_are_reported || !kernel->has_kcore)
		return;
	vec_for_each(place, &kernel->space.units)
		kernel_code_compare(objects_find(kernel->objects, place->object)->kernel,
				    report_change, &(struct comparison){ kernel, place->object });
}
