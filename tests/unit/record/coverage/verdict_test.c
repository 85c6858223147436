#include "record/coverage/verdict.h"
#include "tests/unit/unit.h"

#define MS(count) ((count)*NS_PER_MS)
#define TIMER .is_clock = true, .period_ns = MS(1)
#define CYCLES .period_ns = MS(1)
#define THREADS .is_on_threads = true, .first_threads = 1
#define MACHINE .is_for_machine = true
#define USER_ONLY .omits_kernel = true
#define REFUSED USER_ONLY, .kernel_is_refused = true

/* Times are in milliseconds, on two CPUs. */
struct run {
	const char *what;
	struct yardstick yardstick;
	uint64_t user, system, guest, watched, sampled, steal, idle, setid, earlier;
	uint64_t births, setid_ends, lost, throttles, switches, cycles, sampled_cycles;
	const char *warning;
};

static void assert_verdict(const struct run *run)
{
	const struct balance balance = {
		.duration_ns = MS(10000),
		.charged = { MS(run->user), MS(run->system), MS(run->guest) },
		.setid = { MS(run->setid), run->setid_ends },
		.earlier.time_ns = MS(run->earlier),
		.watched_ns = MS(run->watched),
		.counted = run->cycles,
		.machine = { .other_ns = MS(run->idle + run->steal),
			     .steal_ns = MS(run->steal),
			     .switches = run->switches,
			     .cpus = 2 },
		.tally = { MS(run->sampled), run->sampled_cycles, run->lost, run->throttles,
			   run->births },
	};
	const struct cpu_gaps gaps = verdict_make(&run->yardstick, &balance);
	AUTO_BUFFER struct buffer text = { 0 };
	cpu_gaps_put(&text, &gaps);
	ck_assert_msg(strcmp(buffer_text(&text), run->warning ?: "") == 0, "%s: '%s'", run->what,
		      buffer_text(&text));
}

