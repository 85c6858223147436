#include "record/code/objects.h"

#include "record/code/jit.h"
#include "record/code/kernel_code.h"
#include "record/code/routines.h"
#include "record/code/user_binary.h"

void objects_init(struct objects *objects)
{
	*objects = (struct objects){ 0 };
	objects_add(objects, &(struct object_info){ .kind = OBJECT_UNKNOWN_USER, .path = "" });
	objects_add(objects, &(struct object_info){ .kind = OBJECT_UNKNOWN_KERNEL, .path = "" });
}

static void destroy_object(struct object *object)
{
	user_binary_destroy(object->binary);
	kernel_code_destroy(object->kernel);
	jit_destroy(object->jit);
	routines_destroy(object->routines);
	arena_deinit(&object->arena);
	free(object);
}

void objects_deinit(struct objects *objects)
{
	vec_for_each(object, &objects->all)
		destroy_object(*object);
	vec_deinit(&objects->all);
	hashmap_deinit(&objects->index_by_serial);
}

struct object *objects_add(struct objects *objects, const struct object_info *info)
{
	struct object *object = xmalloc(sizeof(*object));
	*object =
		(struct object){ .serial = objects->next_serial++, .info = *info, .in_use = true };
	struct arena *arena = &object->arena;
	object->info.arch = info->arch ?: arch_of_host();
	object->info.path = arena_copy(arena, info->path, strlen(info->path));
	struct segment *segments = arena_alloc(arena, info->segment_count * sizeof(*segments));
	for (size_t i = 0; i < info->segment_count; i++)
		segments[i] = info->segments[i];
	struct module_section *sections =
		arena_alloc(arena, info->section_count * sizeof(*sections));
	for (size_t i = 0; i < info->section_count; i++) {
		sections[i] = info->sections[i];
		sections[i].name = arena_copy(arena, sections[i].name, strlen(sections[i].name));
	}
	object->info.segments = segments;
	object->info.sections = sections;
	hashmap_put(&objects->index_by_serial, object->serial, (uint32_t)objects->all.len);
	vec_push(&objects->all, object);
	return object;
}

struct object *objects_find(const struct objects *objects, uint32_t serial)
{
	const uint32_t index = hashmap_get(&objects->index_by_serial, serial);
	return index == NO_ID ? NULL : objects->all.data[index];
}

void objects_collect(struct objects *objects, uint64_t before_ns,
		     void (*on_object)(void *context, const struct object *object), void *context)
{
	uint32_t kept = 0;
	vec_for_each(slot, &objects->all) {
		struct object *object = *slot;
		if (object->in_use || object->used_ns >= before_ns) {
			hashmap_put(&objects->index_by_serial, object->serial, kept);
			objects->all.data[kept++] = object;
			continue;
		}
		on_object(context, object);
		hashmap_remove(&objects->index_by_serial, object->serial);
		destroy_object(object);
	}
	objects->all.len = kept;
}
