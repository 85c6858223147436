#include "record/events/pmu.h"

#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "record/folder.h"
#include "record/settings.h"

static bool read_type(const char *pmu_dir, const char *pmu, uint32_t *ret)
{
	AUTO_FREE char *text = file_read_line("%s/%s/type", pmu_dir, pmu);
	uint64_t type;
	if (!text || !parse_u64(text, &type))
		return false;
	*ret = (uint32_t)type;
	return true;
}

static bool read_cpus(const char *pmu_dir, const char *pmu, const char *file, u32_vec *out)
{
	AUTO_FREE char *text = file_read_line("%s/%s/%s", pmu_dir, pmu, file);
	return text && parse_ranges(text, MAX_CPU, out);
}

bool pmu_select(const char *pmu_dir, const char *pmu, struct event_spec *spec)
{
	if (!read_type(pmu_dir, pmu, &spec->attr.type))
		return false;
	if (!read_cpus(pmu_dir, pmu, "cpus", &spec->cpus))
		read_cpus(pmu_dir, pmu, "cpumask", &spec->cpus);
	return true;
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

static struct error *unknown_term(const char *pmu_dir, const char *pmu, const char *term)
{
	AUTO_FOLDER struct folder terms = folder_list("%s/%s/format", pmu_dir, pmu);
	AUTO_BUFFER struct buffer list = { 0 };
	vec_for_each(name, &terms)
		buffer_printf(&list, "%s, ", *name);
	return error_format("%s has no term or event \"%s\"; it takes %sconfig, and the events in "
			    "krec --list",
			    pmu, term, buffer_text(&list));
}

static struct error *apply_value(const char *pmu_dir, const char *pmu, const char *term,
				 const char *value, struct perf_event_attr *attr)
{
	uint64_t number = 1;
	if (value && !parse_u64(value, &number))
		return error_format("the value of %s, \"%s\", is not a number", term, value);
	__u64 *field = config_field(attr, term);
	if (field) {
		*field = number;
		return NULL;
	}
	AUTO_FREE char *format = file_read_line("%s/%s/format/%s", pmu_dir, pmu, term);
	return format ? apply_format(format, term, number, attr) : unknown_term(pmu_dir, pmu, term);
}

struct error *pmu_apply_term(const char *pmu_dir, const char *pmu, const char *term,
			     const char *value, struct event_spec *spec)
{
	AUTO_FREE char *meaning =
		value ? NULL : file_read_line("%s/%s/events/%s", pmu_dir, pmu, term);
	if (!meaning)
		return apply_value(pmu_dir, pmu, term, value, &spec->attr);
	struct error *error = NULL;
	for (char *rest = meaning, *part; !error && (part = strsep(&rest, ","));) {
		const char *name = strsep(&part, "=");
		/* A question mark is for the user to fill in. */
		if (!part || strcmp(part, "?") != 0)
			error = apply_value(pmu_dir, pmu, name, part, &spec->attr);
	}
	return error;
}

char *pmu_find_event(const char *pmu_dir, const char *event)
{
	AUTO_FOLDER struct folder pmus = folder_list("%s", pmu_dir);
	vec_for_each(pmu, &pmus) {
		AUTO_FREE char *meaning = file_read_line("%s/%s/events/%s", pmu_dir, *pmu, event);
		if (meaning)
			return xstrdup(*pmu);
	}
	return NULL;
}

void core_pmus_init(struct core_pmus *cores, const char *pmu_dir)
{
	*cores = (struct core_pmus){ 0 };
	size_t kinds = 0;
	AUTO_FOLDER struct folder pmus = folder_list("%s", pmu_dir);
	vec_for_each(pmu, &pmus) {
		AUTO_VEC u32_vec cpus = { 0 };
		uint32_t type;
		if (!read_cpus(pmu_dir, *pmu, "cpus", &cpus) || !read_type(pmu_dir, *pmu, &type))
			continue;
		kinds++;
		vec_for_each(cpu, &cpus) {
			vec_resize(&cores->type_by_cpu, MAX(cores->type_by_cpu.len, *cpu + 1U));
			cores->type_by_cpu.data[*cpu] = type;
		}
	}
	if (kinds < 2)
		core_pmus_deinit(cores);
}

void core_pmus_deinit(struct core_pmus *cores)
{
	vec_deinit(&cores->type_by_cpu);
}

bool core_pmus_adapt(const struct core_pmus *cores, uint32_t cpu, struct perf_event_attr *attr)
{
	const uint32_t type = cpu < cores->type_by_cpu.len ? cores->type_by_cpu.data[cpu] : 0;
	if (type && attr->type == PERF_TYPE_RAW)
		attr->type = type;
	else if (type && (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE))
		attr->config |= (uint64_t)type << 32;
	else
		return false;
	return true;
}
