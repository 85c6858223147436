#include "report/symbols/type_table.h"

#include "libcommon/base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	MAX_NESTING = 16,
	MAX_PATHS = 3, /* that are shown; one more is looked for */
	MAX_PATH = 160,
};

static const char *keep(struct type_table *table, const char *name)
{
	return strpool_get(&table->names, strpool_add(&table->names, name));
}

void type_table_add(struct type_table *table, const struct kernel_type *type)
{
	struct type_member *members =
		arena_alloc(&table->arena, type->member_count * sizeof(*members));
	struct known_type known = { *type, .member_is_used =
						   arena_alloc(&table->arena, type->member_count) };
	for (size_t i = 0; i < type->member_count; i++) {
		members[i] = type->members[i];
		members[i].name = keep(table, members[i].name);
		known.member_is_used[i] = false;
	}
	known.type.name = keep(table, type->name);
	known.type.members = members;
	if (hashmap_intern(&table->type_by_number, type->number, (uint32_t)table->types.len) ==
	    table->types.len)
		vec_push(&table->types, known);
}

void type_table_add_symbol(struct type_table *table, uint32_t image, const char *name,
			   type_ref type)
{
	const str_id id = strpool_add(&table->names, name);
	if (strcmp(name, TYPE_CURRENT_TASK) == 0)
		table->current_image = image;
	hashmap_put(&table->symbol_by_name, hashmap_pair(image, id), (uint32_t)table->symbols.len);
	vec_push(&table->symbols,
		 (struct typed_symbol){ image, strpool_get(&table->names, id), .type = type });
}

void type_table_forget_uses(struct type_table *table)
{
	vec_for_each(known, &table->types) {
		known->is_used = false;
		for (size_t i = 0; i < known->type.member_count; i++)
			known->member_is_used[i] = false;
	}
	vec_for_each(symbol, &table->symbols)
		symbol->is_used = false;
}

void type_table_deinit(struct type_table *table)
{
	vec_deinit(&table->types);
	vec_deinit(&table->symbols);
	hashmap_deinit(&table->type_by_number);
	hashmap_deinit(&table->symbol_by_name);
	strpool_deinit(&table->names);
	arena_deinit(&table->arena);
}

static struct known_type *find(struct type_table *table, type_ref type)
{
	const uint32_t index = type && !type_ref_pointers(type)
				       ? hashmap_get(&table->type_by_number, type_ref_number(type))
				       : NO_ID;
	if (index == NO_ID)
		return NULL;
	table->types.data[index].is_used = true;
	return &table->types.data[index];
}

const struct kernel_type *type_table_find(struct type_table *table, type_ref type)
{
	const struct known_type *known = find(table, type);
	return known ? &known->type : NULL;
}

type_ref type_table_of_symbol(struct type_table *table, uint32_t image, const char *name)
{
	const uint32_t index = hashmap_get(&table->symbol_by_name,
					   hashmap_pair(image, strpool_find(&table->names, name)));
	if (index == NO_ID)
		return 0;
	table->symbols.data[index].is_used = true;
	return table->symbols.data[index].type;
}

static bool embeds(struct type_table *table, type_ref outer, int64_t bits, type_ref inner,
		   uint64_t *steps, uint32_t nesting)
{
	struct known_type *known = nesting < MAX_NESTING ? find(table, outer) : NULL;
	if (outer == inner || !known)
		return outer == inner && !bits;
	if (known->type.kind == TYPE_ARRAY)
		return known->type.size &&
		       embeds(table, known->type.target, bits % (8 * (int64_t)known->type.size),
			      inner, steps, nesting + 1);
	for (size_t i = 0; i < known->type.member_count && *steps; i++) {
		const struct type_member *member = &known->type.members[i];
		--*steps;
		if (bits >= member->bit_offset && bits - member->bit_offset < member->bit_size &&
		    embeds(table, member->type, bits - member->bit_offset, inner, steps,
			   nesting + 1))
			return known->member_is_used[i] = true;
	}
	return false;
}

