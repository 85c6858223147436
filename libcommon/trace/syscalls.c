#include "libcommon/trace/syscalls.h"

#include <string.h>

enum {
	ROW_SIZE = 16,
	FIRST_COMMON = 424, /* from here on, all architectures number their calls alike */
};

/*
 * Each row has the names of ROW_SIZE numbers, with an empty one for a number that is not used. The
 * names are those of <asm/unistd.h>, and tests/e2e/trace_formats_test.sh compares them with it.
 */
/* clang-format off */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static const char *const x86_64_rows[] = {
	/* 0 */
	"read\0write\0open\0close\0stat\0fstat\0lstat\0poll\0lseek\0mmap\0mprotect\0munmap\0brk\0"
	"rt_sigaction\0rt_sigprocmask\0rt_sigreturn",
	/* 16 */
	"ioctl\0pread64\0pwrite64\0readv\0writev\0access\0pipe\0select\0sched_yield\0mremap\0"
	"msync\0mincore\0madvise\0shmget\0shmat\0shmctl",
	/* 32 */
	"dup\0dup2\0pause\0nanosleep\0getitimer\0alarm\0setitimer\0getpid\0sendfile\0socket\0"
	"connect\0accept\0sendto\0recvfrom\0sendmsg\0recvmsg",
	/* 48 */
	"shutdown\0bind\0listen\0getsockname\0getpeername\0socketpair\0setsockopt\0getsockopt\0"
	"clone\0fork\0vfork\0execve\0exit\0wait4\0kill\0uname",
	/* 64 */
	"semget\0semop\0semctl\0shmdt\0msgget\0msgsnd\0msgrcv\0msgctl\0fcntl\0flock\0fsync\0"
	"fdatasync\0truncate\0ftruncate\0getdents\0getcwd",
	/* 80 */
	"chdir\0fchdir\0rename\0mkdir\0rmdir\0creat\0link\0unlink\0symlink\0readlink\0chmod\0"
	"fchmod\0chown\0fchown\0lchown\0umask",
	/* 96 */
	"gettimeofday\0getrlimit\0getrusage\0sysinfo\0times\0ptrace\0getuid\0syslog\0getgid\0"
	"setuid\0setgid\0geteuid\0getegid\0setpgid\0getppid\0getpgrp",
	/* 112 */
	"setsid\0setreuid\0setregid\0getgroups\0setgroups\0setresuid\0getresuid\0setresgid\0"
	"getresgid\0getpgid\0setfsuid\0setfsgid\0getsid\0capget\0capset\0rt_sigpending",
	/* 128 */
	"rt_sigtimedwait\0rt_sigqueueinfo\0rt_sigsuspend\0sigaltstack\0utime\0mknod\0uselib\0"
	"personality\0ustat\0statfs\0fstatfs\0sysfs\0getpriority\0setpriority\0sched_setparam\0"
	"sched_getparam",
	/* 144 */
	"sched_setscheduler\0sched_getscheduler\0sched_get_priority_max\0sched_get_priority_min\0"
	"sched_rr_get_interval\0mlock\0munlock\0mlockall\0munlockall\0vhangup\0modify_ldt\0"
	"pivot_root\0_sysctl\0prctl\0arch_prctl\0adjtimex",
	/* 160 */
	"setrlimit\0chroot\0sync\0acct\0settimeofday\0mount\0umount2\0swapon\0swapoff\0reboot\0"
	"sethostname\0setdomainname\0iopl\0ioperm\0create_module\0init_module",
	/* 176 */
	"delete_module\0get_kernel_syms\0query_module\0quotactl\0nfsservctl\0getpmsg\0putpmsg\0"
	"afs_syscall\0tuxcall\0security\0gettid\0readahead\0setxattr\0lsetxattr\0fsetxattr\0"
	"getxattr",
	/* 192 */
	"lgetxattr\0fgetxattr\0listxattr\0llistxattr\0flistxattr\0removexattr\0lremovexattr\0"
	"fremovexattr\0tkill\0time\0futex\0sched_setaffinity\0sched_getaffinity\0"
	"set_thread_area\0io_setup\0io_destroy",
	/* 208 */
	"io_getevents\0io_submit\0io_cancel\0get_thread_area\0lookup_dcookie\0epoll_create\0"
	"epoll_ctl_old\0epoll_wait_old\0remap_file_pages\0getdents64\0set_tid_address\0"
	"restart_syscall\0semtimedop\0fadvise64\0timer_create\0timer_settime",
	/* 224 */
	"timer_gettime\0timer_getoverrun\0timer_delete\0clock_settime\0clock_gettime\0"
	"clock_getres\0clock_nanosleep\0exit_group\0epoll_wait\0epoll_ctl\0tgkill\0utimes\0"
	"vserver\0mbind\0set_mempolicy\0get_mempolicy",
	/* 240 */
	"mq_open\0mq_unlink\0mq_timedsend\0mq_timedreceive\0mq_notify\0mq_getsetattr\0"
	"kexec_load\0waitid\0add_key\0request_key\0keyctl\0ioprio_set\0ioprio_get\0inotify_init\0"
	"inotify_add_watch\0inotify_rm_watch",
	/* 256 */
	"migrate_pages\0openat\0mkdirat\0mknodat\0fchownat\0futimesat\0newfstatat\0unlinkat\0"
	"renameat\0linkat\0symlinkat\0readlinkat\0fchmodat\0faccessat\0pselect6\0ppoll",
	/* 272 */
	"unshare\0set_robust_list\0get_robust_list\0splice\0tee\0sync_file_range\0vmsplice\0"
	"move_pages\0utimensat\0epoll_pwait\0signalfd\0timerfd_create\0eventfd\0fallocate\0"
	"timerfd_settime\0timerfd_gettime",
	/* 288 */
	"accept4\0signalfd4\0eventfd2\0epoll_create1\0dup3\0pipe2\0inotify_init1\0preadv\0"
	"pwritev\0rt_tgsigqueueinfo\0perf_event_open\0recvmmsg\0fanotify_init\0fanotify_mark\0"
	"prlimit64\0name_to_handle_at",
	/* 304 */
	"open_by_handle_at\0clock_adjtime\0syncfs\0sendmmsg\0setns\0getcpu\0process_vm_readv\0"
	"process_vm_writev\0kcmp\0finit_module\0sched_setattr\0sched_getattr\0renameat2\0"
	"seccomp\0getrandom\0memfd_create",
	/* 320 */
	"kexec_file_load\0bpf\0execveat\0userfaultfd\0membarrier\0mlock2\0copy_file_range\0"
	"preadv2\0pwritev2\0pkey_mprotect\0pkey_alloc\0pkey_free\0statx\0io_pgetevents\0rseq\0"
	"uretprobe",
	/* 336 */
	"uprobe\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
};

