#include "libcommon/jit/jit_log.h"

enum {
	MAX_NAME_LEN = 4096
};

static uint64_t identity_of(const struct jit_symbol *symbol)
{
	return hashmap_hash_bytes(symbol->name, strnlen(symbol->name, MAX_NAME_LEN),
				  hashmap_key(symbol->start, symbol->size));
}

static void keep(struct jit_log *log, const struct jit_symbol *symbol)
{
	if (log->dump.started)
		hashmap_put(&log->index_by_start, symbol->start,
			    (uint32_t)log->symbols.symbols.len);
	jit_symbols_add(&log->symbols, symbol);
	log->memory += 2 * sizeof(*symbol) + strlen(symbol->name) + symbol->cfi_size +
		       (symbol->code ? symbol->size : 0);
}

static void add(struct jit_log *log, struct jit_symbol symbol)
{
	AUTO_FREE char *cut =
		strlen(symbol.name) > MAX_NAME_LEN ? xstrndup(symbol.name, MAX_NAME_LEN) : NULL;
	symbol.name = cut ?: symbol.name;
	symbol.code = log->keeps_code ? symbol.code : NULL;
	/* Among rough entries, the later wins by being later. */
	if (symbol.time_is_rough)
		symbol.since_ns = log->rough_ns = MAX(log->looked_ns, log->rough_ns + 1);
	keep(log, &symbol);
}

bool jit_log_read_map(struct jit_log *log, struct cursor *in)
{
	struct jit_symbol symbol;
	if (!jit_files_next_map_entry(in, &log->name, &symbol))
		return false;
	const uint64_t identity = log->unrepeated.len ? identity_of(&symbol) : 0;
	const uint32_t twin = hashmap_get(&log->unrepeated, identity);
	if (twin == NO_ID) {
		add(log, symbol);
	} else {
		hashmap_remove(&log->unrepeated, identity);
		log->rough_ns = MAX(log->rough_ns, log->symbols.symbols.data[twin].since_ns);
	}
	return true;
}

bool jit_log_read_dump(struct jit_log *log, struct cursor *in)
{
	struct jit_symbol symbol;
	uint64_t moved_from;
	if (!jit_files_next_dump_entry(in, &log->dump, &symbol, &moved_from))
		return false;
	const uint32_t before = moved_from ? hashmap_get(&log->index_by_start, moved_from) : NO_ID;
	if (before != NO_ID) {
		const struct jit_symbol *moved = &log->symbols.symbols.data[before];
		symbol.name = moved->name;
		symbol.cfi = moved->cfi;
		symbol.cfi_size = moved->size == symbol.size ? moved->cfi_size : 0;
	}
	symbol.time_is_rough |= log->has_other_clock;
	hashmap_put(&log->unrepeated, identity_of(&symbol), (uint32_t)log->symbols.symbols.len);
	add(log, symbol);
	return true;
}

void jit_log_forget_older_half(struct jit_log *log)
{
	CLEANUP(jit_symbols_deinit) struct jit_symbols old = log->symbols;
	const size_t count = (old.symbols.len + 1) / 2;
	log->symbols = (struct jit_symbols){ 0 };
	log->forgotten += count;
	log->memory = 0;
	hashmap_clear(&log->index_by_start);
	hashmap_clear(&log->unrepeated);
	for (size_t i = count; i < old.symbols.len; i++)
		keep(log, &old.symbols.data[i]);
}

void jit_log_deinit(struct jit_log *log)
{
	jit_symbols_deinit(&log->symbols);
	hashmap_deinit(&log->index_by_start);
	hashmap_deinit(&log->unrepeated);
	buffer_deinit(&log->name);
}
