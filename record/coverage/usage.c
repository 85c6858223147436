#include "record/coverage/usage.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "libcommon/linux/lines.h"

#include <sys/resource.h>
#include <unistd.h>

static void skip_words(struct cursor *line, int count)
{
	while (count--)
		lines_word(line);
}

static struct cpu_time next_cpu_time(struct cursor *line, uint64_t tick_ns)
{
	const uint64_t user_ns = lines_number(line, 10) * tick_ns;
	return (struct cpu_time){ user_ns, lines_number(line, 10) * tick_ns, 0 };
}

bool usage_parse_task(struct cursor text, uint64_t tick_ns, struct task_usage *ret)
{
	const uint8_t *name_end = text.size ? memrchr(text.data, ')', text.size) : NULL;
	if (!name_end)
		return false;
	cursor_bytes(&text, (size_t)(name_end + 1 - text.data));
	skip_words(&text, 11); /* state to cmajflt */
	ret->own = next_cpu_time(&text, tick_ns);
	ret->children = next_cpu_time(&text, tick_ns);
	skip_words(&text, 4); /* priority to itrealvalue */
	ret->start_ticks = lines_number(&text, 10);
	if (text.failed)
		return false;
	skip_words(&text, 20); /* vsize to delayacct_blkio_ticks */
	ret->own.guest_ns = lines_number(&text, 10) * tick_ns;
	ret->children.guest_ns = lines_number(&text, 10) * tick_ns;
	return true;
}

struct machine_usage usage_parse_machine(struct cursor text, uint64_t tick_ns, const u32_vec *cpus)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IOWAIT,
		IRQ,
		SOFTIRQ,
		STEAL,
		GUEST,
		GUEST_NICE,
		FIELD_COUNT
	};
	struct machine_usage sum = { 0 };
	for (struct cursor line; lines_next(&text, &line);) {
		const struct span rest = lines_rest(&line);
		if (span_starts_with(rest, "ctxt ")) {
			lines_word(&line);
			sum.switches = lines_number(&line, 10);
		}
		if (!span_starts_with(rest, "cpu") || span_starts_with(rest, "cpu "))
			continue;
		cursor_bytes(&line, strlen("cpu"));
		const uint32_t cpu = (uint32_t)lines_number(&line, 10);
		uint64_t ns[FIELD_COUNT];
		for (size_t i = 0; i < FIELD_COUNT; i++)
			ns[i] = lines_number(&line, 10) * tick_ns;
		if (line.failed || (cpus->len && !bsearch(&cpu, cpus->data, cpus->len, sizeof(cpu),
							  vec_compare_u32)))
			continue;
		cpu_time_add(&sum.tasks, (struct cpu_time){ ns[USER] + ns[NICE], ns[SYSTEM],
							    ns[GUEST] + ns[GUEST_NICE] });
		sum.other_ns += ns[IDLE] + ns[IOWAIT] + ns[IRQ] + ns[SOFTIRQ] + ns[STEAL];
		sum.steal_ns += ns[STEAL];
		sum.cpus++;
	}
	return sum;
}

static uint64_t tick_ns(void)
{
	return NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool usage_read_task(uint32_t id, bool is_thread, struct task_usage *ret)
{
	AUTO_FREE char *path = is_thread ? xasprintf("/proc/%u/task/%u/stat", id, id)
					 : xasprintf("/proc/%u/stat", id);
	AUTO_BUFFER struct buffer text = { 0 };
	return !error_discard(file_read(path, 64 * KIB, &text)) &&
	       usage_parse_task(cursor_make(text.data, text.len), tick_ns(), ret);
}

struct machine_usage usage_read_machine(const u32_vec *cpus)
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (error_discard(file_read("/proc/stat", 64 * MIB, &text)) || !text.len)
		return (struct machine_usage){ 0 };
	return usage_parse_machine(cursor_make(text.data, text.len), tick_ns(), cpus);
}

static bool read_microseconds(const char *path, const char *key, uint64_t *ret_ns)
{
	AUTO_FREE char *value = file_read_value(path, key);
	if (!value || !parse_u64(value, ret_ns))
		return false;
	*ret_ns *= 1000;
	return true;
}

bool usage_read_cgroup(int cgroup_fd, struct cpu_time *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/cpu.stat", cgroup_fd);
	return read_microseconds(path, "user_usec", &ret->user_ns) &&
	       read_microseconds(path, "system_usec", &ret->system_ns);
}

static uint64_t to_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * 1000;
}

struct cpu_time usage_read_children(void)
{
	struct rusage usage = { 0 };
	getrusage(RUSAGE_CHILDREN, &usage);
	return (struct cpu_time){ to_ns(usage.ru_utime), to_ns(usage.ru_stime), 0 };
}
