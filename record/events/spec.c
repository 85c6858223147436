#include "record/events/spec.h"

#include "libcommon/base/nearest.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/lines.h"
#include "record/events/kernel_symbols.h"
#include "record/events/names.h"
#include "record/events/pmu.h"
#include "record/events/probes.h"
#include "record/events/tracefs.h"

#include <linux/hw_breakpoint.h>

static bool consists_of(const char *text, const char *letters)
{
	return *text && !text[strspn(text, letters)];
}

#define MODIFIERS "ukhGHpPS"

static struct error *apply_modifiers(const char *letters, struct event_spec *spec)
{
	if (!letters || !*letters)
		return NULL;
	if (!consists_of(letters, MODIFIERS))
		return error_format(
			"unknown modifier in \"%s\"; use u (user), k (kernel), G "
			"(guests), H (host), p to ppp and P (precise), or S (on a group)",
			letters);
	uint32_t precision = 0;
	for (const char *letter = letters; *letter; letter++)
		precision += *letter == 'p';
	if (precision > 3)
		return error_format("ppp is the most precise there is");
	spec->levels_given = strpbrk(letters, "ukh");
	spec->guests_given = strpbrk(letters, "GH");
	spec->max_precision = strchr(letters, 'P');
	spec->reads_group = strchr(letters, 'S');
	vec_for_each(variant, &spec->variants) {
		struct perf_event_attr *attr = &variant->attr;
		if (spec->levels_given) {
			attr->exclude_user = !strchr(letters, 'u');
			attr->exclude_kernel = !strchr(letters, 'k');
			attr->exclude_hv = !strchr(letters, 'h');
		}
		if (spec->guests_given) {
			attr->exclude_guest = !strchr(letters, 'G');
			attr->exclude_host = !strchr(letters, 'H');
		}
		attr->precise_ip = (spec->max_precision ? 3 : precision) & 3;
	}
	return NULL;
}

static struct perf_event_attr *add_variant(struct event_spec *spec, uint32_t type, uint64_t config)
{
	vec_push(&spec->variants,
		 (struct event_variant){ .attr = { .type = type, .config = config } });
	return &spec->variants.data[spec->variants.len - 1].attr;
}

/* NULL if there is no such PMU. */
static struct event_variant *add_variant_on(const struct event_dirs *dirs, const char *pmu,
					    struct event_spec *spec)
{
	struct event_variant variant = { 0 };
	if (!pmu_select(dirs->pmu_dir, pmu, &variant))
		return NULL;
	vec_push(&spec->variants, variant);
	return &spec->variants.data[spec->variants.len - 1];
}

/* An event that the kernel defines, or a raw code. Each kind of core gets its own variant. */
static void add_generic_event(const struct event_dirs *dirs, uint32_t type, uint64_t config,
			      struct event_spec *spec)
{
	AUTO_FOLDER struct folder cores = { 0 };
	if (type != PERF_TYPE_SOFTWARE)
		cores = pmu_list_core_kinds(dirs->pmu_dir);
	vec_for_each(core, &cores) {
		struct event_variant *variant = add_variant_on(dirs, *core, spec);
		if (variant)
			variant->attr.config = config;
		if (variant && type != PERF_TYPE_RAW) {
			variant->attr.config |= (uint64_t)variant->attr.type << PERF_PMU_TYPE_SHIFT;
			variant->attr.type = type;
		}
	}
	if (!spec->variants.len)
		add_variant(spec, type, config);
}

/* Adds a variant for every PMU that has an event of this name, each in its own encoding. */
static struct error *add_sysfs_event(const struct event_dirs *dirs, const char *name,
				     struct event_spec *spec)
{
	AUTO_FREE char *file = xasprintf("events/%s", name);
	AUTO_FOLDER struct folder pmus = { 0 };
	if (*name && *name != '.')
		pmus = pmu_list_having(dirs->pmu_dir, file);
	struct error *error = NULL;
	vec_for_each(pmu, &pmus) {
		struct event_variant *variant = add_variant_on(dirs, *pmu, spec);
		if (variant && !error)
			error = pmu_apply_term(variant, name, NULL);
	}
	return error;
}

static struct error *parse_address(const char *kallsyms, char *text, uint64_t *ret)
{
	const char *base = strsep(&text, "+");
	uint64_t offset = 0;
	if (text && !parse_u64(text, &offset))
		return error_format("the offset \"%s\" is not a number", text);
	struct error *error =
		parse_u64(base, ret) ? NULL : kernel_symbols_find(kallsyms, base, ret);
	*ret += offset;
	return error;
}

