/*
 * Creates, writes, reads and removes files in a folder, so that the time goes to its file system.
 *   file_churn FOLDER SECONDS
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static char block[16384];

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

KEEP static int write_file(const char *name)
{
	const int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	return fd < 0 || write(fd, block, sizeof(block)) < 0 || close(fd);
}

KEEP static int read_file(const char *name)
{
	const int fd = open(name, O_RDONLY);
	for (int i = 0; i < 24; i++)
		close(dup(fd));
	return fd < 0 || read(fd, block, 4096) < 0 || close(fd);
}

int main(int argc, char **argv)
{
	if (argc != 3 || chdir(argv[1]))
		return 2;
	char name[32];
	snprintf(name, sizeof(name), "churn-%d", getpid());
	for (const double end = now() + atof(argv[2]); now() < end;) {
		int failed = write_file(name);
		for (int i = 0; i < 8; i++)
			failed |= read_file(name);
		if (failed || unlink(name))
			return 1;
	}
	return 0;
}
