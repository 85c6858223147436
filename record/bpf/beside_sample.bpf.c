/*
 * The program that runs beside a sample, and writes its extras. It only reads, and lets every
 * sample through. One object serves both architectures: libbpf fits it to the kernel's own BTF.
 *
 * The verifier goes through a loop once for each round, but through a global function only once. So
 * the body of each long loop is such a function, and finds its state in a map.
 */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PYTHON_FUNCTION static __always_inline
#include "record/bpf/python_reader.h"

/* Of the kernel's types, the members that are used. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct {
	unsigned long end_code, start_stack;
};
struct thread_struct {
	unsigned long fsbase;
	struct {
		unsigned long tp_value;
	} uw;
};
struct task_struct {
	struct mm_struct *mm;
	struct thread_struct thread;
};
struct pt_regs {
	unsigned long sp;
};
#pragma clang attribute pop

enum {
	MAX_FAMILIES = 4096,
	SENT_CODES = 1 << 15,
	MAX_FRESH_CODES = 64,
	/* Of a thread's pthread keys, Python's is among the first. */
	KEYS_TRIED = 32,
	/* glibc's descriptor has the values of those, and then a pointer to them. */
	GLIBC_KEYS_SIZE = 16 * KEYS_TRIED,
	GLIBC_SEARCHED_WORDS = 64,
	MAX_DESCRIPTOR_SIZE = 4096,
};

struct python_state {
	struct python_walk walk;
	uint64_t family_hash;
	uint64_t words[GLIBC_SEARCHED_WORDS];
	uint32_t fresh_count;
	struct python_entry fresh[MAX_FRESH_CODES]; /* whose code has yet to be sent */
};

struct outgoing {
	struct extra_header header;
	union {
		struct python_code code;
		uint8_t stack[EXTRA_STACK_PAGES * EXTRA_PAGE_SIZE];
	};
};

#define MAP(name, kind, count, key_type, value_type) \
	struct {                                     \
		__uint(type, kind);                  \
		__uint(max_entries, count);          \
		__type(key, key_type);               \
		__type(value, value_type);           \
	} name SEC(".maps")

MAP(outputs, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 1, uint32_t, uint32_t);
/* Those of processes that have ended make way by themselves. */
MAP(pythons, BPF_MAP_TYPE_LRU_HASH, MAX_FAMILIES, struct process_family, struct python_layout);
/* Direct-mapped, since that takes no lock. A collision only has a code object sent again. */
MAP(sent_codes, BPF_MAP_TYPE_ARRAY, SENT_CODES, uint32_t, uint64_t);
/* The kernel runs no two such programs at once on a CPU. */
MAP(states, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct python_state);
MAP(outgoings, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct outgoing);

const volatile struct extra_settings settings = { 0 };

char licence[] SEC("license") = "Dual MIT/GPL";

int python_next(void);
int python_prepare_code(uint32_t index);
int python_find_thread(uint64_t thread_pointer);
int stack_prepare(uint64_t addr, uint64_t end);
int beside_sample(void *context);
int beside_wait(void *context);

PYTHON_FUNCTION bool python_read(struct python_walk *walk, void *out, uint32_t size, uint64_t addr)
{
	(void)walk;
	return !bpf_probe_read_user(out, size, (const void *)addr);
}

static __always_inline void *own(void *map)
{
	const uint32_t first = 0;
	return bpf_map_lookup_elem(map, &first);
}

static __always_inline bool is_x86(void)
{
	const struct thread_struct *thread = 0;
	return bpf_core_field_exists(thread->fsbase);
}

/* Neither C library says where a key's value is, but glibc's pointer gives itself away. */
static __always_inline uint64_t find_glibc_keys(struct python_state *state, uint64_t thread_pointer)
{
	const uint64_t start = is_x86() ? thread_pointer + 0x400 : thread_pointer - 0x580;
	if (!python_read(&state->walk, state->words, sizeof(state->words), start))
		return 0;
	for (uint64_t i = 0; i < GLIBC_SEARCHED_WORDS; i++)
		if (state->words[i] == start + 8 * i - GLIBC_KEYS_SIZE)
			return state->words[i];
	return 0;
}

/* The thread's state is the value of one of its keys: that which names this very thread. */
__noinline int python_find_thread(uint64_t thread_pointer)
{
	struct python_state *state = own(&states);
	if (!state)
		return 0;
	struct python_walk *walk = &state->walk;
	const uint64_t glibc_keys = find_glibc_keys(state, thread_pointer);
	const uint64_t musl_pointer = is_x86() ? thread_pointer + 0x80 : thread_pointer - 0x58;
	uint64_t found = 0;
	if (python_read(walk, state->words, GLIBC_KEYS_SIZE,
			glibc_keys ?: python_word(walk, musl_pointer))) {
		/* In glibc, a small sequence number comes before each value. */
		for (uint32_t i = 0; i < 2 * KEYS_TRIED && !found; i++) {
			const uint64_t value = state->words[i];
			if (value >= EXTRA_PAGE_SIZE &&
			    thread_pointer - python_word(walk, value + walk->layout.thread_id) <
				    MAX_DESCRIPTOR_SIZE)
				found = value;
		}
	}
	python_start(walk, found);
	return 1;
}

static __always_inline uint64_t *find_sent(const struct python_state *state, uint64_t addr,
					   uint32_t print, uint64_t *ret_hash)
{
	*ret_hash = python_mix(python_mix(state->family_hash, addr), print);
	const uint32_t slot = *ret_hash % SENT_CODES;
	return bpf_map_lookup_elem(&sent_codes, &slot);
}

