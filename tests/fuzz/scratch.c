#include "tests/fuzz/fuzz.h"

#include "libcommon/base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static char *folder;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
	if (folder)
		return folder;
	AUTO_FREE char *pattern = xasprintf("%s/krep-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(pattern) || !(folder = realpath(pattern, NULL)))
		abort();
	atexit(remove_folder);
	return folder;
}

static int create_with_folders(char *path)
{
	for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

void scratch_write(const char *name, const void *bytes, size_t size)
{
	AUTO_FREE char *path = xasprintf("%s/%s", scratch_folder(), name);
	/* Not O_TRUNC, after which ext4 sends the file to the disk as it is closed. */
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		fd = create_with_folders(path);
	if (fd < 0 || file_write_all(fd, bytes, size) || ftruncate(fd, (off_t)size))
		abort();
}
