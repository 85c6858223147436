#include "record/machine.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "libcommon/linux/proc_text.h"
#include "record/perf_api.h"
#include "record/settings.h"

#include <linux/capability.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU
#define INITIAL_USER_NAMESPACE_INODE 0xeffffffdU

void machine_list_cpus(const char *list, u32_vec *out)
{
	AUTO_FREE char *text = file_read_line("%s" CPU_DIR "/%s", perf_api_root(), list);
	if (text && parse_ranges(text, MAX_CPU, out))
		return;
	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
		vec_push(out, (uint32_t)cpu);
}

uint64_t machine_inode(const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	AUTO_FREE char *path = xvasprintf(path_format, args);
	va_end(args);
	struct stat status;
	return stat(path, &status) ? 0 : status.st_ino;
}

uint64_t machine_cpu_generation(uint32_t cpu)
{
	/* The kernel makes this folder anew each time. Without sysfs, take the CPU to stay as it
	 * is. */
	return machine_inode("%s" CPU_DIR "/cpu%u/topology", perf_api_root(), cpu)
		       ?: !machine_inode("%s" CPU_DIR "/cpu%u", perf_api_root(), cpu);
}

static uint64_t namespace_offset_ns;

static void read_namespace_offset(void)
{
	AUTO_FREE char *offset = file_read_value("/proc/self/timens_offsets", "monotonic");
	if (offset) {
		char *rest;
		namespace_offset_ns = (uint64_t)strtoll(offset, &rest, 10) * NS_PER_S;
		namespace_offset_ns += strtoull(rest, NULL, 10);
	}
}

uint64_t machine_now_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, read_namespace_offset);
	return clock_now_ns() - namespace_offset_ns;
}

uint64_t machine_to_unix_ns(uint64_t time_ns)
{
	return clock_read_ns(CLOCK_REALTIME) - (machine_now_ns() - time_ns);
}

struct build_id machine_read_build_id(const char *path)
{
	AUTO_BUFFER struct buffer notes = { 0 };
	error_discard(file_read(path, 64 * KIB, &notes));
	return proc_text_find_build_id(notes.data, notes.len);
}

bool machine_has_capability(uint32_t capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[capability / 32].effective >> capability % 32 & 1;
}

bool machine_in_user_namespace(void)
{
	const uint64_t inode = machine_inode("/proc/self/ns/user");
	return inode && inode != INITIAL_USER_NAMESPACE_INODE;
}

bool machine_in_pid_namespace(void)
{
	const uint64_t inode = machine_inode("/proc/self/ns/pid");
	return inode && inode != INITIAL_PID_NAMESPACE_INODE;
}
