#include "record/host/system_file.h"

#include "libcommon/base/cursor.h"
#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/kernel_abi.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MAX_SIZE (64 * MIB)

/* What stands before a row's path. */
enum place {
	IN_ROOT,
	IN_PROCESS,
	IN_THREAD, /* through task/, where the kernel does not add up all the threads */
	IN_MODULE,
	IN_CGROUP,
	IN_TYPES,
};

static bool (*delegate)(enum system_file file, uint32_t id, const char *name, struct buffer *out);

bool system_file_is_cgroup_folder(const char *path)
{
	struct statfs status;
	return !statfs(path, &status) &&
	       (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

const char *system_file_cgroup_root(void)
{
	static const char *const usual[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/perf_event",
					     "/sys/fs/cgroup/unified" };
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (system_file_is_cgroup_folder(usual[i]))
			return usual[i];
	return "";
}

static bool read_contents(const char *path, struct buffer *out)
{
	return !error_discard(file_read(path, MAX_SIZE, out));
}

static bool read_names(const char *path, struct buffer *out)
{
	AUTO_FOLDER struct folder names = folder_list("%s", path);
	vec_for_each(name, &names)
		buffer_put_string(out, *name);
	return true;
}

static bool read_inode(const char *path, struct buffer *out)
{
	struct stat status;
	if (stat(path, &status))
		return false;
	buffer_put_uint(out, status.st_ino, 8);
	return true;
}

/* Section names start with dots, so this is no plain folder listing. */
static bool read_sections(const char *path, struct buffer *out)
{
	struct dirent **entries;
	const int count = scandir(path, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		AUTO_FREE char *addr = file_read_line("%s/%s", path, entry->d_name);
		buffer_put_string(out, entry->d_name);
		buffer_put_string(out, addr ?: "");
	}
	if (count >= 0)
		free(entries);
	return count >= 0;
}

static bool read_children_usage(const char *path, struct buffer *out)
{
	(void)path;
	struct rusage usage = { 0 };
	getrusage(RUSAGE_CHILDREN, &usage);
	buffer_put(out, &usage, sizeof(usage));
	return true;
}

static const struct {
	const char *path;
	bool (*read)(const char *path, struct buffer *out);
	enum place place;
	bool is_private;
	bool is_large;
} files[SYSTEM_FILE_COUNT] = {
	[SYSTEM_PROCESSES] = { "proc", read_names, .place = IN_ROOT },
	[SYSTEM_CPU_TIMES] = { "proc/stat", read_contents, .place = IN_ROOT },
	[SYSTEM_CHILDREN_USAGE] = { "", read_children_usage, .place = IN_ROOT },
	[SYSTEM_KALLSYMS] = { "proc/kallsyms", read_contents, .place = IN_ROOT, .is_large = true },
	[SYSTEM_MODULES] = { "proc/modules", read_contents, .place = IN_ROOT },
	[SYSTEM_KERNEL_NOTES] = { "sys/kernel/notes", read_contents, .place = IN_ROOT },
	[SYSTEM_TYPES] = { "", read_contents, .place = IN_TYPES, .is_large = true },
	[SYSTEM_THREADS] = { "task", read_names, .place = IN_PROCESS },
	[SYSTEM_STATUS] = { "status", read_contents, .place = IN_THREAD },
	[SYSTEM_COMM] = { "comm", read_contents, .place = IN_THREAD },
	[SYSTEM_CGROUP] = { "cgroup", read_contents, .place = IN_THREAD },
	[SYSTEM_THREAD_STAT] = { "stat", read_contents, .place = IN_THREAD },
	[SYSTEM_PROCESS_STAT] = { "stat", read_contents, .place = IN_PROCESS },
	[SYSTEM_SYSCALL] = { "syscall", read_contents, .place = IN_THREAD, .is_private = true },
	[SYSTEM_KERNEL_STACK] = { "stack", read_contents, .place = IN_THREAD, .is_private = true },
	[SYSTEM_COMMAND_LINE] = { "cmdline", read_contents, .place = IN_PROCESS,
				  .is_private = true },
	[SYSTEM_ENVIRONMENT] = { "environ", read_contents, .place = IN_PROCESS,
				 .is_private = true },
	[SYSTEM_MODULE_LOAD] = { "initstate", read_inode, .place = IN_MODULE },
	[SYSTEM_MODULE_NOTES] = { "notes/.note.gnu.build-id", read_contents, .place = IN_MODULE },
	[SYSTEM_MODULE_SECTIONS] = { "sections", read_sections, .place = IN_MODULE },
	[SYSTEM_CGROUP_ID] = { ".", read_inode, .place = IN_CGROUP },
	[SYSTEM_CGROUP_CHILDREN] = { ".", read_names, .place = IN_CGROUP },
};

/* NULL for a name that would lead elsewhere. */
static char *path_of(enum system_file file, uint32_t id, const char *name)
{
	const char *path = files[file].path;
	const bool is_plain = *name && *name != '.' && !strchr(name, '/');
	switch (files[file].place) {
	case IN_ROOT:
		return xasprintf("/%s", path);
	case IN_PROCESS:
		return xasprintf("/proc/%u/%s", id, path);
	case IN_THREAD:
		return xasprintf("/proc/%u/task/%u/%s", id, id, path);
	case IN_MODULE:
		return is_plain ? xasprintf("/sys/module/%s/%s", name, path) : NULL;
	case IN_TYPES:
		return is_plain ? xasprintf("/sys/kernel/btf/%s", name) : NULL;
	case IN_CGROUP:
		break;
	}
	const char *root = system_file_cgroup_root();
	AUTO_FREE char *whole = xasprintf("%s/%s/%s", root, name, path);
	return !*root || strstr(whole, "/../") ? NULL : TAKE(whole);
}

bool system_file_read_here(enum system_file file, uint32_t id, const char *name, struct buffer *out)
{
	AUTO_FREE char *path = path_of(file, id, name);
	return path && files[file].read(path, out);
}

bool system_file_read(enum system_file file, uint32_t id, const char *name, struct buffer *out)
{
	return (delegate ?: system_file_read_here)(file, id, name, out);
}

static struct folder list(enum system_file file, uint32_t id, const char *name)
{
	struct folder names = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	if (system_file_read(file, id, name, &text))
		for (struct cursor in = cursor_make(text.data, text.len); cursor_left(&in);)
			vec_push(&names, xstrdup(cursor_string(&in)));
	return names;
}

struct folder system_file_list(enum system_file file, const char *name)
{
	return list(file, 0, name);
}

void system_file_list_numbers(enum system_file file, uint32_t id, u32_vec *out)
{
	AUTO_FOLDER struct folder names = list(file, id, "");
	uint64_t number;
	vec_for_each(name, &names)
		if (parse_u64(*name, &number) && number <= UINT32_MAX)
			vec_push(out, (uint32_t)number);
	vec_sort(out, vec_compare_u32);
}

uint64_t system_file_inode(enum system_file file, const char *name)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (!system_file_read(file, 0, name, &bytes))
		return 0;
	struct cursor in = cursor_make(bytes.data, bytes.len);
	return cursor_u64(&in);
}

void system_file_delegate(bool (*read)(enum system_file file, uint32_t id, const char *name,
				       struct buffer *out))
{
	delegate = read;
}

bool system_file_is_private(enum system_file file)
{
	return files[file].is_private;
}

int system_file_open_large(enum system_file file, const char *name)
{
	AUTO_FREE char *path = files[file].is_large ? path_of(file, 0, name) : NULL;
	return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}
