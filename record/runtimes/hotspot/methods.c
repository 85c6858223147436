/*
 * Java methods: names, files and lines. One is freed only when its class is unloaded, which the JVM
 * counts. So a method that a sample has shown alive since the last unloading needs no second look.
 */
#include "record/runtimes/hotspot/jvm.h"

#include "libcommon/base/clock.h"
#include "record/host/machine.h"

#include <stdio.h>

/*
 * New code runs before its compiler thread counts it. After an unloading it is likely to lie where
 * known code did, so for this long the counts are not relied on.
 */
#define REUSE_NS (3 * NS_PER_S)

enum {
	HAS_LINES = 1,
	LONG_STEP = 0xff,
	MAX_LINES_SIZE = 1 << 17,
};

uint64_t jvm_seen_ns(const struct jvm *jvm)
{
	return MAX(jvm->epoch_ns, machine_now_ns());
}

void jvm_begin_sample(struct jvm *jvm, uint64_t sample_ns, uint64_t epoch_ns)
{
	struct process_memory *memory = jvm->layout.memory;
	uint64_t unloads;
	jvm->sample_ns = sample_ns;
	if (!jvm->layout.unload_counter || !jvm->layout.compile_counter ||
	    (jvm->unloaded_ns && epoch_ns < jvm->unloaded_ns + REUSE_NS))
		jvm->stirred_ns = epoch_ns;
	if (jvm->epoch_ns != epoch_ns && jvm->layout.unload_counter &&
	    process_memory_read(memory, jvm->layout.unload_counter, &unloads, sizeof(unloads))) {
		const uint64_t loads = process_memory_word(memory, jvm->layout.load_counter);
		const uint64_t compiles = process_memory_word(memory, jvm->layout.compile_counter);
		if (loads != jvm->loads || unloads != jvm->unloads || compiles != jvm->compiles)
			jvm->stirred_ns = epoch_ns;
		jvm->compiles = compiles;
		if (jvm->epoch_ns && unloads != jvm->unloads) {
			/* A class can give way to another, and come back to the very same address.
			 */
			const bool may_be_back =
				unloads - jvm->unloads > 1 && loads - jvm->loads > 1;
			const uint64_t seen_ns = MAX(epoch_ns, jvm_seen_ns(jvm));
			jvm->steady_ns = may_be_back ? seen_ns : jvm->unloaded_ns;
			jvm->unloaded_ns = seen_ns;
		}
		jvm->loads = loads;
		jvm->unloads = unloads;
	}
	jvm->epoch_ns = epoch_ns;
}

bool jvm_has_just_unloaded(const struct jvm *jvm)
{
	uint64_t unloads;
	return jvm->layout.unload_counter &&
	       process_memory_read_anew(jvm->layout.memory, jvm->layout.unload_counter, &unloads) &&
	       unloads != jvm->unloads;
}

/* False unless it is there, and looks like a name. */
/* The JVM writes a character beyond 16 bits as two halves of three bytes each. */
static void join_surrogates(char *text)
{
	for (uint8_t *at = (uint8_t *)text; (at = (uint8_t *)strchr((char *)at, 0xed)); at++) {
		if (strnlen((char *)at, 6) < 6 || at[1] >> 4 != 0xa || at[3] != 0xed ||
		    at[4] >> 4 != 0xb)
			continue;
		const unsigned plane = (at[1] & 15U) + 1, high = at[2] & 63U, low = at[4] & 15U;
		at[0] = (uint8_t)(0xf0 | plane >> 2);
		at[1] = (uint8_t)(0x80 | (plane & 3) << 4 | high >> 2);
		at[2] = (uint8_t)(0x80 | (high & 3) << 4 | low);
		memmove(at + 3, at + 5, strlen((char *)at + 5) + 1);
	}
}

static bool read_symbol(const struct hotspot_layout *layout, uint64_t addr, char out[JVM_MAX_TEXT])
{
	const size_t length = addr ? hotspot_short(layout, addr, HS_SYMBOL_LENGTH) : 0;
	const size_t size = MIN(length, (size_t)JVM_MAX_TEXT - 1);
	const bool is_read = process_memory_read(layout->memory,
						 addr + layout->items[HS_SYMBOL_BODY], out, size);
	out[is_read ? size : 0] = 0;
	const bool is_whole = size && strlen(out) == size;
	join_surrogates(out);
	return is_whole;
}

static bool read_constant(const struct hotspot_layout *layout, uint64_t pool, uint16_t index,
			  char out[JVM_MAX_TEXT])
{
	const uint64_t slot = pool + layout->items[HS_SIZE_OF_POOL] + index * sizeof(uint64_t);
	return read_symbol(layout, index ? process_memory_word(layout->memory, slot) : 0, out);
}

struct method_names {
	char function[2 * JVM_MAX_TEXT];
	char file[2 * JVM_MAX_TEXT];
};

static bool read_names(const struct hotspot_layout *layout, uint64_t part, struct method_names *ret)
{
	char class[JVM_MAX_TEXT], method[JVM_MAX_TEXT], file[JVM_MAX_TEXT];
	const uint64_t pool = hotspot_pointer(layout, part, HS_METHOD_POOL);
	const uint64_t holder = hotspot_pointer(layout, pool, HS_POOL_CLASS);
	if (!read_symbol(layout, hotspot_pointer(layout, holder, HS_CLASS_NAME), class) ||
	    !read_constant(layout, pool, hotspot_short(layout, part, HS_METHOD_NAME_INDEX), method))
		return false;
	/* A lambda's class ends in its address, which differs from run to run. */
	*(strstr(class, "+0x") ?: class + strlen(class)) = 0;
	const uint16_t file_index = hotspot_has(layout, HS_POOL_FILE_INDEX)
					    ? hotspot_short(layout, pool, HS_POOL_FILE_INDEX)
				    : hotspot_has(layout, HS_CLASS_FILE_INDEX)
					    ? hotspot_short(layout, holder, HS_CLASS_FILE_INDEX)
					    : 0;
	const char *package_end = strrchr(class, '/');
	*ret->file = 0;
	if (read_constant(layout, pool, file_index, file))
		snprintf(ret->file, sizeof(ret->file), "%.*s%s",
			 package_end ? (int)(package_end + 1 - class) : 0, class, file);
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
	snprintf(ret->function, sizeof(ret->function), "%s.%s", class, method);
	return true;
}

