/* Each rule names the function of Linux 6.12 that it follows. */
#include "tests/unit/perf_model.h"

#include "libcommon/base/buffer.h"
#include "record/host/machine.h"
#include "record/host/perf_api.h"
#include "tests/unit/files.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	MAX_SAMPLE_RATE = 25000,
	KPROBE_TYPE = 6,
	ALL_CPUS = (1 << MODEL_CPUS) - 1,
};

static struct {
	struct model_options options;
	const struct model_machine *machine;
	const struct model_kernel *kernel;
	char *root;
	char *pmu_dir;
	model_event_vec by_fd;
	model_event_vec redirected;
} model;

#define for_each_pmu(pmu)                                       \
	for (const struct model_pmu *pmu = model.machine->pmus; \
	     pmu < model.machine->pmus + ARRAY_SIZE(model.machine->pmus) && pmu->name; pmu++)

static bool is_online(int cpu)
{
	return !(model.options.offline >> cpu & 1);
}

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* intel_pmu_cpu_dead() takes an offline CPU out of a hybrid PMU's set. */
static uint32_t cpus_of(const struct model_pmu *pmu)
{
	return pmu->driver == DRIVER_X86 ? pmu->cpus & ~model.options.offline : pmu->cpus;
}

/* x86_setup_perfctr() and armpmu_map_hw_event() */
static int map_event(const struct model_pmu *pmu, const struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_HARDWARE)
		return 0;
	if (attr->config >= PERF_COUNT_HW_MAX)
		return EINVAL;
	return pmu->generic >> attr->config & 1 ? 0 : ENOENT;
}

/* The rest of this group return 0 or an errno, where ENOENT means "not mine". */
static int init_core(const struct model_pmu *pmu, const struct perf_event_attr *attr, int cpu)
{
	const bool is_arm = pmu->driver == DRIVER_ARM || pmu->driver == DRIVER_APPLE;
	/* x86_pmu_event_init() and armpmu_event_init() */
	if (attr->type != pmu->type && !is_generic(attr) &&
	    !(is_arm && attr->type == PERF_TYPE_RAW))
		return ENOENT;
	if (pmu->cpus && cpu >= 0 && !(cpus_of(pmu) >> cpu & 1))
		return ENOENT;
	/* x86_pmu_hw_config(). The arm drivers do not look at precise_ip. */
	if (!is_arm && attr->precise_ip > pmu->max_precise)
		return EOPNOTSUPP;
	if (attr->precise_ip && !is_arm && !attr->sample_period)
		return EINVAL;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	    attr->branch_sample_type & ~pmu->branches)
		return EOPNOTSUPP;
	/* m1_pmu_set_event_filter() */
	return map_event(pmu, attr)
		       ?: pmu->driver == DRIVER_APPLE && !attr->exclude_guest ? EOPNOTSUPP
									      : 0;
}

/* PERF_PMU_CAP_NO_EXCLUDE in perf_try_init_event(), and perf_invalid_context in perf_event_alloc()
 */
static int init_ibs(const struct perf_event_attr *attr, bool follows)
{
	const bool excludes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
			      attr->exclude_idle || attr->exclude_host || attr->exclude_guest;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return EOPNOTSUPP;
	return excludes || follows ? EINVAL : 0;
}

static int init_on(const struct model_pmu *pmu, struct model_event *event,
		   const struct perf_event_attr *attr, bool follows)
{
	event->pmu = pmu->name;
	if (pmu->driver == DRIVER_UNCORE)
		return attr->type == pmu->type ? EOPNOTSUPP : ENOENT;
	if (pmu->driver == DRIVER_IBS)
		return attr->type == pmu->type ? init_ibs(attr, follows) : ENOENT;
	if (pmu->driver != DRIVER_AMD || !attr->precise_ip)
		return init_core(pmu, attr, event->cpu);
	/* amd_pmu_hw_config() and forward_event_to_ibs() */
	event->pmu = "ibs_op";
	if (attr->precise_ip > 2)
		return EOPNOTSUPP;
	return attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES
		       ? init_ibs(attr, follows)
		       : ENOENT;
}

