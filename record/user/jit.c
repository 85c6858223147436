#include "record/user/jit.h"

#include "record/machine.h"

#define ONE_JIT_BUDGET (48 * MIB)
#define ALL_JITS_BUDGET (128 * MIB)
#define MAX_LINE_LEN MIB

enum {
	MAX_NAME_LEN = 4096,
	MAX_READS_PER_UPDATE = 64
};

struct jit *jit_create(struct jit_context *context, uint32_t pid, uint64_t start_unix_ns)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));
	jit->context = context;
	jit->reader = jit_reader_create(pid, start_unix_ns, context->trusted);
	return jit;
}

static size_t memory_of(const struct jit_symbol *symbol)
{
	return 2 * sizeof(*symbol) + strlen(symbol->name) + (symbol->code ? symbol->size : 0);
}

static void forget_oldest(struct jit *jit, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const size_t memory = memory_of(&jit->symbols.data[i]);
		jit->memory -= memory;
		jit->context->memory -= memory;
		free((char *)jit->symbols.data[i].name);
	}
	vec_splice(&jit->symbols, 0, count, 0);
	jit->forgotten += count;
	hashmap_clear(&jit->index_by_start);
}

void jit_destroy(struct jit *jit)
{
	if (!jit)
		return;
	forget_oldest(jit, jit->symbols.len);
	vec_deinit(&jit->symbols);
	hashmap_deinit(&jit->index_by_start);
	jit_reader_destroy(jit->reader);
	free(jit);
}

static void add_symbol(struct jit *jit, struct jit_symbol symbol)
{
	/* A rough entry was made after the last look at the file. Later ones win by being later. */
	const uint64_t last_ns =
		jit->symbols.len ? jit->symbols.data[jit->symbols.len - 1].since_ns : 0;
	if (symbol.time_is_rough)
		symbol.since_ns = MAX(jit->read_ns, last_ns + 1);
	const size_t name_len = strnlen(symbol.name, MAX_NAME_LEN);
	const bool keeps_code =
		symbol.code && jit->context->keeps_code && jit->memory < ONE_JIT_BUDGET / 2;
	char *own = xmalloc(name_len + 1 + (keeps_code ? symbol.size : 0));
	memcpy(own, symbol.name, name_len);
	own[name_len] = '\0';
	symbol.name = own;
	symbol.code = keeps_code ? memcpy(own + name_len + 1, symbol.code, symbol.size) : NULL;
	if (jit->dump.started)
		hashmap_put(&jit->index_by_start, symbol.start, (uint32_t)jit->symbols.len);
	vec_push(&jit->symbols, symbol);
	jit->memory += memory_of(&symbol);
	jit->context->memory += memory_of(&symbol);
	if (jit->memory > ONE_JIT_BUDGET || jit->context->memory > ALL_JITS_BUDGET)
		forget_oldest(jit, (jit->symbols.len + 1) / 2);
}

static void parse_dump(struct jit *jit, struct cursor *in)
{
	struct jit_symbol symbol;
	for (uint64_t moved_from;
	     jit_files_next_dump_entry(in, &jit->dump, &symbol, &moved_from);) {
		const uint32_t before =
			moved_from ? hashmap_get(&jit->index_by_start, moved_from) : NO_ID;
		if (before != NO_ID)
			symbol.name = jit->symbols.data[before].name;
		add_symbol(jit, symbol);
	}
}

static void parse_new_bytes(struct jit *jit)
{
	struct jit_reader *reader = jit->reader;
	if (reader->restarted)
		jit->dump = (struct jitdump_state){ 0 };
	reader->restarted = false;
	struct cursor in = cursor_make(reader->bytes.data, reader->bytes.len);
	if (reader->dump_path) {
		parse_dump(jit, &in);
	} else {
		AUTO_BUFFER struct buffer name = { 0 };
		for (struct jit_symbol symbol; jit_files_next_map_entry(&in, &name, &symbol);)
			add_symbol(jit, symbol);
	}
	if (jit->dump.malformed) {
		reader->refusal = "it is malformed";
		reader->has_more = false;
		in.pos = reader->bytes.len;
	} else if (!reader->dump_path && cursor_left(&in) > MAX_LINE_LEN) {
		/* Such as the hole left by truncating a map in use. The rest of it is no entry. */
		in.pos = reader->bytes.len - 1;
		reader->bytes.data[in.pos] = '#';
	}
	vec_splice(&reader->bytes, 0, in.pos, 0);
	if (!reader->bytes.len)
		buffer_deinit(&reader->bytes);
}

void jit_update(struct jit *jit)
{
	const uint64_t start_ns = machine_now_ns();
	for (int reads = 0; jit->reader && reads < MAX_READS_PER_UPDATE; reads++) {
		if (!guard_run(jit->context->guard, jit_reader_run, jit->reader)) {
			jit->reader = NULL;
			break;
		}
		parse_new_bytes(jit);
		if (!jit->reader->has_more)
			break;
	}
	jit->read_ns = start_ns;
}
