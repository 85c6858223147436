#include "record/events/features.h"

#include "libcommon/base/file.h"
#include "record/host/machine.h"
#include "record/host/perf_api.h"
#include "record/host/remedy.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

void features_complete_attr(struct perf_event_attr *attr)
{
	attr->size = sizeof(*attr);
	attr->disabled = 1;
	attr->sample_type |= PROBE_ORIGIN_FIELDS;
	attr->sample_id_all = 1;
	/* PMUs that interrupt by NMI take few other clocks, and jitdump files use this one. */
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

struct perf_event_attr features_dummy_attr(uint32_t wakeup_bytes)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1,
					.exclude_hv = 1,
					.watermark = 1,
					.wakeup_watermark = wakeup_bytes };
	features_complete_attr(&attr);
	return attr;
}

int features_try_event(const struct perf_event_attr *attr, int pid, int cpu)
{
	AUTO_CLOSE int fd = perf_api_open(attr, pid, cpu, 0);
	return fd < 0 ? errno : 0;
}

static int64_t read_limit(const char *name, int64_t fallback)
{
	AUTO_FREE char *path = xasprintf("%s/proc/sys/kernel/perf_event_%s", perf_api_root(), name);
	return file_read_int(path, fallback);
}

/* Whether a dummy event opens after an assignment to one of its fields. */
#define WORKS_WITH(assignment)                                         \
	({                                                             \
		struct perf_event_attr attr_ = features_dummy_attr(0); \
		attr_.assignment;                                      \
		!features_try_event(&attr_, 0, -1);                    \
	})

static bool works_with_flag(enum attr_flag flag)
{
	struct perf_event_attr attr = features_dummy_attr(0);
	attr_set_flag(&attr, flag, true);
	return !features_try_event(&attr, 0, -1);
}

struct error *features_find(struct perf_features *ret)
{
	*ret = (struct perf_features){
		.paranoid = read_limit("paranoid", 2),
		.max_rate_hz = (uint64_t)read_limit("max_sample_rate", 1000),
		.max_chain = (uint32_t)read_limit("max_stack", 127),
	};
	const struct perf_event_attr dummy = features_dummy_attr(0);
	const int errnum = features_try_event(&dummy, 0, -1);
	if (errnum == EACCES || errnum == EPERM)
		return features_refusal(ret, "recording");
	if (errnum == ENOSYS)
		return error_format(
			"perf_event_open is missing: the kernel lacks CONFIG_PERF_EVENTS, "
			"or a sandbox hides it; record on the host");
	if (errnum)
		return error_errno(errnum, "perf_event_open (krec needs Linux 4.18 or later)");
	ret->kernel_samples = WORKS_WITH(exclude_kernel = 0);
	AUTO_VEC u32_vec online = { 0 };
	machine_list_cpus("online", &online);
	ret->cpu_wide = online.len && !features_try_event(&dummy, -1, (int)online.data[0]);
	ret->context_switch = WORKS_WITH(context_switch = 1);
	ret->ksymbol = works_with_flag(ATTR_KSYMBOL);
	ret->text_poke = works_with_flag(ATTR_TEXT_POKE);
	ret->cgroup = WORKS_WITH(sample_type |= PERF_SAMPLE_CGROUP);
	ret->build_id = works_with_flag(ATTR_BUILD_ID);
	ret->lost_count = WORKS_WITH(read_format = PERF_FORMAT_LOST);
	ret->weight_struct = WORKS_WITH(sample_type |= PERF_SAMPLE_WEIGHT_STRUCT);
	struct perf_event_attr reader = dummy;
	reader.inherit = 1;
	reader.sample_type |= PERF_SAMPLE_READ;
	reader.read_format = PERF_FORMAT_GROUP;
	ret->inherited_reads = !features_try_event(&reader, 0, -1);
	return NULL;
}

struct error *features_refusal(const struct perf_features *features, const char *what)
{
	/* Debian's own level, which some of its kernels lift only for CAP_SYS_ADMIN. */
	if (!machine_self()->is_root && machine_has_capability(CAP_PERFMON) &&
	    features->paranoid >= 3)
		return error_format("%s needs CAP_SYS_ADMIN on this kernel while "
				    "kernel.perf_event_paranoid is %" PRId64
				    "; set it to 2, or run krec with sudo",
				    what, features->paranoid);
	if (machine_self()->in_user_namespace)
		return error_format("%s is refused (kernel.perf_event_paranoid is %" PRId64 "); %s",
				    what, features->paranoid, remedy_for_refusal(CAP_PERFMON));
	if (machine_self()->is_root || machine_has_capability(CAP_PERFMON))
		return error_format(
			"%s is refused (kernel.perf_event_paranoid is %" PRId64 "); in a "
			"container, %slet seccomp pass perf_event_open, or record on the host; "
			"else "
			"see the kernel's lockdown mode",
			what, features->paranoid,
			machine_has_capability(CAP_PERFMON) ? "" : "add CAP_PERFMON and ");
	return error_format("%s needs CAP_PERFMON (kernel.perf_event_paranoid is %" PRId64
			    "); run it with sudo",
			    what, features->paranoid);
}

static const char *explain_breakpoint(int errnum)
{
	if (errnum == ENOSPC)
		return "the CPU's debug registers are all in use; ask for fewer breakpoints";
	return "the kernel refuses this breakpoint; align the address to the length, use rw rather "
	       "than r on x86, and for x choose a function that kprobes may probe";
}

/* Whether the event would open if it were not precise. */
static bool is_too_precise(const struct perf_event_attr *precise)
{
	struct perf_event_attr attr = *precise;
	features_complete_attr(&attr);
	attr.precise_ip = 0;
	attr.sample_period = attr.sample_period ?: 1 << 20;
	return !features_try_event(&attr, 0, -1);
}

struct error *features_explain(const struct perf_features *features, const char *name,
			       const struct perf_event_attr *attr, int errnum)
{
	AUTO_FREE char *what = xasprintf("event \"%s\"", name);
	if (errnum == EACCES || errnum == EPERM)
		return features_refusal(features, what);
	if (errnum == EMFILE || errnum == ENFILE)
		return error_format("%s: out of file descriptors; raise the limit (ulimit -n), or "
				    "sample fewer threads or CPUs (-C)",
				    what);
	if (attr->type == PERF_TYPE_BREAKPOINT && errnum != ENOENT)
		return error_format("%s: %s", what, explain_breakpoint(errnum));
	if (attr->precise_ip && is_too_precise(attr))
		return error_format("%s: this CPU cannot sample it that precisely; use :P for the "
				    "most it can",
				    what);
	if (errnum == ENOENT || errnum == EOPNOTSUPP || errnum == EINVAL || errnum == ENODEV)
		return error_format(
			"%s: this machine cannot sample it (virtual machines often have no "
			"PMU); see krec --list, or use cpu-clock",
			what);
	if (errnum == EBUSY)
		return error_format("%s: another program holds the PMU; end it, or use cpu-clock",
				    what);
	return error_errno(errnum, "%s", what);
}
