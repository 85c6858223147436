#include "report/pack/redact_names.h"

#include "libcommon/base/text.h"
#include "report/symbols/demangle.h"

#include <ctype.h>

#define FUNCTION_PREFIX "function-"
#define PROBED_PREFIX "probed-"
/* What cannot be part of one of Go's import paths. */
#define WORD_ENDS " \t()[]{}<>,;:*&=\"'|"
/* The folders of Go's standard library, which tell nothing. */
#define GO_FOLDERS                                                                                 \
	" archive compress container crypto database debug encoding go golang.org hash html http " \
	"image "                                                                                   \
	"index internal io log math mime net os path regexp runtime sql sync syscall testing "     \
	"text time "                                                                               \
	"unicode vendor x "

enum {
	ADDRESS_DIGITS = 12, /* no number that is typed by hand is as long */
};

struct span {
	const char *start;
	const char *end;
};

/* As in "a.cc:10:33)". */
static bool is_line_at_end(const char *text)
{
	return text[0] == ':' && isdigit((unsigned char)text[1]) &&
	       strchr(")>]", text[strspn(text, ":0123456789")]);
}

/* A file's name ends where its line follows. Folders may hold anything else. */
static const char *after_last_folder(const char *slash)
{
	const char *last = slash;
	for (const char *at = slash; *at && !is_line_at_end(at); at++)
		last = *at == '/' || *at == '\\' ? at : last;
	return last + 1;
}

static bool is_standard(struct span folders)
{
	for (const char *at = folders.start; at < folders.end; at += strcspn(at, "/") + 1) {
		AUTO_FREE char *folder = xasprintf(" %.*s ", (int)strcspn(at, "/"), at);
		if (!strstr(GO_FOLDERS, folder))
			return false;
	}
	return true;
}

static bool find_import_path(const char *word, const char *slash, struct span *ret)
{
	const char *end = slash + strcspn(slash, WORD_ENDS);
	*ret = (struct span){ word, (const char *)memrchr(slash, '/', (size_t)(end - slash)) + 1 };
	return ret->end < end && !is_standard(*ret) &&
	       !(slash - word == 8 && text_starts_with(word, "operator"));
}

/* Go puts the tags of a struct's fields in the names of generic functions. */
static bool find_tags(const char *text, const char *quote, struct span *ret)
{
	*ret = (struct span){ quote, strrchr(quote, '"') + 1 };
	return quote > text && quote[-1] == ' ' && ret->end > quote + 1;
}

/*
 * The first folders in the text: of "(lambda at ../a b/c.cc:1:2)", of "file:///srv/a.js" and of
 * "example.com/a/b.Work". A JIT's "java/lang/String" has none.
 */
static bool find_folders(const char *text, bool is_jit, struct span *ret)
{
	const char *word = text, *place = NULL;
	for (const char *at = text; *at; at++) {
		if (*at == ' ' && text_starts_with(at, " at "))
			place = place ?: at + strlen(" at ");
		if (is_line_at_end(at))
			place = NULL;
		const bool starts_word = at == word || (at == word + 1 && strchr("@~^+", *word));
		if (at[1] && ((*at == '/' && (place || starts_word)) || (*at == '\\' && place))) {
			*ret = (struct span){ place && place <= at ? place : at,
					      after_last_folder(at) };
			return true;
		}
		if (*at == '/' && !is_jit && find_import_path(word, at, ret))
			return true;
		if (*at == '"' && !is_jit && find_tags(text, at, ret))
			return true;
		/* A package that is called after a host has these for its dots, as has "yaml%2ev3".
		 */
		if (*at == '%' && !is_jit && text_starts_with(at, "%2e") &&
		    !(at[3] == 'v' && isdigit((unsigned char)at[4]))) {
			*ret = (struct span){ word, at + strlen("%2e") };
			return true;
		}
		if (*at == '/')
			at += strcspn(at, "%" WORD_ENDS) - 1;
		else if (strchr(WORD_ENDS, *at))
			word = at + 1;
	}
	return false;
}

/* A file's constructors can be called after its whole path, with "_" for each slash. */
static bool is_called_after_path(const char *name)
{
	return text_starts_with_any(name,
				    "_GLOBAL__sub_I__ _GLOBAL__sub_D__ _GLOBAL__I__ _GLOBAL__D__");
}

bool redact_name_has_path(enum object_kind kind, const char *name)
{
	struct span folders;
	return is_called_after_path(name) ||
	       (strpbrk(name, "/\\%\"") && find_folders(name, object_kind_is_jit(kind), &folders));
}

static void put_without_folders(struct buffer *out, enum object_kind kind, const char *name)
{
	/* A mangled name counts its letters, so none can be taken out. */
	AUTO_BUFFER struct buffer plain = { 0 };
	demangle_put(&plain, name);
	const char *rest = is_called_after_path(name) ? "_GLOBAL__sub_I_file" : buffer_text(&plain);
	for (struct span folders; find_folders(rest, object_kind_is_jit(kind), &folders);
	     rest = folders.end)
		buffer_put(out, rest, (size_t)(folders.start - rest));
	buffer_put_text(out, rest);
}

static bool find_address(const char *text, struct span *ret)
{
	for (; (text = strstr(text, "0x")); text++) {
		*ret = (struct span){ text, text + 2 + strspn(text + 2, "0123456789abcdefABCDEF") };
		if (ret->end - ret->start >= 2 + ADDRESS_DIGITS)
			return true;
	}
	return false;
}

