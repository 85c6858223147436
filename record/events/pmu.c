#include "record/events/pmu.h"

#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "record/host/machine.h"
#include "record/settings.h"

struct folder pmu_list_having(const char *pmu_dir, const char *file)
{
	AUTO_FOLDER struct folder all = folder_list("%s", pmu_dir);
	struct folder found = { 0 };
	vec_for_each(name, &all)
		if (machine_inode("%s/%s/%s", pmu_dir, *name, file))
			vec_push(&found, xstrdup(*name));
	return found;
}

struct folder pmu_list_core_kinds(const char *pmu_dir)
{
	/* The PMUs outside the cores call this file "cpumask". */
	struct folder kinds = pmu_list_having(pmu_dir, "cpus");
	if (kinds.len < 2)
		folder_deinit(&kinds);
	return kinds;
}

bool pmu_select(const char *pmu_dir, const char *name, struct event_variant *variant)
{
	AUTO_FREE char *text = file_read_line("%s/%s/type", pmu_dir, name);
	uint64_t type;
	if (!text || !parse_u64(text, &type))
		return false;
	variant->attr.type = (uint32_t)type;
	variant->pmu = xasprintf("%s/%s", pmu_dir, name);
	return true;
}

const char *pmu_name(const struct event_variant *variant)
{
	return strrchr(variant->pmu, '/') + 1;
}

bool pmu_serves(const struct event_variant *variant, uint32_t cpu)
{
	if (!variant->pmu)
		return true;
	AUTO_FREE char *text = file_read_line("%s/cpus", variant->pmu)
				       ?: file_read_line("%s/cpumask", variant->pmu);
	AUTO_VEC u32_vec cpus = { 0 };
	return !text || (parse_ranges(text, MAX_CPU, &cpus) && cpus.len &&
			 bsearch(&cpu, cpus.data, cpus.len, sizeof(cpu), vec_compare_u32));
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
	if (strcmp(name, "config") == 0)
		return &attr->config;
	if (strcmp(name, "config1") == 0)
		return &attr->config1;
	return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Spreads the value over the bits that a format such as "config:0-7,32-35" gives. */
static struct error *apply_format(char *format, const char *term, uint64_t value,
				  struct perf_event_attr *attr)
{
	__u64 *field = config_field(attr, strsep(&format, ":"));
	AUTO_VEC u32_vec bits = { 0 };
	if (!field || !format || !parse_ranges(format, 63, &bits))
		return error_format("krec cannot set the term %s; use config=", term);
	vec_for_each(bit, &bits) {
		*field = (*field & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	return value ? error_format("the value of %s does not fit its %zu bits", term, bits.len)
		     : NULL;
}

static struct error *unknown_term(const struct event_variant *variant, const char *term)
{
	AUTO_FOLDER struct folder terms = folder_list("%s/format", variant->pmu);
	AUTO_BUFFER struct buffer list = { 0 };
	vec_for_each(name, &terms)
		buffer_printf(&list, "%s, ", *name);
	return error_format("%s has no term or event \"%s\"; it takes %sconfig, and the events in "
			    "krec --list",
			    pmu_name(variant), term, buffer_text(&list));
}

static struct error *apply_value(struct event_variant *variant, const char *term, const char *value)
{
	uint64_t number = 1;
	if (value && !parse_u64(value, &number))
		return error_format("the value of %s, \"%s\", is not a number", term, value);
	AUTO_FREE char *format = file_read_line("%s/format/%s", variant->pmu, term);
	__u64 *field = config_field(&variant->attr, term);
	if (field) {
		*field = number;
		return NULL;
	}
	return format ? apply_format(format, term, number, &variant->attr)
		      : unknown_term(variant, term);
}

struct error *pmu_apply_term(struct event_variant *variant, const char *term, const char *value)
{
	AUTO_FREE char *meaning = value ? NULL : file_read_line("%s/events/%s", variant->pmu, term);
	if (!meaning)
		return apply_value(variant, term, value);
	struct error *error = NULL;
	for (char *rest = meaning, *part; !error && (part = strsep(&rest, ","));) {
		const char *name = strsep(&part, "=");
		/* A question mark is for the user to fill in. */
		if (!part || strcmp(part, "?") != 0)
			error = apply_value(variant, name, part);
	}
	return error;
}
