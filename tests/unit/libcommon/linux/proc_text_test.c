#include "libcommon/linux/proc_text.h"
#include "tests/unit/unit.h"

#include <sys/sysmacros.h>

static struct cursor text_cursor(const char *text)
{
	return cursor_make(text, strlen(text));
}

TEST(maps_give_ranges_identity_and_whole_paths)
{
	struct cursor in = text_cursor("1000-3000 r-xp 0000a000 103:1f 4242     /a b/c (deleted)\n"
				       "garbage\n5000-5000 r-xp 0 0:0 0\n"
				       "7000-8000 rw-p 00000000 00:00 0 \n");
	AUTO_BUFFER struct buffer path = { 0 };
	struct perf_mmap mmap;
	ck_assert(proc_text_next_mapping(&in, &path, &mmap));
	ck_assert(mmap.start == 0x1000 && mmap.end == 0x3000 && mmap.file_offset == 0xa000);
	ck_assert(mmap.executable && mmap.device == makedev(0x103, 0x1f) && mmap.inode == 4242);
	ck_assert_str_eq(mmap.path, "/a b/c (deleted)");
	ck_assert(proc_text_next_mapping(&in, &path, &mmap));
	ck_assert(mmap.start == 0x7000 && !mmap.executable && !*mmap.path);
	ck_assert(!proc_text_next_mapping(&in, &path, &mmap));
}

TEST(a_module_line_may_end_in_taint_flags)
{
	struct cursor in = text_cursor("cut 12\nzfs 4096 2 a,b, Live 0xffffffffc0100000 (POE)\n");
	struct module_entry module;
	ck_assert(proc_text_next_module(&in, &module));
	ck_assert_str_eq(module.name, "zfs");
	ck_assert(module.total_size == 4096 && module.runtime_addr == 0xffffffffc0100000);
	ck_assert(!proc_text_next_module(&in, &module));
}

TEST(the_build_id_is_the_note_with_both_the_owner_and_the_type)
{
	static const char notes[] = "\4\0\0\0\1\0\0\0\3\0\0\0Xen\0x\0\0\0"
				    "\4\0\0\0\1\0\0\0\1\0\0\0GNU\0y\0\0\0"
				    "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0true";
	const struct build_id id = proc_text_find_build_id(notes, sizeof(notes) - 1);
	ck_assert_uint_eq(id.size, 4);
	ck_assert_mem_eq(id.bytes, "true", 4);
	for (size_t size = 0; size < sizeof(notes) - 1; size++)
		ck_assert_uint_eq(proc_text_find_build_id(notes, size).size, 0);
}