static const char *const i386_rows[] = {
	/* 0 */
	"restart_syscall\0exit\0fork\0read\0write\0open\0close\0waitpid\0creat\0link\0unlink\0"
	"execve\0chdir\0time\0mknod\0chmod",
	/* 16 */
	"lchown\0break\0oldstat\0lseek\0getpid\0mount\0umount\0setuid\0getuid\0stime\0ptrace\0"
	"alarm\0oldfstat\0pause\0utime\0stty",
	/* 32 */
	"gtty\0access\0nice\0ftime\0sync\0kill\0rename\0mkdir\0rmdir\0dup\0pipe\0times\0prof\0"
	"brk\0setgid\0getgid",
	/* 48 */
	"signal\0geteuid\0getegid\0acct\0umount2\0lock\0ioctl\0fcntl\0mpx\0setpgid\0ulimit\0"
	"oldolduname\0umask\0chroot\0ustat\0dup2",
	/* 64 */
	"getppid\0getpgrp\0setsid\0sigaction\0sgetmask\0ssetmask\0setreuid\0setregid\0"
	"sigsuspend\0sigpending\0sethostname\0setrlimit\0getrlimit\0getrusage\0gettimeofday\0"
	"settimeofday",
	/* 80 */
	"getgroups\0setgroups\0select\0symlink\0oldlstat\0readlink\0uselib\0swapon\0reboot\0"
	"readdir\0mmap\0munmap\0truncate\0ftruncate\0fchmod\0fchown",
	/* 96 */
	"getpriority\0setpriority\0profil\0statfs\0fstatfs\0ioperm\0socketcall\0syslog\0"
	"setitimer\0getitimer\0stat\0lstat\0fstat\0olduname\0iopl\0vhangup",
	/* 112 */
	"idle\0vm86old\0wait4\0swapoff\0sysinfo\0ipc\0fsync\0sigreturn\0clone\0setdomainname\0"
	"uname\0modify_ldt\0adjtimex\0mprotect\0sigprocmask\0create_module",
	/* 128 */
	"init_module\0delete_module\0get_kernel_syms\0quotactl\0getpgid\0fchdir\0bdflush\0sysfs\0"
	"personality\0afs_syscall\0setfsuid\0setfsgid\0_llseek\0getdents\0_newselect\0flock",
	/* 144 */
	"msync\0readv\0writev\0getsid\0fdatasync\0_sysctl\0mlock\0munlock\0mlockall\0munlockall\0"
	"sched_setparam\0sched_getparam\0sched_setscheduler\0sched_getscheduler\0sched_yield\0"
	"sched_get_priority_max",
	/* 160 */
	"sched_get_priority_min\0sched_rr_get_interval\0nanosleep\0mremap\0setresuid\0getresuid\0"
	"vm86\0query_module\0poll\0nfsservctl\0setresgid\0getresgid\0prctl\0rt_sigreturn\0"
	"rt_sigaction\0rt_sigprocmask",
	/* 176 */
	"rt_sigpending\0rt_sigtimedwait\0rt_sigqueueinfo\0rt_sigsuspend\0pread64\0pwrite64\0"
	"chown\0getcwd\0capget\0capset\0sigaltstack\0sendfile\0getpmsg\0putpmsg\0vfork\0"
	"ugetrlimit",
	/* 192 */
	"mmap2\0truncate64\0ftruncate64\0stat64\0lstat64\0fstat64\0lchown32\0getuid32\0getgid32\0"
	"geteuid32\0getegid32\0setreuid32\0setregid32\0getgroups32\0setgroups32\0fchown32",
	/* 208 */
	"setresuid32\0getresuid32\0setresgid32\0getresgid32\0chown32\0setuid32\0setgid32\0"
	"setfsuid32\0setfsgid32\0pivot_root\0mincore\0madvise\0getdents64\0fcntl64\0\0",
	/* 224 */
	"gettid\0readahead\0setxattr\0lsetxattr\0fsetxattr\0getxattr\0lgetxattr\0fgetxattr\0"
	"listxattr\0llistxattr\0flistxattr\0removexattr\0lremovexattr\0fremovexattr\0tkill\0"
	"sendfile64",
	/* 240 */
	"futex\0sched_setaffinity\0sched_getaffinity\0set_thread_area\0get_thread_area\0"
	"io_setup\0io_destroy\0io_getevents\0io_submit\0io_cancel\0fadvise64\0\0exit_group\0"
	"lookup_dcookie\0epoll_create\0epoll_ctl",
	/* 256 */
	"epoll_wait\0remap_file_pages\0set_tid_address\0timer_create\0timer_settime\0"
	"timer_gettime\0timer_getoverrun\0timer_delete\0clock_settime\0clock_gettime\0"
	"clock_getres\0clock_nanosleep\0statfs64\0fstatfs64\0tgkill\0utimes",
	/* 272 */
	"fadvise64_64\0vserver\0mbind\0get_mempolicy\0set_mempolicy\0mq_open\0mq_unlink\0"
	"mq_timedsend\0mq_timedreceive\0mq_notify\0mq_getsetattr\0kexec_load\0waitid\0\0add_key\0"
	"request_key",
	/* 288 */
	"keyctl\0ioprio_set\0ioprio_get\0inotify_init\0inotify_add_watch\0inotify_rm_watch\0"
	"migrate_pages\0openat\0mkdirat\0mknodat\0fchownat\0futimesat\0fstatat64\0unlinkat\0"
	"renameat\0linkat",
	/* 304 */
	"symlinkat\0readlinkat\0fchmodat\0faccessat\0pselect6\0ppoll\0unshare\0set_robust_list\0"
	"get_robust_list\0splice\0sync_file_range\0tee\0vmsplice\0move_pages\0getcpu\0"
	"epoll_pwait",
	/* 320 */
	"utimensat\0signalfd\0timerfd_create\0eventfd\0fallocate\0timerfd_settime\0"
	"timerfd_gettime\0signalfd4\0eventfd2\0epoll_create1\0dup3\0pipe2\0inotify_init1\0"
	"preadv\0pwritev\0rt_tgsigqueueinfo",
	/* 336 */
	"perf_event_open\0recvmmsg\0fanotify_init\0fanotify_mark\0prlimit64\0name_to_handle_at\0"
	"open_by_handle_at\0clock_adjtime\0syncfs\0sendmmsg\0setns\0process_vm_readv\0"
	"process_vm_writev\0kcmp\0finit_module\0sched_setattr",
	/* 352 */
	"sched_getattr\0renameat2\0seccomp\0getrandom\0memfd_create\0bpf\0execveat\0socket\0"
	"socketpair\0bind\0connect\0listen\0accept4\0getsockopt\0setsockopt\0getsockname",
	/* 368 */
	"getpeername\0sendto\0sendmsg\0recvfrom\0recvmsg\0shutdown\0userfaultfd\0membarrier\0"
	"mlock2\0copy_file_range\0preadv2\0pwritev2\0pkey_mprotect\0pkey_alloc\0pkey_free\0"
	"statx",
	/* 384 */
	"arch_prctl\0io_pgetevents\0rseq\0\0\0\0\0\0\0semget\0semctl\0shmget\0shmctl\0shmat\0"
	"shmdt\0msgget",
	/* 400 */
	"msgsnd\0msgrcv\0msgctl\0clock_gettime64\0clock_settime64\0clock_adjtime64\0"
	"clock_getres_time64\0clock_nanosleep_time64\0timer_gettime64\0timer_settime64\0"
	"timerfd_gettime64\0timerfd_settime64\0utimensat_time64\0pselect6_time64\0ppoll_time64\0"
	"",
	/* 416 */
	"io_pgetevents_time64\0recvmmsg_time64\0mq_timedsend_time64\0mq_timedreceive_time64\0"
	"semtimedop_time64\0rt_sigtimedwait_time64\0futex_time64\0sched_rr_get_interval_time64\0"
	"\0\0\0\0\0\0\0",
};

