#include "libcommon/resolve/data_place.h"

#include "libcommon/base/text.h"

/* A fault that makes the stack grow is sampled before the record that says so. */
#define STACK_REACH (8 * MIB)

enum {
	/* How many mappings of one binary may lie between its code and its data. */
	MAX_SEGMENTS = 8
};

/* Tries the binary whose code is at the start of that mapping, if any is. */
static const struct symbol *find_through(struct resolver *resolver, const struct mapping *sibling,
					 uint64_t runtime_addr)
{
	if (!address_space_find(&resolver->query.process->maps->space, sibling->start))
		return NULL;
	const struct raw_frame code = resolver_frame_at(resolver, sibling->start);
	return resolver->find_symbol(resolver->context, code, runtime_addr - sibling->start);
}

/*
 * A binary's segments keep their distances, so its code tells where its variables are. That also
 * serves for those without bytes in the file, which are in anonymous memory right after it.
 */
static const struct symbol *find_variable(struct resolver *resolver, size_t file,
					  uint64_t runtime_addr)
{
	const struct address_space *data = &resolver->query.process->maps->data;
	const struct mapping *all = data->mappings.data;
	const struct symbol *symbol = NULL;
	for (size_t i = file + 1;
	     !symbol && i-- && file - i < MAX_SEGMENTS && all[i].object == all[file].object;)
		symbol = find_through(resolver, &all[i], runtime_addr);
	for (size_t i = file + 1; !symbol && i < MIN(data->mappings.len, file + MAX_SEGMENTS) &&
				  all[i].object == all[file].object;
	     i++)
		symbol = find_through(resolver, &all[i], runtime_addr);
	return symbol && *symbol->name ? symbol : NULL;
}

struct data_place data_place_find(struct resolver *resolver, uint64_t runtime_addr)
{
	if (runtime_addr >> 63) {
		const struct symbol *symbol =
			kernel_space_find_symbol(resolver->kernel, runtime_addr);
		return (struct data_place){ "[kernel]", symbol ? symbol->name : NULL };
	}
	const struct process *process = resolver->query.process;
	const struct address_space *data = &process->maps->data;
	const struct strpool *paths = &resolver->tasks->data_paths;
	const struct mapping *all = data->mappings.data;
	const size_t after = vec_upper_bound(&data->mappings, start, runtime_addr);
	if (resolver->query.time_ns < process->maps_read_ns)
		return (struct data_place){ .mapping = "[unknown]" };
	if (!after || runtime_addr >= all[after - 1].end) {
		const bool is_stack = after < data->mappings.len &&
				      all[after].start - runtime_addr <= STACK_REACH &&
				      strcmp(strpool_get(paths, all[after].object), "[stack]") == 0;
		return (struct data_place){ .mapping = is_stack ? "[stack]" : "[unknown]" };
	}
	const char *path = strpool_get(paths, all[after - 1].object);
	const bool follows_file =
		*path != '/' && after > 1 && all[after - 2].end == all[after - 1].start;
	const size_t file = after - 1 - follows_file;
	const char *file_path = strpool_get(paths, all[file].object);
	const struct symbol *symbol =
		*file_path == '/' ? find_variable(resolver, file, runtime_addr) : NULL;
	return (struct data_place){ text_basename(symbol ? file_path : path),
				    symbol ? symbol->name : NULL };
}
