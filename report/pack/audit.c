#include "report/pack/audit.h"

#include "format/reader.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "report/pack/rebase.h"
#include "report/pack/redact_names.h"
#include "report/pack/thrift.h"
#include "report/replay/perf_header.h"

struct auditor {
	struct audit *audit;
	VEC(enum object_kind) kinds;
	VEC(struct audited_event) events;
	bool claims_rebase;
};

void audit_add_text(struct audit *audit, enum disclosure kind, const char *text)
{
	struct finding *finding = &audit->findings[kind];
	if (strpool_add(&finding->texts, text) > finding->count) {
		finding->count++;
		finding->bytes += strlen(text);
	}
}

void audit_add_name(struct audit *audit, enum object_kind kind, const char *name)
{
	const bool has_path = redact_name_has_path(kind, name);
	if (has_path)
		audit_add_text(audit, DISCLOSES_PATHS, name);
	if (redact_function_discloses(kind, name))
		audit_add_text(audit, DISCLOSES_NAMES, name);
	else if (!has_path)
		audit_add_text(audit, REMAINS_FUNCTIONS, name);
}

static void add_bytes(void *context, enum disclosure kind, uint64_t bytes)
{
	struct finding *finding = &((struct auditor *)context)->audit->findings[kind];
	finding->count++;
	finding->bytes += bytes;
}

static void add_text(void *context, enum disclosure kind, const char *text, bool discloses)
{
	if (discloses)
		audit_add_text(((struct auditor *)context)->audit, kind, text);
}

static void on_fact(void *context, const char *key, const char *value)
{
	if (strcmp(key, FACT_HOST) == 0 || strcmp(key, FACT_COMMAND_LINE) == 0) {
		add_text(context,
			 strcmp(key, FACT_HOST) == 0 ? DISCLOSES_HOST : DISCLOSES_COMMAND_LINE,
			 value, true);
		return;
	}
	AUTO_FREE char *text = xasprintf("%s: %s", key, value);
	add_text(context, redact_knows_fact(key) ? REMAINS_MACHINE : DISCLOSES_NOTES, text,
		 redact_knows_fact(key) || strcmp(key, FACT_SCRIPTS_UNIX_NS) != 0);
	if (strcmp(key, FACT_REDACTED) == 0)
		((struct auditor *)context)->claims_rebase =
			redact_parse_fact(value) & REDACT_KASLR;
}

static void on_event(void *context, const struct record_event *event)
{
	struct auditor *auditor = context;
	struct audited_event audited;
	audit_event_init(auditor->audit, &audited, event->name, event->fields, event->field_count);
	vec_push(&auditor->events, audited);
	add_text(context, DISCLOSES_FIELD_TEXTS, event->filter, event->filter && *event->filter);
	add_text(context, REMAINS_EVENTS, event->format, event->format);
}

static void on_object(void *context, const struct object_info *info)
{
	struct auditor *auditor = context;
	vec_push(&auditor->kinds, info->kind);
	add_text(context, DISCLOSES_PATHS, info->path, redact_path_discloses(info->path));
	if (info->kind == OBJECT_BPF)
		add_text(context, DISCLOSES_NAMES, info->path, true);
	else if (!redact_program_discloses(info->kind, info->path))
		add_text(context, REMAINS_LIBRARIES, text_basename(info->path), true);
	else if (!redact_path_discloses(info->path))
		add_text(context, DISCLOSES_COMMS, info->path, true);
	for (size_t i = 0; i < info->section_count; i++)
		add_text(context, REMAINS_TYPES, info->sections[i].name, true);
	const bool is_rebased = auditor->claims_rebase &&
				(info->kind != OBJECT_KERNEL ||
				 info->runtime_addr >> 16 == rebase_kernel_base(info->arch) >> 16);
	if (object_kind_is_kernel(info->kind) && info->runtime_addr && !is_rebased)
		add_bytes(context, DISCLOSES_KERNEL_LAYOUT, sizeof(uint64_t));
}

