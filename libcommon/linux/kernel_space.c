#include "libcommon/linux/kernel_space.h"

#include "libcommon/base/text.h"

enum code_class {
	CLASS_CODE,
	CLASS_ENTRY, /* of an interrupt or exception: the frame above it was not calling */
	CLASS_GARBAGE,
	CLASS_BITS = 2,
};

enum {
	MAX_SEEN = 1 << 20,
	MAX_UNITS_SEARCHED = 512,
};

/* How far modules can lie from the kernel. */
#define MODULE_REACH (UINT64_C(2) << 30)

void kernel_space_add(struct kernel_space *space, const struct kernel_unit *unit, uint32_t object)
{
	vec_for_each(range, &unit->text.mappings)
		address_space_map(&space->ranges, (struct mapping){ range->start, range->end,
								    range->start, object });
	struct mapping boot_text = unit->boot_text;
	boot_text.object = object;
	address_space_map(&space->ranges, boot_text);
	const size_t index = vec_upper_bound(&space->units, object, object);
	vec_splice(&space->units, index, 0, 1);
	space->units.data[index] = (struct kernel_place){ object, unit };
	if (unit->kind == OBJECT_KERNEL)
		space->kernel = unit;
	hashmap_deinit(&space->seen);
}

void kernel_space_remove(struct kernel_space *space, uint32_t object)
{
	const size_t after = vec_upper_bound(&space->units, object, object);
	if (!after || space->units.data[after - 1].object != object)
		return;
	if (space->units.data[after - 1].unit == space->kernel)
		space->kernel = NULL;
	vec_splice(&space->units, after - 1, 1, 0);
	address_space_unmap_object(&space->ranges, object);
	hashmap_deinit(&space->seen);
}

void kernel_space_unmap(struct kernel_space *space, uint64_t start, uint64_t end)
{
	address_space_unmap(&space->ranges, start, end);
	hashmap_deinit(&space->seen);
}

uint32_t kernel_space_find(const struct kernel_space *space, uint64_t runtime_addr)
{
	const struct mapping *range = address_space_find(&space->ranges, runtime_addr);
	return range ? range->object : NO_ID;
}

static bool is_entry_code(const char *name)
{
	static const char *const prefixes[] = { "asm_exc_",
						"asm_sysvec_",
						"asm_common_interrupt",
						"asm_spurious_interrupt",
						"asm_fred_entrypoint",
						"end_repeat_nmi",
						"el1h_64_",
						"el1_irq",
						"el1_sync" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return !text_ends_with(name, "_handler");
	return false;
}

static bool cannot_be_code(const struct kernel_space *space, uint64_t addr)
{
	if (space->arch == ARCH_X86_64 ? addr < X86_64_TEXT_START
				       : space->arch == ARCH_ARM64 && !(addr >> 63))
		return true;
	const struct kernel_unit *kernel = space->kernel;
	if (!kernel || !kernel->text.mappings.len || !kernel->symtab.symbols.len)
		return false;
	/* Outside its text, all of the kernel's image is data. */
	const struct symbol *last = &kernel->symtab.symbols.data[kernel->symtab.symbols.len - 1];
	return addr >= kernel->text.mappings.data[0].start && addr < last->start + last->size;
}

static const struct kernel_unit *unit_of(const struct kernel_space *space, uint32_t object)
{
	return space->units.data[vec_upper_bound(&space->units, object, object) - 1].unit;
}

/*
 * kallsyms has no sizes, and strings have no symbols, so among constants a symbol seems to reach
 * over much that is not its own. There, and in a module, only a variable's start is named.
 */
const struct symbol *kernel_space_find_symbol(struct kernel_space *space, uint64_t runtime_addr)
{
	const struct kernel_unit *kernel = space->kernel;
	if (!kernel || !kernel->text.mappings.len ||
	    runtime_addr - kernel->text.mappings.data[0].start + MODULE_REACH > 2 * MODULE_REACH)
		return NULL;
	const uint32_t object = kernel_space_find(space, runtime_addr);
	const struct symbol *symbol = symtab_find(
		&(object == NO_ID ? kernel : unit_of(space, object))->symtab, runtime_addr);
	if (object != NO_ID)
		return symbol;
	if (symbol && symbol->kind == SYMBOL_DATA)
		return symbol;
	for (size_t i = 0; !symbol && i < MIN(space->units.len, (size_t)MAX_UNITS_SEARCHED); i++)
		symbol = symtab_find(&space->units.data[i].unit->symtab, runtime_addr);
	return symbol && symbol->start == runtime_addr ? symbol : NULL;
}

/* The object, shifted left, and the enum code_class. */
static uint32_t classify(struct kernel_space *space, uint64_t addr)
{
	const uint32_t object = kernel_space_find(space, addr);
	if (object == NO_ID)
		return space->unknown_object << CLASS_BITS |
		       (cannot_be_code(space, addr) ? CLASS_GARBAGE : CLASS_CODE);
	const struct symbol *function = symtab_find(&unit_of(space, object)->symtab, addr);
	if (function && space->on_function)
		space->on_function(space->context, object, function);
	return object << CLASS_BITS |
	       (function && is_entry_code(function->name) ? CLASS_ENTRY : CLASS_CODE);
}

static uint32_t look_up(struct kernel_space *space, uint64_t addr)
{
	uint32_t found = hashmap_get(&space->seen, addr);
	if (UNLIKELY(found == NO_ID)) {
		if (space->seen.len >= MAX_SEEN)
			hashmap_clear(&space->seen);
		found = classify(space, addr);
		hashmap_put(&space->seen, addr, found);
	}
	return found;
}

struct raw_frame kernel_space_frame_at(struct kernel_space *space, uint64_t runtime_addr)
{
	return (struct raw_frame){ runtime_addr, look_up(space, runtime_addr) >> CLASS_BITS,
				   false };
}

size_t kernel_space_frames(struct kernel_space *space, const struct perf_sample *sample,
			   struct raw_frame *frames, size_t max)
{
	const size_t len = sample->in_kernel ? MAX(sample->kernel_chain_len, (size_t)1) : 0;
	size_t count = 0;
	enum code_class below = CLASS_ENTRY;
	for (size_t i = 0; i < len && count < max; i++) {
		/* With a precise event, the IP is more exact than the chain's first word. */
		uint64_t addr = sample->ip;
		if (i || (!addr && sample->kernel_chain_len))
			memcpy(&addr, sample->kernel_chain + 8 * i, 8);
		const bool is_return = below != CLASS_ENTRY;
		const uint32_t found = look_up(space, addr - is_return);
		const enum code_class class = found & ((1U << CLASS_BITS) - 1);
		if (class != CLASS_GARBAGE || !i)
			frames[count++] =
				(struct raw_frame){ addr, found >> CLASS_BITS, is_return };
		else if (below != CLASS_GARBAGE)
			frames[count++] = (struct raw_frame){ 0, space->unknown_object, false };
		below = class;
	}
	/* A gap needs no mark where nothing comes after it. */
	return count > 1 && below == CLASS_GARBAGE ? count - 1 : count;
}

void kernel_space_deinit(struct kernel_space *space)
{
	address_space_deinit(&space->ranges);
	vec_deinit(&space->units);
	hashmap_deinit(&space->seen);
}
