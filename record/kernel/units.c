#include "record/kernel/units.h"

#include "libcommon/base/file.h"
#include "libcommon/base/hashmap.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MAX_SUBPROGRAMS = 256
};

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static void add_program_sizes(uint32_t id, struct hashmap *size_by_addr)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	AUTO_CLOSE int fd = bpf(BPF_PROG_GET_FD_BY_ID, &attr);
	uint64_t addrs[MAX_SUBPROGRAMS] = { 0 };
	uint32_t sizes[MAX_SUBPROGRAMS] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = MAX_SUBPROGRAMS,
				      .nr_jited_func_lens = MAX_SUBPROGRAMS,
				      .jited_ksyms = (uintptr_t)addrs,
				      .jited_func_lens = (uintptr_t)sizes };
	memset(&attr, 0, sizeof(attr));
	attr.info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	if (fd < 0 || bpf(BPF_OBJ_GET_INFO_BY_FD, &attr))
		return;
	for (size_t i = 0; i < MAX_SUBPROGRAMS && addrs[i] && sizes[i]; i++)
		hashmap_put(size_by_addr, addrs[i], sizes[i]);
}

static void correct_bpf_sizes(kernel_unit_vec *units)
{
	struct hashmap size_by_addr = { 0 };
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	for (; !bpf(BPF_PROG_GET_NEXT_ID, &attr); attr.start_id = attr.next_id)
		add_program_sizes(attr.next_id, &size_by_addr);
	vec_for_each(slot, units) {
		struct kernel_unit *unit = *slot;
		const uint64_t addr = unit->text.mappings.data[0].start;
		const uint32_t size =
			unit->kind == OBJECT_BPF ? hashmap_get(&size_by_addr, addr) : NO_ID;
		if (size != NO_ID) {
			*slot = kernel_unit_create(OBJECT_BPF, unit->name, addr, size);
			kernel_unit_destroy(unit);
		}
	}
	hashmap_deinit(&size_by_addr);
}

void kernel_units_read(bool skip_kernel, kernel_unit_vec *out)
{
	AUTO_BUFFER struct buffer text = { 0 };
	vec_reserve(&text, 16 * MIB);
	if (!error_discard(file_read("/proc/kallsyms", 512 * MIB, &text)))
		kallsyms_parse(text.data, text.len, skip_kernel, out);
	vec_for_each(unit, out) {
		if ((*unit)->kind == OBJECT_BPF) {
			correct_bpf_sizes(out);
			break;
		}
	}
}

void kernel_units_deinit(kernel_unit_vec *units)
{
	vec_for_each(unit, units)
		kernel_unit_destroy(*unit);
	vec_deinit(units);
}
