/* krec: records a profile that explains itself on any other machine. */
#include "libcommon/base/text.h"
#include "libcommon/base/version.h"
#include "record/events/list.h"
#include "record/summary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static int fail(struct error *error, int status)
{
	text_diagnose("%s", error->message);
	error_destroy(error);
	return status;
}

/* A dump that fails does not end a flight recorder: the next may succeed. */
static void write_dump(struct session *session, size_t *said)
{
	struct recording recording = { 0 };
	struct error *error = session_dump(session, &recording);
	if (error)
		fail(error, 0);
	else if (!session->settings->quiet)
		summary_print(session, &recording, said);
	free(recording.path);
}

static int run(struct session *session, const struct settings *settings)
{
	struct error *error = session_start(session, settings);
	if (error) {
		workload_terminate(&session->workload);
		return fail(error, session->workload.exit_status ?: EXIT_KREC_FAILED);
	}
	size_t said = 0;
	if (settings->verbose)
		summary_print_setup(session);
	/* A long wait for the wrong processes is better cut short. */
	if ((settings->last_ns || session->recorder.account.earlier_count) && !settings->quiet)
		summary_print_notes(&session->notes, &said);
	if (settings->last_ns && !settings->quiet) {
		text_diagnose("keeping the last %g s; kill -USR2 %d writes them to a file",
			      (double)settings->last_ns / 1e9, getpid());
	}
	struct progress progress;
	progress_init(&progress, !settings->quiet);
	for (enum session_state state; (state = session_step(session)) != SESSION_OVER;) {
		if (state == SESSION_WANTS_DUMP) {
			progress_clear(&progress);
			write_dump(session, &said);
		}
		summary_show_status(session, &progress);
	}
	struct recording recording = { 0 };
	error = session_stop(session, &recording);
	progress_clear(&progress);
	if (!error && !settings->quiet)
		summary_print(session, &recording, &said);
	if (settings->verbose)
		text_diagnose("the queue held at most %s",
			      text_size(queue_peak_memory(session->queue)).text);
	free(recording.path);
	if (error)
		return fail(error, EXIT_KREC_FAILED);
	return session->command_ended_it ? session->workload.exit_status : 0;
}

static void list_events(const char *word)
{
	struct tracefs tracefs;
	tracefs_init(&tracefs);
	event_list_print(stdout, &(struct event_sources){ PMU_DIR, tracefs.dir, NULL }, word);
	tracefs_deinit(&tracefs);
}

/* Else the recording could become descriptor 2, and get the messages written into it. */
static void occupy_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			return;
}

int main(int argc, char **argv)
{
	alloc_set_failure_status(EXIT_KREC_FAILED);
	occupy_standard_descriptors();
	struct settings settings;
	struct session session = { 0 };
	struct error *error = settings_parse(&settings, argc, argv);
	int status = 0;
	if (error)
		status = fail(error, EXIT_KREC_FAILED);
	else if (settings.action == ACTION_HELP)
		settings_print_help(stdout);
	else if (settings.action == ACTION_VERSION)
		printf("krec " PROGRAM_VERSION " (format %d)\n", FORMAT_VERSION);
	else if (settings.action == ACTION_LIST)
		list_events(settings.command ? settings.command[0] : NULL);
	else
		status = run(&session, &settings);
	session_deinit(&session);
	settings_deinit(&settings);
	return status;
}
