/*
 * Threads that block below frames of many shapes. Each goes through a function NAME_thread.
 *
 * With an argument, it makes that file and stays blocked. Without, nothing blocks, and `traced`
 * runs the same functions one after the other, for tests/tools/step-through. Build it without tail
 * calls.
 */
#include <alloca.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* The C library's wrapper saves neither the frame pointer nor the link register. */
#define BLOCK() syscall(SYS_ppoll, NULL, 0, &timeout, NULL, 0)

static struct timespec timeout;
static volatile int zero, one = 1, large = 2000;

/* Leaves a chain of records and return addresses below its caller's frame. */
FUNCTION void litter(int depth)
{
	void (*volatile again)(int) = litter;
	if (depth % 2)
		litter(depth - 1);
	else if (depth)
		again(depth - 1);
}

FUNCTION void plain(void)
{
	BLOCK();
}

FUNCTION void *plain_thread(void *unused)
{
	plain();
	return unused;
}

FUNCTION void *indirect_thread(void *unused)
{
	void (*volatile pointer)(void) = plain;
	pointer();
	return unused;
}

FUNCTION void unwritten(void)
{
	char locals[2000];
	KEEP(locals);
	BLOCK();
}

FUNCTION void *stale_thread(void *unused)
{
	litter(20);
	unwritten();
	return unused;
}

FUNCTION void in_case(int which)
{
	/* clang-format off */
	switch (which) {
	case 0: litter(0); break;
	case 1: BLOCK(); KEEP(1); break;
	case 2: plain(); break;
	case 3: unwritten(); break;
	case 4: zero = 0; break;
	case 5: one = 1; break;
	}
	/* clang-format on */
}

FUNCTION void *switch_thread(void *unused)
{
	in_case(one);
	return unused;
}

FUNCTION void sized(int size, int blocks)
{
	KEEP(alloca(size));
	if (blocks)
		BLOCK();
}

FUNCTION void *alloca_thread(void *unused)
{
	litter(20);
	sized(large, one);
	return unused;
}

FUNCTION void earlier(void)
{
	char locals[200];
	KEEP(locals);
	sized(one, zero);
}

/* The area holds a record of the very function that blocks, from a call with another caller. */
FUNCTION void *again_thread(void *unused)
{
	earlier();
	sized(large, one);
	return unused;
}

FUNCTION void sometimes(int allocates)
{
	if (allocates)
		KEEP(alloca(512));
	BLOCK();
}

FUNCTION void *branch_thread(void *unused)
{
	litter(20);
	sometimes(one);
	return unused;
}

FUNCTION void aligned(void)
{
	_Alignas(128) char locals[512];
	KEEP(locals);
	BLOCK();
}

FUNCTION void *aligned_thread(void *unused)
{
	litter(20);
	aligned();
	return unused;
}

FUNCTION __attribute__((cold)) void rarely(void)
{
	KEEP(0);
}

FUNCTION void split(int fails)
{
	litter(0);
	if (fails) {
		rarely();
		BLOCK();
	}
	litter(0);
}

FUNCTION void *cold_thread(void *unused)
{
	split(one);
	return unused;
}

FUNCTION void detour(int size, int blocks)
{
	KEEP(size + blocks);
	earlier();
}

/* One call leads to `sized` twice, and the stack keeps both ways. Nothing tells which is live. */
FUNCTION void *ambiguous_thread(void *unused)
{
	static void (*const volatile handlers[])(int, int) = { detour, sized };
	for (int i = zero; i <= one; i++)
		handlers[i](large, one);
	return unused;
}

FUNCTION void *outermost_thread(void *unused)
{
	KEEP(alloca(large));
	BLOCK();
	return unused;
}

FUNCTION void generated_code_calls(void)
{
	BLOCK();
}

FUNCTION void *jit_thread(void *unused)
{
#ifdef __x86_64__
	/* push %rbp; mov %rsp,%rbp; sub $32,%rsp; call *%rdi; leave; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3";
#else
	/* stp x29,x30,[sp,-32]!; mov x29,sp; blr x0; ldp x29,x30,[sp],32; ret */
	static const unsigned code[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd,
					 0xd65f03c0 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(generated_code_calls);
	return unused;
}

FUNCTION void in_fiber(void)
{
	KEEP(alloca(large));
	BLOCK();
}

/* The thread's own frames lie just above the fiber's, and are not its callers. */
FUNCTION void *fiber_thread(void *unused)
{
	char stack[16384];
	ucontext_t fiber, thread;
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&fiber, in_fiber, 0);
	swapcontext(&thread, &fiber);
	return unused;
}

static void *(*const routines[])(void *) = {
	plain_thread,  indirect_thread,	 stale_thread,	   switch_thread,
	alloca_thread, again_thread,	 branch_thread,	   aligned_thread,
	cold_thread,   ambiguous_thread, outermost_thread,
};

FUNCTION void traced(void)
{
	for (size_t i = 0; i < sizeof(routines) / sizeof(*routines); i++)
		routines[i](NULL);
}

FUNCTION void in_library(void)
{
	poll(NULL, 0, -1);
}

int main(int argc, char **argv)
{
	/* The dynamic linker would write over what the tests leave on the stack. */
	BLOCK();
	if (argc < 2) {
		traced();
		return 0;
	}
	timeout.tv_sec = 600;
	pthread_t thread;
	for (size_t i = 0; i < sizeof(routines) / sizeof(*routines); i++)
		pthread_create(&thread, NULL, routines[i], NULL);
	pthread_create(&thread, NULL, jit_thread, NULL);
	pthread_create(&thread, NULL, fiber_thread, NULL);
	close(creat(argv[1], 0600));
	in_library();
	return 0;
}
