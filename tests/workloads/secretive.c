/* Spins with $SECRET on its stack, in a function that inlines another.   secretive SECONDS */
#include "cpu_time.h"

#include <stdio.h>
#include <stdlib.h>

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
	FOR_CPU_MS((long)(1000 * seconds))
		stir();
	__asm__ volatile("" : : "r"(held) : "memory");
}

int main(int argc, char **argv)
{
	guard(argc > 1 ? strtod(argv[1], NULL) : 1);
	return sink == 1;
}
