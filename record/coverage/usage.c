#include "record/coverage/usage.h"

#include "libcommon/base/clock.h"
#include "libcommon/linux/lines.h"
#include "record/host/system_file.h"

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
	AUTO_BUFFER struct buffer text = { 0 };
	return system_file_read(is_thread ? SYSTEM_THREAD_STAT : SYSTEM_PROCESS_STAT, id, "",
				&text) &&
	       usage_parse_task(cursor_make(text.data, text.len), tick_ns(), ret);
}

struct machine_usage usage_read_machine(const u32_vec *cpus)
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (!system_file_read(SYSTEM_CPU_TIMES, 0, "", &text) || !text.len)
		return (struct machine_usage){ 0 };
	return usage_parse_machine(cursor_make(text.data, text.len), tick_ns(), cpus);
}

bool usage_read_cgroup(int cpu_stat_fd, struct cpu_time *ret)
{
	uint8_t text[4 * KIB];
	const ssize_t got = pread(cpu_stat_fd, text, sizeof(text), 0);
	struct cursor in = cursor_make(text, got < 0 ? 0 : (size_t)got);
	uint32_t found = 0;
	for (struct cursor line; lines_next(&in, &line);) {
		const struct span key = lines_word(&line);
		uint64_t *field = span_equals(key, "user_usec")	    ? &ret->user_ns
				  : span_equals(key, "system_usec") ? &ret->system_ns
								    : NULL;
		if (field)
			*field = lines_number(&line, 10) * NS_PER_US;
		found += field && !line.failed;
	}
	return found == 2;
}

static uint64_t to_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * 1000;
}

struct cpu_time usage_read_children(void)
{
	struct rusage usage = { 0 };
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (system_file_read(SYSTEM_CHILDREN_USAGE, 0, "", &bytes) && bytes.len == sizeof(usage))
		memcpy(&usage, bytes.data, sizeof(usage));
	return (struct cpu_time){ to_ns(usage.ru_utime), to_ns(usage.ru_stime), 0 };
}