/* perf_init_event() */
static int find_pmu(struct model_event *event, bool follows)
{
	struct perf_event_attr attr = event->attr;
	event->pmu = "software";
	const bool is_traced = attr.type == PERF_TYPE_TRACEPOINT || attr.type == KPROBE_TYPE;
	if ((is_traced || attr.type == PERF_TYPE_SOFTWARE) &&
	    attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
		return EOPNOTSUPP;
	if (is_traced)
		return attr.config < UINT16_MAX ? 0 : EINVAL;
	if (attr.type == PERF_TYPE_SOFTWARE)
		return attr.config < PERF_COUNT_SW_MAX ? 0 : ENOENT;
	uint32_t type = is_generic(&attr) ? PERF_TYPE_RAW : attr.type;
	const bool names_pmu = is_generic(&attr) && attr.config >> PERF_PMU_TYPE_SHIFT &&
			       model.kernel->x86_takes_pmu_in_config;
	if (names_pmu) {
		type = (uint32_t)(attr.config >> PERF_PMU_TYPE_SHIFT);
		attr.config &= PERF_HW_EVENT_MASK;
	}
	for_each_pmu(pmu)
	{
		if (pmu->type != type)
			continue;
		if (names_pmu && pmu->driver != DRIVER_X86 &&
		    !model.kernel->arm_takes_pmu_in_config)
			return ENOENT;
		return init_on(pmu, event, &attr, follows);
	}
	int errnum = ENOENT;
	for_each_pmu(pmu) errnum = errnum == ENOENT ? init_on(pmu, event, &attr, follows) : errnum;
	return errnum;
}

/* perf_copy_attr() */
static int check_attr(const struct perf_event_attr *attr)
{
	const struct model_kernel *kernel = model.kernel;
	for (size_t at = kernel->attr_size; at < attr->size; at++)
		if (((const uint8_t *)attr)[at])
			return E2BIG;
	uint64_t flags;
	memcpy(&flags, (const uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + 8,
	       8);
	const bool is_unknown = flags >> kernel->flag_bits ||
				attr->sample_type >> kernel->sample_bits ||
				attr->read_format >> kernel->format_bits;
	return is_unknown || attr->sample_stack_user >= UINT16_MAX || attr->sample_stack_user % 8
		       ? EINVAL
		       : 0;
}

/* The system call itself, and find_get_context() */
static int check_event(struct model_event *event, unsigned long flags)
{
	const struct perf_event_attr *attr = &event->attr;
	const bool is_per_cpu = event->pid == -1 || flags & PERF_FLAG_PID_CGROUP;
	const bool has_kernel_chain =
		attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel;
	const bool sees_kernel = !attr->exclude_kernel || (model.kernel->guards_kernel_chains &&
							   (has_kernel_chain || attr->text_poke));
	int errnum = check_attr(attr) ?: sees_kernel && model.options.unprivileged ? EACCES : 0;
	if (!errnum && ((attr->freq && attr->sample_freq > MAX_SAMPLE_RATE) ||
			event->cpu >= MODEL_CPUS || (is_per_cpu && event->cpu < 0)))
		return EINVAL;
	if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ && !model.kernel->inherits_reads)
		return EINVAL;
	errnum = errnum ?: find_pmu(event, event->pid != -1);
	if (errnum || !is_per_cpu)
		return errnum;
	return model.options.unprivileged ? EACCES : is_online(event->cpu) ? 0 : ENODEV;
}

/* The system call, and validate_group() in the drivers of x86 and arm */
static int join_group(const struct model_event *event, struct model_event *leader)
{
	const bool takes_counter = strcmp(event->pmu, "software") != 0;
	if (event->cpu != leader->cpu || event->pid != leader->pid ||
	    event->attr.inherit != leader->attr.inherit ||
	    event->attr.clockid != leader->attr.clockid)
		return EINVAL;
	if (takes_counter && leader->counters &&
	    (leader->counters == MODEL_COUNTERS || strcmp(leader->group_pmu, event->pmu) != 0))
		return EINVAL;
	leader->members += event != leader;
	leader->counters += takes_counter;
	leader->group_pmu = takes_counter ? event->pmu : leader->group_pmu;
	return 0;
}

int perf_api_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	return perf_api_open_in_group(attr, pid, cpu, -1, flags);
}

int perf_api_open_in_group(const struct perf_event_attr *attr, int pid, int cpu, int leader_fd,
			   unsigned long flags)
{
	struct model_event event = { *attr, pid, cpu };
	const int errnum =
		check_event(&event, flags)
			?: join_group(&event,
				      leader_fd < 0 ? &event : &model.by_fd.data[leader_fd]);
	if (errnum) {
		errno = errnum;
		return -1;
	}
	/* Something that a ring can be mapped from. */
	const int fd = memfd_create("event", MFD_CLOEXEC);
	ck_assert_int_ge(fd, 0);
	ck_assert_int_eq(ftruncate(fd, 1 << 30), 0);
	vec_resize(&model.by_fd, MAX(model.by_fd.len, (size_t)fd + 1));
	model.by_fd.data[fd] = event;
	return fd;
}