static const char *const arm64_rows[] = {
	/* 0 */
	"io_setup\0io_destroy\0io_submit\0io_cancel\0io_getevents\0setxattr\0lsetxattr\0"
	"fsetxattr\0getxattr\0lgetxattr\0fgetxattr\0listxattr\0llistxattr\0flistxattr\0"
	"removexattr\0lremovexattr",
	/* 16 */
	"fremovexattr\0getcwd\0lookup_dcookie\0eventfd2\0epoll_create1\0epoll_ctl\0epoll_pwait\0"
	"dup\0dup3\0fcntl\0inotify_init1\0inotify_add_watch\0inotify_rm_watch\0ioctl\0"
	"ioprio_set\0ioprio_get",
	/* 32 */
	"flock\0mknodat\0mkdirat\0unlinkat\0symlinkat\0linkat\0renameat\0umount2\0mount\0"
	"pivot_root\0nfsservctl\0statfs\0fstatfs\0truncate\0ftruncate\0fallocate",
	/* 48 */
	"faccessat\0chdir\0fchdir\0chroot\0fchmod\0fchmodat\0fchownat\0fchown\0openat\0close\0"
	"vhangup\0pipe2\0quotactl\0getdents64\0lseek\0read",
	/* 64 */
	"write\0readv\0writev\0pread64\0pwrite64\0preadv\0pwritev\0sendfile\0pselect6\0ppoll\0"
	"signalfd4\0vmsplice\0splice\0tee\0readlinkat\0newfstatat",
	/* 80 */
	"fstat\0sync\0fsync\0fdatasync\0sync_file_range\0timerfd_create\0timerfd_settime\0"
	"timerfd_gettime\0utimensat\0acct\0capget\0capset\0personality\0exit\0exit_group\0"
	"waitid",
	/* 96 */
	"set_tid_address\0unshare\0futex\0set_robust_list\0get_robust_list\0nanosleep\0"
	"getitimer\0setitimer\0kexec_load\0init_module\0delete_module\0timer_create\0"
	"timer_gettime\0timer_getoverrun\0timer_settime\0timer_delete",
	/* 112 */
	"clock_settime\0clock_gettime\0clock_getres\0clock_nanosleep\0syslog\0ptrace\0"
	"sched_setparam\0sched_setscheduler\0sched_getscheduler\0sched_getparam\0"
	"sched_setaffinity\0sched_getaffinity\0sched_yield\0sched_get_priority_max\0"
	"sched_get_priority_min\0sched_rr_get_interval",
	/* 128 */
	"restart_syscall\0kill\0tkill\0tgkill\0sigaltstack\0rt_sigsuspend\0rt_sigaction\0"
	"rt_sigprocmask\0rt_sigpending\0rt_sigtimedwait\0rt_sigqueueinfo\0rt_sigreturn\0"
	"setpriority\0getpriority\0reboot\0setregid",
	/* 144 */
	"setgid\0setreuid\0setuid\0setresuid\0getresuid\0setresgid\0getresgid\0setfsuid\0"
	"setfsgid\0times\0setpgid\0getpgid\0getsid\0setsid\0getgroups\0setgroups",
	/* 160 */
	"uname\0sethostname\0setdomainname\0getrlimit\0setrlimit\0getrusage\0umask\0prctl\0"
	"getcpu\0gettimeofday\0settimeofday\0adjtimex\0getpid\0getppid\0getuid\0geteuid",
	/* 176 */
	"getgid\0getegid\0gettid\0sysinfo\0mq_open\0mq_unlink\0mq_timedsend\0mq_timedreceive\0"
	"mq_notify\0mq_getsetattr\0msgget\0msgctl\0msgrcv\0msgsnd\0semget\0semctl",
	/* 192 */
	"semtimedop\0semop\0shmget\0shmctl\0shmat\0shmdt\0socket\0socketpair\0bind\0listen\0"
	"accept\0connect\0getsockname\0getpeername\0sendto\0recvfrom",
	/* 208 */
	"setsockopt\0getsockopt\0shutdown\0sendmsg\0recvmsg\0readahead\0brk\0munmap\0mremap\0"
	"add_key\0request_key\0keyctl\0clone\0execve\0mmap\0fadvise64",
	/* 224 */
	"swapon\0swapoff\0mprotect\0msync\0mlock\0munlock\0mlockall\0munlockall\0mincore\0"
	"madvise\0remap_file_pages\0mbind\0get_mempolicy\0set_mempolicy\0migrate_pages\0"
	"move_pages",
	/* 240 */
	"rt_tgsigqueueinfo\0perf_event_open\0accept4\0recvmmsg\0\0\0\0\0\0\0\0\0\0\0\0",
	/* 256 */
	"\0\0\0\0wait4\0prlimit64\0fanotify_init\0fanotify_mark\0name_to_handle_at\0"
	"open_by_handle_at\0clock_adjtime\0syncfs\0setns\0sendmmsg\0process_vm_readv\0"
	"process_vm_writev",
	/* 272 */
	"kcmp\0finit_module\0sched_setattr\0sched_getattr\0renameat2\0seccomp\0getrandom\0"
	"memfd_create\0bpf\0execveat\0userfaultfd\0membarrier\0mlock2\0copy_file_range\0preadv2\0"
	"pwritev2",
	/* 288 */
	"pkey_mprotect\0pkey_alloc\0pkey_free\0statx\0io_pgetevents\0rseq\0kexec_file_load\0\0\0"
	"\0\0\0\0\0\0",
};

