/* The C half of main.go. */
#include <pthread.h>

void calledBack(void);

static volatile long sink;

void spin_in_c(void)
{
	for (long i = 0; i < 1000000; i++)
		sink += i;
}

void call_back(void)
{
	calledBack();
	sink++;
}

static void *thread_main(void *unused)
{
	call_back();
	return unused;
}

void call_back_in_thread(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, thread_main, NULL) == 0)
		pthread_join(thread, NULL);
}
