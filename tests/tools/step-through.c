/*
 * Ground truth for the unwinder. It runs a program one instruction at a time, keeps a shadow stack
 * of the calls and returns that really happen, and unwinds before each instruction from what a
 * sample would hold. It does so with and without the unwinder's short cuts, and also read-only.
 *
 *   step-through [--from FUNCTION] [--steps N] [--root FUNCTION]... [--no-cfi] [--blocked]
 *                PROGRAM [ARG]...
 *
 * It starts at the program's entry point, or where FUNCTION is entered and ends where that returns.
 * The frames outside FUNCTION are printed for the caller to check, and must then never change.
 * Other threads are stopped meanwhile. A stack may be complete early at a function named by --root.
 * --no-cfi hides all CFI from the unwinder. --blocked hides all registers but the stack pointer and
 * the IP, and the frame-pointer chain, as /proc does for a blocked thread.
 */
#include "libcommon/base/file.h"
#include "libcommon/base/hashmap.h"
#include "libcommon/linux/proc_text.h"
#include "libcommon/unwind/code/operation.h"
#include "libcommon/unwind/unwind.h"
#include "tests/tools/tracee.h"

#include <getopt.h>
#include <inttypes.h>

enum {
	MAX_FRAMES = 512,
	MAX_CHAIN = 127,
	COPY_SIZE = 65528,
	MAX_SHOWN = 12,
};

/* A frame that the thread will come back to. */
struct pending {
	uint64_t pc;
	uint64_t sp;
};

struct truth {
	struct tracee tracee;
	const struct abi *abi;
	struct unwinder *unwinder;
	struct unwinder *reader; /* for the walks that only read */
	VEC(const char *) roots;
	VEC(struct pending) shadow; /* outermost first */
	size_t outer_count;
	bool hides_registers;
	struct hashmap addresses;
	uint64_t steps, whole, cut, wrong, unequal;
	struct hashmap shown;
	size_t shown_count[2];
};

static uint64_t runtime_addr_of(const struct truth *truth, const struct raw_frame *frame)
{
	if (frame->object == NO_ID)
		return frame->offset;
	const struct mapping *mapping = &truth->tracee.codes.data[frame->object].region.mapping;
	return frame->offset - mapping->offset + mapping->start;
}

/* As the kernel follows frame pointers. */
static size_t follow_chain(const struct truth *truth, const struct stack_copy *copy,
			   uint64_t chain[MAX_CHAIN])
{
	const struct tracee *tracee = &truth->tracee;
	uint64_t record[2] = { tracee->regs[truth->abi->perf_numbers[truth->abi->fp]] };
	size_t length = 1;
	chain[0] = tracee->pc;
	for (uint64_t fp; length < MAX_CHAIN && (fp = record[0]); chain[length++] = record[1])
		if (!(stack_copy_read(copy, fp, &record[0]) &&
		      stack_copy_read(copy, fp + 8, &record[1])) &&
		    tracee_read(tracee, fp, record, sizeof(record)) != sizeof(record))
			break;
	for (size_t i = 1; i < length; i++)
		chain[i] = tracee_strip(chain[i]);
	return length;
}

static bool results_equal(const struct unwind_result *a, const struct unwind_result *b)
{
	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (!raw_frame_equal(&a->frames[i], &b->frames[i]))
			return false;
	return a->count == b->count && a->end == b->end;
}

