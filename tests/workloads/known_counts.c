/*
 * Does things a known number of times. By its first argument:
 * - writes: 1,000 of 1 byte from tiny(), 300 of 512 and 20 of 4,096 from bulk(), and 7 that fail.
 * - faults [FIFO]: first touches of 64 pages of `table`, 32 of `zeros`, 100 of the file mapped.bin
 *   and 50 of anonymous memory. With a FIFO, once that opens.
 * - allocs: take() gives 100 x 24 bytes to small(), and 10 x 5,000 to large().
 * - reads: 50 that return at once from quick(), and 3 that wait 50 ms from slow().
 * - rusage: 4 threads touch 500 pages each; prints the process's page faults.
 * - descend: calls descend(99), which goes down to 0 and returns its argument.
 * - disk DEVICE: direct reads, 40 of 4 KB and 10 of 64 KB.
 * - ipc: spins in busy().
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define NO_TAIL_CALL __asm__ volatile("")
#define PAGE 4096

static char buffer[1 << 16] __attribute__((aligned(PAGE)));
char table[64 * PAGE] __attribute__((aligned(PAGE))) = { 1 };
char zeros[32 * PAGE] __attribute__((aligned(PAGE)));
volatile long sink;

KEEP void tiny(int fd)
{
	for (int i = 0; i < 1000; i++)
		sink += write(fd, buffer, 1);
}

KEEP void bulk(int fd)
{
	for (int i = 0; i < 320; i++)
		sink += write(fd, buffer, i < 300 ? 512 : 4096);
}

KEEP void touch(volatile char *start, int pages)
{
	for (int i = 0; i < pages; i++)
		start[i * PAGE] = 2;
}

static char *map(int fd, int pages)
{
	return mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE,
		    fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_PRIVATE, fd, 0);
}

KEEP void *take(size_t size)
{
	void *memory = malloc(size);
	NO_TAIL_CALL;
	return memory;
}

KEEP void small(void)
{
	for (int i = 0; i < 100; i++)
		free(take(24));
}

KEEP void large(void)
{
	for (int i = 0; i < 10; i++)
		free(take(5000));
}

KEEP void quick(int fd)
{
	for (int i = 0; i < 50; i++)
		sink += read(fd, buffer, 100);
}

KEEP void slow(int fd)
{
	for (int i = 0; i < 3; i++) {
		timerfd_settime(fd, 0, &(struct itimerspec){ .it_value.tv_nsec = 50000000 }, NULL);
		sink += read(fd, buffer, 8);
	}
}

static void *touch_pages(void *unused)
{
	touch(map(-1, 500), 500);
	return unused;
}

static void print_faults(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, touch_pages, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", usage.ru_minflt + usage.ru_majflt);
}

// NOLINTNEXTLINE(misc-no-recursion)
KEEP long descend(long depth)
{
	sink = depth ? descend(depth - 1) : 0;
	return depth;
}

KEEP void busy(void)
{
	for (long i = 0; i < 30000000; i++)
		sink += i;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (!strcmp(mode, "writes")) {
		const int fd = open("/dev/null", O_WRONLY);
		tiny(fd);
		bulk(fd);
		for (int i = 0; i < 7; i++)
			sink += write(99, buffer, 3);
	} else if (!strcmp(mode, "faults")) {
		const int fd = open("mapped.bin", O_RDWR | O_CREAT, 0600);
		sink += ftruncate(fd, 100 * PAGE);
		char *file = map(fd, 100), *anonymous = map(-1, 50);
		if (argc == 3)
			close(open(argv[2], O_RDONLY));
		touch(table, 64);
		touch(zeros, 32);
		touch(file, 100);
		touch(anonymous, 50);
	} else if (!strcmp(mode, "allocs")) {
		small();
		large();
	} else if (!strcmp(mode, "reads")) {
		quick(open("/dev/zero", O_RDONLY));
		slow(timerfd_create(CLOCK_MONOTONIC, 0));
	} else if (!strcmp(mode, "rusage")) {
		print_faults();
	} else if (!strcmp(mode, "disk") && argc == 3) {
		const int fd = open(argv[2], O_RDONLY | O_DIRECT);
		for (int i = 0; i < 50; i++)
			if (pread(fd, buffer, i < 40 ? 4096 : 65536, i * 65536) < 0)
				return 1;
	} else if (!strcmp(mode, "descend")) {
		descend(99);
	} else if (!strcmp(mode, "ipc")) {
		busy();
	} else {
		return 2;
	}
	return 0;
}