static uint32_t read_signed(const struct hotspot_layout *layout, struct cursor *in)
{
	const uint32_t coded = hotspot_read_compressed(layout, in);
	return coded >> 1 ^ -(coded & 1);
}

/* They follow the bytecode, as steps in it and in lines. This does the last read. */
static void read_lines(struct jvm *jvm, uint64_t part, struct java_method *method)
{
	const struct hotspot_layout *layout = &jvm->layout;
	const uint64_t start = method->bytecode_addr + method->bytecode_size;
	const uint64_t end = part + sizeof(uint64_t) * hotspot_int(layout, part, HS_METHOD_WORDS);
	const bool has_lines =
		hotspot_short(layout, part, HS_METHOD_FLAGS) & HAS_LINES && end > start;
	vec_resize(&jvm->bytes, has_lines ? MIN(end - start, (uint64_t)MAX_LINES_SIZE) : 0);
	if (!process_memory_read(layout->memory, start, jvm->bytes.data, jvm->bytes.len))
		jvm->bytes.len = 0;
	struct cursor in = cursor_make(jvm->bytes.data, jvm->bytes.len);
	struct bytecode_line entry = { 0 };
	method->first_line = (uint32_t)jvm->lines.len;
	for (uint8_t step; (step = cursor_u8(&in)); method->line_count++) {
		entry.start += step == LONG_STEP ? read_signed(layout, &in) : step >> 3U;
		entry.line += step == LONG_STEP ? read_signed(layout, &in) : step & 7U;
		vec_push(&jvm->lines, entry);
	}
}

static bool read_method(struct jvm *jvm, uint64_t addr, struct java_method *ret)
{
	const struct hotspot_layout *layout = &jvm->layout;
	const uint64_t part =
		addr % sizeof(addr) ? 0 : hotspot_pointer(layout, addr, HS_METHOD_CONSTANT_PART);
	struct method_names names;
	if (!part || !read_names(layout, part, &names) || jvm_has_just_unloaded(jvm))
		return false;
	*ret = (struct java_method){ part + layout->items[HS_SIZE_OF_METHOD],
				     .bytecode_size =
					     hotspot_short(layout, part, HS_METHOD_CODE_SIZE) };
	read_lines(jvm, part, ret);
	uint32_t first = UINT32_MAX, last = 0;
	for (size_t i = ret->first_line; i < jvm->lines.len; i++) {
		first = MIN(first, jvm->lines.data[i].line);
		last = MAX(last, jvm->lines.data[i].line);
	}
	ret->routine = routines_add_source(jvm->routines, names.function, names.file,
					   MIN(first, last), last);
	return true;
}

static bool is_fresh(const struct jvm *jvm, const struct java_method *method)
{
	return method->read_ns == jvm->epoch_ns ||
	       (jvm->layout.unload_counter && method->alive_ns > jvm->unloaded_ns);
}

/* Returns the index of what is there now, or NO_ID. */
static uint32_t refresh(struct jvm *jvm, uint64_t addr, uint32_t index)
{
	struct java_method method;
	if (!read_method(jvm, addr, &method))
		return process_memory_is_closed(jvm->layout.memory) && !jvm->layout.unload_counter
			       ? index
			       : NO_ID;
	struct java_method *old = index == NO_ID ? NULL : &jvm->methods.data[index];
	if (old && old->routine == method.routine && old->bytecode_addr == method.bytecode_addr) {
		jvm->lines.len = method.first_line;
		old->read_ns = jvm->epoch_ns;
		if (old->alive_ns <= jvm->steady_ns)
			old->trusted_ns = MAX(old->trusted_ns, jvm->unloaded_ns);
		return index;
	}
	method.read_ns = jvm->epoch_ns;
	method.trusted_ns =
		old && !jvm->layout.unload_counter ? jvm_seen_ns(jvm) : jvm->unloaded_ns;
	hashmap_put(&jvm->method_by_addr, addr, (uint32_t)jvm->methods.len);
	vec_push(&jvm->methods, method);
	return (uint32_t)jvm->methods.len - 1;
}

const struct java_method *jvm_find_method(struct jvm *jvm, uint64_t addr)
{
	uint32_t index = hashmap_get(&jvm->method_by_addr, addr);
	if (UNLIKELY(index == NO_ID || !is_fresh(jvm, &jvm->methods.data[index])))
		index = refresh(jvm, addr, index);
	struct java_method *method = index == NO_ID ? NULL : &jvm->methods.data[index];
	if (!method || jvm->sample_ns < method->trusted_ns)
		return NULL;
	if (!jvm->is_guessing)
		method->alive_ns = MAX(method->alive_ns, jvm->sample_ns);
	return method;
}

/* The table need not be in order. */
uint32_t jvm_line_at(const struct jvm *jvm, const struct java_method *method,
		     uint32_t bytecode_index)
{
	struct bytecode_line best = { 0 };
	for (uint32_t i = 0; i < method->line_count; i++) {
		const struct bytecode_line *entry = &jvm->lines.data[method->first_line + i];
		if (entry->start <= bytecode_index && entry->start >= best.start)
			best = *entry;
	}
	return best.line;
}
