#include "record/host/perf_api.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_api_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	return perf_api_open_in_group(attr, pid, cpu, -1, flags);
}

int perf_api_open_in_group(const struct perf_event_attr *attr, int pid, int cpu, int leader_fd,
			   unsigned long flags)
{
	/* The kernel writes to the attributes when it finds them too large. */
	struct perf_event_attr copy = *attr;
	return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, leader_fd,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

int perf_api_set_filter(int fd, const char *expression)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, expression) ? errno : 0;
}

int perf_api_redirect(int fd, int ring_fd, uint64_t *ret_id)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) || ioctl(fd, PERF_EVENT_IOC_ID, ret_id)
		       ? errno
		       : 0;
}

const char *perf_api_root(void)
{
	return "";
}
