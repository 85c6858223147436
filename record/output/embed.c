#include "libcommon/base/text.h"
#include "record/output/embed_state.h"

/* A name and its range, generously. */
enum {
	SYMBOL_SIZE_GUESS = 64
};

struct embed *embed_create(const struct embed_options *options)
{
	struct embed *embed = xcalloc(1, sizeof(*embed));
	embed->options = *options;
	embed->types.writer = options->writer;
	return embed;
}

static void destroy_embedded(struct embedded *embedded)
{
	vec_deinit(&embedded->wanted);
	hashmap_deinit(&embedded->done);
	vec_deinit(&embedded->jit_addrs);
	vec_deinit(&embedded->sampled_routines);
	free(embedded);
}

void embed_destroy(struct embed *embed)
{
	if (!embed)
		return;
	vec_for_each(embedded, &embed->all)
		destroy_embedded(*embedded);
	vec_deinit(&embed->all);
	hashmap_deinit(&embed->index_by_serial);
	hashmap_deinit(&embed->index_by_id);
	buffer_deinit(&embed->bytes);
	type_store_deinit(&embed->types);
	free(embed);
}

static void set_index(struct embed *embed, const struct embedded *embedded, uint32_t index)
{
	hashmap_put(&embed->index_by_serial, embedded->object->serial, index);
	hashmap_put(&embed->index_by_id, embedded->id, index);
}

struct embedded *embed_get(struct embed *embed, uint32_t serial)
{
	uint32_t index = hashmap_get(&embed->index_by_serial, serial);
	if (LIKELY(index != NO_ID))
		return embed->all.data[index];
	struct object *object = objects_find(embed->options.objects, serial);
	if (!object)
		return embed_get(embed, SERIAL_UNKNOWN_USER);
	struct embedded *embedded = xmalloc(sizeof(*embedded));
	*embedded =
		(struct embedded){ .object = object,
				   .id = writer_put_object(embed->options.writer, &object->info) };
	set_index(embed, embedded, (uint32_t)embed->all.len);
	vec_push(&embed->all, embedded);
	return embedded;
}

uint32_t embed_object(struct embed *embed, uint32_t serial)
{
	return embed_get(embed, serial)->id;
}

uint32_t embed_find_object(const struct embed *embed, uint32_t serial)
{
	const uint32_t index = hashmap_get(&embed->index_by_serial, serial);
	return index == NO_ID ? NO_ID : embed->all.data[index]->id;
}

void embed_frame(struct embed *embed, const struct raw_frame *frame)
{
	struct embedded *embedded =
		embed->all.data[hashmap_get(&embed->index_by_id, frame->object)];
	vec_push(&embedded->wanted,
		 (struct wanted_addr){ frame->offset - frame->is_return, !frame->is_return });
	embed->wanted_count++;
}

void embed_poke(struct embed *embed, uint32_t serial, const struct text_poke *poke)
{
	const struct embedded *embedded = embed_get(embed, serial);
	if (!embedded->object->kernel || !embed_has_room(embed, 2 * (uint64_t)poke->size))
		return;
	writer_put_poke(embed->options.writer, embedded->id, poke);
	embed_kernel_references(embed, poke->runtime_addr, poke->old_bytes, poke->size);
	embed_kernel_references(embed, poke->runtime_addr, poke->new_bytes, poke->size);
}

bool embed_claim(struct embedded *embedded, uint64_t key, enum done_flag flag)
{
	const uint32_t flags = hashmap_intern(&embedded->done, key, 0);
	if (!(flags & flag))
		hashmap_put(&embedded->done, key, flags | flag);
	return !(flags & flag);
}

void embed_put_symbol(struct embed *embed, struct embedded *embedded, const struct symbol *symbol)
{
	if (embed_claim(embedded, symbol->start, DONE_SYMBOL))
		writer_put_symbol(embed->options.writer, embedded->id, symbol);
}

bool embed_has_room(struct embed *embed, uint64_t size)
{
	const uint64_t limit = embed->options.settings->max_size;
	const struct writer *writer = embed->options.writer;
	/* The last sixteenth is for samples and names, which matter more. */
	if (!limit || writer_bytes_written(writer) + writer_bytes_pending(writer) + size <=
			      limit - limit / 16)
		return true;
	notes_add(embed->options.notes, NOTE_BUDGET, NO_ID, "raise --max-size",
		  "some code or unwind information is left out to stay within --max-size");
	return false;
}

bool embed_charge_code(struct embed *embed, uint64_t size, bool is_leaf)
{
	const uint64_t budget = embed->options.settings->code_budget;
	if (embed->user_code_size + size > (is_leaf ? budget : budget - budget / 4)) {
		notes_add(
			embed->options.notes, NOTE_BUDGET, NO_ID, "raise it with --embed code,SIZE",
			"the code of some user functions is left out: its budget of %s is used up",
			text_size(budget).text);
		return false;
	}
	embed->user_code_size += size;
	return true;
}

/* The list of modules, and kallsyms, are stored whether or not a sample needs them. */
static void list_kernel_objects(struct embed *embed)
{
	vec_for_each(place, &embed->options.kernel->space.units) {
		if (place->object < embed->next_kernel_serial)
			continue;
		embed->next_kernel_serial = place->object + 1;
		const struct object *object = objects_find(embed->options.objects, place->object);
		if (!object->info.loaded_ns || object->info.kind == OBJECT_MODULE)
			embed_get(embed, place->object);
	}
}

static void flush_object(struct embed *embed, struct embedded *embedded, bool is_last)
{
	const struct object *object = embedded->object;
	if (object->jit)
		embed_flush_jit(embed, embedded, is_last);
	else if (object->routines)
		embed_flush_routines(embed, embedded);
	else if (object->binary)
		embed_flush_binary(embed, embedded);
	else if (object->kernel && (embedded->wanted.len || !embedded->is_started))
		embed_flush_kernel(embed, embedded);
	embedded->is_started = true;
	/* An object that is being sampled will need the room again. */
	if (!embedded->wanted.len)
		vec_deinit(&embedded->wanted);
	embedded->wanted.len = 0;
}

void embed_flush(struct embed *embed, bool is_last)
{
	list_kernel_objects(embed);
	/* By index, since code can refer to an object that is then added. */
	for (size_t i = 0; i < embed->all.len; i++)
		flush_object(embed, embed->all.data[i], is_last);
	embed->wanted_count = 0;
}

void embed_close(struct embed *embed, uint32_t serial)
{
	const uint32_t index = hashmap_get(&embed->index_by_serial, serial);
	if (index != NO_ID)
		flush_object(embed, embed->all.data[index], true);
}

void embed_forget(struct embed *embed, uint32_t serial)
{
	const uint32_t index = hashmap_get(&embed->index_by_serial, serial);
	if (index == NO_ID)
		return;
	struct embedded *embedded = embed->all.data[index];
	embed->all.data[index] = embed->all.data[--embed->all.len];
	set_index(embed, embed->all.data[index], index);
	hashmap_remove(&embed->index_by_serial, serial);
	hashmap_remove(&embed->index_by_id, embedded->id);
	destroy_embedded(embedded);
}

uint64_t embed_bytes_pending(const struct embed *embed)
{
	return embed->wanted_count * SYMBOL_SIZE_GUESS;
}

uint64_t embed_user_code_size(const struct embed *embed)
{
	return embed->user_code_size;
}
