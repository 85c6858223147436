/*
 * A fixed amount of work in four functions, in the ratio 4:3:2:1, with `encode` taking PERCENT of
 * its usual time. They take turns quickly, so that a busy machine slows them all alike.
 *   stages ROUNDS [PERCENT]
 * With -DFAULTS the work is page faults, whose counts are exact: 1,425 for each tenth in 19 rounds.
 */
#include <stdlib.h>
#include <sys/mman.h>

static unsigned long state = 1;

#ifdef FAULTS
static volatile char page[1 << 16] __attribute__((aligned(1 << 16)));

static inline __attribute__((always_inline)) void churn(unsigned long steps, unsigned long salt)
{
	for (unsigned long i = 0; i < steps / 20; i++) {
		page[0] = (char)salt;
		madvise((void *)page, sizeof(page), MADV_DONTNEED);
	}
}
#else
/* A long chain of dependent operations takes the same time wherever it lies in memory. */
static inline __attribute__((always_inline)) void churn(unsigned long steps, unsigned long salt)
{
	unsigned long value = state;
	while (steps--) {
		value = value * value % 1000000007 + salt;
		__asm__ volatile("" : "+r"(value));
	}
	state = value;
}
#endif

#define STAGE(name)                                                           \
	__attribute__((noinline, aligned(64))) void name(unsigned long steps) \
	{                                                                     \
		churn(steps, __LINE__);                                       \
	}

STAGE(parse)
STAGE(encode)
STAGE(compress)
STAGE(checksum)

int main(int argc, char **argv)
{
	const unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
	const unsigned long percent = argc > 2 ? strtoul(argv[2], NULL, 10) : 100;
	for (unsigned long round = 0; round < rounds; round++) {
		/* Uneven rounds do not fall into step with the sampling. */
		const unsigned long unit = 100 * (6 + round * 7919 % 19);
		parse(4 * unit);
		encode(3 * unit * percent / 100);
		compress(2 * unit);
		checksum(unit);
	}
	return state == 0;
}
