#include "report/pack/audit_view.h"

#include "libcommon/base/text.h"
#include "report/output/json.h"

enum {
	EXAMPLE_BYTES = 70,
	REMAINS_EXAMPLE_BYTES = 40,
	MAX_FIELDS_LISTED = 40,
};

static const struct wording {
	const char *key;
	const char *title;
	const char *meaning; /* NULL where examples say it */
	const char *removed_by;
} wordings[DISCLOSURE_COUNT] = {
	[DISCLOSES_RAW_STACKS] = { "raw_stacks", "raw stacks",
				   "registers and stack memory, which can hold passwords and keys",
				   "--pack" },
	[DISCLOSES_HOST] = { "host", "host name", NULL, "--pack --redact host" },
	[DISCLOSES_COMMAND_LINE] = { "command_line", "recorder's command line", NULL,
				     "--pack --redact paths" },
	[DISCLOSES_ARGV] = { "argv", "command lines", NULL, "--pack --redact argv" },
	[DISCLOSES_PATHS] = { "paths", "paths", NULL, "--pack --redact paths" },
	[DISCLOSES_COMMS] = { "comms", "process names", NULL, "--pack --redact comms" },
	[DISCLOSES_NAMES] = { "names", "script and JIT names", NULL, "--pack --redact names" },
	[DISCLOSES_FIELDS] = { "fields", "fields", NULL, "--pack --redact fields" },
	[DISCLOSES_FIELD_TEXTS] = { "field_texts", "texts in fields", NULL,
				    "--pack --redact fields" },
	[DISCLOSES_CODE] = { "code", "user code",
			     "machine code of sampled functions in programs, JITs and BPF",
			     "--pack --redact code" },
	[DISCLOSES_SOURCE] = { "source", "source text", "of the functions with samples",
			       "--pack without --with-source" },
	[DISCLOSES_KERNEL_LAYOUT] = { "kaslr", "kernel address layout",
				      "it defeats KASLR on that machine until it reboots",
				      "--pack --redact kaslr" },
	[DISCLOSES_MAPPINGS] = { "mappings", "process address layout",
				 "where processes have their code: it defeats ASLR while they run",
				 "--pack" },
	[DISCLOSES_NOTES] = { "notes", "text of notes", NULL, "--pack --redact paths" },
	[REMAINS_FUNCTIONS] = { "functions", "functions, variables", NULL, NULL },
	[REMAINS_SOURCE_FILES] = { "source_files", "source files", NULL, NULL },
	[REMAINS_LIBRARIES] = { "libraries", "libraries, modules", NULL, NULL },
	[REMAINS_EVENTS] = { "events", "events, their fields", NULL, NULL },
	[REMAINS_TYPES] = { "kernel_types", "kernel types, sections", NULL, NULL },
	[REMAINS_MACHINE] = { "machine", "machine, OS, kernel", NULL, NULL },
	[DISCLOSES_UNREAD] = { "unread", "unread data",
			       "cut, damaged, or of a kind that krep does not interpret",
			       "--pack" },
};

static void put_examples(struct buffer *out, const struct finding *finding, size_t room)
{
	const size_t start = out->len;
	for (str_id id = 1; id <= finding->count; id++) {
		const char *text = strpool_get(&finding->texts, id);
		if (id > 1 && out->len - start + strlen(text) > room) {
			buffer_put_text(out, ", ...");
			return;
		}
		buffer_put_text(out, id > 1 ? ", " : "");
		AUTO_FREE char *shown = xstrndup(text, 3 * room);
		text_put_safe(out, shown);
		buffer_put_text(out, text[strlen(shown)] ? "..." : "");
	}
}

static void put_fields(struct buffer *out, const struct finding *finding)
{
	for (str_id id = 1; id <= MIN(finding->count, (uint64_t)MAX_FIELDS_LISTED); id++) {
		buffer_put_text(out, id > 1 ? "\n      " : "");
		text_put_safe(out, strpool_get(&finding->texts, id));
	}
	if (finding->count > MAX_FIELDS_LISTED)
		buffer_put_text(out, "\n      and more, which --json lists");
	buffer_put_text(out,
			"\n      A pointer among them defeats its process's ASLR while that runs.");
}

