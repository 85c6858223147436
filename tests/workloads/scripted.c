/*
 * Takes the steps on its command line in turn: scripted spin:200 touch:ready await:go ...
 * -DSPIN=name names the hot function, which tells builds apart. It also builds as a library.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "cpu_time.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#ifndef SPIN
#define SPIN spin
#endif
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noinline, noipa))
#endif
#define NO_TAIL_CALL() __asm__ volatile("" : : : "memory")

#define QUOTE(word) #word
#define NAME_OF(macro) QUOTE(macro)

/* A build ID does not cover the symbol table, so the builds must differ in something else too. */
const char hot_function[] = NAME_OF(SPIN);

static char **next_step;

static void require(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static long now_us(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * 1000000L + time.tv_nsec / 1000;
}

KEEP static void SPIN(void)
{
	for (volatile int i = 0; i < 500000; i++)
		continue;
}

KEEP void work(const char *ms)
{
	FOR_CPU_MS(number(ms))
		SPIN();
}

KEEP static void work_until(const char *path)
{
	while (access(path, F_OK))
		SPIN();
}

KEEP static void read_clock(const char *ms)
{
	FOR_CPU_MS(number(ms))
		for (int i = 0; i < 10000; i++)
			now_us(CLOCK_MONOTONIC);
}

/* Unlike ticks of a clock, which a busy machine can skip, page faults have an exact count. */
KEEP static void fault(const char *count)
{
	volatile char *page =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (long i = number(count); i > 0; i--) {
		*page = 1;
		madvise((void *)page, 1, MADV_DONTNEED);
	}
}

/* In milliseconds. It is more than the steps asked for if the machine paused under them. */
static void print_cpu_time(const char *unused)
{
	printf("%ld\n", now_us(CLOCK_PROCESS_CPUTIME_ID) / 1000);
}

static void touch(const char *path)
{
	close(open(path, O_WRONLY | O_CREAT, 0644));
}

static void await(const char *path)
{
	while (access(path, F_OK))
		usleep(5000);
}

/* $PPID is this process. */
static void shell(const char *command)
{
	require(!system(command), command);
}

KEEP static void *later_thread(void *ms)
{
	work(ms);
	NO_TAIL_CALL();
	return NULL;
}

static void work_in_thread(const char *ms)
{
	pthread_t thread;
	require(!pthread_create(&thread, NULL, later_thread, (void *)ms), "thread");
	pthread_join(thread, NULL);
}

KEEP static void *sibling(void *path)
{
	work_until(path);
	NO_TAIL_CALL();
	return NULL;
}

static void start_sibling(const char *path)
{
	pthread_t thread;
	require(!pthread_create(&thread, NULL, sibling, (void *)path), "thread");
}

KEEP static void *parked(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void park_threads(const char *count)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_t thread;
	for (long i = number(count); i > 0; i--)
		require(!pthread_create(&thread, &attributes, parked, NULL), "thread");
}

static void *take_steps(void *unused);

/* The leader exits, and another thread takes the remaining steps. */
static void leave(const char *unused)
{
	pthread_t thread;
	require(!pthread_create(&thread, NULL, take_steps, (void *)unused), "thread");
	pthread_exit(NULL);
}

/* Prints where the library's code was. */
static void work_in_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	require(library != NULL, path);
	void (*run)(const char *) = (void (*)(const char *))dlsym(library, "work");
	printf("%p\n", (void *)run);
	run("100");
	dlclose(library);
}

/* As loaders that put text on huge pages do. */
static void move_text(const char *unused)
{
	extern char etext[] __attribute__((weak));
	const uintptr_t page = (uintptr_t)getpagesize();
	char *start = (char *)((uintptr_t)SPIN & -page);
	const size_t size = (size_t)(etext - start + page - 1) & -page;
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, start, size);
	require(!mprotect(copy, size, PROT_READ | PROT_EXEC) &&
			mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start,
		unused);
}

/* Returns the time off the CPU, in microseconds. */
static inline __attribute__((always_inline)) long nap(long us)
{
	const long cpu = now_us(CLOCK_THREAD_CPUTIME_ID), wall = now_us(CLOCK_MONOTONIC);
	usleep((useconds_t)us);
	return now_us(CLOCK_MONOTONIC) - wall - (now_us(CLOCK_THREAD_CPUTIME_ID) - cpu);
}

KEEP static long long_nap(long us)
{
	return nap(3 * us);
}

KEEP static long short_nap(long us)
{
	return nap(us);
}

