#include "report/pack/redact.h"

#include "libcommon/base/cpu_gaps.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"

#define COMM_PREFIX "task-"
#define CGROUP_PREFIX "/cgroup-"
#define FUNCTION_PREFIX "function-"
#define SCRIPT_PREFIX "file-"
#define DIGITS "0123456789"

enum {
	ADDRESS_DIGITS = 12, /* no number that is typed by hand is as long */
};

static const struct {
	const char *word;
	unsigned redactions;
} words[] = {
	{ "host", REDACT_HOST }, { "paths", REDACT_PATHS }, { "comms", REDACT_COMMS },
	{ "code", REDACT_CODE }, { "kaslr", REDACT_KASLR }, { "fields", REDACT_FIELDS },
	{ "argv", REDACT_ARGV }, { "names", REDACT_NAMES }, { "all", REDACT_ALL },
};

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

static const char *keep_scratch(struct redactor *redactor)
{
	const str_id id = strpool_add(&redactor->texts, buffer_text(&redactor->scratch));
	redactor->scratch.len = 0;
	return strpool_get(&redactor->texts, id);
}

const char *redact_numbered(struct redactor *redactor, const char *prefix, struct hashmap *numbers,
			    str_id text)
{
	buffer_printf(&redactor->scratch, "%s%u", prefix,
		      hashmap_intern(numbers, text, (uint32_t)numbers->len + 1));
	return keep_scratch(redactor);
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

bool redact_path_discloses(const char *path)
{
	/* Source files of one name are told apart by a number for a folder. */
	const size_t digits = strspn(path, DIGITS);
	return strchr(digits && path[digits] == '/' ? path + digits + 1 : path, '/');
}

const char *redact_comm(struct redactor *redactor, const struct profile_thread *thread)
{
	const char *comm = profile_text(redactor->profile, thread->comm);
	if (!(redactor->redactions & REDACT_COMMS) || !*comm || thread->kind == THREAD_IDLE)
		return comm;
	return redact_numbered(redactor, COMM_PREFIX, &redactor->comm_numbers, thread->comm);
}

const char *redact_cgroup(struct redactor *redactor, const struct profile_thread *thread)
{
	const char *cgroup = profile_text(redactor->profile, thread->cgroup);
	/* A cgroup's path names its service, and so its processes. */
	if (!(redactor->redactions & (REDACT_PATHS | REDACT_COMMS)) || !*cgroup ||
	    strcmp(cgroup, "/") == 0)
		return cgroup;
	return redact_numbered(redactor, CGROUP_PREFIX, &redactor->cgroup_numbers, thread->cgroup);
}

static bool is_library(const char *name)
{
	return text_ends_with(name, ".so") || strstr(name, ".so.");
}

const char *redact_object_path(struct redactor *redactor, const struct profile_object *object)
{
	const struct profile *profile = redactor->profile;
	const char *path = profile_text(profile, object->path);
	const char *name = profile_text(profile, object->name);
	if (object->kind != OBJECT_BINARY && object->kind != OBJECT_JIT)
		return path;
	/* A process is named after its executable, and often after that one's folder too. */
	if (redactor->redactions & REDACT_COMMS && object->kind == OBJECT_BINARY &&
	    !is_library(name))
		return redact_numbered(redactor, REDACTED_PROGRAM_PREFIX,
				       &redactor->program_numbers, object->path);
	return redactor->redactions & REDACT_PATHS ? text_basename(path) : path;
}

bool redact_script_discloses(enum object_kind kind, const char *path)
{
	return object_traits[kind].is_runtime && *path && !redact_is_numbered(path, SCRIPT_PREFIX);
}

const char *redact_source_path(struct redactor *redactor, enum object_kind kind, const char *path)
{
	if (redactor->redactions & REDACT_NAMES && redact_script_discloses(kind, path))
		return redact_numbered(redactor, SCRIPT_PREFIX, &redactor->file_numbers,
				       strpool_add(&redactor->texts, path));
	if (!(redactor->redactions & REDACT_PATHS) || !*path)
		return path;
	const str_id full = strpool_add(&redactor->texts, path);
	str_id id = hashmap_get(&redactor->short_by_full_path, full);
	if (id == NO_ID) {
		const str_id base = strpool_add(&redactor->texts, text_basename(path));
		const uint32_t uses = hashmap_intern(&redactor->uses_by_base_name, base, 0) + 1;
		hashmap_put(&redactor->uses_by_base_name, base, uses);
		if (uses > 1)
			buffer_printf(&redactor->scratch, "%u/", uses);
		buffer_put_text(&redactor->scratch, text_basename(path));
		id = strpool_add(&redactor->texts, keep_scratch(redactor));
		hashmap_put(&redactor->short_by_full_path, full, id);
	}
	return strpool_get(&redactor->texts, id);
}

/* The first slash that starts a word: "at /srv/a.js", "file:///srv/a.js", but not "java/lang". */
static const char *find_path(const char *name)
{
	for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
		if ((slash == name || strchr(" :(@=*~^+'\"[<", slash[-1])) && slash[1])
			return slash;
	return NULL;
}

bool redact_name_has_path(const char *name)
{
	return find_path(name);
}

const char *redact_name(struct redactor *redactor, const char *name)
{
	const char *path = redactor->redactions & REDACT_PATHS ? find_path(name) : NULL;
	if (path) {
		/* Folders may have spaces in their names, so all up to the last slash goes. */
		buffer_put(&redactor->scratch, name, (size_t)(path - name));
		buffer_put_text(&redactor->scratch, text_basename(path));
		name = keep_scratch(redactor);
	}
	if (!(redactor->redactions & REDACT_KASLR) || !strstr(name, "0x"))
		return name;
	while (*name) {
		const size_t digits =
			text_starts_with(name, "0x") ? strspn(name + 2, DIGITS "abcdefABCDEF") : 0;
		if (digits >= ADDRESS_DIGITS) {
			buffer_put_text(&redactor->scratch, "ADDR");
			name += 2 + digits;
		} else {
			buffer_put_u8(&redactor->scratch, (uint8_t)*name++);
		}
	}
	return keep_scratch(redactor);
}

/* Programs make such names up as they run, so they can hold anything. The JVM's own are public. */
bool redact_function_discloses(enum object_kind kind, const char *name)
{
	const bool is_of_jdk =
		kind == OBJECT_JVM &&
		(!strchr(name, '.') || text_starts_with_any(name, "java. jdk.internal. sun.nio."));
	return object_kind_is_jit(kind) && *name && !is_of_jdk &&
	       !redact_is_numbered(name, FUNCTION_PREFIX) && strcmp(name, "<module>") != 0 &&
	       strcmp(name, "[unknown]") != 0;
}

const char *redact_function(struct redactor *redactor, enum object_kind kind, const char *name)
{
	if (redactor->redactions & REDACT_NAMES && redact_function_discloses(kind, name))
		return redact_numbered(redactor, FUNCTION_PREFIX, &redactor->function_numbers,
				       strpool_add(&redactor->texts, name));
	return object_kind_is_jit(kind) ? redact_name(redactor, name) : name;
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
	};
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (strcmp(topic, texts[i][0]) == 0)
			return texts[i][1];
	return "the text of this note was redacted";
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
	return path && strchr(path, '/');
}

