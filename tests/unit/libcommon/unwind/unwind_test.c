/* Walks over made-up binaries and stacks, where every right answer is known. */
#include "libcommon/unwind/abi.h"
#include "libcommon/unwind/unwind.h"
#include "tests/unit/unit.h"

#include <dwarf.h>

/* Each function is 0x100 bytes long, and the binary is mapped at its link address. */
enum {
	ROOT = 0x1000,
	PLAIN = 0x1100,	 /* a frame of two words */
	FRAMED = 0x1200, /* keeps a frame pointer */
	LEAF = 0x1300,
	SAVES_RBX = 0x1400,
	FROM_RBX = 0x1500,
	ENDLESS = 0x1600,
	BARE = 0x2000, /* no CFI */
	ENTRY = 0x3000,
	JIT = 0x9000,
	STACK = 0x70000,
	CALL = 0x10, /* where in a function its callees return to */
	JUNK = 0x5a5a5a,
};

struct scene {
	enum arch arch;
	struct buffer cfi;
	uint64_t regs[33]; /* by perf's numbers */
	uint64_t stack[96];
	size_t stack_words;
	bool stack_filled;
	uint64_t chain[8];
	size_t chain_len;
	enum object_kind kind;
	struct unwind_table *table;
};

static void add_function(struct scene *scene, uint64_t start, const uint8_t *code, size_t size)
{
	buffer_put_uint(&scene->cfi, 20 + size, 4);
	buffer_put_uint(&scene->cfi, 0, 4);
	buffer_put_uint(&scene->cfi, start, 8);
	buffer_put_uint(&scene->cfi, 0x100, 8);
	buffer_put(&scene->cfi, code, size);
}

