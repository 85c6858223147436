#include "record/code/btf.h"

enum {
	MAX_LINKS = 32,
	/* Later than the oldest headers that krec builds with. */
	KIND_FUNC = 12,
	KIND_VAR = 14,
	KIND_FLOAT = 16,
	KIND_TYPE_TAG = 18,
	KIND_ENUM64 = 19,
};

/* What follows a type's header: so many bytes, and so many for each of its count. */
static const struct {
	uint8_t fixed, each;
} tails[] = {
	[BTF_KIND_INT] = { 4, 0 },    [BTF_KIND_ARRAY] = { 12, 0 }, [BTF_KIND_STRUCT] = { 0, 12 },
	[BTF_KIND_UNION] = { 0, 12 }, [BTF_KIND_ENUM] = { 0, 8 },   [BTF_PROTOTYPE] = { 0, 8 },
	[KIND_VAR] = { 4, 0 },	      [KIND_VAR + 1] = { 0, 12 },   [KIND_FLOAT + 1] = { 4, 0 },
	[KIND_ENUM64] = { 0, 12 },
};

const char *btf_text(const struct btf *btf, uint32_t offset)
{
	if (btf->base && offset < btf->base->strings.size)
		return btf_text(btf->base, offset);
	struct cursor in = btf->strings;
	cursor_bytes(&in, offset - (btf->base ? btf->base->strings.size : 0));
	return cursor_string(&in);
}

/* Leaves the name to the caller, since most are never needed. */
static struct btf_entry read_entry(struct cursor *in, uint32_t *ret_name)
{
	*ret_name = cursor_u32(in);
	const uint32_t info = cursor_u32(in);
	struct btf_entry entry = { info >> 24 & 31, "", cursor_u32(in), info & 0xffff,
				   .has_bit_fields = info >> 31 };
	if (entry.kind >= ARRAY_SIZE(tails))
		cursor_fail(in);
	else
		entry.rest =
			cursor_slice(in, tails[entry.kind].fixed +
						 (uint64_t)tails[entry.kind].each * entry.count);
	return in->failed ? (struct btf_entry){ .name = "" } : entry;
}

struct btf_entry btf_get(const struct btf *btf, uint32_t id)
{
	if (btf->base && id < btf->first_id)
		return btf_get(btf->base, id);
	if (id - btf->first_id >= btf->offsets.len)
		return (struct btf_entry){ .name = "" };
	struct cursor in = btf->types;
	cursor_bytes(&in, btf->offsets.data[id - btf->first_id]);
	uint32_t name;
	struct btf_entry entry = read_entry(&in, &name);
	entry.name = btf_text(btf, name);
	return entry;
}

static uint64_t key_of(const char *name, size_t length)
{
	return hashmap_hash_bytes(name, length, 0);
}

/* A clone has other parameters, and BTF may give them under the plain name. */
static void drop_namesakes(struct btf *btf, const struct symtab *symbols)
{
	CLEANUP(hashmap_deinit) struct hashmap seen = { 0 };
	hashmap_reserve(&seen, btf->by_name.len);
	vec_for_each(symbol, &symbols->symbols) {
		const size_t length = strcspn(symbol->name, ".");
		const char *suffix = symbol->name + length;
		const uint64_t key = key_of(symbol->name, length);
		if ((*suffix && !strstr(suffix, ".isra") && !strstr(suffix, ".constprop")) ||
		    hashmap_get(&btf->by_name, key) == NO_ID)
			continue;
		if (*suffix || hashmap_get(&seen, key) != NO_ID)
			hashmap_put(&btf->by_name, key, 0);
		hashmap_put(&seen, key, 0);
	}
}

static struct cursor find_section(const struct btf *btf, uint32_t header_size,
				  struct cursor *header)
{
	struct cursor all = cursor_make(btf->bytes.data, btf->bytes.len);
	cursor_bytes(&all, (uint64_t)header_size + cursor_u32(header));
	return cursor_slice(&all, cursor_u32(header));
}

void btf_parse(struct btf *btf, const struct btf *base, const struct symtab *symbols)
{
	struct cursor header = cursor_make(btf->bytes.data, btf->bytes.len);
	const bool is_btf = cursor_u16(&header) == BTF_MAGIC && cursor_u8(&header) == BTF_VERSION;
	cursor_u8(&header);
	const uint32_t header_size = cursor_u32(&header);
	btf->base = base;
	btf->first_id = base ? btf_end_id(base) : 1;
	btf->types = find_section(btf, header_size, &header);
	btf->strings = find_section(btf, header_size, &header);
	for (struct cursor in = btf->types; is_btf && cursor_left(&in);) {
		const size_t offset = in.pos;
		uint32_t name;
		const struct btf_entry entry = read_entry(&in, &name);
		if (in.failed)
			break;
		vec_push(&btf->offsets, (uint32_t)offset);
		if (entry.kind != KIND_FUNC && entry.kind != KIND_VAR)
			continue;
		const char *text = btf_text(btf, name);
		const uint64_t key = key_of(text, strlen(text));
		if (hashmap_intern(&btf->by_name, key, entry.size_or_type & INT32_MAX) !=
		    entry.size_or_type)
			hashmap_put(&btf->by_name, key, 0);
	}
	drop_namesakes(btf, symbols);
}

void btf_deinit(struct btf *btf)
{
	buffer_deinit(&btf->bytes);
	vec_deinit(&btf->offsets);
	hashmap_deinit(&btf->by_name);
}

uint32_t btf_find_symbol(const struct btf *btf, const char *name)
{
	const uint32_t id = hashmap_get(&btf->by_name, key_of(name, strlen(name)));
	return id == NO_ID ? 0 : id;
}

uint32_t btf_strip(const struct btf *btf, uint32_t id, const char **ret_name)
{
	for (int links = 0; links < MAX_LINKS; links++) {
		const struct btf_entry entry = btf_get(btf, id);
		if ((entry.kind < BTF_KIND_TYPEDEF || entry.kind > BTF_KIND_RESTRICT) &&
		    entry.kind != KIND_TYPE_TAG)
			return id;
		if (ret_name && entry.kind == BTF_KIND_TYPEDEF)
			*ret_name = entry.name;
		id = entry.size_or_type;
	}
	return 0;
}

uint64_t btf_size(const struct btf *btf, uint32_t id)
{
	uint64_t count = 1;
	for (int links = 0; links < MAX_LINKS; links++) {
		struct btf_entry entry = btf_get(btf, btf_strip(btf, id, NULL));
		if (entry.kind == BTF_KIND_PTR)
			return count * sizeof(uint64_t);
		if (entry.kind == BTF_PROTOTYPE)
			return 0;
		if (entry.kind != BTF_KIND_ARRAY)
			return count * entry.size_or_type;
		id = cursor_u32(&entry.rest);
		cursor_u32(&entry.rest);
		count *= cursor_u32(&entry.rest);
	}
	return 0;
}
