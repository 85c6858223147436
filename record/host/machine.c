#include "record/host/machine.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/base/parse.h"
#include "libcommon/linux/kernel_abi.h"
#include "libcommon/linux/proc_text.h"
#include "record/host/perf_api.h"
#include "record/host/system_file.h"
#include "record/settings.h"

#include <pthread.h>
#include <sched.h>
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

size_t machine_usable_cpus(void)
{
	/* Room for the 8,192 that Linux can have. */
	cpu_set_t sets[8192 / CPU_SETSIZE];
	return sched_getaffinity(0, sizeof(sets), sets) ? 1
							: (size_t)CPU_COUNT_S(sizeof(sets), sets);
}

uint64_t machine_cpu_generation(uint32_t cpu)
{
	/* The kernel makes this folder anew each time. Without sysfs, take the CPU to stay as it
	 * is. */
	return machine_inode("%s" CPU_DIR "/cpu%u/topology", perf_api_root(), cpu)
		       ?: !machine_inode("%s" CPU_DIR "/cpu%u", perf_api_root(), cpu);
}

static struct machine_self self;

static bool is_in_namespace(const char *kind, uint64_t initial_inode)
{
	const uint64_t inode = machine_inode("/proc/self/ns/%s", kind);
	return inode && inode != initial_inode;
}

static void learn_self(void)
{
	self = (struct machine_self){
		.pid = (uint32_t)getpid(),
		.is_root = geteuid() == 0,
		.in_pid_namespace = is_in_namespace("pid", INITIAL_PID_NAMESPACE_INODE),
		.in_user_namespace = is_in_namespace("user", INITIAL_USER_NAMESPACE_INODE),
		.kptr_restrict = file_read_int("/proc/sys/kernel/kptr_restrict", 0),
	};
	char link[16] = { 0 };
	self.proc_is_foreign = readlink("/proc/self", link, sizeof(link) - 1) <= 0 ||
			       strtol(link, NULL, 10) != getpid();

	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capget, &header, sets) == 0)
		self.capabilities = (uint64_t)sets[1].effective << 32 | sets[0].effective;

	AUTO_FREE char *offset = file_read_value("/proc/self/timens_offsets", "monotonic");
	if (offset) {
		char *rest;
		self.clock_offset_ns = (uint64_t)strtoll(offset, &rest, 10) * NS_PER_S;
		self.clock_offset_ns += strtoull(rest, NULL, 10);
	}
}

const struct machine_self *machine_self(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, learn_self);
	return &self;
}

uint64_t machine_now_ns(void)
{
	return clock_now_ns() - machine_self()->clock_offset_ns;
}

uint64_t machine_to_unix_ns(uint64_t time_ns)
{
	return clock_read_ns(CLOCK_REALTIME) - (machine_now_ns() - time_ns);
}

struct build_id machine_read_build_id(const char *module)
{
	AUTO_BUFFER struct buffer notes = { 0 };
	if (!system_file_read(*module ? SYSTEM_MODULE_NOTES : SYSTEM_KERNEL_NOTES, 0, module,
			      &notes))
		return (struct build_id){ 0 };
	return proc_text_find_build_id(notes.data, notes.len);
}