const char *redact_event_name(struct redactor *redactor, const char *name)
{
	AUTO_FREE char *path = probed_path(name);
	if (!path || !(redactor->redactions & (REDACT_PATHS | REDACT_COMMS)))
		return redact_name(redactor, name);
	const char *shown = text_basename(path), *rest = after_probe_kind(name);
	if (redactor->redactions & REDACT_COMMS && !is_library(shown))
		shown = redact_numbered(redactor, "probed-", &redactor->probed_numbers,
					strpool_add(&redactor->texts, path));
	buffer_printf(&redactor->scratch, "%.*s%s%s", (int)(rest - name), name, shown,
		      rest + strlen(path));
	return keep_scratch(redactor);
}

static bool is_one_of(const char *key, const char *const *keys)
{
	for (; *keys; keys++)
		if (strcmp(key, *keys) == 0)
			return true;
	return false;
}

bool redact_keeps_command_lines(const struct redactor *redactor)
{
	return !(redactor->redactions & ~(unsigned)(REDACT_CODE | REDACT_KASLR));
}

bool redact_keeps_fact(const struct redactor *redactor, const char *key, const char *value)
{
	static const char *const harmless[] = {
		FACT_ARCH,	    FACT_KERNEL_BUILD_ID, FACT_CPU_MODEL,
		FACT_CPUS,	    FACT_RECORDED_CPUS,	  FACT_MEMORY,
		FACT_RECORDER,	    FACT_TARGET,	  FACT_CALL_GRAPH,
		FACT_STACK_SIZE,    FACT_KCORE,		  FACT_EMBED,
		FACT_START_NS,	    FACT_END_NS,	  FACT_PACKED,
		FACT_START_UNIX_NS, FACT_FILTERED_OUT,	  NULL,
	};
	/* A kernel or a system that was built in place can be called after its host. */
	static const char *const may_name_host[] = { FACT_HOST, FACT_KERNEL, FACT_KERNEL_VERSION,
						     FACT_OS, NULL };
	if (strcmp(key, FACT_COMMAND_LINE) == 0 && redactor->redactions & REDACT_ARGV)
		return false;
	if (strcmp(key, FACT_UTC_OFFSET) == 0)
		return !(redactor->redactions & REDACT_HOST);
	if (redact_keeps_note_text(redactor) || is_one_of(key, harmless) ||
	    cpu_gaps_has_fact(key) || text_starts_with(key, FACT_MITIGATION_PREFIX))
		return true;
	const char *host = profile_fact(redactor->profile, 0, FACT_HOST);
	return is_one_of(key, may_name_host) &&
	       !(redactor->redactions & REDACT_HOST && host && *host && strstr(value, host));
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
	buffer_deinit(&redactor->scratch);
}
