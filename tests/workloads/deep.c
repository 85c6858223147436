/* Known stacks without frame pointers: main -> descend x DEPTH -> qsort -> compare -> heavy |
 * light. heavy does three times light's work. Each descend frame holds FRAME_BYTES of changing
 * data. cc -O2 -g -fomit-frame-pointer -pthread deep.c -o deep;  ./deep SECONDS DEPTH [THREADS] */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define FRAME_BYTES 256
#if __has_attribute(noipa)
#define KEEP __attribute__((noinline, noipa))
#else
#define KEEP __attribute__((noinline))
#endif

static double seconds;
static int depth;
static _Thread_local volatile uint64_t state = 88172645463325252u;

static inline __attribute__((always_inline)) uint64_t mix(int rounds)
{
	uint64_t x = state;
	while (rounds--) {
		x ^= x << 13;
		x ^= x >> 7;
		x ^= x << 17;
	}
	return state = x;
}

KEEP static uint64_t heavy(void)
{
	return mix(3000);
}
KEEP static uint64_t light(void)
{
	return mix(1000);
}

KEEP static int compare(const void *a, const void *b)
{
	state ^= heavy() >> 60;
	state ^= light() >> 60;
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

KEEP static uint64_t descend(int left)
{
	uint64_t values[FRAME_BYTES / 8];
	for (size_t i = 0; i < FRAME_BYTES / 8; i++)
		values[i] = mix(1);
	if (left > 1)
		values[0] += descend(left - 1);
	else
		qsort(values, FRAME_BYTES / 8, 8, compare);
	__asm__ volatile("" : : "r"(values) : "memory");
	return values[0];
}

/* CPU time, so that the number of samples does not depend on the machine's load. */
static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

KEEP static void *run(void *unused)
{
	for (double end = now() + seconds; now() < end;)
		state ^= descend(depth) >> 60;
	return unused;
}

int main(int argc, char **argv)
{
	seconds = argc > 1 ? atof(argv[1]) : 3;
	depth = argc > 2 ? atoi(argv[2]) : 20;
	int extra = argc > 3 ? atoi(argv[3]) - 1 : 0;
	pthread_t *threads = calloc(extra + 1, sizeof *threads);
	for (int i = 0; i < extra; i++)
		pthread_create(&threads[i], NULL, run, NULL);
	run(NULL);
	for (int i = 0; i < extra; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return 0;
}
