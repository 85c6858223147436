#include "record/broker/bpf_sizes.h"

#include "libcommon/base/file.h"
#include "libcommon/linux/kernel_abi.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
	MAX_SUBPROGRAMS = 256
};

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static void add_program_sizes(uint32_t id, struct buffer *out)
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
		buffer_put(out, (uint64_t[]){ addrs[i], sizes[i] }, 16);
}

void bpf_sizes_list(struct buffer *out)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	for (; !bpf(BPF_PROG_GET_NEXT_ID, &attr); attr.start_id = attr.next_id)
		add_program_sizes(attr.next_id, out);
}
