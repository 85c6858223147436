/* A program under ptrace: its registers, its memory and its binaries. Any failure ends the tool. */
#pragma once

#include "libcommon/base/file.h"
#include "libcommon/linux/proc_text.h"
#include "libcommon/unwind/abi.h"
#include "libcommon/unwind/unwind.h"

#include <dirent.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

/* An executable mapping. Its index is its object. */
struct tracee_code {
	struct unwind_region region;
	char *path;
	struct object_info info;
	struct symtab symtab;
};

struct tracee {
	pid_t pid;
	bool hides_cfi;
	uint64_t regs[64]; /* by perf_event's numbers */
	uint64_t pc, sp;
	uint64_t interrupted_pc;
	VEC(struct tracee_code) codes;
};

enum tracee_outcome {
	TRACEE_STEPPED,
	TRACEE_IN_HANDLER,
	TRACEE_ENDED,
};

/* As much as is mapped. */
static size_t tracee_read(const struct tracee *tracee, uint64_t addr, void *out, size_t size)
{
	const ssize_t done = process_vm_readv(tracee->pid, &(struct iovec){ out, size }, 1,
					      &(struct iovec){ (void *)addr, size }, 1, 0);
	return done < 0 ? 0 : (size_t)done;
}

/* Takes a signature off, as the processor does. */
static uint64_t tracee_strip(uint64_t pc)
{
#ifdef __aarch64__
	register uint64_t link __asm__("x30") = pc;
	__asm__("hint #7" : "+r"(link)); /* xpaclri */
	return link;
#else
	return pc;
#endif
}

static void tracee_transfer(struct tracee *tracee, bool is_read, struct user_regs_struct *regs)
{
	if (ptrace(is_read ? PTRACE_GETREGSET : PTRACE_SETREGSET, tracee->pid, NT_PRSTATUS,
		   &(struct iovec){ regs, sizeof(*regs) }))
		err(2, "registers");
}

static void tracee_fetch(struct tracee *tracee)
{
	struct user_regs_struct r;
	tracee_transfer(tracee, true, &r);
#ifdef __aarch64__
	memcpy(tracee->regs, &r, 33 * sizeof(uint64_t));
#else
	const uint64_t regs[] = { r.rax, r.rbx, r.rcx, r.rdx,	    r.rsi, r.rdi,
				  r.rbp, r.rsp, r.rip, [16] = r.r8, r.r9,  r.r10,
				  r.r11, r.r12, r.r13, r.r14,	    r.r15 };
	memcpy(tracee->regs, regs, sizeof(regs));
#endif
	const struct abi *abi = abi_find(arch_of_host());
	tracee->pc = tracee->regs[abi->perf_pc];
	tracee->sp = tracee->regs[abi->perf_numbers[abi->sp]];
}

static void tracee_add_code(struct tracee *tracee, const struct perf_mmap *map)
{
	const bool is_vdso = strcmp(map->path, "[vdso]") == 0;
	struct tracee_code code = {
		.region = { { map->start, map->end, map->file_offset, tracee->codes.len },
			    is_vdso ? OBJECT_VDSO : OBJECT_BINARY },
		.path = xstrdup(map->path),
	};
	struct binary *binary;
	struct cfi_section none[CFI_KIND_COUNT] = { 0 };
	AUTO_FREE void *image = xmalloc(is_vdso ? map->end - map->start : 1);
	if (error_discard(is_vdso ? binary_open_memory(image,
						       tracee_read(tracee, map->start, image,
								   map->end - map->start),
						       &binary)
				  : binary_open(open(map->path, O_RDONLY), &binary))) {
		code.region.kind = OBJECT_JIT;
	} else {
		binary_describe(binary, &code.info);
		error_discard(binary_read_symbols(binary, &code.symtab));
		code.region.table = tracee->hides_cfi ? unwind_table_create(&code.info, none)
						      : unwind_table_load(binary);
		unwind_table_set_code(code.region.table, code_reader_of_binary(binary));
	}
	symtab_freeze(&code.symtab);
	vec_push(&tracee->codes, code);
}

static struct tracee_code *tracee_known_code(const struct tracee *tracee, uint64_t addr)
{
	vec_for_each(code, &tracee->codes)
		if (addr >= code->region.mapping.start && addr < code->region.mapping.end)
			return code;
	return NULL;
}

static void tracee_read_proc(const struct tracee *tracee, const char *name, struct buffer *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", tracee->pid, name);
	if (error_discard(file_read(path, MIB, out)))
		errx(2, "cannot read %s", path);
}

static void tracee_read_maps(struct tracee *tracee)
{
	AUTO_BUFFER struct buffer text = { 0 }, path = { 0 };
	tracee_read_proc(tracee, "maps", &text);
	struct cursor in = cursor_make(text.data, text.len);
	for (struct perf_mmap map; proc_text_next_mapping(&in, &path, &map);)
		if (map.executable && !tracee_known_code(tracee, map.start))
			tracee_add_code(tracee, &map);
}

static bool tracee_find_region(void *tracee, uint64_t addr, struct unwind_region *ret)
{
	const struct tracee_code *code = tracee_known_code(tracee, addr);
	if (code)
		*ret = code->region;
	return code;
}

static uint64_t tracee_to_vaddr(const struct tracee_code *code, uint64_t addr)
{
	const struct mapping *mapping = &code->region.mapping;
	segments_to_vaddr(code->info.segments, code->info.segment_count,
			  addr - mapping->start + mapping->offset, &addr);
	return addr;
}