bool type_table_embeds(struct type_table *table, type_ref outer, int64_t offset, type_ref inner,
		       uint64_t *steps)
{
	return offset >= 0 && offset <= INT32_MAX &&
	       embeds(table, outer, 8 * offset, inner, steps, 0);
}

/* A search for all that the bits [start, end) of a type can mean. */
struct search {
	struct type_table *table;
	struct type_access access;
	uint64_t *steps;
	bool has_failed;
	bool has_choice; /* its paths are of a union's members, and do not lie side by side */
	size_t count;
	struct path {
		char text[MAX_PATH];
		type_ref word;
	} paths[MAX_PATHS + 1];
	struct path here;
};

struct span {
	int64_t start, end; /* in bits */
	bool is_in_array;
	uint32_t nesting;
};

static const char *last_name(const char *path)
{
	return strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
}

/* A group of members can be in a union twice, with and without a name. */
static void add_path(struct search *search, struct span span, type_ref word)
{
	search->has_failed |= search->access.is_indexed && !span.is_in_array;
	for (size_t i = 0; i < MIN(search->count, ARRAY_SIZE(search->paths)); i++) {
		if (strcmp(last_name(search->paths[i].text), last_name(search->here.text)) == 0) {
			search->paths[i].word = search->paths[i].word == word ? word : 0;
			return;
		}
	}
	search->here.word = word;
	if (search->count < ARRAY_SIZE(search->paths))
		search->paths[search->count++] = search->here;
}

static bool take_step(struct search *search)
{
	search->has_failed |= !*search->steps;
	*search->steps -= *search->steps > 0;
	return !search->has_failed;
}

/* What a word holds that is the whole of the type: a struct can wrap a pointer. */
static type_ref word_of(struct search *search, type_ref type, uint32_t nesting)
{
	struct known_type *known =
		nesting < MAX_NESTING && take_step(search) ? find(search->table, type) : NULL;
	if (!known)
		return type_ref_pointers(type) ? type : 0;
	if (known->type.kind == TYPE_ARRAY)
		return word_of(search, known->type.target, nesting + 1);
	type_ref word = 0;
	for (size_t i = 0; i < known->type.member_count && take_step(search); i++) {
		const struct type_member *member = &known->type.members[i];
		known->member_is_used[i] = true;
		if (!member->bit_size)
			continue;
		const type_ref own = word_of(search, member->type, nesting + 1);
		if (!own || (word && own != word))
			return 0;
		word = own;
	}
	return word;
}

PRINTF_LIKE(2, 3) static void extend_path(struct search *search, const char *format, ...)
{
	const size_t length = strlen(search->here.text);
	va_list args;
	va_start(args, format);
	search->has_failed |= (size_t)vsnprintf(search->here.text + length, MAX_PATH - length,
						format, args) >= MAX_PATH - length;
	va_end(args);
}

static void search_within(struct search *search, struct known_type *known, struct span span);

/* The span counts from the start of something of that type and size, whose name the path ends in.
 */
static void search_thing(struct search *search, type_ref type, int64_t bits, struct span span,
			 bool has_name)
{
	struct known_type *known = span.nesting++ < MAX_NESTING ? find(search->table, type) : NULL;
	const bool is_array = known && known->type.kind == TYPE_ARRAY;
	const bool needs_array = search->access.is_indexed && !span.is_in_array;
	const bool is_all =
		search->access.size ? span.start <= 0 && span.end >= bits && bits : !span.start;
	const size_t before = search->count;
	if (known && (!is_all || !has_name || needs_array) &&
	    (is_array || known->type.kind <= TYPE_UNION)) {
		search_within(search, known, span);
		if (known->type.kind == TYPE_UNION && has_name && search->count > before + 1)
			search->count = before;
		else if (search->count > before || search->has_failed)
			return;
		else if (!has_name)
			extend_path(search, "%s...", *search->here.text ? "." : "");
	}
	search->has_failed |= !search->access.size && span.start && !known;
	const bool is_word = !span.start && span.end == bits && bits == TYPE_POINTER_BITS;
	add_path(search, span, is_word ? word_of(search, type, 0) : 0);
}

