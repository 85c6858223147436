#include "record/probe_sites.h"

#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"
#include "libcommon/elf/go_module.h"
#include "libcommon/elf/symbols.h"
#include "libcommon/elf/usdt.h"
#include "libcommon/unwind/code/operation.h"
#include "record/events/operands.h"

#include <inttypes.h>

enum {
	MAX_LISTED_SIZE = 400 /* of the names in a message */
};

static bool find_offset(struct binary *binary, uint64_t elf_vaddr, uint64_t *ret_file_offset)
{
	const struct binary_layout *layout = binary_layout(binary);
	return segments_to_offset(layout->segments.data, layout->segments.len, elf_vaddr,
				  ret_file_offset);
}

/* A place that has several names is probed once. */
static struct error *add_site(struct binary *binary, uint64_t elf_vaddr, struct probe_site site,
			      probe_site_vec *out)
{
	if (!find_offset(binary, elf_vaddr, &site.file_offset))
		return error_format("the file has no code at 0x%" PRIx64
				    "; name the binary itself, not its debug file",
				    elf_vaddr);
	vec_for_each(known, out)
		if (known->file_offset == site.file_offset)
			return NULL;
	if (out->len == PROBE_MAX_SITES)
		return error_format("it is in more than %d places; probe one by its address",
				    PROBE_MAX_SITES);
	vec_push(out, site);
	return NULL;
}

static bool is_indirect(struct binary *binary, uint32_t table_type, const char *name)
{
	const struct binary_layout *layout = binary_layout(binary);
	CLEANUP(arena_deinit) struct arena names = { 0 };
	struct elf_symbols table;
	error_discard(elf_symbols_read(binary, table_type, &names, &table));
	bool found = false;
	for (size_t i = 0; !found && i < table.entries.len / elf_symbol_size(layout); i++) {
		const struct elf_symbol symbol = elf_symbols_at(&table, layout, i);
		found = symbol.type == STT_GNU_IFUNC &&
			strcmp(elf_symbols_name(&table, &symbol), name) == 0;
	}
	buffer_deinit(&table.entries);
	return found;
}

/* The kernel takes any offset, and a breakpoint within an instruction breaks the program. */
static struct error *check_boundary(struct binary *binary, const struct symbol *function,
				    uint64_t offset)
{
	const enum arch arch = binary_layout(binary)->arch;
	if (offset >= function->size)
		return error_format("%s has only %" PRIu64 " bytes", function->name,
				    function->size);
	if (arch == ARCH_ARM64)
		return offset % 4 ? error_format("the offset is not a multiple of 4") : NULL;
	for (uint64_t at = 0; at < offset;) {
		uint8_t bytes[OPERATION_MAX_SIZE];
		const size_t size = MIN(sizeof(bytes), function->size - at);
		struct operation operation;
		if (arch != ARCH_X86_64 ||
		    !binary_read(binary, function->start + at, bytes, size) ||
		    !x86_64_decode(bytes, size, function->start + at, &operation))
			return error_format("krec cannot tell whether an instruction starts there; "
					    "probe the start of %s",
					    function->name);
		if (at + operation.size > offset)
			return error_format(
				"that is inside an instruction; the one there starts at "
				"%s+%" PRIu64,
				function->name, at);
		at += operation.size;
	}
	return NULL;
}

static struct error *add_in_function(struct binary *binary, const struct symbol *function,
				     uint64_t offset, bool is_return, probe_site_vec *out)
{
	const enum arch arch = binary_layout(binary)->arch;
	/* It passes arguments in its own way, and its runtime reads return addresses. */
	const bool is_go = go_module_is_expected(binary) && strchr(function->name, '.');
	const bool is_entry = !offset && !symtab_cold_parent_length(function->name);
	if (is_return && is_go)
		return error_format("a return probe can crash a Go program; use uprobe");
	if (is_return && !is_entry)
		return error_format("a return probe must be at the start of a function");
	struct probe_site site = { 0 };
	if (is_return && arch == arch_of_host())
		operands_at_return(arch, &site);
	else if (is_entry && !is_go && arch == arch_of_host())
		operands_at_entry(arch, &site);
	return check_boundary(binary, function, offset)
		       ?: add_site(binary, function->start + offset, site, out);
}

static struct error *no_such_function(const struct symtab *symtab, const char *name)
{
	AUTO_FREE char *import = xasprintf("%s@plt", name);
	struct nearest nearest = { .wanted = name };
	const char *mangled = NULL;
	vec_for_each(symbol, &symtab->symbols) {
		if (symbol->kind != SYMBOL_FUNCTION)
			continue;
		if (strcmp(symbol->name, import) == 0)
			return error_format("the file only calls %s; name the library that has it, "
					    "or probe %s",
					    name, import);
		nearest_offer(&nearest, symbol->name);
		if (!mangled && text_starts_with(symbol->name, "_Z") && strstr(symbol->name, name))
			mangled = symbol->name;
	}
	if (mangled || nearest.best)
		return error_format("no such function; did you mean %s?", mangled ?: nearest.best);
	return error_format("no such function; it may be inlined or stripped, and nm lists those "
			    "that are there");
}

