/*
 * Times the unwinder with a warm cache, and libdw's dwfl_thread_getframes() beside it, on one copy
 * of this program's own stack: 100 frames of 256 bytes under qsort(), as in workloads/deep.c.
 */
#include "libcommon/base/clock.h"
#include "libcommon/unwind/abi.h"
#include "libcommon/unwind/unwind.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

enum {
	DEPTH = 100,
	MAX_FRAMES = 256,
};

struct sample {
	const struct abi *abi;
	uint64_t pc;
	Dwarf_Word registers[REGISTER_COUNT];
	struct buffer stack;
	uintptr_t stack_end;
	VEC(struct unwind_region) regions;
};

static __attribute__((noinline)) int take_sample(const void *a, const void *b, void *context)
{
	struct sample *sample = context;
	ucontext_t here;
	if (sample->pc || getcontext(&here))
		return a < b;
#ifdef __x86_64__
	sample->pc = (uint64_t)here.uc_mcontext.gregs[REG_RIP];
	sample->registers[sample->abi->sp] = (uint64_t)here.uc_mcontext.gregs[REG_RSP];
	sample->registers[sample->abi->fp] = (uint64_t)here.uc_mcontext.gregs[REG_RBP];
#else
	sample->pc = here.uc_mcontext.pc;
	sample->registers[sample->abi->sp] = here.uc_mcontext.sp;
	sample->registers[sample->abi->fp] = here.uc_mcontext.regs[sample->abi->fp];
#endif
	const uintptr_t sp = sample->registers[sample->abi->sp];
	buffer_put(&sample->stack, (const void *)sp, sample->stack_end - sp);
	return a < b;
}

static __attribute__((noinline)) void descend(struct sample *sample, int left)
{
	uint64_t values[32] = { 0 };
	if (left > 1)
		descend(sample, left - 1);
	else
		qsort_r(values, ARRAY_SIZE(values), sizeof(*values), take_sample, sample);
	__asm__ volatile("" : : "r"(values) : "memory");
}

static int add_regions(struct dl_phdr_info *library, size_t size, void *context)
{
	struct sample *sample = context;
	struct binary *binary;
	const char *path = *library->dlpi_name ? library->dlpi_name : "/proc/self/exe";
	if (!size || error_discard(binary_open(open(path, O_RDONLY), &binary)))
		return 0;
	for (const Elf64_Phdr *load = library->dlpi_phdr;
	     load < library->dlpi_phdr + library->dlpi_phnum; load++) {
		const uint64_t start = library->dlpi_addr + load->p_vaddr;
		if (load->p_type == PT_LOAD && load->p_flags & PF_X)
			vec_push(&sample->regions,
				 (struct unwind_region){
					 { start, start + load->p_filesz, load->p_offset, 0 },
					 OBJECT_BINARY,
					 unwind_table_load(binary) });
	}
	return 0;
}

static bool find_region(void *context, uint64_t addr, struct unwind_region *ret)
{
	vec_for_each(region, &((struct sample *)context)->regions) {
		*ret = *region;
		if (addr >= region->mapping.start && addr < region->mapping.end)
			return true;
	}
	return false;
}

static double time_ours(struct sample *sample, size_t *ret_frames)
{
	const struct abi *abi = sample->abi;
	uint64_t regs[64] = { 0 };
	for (size_t i = 0; i < abi->register_count; i++)
		regs[abi->perf_numbers[i]] = sample->registers[i];
	regs[abi->perf_pc] = sample->pc;
	const struct user_state state = { arch_of_host(), UINT64_MAX, (const uint8_t *)regs,
					  sample->stack.data, .stack_size = sample->stack.len };
	struct raw_frame frames[MAX_FRAMES];
	struct unwind_result result = { .frames = frames, .max = MAX_FRAMES };
	struct unwinder *unwinder = unwinder_create();
	const int rounds = 100000;
	const uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < rounds; i++)
		unwind_stack(unwinder, &state, &(struct unwind_space){ find_region, sample, 0 },
			     &result);
	*ret_frames = result.end == END_COMPLETE ? result.count : 0;
	return (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / rounds;
}

static pid_t next_thread(Dwfl *dwfl, void *sample, void **thread)
{
	const bool is_first = dwfl && !*thread;
	*thread = sample;
	return is_first ? getpid() : 0;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr addr, Dwarf_Word *ret, void *context)
{
	const struct sample *sample = context;
	const struct stack_copy stack = { sample->registers[sample->abi->sp], sample->stack.data,
					  sample->stack.len, sizeof(*ret) };
	return dwfl && stack_copy_read(&stack, addr, ret);
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct sample *sample = context;
	dwfl_thread_state_register_pc(thread, sample->pc);
	return dwfl_thread_state_registers(thread, 0, sample->abi->register_count,
					   sample->registers);
}

static int count_frame(Dwfl_Frame *frame, void *count)
{
	*(size_t *)count += frame != NULL;
	return DWARF_CB_OK;
}

static double time_libdw(struct sample *sample, size_t *ret_frames)
{
	static const Dwfl_Callbacks files = { dwfl_linux_proc_find_elf,
					      .find_debuginfo = dwfl_build_id_find_debuginfo };
	static const Dwfl_Thread_Callbacks threads = { next_thread, .memory_read = read_word,
						       .set_initial_registers = set_registers };
	Dwfl *dwfl = dwfl_begin(&files);
	const pid_t pid = getpid();
	if (dwfl_linux_proc_report(dwfl, pid) || dwfl_report_end(dwfl, NULL, NULL) ||
	    !dwfl_attach_state(dwfl, NULL, pid, &threads, sample))
		return 0;
	dwfl_getthread_frames(dwfl, pid, count_frame, ret_frames);
	const int rounds = 2000;
	size_t unused = 0;
	const uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < rounds; i++)
		dwfl_getthread_frames(dwfl, pid, count_frame, &unused);
	return (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / rounds;
}

int main(int argc, char **argv)
{
	struct sample sample = { abi_find(arch_of_host()), .stack_end = (uintptr_t)(argv + argc) };
	descend(&sample, DEPTH);
	dl_iterate_phdr(add_regions, &sample);
	size_t frames = 0, libdw_frames = 0;
	const double ours_ns = time_ours(&sample, &frames);
	const double libdw_ns = time_libdw(&sample, &libdw_frames);
	if (frames <= DEPTH || frames != libdw_frames) {
		fprintf(stderr, "unwind-speed: %zu frames, but libdw has %zu\n", frames,
			libdw_frames);
		return 1;
	}
	printf("%zu frames: %.1f ns a frame; libdw %.0f ns, %.0f times as long\n", frames,
	       ours_ns / (double)frames, libdw_ns / (double)frames, libdw_ns / ours_ns);
	return 0;
}
