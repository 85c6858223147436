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

int main(void)
{
	SRunner *runner = srunner_create(suite);
	srunner_set_tap(runner, "-");
	srunner_run_all(runner, CK_SILENT);
	const int failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
