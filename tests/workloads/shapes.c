/*
 * One shape of stack frame each time it is run: main -> SHAPE -> ... -> spin, for a fifth of a
 * second of CPU time.   shapes SHAPE
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noinline, noipa))
#endif
/* After a call, keeps it from becoming a jump. */
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile sig_atomic_t handled;
static volatile unsigned state = 1;
static char other_stack[256 << 10] __attribute__((aligned(16)));

static int has_time_left(void)
{
	static clock_t end;
	end = end ? end : clock() + CLOCKS_PER_SEC / 5;
	return clock() < end;
}

static inline __attribute__((always_inline)) void stir(void)
{
	for (int i = 0; i < 200000; i++)
		state = state * state / (state | 1) + 7; /* the hot line */
}

KEEP static void spin(void)
{
	while (has_time_left())
		stir(); /* the inlined call */
}

KEEP static void plain(void)
{
	spin();
	USE(0);
}

KEEP static void handler(int number)
{
	spin();
	handled = number;
}

KEEP static void interrupted(void)
{
	state = 0;
	while (!handled)
		state = 0;
}

KEEP static void ignore(int number)
{
	handled = number;
}

KEEP static void many_signals(void)
{
	signal(SIGUSR1, ignore);
	while (has_time_left())
		for (int i = 0; i < 100; i++)
			raise(SIGUSR1);
}

KEEP static void start_timer(int flags)
{
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 30000 }, NULL);
}

KEEP static void in_signal(void)
{
	start_timer(0);
	interrupted();
	USE(0);
}

KEEP static void on_signal_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	start_timer(SA_ONSTACK);
	interrupted();
	USE(0);
}

KEEP static void with_alloca(void)
{
	char *bytes = alloca(100 + state);
	USE(bytes);
	spin();
	USE(bytes);
}

/* With both, gcc reaches the caller's frame through an expression, and clang through rbx. */
KEEP static void over_aligned(void)
{
	char aligned[64] __attribute__((aligned(256)));
	char *bytes = alloca(100 + state);
	USE(aligned);
	USE(bytes);
	spin();
	USE(aligned);
}

KEEP __attribute__((noreturn)) static void never_returns(void)
{
	spin();
	exit(0);
}

KEEP static void ends_with_a_call(void)
{
	never_returns();
}

KEEP static void at_exit(void)
{
	atexit(plain);
}

KEEP static void crash_handler(int number)
{
	spin();
	_exit(number != SIGSEGV);
}

KEEP static void calls_null(void)
{
	void (*volatile function)(void) = NULL;
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = crash_handler }, NULL);
	function(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
	USE(0);
}

/* Every call is in a case, and nothing returns. */
KEEP static void event_loop(void)
{
	static void *const cases[] = { &&work, &&leave };
	for (unsigned turn = 0;; turn++) {
		goto *cases[turn & state];
	work:
		spin();
		state = 1;
		continue;
	leave:
		exit(0);
	}
}

KEEP static void *return_address(void)
{
	return __builtin_return_address(0);
}

KEEP static void spin_with(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
	spin();
	state = a + b + c + d + e + f + g + h + i;
}

/* Unoptimized, it has its arguments on top of the stack, and a case that starts by pushing. */
KEEP static void interpret(void *stale, void *also_stale)
{
	static void *const cases[] = { &&done, &&work };
	goto *cases[stale == also_stale];
work:
	spin_with(1, 2, 3, 4, 5, 6, 7, 8, 9);
	goto *cases[stale != also_stale];
done:
	USE(0);
}

KEEP static void interpreted(void)
{
	void *stale = return_address();
	interpret(stale, stale);
	USE(0);
}

KEEP static void through_plt(void)
{
	const char *volatile text = "";
	while (has_time_left())
		for (int i = 0; i < 100000; i++)
			state = (unsigned)strlen(text);
}

KEEP static void in_vdso(void)
{
	struct timespec now;
	while (has_time_left())
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP static void *thread_main(void *unused)
{
	spin();
	USE(0);
	return unused;
}

KEEP static void in_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

KEEP static int child_main(void *unused)
{
	spin();
	return unused != NULL;
}

KEEP static void in_clone(void)
{
	waitpid(clone(child_main, other_stack + sizeof(other_stack), SIGCHLD, NULL), NULL, 0);
}

#ifdef __GLIBC__
KEEP static void in_context(void)
{
	ucontext_t here, there;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	there.uc_link = &here;
	makecontext(&there, plain, 0);
	swapcontext(&here, &there);
}
#endif

KEEP static void descend(int left)
{
	char bytes[4000];
	USE(bytes);
	if (left)
		descend(left - 1);
	else
		spin();
	USE(bytes);
}

KEEP static void too_deep(void)
{
	descend(39);
	USE(0);
}

KEEP static void huge_frame(void)
{
	char bytes[120000];
	USE(bytes);
	spin();
	USE(bytes);
}

/* Nothing else has been this deep, so the pages in the middle of the frame were never touched. */
KEEP static void *untouched_frame(void *unused)
{
	char bytes[40000];
	USE(bytes);
	while (access("stop", F_OK))
		stir();
	USE(bytes);
	return unused;
}

KEEP static void untouched_frame_in_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, untouched_frame, NULL);
	pthread_join(thread, NULL);
}

