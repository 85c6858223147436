#include "tests/unit/libcommon/trace/made_format.h"
#include "tests/unit/unit.h"

/* The declaration is of a 4-byte member. The int "other" follows it. */
static void expect(const char *system, const char *declaration, const char *print, int32_t number,
		   const char *expected)
{
	AUTO_FREE char *members = xasprintf("field:%s; offset:8; size:4;\n%s", declaration,
					    MEMBER("int other", 12, 4, 1));
	MADE_FORMAT made = made_format_parse(system, members, print);
	made_format_read(&made, (int32_t[]){ number, 1 }, 8);
	ck_assert_str_eq(made_format_name(&made, 0), expected);
}

TEST(a_negative_result_is_an_errno)
{
	expect("test", "int ret", "", -2, "-ENOENT");
	expect("test", "int io_error", "", -133, "-EHWPOISON");
	expect("test", "int err", "", -512, "-ERESTARTSYS");
	expect("test", "int err", "", -524, "-ENOTSUPP");
	expect("test", "int ret", "", 2, "(none)");
	expect("test", "int ret", "", -4000, "(none)");
	expect("test", "int node", "", -1, "(none)");
}

TEST(devices_and_signals_have_their_usual_names)
{
	expect("test", "dev_t dev", "", 254 << 20 | 300, "254:300");
	expect("signal", "int sig", "", 17, "SIGCHLD");
	expect("signal", "int sig", "", 40, "(none)");
	expect("test", "int sig", "", 17, "(none)");
}

TEST(an_enumeration_is_named_by_its_table)
{
	const char *print = "\"v=%u [%-9s]\", REC->v, __print_symbolic(REC->v, { 1, \"ONE\" })";
	expect("test", "u32 v", print, 1, "ONE");
	expect("test", "u32 v", print, 2, "(none)");
}

TEST(pieces_that_touch_make_one_name)
{
	const char *print = "\"s=%s%s o=%d\", REC->s & 3 ? __print_flags(REC->s & 3, \"|\", { 1, "
			    "\"S\" }, { 2, \"D\" }) : \"R\", REC->s & 4 ? \"+\" : \"\", REC->other";
	expect("test", "int s", print, 1, "S");
	expect("test", "int s", print, 3, "S|D");
	expect("test", "int s", print, 4, "R+");
	expect("test", "int p",
	       "\"%s,%u\", __print_symbolic(REC->p >> 4, { 2, \"be\" }), REC->p & 15", 0x24,
	       "be,4");
}

TEST(a_name_never_depends_on_another_field)
{
	expect("test", "int v",
	       "\"%s\", REC->other ? __print_symbolic(REC->v, { 1, \"A\" }) : \"\"", 1, "(none)");
}

TEST(a_plural_ending_does_not_name_its_count)
{
	expect("test", "int n", "\"%d page%s\", REC->n, REC->n == 1 ? \"\" : \"s\"", 2, "(none)");
	expect("test", "int n", "\"%s\", REC->n ? \"write\" : \"read\"", 1, "write");
}

TEST(a_number_keeps_the_base_that_it_prints_in)
{
	expect("test", "int mask", "\"%08x\", REC->mask", -2, "0xfffffffe");
	expect("test", "u32 mode", "\"%o\", REC->mode", 0644, "0644");
	expect("test", "u32 size", "\"%u %x\", REC->size, REC->size", 16, "(none)");
}

TEST(of_a_system_calls_arguments_only_flags_are_in_hexadecimal)
{
	expect("syscalls", "size_t count", "\"0x%08lx\", REC->count", 16, "(none)");
	expect("syscalls", "int flags", "\"0x%08lx\", REC->flags", 16, "0x10");
	expect("syscalls", "umode_t mode", "", 0755, "0755");
	expect("syscalls", "int olddfd", "", -100, "AT_FDCWD");
	expect("syscalls", "int olddfd", "", 3, "(none)");
}

TEST(bytes_are_named_as_the_address_that_they_print_as)
{
	expect("test", "u8 to[4]", "\"to=%pI4\", REC->to", 0x0100007f, "127.0.0.1");
	expect("test", "u8 to[4]", "\"%s\", __print_hex(REC->to, 4)", 1, "(none)");
}
