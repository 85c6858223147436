/* The user's pager, fed through standard output. */
#pragma once

#include <sys/types.h>

struct pager {
	pid_t pid; /* 0 if none is running */
};

/* Runs $KREP_PAGER, $PAGER or less. If there is none, standard output stays as it is. */
void pager_start(struct pager *pager);
/* Ends its input and waits for the user to leave it. Flush standard output first. */
void pager_finish(struct pager *pager);
