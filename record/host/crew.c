#include "record/host/crew.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "record/host/thread.h"

struct member {
	struct crew *crew;
	struct thread thread;
};

struct crew {
	const char *name;
	size_t size;
	size_t started;
	uint64_t owner_cpu_ns;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t has_places;
	pthread_cond_t is_idle;
	size_t places; /* for threads that may still join the job */
	size_t working;
	bool is_stopping;
	void (*job)(void *context, size_t member);
	void *context;
	struct member members[];
};

struct crew *crew_create(const char *name, size_t size)
{
	struct crew *crew = xcalloc(1, sizeof(*crew) + size * sizeof(struct member));
	crew->name = name;
	crew->size = size;
	pthread_mutex_init(&crew->lock, NULL);
	pthread_cond_init(&crew->has_places, NULL);
	pthread_cond_init(&crew->is_idle, NULL);
	return crew;
}

void crew_destroy(struct crew *crew)
{
	if (!crew)
		return;
	pthread_mutex_lock(&crew->lock);
	crew->is_stopping = true;
	pthread_cond_broadcast(&crew->has_places);
	pthread_mutex_unlock(&crew->lock);
	for (size_t i = 0; i < crew->started; i++)
		thread_join(&crew->members[i].thread);
	free(crew);
}

static void serve(void *context)
{
	const struct member *member = context;
	struct crew *crew = member->crew;
	pthread_mutex_lock(&crew->lock);
	while (!crew->is_stopping) {
		if (!crew->places) {
			pthread_cond_wait(&crew->has_places, &crew->lock);
			continue;
		}
		crew->places--;
		crew->working++;
		pthread_mutex_unlock(&crew->lock);
		crew->job(crew->context, 1 + (size_t)(member - crew->members));
		pthread_mutex_lock(&crew->lock);
		if (!--crew->working)
			pthread_cond_signal(&crew->is_idle);
	}
	pthread_mutex_unlock(&crew->lock);
}

static void start_threads(struct crew *crew, size_t wanted)
{
	while (crew->started < MIN(wanted, crew->size)) {
		struct member *member = &crew->members[crew->started];
		member->crew = crew;
		if (error_discard(thread_start(&member->thread, crew->name, serve, member))) {
			thread_join(&member->thread);
			crew->size = crew->started;
		} else {
			crew->started++;
		}
	}
}

void crew_run(struct crew *crew, size_t wanted, void (*job)(void *context, size_t member),
	      void *context)
{
	start_threads(crew, wanted);
	wanted = MIN(wanted, crew->started);
	pthread_mutex_lock(&crew->lock);
	crew->job = job;
	crew->context = context;
	crew->places = wanted;
	pthread_mutex_unlock(&crew->lock);
	if (wanted == crew->started)
		pthread_cond_broadcast(&crew->has_places);
	else
		for (size_t i = 0; i < wanted; i++)
			pthread_cond_signal(&crew->has_places);
	const uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	job(context, 0);
	crew->owner_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	pthread_mutex_lock(&crew->lock);
	crew->places = 0;
	while (crew->working)
		pthread_cond_wait(&crew->is_idle, &crew->lock);
	pthread_mutex_unlock(&crew->lock);
}

struct crew_usage crew_usage(const struct crew *crew)
{
	struct crew_usage usage = { .owner_ns = crew->owner_cpu_ns };
	for (size_t i = 0; i < crew->started; i++)
		usage.others_ns += thread_cpu_ns(&crew->members[i].thread);
	return usage;
}
