#include "record/events/probes.h"

#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "record/events/kernel_symbols.h"
#include "record/events/operands.h"
#include "record/events/pmu.h"
#include "record/events/probe_path.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"

#include <errno.h>
#include <stdio.h>

static const struct probe_kind {
	const char *prefix;
	const char *syntax;
	bool in_kernel;
	bool is_return;
	bool is_usdt;
} kinds[] = {
	{ "kprobe:", "FUNCTION[+OFFSET]", .in_kernel = true },
	{ "kretprobe:", "FUNCTION", .in_kernel = true, .is_return = true },
	{ "uprobe:", "PATH:FUNCTION[+OFFSET]", .in_kernel = false },
	{ "uretprobe:", "PATH:FUNCTION", .is_return = true },
	{ "usdt:", "PATH:PROVIDER:NAME", .is_usdt = true },
};

static const struct probe_kind *find_kind(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_starts_with(text, kinds[i].prefix))
			return &kinds[i];
	return NULL;
}

bool probes_is_probe(const char *text)
{
	return find_kind(text);
}

static struct probe *create_probe(int fd, const char *name)
{
	struct probe *probe = xmalloc(sizeof(*probe) + strlen(name) + 1);
	probe->fd = fd;
	memcpy(probe->name, name, strlen(name) + 1);
	return probe;
}

void probes_destroy(struct probe *probe)
{
	if (probe)
		file_close(&probe->fd);
	free(probe);
}

/* FUNCTION[+OFFSET], or an address */
static struct error *parse_place(char *text, struct probe_query *query)
{
	query->name = strsep(&text, "+");
	if (text && !parse_u64(text, &query->offset))
		return error_format("the offset \"%s\" is not a number", text);
	uint64_t addr;
	if (parse_u64(query->name, &addr)) {
		query->name = NULL;
		query->offset += addr;
	}
	return NULL;
}

/* Its file_offset is what the kernel takes: the offset into the function, or the address. */
static struct error *find_kernel_site(const struct event_dirs *dirs,
				      const struct probe_query *query, probe_site_vec *out)
{
	struct probe_site site = { .file_offset = query->offset };
	struct error *error =
		query->name ? kernel_symbols_check_function(dirs->kallsyms, query->name) : NULL;
	if (error)
		return error;
	const bool is_entry = query->name ? !query->offset && !strstr(query->name, ".cold")
					  : kernel_symbols_has_start(dirs->kallsyms, query->offset);
	if (query->is_return && query->name && !is_entry)
		return error_format("a return probe must be at the start of a function");
	if (query->is_return)
		operands_at_return(arch_of_host(), &site);
	else if (is_entry)
		operands_at_entry(arch_of_host(), &site);
	vec_push(out, site);
	return NULL;
}

/* The kernel gets the very file that was searched, whatever becomes of its path. */
static struct error *find_user_sites(const struct event_dirs *dirs, const char *path,
				     const struct probe_query *query, struct event_spec *spec,
				     probe_site_vec *out)
{
	int fd;
	struct error *error = probe_path_open(path, &fd);
	if (error)
		return error;
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	spec->probe = create_probe(fd, link);
	return dirs->find_sites(fd, query, out);
}

static struct error *add_site(const struct event_variant *on_pmu, const struct probe_site *site,
			      struct event_spec *spec)
{
	struct event_variant variant = *on_pmu;
	variant.attr.config1 = *spec->probe->name ? (uintptr_t)spec->probe->name : 0;
	variant.attr.config2 = site->file_offset;
	char semaphore[24];
	snprintf(semaphore, sizeof(semaphore), "%llu", (unsigned long long)site->semaphore_offset);
	if (site->semaphore_offset &&
	    error_discard(pmu_apply_term(&variant, "ref_ctr_offset", semaphore)))
		return error_format("it has a semaphore, which this kernel cannot set; that needs "
				    "Linux 4.20");
	/* It serves every CPU, and takes no terms of the user's. */
	variant.pmu = NULL;
	for (uint32_t i = 0; i < site->argument_count; i++)
		vec_push(&variant.arguments, site->arguments[i]);
	vec_push(&spec->variants, variant);
	return NULL;
}

/* Gives every variant the same list. Where the sites disagree on a type, it is not known. */
static void name_arguments(struct event_spec *spec, bool is_return)
{
	vec_for_each(variant, &spec->variants) {
		for (size_t i = 0; i < variant->arguments.len; i++) {
			const enum field_type type = variant->arguments.data[i].type;
			if (i == spec->arguments.len)
				vec_push(&spec->arguments,
					 (struct probe_argument){ .type = type, .size = 8 });
			else if (spec->arguments.data[i].type != type)
				spec->arguments.data[i].type = FIELD_WORD;
		}
	}
	for (size_t i = 0; i < spec->arguments.len; i++) {
		struct probe_argument *named = &spec->arguments.data[i];
		snprintf(named->name, sizeof(named->name), is_return ? "retval" : "arg%d",
			 (uint8_t)(i + 1));
		vec_for_each(variant, &spec->variants) {
			if (i == variant->arguments.len)
				vec_push(&variant->arguments, *named);
			memcpy(variant->arguments.data[i].name, named->name, sizeof(named->name));
		}
	}
	/* With one site there is nothing to tell apart. */
	for (size_t i = 0; spec->variants.len == 1 && i < spec->arguments.len; i++)
		spec->arguments.data[i] = spec->variants.data[0].arguments.data[i];
}

