#include "record/output/type_store.h"

enum {
	/* In pointers. What lies further is mostly some other function's parameter. */
	FULL_REACH = 2,
	REACH_OF_RESULTS = 1,
	MAX_NESTING = 32,
	RECORD_SIZE = 24, /* at most, without its names; as is the next */
	MEMBER_SIZE = 8,
};

static bool is_composite(uint32_t kind)
{
	return kind == BTF_KIND_STRUCT || kind == BTF_KIND_UNION || kind == BTF_KIND_ARRAY ||
	       kind == BTF_PROTOTYPE;
}

struct resolved {
	uint32_t id; /* 0 for a scalar */
	uint32_t pointers;
	const char *name;
};

static struct resolved resolve(const struct btf *btf, uint32_t id)
{
	for (struct resolved it = { 0 }; it.pointers <= TYPE_MAX_POINTERS; it.pointers++) {
		it.name = "";
		it.id = btf_strip(btf, id, &it.name);
		const struct btf_entry entry = btf_get(btf, it.id);
		if (entry.kind != BTF_KIND_PTR)
			return is_composite(entry.kind) ? it : (struct resolved){ .name = "" };
		id = entry.size_or_type;
	}
	return (struct resolved){ .name = "" };
}

static uint32_t number_of(struct type_store *store, struct typed_object object,
			  struct resolved type)
{
	const uint32_t owner =
		object.btf->base && type.id >= object.btf->first_id ? object.serial : 0;
	const uint32_t index = hashmap_intern(&store->number_by_id, hashmap_pair(owner, type.id),
					      (uint32_t)store->types.len);
	if (index == store->types.len)
		vec_push(&store->types,
			 (struct stored_type){ .name = strpool_add(&store->names, type.name) });
	return index + 1;
}

static bool points_to_a_type(const struct btf *btf, uint32_t id)
{
	const struct resolved type = resolve(btf, id);
	return type.id && type.pointers;
}

/* A pointer to a function matters only for what that returns. */
static type_ref ref_of(struct type_store *store, struct typed_object object, uint32_t id)
{
	const struct resolved type = resolve(object.btf, id);
	const struct btf_entry entry = btf_get(object.btf, type.id);
	if (!type.id || (entry.kind == BTF_PROTOTYPE && type.pointers &&
			 !points_to_a_type(object.btf, entry.size_or_type)))
		return 0;
	return number_of(store, object, type) << 2 | type.pointers;
}

struct member {
	struct type_member stored;
	uint32_t id;
};

static struct member read_member(const struct btf *btf, struct btf_entry *entry)
{
	const char *name = btf_text(btf, cursor_u32(&entry->rest));
	struct member member = { .id = cursor_u32(&entry->rest) };
	const bool is_parameter = entry->kind == BTF_PROTOTYPE;
	const uint32_t place = is_parameter ? 0 : cursor_u32(&entry->rest);
	const uint32_t bits = entry->has_bit_fields ? place >> 24 : 0;
	member.stored = (struct type_member){
		is_parameter ? "" : name, entry->has_bit_fields ? place & 0xffffff : place,
		.bit_size = bits ?: (uint32_t)MIN(8 * btf_size(btf, member.id), (uint64_t)INT32_MAX)
	};
	return member;
}

/* An array's element or a function's result; else 0. */
static uint32_t target_of(struct btf_entry entry)
{
	return entry.kind == BTF_KIND_ARRAY  ? cursor_u32(&entry.rest)
	       : entry.kind == BTF_PROTOTYPE ? entry.size_or_type
					     : 0;
}

static bool write_type(struct type_store *store, struct typed_object object, uint32_t id,
		       uint32_t number)
{
	struct btf_entry entry = btf_get(object.btf, id);
	const uint32_t target = target_of(entry);
	struct kernel_type type = {
		.number = number,
		.kind = entry.kind == BTF_KIND_STRUCT  ? TYPE_STRUCT
			: entry.kind == BTF_KIND_UNION ? TYPE_UNION
			: entry.kind == BTF_KIND_ARRAY ? TYPE_ARRAY
						       : TYPE_FUNCTION,
		.name = *entry.name
				? entry.name
				: strpool_get(&store->names, store->types.data[number - 1].name),
	};
	if (store->size >= store->limit)
		return false;
	type.size = (uint32_t)btf_size(object.btf, type.kind <= TYPE_UNION ? id : target);
	type.target = ref_of(store, object, target);
	AUTO_VEC VEC(struct type_member) members = { 0 };
	uint64_t size = RECORD_SIZE + strlen(type.name);
	for (uint32_t i = 0; type.kind != TYPE_ARRAY && i < entry.count; i++) {
		struct member member = read_member(object.btf, &entry);
		member.stored.type = ref_of(store, object, member.id);
		size += MEMBER_SIZE + strlen(member.stored.name);
		vec_push(&members, member.stored);
	}
	if (store->size + size > store->limit)
		return false;
	type.members = members.data;
	type.member_count = members.len;
	writer_put_type(store->writer, &type);
	store->size += size;
	return store->types.data[number - 1].is_written = true;
}

