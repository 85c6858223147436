/* krec: records a profile that explains itself on any other machine. */
#include "libcommon/base/text.h"
#include "libcommon/base/version.h"
#include "record/events/list.h"
#include "record/events/tracefs.h"
#include "record/host/workload.h"
#include "record/session.h"
#include "record/summary.h"

#include <fcntl.h>
#include <unistd.h>

static int fail(struct error *error)
{
	text_diagnose("%s", error->message);
	error_destroy(error);
	return EXIT_KREC_FAILED;
}

/* A dump that fails does not end a flight recorder: the next may succeed. */
static void write_dump(struct worker *worker, size_t *said)
{
	struct recording recording = { 0 };
	struct error *error = worker_dump(worker, &recording);
	if (error)
		fail(error);
	else if (!worker->input.settings->quiet)
		summary_print(worker, &recording, said);
	free(recording.path);
}

static int run_worker(const struct worker_input *input)
{
	static struct worker worker;
	const struct settings *settings = input->settings;
	struct error *error = worker_start(&worker, input);
	if (error)
		return fail(error);
	size_t said = 0;
	if (settings->verbose)
		summary_print_setup(&worker);
	/* A long wait for the wrong processes is better cut short. */
	if ((settings->last_ns || worker.recorder.account.earlier_count) && !settings->quiet)
		summary_print_notes(input->notes, &said);
	if (settings->last_ns && !settings->quiet) {
		text_diagnose("keeping the last %g s; kill -USR2 %u writes them to a file",
			      (double)settings->last_ns / 1e9, machine_self()->pid);
	}
	for (enum worker_state state; (state = worker_step(&worker)) != WORKER_DONE;)
		if (state == WORKER_WANTS_DUMP)
			write_dump(&worker, &said);
	struct recording recording = { 0 };
	error = worker_stop(&worker, &recording);
	if (!error && !settings->quiet)
		summary_print(&worker, &recording, &said);
	if (settings->verbose)
		text_diagnose("the queue held at most %s",
			      text_size(queue_peak_memory(worker.queue)).text);
	free(recording.path);
	return error ? fail(error) : 0;
}

static void list_events(const char *word)
{
	struct tracefs tracefs;
	tracefs_init(&tracefs);
	event_list_print(stdout,
			 &(struct event_dirs){ .pmu_dir = PMU_DIR, .tracefs_dir = tracefs.dir },
			 word);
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
	struct error *error = settings_parse(&settings, argc, argv);
	if (!error && settings.action == ACTION_RECORD && settings.target.user)
		error = target_add_user(&settings.target);
	int status = 0;
	if (error)
		status = fail(error);
	else if (settings.action == ACTION_HELP)
		settings_print_help(stdout);
	else if (settings.action == ACTION_VERSION)
		printf("krec " PROGRAM_VERSION " (format %d)\n", FORMAT_VERSION);
	else if (settings.action == ACTION_LIST)
		list_events(settings.command ? settings.command[0] : NULL);
	else
		status = session_run(&settings, run_worker);
	settings_deinit(&settings);
	return status;
}
