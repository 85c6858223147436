/* Stores the JIT symbols that cover a sampled address. They may be announced after the sample. */
#include "record/output/embed_parts.h"
#include "record/user/jit.h"

static bool covers_any(const u64_vec *sorted, const struct jit_symbol *symbol)
{
	size_t low = 0, high = sorted->len;
	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		if (sorted->data[middle] < symbol->start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < sorted->len && sorted->data[low] - symbol->start < symbol->size;
}

static void store(struct embed *embed, struct embedded *embedded, struct jit_symbol symbol,
		  uint64_t number)
{
	if (!embed_claim(embedded, number, DONE_SYMBOL))
		return;
	if (symbol.code &&
	    !(embed_has_room(embed, symbol.size) && embed_charge_code(embed, symbol.size, true)))
		symbol.code = NULL;
	writer_put_jit_symbol(embed->options.writer, embedded->id, &symbol);
}

static void merge_addrs(u64_vec *all, const u64_vec *fresh)
{
	if (!fresh->len)
		return;
	vec_for_each(addr, fresh)
		vec_push(all, *addr);
	vec_sort(all, vec_compare_u64);
	size_t kept = 0;
	vec_for_each(addr, all)
		if (!kept || all->data[kept - 1] != *addr)
			all->data[kept++] = *addr;
	all->len = kept;
}

/* Unless they would take more than half of what --max-size leaves. */
static void store_all_from(struct embed *embed, struct embedded *embedded, size_t first)
{
	const struct jit *jit = embedded->object->jit;
	uint64_t size = 0;
	for (size_t i = first; i < jit->symbols.len; i++)
		size += sizeof(struct jit_symbol) + strlen(jit->symbols.data[i].name);
	if (!size || !embed_has_room(embed, 2 * size))
		return;
	for (size_t i = first; i < jit->symbols.len; i++)
		store(embed, embedded, jit->symbols.data[i], jit->forgotten + i);
}

static void store_matches(struct embed *embed, struct embedded *embedded)
{
	const struct jit *jit = embedded->object->jit;
	AUTO_VEC u64_vec fresh = { 0 };
	vec_for_each(wanted, &embedded->wanted)
		vec_push(&fresh, wanted->addr);
	vec_sort(&fresh, vec_compare_u64);
	merge_addrs(&embedded->jit_addrs, &fresh);
	const size_t first_new = (size_t)(MAX(embedded->jit_seen, jit->forgotten) - jit->forgotten);
	for (size_t i = fresh.len ? 0 : first_new; i < jit->symbols.len; i++) {
		const struct jit_symbol *symbol = &jit->symbols.data[i];
		if (covers_any(i < first_new ? &fresh : &embedded->jit_addrs, symbol))
			store(embed, embedded, *symbol, jit->forgotten + i);
	}
	/* krep's unwinding may find any of the others. */
	if (embed->options.is_raw)
		store_all_from(embed, embedded, first_new);
	embedded->jit_seen = jit->forgotten + jit->symbols.len;
}

static void note_what_is_missing(struct embed *embed, const struct embedded *embedded)
{
	const struct object *object = embedded->object;
	const struct jit_reader *reader = object->jit->reader;
	const char *why = !reader ? "its file system does not answer" : reader->refusal;
	if (why)
		notes_add(embed->options.notes, NOTE_JIT, object->serial,
			  "let the process write it itself, to a regular file",
			  "the JIT's map of process %u was not read: %s", object->info.pid, why);
	else if (!reader->found && embedded->jit_addrs.len)
		notes_add(embed->options.notes, NOTE_JIT, object->serial,
			  "start node with --perf-basic-prof, or java with "
			  "-XX:+UnlockDiagnosticVMOptions "
			  "-XX:+DumpPerfMapAtExit",
			  "process %u ran JIT code and wrote no perf map", object->info.pid);
	else if (!reader->dump_path && reader->bytes.len)
		notes_add(embed->options.notes, NOTE_JIT, object->serial,
			  "let the JIT flush its map, and end each line with a line feed",
			  "the last line in the JIT's map of process %u is cut, and was not used",
			  object->info.pid);
	else if (object->jit->forgotten)
		notes_add(embed->options.notes, NOTE_JIT, object->serial,
			  "restart the process to shorten its map",
			  "the oldest JIT names of process %u were dropped to bound krec's memory",
			  object->info.pid);
}

void embed_flush_jit(struct embed *embed, struct embedded *embedded, bool is_last)
{
	if (embed->options.settings->embed == EMBED_NONE)
		return;
	/* A JVM writes its map as it exits. */
	if (is_last)
		jit_update(embedded->object->jit);
	store_matches(embed, embedded);
	if (is_last)
		note_what_is_missing(embed, embedded);
}
