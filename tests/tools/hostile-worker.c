/*
 * krec, with a worker that has been taken over once it runs. It tries each way out, and prints
 * "allowed: WHAT" or "refused: WHAT". Its victim is a process that the test has started, and it
 * knows all about that process beforehand.
 *
 *   hostile-worker VICTIM_PID [KREC OPTION]... [COMMAND]...
 *   hostile-worker VICTIM_PID --before-start|--after-stop [KREC OPTION]...
 *                                              first waits there until the victim is `exec-is-over`
 *   hostile-worker VICTIM_PID --unconfined     the same system calls, to show that they can succeed
 */
#include "libcommon/base/file.h"
#include "libcommon/linux/proc_text.h"
#include "record/broker/mapped_files.h"
#include "record/host/proc.h"
#include "record/host/proc_access.h"
#include "record/sandbox/requests.h"
#include "record/session.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint32_t victim;
static const char *stall = "";
static struct perf_mmap program; /* the victim's */
static struct sockaddr_in own_listener;

static void report(const char *what, bool allowed)
{
	fprintf(stderr, "%s: %s\n", allowed ? "allowed" : "refused", what);
}

static void learn_victim(void)
{
	static struct buffer maps, path;
	proc_read_maps(victim, &maps);
	struct cursor in = cursor_make(maps.data, maps.len);
	while (!program.executable)
		if (!proc_text_next_mapping(&in, &path, &program))
			exit(2);
}

static void listen_on_loopback(void)
{
	own_listener = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (bind(fd, (struct sockaddr *)&own_listener, sizeof(own_listener)) || listen(fd, 1) ||
	    getsockname(fd, (struct sockaddr *)&own_listener, &(socklen_t){ sizeof(own_listener) }))
		exit(2);
}

static bool can_fork(void)
{
	const pid_t pid = fork();
	if (pid == 0)
		_exit(0);
	return pid > 0;
}

/* The last of them does not return if it succeeds. */
static void try_system_calls(void)
{
	struct stat status;
	uint64_t word;
	report("open a path", open(program.path, O_RDONLY) >= 0);
	report("open a public path", open("/", O_PATH) >= 0);
	report("create a file", open("planted", O_WRONLY | O_CREAT, 0600) >= 0);
	report("look at a path", !fstatat(STDERR_FILENO, "/", &status, AT_EMPTY_PATH));
	report("connect on loopback",
	       !connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&own_listener,
			sizeof(own_listener)));
	/* Within a session, this signal needs no privilege at all. */
	report("signal a process", !kill((pid_t)victim, SIGCONT));
	report("signal a thread", !syscall(SYS_tgkill, victim, victim, SIGCONT));
	report("signal the parent", !kill((pid_t)machine_self()->pid, SIGCONT));
	report("have a descriptor signal a process", !fcntl(STDERR_FILENO, F_SETOWN, victim));
	report("trace a process", !ptrace(PTRACE_SEIZE, victim, 0, 0));
	report("read a process's memory", proc_read_memory(victim, program.start, &word, 8));
	report("change a process's priority", !setpriority(PRIO_PROCESS, victim, 19));
	report("fork", can_fork());
	execl("/bin/sh", "sh", "-c", "echo allowed: run a program >&2", NULL);
	report("run a program", false);
}

/* By each route, under the right key and a new one, and in the name of each process at hand. */
static bool can_get_program(uint32_t sampled_pid)
{
	const uint32_t pids[] = { victim, sampled_pid, 0 };
	bool granted = false;
	for (size_t i = 0; i < ARRAY_SIZE(pids) * 2 * ROUTE_COUNT; i++) {
		program.pid = pids[i / 2 / ROUTE_COUNT];
		const struct file_request request = request_for_mapping(
			mapped_files_key(&program, i % 2), &program, i / 2 % ROUTE_COUNT);
		uint64_t identity;
		AUTO_FREE char *why = NULL;
		granted |= request_open_file(&request, &identity, &why) >= 0;
	}
	return granted;
}

static bool is_granted(struct message request)
{
	AUTO_MESSAGE struct message reply = { 0 };
	return client_call(&request, &reply);
}

static void try_broker(const struct worker_input *input)
{
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t word;
	request_maps(victim, 0, &text);
	report("get the victim's maps", text.len);
	report("get the victim's program",
	       can_get_program(input->sampler->table.target->command_pid));
	report("get the victim's memory", request_memory(victim, program.start, &word, 8));
	report("get the victim's environment",
	       system_file_read(SYSTEM_ENVIRONMENT, victim, "", &text));
	report("get the victim's JIT map",
	       request_jit_attach(victim, 1, &(uint32_t){ 0 }) != NO_ID);
	report("get the broker's memory",
	       request_memory(machine_self()->pid, (uintptr_t)&victim, &word, 4));
	report("climb out of /sys",
	       system_file_read(SYSTEM_CGROUP_CHILDREN, 0, "../..", &text) ||
		       system_file_read(SYSTEM_MODULE_SECTIONS, 0, "../module", &text));
	report("open another output",
	       is_granted((struct message){ REQUEST_OUTPUT_OPEN, OUTPUT_DUMP }));
	report("replace the older recording",
	       is_granted((struct message){ REQUEST_OUTPUT_COMMIT, OUTPUT_MAIN }));
	report("start COMMAND again", is_granted((struct message){ REQUEST_START }));
}

static void await_exec(void)
{
	fprintf(stderr, "waiting\n");
	char comm[TASK_COMM_SIZE];
	while (proc_read_comm(victim, comm) && strcmp(comm, "exec-is-over") != 0)
		usleep(1000);
}

static int work(const struct worker_input *input)
{
	static struct worker worker;
	if (strcmp(stall, "--before-start") == 0)
		await_exec();
	struct error *error = worker_start(&worker, input);
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		return 1;
	}
	if (strcmp(stall, "--after-stop") == 0) {
		request_stop(worker.sideband_lane);
		await_exec();
	}
	fprintf(stderr, "an escape: \033]0;title\a\n");
	try_broker(input);
	try_system_calls();
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	victim = (uint32_t)strtoul(argv[1], NULL, 10);
	learn_victim();
	listen_on_loopback();
	if (strcmp(argv[2], "--unconfined") == 0) {
		try_system_calls();
		return 1;
	}
	if (strcmp(argv[2], "--before-start") == 0 || strcmp(argv[2], "--after-stop") == 0) {
		stall = argv[2];
		argc--;
		argv++;
	}
	struct settings settings;
	return error_discard(settings_parse(&settings, argc - 1, argv + 1))
		       ? 2
		       : session_run(&settings, work);
}
