#include "libcommon/linux/kernel_space.h"
#include "tests/unit/unit.h"

/* Out of order, and with a module's text and data apart, as since Linux 6.4. */
static const char listing[] = "0000000000001000 A fixed_percpu_data\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff81000000 T startup_64\n"
			      "ffffffff810000f0 T __pfx___x64_sys_getpid\n"
			      "ffffffff81000100 t __do_sys_getpid\n"
			      "ffffffff81000100 T __ia32_sys_getpid\n"
			      "ffffffff81000100 T __x64_sys_getpid\n"
			      "ffffffff81000200 T __softirqentry_text_start\n"
			      "ffffffff81000200 T __do_softirq\n"
			      "ffffffff81000280 t $x\n"
			      "ffffffff81000300 T asm_sysvec_apic_timer_interrupt\n"
			      "ffffffff81000400 T _etext\n"
			      "ffffffff82000000 D jiffies\n"
			      "ffffffff82000040 D _edata\n"
			      "ffffffff83000000 T _sinittext\n"
			      "ffffffff83000000 T start_kernel\n"
			      "ffffffff83000100 T _einittext\n"
			      "ffffffffc0009000 d xfs_params\t[xfs]\n"
			      "ffffffffc0001000 t xfs_read\t[xfs]\n"
			      "ffffffffc0002800 t xfs_last\t[xfs]\n"
			      "ffffffffc0005000 t brd_submit\t[brd]\n"
			      "ffffffffc0000040 t bpf_prog_1_one\t[bpf]\n"
			      "ffffffffc000b000 t ftrace_trampoline\t[__builtin__ftrace]\n";

enum {
	KERNEL,
	XFS,
	BRD,
	BPF,
	TRAMPOLINE,
	UNKNOWN
};

static kernel_unit_vec units;
static struct kernel_space space = { .arch = ARCH_X86_64, .unknown_object = UNKNOWN };

static void load(void)
{
	kallsyms_parse(listing, strlen(listing), false, &units);
	ck_assert_uint_eq(units.len, UNKNOWN);
	for (uint32_t i = 0; i < units.len; i++)
		kernel_space_add(&space, units.data[i], i);
}

static const char *name_at(uint64_t addr)
{
	const uint32_t unit = kernel_space_find(&space, addr);
	return unit == NO_ID ? "nothing" : symtab_find(&units.data[unit]->symtab, addr)->name;
}

TEST(a_function_wins_over_section_marks_and_compat_aliases)
{
	load();
	ck_assert_str_eq(name_at(0xffffffff81000010), "startup_64");
	ck_assert_str_eq(name_at(0xffffffff81000110), "__x64_sys_getpid");
	ck_assert_str_eq(name_at(0xffffffff810002f0), "__do_softirq");
	ck_assert_str_eq(name_at(0xffffffff81000400), "nothing");
}

TEST(boot_code_has_names_but_is_no_text_to_copy)
{
	load();
	ck_assert_str_eq(name_at(0xffffffff83000010), "start_kernel");
	ck_assert_ptr_null(address_space_find(&units.data[KERNEL]->text, 0xffffffff83000010));
}

TEST(a_module_ends_with_its_text_and_not_with_its_data)
{
	load();
	ck_assert_str_eq(name_at(0xffffffffc00027ff), "xfs_read");
	ck_assert_str_eq(name_at(0xffffffffc0002fff), "xfs_last");
	ck_assert_str_eq(name_at(0xffffffffc0003000), "nothing");
	ck_assert_str_eq(name_at(0xffffffffc0005010), "brd_submit");
	ck_assert_str_eq(name_at(0xffffffffc0009000), "nothing");
	ck_assert(units.data[BPF]->kind == OBJECT_BPF &&
		  units.data[TRAMPOLINE]->kind == OBJECT_TRAMPOLINE);
}

TEST(hidden_addresses_give_no_units)
{
	static const char hidden[] =
		"0000000000000000 T _stext\n0000000000000000 t xfs_read\t[xfs]\n";
	kallsyms_parse(hidden, strlen(hidden), false, &units);
	ck_assert_uint_eq(units.len, 0);
}

static size_t frames_of(const uint64_t *chain, size_t len, struct raw_frame *frames)
{
	const struct perf_sample sample = { .ip = chain[0],
					    .in_kernel = true,
					    .kernel_chain = (const uint8_t *)chain,
					    .kernel_chain_len = len };
	return kernel_space_frames(&space, &sample, frames, 16);
}

TEST(an_interrupted_frame_is_no_return_address)
{
	load();
	const uint64_t chain[] = { 0xffffffff81000210, 0xffffffff81000310, 0xffffffffc0001000,
				   0xffffffff81000120 };
	struct raw_frame frames[16];
	ck_assert_uint_eq(frames_of(chain, 4, frames), 4);
	ck_assert(!frames[0].is_return && frames[1].is_return && !frames[2].is_return &&
		  frames[3].is_return);
	ck_assert_uint_eq(frames[2].object, XFS);
}

TEST(garbage_words_become_one_gap_and_their_values_are_not_kept)
{
	load();
	const uint64_t chain[] = { 0xffffffff81000210, 0x1234,
				   0xffff888000001000, 0xffffffff82000008,
				   0xffffffff81000120, 0x42 };
	struct raw_frame frames[16];
	ck_assert_uint_eq(frames_of(chain, 6, frames), 3);
	ck_assert(frames[1].object == UNKNOWN && frames[1].offset == 0 &&
		  frames[2].object == KERNEL);
}

TEST(a_removed_module_is_unknown_until_its_successor_comes)
{
	load();
	const uint64_t chain[] = { 0xffffffffc0005010 };
	struct raw_frame frames[16];
	ck_assert(frames_of(chain, 1, frames) && frames[0].object == BRD);
	kernel_space_remove(&space, BRD);
	ck_assert(frames_of(chain, 1, frames) && frames[0].object == UNKNOWN);
	kernel_space_add(&space, kernel_unit_create(OBJECT_BPF, "next", 0xffffffffc0005000, 64), 9);
	ck_assert(frames_of(chain, 1, frames) && frames[0].object == 9);
}
