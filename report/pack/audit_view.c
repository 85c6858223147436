#include "report/pack/audit_view.h"

#include "libcommon/base/text.h"
#include "report/output/json.h"

enum {
	EXAMPLE_BYTES = 70,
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
	[DISCLOSES_UNREAD] = { "unread", "unread data",
			       "cut, damaged, or of a kind that krep does not interpret",
			       "--pack" },
};

static void put_examples(struct buffer *out, const struct finding *finding)
{
	const size_t start = out->len;
	for (str_id id = 1; id <= finding->count; id++) {
		const char *text = strpool_get(&finding->texts, id);
		if (id > 1 && out->len - start + strlen(text) > EXAMPLE_BYTES) {
			buffer_put_text(out, ", ...");
			return;
		}
		buffer_put_text(out, id > 1 ? ", " : "");
		text_put_safe(out, text);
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
		put_examples(out, finding);
	buffer_put_u8(out, '\n');
}

void audit_put_text(struct buffer *out, const char *name, const struct audit *audit)
{
	text_put_safe(out, name);
	buffer_printf(out, " (%s) discloses:\n", text_size(audit->file_size).text);
	AUTO_BUFFER struct buffer absent = { 0 };
	const bool has_fields = audit->findings[DISCLOSES_FIELDS].count;
	for (enum disclosure kind = 0; kind < DISCLOSURE_COUNT; kind++) {
		if (audit->findings[kind].count)
			put_finding(out, &wordings[kind], &audit->findings[kind]);
		else if (kind != DISCLOSES_UNREAD && (kind != DISCLOSES_MAPPINGS || !has_fields))
			buffer_printf(&absent, "%s%s", absent.len ? ", " : "",
				      wordings[kind].title);
	}
	buffer_put_text(
		out,
		"  what any profile shows\n"
		"      function, variable and file names, build IDs, PIDs, times, the hardware,\n"
		"      the addresses of sampled code that is in no file, such as a JIT's,\n"
		"      the OS, its CPU mitigations, and the kernel's release, modules and code\n");
	if (absent.len)
		buffer_printf(out, "Not in it: %s.\n", buffer_text(&absent));
}

void audit_put_json(struct buffer *out, const char *name, const struct audit *audit)
{
	buffer_put_u8(out, '{');
	json_put_text(out, "path", name);
	json_put_uint(out, "size", audit->file_size);
	json_open(out, "discloses", '{');
	for (enum disclosure kind = 0; kind < DISCLOSURE_COUNT; kind++) {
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
	buffer_put_text(out, "}}\n");
}
