#include "tests/unit/report/tui/small_waits.h"

#include "format/writer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/sched/waits.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

#define START_NS NS_PER_S

enum {
	CPU_CLOCK,
	OFF_CPU,
	FIRST_TID = 11,
	OUTSIDE_TID = 999,
	FUNCTION_SPACING = 0x100,
	CALL_SIZE = 5,
};

enum function {
	MAIN,
	SERVE,
	LOOKUP,
	UNLOCK,
	FLUSH,
	READ_REQUEST,
	MUTEX_LOCK,
	FUNCTION_COUNT,
};

enum {
	FRONT,
	HOLDER,
	FLUSHER,
	IDLER,
	THREAD_COUNT,
};

static const char *const comms[THREAD_COUNT] = { "front", "holder", "flusher", "idler" };

struct made_wait {
	uint32_t thread;
	uint64_t from;
	uint64_t to;
	enum wait_state state;
	enum function place;
	uint32_t waker_tid;
	enum interrupt_kind interrupt;
};

static const struct made_wait story[] = {
	{ IDLER, 0, 6, WAIT_SLEEPING, READ_REQUEST, FIRST_TID + FRONT },
	{ FLUSHER, 4, 40, WAIT_SLEEPING, READ_REQUEST, 0, INTERRUPT_TIMER },
	{ HOLDER, 8, 48, WAIT_UNINTERRUPTIBLE, FLUSH, FIRST_TID + FLUSHER },
	{ FRONT, 10, 50, WAIT_SLEEPING, LOOKUP, FIRST_TID + HOLDER },
	{ FRONT, 50, 54, WAIT_WOKEN, LOOKUP },
	{ FRONT, 60, 80, WAIT_SLEEPING, READ_REQUEST, OUTSIDE_TID },
	{ FRONT, 90, 96, WAIT_PREEMPTED, SERVE },
	{ IDLER, 7, 104, WAIT_SLEEPING, READ_REQUEST },
	{ HOLDER, 52, 105, WAIT_SLEEPING, READ_REQUEST },
};

struct maker {
	int fd;
	struct writer *writer;
	bool has_states;
	uint64_t unit_ns; /* of the times that are given */
	struct field_values values;
};

static uint64_t address_of(enum function function)
{
	return FUNCTION_SPACING * (function + UINT64_C(1));
}

static struct maker start(bool has_states, uint64_t unit_ns, size_t threads)
{
	static const char *const names[FUNCTION_COUNT] = {
		"main", "serve", "lookup", "unlock", "flush", "read_request", "pthread_mutex_lock"
	};
	static const uint8_t call_and_return[] = { 0xe8, 0, 0, 0, 0, 0xc3 };
	const int fd = memfd_create("waits.krec", 0);
	struct writer *writer = writer_create(fd, WRITER_FAST);
	writer_put_fact(writer, FACT_ARCH, "x86_64");
	writer_put_fact(writer, FACT_START_NS, "1000000000");
	if (has_states)
		writer_put_fact(writer, FACT_START_UNIX_NS, "1700049600000000000");
	writer_put_event(writer, &(struct record_event){ "cpu-clock", UNIT_CPU_NS, 1000 });
	writer_put_event(writer,
			 &(struct record_event){ WAITS_EVENT, UNIT_OFF_CPU_NS, 0, 1, wait_fields,
						 has_states ? WAIT_FIELD_COUNT : 0 });
	writer_put_object(writer,
			  &(struct object_info){ OBJECT_BINARY, ARCH_X86_64, "/no/such/app" });
	for (enum function it = 0; it < FUNCTION_COUNT; it++) {
		writer_put_symbol(
			writer, 0,
			&(struct symbol){ address_of(it), sizeof(call_and_return), names[it] });
		writer_put_code(writer, 0, ARCH_X86_64, address_of(it), call_and_return,
				sizeof(call_and_return));
	}
	writer_put_process(writer, &(struct record_process){ FIRST_TID, 1 });
	for (uint32_t i = 0; i < threads; i++)
		writer_put_thread(writer, &(struct record_thread){ THREAD_TASK, 0, FIRST_TID + i,
								   comms[i % THREAD_COUNT] });
	return (struct maker){ fd, writer, has_states, unit_ns };
}

static char *finish(struct maker *maker)
{
	field_values_deinit(&maker->values);
	if (writer_finish(maker->writer))
		abort();
	writer_destroy(maker->writer);
	return xasprintf("/proc/self/fd/%d", maker->fd);
}

static uint32_t stack_in(struct maker *maker, enum function place)
{
	const bool locks = place == LOOKUP;
	const struct raw_frame frames[] = { { address_of(MUTEX_LOCK) },
					    { address_of(place) + CALL_SIZE, 0, locks },
					    { address_of(MAIN) + CALL_SIZE, 0, true } };
	return writer_intern_stack(maker->writer, END_COMPLETE, frames + !locks, 2 + locks);
}

