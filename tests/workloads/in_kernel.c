/*
 * Spends its time in kernel code that a test chooses. The thread is named after that code.
 *   in_kernel hash ALGORITHM MS     in the module that provides the hash
 *   in_kernel bpf NAME CONSTANT MS  in a BPF program of that name that adds the constant. It makes
 *                                   /tmp/NAME.loaded, and waits while there is a /tmp/NAME.wait
 *   in_kernel spin MS               in the umask system call
 *   in_kernel count                 enters counted(), and umask, 300 and 100 times
 *   in_kernel fork COUNT            takes the kernel's tasklist_lock
 */
#include "cpu_time.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("")

static int hash(const char *algorithm, long ms)
{
	static char data[65536];
	struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", algorithm);
	const int server = socket(AF_ALG, SOCK_SEQPACKET, 0);
	if (bind(server, (struct sockaddr *)&address, sizeof(address)))
		return 1;
	const int fd = accept(server, NULL, NULL);
	FOR_CPU_MS(ms)
		if (write(fd, data, sizeof(data)) < 0)
			return 1;
	return 0;
}

static int run_bpf(const char *name, int constant, long ms)
{
	enum {
		LENGTH = 600
	};
	static struct bpf_insn code[LENGTH];
	/* Starting from the packet's length, so that the verifier cannot fold anything. */
	code[0] = (struct bpf_insn){ .code = BPF_LDX | BPF_W | BPF_MEM, .src_reg = 1 };
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] =
			(struct bpf_insn){ .code = BPF_ALU64 | BPF_K | (i % 2 ? BPF_ADD : BPF_MUL),
					   .imm = constant };
	code[LENGTH - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	static union bpf_attr load, run;
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insns = (uintptr_t)code;
	load.insn_cnt = LENGTH;
	load.license = (uintptr_t) "MIT";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", name);
	static char packet[64];
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	char marker[64];
	snprintf(marker, sizeof(marker), "/tmp/%s.loaded", name);
	close(creat(marker, 0600));
	snprintf(marker, sizeof(marker), "/tmp/%s.wait", name);
	while (access(marker, F_OK) == 0)
		usleep(100000);
	FOR_CPU_MS(ms) {
		run.test.data_in = (uintptr_t)packet;
		run.test.data_size_in = sizeof(packet);
		run.test.repeat = 2000;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)))
			return 1;
	}
	return 0;
}

KEEP void counted(void)
{
	umask(022);
	NO_TAIL_CALL;
}

KEEP void often(void)
{
	for (int i = 0; i < 300; i++)
		counted();
}

KEEP void seldom(void)
{
	for (int i = 0; i < 100; i++)
		counted();
}

KEEP int fork_children(int count)
{
	while (count--) {
		if (fork() == 0)
			_exit(0);
		wait(NULL);
	}
	return 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (argc > 3)
		prctl(PR_SET_NAME, argv[2]);
	int status = 0;
	if (strcmp(mode, "hash") == 0 && argc == 4) {
		status = hash(argv[2], atol(argv[3]));
	} else if (strcmp(mode, "bpf") == 0 && argc == 5) {
		status = run_bpf(argv[2], (int)strtol(argv[3], NULL, 0), atol(argv[4]));
	} else if (strcmp(mode, "spin") == 0 && argc == 3) {
		FOR_CPU_MS(atol(argv[2]))
			often();
	} else if (strcmp(mode, "fork") == 0 && argc == 3) {
		status = fork_children(atoi(argv[2]));
	} else {
		often();
		seldom();
	}
	if (status)
		perror(mode);
	return status;
}
