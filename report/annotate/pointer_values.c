#include "report/annotate/pointer_values.h"

#include "libcommon/base/text.h"

#include <inttypes.h>

enum {
	MAX_ERRNO = 4095,
	SOURCE_OF_ANYTHING = 1,
	ENTRY_HOOK_REACH =
		20, /* ftrace's call lies this near the start, and keeps every register */
};

static const struct convention {
	uint8_t stack_pointer;
	uint8_t parameter_count;
	uint8_t parameters[8];
	uint32_t clobbered;
	bool passes_result_first; /* the place for a large one */
} x86 = { 4, 6, { 7, 6, 2, 1, 8, 9 }, 0x0fc7, true },
  arm64 = { 31, 8, { 0, 1, 2, 3, 4, 5, 6, 7 }, 0x4007ffff, false };

static const struct convention *convention_of(const struct pointer_rules *rules)
{
	return rules->search->arch == ARCH_ARM64 ? &arm64 : &x86;
}

static struct value value_of_type(type_ref type)
{
	return type_ref_number(type) && type_ref_pointers(type)
		       ? (struct value){ 0, type - 1, .kind = VALUE_POINTER }
		       : (struct value){ 0 };
}

static struct value constant(uint64_t number)
{
	return (struct value){ number, .kind = pointers_may_be_address(number) ? VALUE_VARIABLE
									       : VALUE_CONSTANT };
}

/* NULL or an error, neither of which is ever followed. */
static bool is_no_pointer(struct value value)
{
	return value.kind == VALUE_CONSTANT && -value.number <= MAX_ERRNO;
}

static bool is_same(struct value a, struct value b)
{
	return a.kind == b.kind && a.number == b.number && a.type == b.type &&
	       a.is_indexed == b.is_indexed;
}

static struct value either_kind(struct value a, struct value b)
{
	if (is_same(a, b) || (is_no_pointer(b) && (a.kind == VALUE_POINTER || is_no_pointer(a))))
		return is_no_pointer(a) && !is_same(a, b) ? constant(-UINT64_C(1)) : a;
	return is_no_pointer(a) && b.kind == VALUE_POINTER ? b : (struct value){ 0 };
}

static struct value either(struct value a, struct value b)
{
	struct value joined = either_kind(a, b);
	const bool is_one = a.source == b.source && a.drift == b.drift;
	joined.source = is_one ? a.source : 0;
	joined.drift = is_one ? a.drift : 0;
	return joined;
}

static struct value plus(struct value value, uint64_t number)
{
	if (value.kind == VALUE_CONSTANT && number)
		return pointers_may_be_address(number) || is_no_pointer(value)
			       ? (struct value){ 0 }
			       : constant(value.number + number);
	value.number += value.kind == VALUE_UNKNOWN ? 0 : number;
	value.drift = value.source ? (int32_t)((uint32_t)value.drift + (uint32_t)number) : 0;
	return value;
}

static struct value sum(struct value a, struct value b)
{
	if (a.kind > b.kind)
		return sum(b, a);
	a.source = b.source = 0;
	if (b.kind == VALUE_CPU_OFFSET && a.kind != VALUE_UNKNOWN && a.kind < VALUE_STACK) {
		a.kind = a.kind == VALUE_CONSTANT ? VALUE_VARIABLE : a.kind;
		return is_no_pointer((struct value){ a.number, .kind = VALUE_CONSTANT }) &&
				       a.kind == VALUE_VARIABLE
			       ? (struct value){ 0 }
			       : plus(a, b.number);
	}
	/* A constant may be one of several, such as a loop's first index. */
	b.is_indexed = true;
	return a.kind <= VALUE_CONSTANT && (b.kind == VALUE_VARIABLE || b.kind == VALUE_POINTER)
		       ? b
		       : (struct value){ 0 };
}

static struct value read_register(const struct machine *machine, uint8_t number)
{
	return number < MOVE_REGISTERS ? machine->registers[number]
	       : number == MOVE_ZERO   ? constant(0)
				       : (struct value){ 0 };
}

static void write_register(struct machine *machine, uint8_t number, struct value value)
{
	if (number < MOVE_REGISTERS)
		machine->registers[number] = value;
}