static void put_finding(struct buffer *out, const struct wording *wording,
			const struct finding *finding)
{
	AUTO_BUFFER struct buffer amount = { 0 };
	buffer_put_text(&amount, text_size(finding->bytes).text);
	if (finding->count > 1)
		buffer_printf(&amount, ", %s items", text_count(finding->count).text);
	buffer_printf(out, "  %-23s %-23s removed by %s\n      ", wording->title,
		      buffer_text(&amount), wording->removed_by);
	if (wording->meaning)
		buffer_put_text(out, wording->meaning);
	else if (wording == &wordings[DISCLOSES_FIELDS])
		put_fields(out, finding);
	else
		put_examples(out, finding, EXAMPLE_BYTES);
	buffer_put_u8(out, '\n');
}

static void put_remains(struct buffer *out, const struct audit *audit)
{
	buffer_put_text(out, "No redaction removes these names; --audit --json lists every one:\n");
	for (enum disclosure kind = REMAINS_FUNCTIONS; kind < DISCLOSURE_COUNT; kind++) {
		const struct finding *finding = &audit->findings[kind];
		if (!finding->count)
			continue;
		buffer_printf(out, "  %-23s %7s  ", wordings[kind].title,
			      text_count(finding->count).text);
		put_examples(out, finding, REMAINS_EXAMPLE_BYTES);
		buffer_put_u8(out, '\n');
	}
	buffer_put_text(out,
			"Nor the kernel's and its modules' code, build IDs, PIDs, times, and the\n"
			"addresses of sampled code that is in no file, such as a JIT's.\n");
}

void audit_put_text(struct buffer *out, const char *name, const struct audit *audit)
{
	text_put_safe(out, name);
	buffer_printf(out, " (%s) discloses:\n", text_size(audit->file_size).text);
	const size_t start = out->len;
	AUTO_BUFFER struct buffer absent = { 0 };
	const bool has_fields = audit->findings[DISCLOSES_FIELDS].count;
	for (enum disclosure kind = 0; kind < REMAINS_FUNCTIONS; kind++) {
		if (audit->findings[kind].count)
			put_finding(out, &wordings[kind], &audit->findings[kind]);
		else if (kind != DISCLOSES_UNREAD && (kind != DISCLOSES_MAPPINGS || !has_fields))
			buffer_printf(&absent, "%s%s", absent.len ? ", " : "",
				      wordings[kind].title);
	}
	if (out->len == start)
		buffer_put_text(out, "  nothing that --redact can remove\n");
	put_remains(out, audit);
	if (absent.len)
		buffer_printf(out, "Not in it: %s.\n", buffer_text(&absent));
}

static void put_json_findings(struct buffer *out, const char *key, const struct audit *audit,
			      enum disclosure first, enum disclosure end)
{
	json_open(out, key, '{');
	for (enum disclosure kind = first; kind < end; kind++) {
		const struct finding *finding = &audit->findings[kind];
		if (!finding->count)
			continue;
		json_open(out, wordings[kind].key, '{');
		json_put_uint(out, "count", finding->count);
		json_put_uint(out, "bytes", finding->bytes);
		json_put_text(out, "removed_by", wordings[kind].removed_by);
		json_open(out, "values", '[');
		for (str_id id = 1; id < strpool_count(&finding->texts); id++)
			json_put_text(out, NULL, strpool_get(&finding->texts, id));
		buffer_put_text(out, "]}");
	}
	json_close(out, '}');
}

void audit_put_json(struct buffer *out, const char *name, const struct audit *audit)
{
	buffer_put_u8(out, '{');
	json_put_text(out, "path", name);
	json_put_uint(out, "size", audit->file_size);
	put_json_findings(out, "discloses", audit, 0, REMAINS_FUNCTIONS);
	put_json_findings(out, "remains", audit, REMAINS_FUNCTIONS, DISCLOSURE_COUNT);
	buffer_put_text(out, "}\n");
}
