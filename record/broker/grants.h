/*
 * Answers the worker's requests to read something. The worker may have been taken over by what it
 * parses, so each request is checked against what the broker itself knows. It never names a path.
 */
#pragma once

#include "record/broker/channel.h"
#include "record/broker/exec_arguments.h"
#include "record/broker/kcore.h"
#include "record/broker/mapped_files.h"
#include "record/broker/members.h"
#include "record/rings/sideband.h"

/* What may be granted. Nothing in it changes, and all that it points to is safe for any thread. */
struct grants {
	struct sideband *sideband; /* which feeds the next two */
	struct members *members;
	struct mapped_files *files;
	struct jit_grants *jits;
	struct exec_arguments *arguments;      /* NULL without --argv */
	const struct kcore *kcore;	       /* or NULL */
	struct loaded_bpf *_Atomic const *bpf; /* which is NULL until it is loaded */
	bool shows_all_maps; /* as the records of events on whole CPUs do anyway */
	/* The target is krec's own COMMAND, which can read whatever krec can. */
	bool trusts_target;
};

/* Each kind of request has one of these. It returns 0 or an errno. */
typedef int grant_function(const struct grants *grants, const struct message *request,
			   struct message *reply);

/* EINVAL for a request that does more than read. */
grant_function grants_answer;
/* Takes each record of a task or a mapping, in time order. Returns whether it brought a new file.
 */
bool grants_follow(const struct grants *grants, const struct perf_sideband *record);
