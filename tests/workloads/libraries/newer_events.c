/*
 * Preloaded into perf, this makes it ask for what only newer versions do, so that the file has the
 * kernel's own records. With -DINHERIT that is counters that are read with samples and inherited;
 * else it is deferred call chains.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>

static void renew(struct perf_event_attr *attr)
{
#ifdef INHERIT
	if (attr->sample_type & PERF_SAMPLE_READ)
		attr->inherit = 1;
#else
	/* defer_callchain and defer_output, among the flags after read_format. */
	uint64_t *flags = (uint64_t *)&attr->read_format + 1;
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		*flags |= UINT64_C(3) << 38;
#endif
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	long args[6];
	va_list list;
	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open)
		renew((struct perf_event_attr *)args[0]);
	return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
