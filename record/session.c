#include "record/session.h"

#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "record/broker/broker.h"
#include "record/closer.h"
#include "record/events/choice.h"
#include "record/events/tracefs.h"
#include "record/events/wait_streams.h"
#include "record/host/signals.h"
#include "record/host/thread.h"
#include "record/probe_lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct session {
	const struct settings *settings;
	struct notes notes;
	struct workload workload;
	struct outputs outputs;
	struct perf_features features;
	struct tracefs tracefs;
	event_spec_vec specs;
	u32_vec tracepoint_fds;
	struct target target;
	struct sampler sampler;
	struct kcore *kcore;
	fact_list facts;
	struct broker_result result;
};

static void raise_limit(unsigned resource)
{
	struct rlimit limit;
	if (!getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

static struct error *open_events(struct session *session)
{
	const struct settings *settings = session->settings;
	struct error *error = features_find(&session->features);
	error = error
			?: target_init(&session->target, &settings->target, &session->features,
				       session->workload.pid);
	if (error)
		return error;
	if (settings->sampling.off_cpu && session->features.cpu_wide && !session->target.cpu_wide)
		session->target.cpu_wide = session->target.filtered =
			wait_streams_suit_whole_cpus(&session->target);
	tracefs_init(&session->tracefs);
	const struct event_dirs dirs = { PMU_DIR, session->tracefs.dir, "/proc/kallsyms",
					 probe_lookup };
	error = event_choice_make(&(struct choice_input){ settings, &dirs, &session->features,
							  &session->target, &session->notes,
							  &session->tracepoint_fds },
				  &session->specs);
	return error
		       ?: sampler_init(
				  &session->sampler,
				  &(struct sampler_input){ settings, &session->specs,
							   &session->features, &session->target,
							   session->tracefs.dir, &session->notes });
}

static void open_kcore(struct session *session)
{
	if (!session->features.kernel_samples || session->settings->capture.kcore == KCORE_NONE)
		return;
	struct error *error = kcore_open("/proc/kcore", &session->kcore);
	if (!error)
		return;
	notes_add(&session->notes, NOTE_KERNEL_TEXT, NO_ID,
		  "to annotate the kernel, give krep --vmlinux", "no kernel code is stored: %s",
		  error->message);
	/* The other causes have a remedy. */
	if (access("/proc/kcore", F_OK) != 0)
		notes_mark_usual(&session->notes);
	error_destroy(error);
}

static struct error *set_up(struct session *session)
{
	const struct settings *settings = session->settings;
	struct error *error = settings->command
				      ? workload_init(&session->workload, settings->command,
						      settings_output_is_stdout(settings->output))
				      : NULL;
	/* ssh then stops reading the keyboard, which `krep --top` needs at the other end. */
	AUTO_CLOSE int nothing = settings_output_is_stdout(settings->output)
					 ? open("/dev/null", O_RDONLY | O_CLOEXEC)
					 : -1;
	if (nothing >= 0)
		dup2(nothing, STDIN_FILENO);
	machine_self();
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_MEMLOCK);
	error = error ?: outputs_init(&session->outputs, settings);
	error = error ?: signals_install();
	error = error ?: open_events(session);
	if (error)
		return error;
	open_kcore(session);
	fact_list_add_machine(&session->facts);
	/* On a crowded machine, a fair share of a CPU is too little to unwind for all of them. */
	thread_raise_priority();
	return NULL;
}

static _Noreturn void become_worker(struct session *session, int socket, int log_fd,
				    int (*work)(const struct worker_input *input))
{
	prctl(PR_SET_NAME, THREAD_WORKER);
	/* The broker has the only say in this. `pkill -USR2 krec` reaches both. */
	signal(SIGUSR2, SIG_IGN);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(log_fd, fd);
	_exit(work(&(struct worker_input){ session->settings, &session->specs, &session->sampler,
					   &session->notes, &session->facts, session->kcore != NULL,
					   socket }));
}

/* Its exit status is settled once it has closed the socket, so the signal ends only a rogue. */
static int end_worker(pid_t pid)
{
	int status = 0;
	signals_continue_with(0);
	kill(pid, SIGKILL);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	return status;
}

static struct error *explain_crash(const struct session *session, int status)
{
	AUTO_FREE char *how = WIFSIGNALED(status)
				      ? xasprintf("was ended by signal %d (%s)", WTERMSIG(status),
						  strsignal(WTERMSIG(status)))
				      : xasprintf("exited with status %d", WEXITSTATUS(status));
	const char *path = outputs_unfinished_path(&session->outputs);
	if (!path)
		return error_format("the worker crashed: it %s, and no recording was being written",
				    how);
	return error_format("the worker crashed: it %s; %s is usable up to its last flush", how,
			    settings_output_is_stdout(path) ? "the output" : path);
}

/* A worker that has failed in an orderly way has said why. */
static struct error *serve_worker(struct session *session,
				  int (*work)(const struct worker_input *input),
				  bool *ret_succeeded)
{
	int sockets[2] = { -1, -1 }, log[2] = { -1, -1 };
	const bool has_channels = !channel_open(sockets) && !pipe2(log, O_CLOEXEC);
	const pid_t pid = has_channels ? fork() : -1;
	if (pid == 0)
		become_worker(session, sockets[1], log[1], work);
	AUTO_CLOSE int socket = sockets[0];
	file_close(&sockets[1]);
	file_close(&log[1]);
	if (pid < 0) {
		file_close(&log[0]);
		return error_errno(errno, "cannot start the worker (see ulimit %s)",
				   has_channels ? "-u" : "-n");
	}
	signals_continue_with((uint32_t)pid);
	fcntl(log[0], F_SETFL, O_NONBLOCK);
	struct error *error = broker_serve(
		&(struct broker_input){ session->settings, &session->sampler, &session->workload,
					&session->outputs, session->kcore, (uint32_t)pid, socket,
					log[0] },
		&session->result);
	const int status = end_worker(pid);
	*ret_succeeded = !error && !status;
	if (error || !status || (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_KREC_FAILED))
		return error;
	return explain_crash(session, status);
}

static void close_events(struct session *session)
{
	AUTO_VEC u32_vec slow = { 0 };
	vec_for_each(fd, &session->tracepoint_fds)
		vec_push(&slow, *fd);
	sampler_list_slow(&session->sampler, &slow);
	closer_start(&slow);
	sampler_deinit(&session->sampler);
	vec_for_each(fd, &session->tracepoint_fds)
		close((int)*fd);
	vec_deinit(&session->tracepoint_fds);
}

static void tear_down(struct session *session)
{
	outputs_deinit(&session->outputs);
	if (!session->result.is_stuck)
		close_events(session);
	workload_deinit(&session->workload);
	if (session->result.is_stuck)
		return;
	kcore_close(session->kcore);
	fact_list_deinit(&session->facts);
	target_deinit(&session->target);
	event_specs_deinit(&session->specs);
	tracefs_deinit(&session->tracefs);
	notes_deinit(&session->notes);
	free(session);
}

int session_run(const struct settings *settings, int (*work)(const struct worker_input *input))
{
	struct session *session = xmalloc(sizeof(*session));
	*session = (struct session){ .settings = settings, .tracefs.mount_fd = -1 };
	bool succeeded = false;
	struct error *error = set_up(session) ?: serve_worker(session, work, &succeeded);
	if (error)
		text_diagnose("%s", error->message);
	error_destroy(error);
	struct workload *workload = &session->workload;
	int status = session->result.command_ended_it ? workload->exit_status : 0;
	if (!succeeded) {
		status = workload->could_not_run ? workload->exit_status : EXIT_KREC_FAILED;
		workload_terminate(workload);
	}
	tear_down(session);
	return status;
}
