#include "record/broker/exec_arguments.h"

#include "libcommon/base/clock.h"
#include "record/host/machine.h"
#include "record/host/system_file.h"
#include "record/host/thread.h"

#include <unistd.h>

/* The kernel announces an exec before it has set up the arguments. */
#define PATIENCE_NS (20 * NS_PER_MS)
#define MAX_SIZE (16 * KIB)

enum {
	SLOTS = 2048, /* an exec takes the place of the one so many before it */
	RETRY_US = 30,
};

struct exec {
	uint32_t pid;
	uint64_t exec_ns;
	struct buffer words;
};

struct exec_arguments {
	struct thread thread;
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	bool is_stopping;
	struct exec execs[SLOTS];
	uint32_t next_slot;
	u32_vec wanted; /* slots */
};

/* Lets go of the lock meanwhile, since this waits for the process. Returns whether to try again. */
static bool read_one(struct exec_arguments *arguments, struct exec *slot)
{
	const struct exec exec = { .pid = slot->pid, .exec_ns = slot->exec_ns };
	AUTO_BUFFER struct buffer words = { 0 };
	pthread_mutex_unlock(&arguments->lock);
	const bool exists = system_file_read_here(SYSTEM_COMMAND_LINE, exec.pid, "", &words);
	pthread_mutex_lock(&arguments->lock);
	if (slot->pid == exec.pid && slot->exec_ns == exec.exec_ns && !slot->words.len)
		buffer_put(&slot->words, words.data, MIN(words.len, MAX_SIZE));
	return exists && !words.len && machine_now_ns() < exec.exec_ns + PATIENCE_NS;
}

static void read_all(void *context)
{
	struct exec_arguments *arguments = context;
	pthread_mutex_lock(&arguments->lock);
	while (!arguments->is_stopping) {
		if (!arguments->wanted.len) {
			pthread_cond_wait(&arguments->has_work, &arguments->lock);
			continue;
		}
		AUTO_VEC u32_vec round = arguments->wanted;
		arguments->wanted = (u32_vec){ 0 };
		bool is_early = false;
		vec_for_each(slot, &round) {
			if (!read_one(arguments, &arguments->execs[*slot]))
				continue;
			vec_push(&arguments->wanted, *slot);
			is_early = true;
		}
		pthread_mutex_unlock(&arguments->lock);
		if (is_early)
			usleep(RETRY_US);
		pthread_mutex_lock(&arguments->lock);
	}
	pthread_mutex_unlock(&arguments->lock);
}

struct error *exec_arguments_create(struct exec_arguments **ret)
{
	struct exec_arguments *arguments = *ret = xcalloc(1, sizeof(*arguments));
	pthread_mutex_init(&arguments->lock, NULL);
	pthread_cond_init(&arguments->has_work, NULL);
	return thread_start(&arguments->thread, THREAD_PINS, read_all, arguments);
}

void exec_arguments_destroy(struct exec_arguments *arguments)
{
	if (!arguments)
		return;
	pthread_mutex_lock(&arguments->lock);
	arguments->is_stopping = true;
	pthread_cond_signal(&arguments->has_work);
	pthread_mutex_unlock(&arguments->lock);
	if (!thread_join_briefly(&arguments->thread))
		return;
	for (size_t i = 0; i < SLOTS; i++)
		buffer_deinit(&arguments->execs[i].words);
	vec_deinit(&arguments->wanted);
	free(arguments);
}

void exec_arguments_want(struct exec_arguments *arguments, uint32_t pid, uint64_t exec_ns)
{
	pthread_mutex_lock(&arguments->lock);
	const uint32_t slot = arguments->next_slot++ % SLOTS;
	buffer_deinit(&arguments->execs[slot].words);
	arguments->execs[slot] = (struct exec){ .pid = pid, .exec_ns = exec_ns };
	if (arguments->wanted.len < SLOTS)
		vec_push(&arguments->wanted, slot);
	pthread_cond_signal(&arguments->has_work);
	pthread_mutex_unlock(&arguments->lock);
}

bool exec_arguments_take(struct exec_arguments *arguments, uint32_t pid, uint64_t exec_ns,
			 struct buffer *out)
{
	const size_t before = out->len;
	pthread_mutex_lock(&arguments->lock);
	for (uint32_t age = 1; age <= SLOTS && out->len == before; age++) {
		struct exec *exec = &arguments->execs[(arguments->next_slot - age) % SLOTS];
		if (exec->pid != pid || exec->exec_ns != exec_ns)
			continue;
		buffer_put(out, exec->words.data, exec->words.len);
		buffer_deinit(&exec->words);
	}
	pthread_mutex_unlock(&arguments->lock);
	return out->len > before;
}