static void on_note(void *context, const struct record_note *note)
{
	const char *redacted = redact_note_text(note->topic);
	if (redacted && !*note->remedy &&
	    (strcmp(note->cause, redacted) == 0 || thrift_is_own_note(note->cause)))
		return;
	AUTO_FREE char *text = xasprintf("%s: %s%s%s", note->topic, note->cause,
					 *note->remedy ? "; " : "", note->remedy);
	add_text(context, DISCLOSES_NOTES, text, true);
	add_text(context, DISCLOSES_PATHS, note->cause,
		 redact_name_has_path(OBJECT_JIT, note->cause));
	add_text(context, DISCLOSES_COMMS, note->cause, strcmp(note->topic, NOTE_SETID) == 0);
}

static void on_thread(void *context, const struct record_thread *thread)
{
	add_text(context, DISCLOSES_COMMS, thread->comm,
		 thread->kind != THREAD_IDLE && redact_comm_discloses(thread->comm));
	add_text(context, DISCLOSES_PATHS, thread->cgroup, redact_cgroup_discloses(thread->cgroup));
}

static void on_command_line(void *context, uint32_t process, const char *text)
{
	(void)process;
	add_text(context, DISCLOSES_ARGV, text, *text);
}

static void add_kernel_addr(struct auditor *auditor, uint32_t object, uint64_t addr)
{
	if (object != NO_ID && object_kind_is_kernel(auditor->kinds.data[object]) && addr &&
	    !auditor->claims_rebase)
		add_bytes(auditor, DISCLOSES_KERNEL_LAYOUT, sizeof(addr));
}

static enum object_kind kind_of(void *context, uint32_t object)
{
	return ((struct auditor *)context)->kinds.data[object];
}

static void add_function(void *context, uint32_t object, const char *name)
{
	audit_add_name(((struct auditor *)context)->audit, kind_of(context, object), name);
}

static void on_symbol(void *context, uint32_t object, const struct symbol *symbol)
{
	add_kernel_addr(context, object, symbol->start);
	add_function(context, object, symbol->name);
}

static void on_frame(void *context, const struct raw_frame *frame)
{
	add_kernel_addr(context, frame->object, frame->offset);
}

static void on_jit_symbol(void *context, uint32_t object, const struct jit_symbol *symbol)
{
	add_function(context, object, symbol->name);
	if (symbol->code)
		add_bytes(context, DISCLOSES_CODE, symbol->size);
}

static void on_code(void *context, uint32_t object, uint64_t addr, const uint8_t *bytes,
		    size_t size)
{
	(void)addr, (void)bytes;
	if (plan_is_own_code(kind_of(context, object)))
		add_bytes(context, DISCLOSES_CODE, size);
}

static void on_lines(void *context, uint32_t object, const struct record_lines *lines)
{
	for (const struct source_line *line = lines->chain; line < lines->chain + lines->depth;
	     line++) {
		add_function(context, object, line->function);
		add_text(context, DISCLOSES_PATHS, line->file, redact_path_discloses(line->file));
		if (redact_script_discloses(kind_of(context, object), line->file))
			add_text(context, DISCLOSES_NAMES, line->file, true);
		else
			add_text(context, REMAINS_SOURCE_FILES, text_basename(line->file), true);
	}
}

static void on_source(void *context, const char *file, uint32_t line, const char *text)
{
	(void)line;
	add_text(context, DISCLOSES_PATHS, file, redact_path_discloses(file));
	add_bytes(context, DISCLOSES_SOURCE, strlen(text));
}

static void on_type(void *context, const struct kernel_type *type)
{
	add_text(context, REMAINS_TYPES, type->name, true);
	for (size_t i = 0; i < type->member_count; i++)
		add_text(context, REMAINS_TYPES, type->members[i].name, true);
}

static void on_symbol_type(void *context, uint32_t object, const char *name, type_ref type)
{
	(void)type;
	add_function(context, object, name);
}

