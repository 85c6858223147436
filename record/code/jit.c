#include "record/code/jit.h"

#include "record/host/machine.h"

#define ONE_JIT_BUDGET (48 * MIB)
#define ALL_JITS_BUDGET (128 * MIB)
#define MAX_LINE_LEN MIB

enum {
	MAX_READS_PER_UPDATE = 64
};

struct jit *jit_create(struct jit_context *context, uint32_t pid, uint64_t start_unix_ns,
		       const struct jit_runtime *runtime)
{
	struct jit *jit = xmalloc(sizeof(*jit));
	*jit = (struct jit){ context, runtime, start_unix_ns,
			     .map = jit_reader_create(pid, start_unix_ns),
			     .arenas = { .pid = pid } };
	jit->map->flag = runtime ? runtime->flag : NULL;
	jit->map->frames_flag = runtime ? runtime->frames_flag : NULL;
	return jit;
}

void jit_destroy(struct jit *jit)
{
	if (!jit)
		return;
	jit->context->memory -= jit->log.memory;
	jit_log_deinit(&jit->log);
	jit_arenas_deinit(&jit->arenas);
	jit_reader_destroy(jit->map);
	jit_reader_destroy(jit->dump);
	free(jit);
}

void jit_add_dump(struct jit *jit, uint64_t key, uint64_t runtime_addr)
{
	if (!jit->has_dump) {
		jit->has_dump = true;
		jit->dump = jit_reader_create(jit->arenas.pid, jit->start_unix_ns);
		jit_reader_use_dump(jit->dump, key, runtime_addr);
	}
	jit_update(jit);
}

static bool read_entry(struct jit *jit, bool is_dump, struct cursor *in)
{
	struct jit_log *log = &jit->log;
	const size_t others = jit->context->memory - log->memory;
	log->keeps_code = jit->context->keeps_code && log->memory < ONE_JIT_BUDGET / 2;
	const bool was_read = is_dump ? jit_log_read_dump(log, in) : jit_log_read_map(log, in);
	if (was_read && (log->memory > ONE_JIT_BUDGET || others + log->memory > ALL_JITS_BUDGET))
		jit_log_forget_older_half(log);
	jit->context->memory = others + log->memory;
	return was_read;
}

static void parse_new_bytes(struct jit *jit, struct jit_reader *reader)
{
	const bool is_dump = reader->is_dump;
	if (is_dump && reader->restarted)
		jit->log.dump = (struct jitdump_state){ 0 };
	reader->restarted = false;
	struct cursor in = cursor_make(reader->bytes.data, reader->bytes.len);
	while (read_entry(jit, is_dump, &in))
		continue;
	if (is_dump && jit->log.dump.malformed && !jit->log.dump.started) {
		reader->refusal = "it is malformed";
		reader->has_more = false;
		in.pos = reader->bytes.len;
	} else if (!is_dump && cursor_left(&in) > MAX_LINE_LEN) {
		/* Such as the hole left by truncating a map in use. The rest of it is no entry. */
		in.pos = reader->bytes.len - 1;
		reader->bytes.data[in.pos] = '#';
	}
	vec_splice(&reader->bytes, 0, in.pos, 0);
	if (!reader->bytes.len)
		buffer_deinit(&reader->bytes);
}

static void follow(struct jit *jit, struct jit_reader **reader)
{
	for (int reads = 0; *reader && reads < MAX_READS_PER_UPDATE; reads++) {
		if (!guard_run(jit->context->guard, jit_reader_run, *reader)) {
			*reader = NULL;
			break;
		}
		parse_new_bytes(jit, *reader);
		if (!(*reader)->has_more)
			break;
	}
}

void jit_update(struct jit *jit)
{
	const uint64_t start_ns = machine_now_ns();
	follow(jit, &jit->dump);
	follow(jit, &jit->map);
	jit->log.looked_ns = jit->read_ns = start_ns;
}

void jit_find_table(struct jit *jit, uint64_t runtime_addr, uint64_t time_ns,
		    struct unwind_region *region)
{
	struct jit_context *context = jit->context;
	struct jit_symbols *announced = &jit->log.symbols, *seen = &jit->arenas.trampolines;
	const enum arch arch = arch_of_host();
	/* Samples come in batches, so this is at most one look for each batch. */
	if (time_ns >= jit->read_ns && (announced->may_have_cfi || jit->has_dump))
		jit_update(jit);
	const struct unwind_region whole = *region;
	if (announced->may_have_cfi &&
	    jit_tables_narrow(&context->tables, announced, arch, runtime_addr, time_ns, region))
		return;
	jit_arenas_search(&jit->arenas, context->guard, &whole.mapping, runtime_addr);
	if (seen->symbols.len) {
		*region = whole;
		jit_tables_narrow(&context->tables, seen, arch, runtime_addr, time_ns, region);
	}
}
