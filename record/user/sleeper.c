#include "record/user/sleeper.h"

#include "libcommon/base/file.h"
#include "libcommon/linux/lines.h"
#include "record/machine.h"
#include "record/user/proc.h"

struct sleeper_job {
	uint32_t tid;
	uint32_t stack_room;
	bool is_blocked;
	struct buffer kernel_stack;
	uint64_t regs[2]; /* the stack pointer and the IP; both 0 if unknown */
	size_t stack_size;
	uint8_t stack[MAX_STACK_SIZE];
};

/* The file ends with those two registers, unless it says "running". */
static void read_registers(uint32_t tid, uint64_t regs[2])
{
	AUTO_FREE char *text = file_read_line("/proc/%u/task/%u/syscall", tid, tid);
	regs[0] = regs[1] = 0;
	for (char *rest = text, *word; (word = strsep(&rest, " "));) {
		regs[0] = regs[1];
		regs[1] = strtoull(word, NULL, 16);
	}
}

static void read_thread(void *argument)
{
	struct sleeper_job *job = argument;
	struct proc_status status;
	/* A kernel thread that sleeps is only waiting for work, unless it is in state D. */
	job->is_blocked =
		proc_read_status(job->tid, &status) &&
		(status.state == 'D' || (status.has_memory && strchr("STt", status.state)));
	if (!job->is_blocked)
		return;
	read_registers(job->tid, job->regs);
	AUTO_FREE char *path = xasprintf("/proc/%u/task/%u/stack", job->tid, job->tid);
	job->kernel_stack.len = 0;
	error_discard(file_read(path, 64 * KIB, &job->kernel_stack));
	job->stack_size = proc_read_memory(job->tid, job->regs[0], job->stack, job->stack_room);
	/* If it moved meanwhile, the parts do not belong together. */
	uint64_t again[2];
	read_registers(job->tid, again);
	job->is_blocked = memcmp(again, job->regs, sizeof(again)) == 0;
}

/* Static functions can share a name, but hardly their size as well. */
static uint64_t name_key(struct span name, uint64_t size)
{
	return hashmap_hash_bytes(name.text, name.len, size);
}

static void index_functions(struct sleeper *sleeper)
{
	vec_for_each(place, &sleeper->kernel->space.units) {
		vec_for_each(symbol, &place->unit->symtab.symbols) {
			if (symbol->kind != SYMBOL_FUNCTION)
				continue;
			hashmap_put(&sleeper->addr_by_name,
				    name_key((struct span){ symbol->name, strlen(symbol->name) },
					     symbol->size),
				    (uint32_t)sleeper->addrs.len);
			vec_push(&sleeper->addrs, symbol->start);
		}
	}
}

/* "[<0>] name+0xOFFSET/0xSIZE [module]". 0 if the function is not known. */
static uint64_t parse_frame(const struct sleeper *sleeper, struct cursor *line)
{
	lines_word(line);
	struct span name = lines_rest(line);
	const char *plus = memchr(name.text, '+', name.len);
	if (!plus)
		return 0;
	name.len = (size_t)(plus - name.text);
	cursor_bytes(line, name.len + 1);
	const uint64_t offset = lines_number(line, 16);
	lines_expect(line, '/');
	const uint32_t index =
		hashmap_get(&sleeper->addr_by_name, name_key(name, lines_number(line, 16)));
	if (index == NO_ID)
		return 0;
	/* The index is made once, and a module may since have given way to another. */
	const uint64_t start = sleeper->addrs.data[index];
	const struct object *object = objects_find(
		sleeper->kernel->objects, kernel_space_find(&sleeper->kernel->space, start));
	const struct symbol *symbol =
		object ? symtab_find(&object->kernel->unit->symtab, start) : NULL;
	return symbol && span_equals(name, symbol->name) ? start + offset : 0;
}

static void parse_kernel_stack(struct sleeper *sleeper, struct perf_sample *sample)
{
	if (!sleeper->addrs.len && sleeper->job->kernel_stack.len)
		index_functions(sleeper);
	sleeper->chain.len = 0;
	struct cursor in =
		cursor_make(sleeper->job->kernel_stack.data, sleeper->job->kernel_stack.len);
	for (struct cursor line; lines_next(&in, &line);) {
		const uint64_t addr = parse_frame(sleeper, &line);
		if (addr || sleeper->chain.len)
			vec_push(&sleeper->chain, addr);
	}
	sample->in_kernel = sleeper->chain.len;
	/* The first word is a return address too, but counts as an IP. */
	sample->ip = sleeper->chain.len ? sleeper->chain.data[0] - 1 : sleeper->job->regs[1];
	sample->kernel_chain = (const uint8_t *)sleeper->chain.data;
	sample->kernel_chain_len = sleeper->chain.len;
}

bool sleeper_read(struct sleeper *sleeper, uint32_t pid, uint32_t tid, struct perf_sample *ret)
{
	struct sleeper_job *job = sleeper->job = sleeper->job ?: xcalloc(1, sizeof(*job));
	job->tid = tid;
	job->stack_room = sleeper->stack_size;
	if (!guard_run(sleeper->guard, read_thread, job))
		sleeper->job = NULL;
	if (!sleeper->job || !job->is_blocked)
		return false;
	const enum arch arch = arch_of_host();
	*ret = (struct perf_sample){
		.origin = { .time_ns = machine_now_ns(), .pid = pid, .tid = tid },
		.user = { .arch = arch }
	};
	parse_kernel_stack(sleeper, ret);
	if (job->regs[1] && job->stack_room) {
		ret->user_sp = job->regs[0];
		ret->user_ip = job->regs[1];
		ret->user.arch = arch == ARCH_X86_64 && job->regs[0] <= UINT32_MAX &&
						 job->regs[1] <= UINT32_MAX
					 ? ARCH_I386
					 : arch;
		ret->user.regs_mask = UINT64_C(1) << perf_sp_register(arch) |
				      UINT64_C(1) << perf_ip_register(arch);
		ret->user.regs = (const uint8_t *)job->regs;
		ret->user.stack = job->stack;
		ret->user.stack_size = job->stack_size;
		ret->user.stack_filled = job->stack_size == job->stack_room;
	} else if (job->regs[1]) {
		ret->user.fp_chain = (const uint8_t *)&job->regs[1];
		ret->user.fp_chain_len = 1;
	}
	return true;
}

void sleeper_deinit(struct sleeper *sleeper)
{
	if (sleeper->job)
		buffer_deinit(&sleeper->job->kernel_stack);
	free(TAKE(sleeper->job));
	vec_deinit(&sleeper->chain);
	vec_deinit(&sleeper->addrs);
	hashmap_deinit(&sleeper->addr_by_name);
}