/* The kernel skips some returns, as past a depth of 64, so their order does not tell the call. */
static void add_frame(struct event_spec *spec, bool is_return)
{
	const enum arch arch = arch_of_host();
	const struct probe_argument frame = {
		.name = FIELD_FRAME,
		.type = FIELD_ADDRESS,
		.place = ARGUMENT_SUM,
		.size = sizeof(uint64_t),
		.reg = (uint8_t)perf_sp_register(arch),
		.value = !is_return && arch == ARCH_X86_64 ? sizeof(uint64_t) : 0,
	};
	vec_push(&spec->arguments, frame);
	vec_for_each(variant, &spec->variants)
		vec_push(&variant->arguments, frame);
}

static struct error *find_sites(const struct event_dirs *dirs, const struct probe_kind *kind,
				char **text, struct event_spec *spec, probe_site_vec *out)
{
	struct probe_query query = { .is_return = kind->is_return };
	const char *path = kind->in_kernel ? NULL : strsep(text, ":");
	query.provider = kind->is_usdt ? strsep(text, ":") : NULL;
	char *place = strsep(text, ":");
	if (!place || !*place || (path && !*path))
		return error_format("write it as %s%s", kind->prefix, kind->syntax);
	if (*text && **text == ':')
		return error_format("give a C++ or Rust function by its mangled name, as nm does");
	query.name = place;
	struct error *error = kind->is_usdt ? NULL : parse_place(place, &query);
	if (error || path)
		return error ?: find_user_sites(dirs, path, &query, spec, out);
	spec->probe = create_probe(-1, query.name ?: "");
	return find_kernel_site(dirs, &query, out);
}

struct error *probes_parse(const struct event_dirs *dirs, char **text, struct event_spec *spec)
{
	const struct probe_kind *kind = find_kind(*text);
	*text += strlen(kind->prefix);
	struct event_variant on_pmu = { 0 };
	if (!pmu_select(dirs->pmu_dir, kind->in_kernel ? "kprobe" : "uprobe", &on_pmu))
		return error_format("this kernel has no %s; use a tracepoint (see krec --list)",
				    kind->in_kernel ? "kprobes (CONFIG_KPROBE_EVENTS)"
						    : "uprobes (CONFIG_UPROBE_EVENTS)");
	AUTO_VEC probe_site_vec sites = { 0 };
	struct error *error = kind->is_return ? pmu_apply_term(&on_pmu, "retprobe", NULL) : NULL;
	error = error ?: find_sites(dirs, kind, text, spec, &sites);
	vec_for_each(site, &sites)
		error = error ?: add_site(&on_pmu, site, spec);
	free(on_pmu.pmu);
	name_arguments(spec, kind->is_return);
	/* Where the arguments are not known, neither is the calling convention. */
	if (!kind->in_kernel && !kind->is_usdt && spec->arguments.len)
		add_frame(spec, kind->is_return);
	return error;
}

static void limit_arguments(probe_argument_vec *arguments, size_t count)
{
	const size_t named =
		arguments->len -
		(arguments->len && arguments->data[arguments->len - 1].place == ARGUMENT_SUM);
	if (count < named)
		vec_splice(arguments, count, named - count, 0);
}

void probes_limit_arguments(struct event_spec *spec, size_t count)
{
	limit_arguments(&spec->arguments, count);
	vec_for_each(variant, &spec->variants)
		limit_arguments(&variant->arguments, count);
}

static const char *explain_refusal(bool in_kernel, int errnum)
{
	enum {
		KERNEL_ENOTSUPP = 524 /* which it is not meant to let out */
	};
	if (errnum == EILSEQ)
		return "no instruction starts there; krep --annotate shows the offsets";
	if (errnum == EADDRNOTAVAIL)
		return "several functions have that name; give an address from /proc/kallsyms";
	if (errnum != EINVAL && errnum != ENOENT && errnum != EOPNOTSUPP &&
	    errnum != KERNEL_ENOTSUPP)
		return NULL;
	return in_kernel ? "the kernel allows no probe there, as in its entry and tracing code; "
			   "probe a caller"
			 : "the kernel cannot probe that instruction or that file; try the next "
			   "instruction, or a copy of the file";
}

struct error *probes_explain(const struct perf_features *features, const struct event_spec *spec,
			     int errnum)
{
	const char *reason = explain_refusal(spec->probe->fd < 0, errnum);
	if (reason)
		return error_format("event \"%s\": %s", spec->name, reason);
	if ((errnum == EACCES || errnum == EPERM) && !machine_has_capability(CAP_SYS_ADMIN))
		return error_format("event \"%s\": a probe needs CAP_SYS_ADMIN; %s", spec->name,
				    remedy_for_refusal(CAP_SYS_ADMIN));
	return features_explain(features, spec->name, &spec->variants.data[0].attr, errnum);
}
