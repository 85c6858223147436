/*
 * Generates code that keeps no frame pointer, and works in a callback from it.
 *   small_jit cfi [COUNT]   describes it in a jitdump, after COUNT other functions, and then
 *                           reuses its address for code with a larger frame
 *   small_jit python        enters it as CPython 3.12 does with -X perf
 *   small_jit unlisted      likewise, but writes no map
 */
#include "cpu_time.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noinline, noipa))
#endif
#define ARENA_SIZE 65536

typedef void (*callback)(void);
typedef void (*generated)(callback, long, long, callback);

static uint8_t *arena;
static FILE *dump;

static uint64_t now_ns(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

KEEP static void spin(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}

KEEP static void run(void *code)
{
	__builtin___clear_cache((char *)arena, (char *)arena + ARENA_SIZE);
	FOR_CPU_MS(150)
		((generated)code)(spin, 0, 0, spin);
}

static void put_words(uint32_t type, size_t size, const uint64_t *words, size_t count)
{
	const uint64_t head[] = { (16 + 8 * count + size) << 32 | type, now_ns(CLOCK_MONOTONIC) };
	fwrite(head, 8, 2, dump);
	fwrite(words, 8, count, dump);
}

/* Makes a function at the arena's start, and says that it is at `addr`. */
static void generate(uint64_t addr, const char *name, uint8_t frame)
{
#ifdef __x86_64__
	/* push %rbp; sub $frame, %rsp; mov $1, %ebp; call *%rcx; add $frame, %rsp; pop %rbp; ret */
	const uint8_t code[] = { 0x55, 0x48, 0x83, 0xec, frame, 0xbd, 1,     0,	   0,
				 0,    0xff, 0xd1, 0x48, 0x83,	0xc4, frame, 0x5d, 0xc3 };
	const uint8_t common[8] = { 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1 };
	const uint8_t rows[23] = { 0,	       0x41, 0x0e, 16, 0x86, 2,	   0x44, 0x0e,
				   16 + frame, 0x4b, 0x0e, 16, 0x41, 0x0e, 8,	 0xc6 };
#else
	/* The same, with stp, sub, mov, blr, add, ldp and ret. */
	const uint32_t code[] = { 0xa9bf7bfd, 0xd10003ff | frame << 10, 0xd280003d,
				  0xd63f0060, 0x910003ff | frame << 10, 0xa8c17bfd,
				  0xd65f03c0 };
	const uint8_t common[8] = { 30, 1, 0x1b, 0x0c, 31, 0 };
	const uint8_t rows[23] = { 0,	       0x44, 0x0e, 16, 0x9d, 2,	   0x9e, 1,    0x44, 0x0e,
				   16 + frame, 0x4c, 0x0e, 16, 0x44, 0x0e, 0,	 0xdd, 0xde };
#endif
	struct {
		uint32_t cie_size, cie_id;
		uint8_t version, letters[3], code_factor, data_factor, common[10];
		uint32_t fde_size, to_cie;
		int32_t to_code, code_size;
		uint8_t rows[24];
	} cfi = { 20,	       0,     1,  "zR", 1,
		  0x78,	       { 0 }, 36, 28,	-32 - (int)((sizeof(code) + 7) & ~7UL),
		  sizeof(code) };
	memcpy(cfi.common, common, sizeof(common));
	memcpy(cfi.rows, rows, sizeof(rows));
	memcpy(arena, code, sizeof(code));

	put_words(4, sizeof(cfi), (uint64_t[]){ sizeof(cfi), 0, sizeof(cfi) }, 3);
	fwrite(&cfi, sizeof(cfi), 1, dump);
	put_words(0, strlen(name) + 1 + sizeof(code),
		  (uint64_t[]){ 0, addr, addr, sizeof(code), 0 }, 5);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, sizeof(code), 1, dump);
}

static void *open_dump(void)
{
	char path[32];
	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	if (!dump)
		exit(1);
	fwrite((uint32_t[10]){ 0x4a695444, 1, 40, 0, 0, (uint32_t)getpid() }, 40, 1, dump);
	fflush(dump);
	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
}

static void run_with_cfi(long others)
{
	/* It stays on the stack, where it looks like an address of code. */
	char *volatile marker = open_dump();
	if (marker == MAP_FAILED)
		exit(1);
	marker += 8;
	for (long i = 0; i < others; i++)
		generate(0x10000000 + 64 * (uint64_t)i, "other", 0);
	generate((uintptr_t)arena, "small_frame", 16);
	fflush(dump);
	run(arena);
	generate((uintptr_t)arena, "large_frame", 96);
	fflush(dump);
	run(arena);
}

static void run_like_python(int writes_map)
{
#ifdef __x86_64__
	const uint8_t code[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3 };
#else
	const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0060, 0xa8c17bfd, 0xd65f03c0 };
#endif
	for (size_t at = 0; at + sizeof(code) <= ARENA_SIZE; at += sizeof(code))
		memcpy(arena + at, code, sizeof(code));
	char path[32];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	const int map = writes_map ? open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;
	for (size_t i = 1; i <= 2; i++) {
		uint8_t *own = arena + 7 * i * sizeof(code);
		dprintf(map, "%lx %zx py::f%zu:a.py\n", (unsigned long)own, sizeof(code), i);
		run(own);
	}
	if (writes_map)
		puts(path);
	/* What is only in memory can be read only while the process lives. */
	while (!writes_map && access("stop", F_OK))
		run(arena);
}

int main(int argc, char **argv)
{
	arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc < 2 || arena == MAP_FAILED)
		return 2;
	if (strcmp(argv[1], "cfi") == 0)
		run_with_cfi(argc > 2 ? atol(argv[2]) : 0);
	else
		run_like_python(strcmp(argv[1], "python") == 0);
	return 0;
}