static void unwind(struct truth *truth, bool hides_registers, struct unwind_result *result)
{
	static uint8_t stack[COPY_SIZE];
	struct tracee *tracee = &truth->tracee;
	const size_t size = tracee_read(tracee, tracee->sp, stack, sizeof(stack));
	uint64_t chain[MAX_CHAIN];
	struct user_state state = {
		.arch = arch_of_host(),
		.regs_mask = UINT64_MAX,
		.regs = (const uint8_t *)tracee->regs,
		.stack = stack,
		.stack_size = size,
		.stack_filled = size == sizeof(stack),
		.fp_chain = (const uint8_t *)chain,
		.fp_chain_len = follow_chain(
			truth, &(struct stack_copy){ tracee->sp, stack, size, 8 }, chain),
	};
	const uint64_t sp_and_pc[] = { tracee->sp, tracee->pc };
	if (hides_registers) {
		state.regs_mask = UINT64_C(1) << truth->abi->perf_numbers[truth->abi->sp] |
				  UINT64_C(1) << truth->abi->perf_pc;
		state.regs = (const uint8_t *)sp_and_pc;
		state.fp_chain_len = 0;
	}
	const struct unwind_space space = { tracee_find_region, tracee, NO_ID };
	struct raw_frame frames[MAX_FRAMES];
	struct unwind_result other = { .frames = frames, .max = MAX_FRAMES };
	const bool is_answered = unwind_stack_read_only(truth->reader, &state, &space, &other);
	unwind_stack(truth->unwinder, &state, &space, result);
	truth->unequal += is_answered && !results_equal(result, &other);
	unwind_stack_slowly(truth->unwinder, &state, &space, &other);
	truth->unequal += !results_equal(result, &other);
}

static void show(struct truth *truth, const struct unwind_result *result, bool is_wrong)
{
	/* One for each place where it goes astray. */
	const uint64_t place = is_wrong
				       ? truth->tracee.pc
				       : runtime_addr_of(truth, &result->frames[result->count - 1]);
	const uint32_t count = (uint32_t)truth->shown.len;
	if (hashmap_intern(&truth->shown, place / 64 * 2 + is_wrong, count) != count ||
	    truth->shown_count[is_wrong]++ >= MAX_SHOWN)
		return;
	fprintf(stderr, "%s, with end %d:", is_wrong ? "wrong" : "cut", result->end);
	for (size_t i = 0; i < result->count; i++)
		tracee_print_addr(&truth->tracee, runtime_addr_of(truth, &result->frames[i]),
				  stderr);
	fputs(is_wrong ? "\n  the true callers:" : "", stderr);
	for (size_t i = truth->shadow.len; is_wrong && i--;)
		tracee_print_addr(&truth->tracee, truth->shadow.data[i].pc, stderr);
	fputc('\n', stderr);
}

static bool is_root(struct truth *truth, const struct raw_frame *frame)
{
	const char *name =
		tracee_name(&truth->tracee, runtime_addr_of(truth, frame) - frame->is_return);
	vec_for_each(root, &truth->roots)
		if (strcmp(name, *root) == 0)
			return true;
	return false;
}

static void check(struct truth *truth)
{
	struct raw_frame frames[MAX_FRAMES];
	struct unwind_result result = { .frames = frames, .max = MAX_FRAMES };
	unwind(truth, truth->hides_registers, &result);
	const size_t depth = truth->shadow.len + 1;
	bool is_true = result.count <= depth && runtime_addr_of(truth, frames) == truth->tracee.pc;
	bool has_gap = false;
	for (size_t i = 1; is_true && i < result.count; i++) {
		has_gap |= frames[i].object == NO_ID;
		is_true = frames[i].object == NO_ID || runtime_addr_of(truth, &frames[i]) ==
							       truth->shadow.data[depth - 1 - i].pc;
	}
	const bool is_complete = result.end == END_COMPLETE;
	if (is_true && is_complete && result.count < depth)
		is_true = is_root(truth, &frames[result.count - 1]);
	truth->steps++;
	hashmap_put(&truth->addresses, truth->tracee.pc, 0);
	if (is_true && is_complete && !has_gap) {
		truth->whole++;
	} else {
		*(is_true ? &truth->cut : &truth->wrong) += 1;
		show(truth, &result, !is_true);
	}
}

static uint64_t return_address_at_entry(const struct truth *truth)
{
	uint64_t pc = truth->tracee.regs[truth->abi->perf_numbers[truth->abi->return_address]];
	if (!truth->abi->has_link_register)
		tracee_read(&truth->tracee, truth->tracee.sp, &pc, sizeof(pc));
	return pc;
}

