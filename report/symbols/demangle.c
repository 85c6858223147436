#include "report/symbols/demangle.h"

#include "libcommon/base/text.h"

#include <ctype.h>
#include <setjmp.h>

/* Keeps out libiberty.h, which declares allocation functions under the names of ours. */
#define LIBIBERTY_H
#include <libiberty/demangle.h>

/* libiberty keeps its work on the stack, some 100 bytes for each byte of a name. */
#define MAX_MANGLED (16 * KIB)
/* Back-references can make a short name expand exponentially. */
#define MAX_DEMANGLED (256 * KIB)

enum outcome {
	DEMANGLED,
	NOT_MANGLED,
	TOO_LONG,
};

struct sink {
	struct buffer *out;
	size_t max_len;
	jmp_buf overflow;
};

static void collect(const char *text, size_t len, void *context)
{
	struct sink *sink = context;
	if (sink->out->len + len > sink->max_len)
		longjmp(sink->overflow, 1);
	buffer_put(sink->out, text, len);
}

static enum outcome run(int (*demangler)(const char *, int, demangle_callbackref, void *),
			int options, const char *name, struct buffer *out)
{
	struct sink sink = { .out = out, .max_len = out->len + MAX_DEMANGLED };
	if (setjmp(sink.overflow))
		return TOO_LONG;
	return demangler(name, options, collect, &sink) ? DEMANGLED : NOT_MANGLED;
}

/* libiberty counts through a binder's lifetimes one by one, even where it prints none of them. */
static bool has_huge_binder(const char *name)
{
	for (const char *at = strchr(name + 1, 'G'); at; at = strchr(at + 1, 'G')) {
		size_t digits = 0;
		while (isalnum((unsigned char)at[1 + digits]))
			digits++;
		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 1 && at[1 + digits] == '_')
			return true;
	}
	return false;
}

/*
 * libiberty searches a pack expansion for its pack before it prints any of it, which can take
 * exponential time unseen. With qualifiers in the expansions' place, that shows as output.
 */
static bool has_huge_pack(const char *name, struct buffer *out)
{
	AUTO_FREE char *copy = xstrdup(name);
	bool has_pack = false;
	for (char *at = copy; at[0] && at[1]; at++) {
		const bool is_type = at[0] == 'D' && at[1] == 'p';
		if (is_type || (at[0] == 's' && (at[1] == 'p' || at[1] == 'Z'))) {
			at[0] = is_type ? 'V' : 'n';
			at[1] = is_type ? 'K' : 'g';
			has_pack = true;
		}
	}
	const size_t len = out->len;
	const bool huge = has_pack && run(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, copy,
					  out) == TOO_LONG;
	out->len = len;
	return huge;
}

static bool put_cxx(struct buffer *out, const char *name)
{
	/* The suffix tells a function from its parts and clones: .cold, .isra.0. */
	const size_t len = strcspn(name, ".");
	AUTO_FREE char *stem = xstrndup(name, len);
	if (has_huge_pack(stem, out) ||
	    run(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, stem, out) != DEMANGLED)
		return false;
	if (!text_starts_with(name + len, ".llvm.") && !text_starts_with(name + len, ".__uniq."))
		buffer_put_text(out, name + len);
	return true;
}

static bool put_demangled(struct buffer *out, const char *raw_name)
{
	const size_t len = strcspn(raw_name, "@"), old_len = out->len;
	if (len > MAX_MANGLED)
		return false;
	AUTO_FREE char *name = xstrndup(raw_name, len);
	if (has_huge_binder(name) || run(rust_demangle_callback, 0, name, out) != DEMANGLED) {
		out->len = old_len;
		if (!put_cxx(out, name))
			return false;
	}
	const bool has_text = out->len > old_len;
	buffer_put_text(out, raw_name + len);
	return has_text;
}

void demangle_put(struct buffer *out, const char *raw_name)
{
	const size_t len = out->len;
	if ((text_starts_with(raw_name, "_Z") || text_starts_with(raw_name, "_R")) &&
	    put_demangled(out, raw_name))
		return;
	out->len = len;
	buffer_put_text(out, raw_name);
}
