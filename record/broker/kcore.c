#include "record/broker/kcore.h"

#include "libcommon/base/file.h"
#include "libcommon/base/kinds.h"
#include "libcommon/linux/kernel_space.h"
#include "record/host/remedy.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>

struct kcore {
	int fd;
	VEC(struct segment) segments;
};

/* Above all not the map of physical memory, which has every process's and every file's bytes. */
static bool may_hold_code(const Elf64_Phdr *load)
{
	if (arch_of_host() == ARCH_X86_64)
		return load->p_vaddr >= X86_64_TEXT_START;
	return load->p_paddr == UINT64_MAX;
}

struct error *kcore_open(const char *path, struct kcore **ret)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return error_format("this kernel has no %s", path);
	if (fd < 0)
		return error_format("%s is closed to krec (%s)", path,
				    remedy_for_refusal(CAP_SYS_RAWIO));
	Elf64_Ehdr header;
	if (!file_read_at(fd, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return error_format("%s is masked, as containers do (record on the host)", path);
	struct kcore *kcore = *ret = xcalloc(1, sizeof(*kcore));
	for (size_t i = 0; i < header.e_phnum; i++) {
		Elf64_Phdr load;
		if (file_read_at(fd, header.e_phoff + i * sizeof(load), &load, sizeof(load)) &&
		    load.p_type == PT_LOAD && may_hold_code(&load))
			vec_push(&kcore->segments, (struct segment){ load.p_offset, load.p_vaddr,
								     load.p_filesz, true });
	}
	kcore->fd = fd;
	fd = -1;
	return NULL;
}

void kcore_close(struct kcore *kcore)
{
	if (!kcore)
		return;
	file_close(&kcore->fd);
	vec_deinit(&kcore->segments);
	free(kcore);
}

bool kcore_read(const struct kcore *kcore, uint64_t runtime_addr, void *out, size_t size)
{
	uint64_t file_offset;
	return segments_to_offset(kcore->segments.data, kcore->segments.len, runtime_addr,
				  &file_offset) &&
	       file_read_at(kcore->fd, file_offset, out, size);
}