__noinline int python_next(void)
{
	struct python_state *state = own(&states);
	if (!state || state->walk.count >= settings.python_entries)
		return 0;
	struct python_walk *walk = &state->walk;
	if (!python_step(walk))
		return 0;
	uint64_t hash, index = state->fresh_count;
	if (!walk->new_code || index >= MAX_FRESH_CODES)
		return 1;
	uint64_t *sent = find_sent(state, walk->new_code, walk->new_print, &hash);
	if (sent && *sent != hash) {
		*sent = hash;
		PYTHON_LIMIT(index, MAX_FRESH_CODES - 1);
		state->fresh[index] = (struct python_entry){ walk->new_code, walk->new_print, 0 };
		state->fresh_count++;
	}
	return 1;
}

/* Whether there is something to send. What fails to arrive, the worker reads for itself. */
__noinline int python_prepare_code(uint32_t index)
{
	struct python_state *state = own(&states);
	struct outgoing *out = own(&outgoings);
	if (!state || !out)
		return 0;
	const struct python_entry entry = state->fresh[index % MAX_FRESH_CODES];
	struct python_code *code = &out->code;
	if (!python_load_code(&state->walk, entry.addr) || !python_copy_code(&state->walk, code))
		return 0;
	const uint64_t size = __builtin_offsetof(struct python_code, bytes) + code->name_size +
			      code->file_size + code->lines_size;
	out->header =
		(struct extra_header){ EXTRA_PYTHON_CODE, (uint16_t)size, entry.print, entry.addr };
	return 1;
}

/* Pages cannot be faulted in here, so a stack ends at its first that is not present. */
__noinline int stack_prepare(uint64_t addr, uint64_t end)
{
	struct outgoing *out = own(&outgoings);
	if (!out)
		return 0;
	uint32_t size = 0;
	while (size < sizeof(out->stack) && addr + size < end &&
	       !bpf_probe_read_user(out->stack + size, EXTRA_PAGE_SIZE,
				    (const void *)(addr + size)))
		size += EXTRA_PAGE_SIZE;
	out->header = (struct extra_header){ EXTRA_STACK, (uint16_t)size, 0, addr };
	return (int)size;
}

static __always_inline bool send(void *context, uint64_t output, struct extra_header *header,
				 uint64_t most)
{
	uint64_t size = header->size;
	PYTHON_LIMIT(size, most);
	return !bpf_perf_event_output(context, &outputs, output, header, sizeof(*header) + size);
}

static __always_inline void send_stack(void *context, uint64_t output, struct outgoing *out,
				       uint64_t thread_pointer, uint64_t stack_start)
{
	const struct pt_regs *user = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	const uint64_t sp = BPF_CORE_READ(user, sp);
	/* The first thread's stack has a known top, and the others end at their descriptor. */
	uint64_t end = sp + settings.stack_size;
	end = stack_start > sp && stack_start < end ? stack_start + 8 : end;
	end = thread_pointer > sp && thread_pointer < end ? thread_pointer : end;
	if (end <= sp + EXTRA_STACK_START)
		return;
	uint64_t addr = (sp + EXTRA_STACK_START) & -(uint64_t)EXTRA_PAGE_SIZE;
	for (uint32_t i = 0; i <= EXTRA_MAX_STACK / sizeof(out->stack); i++) {
		const int size = stack_prepare(addr, end);
		if (!size || !send(context, output, &out->header, sizeof(out->stack)) ||
		    size != sizeof(out->stack))
			return;
		addr += sizeof(out->stack);
	}
}

static __always_inline void send_python(void *context, uint64_t output, struct outgoing *out,
					uint64_t thread_pointer,
					const struct process_family *family)
{
	const struct python_layout *layout = bpf_map_lookup_elem(&pythons, family);
	struct python_state *state = own(&states);
	if (!layout || !state)
		return;
	state->walk.layout = *layout;
	state->family_hash = python_mix(family->stack_start, family->code_end);
	state->fresh_count = 0;
	python_find_thread(thread_pointer);
	for (uint32_t i = 0; i < PYTHON_MAX_ENTRIES && python_next(); i++)
		continue;
	for (uint32_t i = 0; i < MAX_FRESH_CODES && i < state->fresh_count; i++)
		if (python_prepare_code(i))
			send(context, output, &out->header, sizeof(out->code));
	state->walk.header.addr = state->family_hash;
	send(context, output, &state->walk.header, sizeof(state->walk.entries));
}

static __always_inline int send_extras(void *context, enum extra_ring ring)
{
	const struct task_struct *task = (void *)bpf_get_current_task();
	const struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct outgoing *out = own(&outgoings);
	if (!mm || !out)
		return 1;
	const struct process_family family = { BPF_CORE_READ(mm, start_stack),
					       BPF_CORE_READ(mm, end_code) };
	const uint64_t thread_pointer = is_x86() ? BPF_CORE_READ(task, thread.fsbase)
						 : BPF_CORE_READ(task, thread.uw.tp_value);
	const uint64_t output = (uint64_t)bpf_get_smp_processor_id() * EXTRA_RING_COUNT + ring;
	if (settings.stack_size)
		send_stack(context, output, out, thread_pointer, family.stack_start);
	if (settings.python_entries)
		send_python(context, output, out, thread_pointer, &family);
	return 1;
}

SEC("perf_event")
int beside_sample(void *context)
{
	return send_extras(context, EXTRA_RING_SAMPLES);
}

SEC("perf_event")
int beside_wait(void *context)
{
	return send_extras(context, EXTRA_RING_WAITS);
}