static void forget_slots(struct machine *machine, int64_t from, int64_t to)
{
	for (uint32_t i = machine->slot_count; i--;)
		if (machine->slots[i].offset > from - 8 && machine->slots[i].offset < to)
			machine->slots[i] = machine->slots[--machine->slot_count];
}

static struct value read_slot(const struct machine *machine, int64_t offset)
{
	for (uint32_t i = 0; i < machine->slot_count; i++)
		if (machine->slots[i].offset == offset)
			return machine->slots[i].value;
	return (struct value){ 0 };
}

bool pointer_values_join(struct machine *machine, const struct machine *other)
{
	bool has_changed = false;
	for (size_t i = 0; i < MOVE_REGISTERS; i++) {
		const struct value joined = either(machine->registers[i], other->registers[i]);
		has_changed |= !is_same(joined, machine->registers[i]) ||
			       joined.source != machine->registers[i].source;
		machine->registers[i] = joined;
	}
	for (uint32_t i = machine->slot_count; i--;) {
		struct slot *slot = &machine->slots[i];
		const struct value joined = either(slot->value, read_slot(other, slot->offset));
		has_changed |= !is_same(joined, slot->value) || joined.source != slot->value.source;
		slot->value = joined;
		if (joined.kind == VALUE_UNKNOWN && !joined.source)
			*slot = machine->slots[--machine->slot_count];
	}
	return has_changed;
}

static const struct symbol *find_symbol(const struct pointer_rules *rules, uint64_t addr,
					uint32_t *ret_image)
{
	const struct pointer_search *search = rules->search;
	return catalog_find_target(search->catalog, search->image, addr, search->time_ns,
				   ret_image);
}

static const struct kernel_type *find_function_type(struct pointer_rules *rules, type_ref ref)
{
	const struct kernel_type *type = type_table_find(rules->types, ref);
	return type && type->kind == TYPE_FUNCTION ? type : NULL;
}

static const struct kernel_type *type_of_function_at(struct pointer_rules *rules, uint64_t addr)
{
	uint32_t image;
	const struct symbol *symbol = find_symbol(rules, addr, &image);
	return symbol && symbol->start == addr
		       ? find_function_type(rules,
					    type_table_of_symbol(rules->types, image, symbol->name))
		       : NULL;
}

/* Those that are surely each in its register. */
static size_t count_parameters(const struct convention *convention,
			       const struct kernel_type *function)
{
	size_t count = 0;
	while (count < MIN(function->member_count, (size_t)convention->parameter_count) &&
	       function->members[count].bit_size <= TYPE_POINTER_BITS)
		count++;
	return function->size > 16 && convention->passes_result_first ? 0 : count;
}

/* Whether what `inner` points to lies in what `outer` does, if both are one address. */
static bool lies_in(struct pointer_rules *rules, struct value inner, struct value outer)
{
	return type_table_embeds(rules->types, outer.type, (int64_t)(outer.number - inner.number),
				 inner.type, &rules->steps);
}

/* A value that is passed as a pointer to a struct has been one since it arose. */
static void learn(struct pointer_rules *rules, struct value passed, type_ref parameter)
{
	struct lesson lesson = { plus(value_of_type(parameter), (uint64_t) - (int64_t)passed.drift),
				 0 };
	const struct kernel_type *type = type_table_find(rules->types, lesson.value.type);
	if (passed.source <= SOURCE_OF_ANYTHING || !type || type->kind != TYPE_STRUCT)
		return;
	lesson.size = type->size;
	const uint32_t index = hashmap_intern(&rules->lesson_by_source, passed.source,
					      (uint32_t)rules->lessons.len);
	if (index == rules->lessons.len)
		vec_push(&rules->lessons, lesson);
	struct lesson *known = &rules->lessons.data[index];
	const int64_t distance = (int64_t)(known->value.number - lesson.value.number);
	const bool overlaps = distance < known->size && -distance < lesson.size;
	if (known->value.kind == VALUE_UNKNOWN || lies_in(rules, lesson.value, known->value))
		return;
	if (lies_in(rules, known->value, lesson.value) || (!overlaps && lesson.size > known->size))
		*known = lesson;
	else if (overlaps)
		known->value = (struct value){ 0 };
}

