#include "record/events/groups.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "record/events/pmu.h"
#include "record/host/machine.h"
#include "record/host/perf_api.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Many turns of the kernel's rotation among groups that do not all fit. */
#define PATIENCE_NS (200 * NS_PER_MS)

uint32_t groups_end(const event_spec_vec *specs, uint32_t leader)
{
	uint32_t end = leader + 1;
	while (end < specs->len && specs->data[end].leader == leader)
		end++;
	return end;
}

/* How many of its variants belong on the CPU, and the last of those. */
static size_t find_variants(const struct event_spec *spec, uint32_t cpu,
			    const struct event_variant **ret)
{
	size_t count = 0;
	vec_for_each(variant, &spec->variants) {
		if (pmu_serves(variant, cpu)) {
			*ret = variant;
			count++;
		}
	}
	return count;
}

bool groups_serves(const event_spec_vec *specs, uint32_t leader, uint32_t cpu)
{
	const struct event_variant *variant;
	for (uint32_t i = leader, end = groups_end(specs, leader); i < end; i++)
		if (!find_variants(&specs->data[i], cpu, &variant))
			return false;
	return true;
}

bool groups_needs_counters(const event_spec_vec *specs, uint32_t event)
{
	const uint32_t first = MIN(specs->data[event].leader, event);
	for (uint32_t i = first, end = groups_end(specs, first); i < end; i++)
		if (event_spec_is_hardware(&specs->data[i]))
			return true;
	return false;
}

/* Keeps krec busy until the group has counted. True also if the kernel does not say. */
static bool gets_counters(int leader_fd)
{
	struct {
		uint64_t count, enabled_ns, running_ns;
	} values = { 0 };
	if (ioctl(leader_fd, PERF_EVENT_IOC_ENABLE, 0))
		return true;
	while (read(leader_fd, &values, sizeof(values)) == sizeof(values) && !values.running_ns)
		if (!values.enabled_ns || values.enabled_ns > PATIENCE_NS)
			return !values.enabled_ns;
	return true;
}

static void close_all(u32_vec *fds)
{
	vec_for_each(fd, fds)
		close((int)*fd);
	vec_deinit(fds);
}

static struct error *try_on_cpu(const struct group_trial *trial, uint32_t leader, uint32_t cpu,
				bool is_on_every_cpu)
{
	const struct event_spec *specs = trial->specs->data;
	CLEANUP(close_all) u32_vec fds = { 0 };
	for (uint32_t i = leader, end = groups_end(trial->specs, leader); i < end; i++) {
		const struct event_variant *variant = specs[i].variants.data;
		if (find_variants(&specs[i], cpu, &variant) > 1)
			return error_format(
				"event \"%s\" is in several places, so it cannot be in a "
				"group; list it outside the braces",
				specs[i].name);
		struct perf_event_attr attr = variant->attr;
		features_complete_attr(&attr);
		attr.disabled = i == leader;
		attr.sample_period = specs[i].is_read ? 0 : 1 << 30;
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
		const int fd = perf_api_open_in_group(
			&attr, trial->on_whole_cpus ? -1 : 0,
			is_on_every_cpu && !trial->on_whole_cpus ? -1 : (int)cpu,
			fds.len ? (int)fds.data[0] : -1, 0);
		if (fd < 0 && (errno == EINVAL || errno == ENOSPC || errno == E2BIG))
			return error_format(
				"event \"%s\" does not fit into the group of %s: the PMU "
				"has too few counters, or it is another PMU's; split the "
				"group",
				specs[i].name, specs[leader].name);
		if (fd < 0)
			return features_explain(trial->features, specs[i].name, &attr, errno);
		vec_push(&fds, (uint32_t)fd);
	}
	/* On one kind of core, a group of krec's own might wait only because krec runs elsewhere.
	 */
	if (groups_needs_counters(trial->specs, leader) && fds.len &&
	    (is_on_every_cpu || trial->on_whole_cpus) && !gets_counters((int)fds.data[0]))
		return error_format(
			"the group of %s never gets all its counters at once; split it, "
			"or free a counter (sysctl kernel.nmi_watchdog=0)",
			specs[leader].name);
	return NULL;
}

/* Whether the two CPUs get the same variant of each of the group's events. */
static bool are_alike(const event_spec_vec *specs, uint32_t leader, uint32_t cpu, uint32_t other)
{
	for (uint32_t i = leader, end = groups_end(specs, leader); i < end; i++)
		vec_for_each(variant, &specs->data[i].variants)
			if (pmu_serves(variant, cpu) != pmu_serves(variant, other))
				return false;
	return true;
}

struct error *groups_try(const struct group_trial *trial, uint32_t leader)
{
	const struct event_spec *spec = &trial->specs->data[leader];
	AUTO_VEC u32_vec online = { 0 };
	AUTO_VEC u32_vec kinds = { 0 }; /* the first CPU of each */
	machine_list_cpus("online", &online);
	vec_for_each(cpu, &online) {
		bool is_new = true;
		vec_for_each(known, &kinds)
			is_new = is_new && !are_alike(trial->specs, leader, *cpu, *known);
		if (is_new)
			vec_push(&kinds, *cpu);
	}
	bool is_anywhere = false;
	vec_for_each(cpu, &kinds) {
		const struct event_variant *variant;
		const bool is_served = groups_serves(trial->specs, leader, *cpu);
		struct error *error =
			is_served ? try_on_cpu(trial, leader, *cpu, kinds.len == 1) : NULL;
		if (error)
			return error;
		is_anywhere |= is_served;
		if (!is_served && find_variants(spec, *cpu, &variant))
			notes_add(trial->notes, NOTE_OMITTED, NO_ID,
				  "krec --list shows what each PMU has",
				  "the group of %s is not sampled on CPU %u and those like it, "
				  "which lack one of its events",
				  spec->name, *cpu);
	}
	return is_anywhere ? NULL
			   : error_format("no CPU has all events of the group of %s; make a group "
					  "for each PMU",
					  spec->name);
}
