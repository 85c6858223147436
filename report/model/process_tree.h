/*
 * The processes as a tree, with where their time went. The *deciding chain* is the processes that
 * set the moment at which a root ended: its child that ended last, the sibling that had ended last
 * when that one started, and so on back; and the same within each of those. A child is
 * passed over if its parent is known to have been busy, and so not waiting for it.
 */
#pragma once

#include "report/model/selection.h"

struct process_node {
	uint32_t process;
	uint32_t depth;
	str_id comm; /* of its main thread, at the last; 0 if it had no thread */
	uint32_t threads;
	/* On the input's clock, and within the recording. */
	uint64_t start_ns;
	uint64_t end_ns;
	/* Of all its threads, within the selected time. */
	uint64_t cpu_ns;
	uint64_t runnable_ns;
	uint64_t blocked_ns;
	bool is_deciding;
};

struct process_tree {
	VEC(struct process_node) nodes; /* depth first, with siblings by their start */
	bool has_cpu_time;
	bool has_waits;
	bool has_chain;
};

/* It keeps the processes that pass the filters on threads and time, their ancestors and
 * descendants. */
void process_tree_init(struct process_tree *tree, const struct selection *selection);
void process_tree_deinit(struct process_tree *tree);