TEST(ordinary_runs_raise_no_alarm)
{
	static const struct run runs[] = {
		{ "nothing ran", { TIMER, THREADS } },
		{ "a busy loop",
		  { TIMER, THREADS },
		  .user = 1000,
		  .watched = 1000,
		  .sampled = 999 },
		{ "a brief command", { TIMER, THREADS }, .user = 20, .watched = 12, .births = 20 },
		{ "few samples",
		  { .is_clock = true, .period_ns = MS(1000), THREADS },
		  .user = 2900,
		  .watched = 2900,
		  .sampled = 2000 },
		{ "just under 5%",
		  { TIMER, THREADS },
		  .user = 10000,
		  .watched = 10000,
		  .sampled = 9510,
		  .births = 900 },
		{ "steal in both accounts",
		  { TIMER, THREADS },
		  .user = 5000,
		  .watched = 5000,
		  .sampled = 3000,
		  .steal = 2000 },
		{ "steal in the events' alone",
		  { TIMER, THREADS },
		  .user = 3000,
		  .watched = 5000,
		  .sampled = 3000,
		  .steal = 2000,
		  .births = 500 },
		{ "wakings",
		  { TIMER, THREADS },
		  .system = 2400,
		  .watched = 2135,
		  .sampled = 2006,
		  .switches = 400000,
		  .births = 1 },
		{ "wakings in a tree",
		  { TIMER },
		  .system = 1544,
		  .sampled = 645,
		  .switches = 400000 },
		{ "user space by choice",
		  { TIMER, THREADS, USER_ONLY },
		  .user = 560,
		  .system = 440,
		  .watched = 1000,
		  .sampled = 470,
		  .births = 50 },
		{ "the kernel by choice",
		  { TIMER, THREADS, .omits_user = true },
		  .user = 900,
		  .system = 100,
		  .watched = 1000,
		  .sampled = 60 },
		{ "no split into modes",
		  { TIMER, THREADS, USER_ONLY },
		  .watched = 1000,
		  .sampled = 300,
		  .births = 500 },
		{ "an idle machine",
		  { TIMER, MACHINE },
		  .user = 90,
		  .system = 60,
		  .sampled = 40,
		  .idle = 19800 },
		{ "ticks that beat with the work",
		  { TIMER, MACHINE },
		  .user = 10000,
		  .sampled = 1000,
		  .idle = 19000 },
		{ "cycles whose periods wander",
		  { CYCLES, THREADS },
		  .user = 5000,
		  .watched = 5000,
		  .cycles = 1000,
		  .sampled_cycles = 800 },
		{ "a shared counter",
		  { CYCLES, THREADS },
		  .user = 5000,
		  .watched = 2500,
		  .cycles = 1000,
		  .sampled_cycles = 1000 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		assert_verdict(&runs[i]);
}

#define MISSING(percent, rest) .warning = #percent "% of the CPU time is missing (" rest ")"

TEST(each_gap_is_put_down_to_its_own_cause)
{
	static const struct run runs[] = {
		{ "many processes",
		  { TIMER, THREADS },
		  .user = 4000,
		  .watched = 3600,
		  .sampled = 1000,
		  .births = 4000,
		  MISSING(75, "short-lived processes or threads; record with --tree") },
		{ "just over 5%",
		  { TIMER, THREADS },
		  .user = 10000,
		  .watched = 10000,
		  .sampled = 9400,
		  .births = 900,
		  MISSING(6, "short-lived processes or threads; record with --tree") },
		{ "children that no one waits for",
		  { TIMER, THREADS },
		  .user = 500,
		  .watched = 2000,
		  .sampled = 500,
		  .births = 2000,
		  MISSING(75, "short-lived processes or threads; record with --tree") },
		{ "many processes, by cycles",
		  { CYCLES, THREADS },
		  .user = 4000,
		  .watched = 4000,
		  .cycles = 1000,
		  .sampled_cycles = 500,
		  .births = 4000,
		  MISSING(50, "short-lived processes or threads; record with --tree") },
		{ "a setuid program",
		  { TIMER, THREADS },
		  .user = 1000,
		  .watched = 500,
		  .sampled = 500,
		  .births = 1,
		  .setid_ends = 1,
		  MISSING(50, "setuid or setgid programs; record with --tree") },
		{ "one that runs on",
		  { CYCLES, THREADS },
		  .user = 9000,
		  .watched = 3000,
		  .setid = 6000,
		  MISSING(67, "setuid or setgid programs; record with --tree") },
		{ "a host of virtual machines",
		  { CYCLES, MACHINE, .omits_guests = true },
		  .user = 8000,
		  .system = 2000,
		  .guest = 7000,
		  .cycles = 1000,
		  .sampled_cycles = 1000,
		  MISSING(70, "virtual machines, in which the counter stops; record with -e "
			      "cpu-clock") },
		{ "workers",
		  { TIMER, THREADS },
		  .earlier = 900,
		  MISSING(100, "children that were already running; record with --tree") },
		{ "no privilege",
		  { TIMER, THREADS, REFUSED },
		  .user = 620,
		  .system = 380,
		  .watched = 1000,
		  .sampled = 600,
		  MISSING(40, "kernel time that krec may not sample; record with CAP_PERFMON or "
			      "sudo") },
		{ "a full ring",
		  { TIMER, MACHINE },
		  .user = 20000,
		  .sampled = 16000,
		  .lost = 4000,
		  MISSING(20, "lost samples; record with a lower rate") },
		{ "throttling",
		  { TIMER },
		  .user = 1000,
		  .sampled = 500,
		  .throttles = 200,
		  MISSING(50, "throttling; record with a lower rate") },
		{ "a paused guest",
		  { TIMER, THREADS },
		  .user = 5000,
		  .watched = 5000,
		  .sampled = 3000,
		  MISSING(40, "late timer interrupts or an unknown cause") },
		{ "two causes",
		  { TIMER, THREADS },
		  .user = 4000,
		  .watched = 2800,
		  .sampled = 1000,
		  .births = 2001,
		  .setid_ends = 1,
		  MISSING(75, "50% short-lived processes or threads, 25% setuid or setgid "
			      "programs; record with --tree") },
	};
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		assert_verdict(&runs[i]);
}
