/*
 * Plays real records to krec's pipeline as if they came from many CPUs.
 *
 *   replay-rings capture TAPE HZ COMMAND...
 *       keeps the records that -g would get
 *   replay-rings play TAPE CPUS THREADS OUTPUT [--kallsyms]
 *       records them, with THREADS beside the main one. --kallsyms names the kernel's functions,
 *       which can differ from one run to the next
 *
 * Each CPU plays its own part of the tape at 999 Hz, in its own copies of the processes, so no
 * sample is played twice. The first third is a warm-up. Of the rest, `play` prints the samples,
 * those whose walk was made ahead, and nanoseconds of CPU time: those of work that only the main
 * thread can do, and those of work that all threads share. Filling and draining the rings are not
 * counted.
 */
#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "record/host/perf_api.h"
#include "record/sandbox/requests.h"
#include "tests/unit/record/rig.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PERIOD_NS (NS_PER_S / 999)
#define FLUSH_TICKS 500

enum {
	BATCH_SAMPLES = 4096,
	/* Above every real PID. */
	COPY_SHIFT = 22,
	MAX_CPUS = 1000,
	/* In 8-byte words, from a sample's start or back from another record's end. */
	SAMPLE_ID = 1,
	SAMPLE_TASK = 3,
	SAMPLE_TIME = 4,
	TRAILER_TASK = 3,
	TRAILER_TIME = 2,
};

typedef VEC(const struct perf_event_header *) record_vec;

static void require(bool holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static void configure(struct rig *rig, const char *output)
{
	static char *argv[] = { "krec", "-g", "-o", NULL, "true", NULL };
	argv[3] = (char *)output;
	*rig = (struct rig){ .events = "cpu-clock",
			     .ring_size = 512 * KIB,
			     .stack_size = MAX_STACK_SIZE,
			     .target.cpu_wide = true };
	rig_require(settings_parse(&rig->settings, ARRAY_SIZE(argv) - 1, argv)
			    ?: features_find(&rig->features));
}

static uint64_t stream_index(const struct stream_table *table, enum stream_role role)
{
	return (uint64_t)(stream_table_first(table, role) - table->streams.data);
}

static uint64_t open_event(struct perf_event_attr attr, pid_t pid, const struct ring *ring)
{
	attr.inherit = attr.enable_on_exec = 1;
	uint64_t id = 0;
	const int fd = perf_api_open(&attr, pid, (int)ring->cpu, 0);
	require(fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) &&
			!ioctl(fd, PERF_EVENT_IOC_ID, &id),
		"perf_event_open");
	return id;
}

static void open_rings(struct stream_table *table, uint64_t rate_hz, pid_t pid, ring_vec *rings)
{
	const uint64_t index = stream_index(table, STREAM_SAMPLES);
	struct perf_event_attr attr = table->streams.data[index].attr;
	attr.sample_freq = MIN(rate_hz, table->features->max_rate_hz);
	AUTO_VEC u32_vec cpus = { 0 };
	machine_list_cpus("online", &cpus);
	vec_for_each(cpu, &cpus) {
		struct ring ring;
		require(!ring_open(&ring, *cpu, 32 * MIB, MIB) && !ring_map(&ring), "ring");
		open_event(stream_table_first(table, STREAM_SIDEBAND)->attr, pid, &ring);
		hashmap_put(&table->stream_by_id, open_event(attr, pid, &ring), (uint32_t)index);
		vec_push(rings, ring);
	}
}

static void write_batch(struct queue *queue, FILE *tape)
{
	const struct queue_batch batch = queue_take(queue);
	for (size_t i = 0; i < batch.count; i++) {
		const struct queue_entry *entry = batch.items[i].record;
		const uint32_t type = entry->record.type;
		if (entry->kind == ENTRY_SAMPLE ||
		    (entry->kind == ENTRY_NOTICE &&
		     (type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
		      type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)))
			require(fwrite(&entry->record, entry->record.size, 1, tape), "write");
	}
}

static int capture(const char *path, uint64_t rate_hz, char **command)
{
	int go[2], status = 0;
	require(!pipe2(go, O_CLOEXEC), "pipe");
	const pid_t pid = fork();
	if (!pid) {
		close(go[1]);
		if (read(go[0], &status, 1) == 1)
			execvp(command[0], command);
		_exit(127);
	}
	static struct rig rig;
	configure(&rig, path);
	rig_start_broker(&rig);
	AUTO_VEC ring_vec rings = { 0 };
	open_rings(&rig.sampler.table, rate_hz, pid, &rings);
	struct queue *queue = queue_create(8 * QUEUE_BUDGET);
	struct drain *drain;
	rig_require(drain_create(
		&(struct drain_options){ rings.data, rings.len, &rig.sampler.table, queue },
		&drain));
	FILE *tape = fopen(path, "we");
	require(tape && write(go[1], "", 1) == 1, path);
	while (!waitpid(pid, &status, WNOHANG)) {
		usleep(20000);
		drain_now(drain);
		write_batch(queue, tape);
	}
	drain_finish(drain);
	write_batch(queue, tape);
	require(!fclose(tape), path);
	return status != 0;
}

struct player {
	struct rig rig;
	record_vec samples;
	record_vec changes;
	u32_vec changes_before; /* by sample */
	u32_vec changes_played; /* by CPU */
	uint64_t main_cpu_ns;
};

