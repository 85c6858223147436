#include "record/closer.h"

#include "record/sandbox/confine.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	FEW_DESCRIPTORS = 8
};

void closer_start(u32_vec *fds)
{
	if (fds->len <= FEW_DESCRIPTORS || fork() != 0)
		return;
	prctl(PR_SET_NAME, "krec-closer");
	/* Whoever reads krec's output must see its end. */
	for (int standard = 0; standard <= STDERR_FILENO; standard++)
		close(standard);
	/* Being confined, it is killed when krec exits. */
	if (!error_discard(confine(fds)))
		for (;;)
			poll(NULL, 0, -1);
	_exit(0);
}
