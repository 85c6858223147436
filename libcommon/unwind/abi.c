#include "libcommon/unwind/abi.h"

static const struct abi *const abis[ARCH_COUNT] = {
	[ARCH_X86_64] = &abi_x86_64,
	[ARCH_I386] = &abi_i386,
	[ARCH_ARM64] = &abi_arm64,
};

const struct abi *abi_find(enum arch arch)
{
	return arch < ARCH_COUNT ? abis[arch] : NULL;
}
