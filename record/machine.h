/* The machine that krec runs on: its CPUs, its clock and krec's privileges. */
#pragma once

#include "libcommon/base/kinds.h"
#include "libcommon/base/vec.h"

#define CPU_DIR "/sys/devices/system/cpu"

/* Appends the CPUs of a sysfs list: "present" or "online". */
void machine_list_cpus(const char *list, u32_vec *out);
/* A number that changes each time the CPU comes online; 0 while it is offline. */
uint64_t machine_cpu_generation(uint32_t cpu);

/* Now, on the clock of the kernel's records, which no time namespace shifts. */
uint64_t machine_now_ns(void);
/* A time of that clock as nanoseconds since 1970. */
uint64_t machine_to_unix_ns(uint64_t time_ns);

/* From a file of ELF notes in sysfs. Empty if there is none. */
struct build_id machine_read_build_id(const char *path);
/* Whether a CAP_* is in force. */
bool machine_has_capability(uint32_t capability);
bool machine_in_pid_namespace(void);
bool machine_in_user_namespace(void);
/* The inode number of a path, or 0. In sysfs it tells one life of a thing from the next. */
PRINTF_LIKE(1, 2) uint64_t machine_inode(const char *path_format, ...);
