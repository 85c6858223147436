/*
 * Holds the analysis of instructions against a compiler's CFI. For each instruction and each return
 * address that a binary's CFI covers, it asks a table that has the code alone.
 *   compare-analysis [-v] BINARY
 */
#include "libcommon/unwind/code/operation.h"
#include "libcommon/unwind/rule.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum verdict {
	SAME,
	OTHER_BASE, /* only a run could compare the two */
	UNKNOWN,
	DOUBTFUL, /* different, but marked as a guess that the stack must bear out */
	DIFFERENT,
	VERDICT_COUNT
};

struct comparison {
	struct unwind_table *with_cfi, *without_cfi;
	bool is_verbose;
	uint64_t decoded;
	uint64_t counts[2][VERDICT_COUNT]; /* of instructions, and of return addresses */
};

static bool is_compact(struct rule rule)
{
	return rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP;
}

static enum verdict judge(struct rule cfi, struct rule derived)
{
	if (derived.kind == RULE_NONE)
		return UNKNOWN;
	if (derived.kind == RULE_ROOT)
		return DIFFERENT;
	if (derived.kind != cfi.kind)
		return OTHER_BASE;
	/* Between its saving and its next use, a register's value is in both places. */
	const bool slots_agree =
		(!cfi.return_offset || !derived.return_offset ||
		 cfi.return_offset == derived.return_offset) &&
		(!cfi.fp_offset || !derived.fp_offset || cfi.fp_offset == derived.fp_offset);
	return cfi.cfa_offset == derived.cfa_offset && slots_agree ? SAME
	       : derived.flags & RULE_IS_DOUBTFUL		   ? DOUBTFUL
								   : DIFFERENT;
}

static void compare(struct comparison *comparison, uint64_t file_offset, uint64_t elf_vaddr,
		    bool is_return)
{
	const uint64_t query = rule_query(file_offset - is_return, is_return, METHOD_BEST);
	uint64_t unused = 0;
	const struct rule cfi =
		unwind_table_rule(comparison->with_cfi, query, &(struct inquiry){ &unused });
	if (!is_compact(cfi))
		return;
	const struct rule derived = unwind_table_rule(comparison->without_cfi, query,
						      &(struct inquiry){ &comparison->decoded });
	const enum verdict verdict = judge(cfi, derived);
	comparison->counts[is_return][verdict]++;
	if (comparison->is_verbose && verdict >= UNKNOWN)
		printf("%s %" PRIx64 " %s: CFA %d, derived %d\n",
		       verdict == UNKNOWN    ? "unknown"
		       : verdict == DOUBTFUL ? "doubtful"
					     : "different",
		       elf_vaddr, is_return ? "return" : "instruction", cfi.cfa_offset,
		       derived.cfa_offset);
}

static void compare_segment(struct comparison *comparison, struct binary *binary,
			    const struct segment *segment)
{
	const struct instruction_set *set = unwind_table_abi(comparison->with_cfi)->instructions;
	AUTO_FREE uint8_t *bytes = xmalloc(segment->file_size);
	if (!binary_read(binary, segment->elf_vaddr, bytes, segment->file_size))
		return;
	for (uint64_t at = 0; at < segment->file_size;) {
		uint64_t start, size;
		struct operation operation;
		const uint64_t elf_vaddr = segment->elf_vaddr + at;
		if (!unwind_table_find_function(comparison->with_cfi, elf_vaddr, &start, &size) ||
		    !set->decode(bytes + at, segment->file_size - at, elf_vaddr, &operation)) {
			at += set->alignment;
			continue;
		}
		/* The jump at the head of the PLT comes after pushes, and is no tail call. */
		if (operation.transfer != TRANSFER_PADDING && operation.transfer != TRANSFER_TRAP &&
		    operation.transfer != TRANSFER_LINKED)
			compare(comparison, segment->file_offset + at, elf_vaddr, false);
		at += operation.size;
		if (operation.transfer == TRANSFER_CALL)
			compare(comparison, segment->file_offset + at, segment->elf_vaddr + at,
				true);
	}
}

int main(int argc, char **argv)
{
	struct binary *binary;
	struct object_info info = { 0 };
	if (argc < 2 || error_discard(binary_open(open(argv[argc - 1], O_RDONLY), &binary)))
		return 2;
	binary_describe(binary, &info);
	struct cfi_section none[CFI_KIND_COUNT] = { 0 };
	struct comparison comparison = {
		.with_cfi = unwind_table_load(binary),
		.without_cfi = unwind_table_create(&info, none),
		.is_verbose = argc > 2,
	};
	unwind_table_set_code(comparison.with_cfi, (struct code_reader){ 0 });
	unwind_table_set_code(comparison.without_cfi, code_reader_of_binary(binary));
	for (size_t i = 0; i < info.segment_count; i++)
		if (info.segments[i].executable)
			compare_segment(&comparison, binary, &info.segments[i]);
	for (size_t i = 0; i < 2; i++)
		printf("%s: %" PRIu64 " same, %" PRIu64 " by another register, %" PRIu64
		       " unknown, %" PRIu64 " doubtful, %" PRIu64 " different\n",
		       i ? "returns" : "instructions", comparison.counts[i][SAME],
		       comparison.counts[i][OTHER_BASE], comparison.counts[i][UNKNOWN],
		       comparison.counts[i][DOUBTFUL], comparison.counts[i][DIFFERENT]);
	printf("decoded: %" PRIu64 "\n", comparison.decoded);
	return 0;
}