#define FUNCTION(scene, start, ...) \
	add_function(scene, start, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static struct scene start_scene(enum arch arch, uint64_t pc, uint64_t fp)
{
	const struct abi *abi = abi_find(arch);
	struct scene scene = { .arch = arch, .kind = OBJECT_BINARY };
	scene.regs[abi->perf_pc] = pc;
	scene.regs[abi->perf_numbers[abi->sp]] = STACK;
	scene.regs[abi->perf_numbers[abi->fp]] = fp;
	const uint8_t ra = abi->return_address, pushed = abi->has_link_register ? 0 : 8;
	const uint8_t cie[] = { 14,
				0,
				0,
				0,
				255,
				255,
				255,
				255,
				1,
				0,
				1,
				0x78,
				ra,
				DW_CFA_def_cfa,
				abi->sp,
				pushed,
				pushed ? DW_CFA_offset + ra : 0,
				!!pushed };
	buffer_put(&scene.cfi, cie, sizeof(cie));
	FUNCTION(&scene, ROOT, DW_CFA_undefined, ra);
	FUNCTION(&scene, PLAIN, DW_CFA_def_cfa_offset, 16, DW_CFA_offset + ra, 1);
	FUNCTION(&scene, FRAMED, DW_CFA_def_cfa, abi->fp, 16, DW_CFA_offset + abi->fp, 2,
		 DW_CFA_offset + ra, 1);
	FUNCTION(&scene, LEAF, DW_CFA_nop);
	FUNCTION(&scene, SAVES_RBX, DW_CFA_def_cfa_offset, 16, DW_CFA_offset + 3, 2);
	FUNCTION(&scene, FROM_RBX, DW_CFA_def_cfa, 3, 8);
	FUNCTION(&scene, ENDLESS, DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff);
	return scene;
}

#define WORDS(...) (uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ }))

static void push(struct scene *scene, const uint64_t *words, size_t count)
{
	memcpy(scene->stack + scene->stack_words, words, count * sizeof(*words));
	scene->stack_words += count;
}

static void set_chain(struct scene *scene, const uint64_t *words, size_t count)
{
	memcpy(scene->chain, words, count * sizeof(*words));
	scene->chain_len = count;
}

static bool find(void *context, uint64_t addr, struct unwind_region *ret)
{
	const struct scene *scene = context;
	if (addr >= JIT)
		*ret = (struct unwind_region){ { JIT, JIT + 0x1000, JIT, 1 }, OBJECT_JIT, NULL };
	else
		*ret = (struct unwind_region){ { ROOT, JIT, ROOT, 0 }, scene->kind, scene->table };
	return addr >= ret->mapping.start && addr < ret->mapping.end;
}

/* Walks twice: rules that the first walk has cached lead the second along another code path. */
static void walk(struct scene *scene, struct unwind_result *result)
{
	const struct segment segment = { .file_size = JIT, .executable = true };
	const struct object_info info = {
		.arch = scene->arch, .entry_vaddr = ENTRY, .segments = &segment, .segment_count = 1
	};
	struct cfi_section sections[CFI_KIND_COUNT] = { [CFI_DEBUG_FRAME].bytes = scene->cfi };
	scene->table = unwind_table_create(&info, sections);
	AUTO_FREE uint8_t *copy = xmemdup(scene->stack, scene->stack_words * 8);
	const struct user_state state = { scene->arch,
					  (UINT64_C(1) << ARRAY_SIZE(scene->regs)) - 1,
					  (const uint8_t *)scene->regs,
					  copy,
					  scene->stack_words * 8,
					  scene->stack_filled,
					  (const uint8_t *)scene->chain,
					  scene->chain_len };
	struct unwinder *unwinder = unwinder_create();
	unwind_stack(unwinder, &state, &(struct unwind_space){ find, scene, 2 }, result);
	AUTO_FREE struct raw_frame *frames = xcalloc(result->max, sizeof(*frames));
	struct unwind_result warm = { .frames = frames, .max = result->max };
	unwind_stack(unwinder, &state, &(struct unwind_space){ find, scene, 2 }, &warm);
	ck_assert_uint_eq(warm.count, result->count);
	ck_assert_uint_eq(warm.end, result->end);
	for (size_t i = 0; i < warm.count; i++)
		ck_assert(frames[i].offset == result->frames[i].offset &&
			  frames[i].object == result->frames[i].object &&
			  frames[i].is_return == result->frames[i].is_return);
	unwinder_destroy(unwinder);
	unwind_table_destroy(scene->table);
}

static void expect(struct scene *scene, enum stack_end end, const uint64_t *pcs, size_t count)
{
	struct raw_frame frames[8];
	struct unwind_result result = { .frames = frames, .max = ARRAY_SIZE(frames) };
	walk(scene, &result);
	ck_assert_uint_eq(result.count, count);
	for (size_t i = 0; i < count; i++)
		ck_assert_uint_eq(frames[i].offset, pcs[i]);
	ck_assert_uint_eq(result.end, end);
}

TEST(a_call_as_the_last_instruction_belongs_to_its_own_function)
{
	struct scene scene = start_scene(ARCH_X86_64, LEAF, JUNK);
	push(&scene, WORDS(PLAIN + 0x100, JUNK, ROOT + CALL));
	expect(&scene, END_COMPLETE, WORDS(LEAF, PLAIN + 0x100, ROOT + CALL));
}

TEST(a_frame_based_on_another_register_finds_it_where_a_callee_saved_it)
{
	struct scene scene = start_scene(ARCH_X86_64, SAVES_RBX, JUNK);
	push(&scene, WORDS(STACK + 40, PLAIN + CALL, JUNK, FROM_RBX + CALL, JUNK, ROOT + CALL));
	expect(&scene, END_COMPLETE, WORDS(SAVES_RBX, PLAIN + CALL, FROM_RBX + CALL, ROOT + CALL));
}

TEST(frame_pointers_pass_through_frames_that_leave_them_alone)
{
	struct scene scene = start_scene(ARCH_X86_64, LEAF, STACK + 24);
	push(&scene, WORDS(PLAIN + CALL, JUNK, FRAMED + CALL));
	push(&scene, WORDS(STACK + 64, PLAIN + CALL, JUNK, FRAMED + CALL + 1, JUNK));
	push(&scene, WORDS(0, ROOT + CALL));
	expect(&scene, END_COMPLETE,
	       WORDS(LEAF, PLAIN + CALL, FRAMED + CALL, PLAIN + CALL, FRAMED + CALL + 1,
		     ROOT + CALL));
}

TEST(a_frame_pointer_that_an_epilogue_has_popped_keeps_its_value)
{
	struct scene scene = start_scene(ARCH_X86_64, BARE, STACK + 8);
	FUNCTION(&scene, BARE, DW_CFA_offset + 6, 2);
	push(&scene, WORDS(FRAMED + CALL, JUNK, ROOT + CALL));
	expect(&scene, END_COMPLETE, WORDS(BARE, FRAMED + CALL, ROOT + CALL));
}

TEST(jit_frames_are_crossed_by_frame_pointer)
{
	struct scene scene = start_scene(ARCH_X86_64, LEAF, STACK + 8);
	push(&scene, WORDS(JIT + 1, STACK + 24, JIT + 2, JUNK, PLAIN + CALL, JUNK, ROOT + CALL));
	expect(&scene, END_COMPLETE, WORDS(LEAF, JIT + 1, JIT + 2, PLAIN + CALL, ROOT + CALL));
}

TEST(a_stale_return_address_under_a_stray_frame_pointer_is_no_frame)
{
	struct scene scene = start_scene(ARCH_X86_64, LEAF, STACK + 8);
	push(&scene, WORDS(BARE + CALL, JUNK, PLAIN + CALL, JUNK, JUNK));
	expect(&scene, END_NO_RULE, WORDS(LEAF, BARE + CALL));
}

TEST(a_stub_without_cfi_keeps_its_caller)
{
	struct scene scene = start_scene(ARCH_X86_64, BARE, STACK + 16);
	scene.regs[7] += 8;
	push(&scene, WORDS(FRAMED + CALL, JUNK, ROOT + CALL));
	expect(&scene, END_COMPLETE, WORDS(BARE, FRAMED + CALL, ROOT + CALL));
}

TEST(an_entry_point_without_cfi_and_a_planted_return_address_are_roots)
{
	const uint64_t roots[] = { ENTRY + 8, BARE };
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		struct scene scene = start_scene(ARCH_X86_64, LEAF, JUNK);
		FUNCTION(&scene, BARE, DW_CFA_nop);
		push(&scene, WORDS(roots[i], PLAIN + CALL));
		expect(&scene, END_COMPLETE, WORDS(LEAF, roots[i]));
	}
}

