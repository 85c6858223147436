#include "record/broker/output_file.h"

#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "record/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef RENAME_NOREPLACE /* musl lacks it */
#define RENAME_NOREPLACE 1
#endif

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
	file->is_stream = true;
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

/* A hidden file beside the path. The caller frees its name, also after an error. */
static struct error *create_beside(const char *path, char **ret_name, int *ret_fd)
{
	*ret_name = xasprintf("%.*s.krec-XXXXXX", (int)(text_basename(path) - path), path);
	*ret_fd = mkostemp(*ret_name, O_CLOEXEC);
	if (*ret_fd < 0)
		return error_format("cannot create %s: %s; %s", path, strerror(errno),
				    errno == EMFILE ? "raise the limit (ulimit -n)"
						    : "give -o a place that you can write to");
	return NULL;
}

struct error *output_file_open(struct output_file *file, const char *path,
			       enum output_naming naming)
{
	*file = (struct output_file){ .fd = -1, .path = xstrdup(path), .naming = naming };
	if (settings_output_descriptor(path) >= 0)
		return use_descriptor(file, settings_output_descriptor(path));
	struct stat status;
	if (naming == OUTPUT_REPLACES && !lstat(path, &status) && !S_ISREG(status.st_mode))
		return open_stream(file, &status);
	/* Not O_TMPFILE, which NFS and others lack. */
	AUTO_FREE char *temporary = NULL;
	struct error *error = create_beside(path, &temporary, &file->fd);
	if (!error)
		unlink(temporary);
	return error;
}

static bool is_at(int fd, const char *path)
{
	struct stat opened, named;
	return !fstat(fd, &opened) && !lstat(path, &named) && opened.st_ino == named.st_ino &&
	       opened.st_dev == named.st_dev;
}

/* False if a krec is writing the file. Else *ret_fd holds its lock, if it can be opened at all. */
static bool try_lock(const char *path, int *ret_fd)
{
	const int fd = *ret_fd =
		open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return true;
	/* NFS gives a reader only a shared lock. */
	if (flock(fd, LOCK_EX | LOCK_NB) && (errno != EBADF || flock(fd, LOCK_SH | LOCK_NB)) &&
	    errno == EWOULDBLOCK)
		return false;
	return is_at(fd, path);
}

/* Leaves the file where it is if another krec is at work on it, or on PATH.old. */
static struct error *keep_as_old(const char *path)
{
	AUTO_FREE char *old = xasprintf("%s.old", path);
	AUTO_CLOSE int fd = -1;
	AUTO_CLOSE int old_fd = -1;
	struct stat status;
	if (lstat(path, &status) || !S_ISREG(status.st_mode) || !try_lock(path, &fd) ||
	    !try_lock(old, &old_fd) || !rename(path, old) || errno == ENOENT)
		return NULL;
	return error_format("cannot keep %s as %s: %s; give -o another name", path, old,
			    strerror(errno));
}

/* Returns 0 or an errno, which is EEXIST if the name is taken. */
static int rename_to_free_name(const char *from, const char *to)
{
	if (!syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE))
		return 0;
	/* Some file systems lack that flag, and some of those have no links either. */
	if (errno != EEXIST && !link(from, to)) {
		unlink(from);
		return 0;
	}
	struct stat status;
	if (errno == EEXIST || !lstat(to, &status))
		return EEXIST;
	return rename(from, to) ? errno : 0;
}

static char *with_infix(const char *path, const char *infix)
{
	const char *suffix = text_ends_with(path, ".krec") ? ".krec" : "";
	return xasprintf("%.*s-%s%s", (int)(strlen(path) - strlen(suffix)), path, infix, suffix);
}

static struct error *take_name(struct output_file *file, const char *temporary)
{
	struct error *error = file->naming == OUTPUT_REPLACES ? keep_as_old(file->path) : NULL;
	if (error)
		return error;
	AUTO_FREE char *name = xstrdup(file->path);
	int errnum;
	for (int number = 2; (errnum = rename_to_free_name(temporary, name)) == EEXIST; number++) {
		AUTO_FREE char *infix = xasprintf("%d", number);
		free(name);
		name = with_infix(file->path, infix);
	}
	if (errnum)
		return error_format("cannot create %s: %s; give -o another name", name,
				    strerror(errnum));
	if (file->naming == OUTPUT_REPLACES && strcmp(name, file->path) != 0)
		text_diagnose("another krec is writing %s, so this recording goes to %s",
			      file->path, name);
	free(file->path);
	file->path = TAKE(name);
	return NULL;
}

/* Moves the bytes and the descriptor's number to the new file. The old one's space is free first.
 */
static struct error *move_into(struct output_file *file, int fd)
{
	const off_t size = lseek(file->fd, 0, SEEK_CUR);
	AUTO_FREE uint8_t *bytes = xmalloc((size_t)MAX(size, 1));
	if (size < 0 || !file_read_at(file->fd, 0, bytes, (size_t)size) ||
	    dup3(fd, file->fd, O_CLOEXEC) < 0)
		return error_errno(errno, "cannot create %s", file->path);
	const int errnum = file_write_all(fd, bytes, (size_t)size);
	return errnum ? error_errno(errnum, "cannot write %s", file->path) : NULL;
}

struct error *output_file_commit(struct output_file *file)
{
	if (file->is_stream)
		return NULL;
	AUTO_FREE char *temporary = NULL;
	AUTO_CLOSE int fd = -1;
	struct error *error = create_beside(file->path, &temporary, &fd);
	if (error)
		return error;
	/* Some file systems have no locks, or no owners; the recording is as good. */
	flock(fd, LOCK_EX | LOCK_NB);
	error = move_into(file, fd) ?: take_name(file, temporary);
	if (error)
		unlink(temporary);
	else if (fchown(fd, sudo_id("SUDO_UID"), sudo_id("SUDO_GID")))
		return NULL;
	return error;
}

struct error *output_file_locate(struct output_file *file)
{
	struct stat status;
	if (file->is_stream || is_at(file->fd, file->path) || fstat(file->fd, &status))
		return NULL;
	if (!status.st_nlink)
		return error_format("%s was removed or replaced while krec wrote it; record again",
				    file->path);
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", file->fd);
	char *path = realpath(link, NULL);
	if (path) {
		free(file->path);
		file->path = path;
	}
	return NULL;
}

struct error *output_file_close(struct output_file *file)
{
	if (!file->path)
		return NULL;
	struct error *error =
		file->fd >= 0 && close(file->fd) ? error_errno(errno, "%s", file->path) : NULL;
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
	return with_infix(path, date);
}
