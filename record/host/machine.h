/* The machine that krec runs on: its CPUs, its clock and krec's privileges. */
#pragma once

#include "libcommon/base/kinds.h"
#include "libcommon/base/vec.h"

#define CPU_DIR "/sys/devices/system/cpu"

/* Appends the CPUs of a sysfs list: "present" or "online". */
void machine_list_cpus(const char *list, u32_vec *out);
/* How many CPUs the calling thread may run on. */
size_t machine_usable_cpus(void);
/* A number that changes each time the CPU comes online; 0 while it is offline. */
uint64_t machine_cpu_generation(uint32_t cpu);

/* Now, on the clock of the kernel's records, which no time namespace shifts. */
uint64_t machine_now_ns(void);
/* A time of that clock as nanoseconds since 1970. */
uint64_t machine_to_unix_ns(uint64_t time_ns);

/* Of a loaded module, or of the kernel for "". Empty if there is none. */
struct build_id machine_read_build_id(const char *module);

/* How krec was started. The worker gives all of it up, but must still give the right advice. */
struct machine_self {
	uint32_t pid;
	bool is_root;
	bool in_pid_namespace;
	bool in_user_namespace;
	bool proc_is_foreign; /* it does not number processes as krec's PID namespace does */
	uint64_t capabilities;
	uint64_t clock_offset_ns; /* of a time namespace */
	int64_t kptr_restrict;
};

/* Found out by the first call, which must come before the worker starts. */
const struct machine_self *machine_self(void);

/* Whether a CAP_* was in force then. */
static inline bool machine_has_capability(uint32_t capability)
{
	return machine_self()->capabilities >> capability & 1;
}

/* The inode number of a path, or 0. In sysfs it tells one life of a thing from the next. */
PRINTF_LIKE(1, 2) uint64_t machine_inode(const char *path_format, ...);