static const char *const common_rows[] = {
	/* 424 */
	"pidfd_send_signal\0io_uring_setup\0io_uring_enter\0io_uring_register\0open_tree\0"
	"move_mount\0fsopen\0fsconfig\0fsmount\0fspick\0pidfd_open\0clone3\0close_range\0"
	"openat2\0pidfd_getfd\0faccessat2",
	/* 440 */
	"process_madvise\0epoll_pwait2\0mount_setattr\0quotactl_fd\0landlock_create_ruleset\0"
	"landlock_add_rule\0landlock_restrict_self\0memfd_secret\0process_mrelease\0futex_waitv\0"
	"set_mempolicy_home_node\0cachestat\0fchmodat2\0map_shadow_stack\0futex_wake\0"
	"futex_wait",
	/* 456 */
	"futex_requeue\0statmount\0listmount\0lsm_get_self_attr\0lsm_set_self_attr\0"
	"lsm_list_modules\0mseal\0setxattrat\0getxattrat\0listxattrat\0removexattrat\0"
	"open_tree_attr\0file_getattr\0file_setattr\0listns\0rseq_slice_yield",
	/* 472 */
	"fchroot\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */
/* clang-format on */

struct table {
	const char *const *rows;
	size_t row_count;
};

static const struct table common = { common_rows, ARRAY_SIZE(common_rows) };
static const struct table tables[ARCH_COUNT] = {
	[ARCH_X86_64] = { x86_64_rows, ARRAY_SIZE(x86_64_rows) },
	[ARCH_I386] = { i386_rows, ARRAY_SIZE(i386_rows) },
	[ARCH_ARM64] = { arm64_rows, ARRAY_SIZE(arm64_rows) },
};

static const char *look_up(const struct table *table, uint64_t index)
{
	if (index / ROW_SIZE >= table->row_count)
		return NULL;
	const char *name = table->rows[index / ROW_SIZE];
	for (index %= ROW_SIZE; index; index--)
		name += strlen(name) + 1;
	return *name ? name : NULL;
}

const char *syscalls_name(enum arch arch, uint64_t number)
{
	if ((unsigned)arch >= ARCH_COUNT || !tables[arch].rows)
		return NULL;
	return number < FIRST_COMMON ? look_up(&tables[arch], number)
				     : look_up(&common, number - FIRST_COMMON);
}
