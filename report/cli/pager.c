#include "report/cli/pager.h"

#include "libcommon/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* False if it did not start. A lone word runs without a shell, so that we notice. */
static bool spawn(char *command, int input, pid_t *ret_pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	sigset_t defaults;
	sigemptyset(&defaults);
	sigaddset(&defaults, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &defaults);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
	char *with_shell[] = { "sh", "-c", command, NULL };
	char **argv = with_shell + (strpbrk(command, " \t|&;<>$'\"~") ? 0 : 2);
	const int failure = posix_spawnp(ret_pid, argv[0], &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return !failure;
}

void pager_start(struct pager *pager)
{
	AUTO_FREE char *command = xstrdup(getenv("KREP_PAGER") ?: getenv("PAGER") ?: "less");
	int ends[2];
	if (!*command || strcmp(command, "cat") == 0 || pipe2(ends, O_CLOEXEC) != 0)
		return;
	/* Quit if it all fits, pass colours, cut long lines, and leave the text on the screen. */
	setenv("LESS", "FRSX", false);
	pid_t pid;
	if (spawn(command, ends[0], &pid)) {
		pager->pid = pid;
		dup2(ends[1], STDOUT_FILENO);
		/* Ctrl-C is the pager's now: dying of it would leave the pager and the shell on one
		 * terminal. */
		signal(SIGINT, SIG_IGN);
	}
	close(ends[0]);
	close(ends[1]);
}

void pager_finish(struct pager *pager)
{
	if (!pager->pid)
		return;
	close(STDOUT_FILENO);
	while (waitpid(pager->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	pager->pid = 0;
}
