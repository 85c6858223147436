#include "libcommon/base/kinds.h"

#include "libcommon/base/text.h"

#include <stdio.h>
#include <string.h>

static const char *const arch_names[ARCH_COUNT] = {
	[ARCH_UNKNOWN] = "unknown",
	[ARCH_X86_64] = "x86_64",
	[ARCH_I386] = "i386",
	[ARCH_ARM64] = "aarch64",
};

const struct object_traits object_traits[OBJECT_KIND_COUNT] = {
	[OBJECT_UNKNOWN_USER] = { "unknown", "[unknown]", .is_unknown = true },
	[OBJECT_UNKNOWN_KERNEL] = { "unknown-kernel", "[unknown]", .is_kernel = true,
				    .is_unknown = true },
	[OBJECT_BINARY] = { "binary", .is_elf = true },
	[OBJECT_VDSO] = { "vdso", "[vdso]", .is_elf = true },
	[OBJECT_JIT] = { "jit", "[jit]", .is_generated = true, .recompiles = true },
	[OBJECT_KERNEL] = { "kernel", "[kernel]", .is_kernel = true },
	[OBJECT_MODULE] = { "module", .is_kernel = true },
	[OBJECT_BPF] = { "bpf", "[bpf]", .is_kernel = true, .is_generated = true },
	[OBJECT_TRAMPOLINE] = { "trampoline", "[trampoline]", .is_kernel = true,
				.is_generated = true },
	[OBJECT_PYTHON] = { "python", "[python]", .is_generated = true, .is_runtime = true,
			    .binaries = "python libpython" },
	[OBJECT_JVM] = { "jvm", "[jvm]", .is_generated = true, .is_runtime = true,
			 .recompiles = true, .binaries = "libjvm libjli" },
};

bool binary_is_of_runtime(const char *name)
{
	for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++)
		if (object_traits[kind].binaries &&
		    text_starts_with_any(name, object_traits[kind].binaries))
			return true;
	return false;
}

const char *arch_name(enum arch arch)
{
	return arch_names[arch < ARCH_COUNT ? arch : ARCH_UNKNOWN];
}

enum arch arch_from_name(const char *name)
{
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (strcmp(name, arch_names[arch]) == 0)
			return arch;
	return ARCH_UNKNOWN;
}

enum arch arch_of_host(void)
{
#if defined(__x86_64__)
	return ARCH_X86_64;
#elif defined(__aarch64__)
	return ARCH_ARM64;
#else
	return ARCH_UNKNOWN;
#endif
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size && a->size == b->size && a->is_content_hash == b->is_content_hash &&
	       memcmp(a->bytes, b->bytes, a->size) == 0;
}

struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text result = { 0 };
	for (size_t i = 0; i < id->size; i++)
		snprintf(result.text + 2 * i, 3, "%02x", id->bytes[i]);
	return result;
}

bool segments_to_vaddr(const struct segment *segments, size_t count, uint64_t file_offset,
		       uint64_t *ret_elf_vaddr)
{
	for (size_t i = 0; i < count; i++) {
		if (file_offset - segments[i].file_offset < segments[i].file_size) {
			*ret_elf_vaddr =
				file_offset - segments[i].file_offset + segments[i].elf_vaddr;
			return true;
		}
	}
	return false;
}

bool segments_to_mapped_vaddr(const struct segment *segments, size_t count, uint64_t file_offset,
			      uint64_t *ret_elf_vaddr)
{
	const uint64_t largest_page = 64 * KIB;
	for (size_t i = 0; i < count; i++) {
		const struct segment *it = &segments[i];
		if (it->executable &&
		    file_offset - it->file_offset + largest_page < it->file_size + largest_page) {
			*ret_elf_vaddr = file_offset - it->file_offset + it->elf_vaddr;
			return true;
		}
	}
	return false;
}

bool segments_to_offset(const struct segment *segments, size_t count, uint64_t elf_vaddr,
			uint64_t *ret_file_offset)
{
	for (size_t i = 0; i < count; i++) {
		if (elf_vaddr - segments[i].elf_vaddr < segments[i].file_size) {
			*ret_file_offset =
				elf_vaddr - segments[i].elf_vaddr + segments[i].file_offset;
			return true;
		}
	}
	return false;
}
