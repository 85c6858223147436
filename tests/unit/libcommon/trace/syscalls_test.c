#include "libcommon/trace/syscalls.h"
#include "tests/unit/unit.h"

TEST(a_number_means_another_call_on_each_architecture)
{
	ck_assert_str_eq(syscalls_name(ARCH_X86_64, 1), "write");
	ck_assert_str_eq(syscalls_name(ARCH_I386, 1), "exit");
	ck_assert_str_eq(syscalls_name(ARCH_ARM64, 1), "io_destroy");
}

TEST(new_calls_have_one_number_everywhere)
{
	for (enum arch arch = ARCH_X86_64; arch <= ARCH_ARM64; arch++) {
		ck_assert_str_eq(syscalls_name(arch, 424), "pidfd_send_signal");
		ck_assert_str_eq(syscalls_name(arch, 462), "mseal");
		ck_assert_str_eq(syscalls_name(arch, 470), "listns");
	}
}

TEST(an_unused_number_has_no_name)
{
	ck_assert_ptr_null(syscalls_name(ARCH_X86_64, 400));
	ck_assert_ptr_null(syscalls_name(ARCH_ARM64, 250));
	ck_assert_ptr_null(syscalls_name(ARCH_I386, UINT64_MAX));
	ck_assert_ptr_null(syscalls_name(ARCH_UNKNOWN, 424));
}
