#include "report/symbols/debuginfod.h"
#include "report/symbols/image_state.h"
#include "report/symbols/module_index.h"
#include "report/symbols/sources.h"

/* An operand stays unnamed if more modules and programs than this have been at its address. */
#define MAX_OWNERS 1024

struct catalog *catalog_create(const struct catalog_options *options)
{
	struct catalog *catalog = xcalloc(1, sizeof(*catalog));
	if (options)
		catalog->options = *options;
	catalog->sources = sources_create();
	return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	vec_for_each(image, &catalog->images)
		image_destroy(*image);
	vec_for_each(warning, &catalog->warnings) {
		free(warning->cause);
		free(warning->remedy);
	}
	vec_for_each(table, &catalog->types) {
		if (*table)
			type_table_deinit(*table);
		free(*table);
	}
	vec_deinit(&catalog->types);
	vec_deinit(&catalog->images);
	intervals_deinit(&catalog->kernel_parts);
	jit_tables_deinit(&catalog->jit_tables);
	hashmap_deinit(&catalog->kernel_by_input);
	hashmap_deinit(&catalog->first_by_build_id);
	hashmap_deinit(&catalog->uses_by_file);
	vec_deinit(&catalog->warnings);
	strpool_deinit(&catalog->said);
	sources_destroy(catalog->sources);
	module_index_destroy(catalog->module_index);
	debuginfod_destroy(catalog->debuginfod);
	free(catalog);
}

static struct image *find_twin(struct catalog *catalog, const struct image *image)
{
	const struct object_info *info = &image->info;
	if ((info->kind != OBJECT_KERNEL && info->kind != OBJECT_MODULE) || !info->id.size ||
	    !info->runtime_addr)
		return NULL;
	const uint64_t key = hashmap_hash_bytes(info->id.bytes, info->id.size, info->size);
	struct image *first =
		catalog->images
			.data[hashmap_intern(&catalog->first_by_build_id, key, image->index)];
	return first->input != image->input && first->info.kind == info->kind &&
			       build_id_equal(&first->info.id, &info->id)
		       ? first
		       : NULL;
}

struct image *catalog_add(struct catalog *catalog, uint32_t input, const struct object_info *info,
			  const char *kernel_release)
{
	struct image *image = image_create(catalog, input, info, kernel_release);
	vec_push(&catalog->images, image);
	image->twin = find_twin(catalog, image);
	if (info->kind == OBJECT_KERNEL)
		hashmap_put(&catalog->kernel_by_input, input, image->index);
	else if (object_kind_is_kernel(info->kind))
		intervals_add(&catalog->kernel_parts, info->runtime_addr, info->size, image->index);
	return image;
}

struct image *catalog_image(const struct catalog *catalog, uint32_t index)
{
	return index < catalog->images.len ? catalog->images.data[index] : NULL;
}

struct type_table *catalog_types(struct catalog *catalog, uint32_t input)
{
	vec_resize(&catalog->types, MAX(catalog->types.len, input + (size_t)1));
	return catalog->types.data[input] =
		       catalog->types.data[input] ?: xcalloc(1, sizeof(struct type_table));
}

/* Whoever's text held the address at that time; else the kernel, whose data lies past its text. */
static struct image *kernel_owner(struct catalog *catalog, uint32_t input, uint64_t addr,
				  uint64_t time_ns)
{
	AUTO_VEC u32_vec ids = { 0 };
	if (!intervals_find(&catalog->kernel_parts, addr, 1, MAX_OWNERS, &ids))
		return NULL;
	struct image *owner = NULL;
	vec_for_each(id, &ids) {
		struct image *each = catalog->images.data[*id];
		if (each->input == input && each->info.loaded_ns <= time_ns &&
		    (!owner || (COMPARE(each->info.loaded_ns, owner->info.loaded_ns)
					?: COMPARE(each->index, owner->index)) > 0))
			owner = each;
	}
	return owner ?: catalog_image(catalog, hashmap_get(&catalog->kernel_by_input, input));
}

static const struct symbol *find_jit_target(struct image *image, uint64_t addr, uint64_t time_ns)
{
	struct image_function function;
	if (!image_find_function(image, addr, time_ns, &function))
		return NULL;
	struct symbol *symbol = arena_alloc(&image->arena, sizeof(*symbol));
	*symbol = (struct symbol){ function.start, function.size, .name = function.name };
	return symbol;
}

const struct symbol *catalog_find_target(struct catalog *catalog, uint32_t from, uint64_t addr,
					 uint64_t time_ns, uint32_t *ret_image)
{
	struct image *image = catalog->images.data[from];
	const struct symbol *symbol = image->info.kind == OBJECT_JIT
					      ? find_jit_target(image, addr, time_ns)
					      : image_find_symbol(image, addr);
	if (!symbol && object_kind_is_kernel(image->info.kind)) {
		image = kernel_owner(catalog, image->input, addr, time_ns);
		symbol = image ? image_find_symbol(image, addr) : NULL;
	}
	if (symbol)
		*ret_image = image->index;
	return symbol;
}

void catalog_warn(struct catalog *catalog, const struct image *image, const char *remedy,
		  const char *cause_format, ...)
{
	va_list args;
	va_start(args, cause_format);
	AUTO_FREE char *cause = xvasprintf(cause_format, args);
	va_end(args);
	if (strpool_find(&catalog->said, cause) != NO_ID)
		return;
	strpool_add(&catalog->said, cause);
	vec_push(&catalog->warnings, (struct catalog_warning){ image ? image->index : NO_ID,
							       TAKE(cause), xstrdup(remedy) });
}

const struct catalog_warning *catalog_warnings(const struct catalog *catalog, size_t *ret_count)
{
	*ret_count = catalog->warnings.len;
	return catalog->warnings.data;
}