/* ROUNDS,MICROSECONDS. Prints the time spent in each kind of nap. */
KEEP static void take_naps(const char *argument)
{
	prctl(PR_SET_TIMERSLACK, 1);
	const long us = number(strchr(argument, ',') + 1);
	long in_long = 0, in_short = 0;
	for (long i = number(argument); i > 0; i--) {
		in_long += long_nap(us);
		in_short += short_nap(us);
	}
	printf("%ld %ld\n", in_long, in_short);
}

/* Generated code: slot N is at 0x10000000 + N * 0x100, and counts its argument down. */
#ifdef __x86_64__
static const uint8_t countdown[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				     0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#else
static const uint32_t countdown[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
				      0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#endif

static char *slot(const char *index)
{
	static char *area;
	if (!area) {
		area = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
		require(area != MAP_FAILED, "mmap");
		for (int at = 0; at < 4096; at += 0x100)
			memcpy(area + at, countdown, sizeof(countdown));
		__builtin___clear_cache(area, area + 4096);
	}
	return area + 0x100 * number(index);
}

/* As JITs that keep no memory both writable and executable: the code is written after it is mapped.
 */
static void map_slots_from_memfd(const char *unused)
{
	const int fd = memfd_create("code", 0);
	require(!ftruncate(fd, 4096) && mmap(slot("0"), 4096, PROT_READ | PROT_EXEC,
					     MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED,
		unused);
	usleep(30000);
	require(write(fd, countdown, sizeof(countdown)) > 0, "write");
}

KEEP static void run_slot(const char *index)
{
	FOR_CPU_MS(60L)
		((void (*)(long))slot(index))(1000000);
}

static void dump_words(const uint64_t *words, size_t count, const char *name)
{
	static int fd = -1;
	if (fd < 0) {
		char path[32];
		snprintf(path, sizeof(path), "jit-%d.dump", getpid());
		fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
		const uint32_t header[10] = { 0x4a695444, 1, 40, 0, 0, (uint32_t)getpid() };
		require(write(fd, header, 40) == 40 && mmap(NULL, 4096, PROT_READ | PROT_EXEC,
							    MAP_PRIVATE, fd, 0) != MAP_FAILED,
			path);
	}
	require(write(fd, words, 8 * count) > 0, "write");
	if (name)
		require(write(fd, name, strlen(name) + 1) > 0 &&
				write(fd, countdown, sizeof(countdown)) > 0,
			"write");
}

/* SLOT,NAME */
static void dump_load(const char *argument)
{
	const char *name = strchr(argument, ',') + 1;
	const uint64_t addr = (uintptr_t)slot(argument), time = 1000 * now_us(CLOCK_MONOTONIC);
	const uint64_t size = 56 + strlen(name) + 1 + sizeof(countdown);
	dump_words((uint64_t[]){ size << 32, time, 0, addr, addr, sizeof(countdown), 0 }, 7, name);
}

/* FROM,TO */
static void dump_move(const char *argument)
{
	const uint64_t from = (uintptr_t)slot(argument),
		       to = (uintptr_t)slot(strchr(argument, ',') + 1);
	const uint64_t time = 1000 * now_us(CLOCK_MONOTONIC);
	dump_words((uint64_t[]){ 64ULL << 32 | 1, time, 0, to, from, to, sizeof(countdown), 0 }, 8,
		   NULL);
}

static const struct {
	const char *prefix;
	void (*take)(const char *argument);
} steps[] = {
	{ "spin:", work },
	{ "spin-until:", work_until },
	{ "clock:", read_clock },
	{ "touch:", touch },
	{ "await:", await },
	{ "sh:", shell },
	{ "thread:", work_in_thread },
	{ "sibling:", start_sibling },
	{ "park:", park_threads },
	{ "leave", leave },
	{ "library:", work_in_library },
	{ "move-text", move_text },
	{ "naps:", take_naps },
	{ "jit:", run_slot },
	{ "load:", dump_load },
	{ "move:", dump_move },
	{ "fault:", fault },
	{ "used", print_cpu_time },
	{ "memfd", map_slots_from_memfd },
};

KEEP static void *take_steps(void *unused)
{
	for (const char *step; (step = *next_step++);) {
		size_t i = 0;
		while (strncmp(step, steps[i].prefix, strlen(steps[i].prefix)) != 0)
			require(++i < sizeof(steps) / sizeof(*steps), step);
		steps[i].take(step + strlen(steps[i].prefix));
	}
	exit(0);
	return unused;
}

int main(int argc, char **argv)
{
	next_step = argv + (argc > 0);
	take_steps(NULL);
	NO_TAIL_CALL();
	return 1;
}
