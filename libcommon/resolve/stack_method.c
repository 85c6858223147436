#include "libcommon/resolve/stack_method.h"

#include "libcommon/unwind/sampled_state.h"

struct stack_method stack_method_of(const struct perf_event_attr *attr, enum arch arch,
				    uint32_t kernel_max_chain)
{
	struct stack_method method = { USER_FRAMES_LEAF, attr->sample_type & PERF_SAMPLE_STACK_USER,
				       attr->sample_max_stack ?: kernel_max_chain };
	const bool has_chain =
		attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_user;
	/* Beside a chain, these few registers and bytes only serve to mend it. */
	const bool is_for_mending = has_chain &&
				    attr->sample_stack_user == UNWIND_LEAF_STACK_SIZE &&
				    attr->sample_regs_user == unwind_leaf_regs_mask(arch);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	    attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && !method.copies_stack)
		method.user_frames = USER_FRAMES_BRANCHES;
	else if (method.copies_stack && !is_for_mending)
		method.user_frames = USER_FRAMES_UNWOUND;
	else if (has_chain)
		method.user_frames = USER_FRAMES_CHAIN;
	return method;
}