/* ADDR[/LEN][:rwx], which leaves *text at the modifiers or at NULL */
static struct error *parse_breakpoint(const struct event_dirs *dirs, char **text,
				      struct event_spec *spec)
{
	char *place = strsep(text, ":");
	const char *access = "rw";
	if (*text && **text && strchr("rwx", **text))
		access = strsep(text, ":");
	if (!consists_of(access, "rw") && strcmp(access, "x") != 0)
		return error_format("the access \"%s\" is not r, w, rw or x", access);
	struct perf_event_attr *attr = add_variant(spec, PERF_TYPE_BREAKPOINT, 0);
	attr->bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
			(strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
			(strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
	char *address = strsep(&place, "/");
	uint64_t addr = 0, len = *access == 'x' && arch_of_host() != ARCH_ARM64 ? 8 : 4;
	if (place && (!parse_u64(place, &len) || !len || len > 8 || (len & (len - 1))))
		return error_format("the length \"%s\" is not 1, 2, 4 or 8", place);
	struct error *error = parse_address(dirs->kallsyms, address, &addr);
	while (!place && *access != 'x' && addr % len)
		len /= 2;
	attr->bp_addr = addr;
	attr->bp_len = len;
	return error;
}

static bool apply_named_event(const struct event_dirs *dirs, const char *name,
			      struct event_spec *spec)
{
	struct named_event event;
	for (size_t i = 0; event_names_get(i, &event); i++) {
		if (strcasecmp(name, event.name) == 0 ||
		    (event.alias && strcasecmp(name, event.alias) == 0)) {
			add_generic_event(dirs, event.type, event.config, spec);
			return true;
		}
	}
	if (name[0] != 'r' || strlen(name) > 19)
		return false;
	struct cursor code = cursor_make(name + 1, strlen(name + 1));
	const uint64_t config = lines_number(&code, 16);
	if (code.failed || cursor_left(&code))
		return false;
	add_generic_event(dirs, PERF_TYPE_RAW, config, spec);
	return true;
}

static struct error *unknown_event(const char *name)
{
	struct named_event events[2];
	struct nearest nearest = { .wanted = name };
	/* Two slots in turn, so that the best name so far stays where it is. */
	for (size_t i = 0, slot = 0; event_names_get(i, &events[slot]); i++) {
		nearest_offer(&nearest, events[slot].name);
		slot ^= nearest.best == events[slot].name;
	}
	if (nearest.best)
		return error_format("no such event; did you mean %s?", nearest.best);
	return error_format("no such event; krec --list shows what this machine has");
}

static struct error *apply_term(char *text, struct event_spec *spec)
{
	const char *term = strsep(&text, "="), *value = text;
	const bool is_period = strcmp(term, "period") == 0;
	if (is_period || strcmp(term, "freq") == 0) {
		uint64_t *rate = is_period ? &spec->period : &spec->frequency_hz;
		spec->period = spec->frequency_hz = 0;
		return value && parse_u64(value, rate) && *rate && *rate <= INT64_MAX
			       ? NULL
			       : error_format("%s needs a number above 0", term);
	}
	if (strcmp(term, "name") == 0 && value && *value) {
		free(spec->name);
		spec->name = xstrdup(value);
		return NULL;
	}
	if (!*term)
		return NULL;
	if (spec->probe) {
		uint64_t count;
		if (strcmp(term, "args") != 0 || !value || !parse_u64(value, &count))
			return error_format("a probe takes args=COUNT, period=, freq= and name=");
		probes_limit_arguments(spec, count);
		return NULL;
	}
	struct error *error = NULL;
	vec_for_each(variant, &spec->variants) {
		/* The kernel encodes its own events, as in cycles/period=1000/. */
		if (!variant->pmu || (!spec->pmu_given && variant->attr.type < PERF_TYPE_RAW))
			return error_format("unknown term \"%s\"; use period=, freq= or name=",
					    term);
		error = error ?: pmu_apply_term(variant, term, value);
	}
	return error;
}

static struct error *lacks_tracefs(void)
{
	return error_format("tracepoints need tracefs, which krec cannot read; %s",
			    tracefs_remedy());
}

static struct error *parse_tracepoint(const struct event_dirs *dirs, const char *system,
				      const char *name, struct event_spec *spec)
{
	if (!dirs->tracefs_dir)
		return lacks_tracefs();
	/* Some have a format but no ID. Those of a pattern go with the others that do not open. */
	const uint32_t id = tracefs_find_id(dirs->tracefs_dir, system, name);
	if (id != NO_ID || spec->from_pattern) {
		add_variant(spec, PERF_TYPE_TRACEPOINT, id);
		spec->format = tracefs_read_format(dirs->tracefs_dir, system, name);
		return NULL;
	}
	AUTO_FOLDER struct folder names = folder_list("%s/events/%s", dirs->tracefs_dir, system);
	struct nearest nearest = { .wanted = name };
	vec_for_each(candidate, &names)
		if (strcmp(*candidate, name) != 0)
			nearest_offer(&nearest, *candidate);
	if (nearest.best)
		return error_format("no such tracepoint; did you mean %s:%s?", system,
				    nearest.best);
	return error_format("no such tracepoint; krec --list shows what this machine has");
}

/* NAME or SYSTEM:TRACEPOINT, which leaves *text at the modifiers or at NULL */
static struct error *parse_name(const struct event_dirs *dirs, char **text, struct event_spec *spec)
{
	const char *name = strsep(text, ":");
	if (spec->from_pattern)
		return parse_tracepoint(dirs, name, strsep(text, ":") ?: "", spec);
	if (apply_named_event(dirs, name, spec))
		return NULL;
	struct error *error = add_sysfs_event(dirs, name, spec);
	if (spec->variants.len)
		return error;
	return *text && **text && !consists_of(*text, MODIFIERS)
		       ? parse_tracepoint(dirs, name, strsep(text, ":"), spec)
		       : unknown_event(name);
}

/* Where the event's terms start, or its end. A probe's other slashes are in paths and names. */
static size_t find_terms(const char *text)
{
	if (text_starts_with(text, "mem:"))
		return strcspn(text, ",{}");
	if (!probes_is_probe(text))
		return strcspn(text, "/,{}");
	const size_t len = strcspn(text, ",{}");
	for (size_t at = len; at--;)
		if (text[at] == '/' &&
		    text[at + 1 + strspn(text + at + 1, "abcdefghijklmnopqrstuvwxyz")] == '=')
			return at;
	return len;
}

/* Commas between its slashes belong to an event's terms. */
static size_t event_length(const char *text)
{
	size_t len = find_terms(text);
	if (text[len] == '/')
		len += 1 + strcspn(text + len + 1, "/");
	return len + strcspn(text + len, ",{}");
}

static struct error *parse_event(const struct event_dirs *dirs, char *text,
				 const char *group_modifiers, struct event_spec *spec)
{
	char *head = text, *rest = text + find_terms(text);
	const bool has_terms = *rest == '/';
	*rest = '\0';
	rest += has_terms;
	char *terms = has_terms ? strsep(&rest, "/") : NULL;
	if (!rest)
		return error_format("the terms need a closing slash, as in cpu/event=0x3c/");
	struct error *error = NULL;
	if (text_starts_with(head, "mem:")) {
		head += strlen("mem:");
		error = parse_breakpoint(dirs, &head, spec);
	} else if (probes_is_probe(head)) {
		/* Without its terms, so that an entry and its return still have like names. */
		spec->name[strlen(head)] = '\0';
		error = probes_parse(dirs, &head, spec);
	} else if (has_terms && add_variant_on(dirs, head, spec)) {
		spec->pmu_given = true;
		head = NULL;
	} else {
		error = parse_name(dirs, &head, spec);
	}
	AUTO_FREE char *modifiers =
		xasprintf("%s%s%s", head ?: "", rest + (*rest == ':'), group_modifiers);
	/* The name tells an event of user space from one of the kernel, also within a group. */
	if (strpbrk(group_modifiers, "ukh")) {
		AUTO_FREE char *name = spec->name;
		spec->name = xasprintf("%s%s%s%s%s", name,
				       head || (has_terms && !spec->probe) ? "" : ":",
				       strchr(group_modifiers, 'u') ? "u" : "",
				       strchr(group_modifiers, 'k') ? "k" : "",
				       strchr(group_modifiers, 'h') ? "h" : "");
	}
	for (char *term; !error && (term = strsep(&terms, ","));)
		error = apply_term(term, spec);
	return error ?: apply_modifiers(modifiers, spec);
}

void event_spec_deinit(struct event_spec *spec)
{
	free(TAKE(spec->name));
	free(TAKE(spec->format));
	free(TAKE(spec->filter));
	probes_destroy(TAKE(spec->probe));
	vec_deinit(&spec->arguments);
	vec_for_each(variant, &spec->variants) {
		free(variant->pmu);
		vec_deinit(&variant->arguments);
	}
	vec_deinit(&spec->variants);
}

static struct error *add_event(const struct event_dirs *dirs, const char *text,
			       const char *group_modifiers, bool from_pattern, event_spec_vec *out)
{
	AUTO_FREE char *copy = xstrdup(text);
	struct event_spec spec = { .name = xstrdup(text),
				   .leader = NO_ID,
				   .from_pattern = from_pattern };
	struct error *error = parse_event(dirs, copy, group_modifiers, &spec);
	if (error) {
		event_spec_deinit(&spec);
		return error;
	}
	vec_for_each(variant, &spec.variants)
		if (variant->attr.type == PERF_TYPE_SOFTWARE &&
		    variant->attr.config <= PERF_COUNT_SW_TASK_CLOCK)
			spec.unit = UNIT_CPU_NS;
	vec_push(out, spec);
	return NULL;
}

/* One event, or each tracepoint of a pattern with the terms and modifiers that follow it. */
static struct error *add_matches(const struct event_dirs *dirs, const char *text,
				 const char *group_modifiers, event_spec_vec *out)
{
	const size_t system_len = strcspn(text, ":/");
	const bool has_name = text[system_len] == ':';
	const size_t len = system_len + (has_name ? 1 + strcspn(text + system_len + 1, ":/") : 0);
	if (!has_name || strcspn(text, "*?[") >= len || probes_is_probe(text))
		return add_event(dirs, text, group_modifiers, false, out);
	if (!dirs->tracefs_dir)
		return lacks_tracefs();
	AUTO_FREE char *system = xstrndup(text, len);
	system[system_len] = '\0';
	AUTO_FOLDER struct folder names =
		tracefs_match(dirs->tracefs_dir, system, system + system_len + 1);
	struct error *error = NULL;
	vec_for_each(name, &names) {
		AUTO_FREE char *whole = xasprintf("%s%s", *name, text + len);
		error = error ?: add_event(dirs, whole, group_modifiers, true, out);
	}
	return names.len
		       ? error
		       : error_format("no tracepoint matches; krec --list shows what this machine "
				      "has");
}

/* Moves *text past one event or pattern. */
static struct error *take_event(const struct event_dirs *dirs, const char **text,
				const char *group_modifiers, event_spec_vec *out)
{
	AUTO_FREE char *event = xstrndup(*text, event_length(*text));
	*text += strlen(event);
	struct error *error = add_matches(dirs, event, group_modifiers, out);
	return error ? error_prefix(error, "event \"%s\"", event) : NULL;
}

/* As in perf, :S may also stand on the leader alone. */
static struct error *join_group(event_spec_vec *specs, uint32_t leader)
{
	const bool is_read = specs->data[leader].reads_group;
	for (uint32_t i = leader; i < specs->len; i++) {
		struct event_spec *spec = &specs->data[i];
		if (spec->reads_group && !is_read)
			return error_format("event \"%s\": only the first of a group can have :S",
					    spec->name);
		spec->leader = leader;
		spec->is_read = is_read && i != leader;
		spec->reads_group = is_read && i == leader;
		/* Precision is a matter of samples, and x86 refuses it for a mere counter. */
		spec->max_precision &= !spec->is_read;
		vec_for_each(variant, &spec->variants)
			variant->attr.precise_ip = spec->is_read ? 0 : variant->attr.precise_ip;
	}
	return NULL;
}

/* Moves *text past {EVENT,...}[:MODIFIERS]. */
static struct error *take_group(const struct event_dirs *dirs, const char **text,
				event_spec_vec *out)
{
	const char *end = *text;
	do
		end += 1 + event_length(end + 1);
	while (*end == ',');
	if (*end != '}')
		return error_format("\"%s\": a group ends with }, and has no group inside", *text);
	const char *letters = end + 1 + (end[1] == ':');
	AUTO_FREE char *modifiers = xstrndup(letters, strcspn(letters, ","));
	const uint32_t leader = (uint32_t)out->len;
	struct error *error = NULL;
	while (!error && *text != end) {
		++*text;
		error = take_event(dirs, text, modifiers, out);
	}
	*text = letters + strlen(modifiers);
	return error ?: join_group(out, leader);
}

static struct error *take_lone_event(const struct event_dirs *dirs, const char **text,
				     event_spec_vec *out)
{
	struct error *error = take_event(dirs, text, "", out);
	if (!error && out->data[out->len - 1].reads_group)
		return error_format("event \"%s\": :S is for a group, as in "
				    "{cycles,instructions}:S",
				    out->data[out->len - 1].name);
	return error;
}

struct error *event_spec_parse(const struct event_dirs *dirs, const char *text, event_spec_vec *out)
{
	for (const char *at = text;; at++) {
		struct error *error =
			*at == '{' ? take_group(dirs, &at, out) : take_lone_event(dirs, &at, out);
		if (error || !*at)
			return error;
		if (*at != ',')
			return error_format("\"%s\": a brace is out of place; write a group as "
					    "{cycles,instructions}",
					    text);
	}
}

void event_specs_deinit(event_spec_vec *specs)
{
	vec_for_each(spec, specs)
		event_spec_deinit(spec);
	vec_deinit(specs);
}