static void search_array(struct search *search, const struct kernel_type *array, struct span span)
{
	const int64_t bits = 8 * (int64_t)array->size;
	if (!bits || span.start < 0)
		return;
	const int64_t index = span.start / bits;
	const size_t length = strlen(search->here.text);
	if (search->access.is_indexed)
		extend_path(search, "[]");
	else
		extend_path(search, "[%" PRId64 "]", index);
	search_thing(search, array->target, bits,
		     (struct span){ span.start - index * bits, span.end - index * bits, true,
				    span.nesting },
		     true);
	search->here.text[length] = '\0';
}

static void search_within(struct search *search, struct known_type *known, struct span span)
{
	const struct kernel_type *type = &known->type;
	if (type->kind == TYPE_ARRAY) {
		search_array(search, type, span);
		return;
	}
	const size_t length = strlen(search->here.text), before = search->count;
	for (size_t i = 0; i < type->member_count && take_step(search); i++) {
		const struct type_member *member = &type->members[i];
		const int64_t start = member->bit_offset;
		/* What follows a struct is its own only if that ends in an array without a length.
		 */
		const bool is_open = !member->bit_size && start >= 8 * (int64_t)type->size &&
				     type->kind == TYPE_STRUCT && span.nesting <= 1 &&
				     i + 1 == type->member_count;
		if (span.end <= start || (span.start >= start + member->bit_size && !is_open) ||
		    (!member->bit_size && !is_open))
			continue;
		if (type->kind == TYPE_UNION &&
		    text_starts_with(member->name + strspn(member->name, "_"), "pad"))
			continue;
		const struct kernel_type *inner =
			is_open ? type_table_find(search->table, member->type) : NULL;
		if (is_open && (!inner || inner->kind != TYPE_ARRAY))
			continue;
		known->member_is_used[i] = true;
		extend_path(search, "%s%s", length && *member->name ? "." : "", member->name);
		search_thing(search, member->type, member->bit_size,
			     (struct span){ span.start - start, span.end - start, span.is_in_array,
					    span.nesting },
			     *member->name);
		search->here.text[length] = '\0';
	}
	search->has_choice |= type->kind == TYPE_UNION && search->count > before + 1;
}

static void put_paths(struct buffer *out, const struct search *search)
{
	buffer_put_text(out, search->count > 1 ? "{" : "");
	for (size_t i = 0; i < search->count; i++)
		buffer_printf(out, "%s%s",
			      !i		   ? ""
			      : search->has_choice ? "|"
						   : ",",
			      i < MAX_PATHS ? search->paths[i].text : "...");
	buffer_put_text(out, search->count > 1 ? "}" : "");
}

bool type_table_name_access(struct type_table *table, struct type_access access, uint64_t *steps,
			    struct buffer *out, type_ref *ret_word)
{
	struct search search = { table, access, .steps = steps };
	struct known_type *known = find(table, access.type);
	*ret_word = 0;
	/* The compiler can fold an array's offset into the index, and leave only that within an
	 * element. */
	if (access.offset < 0 || access.offset > INT32_MAX ||
	    (access.is_indexed && known && known->type.kind != TYPE_ARRAY && access.offset < 16))
		return false;
	if (!known && type_ref_pointers(access.type) && access.size * 8 == TYPE_POINTER_BITS &&
	    access.offset % 8 == 0)
		*ret_word = access.type;
	if (!known || known->type.kind == TYPE_FUNCTION)
		return false;
	const int64_t start = 8 * access.offset;
	search_within(&search, known,
		      (struct span){ start, start + MAX(8 * (int64_t)access.size, (int64_t)1),
				     .nesting = 1 });
	if (search.has_failed || !search.count || text_ends_with(search.paths[0].text, "..."))
		return false;
	*ret_word = search.count <= MAX_PATHS ? search.paths[0].word : 0;
	for (size_t i = 1; i < search.count; i++)
		*ret_word = search.paths[i].word == *ret_word ? *ret_word : 0;
	if (out)
		put_paths(out, &search);
	return true;
}
