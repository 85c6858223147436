#include "record/host/workload.h"

#include "libcommon/base/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void run_child(int socket, char **argv, bool stdout_to_stderr)
{
	char go;
	/* The end of the stream means that krec has given up. */
	if (read(socket, &go, 1) != 1)
		_exit(EXIT_KREC_FAILED);
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);
	const int errnum = errno;
	_exit(file_write_all(socket, &errnum, sizeof(errnum)) ? EXIT_KREC_FAILED : EXIT_CANNOT_RUN);
}

struct error *workload_init(struct workload *workload, char **argv, bool stdout_to_stderr)
{
	int sockets[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return error_errno(errno, "cannot start %s (see ulimit -n)", argv[0]);
	const pid_t pid = fork();
	file_close(&sockets[pid == 0 ? 0 : 1]);
	if (pid == 0)
		run_child(sockets[1], argv, stdout_to_stderr);
	if (pid < 0) {
		file_close(&sockets[0]);
		return error_errno(errno, "cannot start %s (see ulimit -u)", argv[0]);
	}
	*workload = (struct workload){ .pid = (uint32_t)pid, .argv = argv, .socket = sockets[0] };
	return NULL;
}

struct error *workload_start(struct workload *workload)
{
	int errnum = 0;
	if (send(workload->socket, "", 1, MSG_NOSIGNAL) == 1)
		while (read(workload->socket, &errnum, sizeof(errnum)) < 0 && errno == EINTR)
			continue;
	file_close(&workload->socket);
	if (!errnum)
		return NULL;
	waitpid((pid_t)workload->pid, NULL, 0);
	workload->pid = 0;
	workload->could_not_run = true;
	workload->exit_status = errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	if (errnum == ENOENT && strcmp(workload->argv[0], "record") == 0)
		return error_format("record: command not found; krec has no subcommands, so leave "
				    "that word out");
	if (errnum == ENOENT && !strchr(workload->argv[0], '/'))
		return error_format(
			"%s: command not found; for a program in this folder, write ./%s",
			workload->argv[0], workload->argv[0]);
	return error_errno(errnum, "cannot run %s", workload->argv[0]);
}

bool workload_reap(struct workload *workload)
{
	int status;
	if (!workload->pid || waitpid((pid_t)workload->pid, &status, WNOHANG) <= 0)
		return false;
	workload->pid = 0;
	workload->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

void workload_terminate(struct workload *workload)
{
	if (workload->pid)
		kill((pid_t)workload->pid, SIGTERM);
}

void workload_deinit(struct workload *workload)
{
	if (workload->argv)
		file_close(&workload->socket);
	for (int waited_ms = 0; workload->pid && !workload_reap(workload) && waited_ms < 1000;
	     waited_ms++)
		usleep(1000);
}
