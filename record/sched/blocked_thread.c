#include "record/sched/blocked_thread.h"

#include "libcommon/linux/lines.h"
#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/sandbox/requests.h"

struct thread_job {
	uint32_t tid;
	uint32_t stack_room;
	bool is_blocked;
	char state;
	uint64_t argument;
	struct buffer kernel_stack;
	uint64_t regs[2]; /* the stack pointer and the IP; both 0 if unknown */
	size_t stack_size;
	uint8_t stack[];
};

/* The system call's number and arguments, if there is one, and then those two. Or "running". */
static void read_registers(uint32_t tid, uint64_t regs[2], uint64_t *ret_argument)
{
	AUTO_BUFFER struct buffer text = { 0 };
	regs[0] = regs[1] = *ret_argument = 0;
	if (!system_file_read(SYSTEM_SYSCALL, tid, "", &text))
		return;
	size_t index = 0;
	for (char *rest = buffer_text(&text), *word; (word = strsep(&rest, " ")); index++) {
		regs[0] = regs[1];
		regs[1] = strtoull(word, NULL, 16);
		if (index == 1 && text.data[0] != '-')
			*ret_argument = regs[1];
	}
}

static void read_thread(void *argument)
{
	struct thread_job *job = argument;
	struct proc_status status;
	job->is_blocked = proc_read_status(job->tid, &status) && strchr("SDTtIP", status.state);
	if (!job->is_blocked)
		return;
	job->state = status.state;
	read_registers(job->tid, job->regs, &job->argument);
	job->kernel_stack.len = 0;
	if (!system_file_read(SYSTEM_KERNEL_STACK, job->tid, "", &job->kernel_stack))
		job->kernel_stack.len = 0;
	if (!job->regs[1])
		return;
	job->stack_size = request_memory(job->tid, job->regs[0], job->stack, job->stack_room);
	/* If it moved meanwhile, the parts do not belong together. */
	uint64_t again[2];
	read_registers(job->tid, again, &job->argument);
	job->is_blocked = memcmp(again, job->regs, sizeof(again)) == 0;
}

/* Static functions can share a name, but hardly their size as well. */
static uint64_t name_key(struct span name, uint64_t size)
{
	return hashmap_hash_bytes(name.text, name.len, size);
}

static void index_functions(struct blocked_thread_reader *reader)
{
	vec_for_each(place, &reader->kernel->space.units) {
		vec_for_each(symbol, &place->unit->symtab.symbols) {
			if (symbol->kind != SYMBOL_FUNCTION)
				continue;
			hashmap_put(&reader->addr_by_name,
				    name_key((struct span){ symbol->name, strlen(symbol->name) },
					     symbol->size),
				    (uint32_t)reader->addrs.len);
			vec_push(&reader->addrs, symbol->start);
		}
	}
}

/* "[<0>] name+0xOFFSET/0xSIZE [module]". 0 if the function is not known. */
static uint64_t parse_frame(const struct blocked_thread_reader *reader, struct cursor *line)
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
		hashmap_get(&reader->addr_by_name, name_key(name, lines_number(line, 16)));
	if (index == NO_ID)
		return 0;
	/* The index is made once, and a module may since have given way to another. */
	const uint64_t start = reader->addrs.data[index];
	const struct object *object = objects_find(
		reader->kernel->objects, kernel_space_find(&reader->kernel->space, start));
	const struct symbol *symbol =
		object ? symtab_find(&object->kernel->unit->symtab, start) : NULL;
	return symbol && span_equals(name, symbol->name) ? start + offset : 0;
}

static void parse_kernel_stack(struct blocked_thread_reader *reader, struct perf_sample *sample)
{
	if (!reader->addrs.len && reader->job->kernel_stack.len)
		index_functions(reader);
	reader->chain.len = 0;
	struct cursor in =
		cursor_make(reader->job->kernel_stack.data, reader->job->kernel_stack.len);
	for (struct cursor line; lines_next(&in, &line);) {
		const uint64_t addr = parse_frame(reader, &line);
		if (addr || reader->chain.len)
			vec_push(&reader->chain, addr);
	}
	sample->in_kernel = reader->chain.len;
	/* The first word is a return address too, but counts as an IP. */
	sample->ip = reader->chain.len ? reader->chain.data[0] - 1 : reader->job->regs[1];
	sample->kernel_chain = (const uint8_t *)reader->chain.data;
	sample->kernel_chain_len = reader->chain.len;
}

bool blocked_thread_read(struct blocked_thread_reader *reader, uint32_t pid, uint32_t tid,
			 struct blocked_thread *ret)
{
	struct thread_job *job = reader->job =
		reader->job ?: xcalloc(1, sizeof(*job) + reader->stack_size);
	job->tid = tid;
	job->stack_room = reader->stack_size;
	if (!guard_run(reader->guard, read_thread, job))
		reader->job = NULL;
	if (!reader->job || !job->is_blocked)
		return false;
	const enum arch arch = arch_of_host();
	struct perf_sample *sample = &ret->sample;
	ret->state = job->state == 'D'			      ? WAIT_UNINTERRUPTIBLE
		     : job->state == 'T' || job->state == 't' ? WAIT_STOPPED
							      : WAIT_SLEEPING;
	ret->argument = job->argument;
	*sample = (struct perf_sample){
		.origin = { .time_ns = machine_now_ns(), .pid = pid, .tid = tid },
		.is_asleep = true,
		.user = { .arch = arch }
	};
	parse_kernel_stack(reader, sample);
	if (job->regs[1]) {
		sample->user_sp = job->regs[0];
		sample->user_ip = job->regs[1];
		sample->user.arch = arch == ARCH_X86_64 && job->regs[0] <= UINT32_MAX &&
						    job->regs[1] <= UINT32_MAX
					    ? ARCH_I386
					    : arch;
		sample->user.regs_mask = UINT64_C(1) << perf_sp_register(arch) |
					 UINT64_C(1) << perf_ip_register(arch);
		sample->user.regs = (const uint8_t *)job->regs;
		sample->user.stack = job->stack;
		sample->user.stack_size = job->stack_size;
		sample->user.stack_filled = job->stack_size == job->stack_room;
	}
	return true;
}

void blocked_thread_deinit(struct blocked_thread_reader *reader)
{
	if (reader->job)
		buffer_deinit(&reader->job->kernel_stack);
	free(TAKE(reader->job));
	vec_deinit(&reader->chain);
	vec_deinit(&reader->addrs);
	hashmap_deinit(&reader->addr_by_name);
}