TEST(a_signal_trampoline_whose_cfi_omits_the_byte_before_it_is_no_root)
{
	struct scene scene = start_scene(ARCH_X86_64, LEAF, JUNK);
	const uint32_t cie_offset = (uint32_t)scene.cfi.len;
	const uint8_t cie[] = { 10, 0, 0, 0, 255, 255, 255, 255, 1, 'S', 0, 1, 0x78, 16 };
	buffer_put(&scene.cfi, cie, sizeof(cie));
	FUNCTION(&scene, BARE, DW_CFA_def_cfa, 7, 8, DW_CFA_offset + 16, 1);
	memcpy(scene.cfi.data + cie_offset + sizeof(cie) + 4, &cie_offset, sizeof(cie_offset));
	push(&scene, WORDS(BARE, LEAF, ROOT + CALL));
	expect(&scene, END_COMPLETE, WORDS(LEAF, BARE, LEAF, ROOT + CALL));
}

TEST(each_way_of_failing_has_its_own_end)
{
	struct scene scene = start_scene(ARCH_X86_64, LEAF, JUNK);
	expect(&scene, END_NO_STACK, WORDS(LEAF));
	scene = start_scene(ARCH_X86_64, LEAF, JUNK);
	push(&scene, WORDS(JUNK));
	expect(&scene, END_UNMAPPED, WORDS(LEAF));
	scene = start_scene(ARCH_X86_64, ENDLESS, JUNK);
	push(&scene, WORDS(ROOT + CALL));
	expect(&scene, END_BAD_RULE, WORDS(ENDLESS));
	scene = start_scene(ARCH_X86_64, LEAF, JUNK);
	for (int i = 0; i < 10; i++)
		push(&scene, WORDS(LEAF + 1));
	expect(&scene, END_DEPTH_LIMIT,
	       WORDS(LEAF, LEAF + 1, LEAF + 1, LEAF + 1, LEAF + 1, LEAF + 1, LEAF + 1, LEAF + 1));
}

static struct scene deeper_than_the_copy(uint64_t second_word_of_chain)
{
	struct scene scene = start_scene(ARCH_X86_64, FRAMED, STACK);
	push(&scene, WORDS(STACK + 64, FRAMED + 1));
	scene.stack_filled = true;
	set_chain(&scene,
		  WORDS(FRAMED, second_word_of_chain, FRAMED + 2, PLAIN + CALL, ROOT + CALL));
	return scene;
}

TEST(the_kernels_chain_continues_a_deep_stack_only_as_far_as_frames_keep_it)
{
	struct scene scene = deeper_than_the_copy(FRAMED + 1);
	expect(&scene, END_STACK_COPY, WORDS(FRAMED, FRAMED + 1, FRAMED + 2, PLAIN + CALL));
	scene = deeper_than_the_copy(FRAMED + 1);
	scene.chain[3] = ROOT + CALL;
	expect(&scene, END_COMPLETE, WORDS(FRAMED, FRAMED + 1, FRAMED + 2, ROOT + CALL));
}

