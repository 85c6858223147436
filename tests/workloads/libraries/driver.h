/*
 * The main function of the programs in this folder, each of which exercises one library. It runs
 * work() once, so that lazy binding and set-up are over, and then traced(), which
 * tests/tools/step-through follows. That is repeated for as many seconds as an argument says.
 */
#pragma once

#include <stdlib.h>
#include <time.h>

static void work(void);

static volatile unsigned long sink;

__attribute__((noinline)) void traced(void)
{
	work();
	sink++;
}

/* Bytes that look random, and are the same in every run. */
static inline void fill(void *bytes, size_t size)
{
	static unsigned state = 1;
	for (size_t i = 0; i < size; i++)
		((unsigned char *)bytes)[i] = (state = state * 1103515245 + 12345) >> 16;
}

#define CHECK(condition) ((condition) ? (void)0 : abort())

int main(int argc, char **argv)
{
	work();
	traced();
	while (argc > 1 && clock() < strtol(argv[1], NULL, 10) * CLOCKS_PER_SEC)
		for (int i = 0; i < 50; i++)
			traced();
	return 0;
}