/* After a jump that may have left any number of frames. */
static void leave_frames(struct truth *truth, bool is_return)
{
	const struct tracee *tracee = &truth->tracee;
	for (size_t i = truth->shadow.len; i--;) {
		const struct pending *frame = &truth->shadow.data[i];
		const bool is_other_stack =
			tracee->sp - truth->shadow.data[truth->shadow.len - 1].sp + MIB > 2 * MIB;
		if (frame->pc == tracee->pc &&
		    (is_return || frame->sp == tracee->sp || is_other_stack)) {
			truth->shadow.len = i;
			return;
		}
	}
}

/* False once the program has ended. */
static bool step(struct truth *truth)
{
	struct tracee *tracee = &truth->tracee;
	const struct pending before = { tracee->pc, tracee->sp };
	uint8_t bytes[OPERATION_MAX_SIZE];
	struct operation operation;
	if (!truth->abi->instructions->decode(bytes,
					      tracee_read(tracee, before.pc, bytes, sizeof(bytes)),
					      before.pc, &operation))
		operation = (struct operation){ 0 };
	switch (tracee_step(tracee)) {
	case TRACEE_ENDED:
		return false;
	case TRACEE_IN_HANDLER:
		vec_push(&truth->shadow, (struct pending){ tracee->interrupted_pc, before.sp });
		vec_push(&truth->shadow, (struct pending){ return_address_at_entry(truth), 0 });
		break;
	case TRACEE_STEPPED:
		if (operation.transfer == TRANSFER_CALL)
			vec_push(&truth->shadow,
				 (struct pending){ before.pc + operation.size, before.sp });
		else if (operation.transfer > TRANSFER_JUMP &&
			 tracee->pc != before.pc + operation.size)
			leave_frames(truth, operation.transfer == TRANSFER_RETURN);
		else if (operation.transfer == TRANSFER_RETURN)
			leave_frames(truth, true);
	}
	return true;
}

static void take_outer_frames(struct truth *truth)
{
	struct raw_frame frames[MAX_FRAMES];
	struct unwind_result result = { .frames = frames, .max = MAX_FRAMES };
	unwind(truth, false, &result);
	printf("outside: %s", result.end == END_COMPLETE ? "" : "[truncated];");
	for (size_t i = result.count; --i;) {
		const uint64_t pc =
			i > 1 ? runtime_addr_of(truth, &frames[i]) : return_address_at_entry(truth);
		vec_push(&truth->shadow, (struct pending){ pc, 0 });
		printf("%s%s", tracee_name(&truth->tracee, pc - 1), i > 1 ? ";" : "");
	}
	printf("\n");
	truth->outer_count = truth->shadow.len;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "from", required_argument, NULL, 'f' }, { "steps", required_argument, NULL, 's' },
		{ "root", required_argument, NULL, 'r' }, { "no-cfi", no_argument, NULL, 'n' },
		{ "blocked", no_argument, NULL, 'b' },	  { 0 }
	};
	static struct truth truth;
	const char *from = NULL;
	uint64_t max_steps = UINT64_MAX;
	for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
		if (option == 'f')
			from = optarg;
		else if (option == 's')
			max_steps = strtoull(optarg, NULL, 10);
		else if (option == 'r')
			vec_push(&truth.roots, optarg);
		else if (option == 'n')
			truth.tracee.hides_cfi = true;
		else if (option == 'b')
			truth.hides_registers = true;
		else
			return 2;
	}
	if (optind == argc)
		return 2;
	truth.abi = abi_find(arch_of_host());
	truth.unwinder = unwinder_create();
	truth.reader = unwinder_create();
	tracee_start(&truth.tracee, argv + optind, from);
	if (from)
		take_outer_frames(&truth);
	do
		check(&truth);
	while (truth.steps < max_steps && step(&truth) && truth.shadow.len >= truth.outer_count);
	printf("steps: %" PRIu64 "\naddresses: %zu\nwhole: %" PRIu64 "\ncut: %" PRIu64
	       "\nwrong: %" PRIu64 "\nunequal: %" PRIu64 "\n",
	       truth.steps, truth.addresses.len, truth.whole, truth.cut, truth.wrong,
	       truth.unequal);
	return 0;
}
