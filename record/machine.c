#include "record/machine.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "libcommon/base/version.h"
#include "libcommon/linux/proc_text.h"
#include "record/folder.h"
#include "record/settings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CPU_DIR "/sys/devices/system/cpu"
#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

void machine_add_fact(fact_vec *facts, const char *key, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vec_push(facts, (struct fact){ xstrdup(key), xvasprintf(format, args) });
	va_end(args);
}

void machine_free_facts(fact_vec *facts)
{
	vec_for_each(fact, facts) {
		free(fact->key);
		free(fact->value);
	}
	vec_deinit(facts);
}

/* What follows `key` on a line near the start of a file, without padding and quotes, or NULL. */
static char *find_value(const char *path, const char *key)
{
	char start[4 * KIB];
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t got = fd < 0 ? 0 : read(fd, start, sizeof(start) - 1);
	start[MAX(got, 0)] = '\0';
	for (const char *at = start; (at = strstr(at, key)); at++) {
		if (at == start || at[-1] == '\n') {
			at += strlen(key);
			at += strspn(at, " \t:=\"");
			return xstrndup(at, strcspn(at, "\"\n"));
		}
	}
	return NULL;
}

static void describe_cpu(fact_vec *facts)
{
	AUTO_FREE char *model = find_value("/proc/cpuinfo", "model name");
	AUTO_FREE char *maker = model ? NULL : find_value("/proc/cpuinfo", "CPU implementer");
	AUTO_FREE char *part = model ? NULL : find_value("/proc/cpuinfo", "CPU part");
	if (model)
		machine_add_fact(facts, FACT_CPU_MODEL, "%s", model);
	else if (maker && part)
		machine_add_fact(facts, FACT_CPU_MODEL, "implementer %s, part %s", maker, part);
	AUTO_VEC u32_vec online = { 0 };
	machine_list_cpus("online", &online);
	machine_add_fact(facts, FACT_CPUS, "%zu", online.len);

	AUTO_FOLDER struct folder names = folder_list(CPU_DIR "/vulnerabilities");
	vec_for_each(name, &names) {
		AUTO_FREE char *state = file_read_line(CPU_DIR "/vulnerabilities/%s", *name);
		AUTO_FREE char *key = xasprintf(FACT_MITIGATION_PREFIX "%s", *name);
		if (state)
			machine_add_fact(facts, key, "%s", state);
	}
}

void machine_describe(fact_vec *facts)
{
	machine_add_fact(facts, FACT_RECORDER, "krec " PROGRAM_VERSION);
	machine_add_fact(facts, FACT_ARCH, "%s", arch_name(arch_of_host()));
	struct utsname names;
	if (uname(&names) == 0) {
		machine_add_fact(facts, FACT_HOST, "%s", names.nodename);
		machine_add_fact(facts, FACT_KERNEL, "%s", names.release);
		machine_add_fact(facts, FACT_KERNEL_VERSION, "%s", names.version);
	}
	const struct build_id id = machine_read_build_id("/sys/kernel/notes");
	if (id.size)
		machine_add_fact(facts, FACT_KERNEL_BUILD_ID, "%s", build_id_format(&id).text);
	AUTO_FREE char *os = find_value("/etc/os-release", "PRETTY_NAME");
	if (os)
		machine_add_fact(facts, FACT_OS, "%s", os);
	machine_add_fact(facts, FACT_MEMORY, "%" PRIu64,
			 (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize());
	describe_cpu(facts);
}

void machine_list_cpus(const char *list, u32_vec *out)
{
	AUTO_FREE char *text = file_read_line(CPU_DIR "/%s", list);
	if (text && text_parse_ranges(text, MAX_CPU, out))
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
	return machine_inode(CPU_DIR "/cpu%u/topology", cpu)
		       ?: !machine_inode(CPU_DIR "/cpu%u", cpu);
}

static uint64_t namespace_offset_ns;

static void read_namespace_offset(void)
{
	AUTO_FREE char *offset = find_value("/proc/self/timens_offsets", "monotonic");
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

bool machine_in_pid_namespace(void)
{
	const uint64_t inode = machine_inode("/proc/self/ns/pid");
	return inode && inode != INITIAL_PID_NAMESPACE_INODE;
}