static void load_tape(struct player *player, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const size_t size = (size_t)lseek(fd, 0, SEEK_END);
	const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	require(bytes != MAP_FAILED, path);
	for (size_t at = 0; at < size;) {
		const struct perf_event_header *record = (const void *)(bytes + at);
		at += record->size;
		if (record->type != PERF_RECORD_SAMPLE) {
			vec_push(&player->changes, record);
			continue;
		}
		vec_push(&player->samples, record);
		vec_push(&player->changes_before, (uint32_t)player->changes.len);
	}
}

/* Writes the record as the CPU's copy of its process would have, at that time. */
static void produce(struct player *player, const struct perf_event_header *record, uint32_t cpu,
		    uint64_t time_ns)
{
	static uint64_t words[(UINT16_MAX + 1) / 8];
	struct rig *rig = &player->rig;
	const uint64_t copy = hashmap_pair(cpu + 1, cpu + 1) << COPY_SHIFT;
	const size_t count = record->size / 8;
	memcpy(words, record, record->size);
	if (record->type == PERF_RECORD_SAMPLE) {
		words[SAMPLE_ID] = stream_index(&rig->sampler.table, STREAM_SAMPLES);
		words[SAMPLE_TASK] += copy;
		words[SAMPLE_TIME] = time_ns;
		while (!rig_produce(&rig->sampler.sample_rings.data[cpu], words, record->size))
			drain_now(rig->drain);
		return;
	}
	words[1] += copy;
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
		words[2] += copy;
	words[count - TRAILER_TASK] += copy;
	words[count - TRAILER_TIME] = time_ns;
	require(rig_produce(&rig->sampler.sideband_rings.data[cpu], words, record->size),
		"too many mappings for a ring");
}

static uint64_t time_of(size_t tick)
{
	return RIG_START_NS + (1 + tick) * PERIOD_NS;
}

static void play_tick(struct player *player, size_t tick)
{
	const uint32_t cpus = player->rig.cpu_count;
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		const size_t index = cpu * (player->samples.len / cpus) + tick;
		/* The CPUs' timers are out of step. */
		const uint64_t time_ns = time_of(tick) + cpu * UINT64_C(618033) % PERIOD_NS;
		for (uint32_t *next = &player->changes_played.data[cpu];
		     *next < player->changes_before.data[index]; ++*next)
			produce(player, player->changes.data[*next], cpu, time_ns - 1);
		produce(player, player->samples.data[index], cpu, time_ns);
	}
}

/* As worker_step(). */
static void step(struct player *player, uint64_t now_ns, bool flushes)
{
	struct rig *rig = &player->rig;
	drain_now(rig->drain);
	const uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	request_step(&(struct run_status){ 0 }, rig->lane);
	drain_neglected(rig->drain);
	struct queue_batch batch = queue_take(rig->queue);
	batch.complete_ns = now_ns;
	recorder_process(&rig->recorder, &batch);
	if (flushes) {
		recorder_tidy(&rig->recorder, now_ns);
		destination_flush(&rig->destination);
	}
	player->main_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

struct totals {
	uint64_t samples;
	uint64_t early;
	uint64_t serial_ns;
	uint64_t shared_ns;
};

/* Returns the totals since the start. */
static struct totals play_ticks(struct player *player, size_t first, size_t end)
{
	const struct recorder *recorder = &player->rig.recorder;
	const size_t ticks_per_batch = BATCH_SAMPLES / player->rig.cpu_count;
	for (size_t tick = first, flushed = first; tick < end;) {
		for (size_t i = 0; i < ticks_per_batch && tick < end; i++)
			play_tick(player, tick++);
		const bool flushes = tick == end || tick - flushed >= FLUSH_TICKS;
		flushed = flushes ? tick : flushed;
		step(player, time_of(tick), flushes);
	}
	const struct crew_usage usage = recorder->lookahead ? lookahead_usage(recorder->lookahead)
							    : (struct crew_usage){ 0 };
	return (struct totals){ player->rig.destination.samples, recorder->observer.early_count,
				player->main_cpu_ns - usage.owner_ns,
				usage.owner_ns + usage.others_ns };
}

static int play(const char *path, uint32_t cpus, size_t threads, const char *output,
		bool names_kernel)
{
	static struct player player;
	struct rig *rig = &player.rig;
	alloc_prefer_huge_pages();
	load_tape(&player, path);
	vec_resize(&player.changes_played, cpus);
	configure(rig, output);
	rig->cpu_count = cpus;
	rig->unwind_threads = threads;
	rig_start(rig);
	if (names_kernel)
		kernel_load(&rig->recorder.kernel);
	const size_t ticks = player.samples.len / cpus;
	const struct totals warm = play_ticks(&player, 0, ticks / 3);
	const struct totals all = play_ticks(&player, ticks / 3, ticks);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", all.samples - warm.samples,
	       all.early - warm.early, all.serial_ns - warm.serial_ns,
	       all.shared_ns - warm.shared_ns);
	free(rig_stop(rig, time_of(ticks + 1)).path);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc >= 5 && strcmp(argv[1], "capture") == 0)
		return capture(argv[2], strtoull(argv[3], NULL, 10), argv + 4);
	const bool names_kernel = argc == 7 && strcmp(argv[6], "--kallsyms") == 0;
	const unsigned long cpus = argc == 6 + names_kernel ? strtoul(argv[3], NULL, 10) : 0;
	if (cpus && cpus <= MAX_CPUS && strcmp(argv[1], "play") == 0)
		return play(argv[2], (uint32_t)cpus, strtoul(argv[4], NULL, 10), argv[5],
			    names_kernel);
	fputs("usage: replay-rings capture TAPE HZ COMMAND...\n"
	      "       replay-rings play TAPE CPUS THREADS OUTPUT [--kallsyms]\n",
	      stderr);
	return 2;
}
