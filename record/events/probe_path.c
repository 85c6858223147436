#include "record/events/probe_path.h"

#include "libcommon/base/file.h"
#include "libcommon/base/kinds.h"
#include "libcommon/base/text.h"
#include "record/host/folder.h"

#include <errno.h>
#include <unistd.h>

static int open_in(const char *dir, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	return file_open_regular(path);
}

static bool is_version(const char *text)
{
	return !text[strspn(text, "0123456789.")];
}

/* The highest version first: NAME.so itself is often a script for the linker. */
static int open_library_in(const char *dir, const char *name)
{
	AUTO_FREE char *plain = xasprintf("%s%s", name, strstr(name, ".so") ? "" : ".so");
	AUTO_FREE char *versioned = xasprintf("%s.", plain);
	AUTO_FOLDER struct folder files = folder_list("%s", dir);
	int fd = -1;
	for (size_t i = files.len; fd < 0 && i--;)
		if (text_starts_with(files.data[i], versioned) &&
		    is_version(files.data[i] + strlen(versioned)))
			fd = open_in(dir, files.data[i]);
	return fd < 0 ? open_in(dir, plain) : fd;
}

/* `dirs` has colons between, and may be NULL. */
static int search(const char *dirs, const char *name, int (*open_one)(const char *, const char *))
{
	AUTO_FREE char *copy = xstrdup(dirs ?: "");
	int fd = -1;
	for (char *rest = copy, *dir; fd < 0 && (dir = strsep(&rest, ":"));)
		fd = *dir ? open_one(dir, name) : -1;
	return fd;
}

struct error *probe_path_open(const char *name, int *ret_fd)
{
	*ret_fd = file_open_regular(name);
	if (*ret_fd < 0 && strchr(name, '/'))
		return access(name, R_OK) ? error_errno(errno, "cannot open %s", name)
					  : error_format("%s is not a regular file", name);
	const char *triplet =
		arch_of_host() == ARCH_ARM64 ? "aarch64-linux-gnu" : "x86_64-linux-gnu";
	AUTO_FREE char *libraries =
		xasprintf("%s:/usr/local/lib:/usr/lib/%s:/lib/%s:/usr/lib64:/lib64:/usr/lib:/lib",
			  getenv("LD_LIBRARY_PATH") ?: "", triplet, triplet);
	if (*ret_fd < 0)
		*ret_fd = search(getenv("PATH"), name, open_in);
	if (*ret_fd < 0)
		*ret_fd = search(libraries, name, open_library_in);
	return *ret_fd < 0 ? error_format("no program or library is called %s; give its path", name)
			   : NULL;
}