TEST(a_chain_that_disagrees_with_the_copy_is_not_joined)
{
	struct scene scene = deeper_than_the_copy(FRAMED + 9);
	expect(&scene, END_STACK_COPY, WORDS(FRAMED, FRAMED + 1));
}

TEST(arm64_returns_through_the_link_register_and_strips_signatures)
{
	const uint64_t signature = UINT64_C(0x2d) << 48;
	const uint64_t leaves[] = { LEAF, BARE };
	for (size_t i = 0; i < ARRAY_SIZE(leaves); i++) {
		struct scene scene = start_scene(ARCH_ARM64, leaves[i], STACK);
		scene.regs[30] = signature | (FRAMED + CALL);
		push(&scene, WORDS(JUNK, signature | (ROOT + CALL)));
		expect(&scene, END_COMPLETE, WORDS(leaves[i], FRAMED + CALL, ROOT + CALL));
	}
}

TEST(arm64_strips_signatures_for_every_size_of_address)
{
	const unsigned sizes[] = { 36, 39, 42, 47, 48, 52 };
	uint64_t seed = 7;
	for (size_t i = 0; i < 50 * ARRAY_SIZE(sizes); i++) {
		const uint64_t bits = (UINT64_C(1) << 55) - (UINT64_C(1) << sizes[i / 50]);
		struct scene scene = start_scene(ARCH_ARM64, LEAF, JUNK);
		scene.regs[30] = (unit_random(&seed) << 24 & bits) | (PLAIN + CALL);
		for (int frame = 0; frame < 3; frame++)
			push(&scene, WORDS(JUNK, (unit_random(&seed) << 24 & bits) |
							 ((frame < 2 ? PLAIN : ROOT) + CALL)));
		expect(&scene, END_COMPLETE,
		       WORDS(LEAF, PLAIN + CALL, PLAIN + CALL, PLAIN + CALL, ROOT + CALL));
	}
}

TEST(a_frame_that_is_described_below_the_stack_pointer_says_so)
{
	struct scene scene = start_scene(ARCH_X86_64, BARE, JUNK);
	FUNCTION(&scene, BARE, DW_CFA_def_cfa_expression, 3, DW_OP_breg7, 0x78, DW_OP_deref);
	push(&scene, WORDS(JUNK, ROOT + CALL));
	expect(&scene, END_BELOW_STACK, WORDS(BARE));
}

TEST(arm64_leaves_a_signal_trampoline_that_has_no_cfi)
{
	enum {
		SAVED = 39,
		RECORD = 80
	};
	struct scene scene = start_scene(ARCH_ARM64, LEAF, STACK + RECORD * 8);
	scene.kind = OBJECT_VDSO;
	scene.regs[30] = BARE;
	scene.stack[SAVED + 29] = scene.stack[RECORD] = JUNK;
	scene.stack[SAVED + 30] = scene.stack[RECORD + 1] = ROOT + CALL;
	scene.stack[SAVED + 31] = STACK + (RECORD + 2) * 8;
	scene.stack[SAVED + 32] = LEAF + 4;
	scene.stack_words = RECORD + 2;
	expect(&scene, END_COMPLETE, WORDS(LEAF, BARE, LEAF + 4, ROOT + CALL));
}

TEST(damaged_cfi_and_random_stacks_give_only_mapped_frames)
{
	uint64_t seed = 1;
	for (int round = 0; round < 3000; round++) {
		struct scene scene = start_scene(round % 2 ? ARCH_ARM64 : ARCH_X86_64,
						 ROOT + unit_random(&seed) % 0x800, STACK + 16);
		for (int i = 0; i < 4; i++)
			scene.cfi.data[unit_random(&seed) % scene.cfi.len] =
				(uint8_t)unit_random(&seed);
		while (scene.stack_words < 32)
			push(&scene, WORDS((unit_random(&seed) % 2 ? ROOT : STACK) +
					   unit_random(&seed) % 0x100 * 8));
		struct raw_frame frames[64];
		struct unwind_result result = { .frames = frames, .max = ARRAY_SIZE(frames) };
		walk(&scene, &result);
		ck_assert(result.count >= 1 && result.end < STACK_END_COUNT);
		for (size_t i = 0; i < result.count; i++)
			ck_assert(frames[i].offset >= ROOT && frames[i].offset <= JIT + 0x1000);
	}
}
