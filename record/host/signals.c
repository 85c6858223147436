#include "record/host/signals.h"

#include "record/host/workload.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int wakeup_fd = -1;
static atomic_int stop_requests;
static atomic_bool dump_requested;
static atomic_int companion_pid;

void signals_wake(void)
{
	eventfd_write(wakeup_fd, 1);
}

static void handle(int number)
{
	const int saved = errno;
	if (number == SIGUSR2)
		dump_requested = true;
	else if (number != SIGCHLD && ++stop_requests >= 3)
		_exit(EXIT_KREC_FAILED);
	signals_wake();
	errno = saved;
}

struct error *signals_install(void)
{
	wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wakeup_fd < 0)
		return error_errno(errno,
				   "cannot start; raise the limit on open files (ulimit -n)");
	static const int handled[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR2, SIGCHLD };
	const struct sigaction action = { .sa_handler = handle,
					  .sa_flags = SA_RESTART | SA_NOCLDSTOP };
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++) {
		struct sigaction before;
		sigaction(handled[i], &action, &before);
		if (handled[i] == SIGHUP && before.sa_handler == SIG_IGN)
			sigaction(SIGHUP, &before, NULL); /* nohup */
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return NULL;
}

static void pass_on(int number)
{
	const int saved = errno;
	kill(companion_pid, number);
	errno = saved;
}

void signals_continue_with(uint32_t pid)
{
	if (pid)
		companion_pid = (int)pid;
	sigaction(SIGCONT,
		  &(struct sigaction){ .sa_handler = pid ? pass_on : SIG_DFL,
				       .sa_flags = SA_RESTART },
		  NULL);
}

int signals_fd(void)
{
	return wakeup_fd;
}

struct signals signals_take(void)
{
	eventfd_t ignored;
	eventfd_read(wakeup_fd, &ignored);
	return (struct signals){ .stop = stop_requests > 0,
				 .dump = atomic_exchange(&dump_requested, false) };
}