static const char *tracee_name(const struct tracee *tracee, uint64_t addr)
{
	const struct tracee_code *code = tracee_known_code(tracee, addr);
	const struct symbol *symbol =
		code ? symtab_find(&code->symtab, tracee_to_vaddr(code, addr)) : NULL;
	return symbol ? symbol->name : "?";
}

static void tracee_print_addr(const struct tracee *tracee, uint64_t addr, FILE *out)
{
	const struct tracee_code *code = tracee_known_code(tracee, addr);
	fprintf(out, " %s(%s:%" PRIx64 ")", tracee_name(tracee, addr),
		code ? basename(code->path) : "", code ? tracee_to_vaddr(code, addr) : addr);
}

/* The signal that stopped it, or 0 if it has ended. */
static int tracee_resume(struct tracee *tracee, enum __ptrace_request how, int signal)
{
	int status;
	if (ptrace(how, tracee->pid, NULL, signal) || waitpid(tracee->pid, &status, __WALL) < 0)
		err(2, "cannot go on");
	if (!WIFSTOPPED(status))
		return 0;
	tracee_fetch(tracee);
	return WSTOPSIG(status);
}

/* A store-exclusive that is stepped fails for ever. No other thread runs, so it is done here. */
static bool tracee_store_exclusively(struct tracee *tracee)
{
#ifdef __aarch64__
	uint32_t code;
	tracee_read(tracee, tracee->pc, &code, sizeof(code));
	if ((code & 0x3fe00000) != 0x08000000)
		return false;
	struct user_regs_struct regs;
	tracee_transfer(tracee, true, &regs);
	uint64_t value = code % 32 == 31 ? 0 : regs.regs[code % 32];
	const size_t size = 1 << (code >> 30);
	process_vm_writev(tracee->pid, &(struct iovec){ &value, size }, 1,
			  &(struct iovec){ (void *)tracee->regs[(code >> 5) % 32], size }, 1, 0);
	regs.regs[(code >> 16) % 32] = 0;
	regs.pc += sizeof(code);
	tracee_transfer(tracee, false, &regs);
	tracee_fetch(tracee);
	return true;
#else
	return false;
#endif
}

static enum tracee_outcome tracee_step(struct tracee *tracee)
{
	if (tracee_store_exclusively(tracee))
		return TRACEE_STEPPED;
	int signal = tracee_resume(tracee, PTRACE_SINGLESTEP, 0);
	const bool is_signalled = signal && signal != SIGTRAP;
	tracee->interrupted_pc = tracee->pc;
	if (is_signalled)
		signal = tracee_resume(tracee, PTRACE_SINGLESTEP, signal);
	if (signal && !tracee_known_code(tracee, tracee->pc))
		tracee_read_maps(tracee);
	return !signal ? TRACEE_ENDED : is_signalled ? TRACEE_IN_HANDLER : TRACEE_STEPPED;
}

static void tracee_run_to(struct tracee *tracee, uint64_t addr)
{
#ifdef __aarch64__
	const uint64_t trap = 0xd4200000, trap_mask = UINT32_MAX;
#else
	const uint64_t trap = 0xcc, trap_mask = UINT8_MAX;
#endif
	const uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tracee->pid, addr, NULL);
	ptrace(PTRACE_POKETEXT, tracee->pid, addr, (word & ~trap_mask) | trap);
	for (int signal = 0; (signal = tracee_resume(tracee, PTRACE_CONT, signal)) != SIGTRAP;)
		if (!signal)
			errx(2, "the program ended before it got there");
	ptrace(PTRACE_POKETEXT, tracee->pid, addr, word);
#ifndef __aarch64__
	struct user_regs_struct regs;
	tracee_transfer(tracee, true, &regs);
	regs.rip = addr;
	tracee_transfer(tracee, false, &regs);
	tracee_fetch(tracee);
#endif
}

static uint64_t tracee_find_start(struct tracee *tracee, const char *function)
{
	AUTO_BUFFER struct buffer vector = { 0 };
	tracee_read_proc(tracee, "auxv", &vector);
	const uint64_t *pair = (const uint64_t *)vector.data;
	while (pair[0] != AT_ENTRY)
		pair += 2;
	if (!function)
		return pair[1];
	const struct tracee_code *program = tracee_known_code(tracee, pair[1]);
	vec_for_each(symbol, &program->symtab.symbols)
		if (strcmp(symbol->name, function) == 0)
			return pair[1] - program->info.entry_vaddr + symbol->start;
	errx(2, "the program has no %s", function);
}

static void tracee_stop_others(const struct tracee *tracee)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", tracee->pid);
	DIR *folder = opendir(path);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (tid && tid != tracee->pid &&
		    !ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_EXITKILL) &&
		    !ptrace(PTRACE_INTERRUPT, tid, NULL, NULL))
			waitpid(tid, NULL, __WALL);
	}
	if (folder)
		closedir(folder);
}

/* Runs the program up to the function, or to its entry point if that is NULL. */
static void tracee_start(struct tracee *tracee, char **argv, const char *function)
{
	/* A step between two CPUs takes several times as long. */
	cpu_set_t cpus = { 0 };
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	tracee->pid = fork();
	if (!tracee->pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[0], argv);
		err(2, "cannot run %s", argv[0]);
	}
	int status;
	if (waitpid(tracee->pid, &status, 0) < 0 || !WIFSTOPPED(status))
		exit(2);
	ptrace(PTRACE_SETOPTIONS, tracee->pid, NULL, PTRACE_O_EXITKILL);
	tracee_read_maps(tracee);
	tracee_run_to(tracee, tracee_find_start(tracee, function));
	tracee_read_maps(tracee);
	tracee_stop_others(tracee);
}
