#include "record/output/file.h"

#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

int output_file_descriptor(const char *path)
{
	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	uint64_t number;
	return (text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/")) &&
			       parse_u64(text_basename(path), &number) && number <= INT32_MAX
		       ? (int)number
		       : -1;
}

bool output_file_is_stdout(const char *path)
{
	return output_file_descriptor(path) == STDOUT_FILENO;
}

/* The ID in SUDO_UID or SUDO_GID, or -1, which changes no owner. */
static uint32_t sudo_id(const char *variable)
{
	const char *text = geteuid() ? NULL : getenv(variable);
	uint64_t id;
	return text && parse_u64(text, &id) ? (uint32_t)id : NO_ID;
}

static struct error *use_descriptor(struct output_file *file, int fd)
{
	if (isatty(fd))
		return error_format(
			"a recording is binary, and will not go to a terminal; redirect it, "
			"or give -o a file name");
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	return file->fd < 0 ? error_errno(errno, "%s", file->path) : NULL;
}

/* /dev/null or a FIFO. Another user's could be a trap for root's recording. */
static struct error *open_stream(struct output_file *file, const struct stat *status)
{
	if (S_ISLNK(status->st_mode))
		return error_format(
			"%s is a symlink, which krec does not follow; remove it, or give -o "
			"another name",
			file->path);
	const bool is_own = !status->st_uid || status->st_uid == geteuid() ||
			    status->st_uid == sudo_id("SUDO_UID");
	if (!(S_ISFIFO(status->st_mode) && is_own) && !S_ISCHR(status->st_mode))
		return error_format("%s is %s; give -o another name", file->path,
				    S_ISDIR(status->st_mode) ? "a folder"
							     : "not a file that krec may write to");
	AUTO_CLOSE int fd = open(file->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	struct stat opened;
	if (fd < 0 || fstat(fd, &opened))
		return error_errno(errno, "%s", file->path);
	if (opened.st_ino != status->st_ino || opened.st_dev != status->st_dev)
		return error_format("%s changed while krec opened it; give -o another name",
				    file->path);
	return use_descriptor(file, fd);
}

struct error *output_file_open(struct output_file *file, const char *path)
{
	*file = (struct output_file){ .fd = -1, .path = xstrdup(path) };
	if (output_file_descriptor(path) >= 0)
		return use_descriptor(file, output_file_descriptor(path));
	struct stat status;
	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return open_stream(file, &status);
	AUTO_FREE char *temporary =
		xasprintf("%.*s.krec-XXXXXX", (int)(text_basename(path) - path), path);
	file->fd = mkostemp(temporary, O_CLOEXEC);
	if (file->fd < 0)
		return error_format("cannot create %s: %s; give -o a place that you can write to",
				    path, strerror(errno));
	file->temporary = TAKE(temporary);
	if (fchown(file->fd, sudo_id("SUDO_UID"), sudo_id("SUDO_GID")))
		return NULL; /* some file systems have no owners; the recording is as good */
	return NULL;
}

struct error *output_file_commit(struct output_file *file)
{
	if (!file->temporary)
		return NULL;
	AUTO_FREE char *old = xasprintf("%s.old", file->path);
	struct stat status;
	if (!lstat(file->path, &status) && S_ISREG(status.st_mode) && rename(file->path, old))
		return error_format("cannot keep %s as %s: %s; give -o another name", file->path,
				    old, strerror(errno));
	if (rename(file->temporary, file->path))
		return error_format("cannot create %s: %s; give -o another name", file->path,
				    strerror(errno));
	free(TAKE(file->temporary));
	return NULL;
}

struct error *output_file_close(struct output_file *file)
{
	if (!file->path)
		return NULL;
	struct error *error =
		file->fd >= 0 && close(file->fd) ? error_errno(errno, "%s", file->path) : NULL;
	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	free(file->path);
	*file = (struct output_file){ .fd = -1 };
	return error;
}

char *output_file_dated_name(const char *path)
{
	char date[32];
	const time_t now = time(NULL);
	struct tm parts;
	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime_r(&now, &parts));
	const char *suffix = text_ends_with(path, ".krec") ? ".krec" : "";
	const int stem = (int)(strlen(path) - strlen(suffix));
	char *name = xasprintf("%.*s-%s%s", stem, path, date, suffix);
	struct stat status;
	for (int serial = 2; !lstat(name, &status); serial++) {
		free(name);
		name = xasprintf("%.*s-%s-%d%s", stem, path, date, serial, suffix);
	}
	return name;
}
