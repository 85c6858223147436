#include "tests/unit/binaries.h"

#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>

const char *binaries_libc_path(void)
{
	Dl_info info;
	ck_assert(dladdr(gnu_get_libc_version(), &info));
	return info.dli_fname;
}

struct binary *binaries_open(const char *path)
{
	struct binary *binary = NULL;
	assert_ok(binary_open(open(path, O_RDONLY | O_CLOEXEC), &binary));
	return binary;
}
