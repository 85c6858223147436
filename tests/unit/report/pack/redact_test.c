#include "report/pack/redact.h"
#include "tests/unit/unit.h"

TEST(an_event_loses_the_name_of_the_program_that_it_probes)
{
	static const char *const cases[][2] = {
		{ "uprobe:/opt/a:b/secret:work/args=1/", "uprobe:probed-1:work/args=1/" },
		{ "uretprobe:/opt/a:b/secret:work", "uretprobe:probed-1:work" },
		{ "usdt:/lib/libc.so.6:libc:setjmp", "usdt:libc.so.6:libc:setjmp" },
		{ "probe_secret:work__return", "probe_probed-2:work__return" },
		{ "probe:vfs_read", "probe:vfs_read" },
	};
	struct profile *profile = profile_create();
	struct redactor redactor = { .profile = profile, .redactions = REDACT_ALL };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_str_eq(redact_event_name(&redactor, cases[i][0]), cases[i][1]);
	redactor_deinit(&redactor);
	profile_destroy(profile);
}