static void put_life(struct maker *maker, uint32_t thread, uint64_t from, uint64_t to)
{
	writer_put_life(maker->writer,
			&(struct record_life){ thread, START_NS + from * maker->unit_ns,
					       START_NS + to * maker->unit_ns });
}

static void put_wait(struct maker *maker, struct made_wait wait)
{
	struct field_values *values = &maker->values;
	field_values_clear(values);
	field_values_set_text(values, WAIT_FIELD_STATE, wait_state_names[wait.state], SIZE_MAX);
	if (wait.waker_tid) {
		field_values_set(values, WAIT_FIELD_WAKER_TID, wait.waker_tid);
		field_values_set_text(values, WAIT_FIELD_WAKER_COMM,
				      wait.waker_tid == OUTSIDE_TID
					      ? "sshd"
					      : comms[(wait.waker_tid - FIRST_TID) % THREAD_COUNT],
				      SIZE_MAX);
	}
	if (wait.waker_tid && wait.waker_tid != OUTSIDE_TID)
		field_values_set(values, WAIT_FIELD_WAKER_STACK, stack_in(maker, UNLOCK));
	if (wait.interrupt)
		field_values_set_text(values, WAIT_FIELD_INTERRUPT, interrupt_names[wait.interrupt],
				      SIZE_MAX);
	if (wait.place == LOOKUP && wait.state == WAIT_SLEEPING) {
		field_values_set(values, WAIT_FIELD_LOCK, 0x4000);
		field_values_set_text(values, WAIT_FIELD_LOCK_NAME, "table_lock", SIZE_MAX);
	}
	writer_put_sample(maker->writer,
			  &(struct record_sample){ .time_ns = START_NS + wait.to * maker->unit_ns,
						   .period = (wait.to - wait.from) * maker->unit_ns,
						   .event = OFF_CPU,
						   .thread = wait.thread,
						   .stack = stack_in(maker, wait.place),
						   .fields = maker->has_states ? values : NULL });
}

static char *write_story(bool has_states)
{
	struct maker maker = start(has_states, NS_PER_MS, THREAD_COUNT);
	for (uint64_t ms = 0; ms < 10; ms++)
		writer_put_sample(maker.writer,
				  &(struct record_sample){ .time_ns = START_NS + ms * NS_PER_MS,
							   .period = NS_PER_MS,
							   .event = CPU_CLOCK,
							   .thread = FRONT,
							   .stack = stack_in(&maker, SERVE) });
	for (size_t i = 0; i < ARRAY_SIZE(story); i++)
		put_wait(&maker, story[i]);
	for (uint32_t thread = 0; has_states && thread < THREAD_COUNT; thread++)
		put_life(&maker, thread, thread == FLUSHER ? 4 : 0, thread == FLUSHER ? 70 : 105);
	return finish(&maker);
}

char *small_waits_write(void)
{
	return write_story(true);
}

char *small_waits_write_stateless(void)
{
	return write_story(false);
}

char *small_waits_write_crowd(size_t threads, size_t waits)
{
	struct maker maker = start(true, 1000, threads);
	for (uint64_t i = 0; i < threads * waits; i++)
		put_wait(&maker, (struct made_wait){ (uint32_t)(i % threads), i, i + threads - 1,
						     WAIT_SLEEPING, LOOKUP,
						     (uint32_t)(FIRST_TID + (i + 1) % threads) });
	for (uint32_t thread = 0; thread < threads; thread++)
		put_life(&maker, thread, 0, threads * (waits + 1));
	return finish(&maker);
}

char *small_waits_write_nonsense(unsigned seed)
{
	uint64_t dice = seed;
	struct maker maker = start(true, NS_PER_MS, THREAD_COUNT);
	for (int i = 0; i < 60; i++) {
		struct made_wait wait = { .thread = unit_random(&dice) % THREAD_COUNT };
		wait.to = unit_random(&dice) % 100;
		/* Some start before the recording, and some before its clock. */
		wait.from = wait.to - unit_random(&dice) % (i % 10 ? 20 : 5000);
		wait.state = unit_random(&dice) % WAIT_STATE_COUNT;
		wait.place = unit_random(&dice) % MUTEX_LOCK;
		wait.waker_tid = i % 4 ? FIRST_TID + unit_random(&dice) % (THREAD_COUNT + 1) : 0;
		wait.interrupt = i % 7 ? 0 : unit_random(&dice) % INTERRUPT_KIND_COUNT;
		put_wait(&maker, wait);
		if (i % 12 == 0)
			put_life(&maker, wait.thread, wait.to, wait.to + unit_random(&dice) % 200);
	}
	return finish(&maker);
}
