#include "tests/unit/unit.h"

#include <stdlib.h>

static Suite *suite;
static TCase *tests;

void unit_register(const char *file, const TTest *test)
{
	if (!suite) {
		suite = suite_create(file);
		tests = tcase_create("all");
		tcase_set_timeout(tests, 300);
		suite_add_tcase(suite, tests);
	}
	tcase_add_test(tests, test);
}

uint64_t unit_random(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15U;
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
	z = (z ^ z >> 27) * 0x94d049bb133111ebU;
	return z ^ z >> 31;
}

int main(void)
{
	SRunner *runner = srunner_create(suite);
	srunner_set_tap(runner, "-");
	srunner_run_all(runner, CK_SILENT);
	const int failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