static struct error *find_function(struct binary *binary, const struct symtab *symtab,
				   const struct probe_query *query, probe_site_vec *out)
{
	if (is_indirect(binary, SHT_DYNSYM, query->name) ||
	    is_indirect(binary, SHT_SYMTAB, query->name))
		return error_format("%s is an IFUNC, which only picks the code for this CPU; probe "
				    "that code by its name or address, or %s@plt in the caller",
				    query->name, query->name);
	struct error *error = NULL;
	vec_for_each(symbol, &symtab->symbols)
		if (!error && symbol->kind == SYMBOL_FUNCTION &&
		    strcmp(symbol->name, query->name) == 0)
			error = add_in_function(binary, symbol, query->offset, query->is_return,
						out);
	return error || out->len ? error : no_such_function(symtab, query->name);
}

/* Where no symbol covers the address, the user's word is taken that an instruction starts there. */
static struct error *find_address(struct binary *binary, struct symtab *symtab,
				  const struct probe_query *query, probe_site_vec *out)
{
	symtab_freeze(symtab);
	const struct symbol *symbol = symtab_find(symtab, query->offset);
	if (symbol && symbol->kind != SYMBOL_FUNCTION)
		return error_format("that is the address of data, %s", symbol->name);
	if (symbol)
		return add_in_function(binary, symbol, query->offset - symbol->start,
				       query->is_return, out);
	struct probe_site site = { 0 };
	if (query->is_return && binary_layout(binary)->arch == arch_of_host())
		operands_at_return(arch_of_host(), &site);
	return add_site(binary, query->offset, site, out);
}

static struct error *no_such_probe(const struct usdt_notes *notes, const struct probe_query *query)
{
	if (!notes->notes.len)
		return error_format("the file has no USDT probes; use uprobe for a function");
	AUTO_FREE char *wanted = xasprintf("%s:%s", query->provider, query->name);
	AUTO_BUFFER struct buffer names = { 0 };
	AUTO_BUFFER struct buffer list = { 0 };
	vec_for_each(note, &notes->notes)
		buffer_printf(&names, "%s:%s%c", note->provider, note->name, '\0');
	struct nearest nearest = { .wanted = wanted };
	for (struct cursor in = cursor_make(names.data, names.len); cursor_left(&in);) {
		const char *name = cursor_string(&in);
		nearest_offer(&nearest, name);
		if (list.len < MAX_LISTED_SIZE && !strstr(buffer_text(&list), name))
			buffer_printf(&list, "%s%s", list.len ? ", " : "", name);
	}
	if (nearest.best)
		return error_format("no such probe; did you mean %s?", nearest.best);
	return error_format("no such probe; the file has %s%s", buffer_text(&list),
			    list.len < MAX_LISTED_SIZE ? "" : " and more (see readelf -n)");
}

static struct error *find_usdt(struct binary *binary, const struct probe_query *query,
			       probe_site_vec *out)
{
	const enum arch arch = binary_layout(binary)->arch;
	CLEANUP(usdt_notes_deinit) struct usdt_notes notes = { 0 };
	struct error *error = usdt_notes_read(binary, &notes);
	vec_for_each(note, &notes.notes) {
		/* The linker leaves the notes of code that it has discarded, at address 0. */
		if (error || !note->elf_vaddr || strcmp(note->provider, query->provider) != 0 ||
		    strcmp(note->name, query->name) != 0)
			continue;
		struct probe_site site = { 0 };
		operands_parse(arch == arch_of_host() ? arch : ARCH_UNKNOWN, note->operands, &site);
		if (note->semaphore_vaddr &&
		    !find_offset(binary, note->semaphore_vaddr, &site.semaphore_offset))
			return error_format(
				"its semaphore is not in the file, so the kernel cannot "
				"set it");
		error = add_site(binary, note->elf_vaddr, site, out);
	}
	return error || out->len ? error : no_such_probe(&notes, query);
}

struct error *probe_sites_find(struct binary *binary, const struct probe_query *query,
			       probe_site_vec *out)
{
	if (query->provider)
		return find_usdt(binary, query, out);
	CLEANUP(symtab_deinit) struct symtab symtab = { 0 };
	/* What could be read may well have the function. */
	error_discard(binary_read_symbols(binary, &symtab));
	return query->name ? find_function(binary, &symtab, query, out)
			   : find_address(binary, &symtab, query, out);
}