static bool on_sample(void *context, const struct record_sample *sample)
{
	struct auditor *auditor = context;
	if (sample->fields && sample->event < auditor->events.len)
		audit_add_values(auditor->audit, &auditor->events.data[sample->event],
				 sample->fields, auditor->claims_rebase);
	return true;
}

static bool on_raw_sample(void *context, const struct record_raw_sample *raw)
{
	add_bytes(context, DISCLOSES_RAW_STACKS, raw->user.stack_size);
	return on_sample(context, &raw->sample);
}

static struct error *audit_krec(const struct byte_store *store, struct progress *progress,
				struct audit *audit)
{
	static const struct reader_visitor visitor = {
		.fact = on_fact,
		.event = on_event,
		.object = on_object,
		.note = on_note,
		.thread = on_thread,
		.symbol = on_symbol,
		.jit_symbol = on_jit_symbol,
		.code = on_code,
		.lines = on_lines,
		.source = on_source,
		.frame = on_frame,
		.sample = on_sample,
		.raw_sample = on_raw_sample,
		.command_line = on_command_line,
		.type = on_type,
		.symbol_type = on_symbol_type,
	};
	struct auditor auditor = { .audit = audit };
	AUTO_READER struct reader *reader = NULL;
	struct error *error = reader_open(store, &reader);
	if (error)
		return error;
	error = reader_read(reader, &visitor, &auditor, progress);
	const struct reader_summary *summary = reader_summary(reader);
	audit->findings[DISCLOSES_MAPPINGS].count += summary->totals[CHUNK_MAPS].records;
	audit->findings[DISCLOSES_MAPPINGS].bytes += summary->totals[CHUNK_MAPS].decoded_bytes;
	uint64_t whole_bytes = FILE_HEADER_SIZE;
	for (enum chunk_type type = 0; type < CHUNK_TYPE_COUNT; type++)
		whole_bytes += redact_knows_records(type) ? summary->totals[type].stored_bytes : 0;
	/* What cannot be read here, someone else may yet read. */
	struct finding *unread = &audit->findings[DISCLOSES_UNREAD];
	const uint64_t bytes = store->size - MIN(whole_bytes, store->size) + summary->damaged_bytes;
	unread->bytes += bytes;
	unread->count += summary->damage_count + summary->skipped.chunks ?: bytes > 0;
	vec_for_each(event, &auditor.events)
		audit_event_deinit(event);
	vec_deinit(&auditor.events);
	vec_deinit(&auditor.kinds);
	return error;
}

static struct error *audit_part(const struct input_part *part, struct progress *progress,
				struct audit *audit)
{
	struct error *error = perf_header_matches(&part->store)
				      ? audit_perf_data(&part->store, progress, audit)
				      : audit_krec(&part->store, progress, audit);
	return error ? error_prefix(error, "%s", part->name) : NULL;
}

/* The names of an archive's files, and those files that are no recordings. */
static void audit_wrapper(const struct wrapper *wrapper, struct audit *audit)
{
	vec_for_each(file, &wrapper->files) {
		const struct byte_store store =
			byte_store_slice(&wrapper->contents, file->offset, file->size);
		const bool is_unread =
			file->fault || (file->size && !input_starts_a_recording(&store));
		audit->findings[DISCLOSES_UNREAD].count += is_unread;
		audit->findings[DISCLOSES_UNREAD].bytes += is_unread ? file->size : 0;
		if (is_unread || strchr(file->name, '/'))
			audit_add_text(audit, DISCLOSES_PATHS, file->name);
	}
}

struct error *audit_file(const struct input_file *file, struct progress *progress,
			 struct audit *ret)
{
	*ret = (struct audit){ .file_size = file->store.size };
	audit_wrapper(&file->wrapper, ret);
	struct error *error = NULL;
	vec_for_each(part, &file->parts)
		error = error ?: audit_part(part, progress, ret);
	progress_clear(progress);
	return error;
}

void audit_deinit(struct audit *audit)
{
	for (enum disclosure kind = 0; kind < DISCLOSURE_COUNT; kind++)
		strpool_deinit(&audit->findings[kind].texts);
}
