#include "report/pack/redact_names.h"
#include "report/pack/thrift.h"
#include "tests/unit/unit.h"

TEST(an_event_loses_the_name_of_the_program_that_it_probes)
{
	static const char *const cases[][2] = {
		{ "uprobe:/opt/a:b/secret:work/args=1/", "uprobe:probed-1:work/args=1/" },
		{ "uretprobe:/opt/a:b/secret:work", "uretprobe:probed-1:work" },
		{ "usdt:/lib/libc.so.6:libc:setjmp", "usdt:libc.so.6:libc:setjmp" },
		{ "probe_secret:work__return", "probe_probed-2:work__return" },
		{ "uprobe:/a/secret.so.bin:work", "uprobe:probed-3:work" },
		{ "probe:vfs_read", "probe:vfs_read" },
	};
	struct profile *profile = profile_create();
	struct redactor redactor = { .profile = profile, .redactions = REDACT_ALL };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_str_eq(redact_event_name(&redactor, cases[i][0], NULL), cases[i][1]);
	redactor_deinit(&redactor);
	profile_destroy(profile);
}

TEST(two_breakpoints_stay_two_events)
{
	CLEANUP(redactor_deinit) struct redactor redactor = { .redactions = REDACT_KASLR };
	ck_assert_str_eq(redact_event_name(&redactor, "mem:0xffffffff81000010:x", "f"), "mem:f:x");
	ck_assert_str_eq(redact_event_name(&redactor, "mem:0xffffffff82000010/4:w", NULL),
			 "mem:ADDR/4:w");
	ck_assert_str_eq(redact_event_name(&redactor, "mem:0xffffffff82000020/4:w", NULL),
			 "mem:ADDR/4:w#2");
	ck_assert_str_eq(redact_event_name(&redactor, "mem:0xffffffff82000010/4:w", NULL),
			 "mem:ADDR/4:w");
	ck_assert_str_eq(redact_event_name(&redactor, "cpu/event=0x3c/u", NULL),
			 "cpu/event=0x3c/u");
}

TEST(a_name_loses_its_folders_and_nothing_else_and_stays_apart_from_others)
{
	static const char *const cases[][2] = {
		{ "sort<(lambda at /home/a b (c)/s.cc:10:33)>", "sort<(lambda at s.cc:10:33)>" },
		{ "sort<(lambda at /home/d/s.cc:10:33)>", "sort<(lambda at s.cc:10:33)>#2" },
		{ "f<(lambda at ../my dir/a.cc:1:2), (unnamed struct at /x/b.h:3:4)>",
		  "f<(lambda at a.cc:1:2), (unnamed struct at b.h:3:4)>" },
		{ "g<(lambda at C:\\Users\\me\\a.cc:1:2)>", "g<(lambda at a.cc:1:2)>" },
		{ "_/home/me/project/lib.Work", "lib.Work" },
		{ "example.com/firm/app.(*T).Run[go.shape.*example.com/firm/db.Row]",
		  "app.(*T).Run[go.shape.*db.Row]" },
		{ "type:.eq.project/internal/a.T", "type:a.T" },
		{ "_ZN12/home/me/dir1fEv", "dir::f" },
		{ "_GLOBAL__sub_I__home_me_a.cc", "_GLOBAL__sub_I_file" },
		{ "h<(lambda at /b/2026-12-31T10:30/c/s.cc:1:2)>", "h<(lambda at s.cc:1:2)>" },
		{ "database/firm/store.Work", "store.Work" },
		{ "git%2efirm%2ecom.Work", "com.Work" },
		{ "a.F[go.shape.struct { A int \"json:\\\"a/b\\\"\" }]",
		  "a.F[go.shape.struct { A int  }]" },
		{ "gopkg.in/yaml%2ev3.Parse", "yaml%2ev3.Parse" },
		{ "net/http.(*Server).Serve", NULL },
		{ "operator/<int>", NULL },
		{ "std::chrono::operator/=", NULL },
		{ "_ZN3foo3barEv", NULL },
	};
	CLEANUP(redactor_deinit) struct redactor redactor = { .redactions = REDACT_PATHS };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *clean = redact_function(&redactor, OBJECT_BINARY, cases[i][0]);
		ck_assert_str_eq(clean, cases[i][1] ?: cases[i][0]);
		ck_assert_int_eq(redact_name_has_path(OBJECT_BINARY, cases[i][0]),
				 cases[i][1] != NULL);
		ck_assert(!redact_name_has_path(OBJECT_BINARY, clean));
	}
	ck_assert_str_eq(redact_function(&redactor, OBJECT_JIT, "Ljava/lang/String;::hash"),
			 "Ljava/lang/String;::hash");
	ck_assert_str_eq(
		redact_function(&redactor, OBJECT_JIT, "JS:*f file:///srv/my app/a.js:1:2"),
		"JS:*f file:a.js:1:2");
}

TEST(redaction_allows_no_kind_of_record_that_has_no_class)
{
	for (unsigned redaction = 1; redaction < REDACT_ALL; redaction <<= 1) {
		ck_assert_uint_eq(redact_allowed_records(redaction) >> CHUNK_TYPE_COUNT, 0);
		ck_assert(!(redact_allowed_records(redaction) >> CHUNK_RAW_SAMPLES & 1));
	}
	ck_assert(!redact_knows_records(CHUNK_TYPE_COUNT));
	ck_assert(!redact_knows_fact("added_later"));
	ck_assert_ptr_null(redact_note_text("added-later"));
}

TEST(only_the_words_of_max_size_pass_for_its_note)
{
	AUTO_BUFFER struct buffer text = { 0 };
	const struct thrift last = thrift_at(thrift_step_count() - 1);
	thrift_put_losses(&text, &last, &(struct thrift_losses){ 1000, 2, 3, 4 });
	ck_assert(thrift_is_own_note(buffer_text(&text)));
	buffer_put_text(&text, " secret");
	ck_assert(!thrift_is_own_note(buffer_text(&text)));
}
