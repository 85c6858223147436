#include "report/pack/redact.h"

#include "libcommon/base/cpu_gaps.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"

#define COMM_PREFIX "task-"
#define CGROUP_PREFIX "/cgroup-"
#define SCRIPT_PREFIX "file-"
#define DIGITS "0123456789"

static const struct {
	const char *word;
	unsigned redactions;
} words[] = {
	{ "host", REDACT_HOST }, { "paths", REDACT_PATHS }, { "comms", REDACT_COMMS },
	{ "code", REDACT_CODE }, { "kaslr", REDACT_KASLR }, { "fields", REDACT_FIELDS },
	{ "argv", REDACT_ARGV }, { "names", REDACT_NAMES }, { "all", REDACT_ALL },
};

/* A command line can name the host, paths and programs, and hold any argument of a field. */
#define DROPS_COMMAND_LINES (REDACT_ALL & ~(REDACT_CODE | REDACT_KASLR))

/* A type belongs here once every text in it passes through this folder, and audit.c lists it. */
static const struct record_class {
	bool is_known;
	unsigned dropped_by;
} record_classes[CHUNK_TYPE_COUNT] = {
	[CHUNK_FACTS] = { true, 0 },
	[CHUNK_EVENTS] = { true, 0 },
	[CHUNK_OBJECTS] = { true, 0 },
	[CHUNK_NOTES] = { true, 0 },
	[CHUNK_COUNTS] = { true, 0 },
	[CHUNK_PROCESSES] = { true, 0 },
	[CHUNK_EXITS] = { true, 0 },
	[CHUNK_THREADS] = { true, 0 },
	[CHUNK_MAPS] = { true, REDACT_ALL },
	[CHUNK_SYMBOLS] = { true, 0 },
	[CHUNK_JIT] = { true, 0 },
	[CHUNK_CODE] = { true, 0 },
	[CHUNK_CFI] = { true, REDACT_ALL },
	[CHUNK_POKES] = { true, 0 },
	[CHUNK_LINES] = { true, 0 },
	[CHUNK_SOURCE] = { true, REDACT_CODE },
	[CHUNK_STACKS] = { true, 0 },
	[CHUNK_SAMPLES] = { true, 0 },
	[CHUNK_RAW_SAMPLES] = { true, REDACT_ALL },
	[CHUNK_END] = { true, 0 },
	[CHUNK_LIVES] = { true, 0 },
	[CHUNK_COMMAND_LINES] = { true, DROPS_COMMAND_LINES },
	[CHUNK_TYPES] = { true, 0 },
};

bool redact_knows_records(enum chunk_type type)
{
	return type < CHUNK_TYPE_COUNT && record_classes[type].is_known;
}

uint32_t redact_allowed_records(unsigned redactions)
{
	uint32_t types = redactions ? 0 : UINT32_MAX;
	for (enum chunk_type type = 0; type < CHUNK_TYPE_COUNT; type++)
		if (redact_knows_records(type) && !(record_classes[type].dropped_by & redactions))
			types |= 1U << type;
	return types;
}

struct error *redact_parse(const char *word, unsigned *redactions)
{
	struct nearest nearest = { .wanted = word };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcmp(word, words[i].word) == 0) {
			*redactions |= words[i].redactions;
			return NULL;
		}
		nearest_offer(&nearest, words[i].word);
	}
	if (nearest.best)
		return error_format("cannot redact '%s'; did you mean %s?", word, nearest.best);
	return error_format(
		"cannot redact '%s'; choose from: host, paths, comms, names, code, kaslr, "
		"fields, argv, all",
		word);
}

unsigned redact_parse_fact(const char *text)
{
	unsigned redactions = 0;
	for (size_t i = 0; text && i < ARRAY_SIZE(words); i++)
		if (strstr(text, words[i].word))
			redactions |= words[i].redactions;
	return redactions;
}

void redact_put_words(struct buffer *out, unsigned redactions)
{
	const char *comma = "";
	for (size_t i = 0; words[i].redactions != REDACT_ALL; i++) {
		if (redactions & words[i].redactions) {
			buffer_printf(out, "%s%s", comma, words[i].word);
			comma = ",";
		}
	}
}

const char *redact_keep_scratch(struct redactor *redactor)
{
	const str_id id = strpool_add(&redactor->texts, buffer_text(&redactor->scratch));
	redactor->scratch.len = 0;
	return strpool_get(&redactor->texts, id);
}

const char *redact_numbered(struct redactor *redactor, const char *prefix, struct hashmap *numbers,
			    const char *text)
{
	const str_id id = strpool_add(&redactor->texts, text);
	buffer_printf(&redactor->scratch, "%s%u", prefix,
		      hashmap_intern(numbers, id, (uint32_t)numbers->len + 1));
	return redact_keep_scratch(redactor);
}

