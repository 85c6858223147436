#include "record/sandbox/confine.h"

#include "libcommon/base/text.h"
#include "libcommon/linux/kernel_abi.h"
#include "record/host/folder.h"
#include "record/host/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* Debian reserves it and gives it to no account, whereas daemons share that of nobody. */
	UNUSED_ID = 65533,
	MAX_BLIND_CLOSES = 1 << 20,
};

/* For a call that old kernel headers lack: SCMP_SYS would then give a number that matches nothing.
 */
#define NEWER_SYS(name) seccomp_syscall_resolve_name(#name)

static void close_unless_kept(const u32_vec *kept, uint32_t fd)
{
	if (fd > STDERR_FILENO && !bsearch(&fd, kept->data, kept->len, sizeof(fd), vec_compare_u32))
		close((int)fd);
}

static void close_others(u32_vec *kept)
{
	vec_sort(kept, vec_compare_u32);
	AUTO_FOLDER struct folder names = folder_list("/proc/self/fd");
	vec_for_each(name, &names)
		close_unless_kept(kept, (uint32_t)strtoul(*name, NULL, 10));
	for (uint32_t fd = 0; !names.len && fd < MAX_BLIND_CLOSES; fd++)
		close_unless_kept(kept, fd);
}

/* Root's files are open to root's ID alone. Not every container has another ID to give, though. */
static void leave_root(void)
{
	/* Without that capability, the broker could no longer end the worker. */
	if (geteuid() || !machine_has_capability(CAP_KILL))
		return;
	(void)!setgroups(0, NULL);
	(void)!setresgid(UNUSED_ID, UNUSED_ID, UNUSED_ID);
	(void)!setresuid(UNUSED_ID, UNUSED_ID, UNUSED_ID);
}

static struct error *drop_privileges(void)
{
	for (unsigned long capability = 0; !prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL);)
		capability++;
	leave_root();
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if ((machine_self()->capabilities || !geteuid()) && syscall(SYS_capset, &header, none))
		return error_errno(errno, "the worker cannot give up its capabilities");
	/* After the change of user, which resets both. Its memory holds other users' stacks. */
	prctl(PR_SET_DUMPABLE, 0UL);
	prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
	if ((uint32_t)getppid() != machine_self()->pid)
		return error_format("the broker has gone");
	prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL);
	return NULL;
}

/*
 * The frequent calls belong here: the kernel then does not run the filter, whose code has no name
 * in a profile. These functions return 0 or a negative errno.
 */
static int allow_plain_calls(scmp_filter_ctx filter)
{
	const int calls[] = {
		/* Descriptors that it has. Not the kinds of stat that also take a path. */
		SCMP_SYS(read),
		SCMP_SYS(pread64),
		SCMP_SYS(write),
		SCMP_SYS(writev),
		SCMP_SYS(dup),
		SCMP_SYS(close),
		SCMP_SYS(fstat),
		SCMP_SYS(poll),
		SCMP_SYS(ppoll),
		SCMP_SYS(sendmsg),
		SCMP_SYS(recvmsg),
		SCMP_SYS(eventfd2),
		/* Its own memory. */
		SCMP_SYS(brk),
		SCMP_SYS(mmap),
		SCMP_SYS(mprotect),
		SCMP_SYS(munmap),
		SCMP_SYS(mremap),
		/* Its own threads. */
		SCMP_SYS(futex),
		SCMP_SYS(set_robust_list),
		NEWER_SYS(rseq),
		SCMP_SYS(sched_yield),
		SCMP_SYS(sched_getaffinity),
		SCMP_SYS(getpid),
		SCMP_SYS(gettid),
		SCMP_SYS(exit),
		SCMP_SYS(exit_group),
		/* Its own signals. */
		SCMP_SYS(rt_sigaction),
		SCMP_SYS(rt_sigprocmask),
		SCMP_SYS(rt_sigreturn),
		SCMP_SYS(restart_syscall),
		/* The time, and what the C library asks by itself. */
		SCMP_SYS(clock_gettime),
		SCMP_SYS(clock_nanosleep),
		SCMP_SYS(getrandom),
		SCMP_SYS(sysinfo),
	};
	int result = 0;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		result = result ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	return result;
}

static int allow_limited_calls(scmp_filter_ctx filter)
{
	const uint64_t thread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
				CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID |
				CLONE_CHILD_CLEARTID;
	const struct {
		int call;
		unsigned argument;
		uint64_t mask;
		uint64_t value;
	} rules[] = {
		{ SCMP_SYS(madvise), 2, UINT32_MAX, MADV_DONTNEED },
		{ SCMP_SYS(madvise), 2, UINT32_MAX, MADV_HUGEPAGE },
		/* musl adds CLONE_DETACHED, which the kernel ignores. */
		{ SCMP_SYS(clone), 0, UINT32_MAX ^ CLONE_DETACHED, thread },
		{ SCMP_SYS(prctl), 0, UINT32_MAX, PR_SET_NAME },
		{ SCMP_SYS(tgkill), 0, UINT32_MAX, (uint32_t)getpid() }, /* for abort() */
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFD },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_DUPFD_CLOEXEC },
	};
	/* A filter cannot see its flags. On this answer, the C library uses clone. */
	int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), NEWER_SYS(clone3), 0);
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		result = result
				 ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, rules[i].call, 1,
						     SCMP_CMP(rules[i].argument, SCMP_CMP_MASKED_EQ,
							      rules[i].mask, rules[i].value));
	return result;
}

/* Other calls fail rather than kill: a C library may try one, and do without. */
static int load_filter(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	if (!filter)
		return -ENOSYS;
	seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
	/* Before Linux 5.16, a filter also brings slow defences that are meant for a JIT's host. */
	seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
	seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(EPERM));
	const int result = allow_plain_calls(filter) ?: allow_limited_calls(filter) ?: seccomp_load(filter);
	seccomp_release(filter);
	return result;
}

struct error *confine(u32_vec *kept)
{
	close_others(kept);
	struct error *error = drop_privileges();
	const int result = error ? 0 : load_filter();
	if (result)
		text_diagnose("warning: seccomp is unavailable (%s), so the worker runs without "
			      "its filter on system calls; it has given up its capabilities",
			      strerror(-result));
	return error;
}