/* Gives a value its source, unless it has one, and what has been learnt of that. */
static struct value arise(struct pointer_rules *rules, struct value value, uint32_t source)
{
	const bool is_open = value.kind == VALUE_UNKNOWN || value.kind == VALUE_POINTER ||
			     (value.kind == VALUE_VARIABLE && value.is_indexed);
	if (value.source || !is_open)
		return value;
	const uint32_t index =
		rules->is_learning ? NO_ID : hashmap_get(&rules->lesson_by_source, source);
	const struct value learnt =
		index == NO_ID ? (struct value){ 0 } : rules->lessons.data[index].value;
	if (learnt.kind == VALUE_POINTER &&
	    (value.kind != VALUE_POINTER || (!value.is_indexed && lies_in(rules, value, learnt))))
		value = learnt;
	value.source = source;
	value.drift = 0;
	return value;
}

/* A known function's other parameters, such as a `void *`, can be anything on each of its paths. */
void pointer_values_resume(struct pointer_rules *rules, const struct pointer_step *step,
			   struct machine *machine)
{
	const bool is_entry = step->addr == rules->search->parts[0].start;
	const bool has_type = is_entry && type_of_function_at(rules, step->addr);
	for (uint32_t i = 0; i < MOVE_REGISTERS; i++)
		if (!has_type || machine->registers[i].kind == VALUE_POINTER)
			machine->registers[i] =
				arise(rules, machine->registers[i], step->first_source + 2 + i);
		else if (machine->registers[i].kind == VALUE_UNKNOWN)
			machine->registers[i].source = SOURCE_OF_ANYTHING;
}

void pointer_values_start(struct pointer_rules *rules, struct machine *machine)
{
	const struct convention *convention = convention_of(rules);
	const struct kernel_type *type = type_of_function_at(rules, rules->search->parts[0].start);
	*machine = (struct machine){ 0 };
	machine->registers[convention->stack_pointer].kind = VALUE_STACK;
	for (size_t i = 0; type && i < count_parameters(convention, type); i++)
		machine->registers[convention->parameters[i]] =
			value_of_type(type->members[i].type);
}

static struct value address_of(const struct machine *machine, const struct memory_operand *memory)
{
	struct value base = read_register(machine, memory->base),
		     index = read_register(machine, memory->index);
	const bool is_absolute = memory->base == MOVE_NO_REGISTER;
	if (is_absolute ||
	    (base.kind <= VALUE_CONSTANT && pointers_may_be_address(memory->offset))) {
		const bool is_address =
			pointers_may_be_address(memory->offset) || memory->is_per_cpu;
		base = (struct value){ memory->offset,
				       .kind = is_address ? VALUE_VARIABLE : VALUE_UNKNOWN,
				       .is_indexed = !is_absolute };
	} else if (base.kind == VALUE_CONSTANT && memory->is_per_cpu) {
		base = is_no_pointer(base) ? (struct value){ 0 }
					   : (struct value){ base.number + memory->offset,
							     .kind = VALUE_VARIABLE };
	} else if (memory->index == MOVE_NO_REGISTER || memory->scale > 1) {
		base = is_no_pointer(base) ? base : plus(base, memory->offset);
	} else {
		return plus(sum(base, index), memory->offset);
	}
	return memory->index == MOVE_NO_REGISTER ? base : sum(base, (struct value){ 0 });
}

/* The compiler can fold part of an index into the address, which then lies in a neighbour. */
static type_ref access_variable(struct pointer_rules *rules, struct value place, uint32_t size,
				bool *ret_is_cpu_offset)
{
	uint32_t image;
	const struct symbol *symbol = find_symbol(rules, place.number, &image);
	if (!symbol || symbol->kind != SYMBOL_DATA)
		return 0;
	const uint64_t offset = place.number - symbol->start;
	const struct type_access access = { type_table_of_symbol(rules->types, image, symbol->name),
					    (int64_t)offset, size, place.is_indexed };
	*ret_is_cpu_offset = strcmp(symbol->name, "this_cpu_off") == 0 ||
			     strcmp(symbol->name, "__per_cpu_offset") == 0;
	AUTO_BUFFER struct buffer path = { 0 };
	type_ref word = 0;
	const bool has_path =
		(size || offset) && type_table_name_access(rules->types, access, &rules->steps,
							   rules->text ? &path : NULL, &word);
	if (!rules->text ||
	    (!has_path && place.is_indexed && !pointers_can_index(symbol, place.number, size)))
		return word;
	rules->names_variable = true;
	buffer_printf(rules->text, "%s%s%s%s", rules->text->len ? ", " : "", symbol->name,
		      has_path && *buffer_text(&path) != '[' ? "." : "", buffer_text(&path));
	if (!has_path && offset)
		buffer_printf(rules->text, "+0x%" PRIx64, offset);
	if (rules->search->on_variable)
		rules->search->on_variable(rules->search->context, place.number);
	return word;
}