bool redact_is_numbered(const char *text, const char *prefix)
{
	return text_starts_with(text, prefix) &&
	       !text[strlen(prefix) + strspn(text + strlen(prefix), DIGITS)];
}

bool redact_comm_discloses(const char *comm)
{
	return *comm && !redact_is_numbered(comm, COMM_PREFIX);
}

bool redact_cgroup_discloses(const char *cgroup)
{
	return *cgroup && strcmp(cgroup, "/") != 0 && !redact_is_numbered(cgroup, CGROUP_PREFIX);
}

/* A build for Windows has its separators. */
static const char *last_name(const char *path)
{
	const char *name = text_basename(path), *backslash = strrchr(name, '\\');
	return backslash ? backslash + 1 : name;
}

bool redact_path_discloses(const char *path)
{
	/* Source files of one name are told apart by a number for a folder. */
	const size_t digits = strspn(path, DIGITS);
	return last_name(path) != (digits && path[digits] == '/' ? path + digits + 1 : path);
}

const char *redact_task_name(struct redactor *redactor, const char *comm)
{
	return redactor->redactions & REDACT_COMMS && *comm
		       ? redact_numbered(redactor, COMM_PREFIX, &redactor->comm_numbers, comm)
		       : comm;
}

const char *redact_comm(struct redactor *redactor, const struct profile_thread *thread)
{
	const char *comm = profile_text(redactor->profile, thread->comm);
	return thread->kind == THREAD_IDLE ? comm : redact_task_name(redactor, comm);
}

const char *redact_cgroup(struct redactor *redactor, const struct profile_thread *thread)
{
	const char *cgroup = profile_text(redactor->profile, thread->cgroup);
	/* A cgroup's path names its service, and so its processes. */
	if (!(redactor->redactions & (REDACT_PATHS | REDACT_COMMS)) || !*cgroup ||
	    strcmp(cgroup, "/") == 0)
		return cgroup;
	return redact_numbered(redactor, CGROUP_PREFIX, &redactor->cgroup_numbers, cgroup);
}

bool redact_is_library(const char *name)
{
	const char *suffix = strstr(name, ".so");
	for (; suffix && suffix[3] && !strchr(". ", suffix[3]); suffix = strstr(suffix + 1, ".so"))
		continue;
	return suffix && strchr(" ", suffix[3 + strspn(suffix + 3, "." DIGITS)]);
}

/* A process is named after its executable, and often after that one's folder too. */
bool redact_program_discloses(enum object_kind kind, const char *path)
{
	const char *name = text_basename(path);
	return (kind == OBJECT_BINARY || kind == OBJECT_JIT) && *name &&
	       (!redact_is_library(name) || text_starts_with(name, "memfd:")) &&
	       !redact_is_numbered(name, REDACTED_PROGRAM_PREFIX) &&
	       !redact_is_numbered(name, REDACTED_RUNTIME_PREFIX);
}

const char *redact_object_path(struct redactor *redactor, const struct profile_object *object)
{
	const char *path = profile_text(redactor->profile, object->path);
	if (!redact_keeps_note_text(redactor) && object->kind != OBJECT_BINARY &&
	    object->kind != OBJECT_JIT && object->kind != OBJECT_VDSO &&
	    !object_kind_is_kernel(object->kind))
		return "";
	if (redactor->redactions & REDACT_NAMES && object->kind == OBJECT_BPF)
		return "";
	if (redactor->redactions & REDACT_COMMS && redact_program_discloses(object->kind, path))
		return redact_numbered(redactor,
				       binary_is_of_runtime(text_basename(path))
					       ? REDACTED_RUNTIME_PREFIX
					       : REDACTED_PROGRAM_PREFIX,
				       &redactor->program_numbers, path);
	return redactor->redactions & REDACT_PATHS ? last_name(path) : path;
}

bool redact_script_discloses(enum object_kind kind, const char *path)
{
	return object_traits[kind].is_runtime && *path && !redact_is_numbered(path, SCRIPT_PREFIX);
}

const char *redact_source_path(struct redactor *redactor, enum object_kind kind, const char *path)
{
	if (redactor->redactions & REDACT_NAMES && redact_script_discloses(kind, path))
		return redact_numbered(redactor, SCRIPT_PREFIX, &redactor->file_numbers, path);
	if (!(redactor->redactions & REDACT_PATHS) || !*path)
		return path;
	const str_id full = strpool_add(&redactor->texts, path);
	str_id id = hashmap_get(&redactor->short_by_full_path, full);
	if (id == NO_ID) {
		const str_id base = strpool_add(&redactor->texts, last_name(path));
		const uint32_t uses = hashmap_intern(&redactor->uses_by_base_name, base, 0) + 1;
		hashmap_put(&redactor->uses_by_base_name, base, uses);
		if (uses > 1)
			buffer_printf(&redactor->scratch, "%u/", uses);
		buffer_put_text(&redactor->scratch, last_name(path));
		id = strpool_add(&redactor->texts, redact_keep_scratch(redactor));
		hashmap_put(&redactor->short_by_full_path, full, id);
	}
	return strpool_get(&redactor->texts, id);
}

