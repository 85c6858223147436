/*
 * The objects that inputs have in common. A binary is one object for all, by its build ID and path,
 * and so its symbols, files, frames and stacks are held once. So are a kernel and its modules where
 * no address will be shown: each input's are then moved to where the first one had them.
 */
#include "report/replay/builder.h"

#include "libcommon/base/facts.h"

/* Above any address of a module's, counted from its start. */
#define OUTSIDE_SHIFT 40

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return hashmap_hash_bytes(text ?: "", strlen(text ?: ""), hash);
}

static uint64_t identify(const struct builder *builder, const struct object_info *info)
{
	const struct profile *profile = builder->profile;
	const char *redacted = profile_fact(profile, builder->input, FACT_REDACTED);
	const bool is_movable = (info->kind == OBJECT_KERNEL || info->kind == OBJECT_MODULE) &&
				builder->options->no_addresses && info->runtime_addr &&
				info->size && !redacted;
	const bool is_binary = object_traits[info->kind].is_elf && info->segment_count;
	if (!object_traits[info->kind].is_unknown && !(info->id.size && (is_binary || is_movable)))
		return 0;
	const uint64_t numbers[] = { info->kind, info->arch, builder->flavour,
				     is_movable ? info->size : 0 };
	uint64_t hash = hashmap_hash_bytes(numbers, sizeof(numbers), hashmap_secret);
	hash = hashmap_hash_bytes(info->id.bytes, info->id.size, hash);
	for (size_t i = 0; i < info->segment_count; i++)
		hash = hashmap_key(hash, hashmap_key(info->segments[i].file_offset,
						     info->segments[i].elf_vaddr));
	hash = hash_text(hash, profile_fact(profile, builder->input, FACT_EMBED));
	return hash_text(hash_text(hash, redacted), info->path) | 1;
}

uint32_t builder_find_shared(struct builder *builder, const struct object_info *info,
			     uint64_t *ret_identity)
{
	*ret_identity = builder->known->is_shared ? identify(builder, info) : 0;
	const uint32_t object =
		*ret_identity ? hashmap_get(&builder->known->object_by_identity, *ret_identity)
			      : NO_ID;
	if (object == NO_ID || object_traits[info->kind].is_unknown)
		return object;
	struct built_object *built = builder_object(builder, object);
	/* A module's second load lies elsewhere than its first. */
	if (object_kind_is_kernel(info->kind) && built->input == builder->input)
		return NO_ID;
	image_mark_symbols(built->image);
	built->input = builder->input;
	built->runtime_addr = info->runtime_addr;
	builder->moves_kernel_code |= object_kind_is_kernel(info->kind);
	return object;
}

void builder_offer_objects(struct builder *builder)
{
	struct known_code *known = builder->known;
	const struct profile_input *input = builder_input(builder);
	if (!known->is_shared || input->damaged_chunks || !input->finished)
		return;
	for (uint32_t object = builder->first_object; object < known->objects.len; object++)
		if (known->objects.data[object].identity)
			hashmap_intern(&known->object_by_identity,
				       known->objects.data[object].identity, object);
}

uint64_t builder_place_addr(const struct builder *builder, uint32_t object, uint64_t addr)
{
	const struct profile_object *first = &builder->profile->objects.data[object];
	if (!builder_inherited(builder, object) ||
	    (first->kind != OBJECT_KERNEL && first->kind != OBJECT_MODULE))
		return addr;
	const uint64_t offset = addr - builder_object(builder, object)->runtime_addr;
	if (first->kind == OBJECT_KERNEL || offset <= first->size)
		return first->runtime_addr + offset;
	/* A module's init code lies anywhere, so each input's gets a place of its own. */
	return (uint64_t)builder->input << OUTSIDE_SHIFT |
	       (addr & ((UINT64_C(1) << OUTSIDE_SHIFT) - 1));
}

bool builder_lacks_piece(struct builder *builder, uint32_t object, enum chunk_type type,
			 uint64_t *addr, uint64_t size)
{
	if (!builder_object(builder, object)->identity)
		return true;
	*addr = builder_place_addr(builder, object, *addr);
	const uint64_t key = hashmap_key(hashmap_key(*addr, size), hashmap_pair(object, type));
	return hashmap_intern(&builder->known->pieces, key, builder->input) == builder->input;
}

bool builder_lacks_symbol(struct builder *builder, uint32_t object, struct symbol *symbol)
{
	if (!builder_inherited(builder, object))
		return true;
	symbol->start = builder_place_addr(builder, object, symbol->start);
	const struct symbol *known =
		image_marked_symbol_at(builder_object(builder, object)->image, symbol->start);
	return !known || (!*known->name && *symbol->name);
}

void known_code_deinit(struct known_code *known)
{
	vec_deinit(&known->objects);
	vec_deinit(&known->frames);
	vec_deinit(&known->roots);
	hashmap_deinit(&known->frame_by_hash);
	hashmap_deinit(&known->function_by_hash);
	hashmap_deinit(&known->object_by_identity);
	hashmap_deinit(&known->pieces);
}
