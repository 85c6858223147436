#include "record/events/spec.h"

#include "libcommon/base/file.h"
#include "libcommon/base/nearest.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/lines.h"
#include "record/events/names.h"
#include "record/events/pmu.h"
#include "record/events/tracefs.h"
#include "record/host/remedy.h"

#include <linux/hw_breakpoint.h>

static bool consists_of(const char *text, const char *letters)
{
	return *text && !text[strspn(text, letters)];
}

#define MODIFIERS "ukhGHpP"

static struct error *apply_modifiers(const char *letters, struct event_spec *spec)
{
	if (!letters || !*letters)
		return NULL;
	if (!consists_of(letters, MODIFIERS))
		return error_format("unknown modifier in \"%s\"; use u (user), k (kernel), G "
				    "(guests), H (host), or p to ppp and P (precise)",
				    letters);
	uint32_t precision = 0;
	for (const char *letter = letters; *letter; letter++)
		precision += *letter == 'p';
	if (precision > 3)
		return error_format("ppp is the most precise there is");
	spec->levels_given = strpbrk(letters, "ukh");
	spec->guests_given = strpbrk(letters, "GH");
	spec->max_precision = strchr(letters, 'P');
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

static struct error *find_kernel_symbol(const char *kallsyms, const char *name, uint64_t *ret)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error *error = file_read(kallsyms, 256 * MIB, &text);
	if (error)
		return error;
	size_t matches = 0;
	struct cursor in = cursor_make(text.data, text.len);
	for (struct cursor line; lines_next(&in, &line);) {
		const uint64_t addr = lines_number(&line, 16);
		lines_word(&line);
		if (span_equals(lines_word(&line), name) && (!matches || addr != *ret)) {
			*ret = addr;
			matches++;
		}
	}
	if (matches != 1)
		return error_format(
			"the kernel has %s symbol \"%s\"; give an address such as 0x1000",
			matches ? "more than one" : "no", name);
	return *ret ? NULL
		    : error_format("the address of %s is hidden (see kernel.kptr_restrict); %s",
				   name, remedy_for_hidden_addresses());
}

static struct error *parse_address(const char *kallsyms, char *text, uint64_t *ret)
{
	const char *base = strsep(&text, "+");
	uint64_t offset = 0;
	if (text && !parse_u64(text, &offset))
		return error_format("the offset \"%s\" is not a number", text);
	struct error *error = parse_u64(base, ret) ? NULL : find_kernel_symbol(kallsyms, base, ret);
	*ret += offset;
	return error;
}

/* ADDR[/LEN][:rwx][:MODIFIERS] */
static struct error *parse_breakpoint(const struct event_dirs *dirs, char *text,
				      struct event_spec *spec)
{
	char *place = strsep(&text, ":");
	const char *access = "rw";
	if (text && *text && strchr("rwx", *text))
		access = strsep(&text, ":");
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
	return error ?: apply_modifiers(text, spec);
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

static struct error *parse_tracepoint(const struct event_dirs *dirs, const char *system,
				      const char *name, struct event_spec *spec)
{
	if (!dirs->tracefs_dir)
		return error_format("tracepoints need tracefs, which krec cannot read; %s",
				    tracefs_remedy());
	const uint32_t id = tracefs_find_id(dirs->tracefs_dir, system, name);
	if (id != NO_ID) {
		add_variant(spec, PERF_TYPE_TRACEPOINT, id);
		spec->format = tracefs_read_format(dirs->tracefs_dir, system, name);
		return NULL;
	}
	AUTO_FOLDER struct folder names = folder_list("%s/events/%s", dirs->tracefs_dir, system);
	struct nearest nearest = { .wanted = name };
	vec_for_each(candidate, &names)
		nearest_offer(&nearest, *candidate);
	if (nearest.best)
		return error_format("no such tracepoint; did you mean %s:%s?", system,
				    nearest.best);
	return error_format("no such tracepoint; krec --list shows what this machine has");
}

/* NAME[:MODIFIERS] or SYSTEM:TRACEPOINT[:MODIFIERS] */
static struct error *parse_name(const struct event_dirs *dirs, char *text, struct event_spec *spec)
{
	const char *name = strsep(&text, ":");
	if (apply_named_event(dirs, name, spec))
		return apply_modifiers(text, spec);
	struct error *error = add_sysfs_event(dirs, name, spec);
	if (!spec->variants.len)
		error = text && *text && !consists_of(text, MODIFIERS)
				? parse_tracepoint(dirs, name, strsep(&text, ":"), spec)
				: unknown_event(name);
	return error ?: apply_modifiers(text, spec);
}

static struct error *parse_event(const struct event_dirs *dirs, char *text, struct event_spec *spec)
{
	if (strpbrk(text, "{}"))
		return error_format(
			"krec has no event groups; list the events with commas between");
	if (text_starts_with(text, "mem:"))
		return parse_breakpoint(dirs, text + 4, spec);
	char *head = strsep(&text, "/");
	char *terms = strsep(&text, "/");
	if (terms && !text)
		return error_format("the terms need a closing slash, as in cpu/event=0x3c/");
	spec->pmu_given = terms && add_variant_on(dirs, head, spec);
	struct error *error = spec->pmu_given ? NULL : parse_name(dirs, head, spec);
	for (char *term; !error && (term = strsep(&terms, ","));)
		error = apply_term(term, spec);
	return error ?: apply_modifiers(text && *text == ':' ? text + 1 : text, spec);
}

/* Commas between a PMU's slashes belong to its terms. A breakpoint's slash stands alone. */
static size_t event_length(const char *text)
{
	const bool has_terms = !text_starts_with(text, "mem:");
	size_t len = 0;
	for (bool inside = false; text[len] && (inside || text[len] != ','); len++)
		inside ^= has_terms && text[len] == '/';
	return len;
}

static void event_spec_deinit(struct event_spec *spec)
{
	free(TAKE(spec->name));
	free(TAKE(spec->format));
	free(TAKE(spec->filter));
	vec_deinit(&spec->arguments);
	vec_for_each(variant, &spec->variants) {
		free(variant->pmu);
		vec_deinit(&variant->arguments);
	}
	vec_deinit(&spec->variants);
}

struct error *event_spec_parse(const struct event_dirs *dirs, const char *text, event_spec_vec *out)
{
	for (;; text++) {
		const size_t len = event_length(text);
		AUTO_FREE char *copy = xstrndup(text, len);
		struct event_spec spec = { .name = xstrdup(copy), .leader = NO_ID };
		struct error *error = parse_event(dirs, copy, &spec);
		if (error) {
			event_spec_deinit(&spec);
			return error_prefix(error, "event \"%.*s\"", (int)len, text);
		}
		vec_for_each(variant, &spec.variants)
			if (variant->attr.type == PERF_TYPE_SOFTWARE &&
			    variant->attr.config <= PERF_COUNT_SW_TASK_CLOCK)
				spec.unit = UNIT_CPU_NS;
		vec_push(out, spec);
		text += len;
		if (!*text)
			return NULL;
	}
}

void event_specs_deinit(event_spec_vec *specs)
{
	vec_for_each(spec, specs)
		event_spec_deinit(spec);
	vec_deinit(specs);
}