bool redact_keeps_note_text(const struct redactor *redactor)
{
	return !(redactor->redactions & ~(unsigned)(REDACT_CODE | REDACT_ARGV));
}

const char *redact_note_text(const char *topic)
{
	static const char *const texts[][2] = {
		{ NOTE_EVENT, "an event was replaced or restricted (details redacted)" },
		{ NOTE_KALLSYMS, "the kernel's symbols could not be read (details redacted)" },
		{ NOTE_KERNEL_TEXT, "the kernel's code could not be read (details redacted)" },
		{ NOTE_MODULES, "a module could not be captured (details redacted)" },
		{ NOTE_BINARY, "a binary could not be read (details redacted)" },
		{ NOTE_JIT, "JIT names or code are missing (details redacted)" },
		{ NOTE_RUNTIME, "frames of Python or Java are missing (details redacted)" },
		{ NOTE_DETAIL, "a remark on the frames of Python or Java (details redacted)" },
		{ NOTE_BUDGET, "a limit on size or memory was reached (details redacted)" },
		{ NOTE_OMITTED, "some data was not sampled or is not shown (details redacted)" },
		{ NOTE_PRECISION, "stacks were unwound from a precise event (details redacted)" },
		{ NOTE_TARGET,
		  "some descendants of the target were not sampled (details redacted)" },
		{ NOTE_SETID, "a setuid or setgid program was not sampled (details redacted)" },
		{ NOTE_LOSS, "records were lost (details redacted)" },
		{ NOTE_DAMAGE, "packed from a file that was cut or damaged" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (strcmp(topic, texts[i][0]) == 0)
			return texts[i][1];
	return NULL;
}

static bool is_one_of(const char *key, const char *const *keys)
{
	for (; *keys; keys++)
		if (strcmp(key, *keys) == 0)
			return true;
	return false;
}

/* A kernel or a system that was built in place can be called after its host. */
static const char *const may_name_host[] = { FACT_KERNEL, FACT_KERNEL_VERSION, FACT_OS, NULL };

bool redact_knows_fact(const char *key)
{
	static const char *const harmless[] = {
		FACT_ARCH,	    FACT_KERNEL_BUILD_ID,
		FACT_CPU_MODEL,	    FACT_CPUS,
		FACT_RECORDED_CPUS, FACT_MEMORY,
		FACT_RECORDER,	    FACT_TARGET,
		FACT_CALL_GRAPH,    FACT_STACK_SIZE,
		FACT_KCORE,	    FACT_EMBED,
		FACT_START_NS,	    FACT_END_NS,
		FACT_PACKED,	    FACT_START_UNIX_NS,
		FACT_FILTERED_OUT,  FACT_TIME_STEP_NS,
		FACT_REDACTED,	    FACT_UTC_OFFSET,
		FACT_STAND_INS,	    NULL,
	};
	return is_one_of(key, harmless) || is_one_of(key, may_name_host) ||
	       cpu_gaps_has_fact(key) ||
	       text_starts_with_any(key, FACT_MITIGATION_PREFIX " " FACT_MULTIPLEXED_PREFIX
								" " FACT_SCALED_PREFIX);
}

bool redact_keeps_fact(const struct redactor *redactor, const char *key, const char *value)
{
	if (strcmp(key, FACT_COMMAND_LINE) == 0 && redactor->redactions & REDACT_ARGV)
		return false;
	if (strcmp(key, FACT_UTC_OFFSET) == 0 || strcmp(key, FACT_HOST) == 0)
		return !(redactor->redactions & REDACT_HOST);
	if (redact_keeps_note_text(redactor))
		return true;
	const char *host = profile_fact(redactor->profile, 0, FACT_HOST);
	return redact_knows_fact(key) && !(redactor->redactions & REDACT_HOST && host && *host &&
					   is_one_of(key, may_name_host) && strstr(value, host));
}

void redactor_deinit(struct redactor *redactor)
{
	hashmap_deinit(&redactor->text_numbers);
	hashmap_deinit(&redactor->address_numbers);
	hashmap_deinit(&redactor->probed_numbers);
	hashmap_deinit(&redactor->comm_numbers);
	hashmap_deinit(&redactor->cgroup_numbers);
	hashmap_deinit(&redactor->program_numbers);
	hashmap_deinit(&redactor->function_numbers);
	hashmap_deinit(&redactor->file_numbers);
	strpool_deinit(&redactor->texts);
	hashmap_deinit(&redactor->short_by_full_path);
	hashmap_deinit(&redactor->uses_by_base_name);
	hashmap_deinit(&redactor->clean_by_name);
	hashmap_deinit(&redactor->uses_by_clean_name);
	buffer_deinit(&redactor->scratch);
}
