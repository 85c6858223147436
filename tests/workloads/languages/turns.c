/*
 * A module for any Python 3, and with -DFOR_JAVA a library for Turns.java. Each spin_X uses that
 * many microseconds. Their callers' names end in the same letter, so a stack shows whether it is
 * true.
 */
#include <time.h>

static long long now_us(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(long us, int seed)
{
	for (const long long end = now_us() + us; now_us() < end;)
		for (volatile int i = 0; i < 2000 + seed; i++)
			continue;
}

#ifdef FOR_JAVA
#include <jni.h>

void Java_Turns_viaNative(JNIEnv *env, jclass class)
{
	spin(1000, 0);
	(*env)->CallStaticVoidMethod(env, class,
				     (*env)->GetStaticMethodID(env, class, "calledBack", "()V"));
	spin(1, 0);
}
#else
/* Python's stable ABI, so that no version's headers are needed. */
struct method {
	const char *name;
	void *(*function)(void *module, void *argument);
	int flags;
	const char *doc;
};

void *PyModule_Create2(void *definition, int version);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
void *PyLong_FromLong(long value);
long PyLong_AsLong(void *object);

#define SPINNER(name, seed)                              \
	static void *name(void *module, void *argument)  \
	{                                                \
		const long us = PyLong_AsLong(argument); \
		void *state = PyEval_SaveThread();       \
		spin(us, seed);                          \
		PyEval_RestoreThread(state);             \
		return PyLong_FromLong(us);              \
	}

SPINNER(spin_a, 1)
SPINNER(spin_b, 2)
SPINNER(spin_c, 3)

void *PyInit_turns(void)
{
	enum {
		ONE_ARGUMENT = 8
	};
	static struct method methods[] = { { "spin_a", spin_a, ONE_ARGUMENT },
					   { "spin_b", spin_b, ONE_ARGUMENT },
					   { "spin_c", spin_c, ONE_ARGUMENT },
					   { 0 } };
	static void *definition[13] = { (void *)1, [5] = "turns", [7] = (void *)-1, methods };
	return PyModule_Create2(definition, 3);
}
#endif
