/*
 * Does known things a known number of times, for tracepoints, probes and groups.
 *
 *   probed calls N    in itself, a thread and a child: N times each of what call_all() does
 *   probed later N    the same once a line has come on standard input
 *   probed burst N    N system calls, as fast as they go
 *   probed spin MS    a thread and a child each use that much CPU time
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

/* A no-op, and the note that makes it a USDT probe of the provider "shop". */
#define USDT(name, semaphore, operands, ...)                                 \
	__asm__ volatile("1: nop\n"                                          \
			 ".pushsection .note.stapsdt, \"\", %%note\n"        \
			 ".balign 4\n"                                       \
			 ".4byte 8, 3f - 2f, 3\n"                            \
			 ".asciz \"stapsdt\"\n"                              \
			 "2: .8byte 1b, 0, " semaphore "\n"                  \
			 ".asciz \"shop\", \"" name "\", \"" operands "\"\n" \
			 "3: .balign 4\n"                                    \
			 ".popsection" ::__VA_ARGS__)

__attribute__((section(".probes"), used)) volatile unsigned short audit_semaphore;
long stock = 5;

NOINLINE long weigh(long a, long b, long c, long d, long e, long f)
{
	__asm__ volatile("" : "+r"(a));
	return a + b + c + d + e + f;
}

static void *choose_picked(void)
{
	return weigh;
}

long picked(void) __attribute__((ifunc("choose_picked")));

NOINLINE void call_all(int null_fd)
{
	volatile long on_stack = -77;
	(void)!write(null_fd, "abc", 3);
	(void)!write(null_fd, "abcde", 5);
	weigh(1, 2, 3, 4, 5, -36);
	USDT("sale", "0", "-4@%0 8@%1 -8@%2", "r"(-7), "n"(42), "m"(on_stack));
	USDT("sale", "0", "-4@%0 8@%1 -8@%2", "n"(-8), "r"(43L), "r"(-78L));
	if (audit_semaphore)
		USDT("audit", "audit_semaphore", "-8@%0", "m"(stock));
}

static long amount;

static void *call(void *unused)
{
	const int null_fd = open("/dev/null", O_WRONLY);
	for (long i = 0; i < amount; i++)
		call_all(null_fd);
	return unused;
}

static void *spin(void *unused)
{
	struct timespec used = { 0 };
	while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < amount) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
	return unused;
}

static int in_thread_and_child(void *(*work)(void *))
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
		return 1;
	const pid_t child = fork();
	if (!child)
		_exit(work(NULL) != NULL);
	int status;
	return child < 0 || waitpid(child, &status, 0) < 0 || status;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	amount = atol(argv[2]);
	if (strcmp(argv[1], "spin") == 0)
		return in_thread_and_child(spin);
	if (strcmp(argv[1], "burst") == 0) {
		for (long i = 0; i < amount; i++)
			syscall(SYS_getppid);
		return 0;
	}
	char line;
	if (strcmp(argv[1], "later") == 0 && read(STDIN_FILENO, &line, 1) != 1)
		return 2;
	call(NULL);
	return in_thread_and_child(call);
}
