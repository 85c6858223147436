#include "record/runtimes/runtime.h"

#include "record/code/user_binary.h"

struct raw_frame runtime_unknown_frame(struct runtime_process *process, bool is_return)
{
	struct routines *routines = runtime_routines(process->runtime);
	const uint32_t index = routines_add_source(routines, "[unknown]", "", 0, 0);
	process->has_unknown_frame = true;
	return runtime_frame(process->runtime, routines->all.data[index].start, is_return);
}

const struct symbol *runtime_find_symbol(struct object *object, const char *name)
{
	const struct symtab *symtab = user_binary_symbols(object->binary);
	vec_for_each(symbol, &symtab->symbols)
		if (strcmp(symbol->name, name) == 0)
			return symbol;
	return NULL;
}