static type_ref access_member(struct pointer_rules *rules, struct value place, uint32_t size)
{
	const struct type_access access = { place.type, (int64_t)place.number, size,
					    place.is_indexed };
	const struct kernel_type *type = type_table_find(rules->types, place.type);
	struct buffer *text = type && *type->name && type->kind <= TYPE_UNION ? rules->text : NULL;
	const size_t length = text ? text->len : 0;
	if (text)
		buffer_printf(text, "%s%s%s->", length ? ", " : "", size ? "" : "&", type->name);
	type_ref word;
	if (!type_table_name_access(rules->types, access, &rules->steps, text, &word) && text)
		text->len = length;
	return word;
}

/* Names what is there, and returns what a load finds. A size of 0 only takes the address. */
static struct value visit(struct pointer_rules *rules, const struct machine *machine,
			  struct value place, uint32_t size)
{
	bool is_cpu_offset = false;
	/* Nothing comes back from that, so it must not count against the other paths. */
	if (is_no_pointer(place))
		return constant(0);
	if (place.kind == VALUE_STACK)
		return size == 8 ? read_slot(machine, (int64_t)place.number) : (struct value){ 0 };
	if (place.kind == VALUE_POINTER)
		return value_of_type(access_member(rules, place, size));
	if (place.kind != VALUE_VARIABLE && (place.kind != VALUE_CPU_OFFSET || !place.number))
		return (struct value){ 0 };
	const type_ref word = access_variable(rules, place, size, &is_cpu_offset);
	return is_cpu_offset ? (struct value){ .kind = VALUE_CPU_OFFSET } : value_of_type(word);
}

static void store(struct machine *machine, struct value place, uint32_t size, struct value value)
{
	if (place.kind != VALUE_STACK)
		return;
	forget_slots(machine, (int32_t)place.number, (int32_t)place.number + (int64_t)size);
	if ((value.kind != VALUE_UNKNOWN || value.source) && machine->slot_count < MAX_SLOTS)
		machine->slots[machine->slot_count++] =
			(struct slot){ (int32_t)place.number, value };
}

/* The register that a retpoline calls through, or MOVE_NO_REGISTER. */
static uint8_t register_of_thunk(const char *name)
{
	static const char *const names[] = {
		"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
		"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"
	};
	for (size_t i = 0; text_starts_with(name, "__x86_indirect_") && i < ARRAY_SIZE(names); i++)
		if (strcmp(strrchr(name, '_') + 1, names[i]) == 0)
			return (uint8_t)i;
	return MOVE_NO_REGISTER;
}

/* `pointer` is what an indirect call goes through. */
static void call(struct pointer_rules *rules, const struct pointer_step *step, struct value pointer,
		 struct machine *machine)
{
	const struct convention *convention = convention_of(rules);
	const uint64_t start = rules->search->parts[0].start;
	uint32_t image;
	const struct symbol *callee =
		step->target ? find_symbol(rules, step->target, &image) : NULL;
	if (step->addr - start < ENTRY_HOOK_REACH && step->target &&
	    (step->addr == start || !callee || strstr(callee->name, "fentry") ||
	     strstr(callee->name, "ftrace_") || strstr(callee->name, "trampoline")))
		return;
	const uint8_t through = callee ? register_of_thunk(callee->name) : MOVE_NO_REGISTER;
	pointer = through == MOVE_NO_REGISTER ? pointer : machine->registers[through];
	const struct kernel_type *type = step->target && through == MOVE_NO_REGISTER
						 ? type_of_function_at(rules, step->target)
					 : pointer.kind == VALUE_POINTER && !pointer.number
						 ? find_function_type(rules, pointer.type)
						 : NULL;
	for (size_t i = 0;
	     type && rules->is_learning && rules->text && i < count_parameters(convention, type);
	     i++)
		learn(rules, machine->registers[convention->parameters[i]], type->members[i].type);
	/* The callee may write to the variables whose address it gets. Spills lie below those. */
	for (size_t i = 0; i < convention->parameter_count; i++)
		if (machine->registers[convention->parameters[i]].kind == VALUE_STACK)
			forget_slots(machine,
				     (int32_t)machine->registers[convention->parameters[i]].number,
				     INT64_MAX);
	for (uint32_t left = convention->clobbered; left; left &= left - 1)
		machine->registers[__builtin_ctz(left)] = (struct value){ 0 };
	machine->registers[0] =
		arise(rules, value_of_type(type ? type->target : 0), step->first_source);
}

