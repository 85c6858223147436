/* Formatting, parsing, sorting, matching, allocation, mathematics and a signal. */
#include "driver.h"

#include <math.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void handler(int number)
{
	char text[16];
	/* NOLINTNEXTLINE(bugprone-signal-handler): only raise() is ever interrupted */
	sink += snprintf(text, sizeof(text), "%d", number);
}

static void work(void)
{
	static char words[12][64];
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	for (int i = 0; i < 12; i++)
		snprintf(words[i], sizeof(words[i]), "%x %5.*g %s", i * 2654435761U, i + 5,
			 pow(7.3 + sink % 2, i * 9) * sin(i + 1.0), strerror(i));
	qsort(words, 12, sizeof(*words), compare);
	sink += strtod(strchr(words[3], ' '), NULL) > strtod("1.2345678901234567890123e250", NULL);

	struct timespec now;
	struct tm parts;
	clock_gettime(CLOCK_REALTIME, &now);
	sink += strftime(words[0], sizeof(words[0]), "%a %d %b %Y %T",
			 gmtime_r(&now.tv_sec, &parts));

	char *block = NULL;
	for (size_t size = 24; size < 20000; size *= 3) {
		CHECK(block = realloc(block, size));
		memset(block, 'a', size - 1);
		block[size - 1] = 0;
		memmove(block + 1, block, size / 2);
		sink += strlen(block) + !strstr(block + size - 20, "ab");
	}
	free(block);

	regex_t pattern;
	CHECK(!regcomp(&pattern, "[0-9]+ (a|N)o", REG_EXTENDED));
	sink += regexec(&pattern, words[5], 0, NULL, 0);
	regfree(&pattern);
}
