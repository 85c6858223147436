/*
 * Threads that wait in known ways, and say by their own clocks how long they did.
 *
 *   queue ROUNDS         four readers line up for shelf_lock, which a keeper holds asleep
 *   crowd MS             two spinners and a napper share a CPU; each prints its own account
 *   rally ROUNDS [WORK [NAPS]]   two threads wake each other, with so many naps of 0.3 s between
 *   dorm THREADS MS ROUNDS       they all sleep
 *   relay MS             a reader waits for a courier, who waits for a thread that computes
 *   phases MS            one thread computes that long, and then two do
 *   stall MS             of many requests to a server, one takes that long
 *   tangle MS            a thread waits for a lock that is never given up, until the exit
 *   chores MS            a lock is held through 32 functions that each compute that long
 *   turns US MS          naps of that length in one function for so long, and then in another
 *   account              holds the kernel's acct_on_mutex until someone opens the FIFO ./gate
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "cpu_time.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("")

enum {
	READERS = 4
};

static long numbers[3];

static long now_ns(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static pthread_t start(void *(*run)(void *), long argument)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	pthread_t thread;
	if (pthread_create(&thread, &attributes, run, (void *)argument))
		exit(1);
	return thread;
}

static void name_me(const char *name)
{
	pthread_setname_np(pthread_self(), name);
}

/* Keeps to the CPU of that rank among those allowed, or to the last. */
static void pin(int rank)
{
	cpu_set_t allowed, one;
	sched_getaffinity(getpid(), sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && rank >= 0; cpu++) {
		if (CPU_ISSET(cpu, &allowed)) {
			CPU_ZERO(&one);
			CPU_SET(cpu, &one);
			rank--;
		}
	}
	sched_setaffinity(0, sizeof(one), &one);
}

static inline __attribute__((always_inline)) void compute_ms(long ms)
{
	FOR_CPU_MS(ms)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

pthread_mutex_t shelf_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t round_starts;
static long queued_ns[READERS];
static int arrivals;

STEP void take_from_shelf(void)
{
	pthread_mutex_lock(&shelf_lock);
	pthread_mutex_unlock(&shelf_lock);
	NO_TAIL_CALL;
}

static void *reader(void *index)
{
	name_me("reader");
	for (long round = 0; round < numbers[0]; round++) {
		pthread_barrier_wait(&round_starts);
		const long before = now_ns();
		__atomic_fetch_add(&arrivals, 1, __ATOMIC_RELAXED);
		take_from_shelf();
		queued_ns[(long)index] += now_ns() - before;
		pthread_barrier_wait(&round_starts);
	}
	return NULL;
}

STEP void doze_with_lock(void)
{
	usleep(30000);
	NO_TAIL_CALL;
}

STEP void restock(void)
{
	pthread_mutex_lock(&shelf_lock);
	pthread_barrier_wait(&round_starts);
	doze_with_lock();
	/* On a busy machine, a reader can be too late to have had to wait. */
	if (__atomic_load_n(&arrivals, __ATOMIC_RELAXED) < READERS) {
		while (__atomic_load_n(&arrivals, __ATOMIC_RELAXED) < READERS)
			usleep(1000);
		usleep(5000);
	}
	arrivals = 0;
	pthread_mutex_unlock(&shelf_lock);
	pthread_barrier_wait(&round_starts);
	NO_TAIL_CALL;
}

STEP void sleep_idly(long ms)
{
	usleep(ms * 1000);
	NO_TAIL_CALL;
}

static void *idler(void *unused)
{
	name_me("idler");
	sleep_idly(numbers[0] * 30);
	return unused;
}

static void queue(void)
{
	pthread_t threads[4 * READERS];
	pthread_barrier_init(&round_starts, NULL, READERS + 1);
	for (long i = 0; i < 4 * READERS; i++)
		threads[i] = start(i < READERS ? reader : idler, i);
	name_me("keeper");
	for (long round = 0; round < numbers[0]; round++)
		restock();
	long sum = 0;
	for (long i = 0; i < 4 * READERS; i++) {
		pthread_join(threads[i], NULL);
		sum += i < READERS ? queued_ns[i] : 0;
	}
	printf("%ld\n", sum);
}

static long crowd_ends_ns, crowd_last_ran_ns, crowd_absent_ns;

/* Spins until the caller has had the CPU that long, and adds up the gaps in which none of them had.
 */
static void hold_cpu(long ms)
{
	for (long left_ns = 1000000 * ms, own_ns = 0; left_ns > 0;) {
		long last_ns = __atomic_load_n(&crowd_last_ran_ns, __ATOMIC_SEQ_CST);
		const long time_ns = now_ns();
		if (!__sync_bool_compare_and_swap(&crowd_last_ran_ns, last_ns, time_ns))
			continue;
		if (time_ns - last_ns > 200000)
			__atomic_fetch_add(&crowd_absent_ns, time_ns - last_ns, __ATOMIC_RELAXED);
		else if (last_ns == own_ns)
			left_ns -= time_ns - last_ns;
		own_ns = time_ns;
	}
}

STEP void nap_briefly(void)
{
	usleep(200);
	NO_TAIL_CALL;
}

/*
 * Prints its name and TID, its life, the time in run queues, how long it asked to sleep, and for
 * how long the CPU ran something else or, in a virtual machine, nothing.
 */
static void *crowder(void *born_ns)
{
	static int count;
	const int is_napper = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) == 0;
	name_me(is_napper ? "napper" : "spinner");
	long naps = 0, ran_ns = 0, queued = 0;
	for (; now_ns() < crowd_ends_ns; naps += is_napper) {
		hold_cpu(is_napper ? 3 : 1);
		if (is_napper)
			nap_briefly();
	}
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	if (!file || fscanf(file, "%ld %ld", &ran_ns, &queued) != 2)
		exit(1);
	fclose(file);
	printf("%s %d %ld %ld %ld %ld\n", is_napper ? "napper" : "spinner", gettid(),
	       now_ns() - (long)born_ns, queued, naps * 200000, crowd_absent_ns);
	return NULL;
}

