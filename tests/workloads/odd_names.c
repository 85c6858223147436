/* Spins in functions and under thread names that are syntax in some output format. */
#include <stddef.h>
#include <sys/prctl.h>
#include <time.h>

static volatile unsigned long sink;

/* The quotes let the assembler take any name. */
#define SPINNER(function, name)                            \
	void function(void) __asm__("\"" name "\"");       \
	__attribute__((noinline)) void function(void)      \
	{                                                  \
		for (unsigned long i = 0; i < 200000; i++) \
			sink += i ^ __LINE__;              \
	}

SPINNER(in_markup, "</script><img src=x onerror=document.title='owned'>]]>&amp")
SPINNER(in_formula, "=cmd()")
SPINNER(in_separators, "a,b;c d")

int main(void)
{
	static const char *const names[] = { "[a b]", "\033[2J\xff\n\"\\;", "#=1+1" };
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		prctl(PR_SET_NAME, names[i]);
		for (const clock_t end = clock() + CLOCKS_PER_SEC / 6; clock() < end;) {
			in_markup();
			in_formula();
			in_separators();
		}
	}
	return 0;
}
