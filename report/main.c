/* krep: reports on recordings. */
#include "libcommon/base/text.h"
#include "report/cli/modes.h"

#include <locale.h>
#include <signal.h>
#include <unistd.h>

enum {
	EXIT_USAGE = 2
};

static int fail(struct error *error, int status)
{
	text_diagnose("%s", error->message);
	error_destroy(error);
	return status;
}

static bool is_interactive(void)
{
	const char *term = getenv("TERM") ?: "";
	return isatty(STDOUT_FILENO) && *term && !text_terminal_is_dumb();
}

int main(int argc, char **argv)
{
	/* Numbers stay in the C locale, for the programs that read ours. */
	setlocale(LC_CTYPE, "");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	alloc_prefer_huge_pages();
	CLEANUP(request_deinit) struct request request;
	struct error *error = request_parse(&request, argc, argv, is_interactive());
	if (error)
		return fail(error, EXIT_USAGE);

	struct invocation invocation;
	invocation_init(&invocation, &request);
	error = mode_table[request.mode].run(&invocation);
	struct error *late_error = invocation_finish(&invocation);
	if (error)
		error_destroy(late_error);
	else
		error = late_error;
	return error ? fail(error, invocation.is_misused ? EXIT_USAGE : EXIT_FAILURE)
		     : invocation.status;
}