static void crowd(void)
{
	pin(0);
	crowd_last_ran_ns = now_ns();
	crowd_ends_ns = crowd_last_ran_ns + numbers[0] * 1000000;
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		threads[i] = start(crowder, now_ns());
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

static int pipes[2][2];

static void pass(int to)
{
	if (write(pipes[to][1], "", 1) != 1)
		exit(1);
}

STEP void await_ball(int from)
{
	char ball;
	if (read(pipes[from][0], &ball, 1) != 1)
		exit(1);
	for (volatile long i = 0; i < numbers[1]; i++)
		continue;
}

static void *returner(void *unused)
{
	name_me("returner");
	for (long round = 0; round < numbers[0]; round++) {
		await_ball(0);
		pass(1);
	}
	return unused;
}

STEP void rare_nap(void)
{
	usleep(300000);
	NO_TAIL_CALL;
}

/* Prints the time in all, and that in the naps. */
static void rally(void)
{
	const long before = now_ns(), between = numbers[0] / (numbers[2] + 1);
	long napped_ns = 0;
	pthread_t thread = start(returner, 0);
	for (long round = 1; round <= numbers[0]; round++) {
		pass(0);
		await_ball(1);
		if (round % between == 0 && round / between <= numbers[2]) {
			napped_ns -= now_ns();
			rare_nap();
			napped_ns += now_ns();
		}
	}
	pthread_join(thread, NULL);
	printf("%ld %ld\n", now_ns() - before, napped_ns);
}

static void *sleeper(void *unused)
{
	for (long round = 0; round < numbers[2]; round++)
		sleep_idly(numbers[1]);
	return unused;
}

static void dorm(void)
{
	pthread_t *threads = calloc(numbers[0], sizeof(*threads));
	for (long i = 0; i < numbers[0]; i++)
		threads[i] = start(sleeper, 0);
	for (long i = 0; i < numbers[0]; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

sem_t parcel_ready;

STEP void pack_parcel(void)
{
	compute_ms(numbers[0]);
}

static void *packer(void *unused)
{
	name_me("packer");
	pack_parcel();
	sem_post(&parcel_ready);
	return unused;
}

STEP void await_parcel(void)
{
	sem_wait(&parcel_ready);
	NO_TAIL_CALL;
}

static void *courier(void *unused)
{
	name_me("courier");
	await_parcel();
	pass(0);
	return unused;
}

static void relay(void)
{
	sem_init(&parcel_ready, 0, 0);
	const pthread_t threads[] = { start(courier, 0), start(packer, 0) };
	await_ball(0);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

STEP void serial_phase(void)
{
	compute_ms(numbers[0]);
}

STEP void *parallel_phase(void *rank)
{
	pin((int)(long)rank);
	compute_ms(numbers[0]);
	return NULL;
}

static void phases(void)
{
	serial_phase();
	const pthread_t threads[] = { start(parallel_phase, 0), start(parallel_phase, 1) };
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static void *server(void *unused)
{
	name_me("server");
	for (int request = 0; request < 20; request++) {
		await_ball(0);
		usleep(request == 0 ? 1000 * numbers[0] : 0);
		pass(1);
	}
	return unused;
}

STEP void call_server(void)
{
	pass(0);
	await_ball(1);
	NO_TAIL_CALL;
}

static void stall(void)
{
	const pthread_t thread = start(server, 0);
	for (int request = 0; request < 20; request++) {
		call_server();
		usleep(20000);
	}
	pthread_join(thread, NULL);
}

STEP void *take_knot(void *unused)
{
	name_me("victim");
	pthread_mutex_lock(&shelf_lock);
	NO_TAIL_CALL;
	return unused;
}

static void tangle(void)
{
	pthread_mutex_lock(&shelf_lock);
	start(take_knot, 0);
	usleep(1000 * numbers[0]);
}

#define TIMES_4(do_it, n) do_it(n##0) do_it(n##1) do_it(n##2) do_it(n##3)
#define TIMES_16(do_it, n) \
	TIMES_4(do_it, n##0) TIMES_4(do_it, n##1) TIMES_4(do_it, n##2) TIMES_4(do_it, n##3)
#define DEFINE_CHORE(n)                        \
	STEP void chore_##n(void)              \
	{                                      \
		compute_ms(numbers[0]);        \
		__asm__ volatile("" ::"r"(n)); \
	}
#define CALL_CHORE(n) chore_##n();
TIMES_16(DEFINE_CHORE, 1)
TIMES_16(DEFINE_CHORE, 2)

static void chores(void)
{
	pthread_mutex_lock(&shelf_lock);
	const pthread_t thread = start(take_knot, 0);
	TIMES_16(CALL_CHORE, 1)
	TIMES_16(CALL_CHORE, 2)
	pthread_mutex_unlock(&shelf_lock);
	pthread_join(thread, NULL);
}

STEP void first_turn(void)
{
	usleep(numbers[0]);
	__asm__ volatile("" ::"r"(1));
}

STEP void second_turn(void)
{
	usleep(numbers[0]);
	__asm__ volatile("" ::"r"(2));
}

static void turns(void)
{
	long counts[2] = { 0 };
	for (int turn = 0; turn < 2; turn++)
		for (long end = now_ns() + numbers[1] * 1000000; now_ns() < end; counts[turn]++)
			(turn ? second_turn : first_turn)();
	printf("%ld %ld\n", counts[0], counts[1]);
}

/* The kernel opens the file under its lock, and then refuses it for not being a regular one. */
static void account(void)
{
	if (acct("gate") == 0)
		exit(1);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "queue", queue }, { "crowd", crowd },	 { "rally", rally },
		      { "dorm", dorm },	  { "relay", relay },	 { "phases", phases },
		      { "stall", stall }, { "tangle", tangle },	 { "chores", chores },
		      { "turns", turns }, { "account", account } };
	for (int i = 2; i < argc && i < 5; i++)
		numbers[i - 2] = atol(argv[i]);
	if (pipe(pipes[0]) || pipe(pipes[1]))
		return 1;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}
