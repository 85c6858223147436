#include "record/events/kernel_symbols.h"

#include "libcommon/base/file.h"
#include "libcommon/base/nearest.h"
#include "libcommon/linux/lines.h"
#include "record/host/remedy.h"

#define MAX_KALLSYMS_SIZE (256 * MIB)

struct kernel_symbol {
	uint64_t runtime_addr;
	bool is_function;
	const char *name;
};

/* Ends the name within the text that `in` reads. False at the end. */
static bool next_symbol(struct buffer *text, struct cursor *in, struct kernel_symbol *ret)
{
	struct cursor line;
	if (!lines_next(in, &line))
		return false;
	ret->runtime_addr = lines_number(&line, 16);
	const struct span type = lines_word(&line), name = lines_word(&line);
	ret->is_function = type.len == 1 && strchr("tTwW", *type.text);
	ret->name = name.len ? name.text : "";
	if (name.len)
		text->data[(size_t)((const uint8_t *)name.text - text->data) + name.len] = '\0';
	return true;
}

static struct error *find_one(const char *kallsyms, const char *name, bool only_functions,
			      uint64_t *ret)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error *error = file_read(kallsyms, MAX_KALLSYMS_SIZE, &text);
	if (error)
		return error;
	size_t matches = 0;
	AUTO_VEC VEC(const char *) others = { 0 };
	struct cursor in = cursor_make(text.data, text.len);
	for (struct kernel_symbol symbol; next_symbol(&text, &in, &symbol);) {
		if (only_functions && !symbol.is_function)
			continue;
		if (strcmp(symbol.name, name) != 0) {
			vec_push(&others, symbol.name);
		} else if (!matches || symbol.runtime_addr != *ret) {
			*ret = symbol.runtime_addr;
			matches++;
		}
	}
	if (matches == 1)
		return NULL;
	struct nearest nearest = { .wanted = name };
	for (size_t i = 0; !matches && i < others.len; i++)
		nearest_offer(&nearest, others.data[i]);
	const char *what = only_functions ? "function" : "symbol";
	if (nearest.best)
		return error_format("the kernel has no %s \"%s\"; did you mean %s?", what, name,
				    nearest.best);
	if (only_functions && !matches)
		return error_format("the kernel has no function \"%s\"; it may be inlined, or in a "
				    "module that is not loaded",
				    name);
	return error_format("the kernel has %s %s \"%s\"; give an address such as 0x1000",
			    matches ? "more than one" : "no", what, name);
}

struct error *kernel_symbols_find(const char *kallsyms, const char *name, uint64_t *ret)
{
	struct error *error = find_one(kallsyms, name, false, ret);
	if (error || *ret)
		return error;
	return error_format("the address of %s is hidden (see kernel.kptr_restrict); %s", name,
			    remedy_for_hidden_addresses());
}

struct error *kernel_symbols_check_function(const char *kallsyms, const char *name)
{
	uint64_t runtime_addr = 0;
	return find_one(kallsyms, name, true, &runtime_addr);
}

bool kernel_symbols_has_start(const char *kallsyms, uint64_t runtime_addr)
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (error_discard(file_read(kallsyms, MAX_KALLSYMS_SIZE, &text)))
		return false;
	struct cursor in = cursor_make(text.data, text.len);
	for (struct kernel_symbol symbol; next_symbol(&text, &in, &symbol);)
		if (symbol.is_function && symbol.runtime_addr == runtime_addr)
			return !strstr(symbol.name, ".cold");
	return false;
}
