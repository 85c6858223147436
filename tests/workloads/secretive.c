/* Spins with $SECRET on its stack, in a function that inlines another.   secretive SECONDS */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void stir(void)
{
	for (unsigned i = 0; i < 1000000; i++)
		sink += i; /* the hot line */
}

static __attribute__((noinline)) void guard(double seconds)
{
	char held[128];
	snprintf(held, sizeof(held), "%s", getenv("SECRET") ?: "");
	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		stir();
	__asm__ volatile("" : : "r"(held) : "memory");
}

int main(int argc, char **argv)
{
	guard(argc > 1 ? strtod(argv[1], NULL) : 1);
	return sink == 1;
}