/* Stores the type, and what lies behind so many pointers. False if some is left out. */
static bool visit(struct type_store *store, struct typed_object object, uint32_t id, uint32_t reach,
		  uint32_t nesting)
{
	const type_ref ref = ref_of(store, object, id);
	const uint32_t number = type_ref_number(ref), hops = MIN(type_ref_pointers(ref), 1U);
	if (!number || hops > reach || nesting > MAX_NESTING ||
	    store->types.data[number - 1].reach > reach - hops)
		return true;
	reach -= hops;
	id = resolve(object.btf, id).id;
	if (!store->types.data[number - 1].is_written && !write_type(store, object, id, number))
		return false;
	store->types.data[number - 1].reach = (uint8_t)(reach + 1);
	struct btf_entry entry = btf_get(object.btf, id);
	bool is_whole = visit(store, object, target_of(entry), reach, nesting + 1);
	for (uint32_t i = 0;
	     (entry.kind == BTF_KIND_STRUCT || entry.kind == BTF_KIND_UNION) && i < entry.count;
	     i++)
		is_whole &= visit(store, object, read_member(object.btf, &entry).id, reach,
				  nesting + 1);
	return is_whole;
}

static bool says_something(const struct btf *btf, uint32_t id)
{
	struct btf_entry entry = btf_get(btf, id);
	if (entry.kind != BTF_PROTOTYPE)
		return resolve(btf, id).id;
	bool has_pointer = points_to_a_type(btf, entry.size_or_type);
	for (uint32_t i = 0; i < entry.count && !has_pointer; i++)
		has_pointer = points_to_a_type(btf, read_member(btf, &entry).id);
	return has_pointer;
}

static void put_symbol(struct type_store *store, struct typed_object object, const char *symbol,
		       type_ref type)
{
	writer_put_symbol_type(store->writer, object.id, symbol, type);
	store->size += MEMBER_SIZE + strlen(symbol);
}

void type_store_name(struct type_store *store, struct typed_object object, const char *symbol)
{
	const uint32_t id = btf_find_symbol(object.btf, symbol);
	if (says_something(object.btf, id))
		put_symbol(store, object, symbol, ref_of(store, object, id));
}

static void add_root(struct type_store *store, struct typed_object object, uint32_t id,
		     uint8_t reach)
{
	vec_push(&store->roots, (struct type_root){ object.btf, object.serial, id, reach });
}

void type_store_want(struct type_store *store, struct typed_object object, const char *symbol,
		     bool has_code)
{
	const uint32_t id = btf_find_symbol(object.btf, symbol);
	struct btf_entry entry = btf_get(object.btf, id);
	if (!says_something(object.btf, id))
		return;
	add_root(store, object, id, entry.kind == BTF_PROTOTYPE ? REACH_OF_RESULTS : FULL_REACH);
	for (uint32_t i = 0; has_code && entry.kind == BTF_PROTOTYPE && i < entry.count; i++)
		add_root(store, object, read_member(object.btf, &entry).id, FULL_REACH);
}

/* By a function that every kernel has. */
void type_store_add_current(struct type_store *store, struct typed_object kernel)
{
	struct btf_entry entry =
		btf_get(kernel.btf, btf_find_symbol(kernel.btf, "wake_up_process"));
	if (entry.kind != BTF_PROTOTYPE || !entry.count)
		return;
	const uint32_t id = read_member(kernel.btf, &entry).id;
	put_symbol(store, kernel, TYPE_CURRENT_TASK, ref_of(store, kernel, id));
	add_root(store, kernel, id, FULL_REACH);
}

bool type_store_flush(struct type_store *store, uint64_t limit)
{
	bool is_whole = true;
	for (uint32_t reach = 1; reach <= FULL_REACH; reach++) {
		/* The rest is kept for the nearest types of later functions. */
		store->limit = reach == 1 ? limit : limit - limit / 4;
		vec_for_each(root, &store->roots)
			if (reach <= root->reach)
				is_whole &= visit(
					store,
					(struct typed_object){ root->btf, .serial = root->serial },
					root->id, reach, 0);
	}
	store->roots.len = 0;
	return is_whole;
}

void type_store_put_all(struct type_store *store, struct typed_object object)
{
	store->limit = UINT64_MAX;
	/* Typedefs first, for their names. */
	for (uint32_t id = object.btf->first_id; id < btf_end_id(object.btf); id++)
		if (btf_get(object.btf, id).kind == BTF_KIND_TYPEDEF)
			visit(store, object, id, 0, 0);
	for (uint32_t id = object.btf->first_id; id < btf_end_id(object.btf); id++)
		if (is_composite(btf_get(object.btf, id).kind) && says_something(object.btf, id))
			visit(store, object, id, 0, 0);
}

void type_store_deinit(struct type_store *store)
{
	hashmap_deinit(&store->number_by_id);
	strpool_deinit(&store->names);
	vec_deinit(&store->types);
	vec_deinit(&store->roots);
}