static struct value result_of(struct pointer_rules *rules, const struct move *move,
			      const struct machine *machine, struct value place,
			      struct value loaded)
{
	const struct value from = read_register(machine, move->from),
			   other = read_register(machine, move->other);
	switch (move->kind) {
	case MOVE_SET:
		return constant(move->number);
	case MOVE_COPY:
		return plus(from, move->number);
	case MOVE_SUM:
		return sum(from, other);
	case MOVE_EITHER:
		return either(from, other);
	case MOVE_ADDRESS:
		return is_no_pointer(place) ? (struct value){ 0 } : place;
	case MOVE_ADD_LOADED:
		return sum(other, loaded);
	case MOVE_CURRENT:
		return value_of_type(type_table_of_symbol(rules->types, rules->types->current_image,
							  TYPE_CURRENT_TASK));
	case MOVE_CPU_OFFSET:
		return (struct value){ .kind = VALUE_CPU_OFFSET };
	default:
		return loaded;
	}
}

/* Whether the instruction has just made the address of a member or a variable. */
static bool takes_address(const struct move *move, struct value result)
{
	if (move->to >= MOVE_REGISTERS || result.is_indexed)
		return false;
	if (move->kind == MOVE_ADDRESS || (move->kind == MOVE_COPY && move->number))
		return result.kind == VALUE_VARIABLE ||
		       (result.kind == VALUE_POINTER && result.number);
	return (move->kind == MOVE_SUM || move->kind == MOVE_ADD_LOADED) &&
	       result.kind == VALUE_VARIABLE;
}

void pointer_values_step(struct pointer_rules *rules, const struct pointer_step *step,
			 struct machine *machine)
{
	const struct move *move = &step->move;
	const struct memory_operand *memory = &move->memory;
	struct value place = { 0 }, loaded = { 0 }, second = { 0 };
	if (memory->size)
		place = address_of(machine, memory);
	if (memory->size && move->kind != MOVE_ADDRESS)
		loaded = visit(rules, machine, place, memory->size);
	if (memory->is_pair)
		second = visit(rules, machine,
			       is_no_pointer(place) ? place : plus(place, memory->size),
			       memory->size);
	const struct value result = result_of(rules, move, machine, place, loaded);
	if (rules->text && takes_address(move, result))
		visit(rules, machine, result, 0);
	const bool stores = move->kind == MOVE_STORE;
	if (memory->is_written)
		store(machine, place, memory->size,
		      read_register(machine, stores ? move->from : MOVE_NO_REGISTER));
	if (memory->is_written && memory->is_pair)
		store(machine, plus(place, memory->size), memory->size,
		      read_register(machine, stores ? move->other : MOVE_NO_REGISTER));
	if (step->flow == FLOW_CALL)
		call(rules, step, memory->size ? loaded : read_register(machine, move->to),
		     machine);
	if (move->base_step)
		write_register(machine, memory->base,
			       plus(read_register(machine, memory->base),
				    (uint64_t)(int64_t)move->base_step));
	for (uint32_t left = move->clobbered; left; left &= left - 1)
		machine->registers[__builtin_ctz(left)] = (struct value){ 0 };
	if (move->kind != MOVE_OTHER && move->kind != MOVE_TRAP && !stores)
		write_register(machine, move->to, arise(rules, result, step->first_source));
	if (move->kind == MOVE_LOAD && memory->is_pair)
		write_register(machine, move->other, arise(rules, second, step->first_source + 1));
}
