/*
 * Touches a known number of new pages in memory that mremap has moved or grown. Each case has a
 * function of its own, in which nothing else faults. With an argument, it makes the file `ready`
 * once the memory is mapped, and waits for the file `go`.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

#define TOUCHER(name)                                    \
	KEEP void name(volatile char *start, long pages) \
	{                                                \
		for (long i = 0; i < pages; i++)         \
			start[i * page] = 1;             \
	}

static long page;

TOUCHER(touch_moved)
TOUCHER(touch_grown)
TOUCHER(touch_file)
TOUCHER(touch_kept)
TOUCHER(touch_child)
TOUCHER(touch_threads)

static char *checked(void *start)
{
	if (start == MAP_FAILED)
		abort();
	return start;
}

static char *map_anonymous(void *at, long pages)
{
	char *start = checked(mmap(at, pages * page, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0));
	madvise(start, pages * page, MADV_NOHUGEPAGE);
	return start;
}

static char *map_file(const char *path, long pages)
{
	const int fd = open(path, O_RDWR | O_CREAT, 0600);
	if (ftruncate(fd, 300 * page))
		abort();
	char *start = checked(mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0));
	close(fd);
	return start;
}

static char *move(char *from, long pages, char *to, long new_pages)
{
	/* The kernel rounds sizes up. */
	return checked(mremap(from, pages * page - 1, new_pages * page - 1,
			      MREMAP_MAYMOVE | MREMAP_FIXED, to));
}

/* What one thread leaves, another soon maps. */
static void *churn(void *unused)
{
	for (int i = 0; i < 100; i++) {
		char *start = move(map_anonymous(NULL, 1), 1, map_file("old.bin", 3), 3);
		touch_threads(start, 3);
		munmap(start, 3 * page);
	}
	return unused;
}

int main(int argc, char **argv)
{
	(void)argv;
	page = getpagesize();
	char *block = map_anonymous(NULL, 100), *file = map_file("moved.bin", 10);
	if (argc > 1) {
		close(creat("ready", 0600));
		while (access("go", F_OK))
			usleep(1000);
	}
	touch_moved(move(block, 100, map_file("old.bin", 250), 250), 250);
	touch_file(move(file, 10, map_anonymous(NULL, 40), 40), 40);

	char *grown = map_anonymous(map_file("old.bin", 70), 20);
	munmap(grown + 20 * page, 50 * page);
	touch_grown(checked(mremap(grown, 20 * page, 70 * page, 0)), 70);

	/* This fails, since the rest of the file is in the way. */
	char *blocked = map_anonymous(map_file("kept.bin", 35), 5);
	if (mremap(blocked, 5 * page, 35 * page, 0) != MAP_FAILED)
		abort();
	touch_kept(blocked + 5 * page, 30);

	/* A child's move leaves its parent's mapping as it is. */
	char *shared = map_file("kept.bin", 15);
	if (!fork()) {
		touch_child(move(map_anonymous(NULL, 1), 1, shared, 15), 15);
		_exit(0);
	}
	wait(NULL);
	touch_kept(shared, 15);

	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, churn, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
