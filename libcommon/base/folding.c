#include "libcommon/base/folding.h"

#include "libcommon/base/text.h"

#include <ctype.h>

#define OPENING " [folded with "
#define SEPARATOR " | "

enum {
	MAX_LISTED = 3
};

static bool is_mangled(const char *name)
{
	return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

/*
 * No table says which names are aliases on purpose, but C libraries make some of theirs weak, or
 * give them a leading underscore. In C++, every template and inline function is weak.
 */
static bool is_deliberate_alias(const struct symbol *symbol)
{
	return !is_mangled(symbol->name) &&
	       (symbol->binding == BINDING_WEAK || symbol->name[0] == '_');
}

/* As pwritev64v2 is to pwritev2. */
static bool is_large_file_twin(const char *a, const char *b)
{
	const char *mark = is_mangled(a) ? NULL : strstr(a, "64");
	const size_t head = mark ? (size_t)(mark - a) : 0;
	return head && strncmp(a, b, head) == 0 && text_ends_with(mark + 2, b + head) &&
	       strlen(mark + 2) <= strlen(b + head) + 1;
}

/* Without a suffix such as .localalias, or the one of an ifunc's resolver. */
static size_t stem_length(const char *name)
{
	return MIN(strcspn(name, "."),
		   strlen(name) - (text_ends_with(name, "_ifunc") ? strlen("_ifunc") : 0));
}

/* Apart from such a suffix, and from which constructor or destructor it is. */
static bool is_same_function(const char *a, const char *b)
{
	if (is_large_file_twin(a, b) || is_large_file_twin(b, a))
		return true;
	const size_t length = stem_length(a);
	if (stem_length(b) != length)
		return false;
	for (size_t i = 0; i < length; i++) {
		const bool is_variant = i && is_mangled(a) && strchr("CDI", a[i - 1]) &&
					isdigit((unsigned char)a[i]) &&
					isdigit((unsigned char)b[i]) && a[i + 1] &&
					strchr("EIBN", a[i + 1]);
		if (a[i] != b[i] && !is_variant)
			return false;
	}
	return true;
}

const char *folding_name(const struct symbol *kept, const struct symbol *all, size_t count,
			 struct arena *arena)
{
	if (kept->kind != SYMBOL_FUNCTION || symtab_cold_parent_length(kept->name))
		return kept->name;
	for (size_t i = 0; i < count; i++)
		if (!all[i].unsized && is_deliberate_alias(&all[i]))
			return kept->name;
	const char *names[MAX_LISTED + 1];
	size_t found = 0;
	for (size_t i = 0; i < count && found < ARRAY_SIZE(names); i++) {
		bool is_new = all[i].size == kept->size && all[i].kind == SYMBOL_FUNCTION &&
			      !all[i].unsized && *all[i].name;
		for (size_t known = 0; is_new && known < found; known++)
			is_new = !is_same_function(names[known], all[i].name);
		if (is_new)
			names[found++] = all[i].name;
	}
	if (found < 2)
		return kept->name;
	AUTO_BUFFER struct buffer text = { 0 };
	for (size_t i = 0; i < found; i++) {
		buffer_put_text(&text, i > 1 ? SEPARATOR : i ? OPENING : "");
		buffer_put_text(&text, i < MAX_LISTED ? names[i] : "others");
	}
	buffer_put_u8(&text, ']');
	return arena_copy(arena, text.data, text.len);
}

const char *folding_next(const char *at, size_t *ret_length)
{
	const char *separator = strstr(at, SEPARATOR);
	const size_t reach = separator ? (size_t)(separator - at) : strlen(at);
	const char *opening = memmem(at, reach, OPENING, strlen(OPENING));
	if (opening) {
		*ret_length = (size_t)(opening - at);
		return opening + strlen(OPENING);
	}
	*ret_length = reach - (!separator && text_ends_with(at, "]"));
	return separator ? separator + strlen(SEPARATOR) : NULL;
}