static void replace_addresses(struct buffer *text, const char *stand_in)
{
	AUTO_FREE char *copy = xstrdup(buffer_text(text));
	const char *rest = copy;
	text->len = 0;
	for (struct span address; find_address(rest, &address); rest = address.end) {
		buffer_put(text, rest, (size_t)(address.start - rest));
		buffer_put_text(text, stand_in);
	}
	buffer_put_text(text, rest);
}

/* What the name has become in `scratch`, kept apart from what other names have. */
static const char *keep_apart(struct redactor *redactor, const char *name)
{
	const str_id whole = strpool_add(&redactor->texts, name);
	str_id clean = hashmap_get(&redactor->clean_by_name, whole);
	if (clean == NO_ID) {
		clean = strpool_add(&redactor->texts, buffer_text(&redactor->scratch));
		const uint32_t uses = hashmap_intern(&redactor->uses_by_clean_name, clean, 0) + 1;
		hashmap_put(&redactor->uses_by_clean_name, clean, uses);
		if (uses > 1)
			buffer_printf(&redactor->scratch, "#%u", uses);
		clean = strpool_add(&redactor->texts, buffer_text(&redactor->scratch));
		hashmap_put(&redactor->clean_by_name, whole, clean);
	}
	redactor->scratch.len = 0;
	return strpool_get(&redactor->texts, clean);
}

/* Programs make such names up as they run, so they can hold anything. The JVM's own are public. */
bool redact_function_discloses(enum object_kind kind, const char *name)
{
	const bool is_of_jdk =
		kind == OBJECT_JVM &&
		(!strchr(name, '.') || text_starts_with_any(name, "java. jdk.internal. sun.nio."));
	return (object_kind_is_jit(kind) || kind == OBJECT_BPF) && *name && !is_of_jdk &&
	       !redact_is_numbered(name, FUNCTION_PREFIX) && strcmp(name, "<module>") != 0 &&
	       strcmp(name, "[unknown]") != 0;
}

const char *redact_function(struct redactor *redactor, enum object_kind kind, const char *name)
{
	const unsigned redactions = redactor->redactions;
	if (redactions & REDACT_NAMES && redact_function_discloses(kind, name))
		return redact_numbered(redactor, FUNCTION_PREFIX, &redactor->function_numbers,
				       name);
	if (!(redactions & (REDACT_PATHS | REDACT_KASLR)) || !*name)
		return name;
	if (redactions & REDACT_PATHS && redact_name_has_path(kind, name))
		put_without_folders(&redactor->scratch, kind, name);
	else
		buffer_put_text(&redactor->scratch, name);
	if (redactions & REDACT_KASLR && object_kind_is_jit(kind))
		replace_addresses(&redactor->scratch, "ADDR");
	return keep_apart(redactor, name);
}

/* Where a probe's name has its binary, as in uprobe:PATH:FUNCTION or perf's probe_NAME:FUNCTION. */
static const char *after_probe_kind(const char *name)
{
	static const char *const kinds[] = { "uprobe:", "uretprobe:", "usdt:", "probe_" };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_starts_with(name, kinds[i]))
			return name + strlen(kinds[i]);
	return NULL;
}

/* That binary, which the caller frees; or NULL. */
static char *probed_path(const char *name)
{
	const char *path = after_probe_kind(name), *slash = path;
	if (!path)
		return NULL;
	/* A folder can have a colon in its name, and terms can follow between slashes. */
	for (const char *at = path; (at = strchr(at, '/')) && strchr(at, ':'); at++)
		slash = at;
	return xstrndup(path, (size_t)(slash - path) + strcspn(slash, ":"));
}

bool redact_event_has_path(const char *name)
{
	AUTO_FREE char *path = probed_path(name);
	return path ? strchr(path, '/') != NULL : redact_name_has_path(OBJECT_JIT, name);
}

bool redact_event_has_program(const char *name)
{
	AUTO_FREE char *path = probed_path(name);
	return path && !redact_is_library(text_basename(path)) &&
	       !redact_is_numbered(path, PROBED_PREFIX);
}

uint64_t redact_event_address(const char *name)
{
	struct span address;
	return find_address(name, &address) ? strtoull(address.start, NULL, 16) : 0;
}

const char *redact_event_name(struct redactor *redactor, const char *name, const char *symbol)
{
	const unsigned redactions = redactor->redactions;
	AUTO_FREE char *path = probed_path(name);
	if (path && redactions & (REDACT_PATHS | REDACT_COMMS)) {
		const char *rest = after_probe_kind(name);
		const char *shown = redactions & REDACT_COMMS && redact_event_has_program(name)
					    ? redact_numbered(redactor, PROBED_PREFIX,
							      &redactor->probed_numbers, path)
					    : text_basename(path);
		buffer_printf(&redactor->scratch, "%.*s%s%s", (int)(rest - name), name, shown,
			      rest + strlen(path));
	} else if (redactions & REDACT_PATHS && redact_event_has_path(name)) {
		put_without_folders(&redactor->scratch, OBJECT_JIT, name);
	} else {
		buffer_put_text(&redactor->scratch, name);
	}
	if (redactions & REDACT_KASLR)
		replace_addresses(&redactor->scratch, symbol ?: "ADDR");
	return keep_apart(redactor, name);
}
