#include "libcommon/base/cpu_gaps.h"

#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"

enum remedy {
	REMEDY_TREE = 1,
	REMEDY_PRIVILEGE = 2,
	REMEDY_LOWER_RATE = 4,
	REMEDY_FEWER_EVENTS = 8,
	REMEDY_TIMER = 16,
	REMEDY_NO_RUNTIMES = 32,
};

static const struct cause {
	const char *key;
	const char *words;
	const char *brief;
	enum remedy remedy;
} causes[CPU_GAP_COUNT] = {
	[GAP_EARLIER_CHILDREN] = { "earlier_children", "children that were already running",
				   "earlier children", REMEDY_TREE },
	[GAP_GUESTS] = { "guests", "virtual machines, in which the counter stops",
			 "virtual machines", REMEDY_TIMER },
	[GAP_KERNEL] = { "kernel", "kernel time that krec may not sample", "kernel time",
			 REMEDY_PRIVILEGE },
	[GAP_LOST] = { "lost", "lost samples", "lost samples", REMEDY_LOWER_RATE },
	[GAP_THROTTLED] = { "throttled", "throttling", "throttling", REMEDY_LOWER_RATE },
	[GAP_MULTIPLEXED] = { "multiplexed", "other events held the hardware counters",
			      "shared counters", REMEDY_FEWER_EVENTS },
	[GAP_QUIET_THREADS] = { "quiet_threads", "threads that each ran for less than a period",
				"quiet threads", REMEDY_TREE },
	[GAP_SETID] = { "setid", "setuid or setgid programs", "setuid programs", REMEDY_TREE },
	[GAP_SHORT_LIVED] = { "short_lived", "short-lived processes or threads",
			      "short-lived tasks", REMEDY_TREE },
	[GAP_BPF] = { "bpf", "work of BPF's, which is not sampled while Python's frames are read",
		      "BPF", REMEDY_NO_RUNTIMES },
	[GAP_UNKNOWN] = { "unknown", "late interrupts or an unknown cause", "cause unknown", 0 },
};

const char *cpu_gap_key(enum cpu_gap gap)
{
	return causes[gap].key;
}

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}

uint64_t cpu_gaps_missing_ns(const struct cpu_gaps *gaps)
{
	uint64_t sum = 0;
	for (enum cpu_gap gap = 0; gap < CPU_GAP_COUNT; gap++)
		sum = saturating_sum(sum, gaps->missing_ns[gap]);
	return sum;
}

bool cpu_gaps_has_fact(const char *key)
{
	return strcmp(key, FACT_CPU_NS) == 0 || strcmp(key, FACT_UNPRIVILEGED) == 0 ||
	       text_starts_with(key, FACT_CPU_MISSING_PREFIX);
}

/* One from the future is still missing time. */
static enum cpu_gap find_cause(const char *key)
{
	enum cpu_gap gap = 0;
	while (gap < GAP_UNKNOWN && strcmp(key, causes[gap].key) != 0)
		gap++;
	return gap;
}

void cpu_gaps_add_fact(struct cpu_gaps *gaps, const char *key, const char *value)
{
	uint64_t time_ns;
	if (strcmp(key, FACT_UNPRIVILEGED) == 0) {
		gaps->is_unprivileged = true;
		gaps->is_root = strcmp(value, "root") == 0;
	} else if (cpu_gaps_has_fact(key) && parse_u64(value, &time_ns)) {
		uint64_t *sum = strcmp(key, FACT_CPU_NS) == 0
					? &gaps->cpu_ns
					: &gaps->missing_ns[find_cause(
						  key + strlen(FACT_CPU_MISSING_PREFIX))];
		*sum = saturating_sum(*sum, time_ns);
	}
}

static double percent_of(const struct cpu_gaps *gaps, uint64_t time_ns)
{
	return 100 * (double)time_ns / (double)MAX(gaps->cpu_ns, cpu_gaps_missing_ns(gaps));
}

/* Largest first. Those that are a small part of what is missing are left out. */
static size_t rank_causes(const struct cpu_gaps *gaps, enum cpu_gap ranked[CPU_GAP_COUNT])
{
	const uint64_t least_ns = cpu_gaps_missing_ns(gaps) / 20;
	size_t count = 0;
	for (enum cpu_gap gap = 0; gap < CPU_GAP_COUNT; gap++) {
		if (gaps->missing_ns[gap] <= least_ns)
			continue;
		size_t at = count++;
		for (; at && gaps->missing_ns[ranked[at - 1]] < gaps->missing_ns[gap]; at--)
			ranked[at] = ranked[at - 1];
		ranked[at] = gap;
	}
	return count;
}

static void put_remedies(struct buffer *out, unsigned remedies, bool is_root)
{
	const char *const words[] = { [REMEDY_TREE] = "--tree",
				      [REMEDY_PRIVILEGE] = is_root ? "CAP_PERFMON on the host"
								   : "CAP_PERFMON or sudo",
				      [REMEDY_LOWER_RATE] = "a lower rate",
				      [REMEDY_FEWER_EVENTS] = "fewer events or a clock",
				      [REMEDY_TIMER] = "-e cpu-clock",
				      [REMEDY_NO_RUNTIMES] = "--runtimes none" };
	const char *joint = "; record with ";
	for (unsigned remedy = REMEDY_TREE; remedy <= REMEDY_NO_RUNTIMES; remedy *= 2) {
		if (remedies & remedy) {
			buffer_printf(out, "%s%s", joint, words[remedy]);
			joint = " and ";
		}
	}
}

void cpu_gaps_put(struct buffer *out, const struct cpu_gaps *gaps)
{
	enum cpu_gap ranked[CPU_GAP_COUNT];
	const size_t count = rank_causes(gaps, ranked);
	if (!count)
		return;
	buffer_printf(out, "%.0f%% of the CPU time is missing (",
		      percent_of(gaps, cpu_gaps_missing_ns(gaps)));
	unsigned remedies = 0;
	for (size_t i = 0; i < count; i++) {
		if (count > 1)
			buffer_printf(out, "%s%.0f%% ", i ? ", " : "",
				      percent_of(gaps, gaps->missing_ns[ranked[i]]));
		buffer_put_text(out, causes[ranked[i]].words);
		remedies |= causes[ranked[i]].remedy;
	}
	if (remedies & REMEDY_TREE && gaps->is_unprivileged)
		remedies |= REMEDY_PRIVILEGE;
	put_remedies(out, remedies, gaps->is_root);
	buffer_put_u8(out, ')');
}

void cpu_gaps_put_brief(struct buffer *out, const struct cpu_gaps *gaps)
{
	enum cpu_gap ranked[CPU_GAP_COUNT];
	if (rank_causes(gaps, ranked))
		buffer_printf(out, "%.0f%% of CPU time missing: %s",
			      percent_of(gaps, cpu_gaps_missing_ns(gaps)), causes[ranked[0]].brief);
}
