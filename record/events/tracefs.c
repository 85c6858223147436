#include "record/events/tracefs.h"

#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"

#include <fnmatch.h>
#include <unistd.h>

/* Linux 5.2's calls for mounting, which glibc has only since 2.36. All architectures share them. */
enum {
	CALL_FSOPEN = 430,
	CALL_FSCONFIG = 431,
	CALL_FSMOUNT = 432,
	CLOSE_ON_EXEC = 1,
	COMMAND_CREATE = 6,
	READ_ONLY = 1,
};

void tracefs_init(struct tracefs *tracefs)
{
	static const char *const usual[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
	*tracefs = (struct tracefs){ .mount_fd = -1 };
	for (size_t i = 0; i < ARRAY_SIZE(usual) && !tracefs->dir; i++)
		if (machine_inode("%s/events", usual[i]))
			tracefs->dir = xstrdup(usual[i]);
	if (tracefs->dir)
		return;
	AUTO_CLOSE int context = (int)syscall(CALL_FSOPEN, "tracefs", CLOSE_ON_EXEC);
	if (context >= 0 && syscall(CALL_FSCONFIG, context, COMMAND_CREATE, NULL, NULL, 0) == 0)
		tracefs->mount_fd = (int)syscall(CALL_FSMOUNT, context, CLOSE_ON_EXEC, READ_ONLY);
	if (tracefs->mount_fd >= 0)
		tracefs->dir = xasprintf("/proc/self/fd/%d", tracefs->mount_fd);
}

void tracefs_deinit(struct tracefs *tracefs)
{
	free(TAKE(tracefs->dir));
	file_close(&tracefs->mount_fd);
}

const char *tracefs_remedy(void)
{
	AUTO_BUFFER struct buffer kinds = { 0 };
	if (!error_discard(file_read("/proc/filesystems", MIB, &kinds)) &&
	    !strstr(buffer_text(&kinds), "\ttracefs\n"))
		return "boot a kernel that has it (CONFIG_FTRACE)";
	return remedy_for_refusal(CAP_SYS_ADMIN);
}

struct folder tracefs_match(const char *dir, const char *system, const char *name)
{
	struct folder found = { 0 };
	AUTO_FOLDER struct folder systems = folder_list("%s/events", dir);
	vec_for_each(its_system, &systems) {
		if (fnmatch(system, *its_system, 0))
			continue;
		AUTO_FOLDER struct folder names = folder_list("%s/events/%s", dir, *its_system);
		vec_for_each(its_name, &names)
			if (!fnmatch(name, *its_name, 0) &&
			    machine_inode("%s/events/%s/%s/format", dir, *its_system, *its_name))
				vec_push(&found, xasprintf("%s:%s", *its_system, *its_name));
	}
	return found;
}

uint32_t tracefs_find_id(const char *dir, const char *system, const char *name)
{
	AUTO_FREE char *text = dir ? file_read_line("%s/events/%s/%s/id", dir, system, name) : NULL;
	uint64_t id;
	return text && parse_u64(text, &id) ? (uint32_t)id : NO_ID;
}

char *tracefs_read_format(const char *dir, const char *system, const char *name)
{
	if (!dir)
		return NULL;
	AUTO_FREE char *path = xasprintf("%s/events/%s/%s/format", dir, system, name);
	AUTO_BUFFER struct buffer format = { 0 };
	return error_discard(file_read(path, MIB, &format)) ? NULL : xstrdup(buffer_text(&format));
}

uint32_t tracefs_find_field(const char *dir, const char *system, const char *name,
			    const char *field)
{
	AUTO_FREE char *format = tracefs_read_format(dir, system, name);
	AUTO_FREE char *wanted = xasprintf(" %s;\toffset:", field);
	const char *found = format ? strstr(format, wanted) : NULL;
	return found ? (uint32_t)strtoul(found + strlen(wanted), NULL, 10) : NO_ID;
}
