/* Stores the JIT symbols that cover a sampled address. They may be announced after the sample. */
#include "record/code/jit.h"
#include "record/host/proc.h"
#include "record/output/embed_state.h"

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
	if (!embed->options.is_raw)
		symbol.cfi_size = 0;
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
	const struct jit_log *log = &embedded->object->jit->log;
	uint64_t size = 0;
	for (size_t i = first; i < log->symbols.symbols.len; i++)
		size += sizeof(struct jit_symbol) + strlen(log->symbols.symbols.data[i].name) +
			log->symbols.symbols.data[i].cfi_size;
	if (!size || !embed_has_room(embed, 2 * size))
		return;
	for (size_t i = first; i < log->symbols.symbols.len; i++)
		store(embed, embedded, log->symbols.symbols.data[i], log->forgotten + i);
}

static void store_matches(struct embed *embed, struct embedded *embedded)
{
	const struct jit_log *log = &embedded->object->jit->log;
	AUTO_VEC u64_vec fresh = { 0 };
	vec_for_each(wanted, &embedded->wanted)
		vec_push(&fresh, wanted->addr);
	vec_sort(&fresh, vec_compare_u64);
	merge_addrs(&embedded->jit_addrs, &fresh);
	const size_t first_new = (size_t)(MAX(embedded->jit_seen, log->forgotten) - log->forgotten);
	for (size_t i = fresh.len ? 0 : first_new; i < log->symbols.symbols.len; i++) {
		const struct jit_symbol *symbol = &log->symbols.symbols.data[i];
		if (covers_any(i < first_new ? &fresh : &embedded->jit_addrs, symbol))
			store(embed, embedded, *symbol, log->forgotten + i);
	}
	/* krep's unwinding may find any of the others. */
	if (embed->options.is_raw)
		store_all_from(embed, embedded, first_new);
	embedded->jit_seen = log->forgotten + log->symbols.symbols.len;
}

/* Only now is it known which of the trampolines that were found in memory no file will name. */
static void store_unlisted_trampolines(struct embed *embed, struct embedded *embedded)
{
	struct jit *jit = embedded->object->jit;
	const struct jit_symbols *all = &jit->arenas.trampolines;
	const bool stores_all = embed->options.is_raw && all->symbols.len &&
				embed_has_room(embed, 32 * all->symbols.len);
	vec_for_each(symbol, &all->symbols)
		if ((stores_all || covers_any(&embedded->jit_addrs, symbol)) &&
		    jit_symbols_find(&jit->log.symbols, symbol->start, UINT64_MAX) == NO_ID)
			writer_put_jit_symbol(embed->options.writer, embedded->id, symbol);
}

/* Why a file that is there was not read, or NULL. A namesake's map is no news beside a jitdump. */
static const char *find_refusal(const struct jit *jit)
{
	if (!jit->map || (jit->has_dump && !jit->dump))
		return "its file system does not answer";
	return jit->has_dump ? jit->dump->refusal : jit->map->refusal;
}

static bool is_running(uint32_t pid)
{
	struct proc_status status;
	return proc_read_status(pid, &status) && proc_is_running(&status);
}

static bool lacks_many_names(struct jit *jit, const u64_vec *addrs)
{
	size_t unnamed = 0;
	vec_for_each(addr, addrs)
		unnamed += jit_symbols_find(&jit->log.symbols, *addr, UINT64_MAX) == NO_ID;
	return unnamed > addrs->len / 10;
}

static void note_what_is_missing(struct embed *embed, const struct embedded *embedded)
{
	struct notes *notes = embed->options.notes;
	const struct object *object = embedded->object;
	const uint32_t pid = object->info.pid;
	struct jit *jit = object->jit;
	const char *why = find_refusal(jit);
	if (why)
		notes_add(notes, NOTE_JIT, object->serial,
			  "let the process write it itself, to a regular file",
			  "the JIT's map of process %u was not read: %s", pid, why);
	else if (jit->log.dump.had_damage && !jit->map->found)
		notes_add(notes, NOTE_JIT, object->serial,
			  "if it forks, have it write a perf map instead",
			  "malformed parts of the jitdump of process %u were skipped", pid);
	else if (jit->log.forgotten)
		notes_add(notes, NOTE_JIT, object->serial, "restart the process to shorten its map",
			  "the oldest JIT names of process %u were dropped to bound krec's memory",
			  pid);
	else if (jit->map->bytes.len)
		notes_add(notes, NOTE_JIT, object->serial,
			  "let the JIT flush its map, and end each line with a line feed",
			  "the last line in the JIT's map of process %u is cut, and was not used",
			  pid);
	else if (jit->map->found || !embedded->jit_addrs.len)
		return;
	else if (!jit->has_dump && !jit->arenas.trampolines.symbols.len)
		notes_add(notes, NOTE_JIT, object->serial,
			  jit_runtime_remedy(jit->runtime, jit->map->has_flag),
			  "process %u ran JIT code and wrote no perf map", pid);
	else if (is_running(pid) && lacks_many_names(jit, &embedded->jit_addrs))
		notes_add(notes, NOTE_JIT, object->serial,
			  "record until the process exits, or have it write a perf map",
			  "process %u ran JIT code that its jitdump does not list yet", pid);
}

static void note_missing_frame_pointers(struct embed *embed, const struct object *object)
{
	const struct jit_reader *reader = object->jit->map;
	if (!embed->options.has_stacks || !reader->lacks_frames_flag)
		return;
	AUTO_FREE char *remedy = xasprintf("start it with %s", reader->frames_flag);
	notes_add(
		embed->options.notes, NOTE_JIT, object->serial, remedy,
		"process %u seems to keep no frame pointers in its JIT code, so even its complete "
		"stacks can lack callers",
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
	if (!is_last)
		return;
	store_unlisted_trampolines(embed, embedded);
	note_what_is_missing(embed, embedded);
	note_missing_frame_pointers(embed, embedded->object);
}
