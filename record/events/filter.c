#include "record/events/filter.h"

#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"
#include "record/host/folder.h"
#include "record/host/machine.h"
#include "record/host/thread.h"

#include <errno.h>
#include <sys/prctl.h>

#define NAME_CHARACTERS "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Bits of common_flags: in a hard or a soft interrupt, and in an NMI. */
#define IN_INTERRUPT "common_flags & 0x18"
#define IN_NMI "common_flags & 0x40"

void filter_add(struct event_spec *spec, const char *expression)
{
	AUTO_FREE char *before = spec->filter;
	spec->filter = before ? xasprintf("(%s) && (%s)", before, expression) : xstrdup(expression);
}

/* These tell of another task than the one that runs, and krec's part belongs to that story. */
static bool is_about_other_tasks(const struct event_spec *spec)
{
	static const char *const starts[] = { "name: sched_switch\n", "name: sched_wak",
					      "name: sched_migrate_task\n", "name: sched_stat_" };
	for (size_t i = 0; spec->format && i < ARRAY_SIZE(starts); i++)
		if (text_starts_with(spec->format, starts[i]))
			return true;
	return false;
}

/* The broker's main thread keeps the program's name. common_pid is the first namespace's. */
static void put_broker_test(struct buffer *out)
{
	char name[16] = "";
	prctl(PR_GET_NAME, name);
	if (machine_self()->in_pid_namespace)
		buffer_printf(out, strchr(name, '"') ? "COMM != '%s'" : "COMM != \"%s\"", name);
	else
		buffer_printf(out, "common_pid != %u", machine_self()->pid);
}

/* The pattern comes first so that other tasks cost the kernel one comparison. */
static void put_threads_test(struct buffer *out)
{
	static const char *const names[] = { THREAD_NAMES };
	buffer_put_text(out, "!(COMM ~ \"krec-*\" && (");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		buffer_printf(out, "%sCOMM == \"%s\"", i ? " || " : "", names[i]);
	buffer_put_text(out, "))");
}

char *filter_without_krec(const struct event_spec *spec)
{
	if (!event_spec_is_traced(spec) || is_about_other_tasks(spec))
		return NULL;
	AUTO_BUFFER struct buffer text = { 0 };
	if (spec->filter)
		buffer_printf(&text, "(%s) && ", spec->filter);
	/* On x86, a kprobe's own breakpoint counts as an NMI. */
	buffer_put_text(&text, spec->probe ? "(((" IN_INTERRUPT ") && !(" IN_NMI ")) || ("
					   : "((" IN_INTERRUPT ") || (" IN_NMI ") || (");
	put_broker_test(&text);
	buffer_put_text(&text, " && ");
	put_threads_test(&text);
	buffer_put_text(&text, "))");
	return xstrdup(buffer_text(&text));
}

/* From lines such as "field:char comm[16];" and "field:__data_loc char[] name;". */
static struct folder list_fields(const char *format)
{
	struct folder fields = { 0 };
	for (const char *at = format; (at = strstr(at, "\tfield:"));) {
		const char *end = at + strcspn(at, ";\n");
		while (end[-1] == ']' && memchr(at, '[', (size_t)(end - at)))
			end = memrchr(at, '[', (size_t)(end - at));
		const char *start = end;
		while (strchr(NAME_CHARACTERS, start[-1]))
			start--;
		vec_push(&fields, xstrndup(start, (size_t)(end - start)));
		at = end;
	}
	return fields;
}

static bool is_field(const struct folder *fields, const char *name)
{
	static const char *const everywhere[] = { "comm", "COMM", "cpu", "CPU", "common_cpu" };
	for (size_t i = 0; i < ARRAY_SIZE(everywhere); i++)
		if (strcmp(name, everywhere[i]) == 0)
			return true;
	vec_for_each(field, fields)
		if (strcmp(*field, name) == 0)
			return true;
	return false;
}

/* The first name that starts a comparison and is no field, or NULL. The caller frees it. */
static char *find_unknown_field(const char *filter, const struct folder *fields)
{
	bool starts_comparison = true;
	for (const char *at = filter; *at;) {
		const size_t len = strspn(at, NAME_CHARACTERS);
		if (len && starts_comparison) {
			AUTO_FREE char *name = xstrndup(at, len);
			if (!is_field(fields, name))
				return TAKE(name);
		}
		const bool joins = text_starts_with(at, "&&") || text_starts_with(at, "||");
		const char *quote_end = strchr("\"'", *at) ? strchr(at + 1, *at) : NULL;
		starts_comparison = joins || (starts_comparison && strchr("(! \t", *at));
		at = quote_end ? quote_end + 1 : at + (joins ? 2 : MAX(len, (size_t)1));
	}
	return NULL;
}

static struct error *explain_for_tracepoint(const struct event_spec *spec)
{
	AUTO_FOLDER struct folder fields = list_fields(spec->format ?: "");
	AUTO_FREE char *unknown = find_unknown_field(spec->filter, &fields);
	struct nearest nearest = { .wanted = unknown ?: "" };
	AUTO_BUFFER struct buffer list = { 0 };
	vec_for_each(field, &fields) {
		nearest_offer(&nearest, *field);
		if (!text_starts_with(*field, "common_"))
			buffer_printf(&list, "%s, ", *field);
	}
	buffer_put_text(&list, "common_pid, COMM and CPU");
	if (unknown && nearest.best)
		return error_format("no field \"%s\"; did you mean %s? The fields are %s", unknown,
				    nearest.best, buffer_text(&list));
	if (unknown)
		return error_format("no field \"%s\"; the fields are %s", unknown,
				    buffer_text(&list));
	return error_format(
		"the kernel refuses \"%s\"; compare a number by == != < <= > >= or &, "
		"and a text by == != or ~, and join these by && and ||. The fields are %s",
		spec->filter, buffer_text(&list));
}

struct error *filter_explain(const struct event_spec *spec, int errnum)
{
	struct error *error;
	/* For brackets or quotes that do not match, its parser returns -1. */
	if (errnum != EINVAL && errnum != EPERM)
		error = error_errno(errnum, "the kernel refuses it");
	else if (spec->probe)
		error = error_format("the kernel filters a probe only by common_pid, COMM and CPU; "
				     "select by its arguments with krep --where");
	else
		error = explain_for_tracepoint(spec);
	return error_prefix(error, "event \"%s\": --filter", spec->name);
}
