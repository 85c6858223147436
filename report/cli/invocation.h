/* One run of krep: the steps that its modes share, from loading files to closing the output. */
#pragma once

#include "report/cli/pager.h"
#include "report/cli/request.h"

/* The files to report on, or the base of a diff. */
struct loaded {
	struct replay *replay;
	struct selection *selection;
	u32_vec notes_shown; /* for each input */
};

struct invocation {
	const struct request *request;
	struct progress progress;
	struct replay_options replay_options; /* the request's, with the progress line */
	struct loaded main;
	struct loaded base;
	struct output output; /* once it is open */
	struct pager pager;
	int status;	 /* the exit status if there is no error */
	bool is_misused; /* the error is in the command line, though only the file could show that
			  */
};

enum load_flags {
	LOAD_LINES = 1 << 0,	       /* source lines and inlined frames */
	LOAD_INLINES = 1 << 1,	       /* those, unless the user wants no inlined frames */
	LOAD_ALL_EVENTS = 1 << 2,      /* unless --event names one */
	LOAD_SILENTLY = 1 << 3,	       /* the view shows the notes and faults itself */
	LOAD_ONLY_FOR_STACKS = 1 << 4, /* LOAD_INLINES, only if call graphs were recorded */
	LOAD_NO_CODE = 1 << 5,	       /* the view shows no instructions */
	LOAD_ONLY_NAMES = 1 << 6,      /* nor any address */
};

void invocation_init(struct invocation *invocation, const struct request *request);
/* Loads the files and any base, applies the filters, and warns of what is amiss. */
MUST_USE struct error *invocation_load(struct invocation *invocation, unsigned flags);
/* For going through the files a recording at a time. Close the file also after an error. */
MUST_USE struct error *invocation_open_input(struct invocation *invocation, size_t index,
					     struct input_file *file);
/* As invocation_load(), in place of what was loaded before. */
MUST_USE struct error *invocation_load_part(struct invocation *invocation,
					    const struct input_file *file, size_t index,
					    unsigned flags);
/* As invocation_load(), for the last seconds of what a reader has. `main` must be empty. */
MUST_USE struct error *invocation_load_reader(struct invocation *invocation, const char *name,
					      struct reader *reader, unsigned flags);
/* Leaves it empty. */
void invocation_unload(const struct invocation *invocation, struct loaded *loaded);
/* Fills in `output`, for -o, the pager or standard output. */
MUST_USE struct error *invocation_open_output(struct invocation *invocation);
/* Finishes the output, of which a closed pipe is no failure, and frees everything. */
MUST_USE struct error *invocation_finish(struct invocation *invocation);
/* Whether writing to the path would destroy one of the files to be read. */
bool invocation_is_input(const struct invocation *invocation, const char *path);
/* Whether the user allows colour on a terminal. */
bool invocation_allows_color(const struct invocation *invocation);