/* ftrace_profile_set_filter(). It knows every field but those that start with "no_". */
int perf_api_set_filter(int fd, const char *expression)
{
	struct model_event *event = &model.by_fd.data[fd];
	if (*event->filter)
		return EEXIST;
	if (strstr(expression, "no_"))
		return EINVAL;
	snprintf(event->filter, sizeof(event->filter), "%s", expression);
	return 0;
}

/* perf_event_set_output() */
int perf_api_redirect(int fd, int ring_fd, uint64_t *ret_id)
{
	const struct model_event *event = &model.by_fd.data[fd], *ring = &model.by_fd.data[ring_fd];
	if (event->cpu != ring->cpu || event->attr.use_clockid != ring->attr.use_clockid ||
	    event->attr.clockid != ring->attr.clockid)
		return EINVAL;
	vec_push(&model.redirected, *event);
	*ret_id = model.redirected.len;
	return 0;
}

const char *perf_api_root(void)
{
	return model.root;
}

static PRINTF_LIKE(2, 3) void put(const char *text, const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	AUTO_FREE char *path = xvasprintf(path_format, args);
	va_end(args);
	files_put_line(path, text);
}

static void put_cpus(uint32_t cpus, const char *folder, const char *file)
{
	AUTO_BUFFER struct buffer list = { 0 };
	for (uint32_t cpu = 0; cpu < MODEL_CPUS; cpu++)
		if (cpus >> cpu & 1)
			buffer_printf(&list, "%s%u", list.len ? "," : "", cpu);
	put(buffer_text(&list), "%s/%s", folder, file);
}

static void put_sysfs(void)
{
	AUTO_FREE char *cpu_dir = xasprintf("%s" CPU_DIR, model.root);
	put_cpus(ALL_CPUS, cpu_dir, "present");
	put_cpus(ALL_CPUS & ~model.options.offline, cpu_dir, "online");
	for (int cpu = 0; cpu < MODEL_CPUS; cpu++)
		put("0", "%s/cpu%d/%s", cpu_dir, cpu,
		    is_online(cpu) ? "topology/core_id" : "online");
	put("6", "%s/kprobe/type", model.pmu_dir);
	put("config:0", "%s/kprobe/format/retprobe", model.pmu_dir);
	for_each_pmu(pmu)
	{
		AUTO_FREE char *folder = xasprintf("%s/%s", model.pmu_dir, pmu->name);
		AUTO_FREE char *type = xasprintf("%u", pmu->type);
		put(type, "%s/type", folder);
		if (pmu->cpus)
			put_cpus(cpus_of(pmu), folder, "cpus");
		for (size_t i = 0; i < ARRAY_SIZE(pmu->files) && pmu->files[i][0]; i++)
			put(pmu->files[i][1], "%s/%s", folder, pmu->files[i][0]);
	}
}

void model_start(const struct model_options *options)
{
	model.options = *options;
	for (model.machine = model_machines; strcmp(model.machine->name, options->machine) != 0;)
		model.machine++;
	for (model.kernel = model_kernels; strcmp(model.kernel->name, options->kernel) != 0;)
		model.kernel++;
	model.root = xstrdup("/tmp/krec-model-XXXXXX");
	ck_assert_ptr_nonnull(mkdtemp(model.root));
	model.pmu_dir = xasprintf("%s/sys/bus/event_source/devices", model.root);
	AUTO_FREE char *rate = xasprintf("%d", MAX_SAMPLE_RATE);
	put(rate, "%s/proc/sys/kernel/perf_event_max_sample_rate", model.root);
	put("2", "%s/proc/sys/kernel/perf_event_paranoid", model.root);
	put_sysfs();
}

void model_stop(void)
{
	files_remove_tree(model.root);
	free(TAKE(model.root));
	free(TAKE(model.pmu_dir));
	vec_deinit(&model.by_fd);
	vec_deinit(&model.redirected);
}

void model_bring_online(uint32_t cpu)
{
	model.options.offline &= ~(1U << cpu);
	put_sysfs();
}

const char *model_pmu_dir(void)
{
	return model.pmu_dir;
}

const model_event_vec *model_events(void)
{
	return &model.redirected;
}
