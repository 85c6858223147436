/*
 * The way to the kernel's perf interface: perf_event_open(2), and the files that describe it.
 * Everything that decides which events to open goes through here, so a test that defines these
 * functions itself, in place of perf_api.c, runs those decisions against a model of a machine.
 */
#pragma once

#include "libcommon/base/compiler.h"
#include "libcommon/linux/kernel_abi.h"

/* A descriptor, or -1 and errno. */
int perf_api_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
/* Likewise as a member of the group that leader_fd leads, unless that is -1. */
int perf_api_open_in_group(const struct perf_event_attr *attr, int pid, int cpu, int leader_fd,
			   unsigned long flags);
/* For a tracepoint or a probe, once. The copies that children inherit obey it. 0 or an errno. */
int perf_api_set_filter(int fd, const char *expression);
/* Sends an event's records to another's ring, and gives the ID they will carry. 0 or an errno. */
int perf_api_redirect(int fd, int ring_fd, uint64_t *ret_id);
/* What stands before /sys and /proc/sys in the paths of CPUs and of perf's limits. */
const char *perf_api_root(void);