KEEP static void *huge_thread_main(void *unused)
{
	huge_frame();
	USE(0);
	return unused;
}

KEEP static void huge_frame_in_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, huge_thread_main, NULL);
	pthread_join(thread, NULL);
}

KEEP static void frameless_leaf(void)
{
	stir();
}

KEEP static void calls_a_leaf(void)
{
	while (has_time_left())
		frameless_leaf();
}

#ifdef __x86_64__
/* Neither keeps a frame record, as their CFI says. The second points to a false one. */
void leaves_fp_alone(void (*callee)(void)), borrows_fp(void (*callee)(void));
__asm__(".text\n"
	"leaves_fp_alone: .cfi_startproc; push %rax; .cfi_def_cfa_offset 16; call *%rdi\n"
	"pop %rax; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
	"borrows_fp: .cfi_startproc; push %rdi; .cfi_def_cfa_offset 16; push %rbp\n"
	".cfi_def_cfa_offset 24; .cfi_offset %rbp,-24; push %rax; .cfi_def_cfa_offset 32\n"
	"lea 8(%rsp),%rbp; call *%rdi; pop %rax; pop %rbp; pop %rax; ret; .cfi_endproc\n");

KEEP static void hidden_from_chain(void)
{
	leaves_fp_alone(plain);
	USE(0);
}

KEEP static void misleads_chain(void)
{
	borrows_fp(plain);
	USE(0);
}
#endif

#ifndef __i386__
/* Starts a fiber as libraries do: on a new stack, with a return address of their choosing. */
void start_fiber(void *stack_end, void (*function)(void), void (*finish)(void)), end_fiber(void);
__asm__(".text\n"
#ifdef __x86_64__
	"start_fiber: mov %rdi,%rsp; push %rdx; jmp *%rsi\n"
	"end_fiber: xor %edi,%edi; call _exit@PLT; hlt\n"
#else
	"start_fiber: mov sp, x0; mov x30, x2; br x1\n"
	"end_fiber: mov x0, #0; bl _exit; brk #0\n"
#endif
);

KEEP static void in_fiber(void)
{
	start_fiber(other_stack + sizeof(other_stack), plain, end_fiber);
}

KEEP static void in_fiber_without_return(void)
{
	start_fiber(other_stack + sizeof(other_stack), ends_with_a_call, NULL);
}
#endif

#ifdef __x86_64__
KEEP static void through_jit(void)
{
	/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof(code));
	((void (*)(void (*)(void)))page)(plain);
	USE(0);
}

/* Neither has a size or CFI. The first keeps a frame pointer; the second leaves junk in it. */
void with_frame(void (*callee)(void)), without_frame(void (*callee)(void));
__asm__(".text\n"
	"with_frame: push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret\n"
	"without_frame: push %rbp; lea -64(%rsp),%rbp; call *%rdi; pop %rbp; ret\n");

KEEP static void through_assembly(void)
{
	with_frame(plain);
	USE(0);
}

KEEP static void through_frameless_assembly(void)
{
	without_frame(plain);
	USE(0);
}
#endif

/* As huge-page loaders do: copies the text to anonymous memory, and moves that into its place. */
KEEP static void remapped(void)
{
	extern char etext[];
	const uintptr_t page = (uintptr_t)getpagesize();
	char *start = (char *)((uintptr_t)spin & -page);
	const size_t size = (size_t)(etext - start + page - 1) & -page;
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, start, size);
	mprotect(copy, size, PROT_READ | PROT_EXEC);
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start ||
	    mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) ||
	    mprotect(start, size, PROT_READ | PROT_EXEC))
		exit(1);
	spin();
	USE(0);
}

#define SHAPE(name)         \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*run)(void);
} shapes[] = {
	SHAPE(plain),
	SHAPE(in_signal),
	SHAPE(on_signal_stack),
	SHAPE(many_signals),
	SHAPE(with_alloca),
	SHAPE(over_aligned),
	SHAPE(ends_with_a_call),
	SHAPE(at_exit),
	SHAPE(calls_null),
	SHAPE(event_loop),
	SHAPE(interpreted),
	SHAPE(through_plt),
	SHAPE(in_vdso),
	SHAPE(in_thread),
	SHAPE(in_clone),
	SHAPE(too_deep),
	SHAPE(remapped),
	SHAPE(huge_frame),
	SHAPE(huge_frame_in_thread),
	SHAPE(untouched_frame_in_thread),
	SHAPE(calls_a_leaf),
#ifndef __i386__
	SHAPE(in_fiber),
	SHAPE(in_fiber_without_return),
#endif
#ifdef __GLIBC__
	SHAPE(in_context),
#endif
#ifdef __x86_64__
	SHAPE(hidden_from_chain),
	SHAPE(misleads_chain),
	SHAPE(through_jit),
	SHAPE(through_assembly),
	SHAPE(through_frameless_assembly),
#endif
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (strcmp(argv[1], shapes[i].name) == 0) {
			shapes[i].run();
			return 0;
		}
	}
	return 2;
}
