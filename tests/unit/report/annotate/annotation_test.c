#include "report/output/annotation.h"

#include "tests/unit/small_fields.h"
#include "tests/unit/small_kernel.h"
#include "tests/unit/unit.h"

#include <regex.h>
#include <unistd.h>

/* What krep --annotate prints, or its error after "error: ". Runs of spaces become one. */
static char *annotate_file(const char *path, const char *name, const char *options)
{
	AUTO_RUN struct small_run run;
	small_run_start(&run, "%s %s", options, path);
	struct output output = { .options = run.request.view,
				 .selection = run.invocation.main.selection,
				 .catalog = replay_catalog(run.invocation.main.replay) };
	struct error *error = annotation_text_write(&output, name, run.request.show_bytes);
	if (error)
		buffer_printf(&output.text, "error: %s", error->message);
	error_destroy(error);
	char *text = buffer_text(&output.text), *end = text;
	for (const char *at = text; *at; at++)
		if (*at != ' ' || at[1] != ' ')
			*end++ = *at;
	*end = '\0';
	return text;
}

static char *annotate(enum small_variant variant, const char *name, const char *options)
{
	AUTO_FREE char *path = small_kernel_write(variant);
	return annotate_file(path, name, options);
}

static char *annotate_branches(enum small_branches variant, const char *name, const char *options)
{
	AUTO_FREE char *path = small_fields_write(variant);
	return annotate_file(path, name, options);
}

static bool has(const char *text, const char *pattern)
{
	regex_t regex;
	ck_assert_int_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
	const bool found = regexec(&regex, text, 0, NULL, 0) == 0;
	regfree(&regex);
	return found;
}

#define assert_has(text, pattern) ck_assert_msg(has(text, pattern), "no /%s/ in\n%s", pattern, text)
#define assert_lacks(text, pattern) ck_assert_msg(!has(text, pattern), "/%s/ in\n%s", pattern, text)

TEST(a_function_is_shown_with_its_cold_part_its_labels_and_the_names_it_uses)
{
	AUTO_FREE char *text = annotate(SMALL_WHOLE, "fput", "");
	assert_has(text, "fput: self 40.00% \\(40 samples\\)");
	assert_has(text, "Hottest lines:\n# 75.00% \\+0x5 lock decq");
	assert_has(text, "^ 75.00% 30 ffffffff81000105: lock decq 0x38\\(%rdi\\)$");
	assert_has(text, "je L2\n.*L1: retq?\n.*L2: movq .*# jiffies\n.*jmp L3\n fput.cold:\n"
			 " 25.00% 10 .*L3: xorl.*\n.*jmp L1$");
	AUTO_FREE char *cold = annotate(SMALL_WHOLE, "fput.cold", "");
	ck_assert_str_eq(cold, text);
}

TEST(syntax_and_bytes_follow_the_options)
{
	AUTO_FREE char *text = annotate(SMALL_WHOLE, "fput", "-M intel --asm-raw");
	assert_has(text, "f0 48 ff 4f 38 lock dec qword ptr \\[rdi \\+ 0x38\\]");
}

TEST(a_call_has_the_cost_beneath_it_and_an_indirect_one_names_its_callee)
{
	AUTO_FREE char *text = annotate(SMALL_WHOLE, "vfs_read", "");
	assert_has(text, "^ 75.00% .*callq? \\*%rax # -> xfs_read$");
	assert_has(text, "^ 12.50% .*callq? fput( # -> fput.cold)?$");
	AUTO_FREE char *module = annotate(SMALL_WHOLE, "xfs_read", "");
	assert_has(module, "^ 50.00% .*callq? fput$");
	AUTO_FREE char *user = annotate(SMALL_WHOLE, "main", "");
	assert_has(user, "^ 100.00% 1000: syscall # -> vfs_read$");
}

TEST(a_poked_instruction_is_shown_in_each_form_with_its_own_samples)
{
	AUTO_FREE char *text = annotate(SMALL_WHOLE, "vfs_read", "--time 0.03,");
	assert_has(text, "until 0.050 s:\n 28.57% 2 \\* .*200: nopl .*\n from 0.050 s:\n"
			 " 71.43% 5 \\* .*200: callq? ftrace_caller\n");
}

TEST(a_time_range_picks_one_form)
{
	AUTO_FREE char *before = annotate(SMALL_WHOLE, "vfs_read", "--time ,0.05");
	assert_has(before, "100.00% 5 .* nopl");
	assert_lacks(before, "ftrace_caller");
	AUTO_FREE char *after = annotate(SMALL_WHOLE, "vfs_read", "--time 0.05,");
	assert_has(after, "100.00% 5 .* callq? ftrace_caller");
	assert_lacks(after, "nopl");
}

TEST(a_probe_that_comes_and_goes_is_one_more_form_without_its_leftover_bytes)
{
	AUTO_FREE char *text = annotate(SMALL_PROBED, "fput", "");
	assert_has(text, "until 0.020 s, from 0.030 s:\n 67.50% 27 .*lock decq.*\n"
			 " from 0.020 s until 0.030 s:\n 7.50% 3 .*int3\n.*10a: je");
}

TEST(a_change_at_an_unknown_time_is_flagged_and_splits_no_samples)
{
	AUTO_FREE char *text = annotate(SMALL_UNTIMED_POKE, "vfs_read", "");
	assert_has(text,
		   "100.00% 10 \\* .*ftrace_caller\n \\^ changed at an unknown time to: nopl");
	assert_has(text, "Note: the code changed during the recording");
}

TEST(decoding_falls_into_step_with_a_sampled_address)
{
	AUTO_FREE char *text = annotate(SMALL_WHOLE,
					"_ZN5outer5inner9containerISt6vectorISt4pairIllESaIS4_EES6_"
					"E20insert_at_some_placeEv",
					"");
	assert_has(text, "1100: .byte 0xb8\n 100.00% 10 1101: nop\n");
}

TEST(names_that_lead_nowhere_or_to_several_places_are_explained)
{
	static const struct {
		enum small_variant variant;
		const char *name, *options, *pattern;
	} cases[] = {
		{ SMALL_WHOLE, "twin", "", "error: twin is in 2 objects: .kernel.*xfs.*--dsos" },
		{ SMALL_WHOLE, "twin", "--dsos xfs", "^# .xfs. twin: self 0.00%" },
		{ SMALL_WHOLE, "fput", "--dsos xfs", "error: fput is in .kernel., which --dsos" },
		{ SMALL_WHOLE, "vfs_raed", "", "error: .*did you mean 'vfs_read'" },
		{ SMALL_WHOLE, "helper", "", "^# .kernel. helper.isra.0" },
		{ SMALL_WHOLE, "__x86_indirect_thunk_rax", "", "jmpq? \\*%rax" },
		{ SMALL_WHOLE, "", "", "error: .*empty" },
		{ SMALL_EMPTY, "fput", "", "error: no function is called 'fput'" },
		{ SMALL_CUT, "uncaptured", "", "error: no code .*cut off" },
		{ SMALL_WITHOUT_KCORE, "fput", "",
		  "error: no code for fput.*kcore is masked; record "
		  "outside.*" SMALL_KERNEL_BUILD_ID },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *text = annotate(cases[i].variant, cases[i].name, cases[i].options);
		assert_has(text, cases[i].pattern);
	}
}

/* Links, for another address than the recording's, a vmlinux that has a call where fput has a nop.
 */
static char *annotate_with_patch(enum small_variant variant, const char *name, const char *middle)
{
	static const char source[] =
		".text; .globl _stext, _text, fput; _text: _stext: .skip 0x100\n"
		".type fput, @function; fput: call __fentry__; lock decq 0x38(%rdi); middle\n"
		".byte 0xe9; .long _stext+0x900-.-4\n"
		".size fput, .-fput; .org 0x400; movq $_stext+0x2000, %rdx\n"
		"movq %gs:0x35040+0x7fe00000-0x40f(%rip), %rax; ret\n"
		".org 0x700; __fentry__: ret\n"
		".org 0x900; .byte 0x31,0xc0,0xe9,0x05,0xf8,0xff,0xff; .org 0x1000; _etext:\n"
		".section __mcount_loc, \"a\"; __start_mcount_loc: .quad fput; "
		"__stop_mcount_loc:\n";
	char path[] = "/tmp/vmlinux-XXXXXX";
	close(mkstemp(path));
	AUTO_FREE char *command =
		xasprintf("x86_64-linux-gnu-gcc -nostdlib -static -x assembler - -o %s -Wl,-e,fput,"
			  "-Ttext=0xffffffff80200000,--build-id=0x" SMALL_KERNEL_BUILD_ID,
			  path);
	FILE *assembler = popen(command, "w");
	fprintf(assembler, ".macro middle\n%s\n.endm\n%s", middle, source);
	ck_assert_int_eq(pclose(assembler), 0);
	AUTO_FREE char *options = xasprintf("--vmlinux %s", path);
	char *text = annotate(variant, name, options);
	unlink(path);
	return text;
}

static char *annotate_with_vmlinux(enum small_variant variant, const char *name)
{
	return annotate_with_patch(variant, name, "je 1f; ret; 1: mov _stext+0x2000(%rip), %rax");
}

TEST(a_patch_is_one_even_where_a_byte_of_it_equals_the_files)
{
	/* One instruction lies over the je, the ret and the start of the mov, and has the ret's
	 * byte. */
	AUTO_FREE char *text = annotate_with_patch(SMALL_WHOLE, "fput",
						   ".byte 0xb8,0,0xc3,0,0; add $0, %eax; nop; nop");
	assert_has(text, "\\* ffffffff8100010a: je .*\n \\* ffffffff8100010c: .*retq?\n \\* "
			 "ffffffff8100010d: .*\n \\^ patched; the file has: movl");
}

TEST(what_differs_from_the_file_is_marked_with_the_original_and_the_kind_of_patch)
{
	AUTO_FREE char *text = annotate_with_vmlinux(SMALL_WHOLE, "fput");
	assert_has(text,
		   "\\* ffffffff81000100: nopl.*\n \\^ ftrace; the file has: callq? __fentry__");
	assert_lacks(text, "\\* ffffffff81000(10[1-9a-f]|11|9)");
}

TEST(without_kcore_the_file_stands_in_and_says_that_patches_are_not_shown)
{
	AUTO_FREE char *text = annotate_with_vmlinux(SMALL_WITHOUT_KCORE, "fput");
	assert_has(text, "Note: .*patches are not shown: /proc/kcore is masked");
	assert_has(text, "100: callq? __fentry__\n 75.00% 30 .*lock decq");
}

TEST(addresses_in_the_files_code_are_named_as_kaslr_would_have_moved_them)
{
	AUTO_FREE char *text = annotate_with_vmlinux(SMALL_WITHOUT_KCORE, "uncaptured");
	assert_has(text, "%rdx # jiffies\n.*%gs:.* # 0x35040$");
}

TEST(a_group_has_a_column_for_each_event_and_the_functions_ratios)
{
	AUTO_FREE char *text = annotate_branches(BRANCHES_WHOLE, "loop", "--group");
	assert_has(text, "^# Beside it, instructions: self 100.00% \\(10 samples\\)\n.* IPC 2.00$");
	assert_has(text, "^# Self Samples Beneath instructions Taken");
	assert_has(text, "^ 50.00% 5 25.00% 1005: L1: testb");
	assert_has(text, "^ 50.00% 5 75.00% 100f: L2: decl");
	AUTO_FREE char *filtered = annotate_branches(BRANCHES_WHOLE, "loop", "--group --comms two");
	assert_has(filtered, "IPC 3.00$");
	AUTO_FREE char *counted =
		annotate_branches(BRANCHES_WHOLE, "loop", "--group --weight samples");
	assert_lacks(counted, "IPC");
	AUTO_FREE char *alone = annotate_branches(BRANCHES_WHOLE, "loop", "");
	assert_lacks(alone, "IPC|Beneath instructions");
}

TEST(a_conditional_branch_has_its_taken_and_mispredicted_shares_with_their_counts)
{
	AUTO_FREE char *text = annotate_branches(BRANCHES_WHOLE, "loop", "");
	assert_has(text, "^# Mispredicted is a share of the taken ones");
	assert_has(text, "^ 25.0% of 80 50.0% of 20 1008: je L2\n 60 0% of 60 100a: callq? leaf$");
	assert_has(text, "^ 87.5% of 80 0% of 70 1011: jne L1\n 10 0% of 10 1013: retq?$");
	assert_lacks(text, "Note");
	AUTO_FREE char *filtered = annotate_branches(BRANCHES_WHOLE, "loop", "--comms one");
	assert_has(filtered, "^ 25.0% of 40 50.0% of 10 1008: je");
}

TEST(a_function_with_branches_but_no_samples_is_annotated)
{
	AUTO_FREE char *text = annotate_branches(BRANCHES_WHOLE, "leaf", "");
	assert_has(text, "leaf: self 0.00% \\(0 samples\\)");
	assert_has(text, "^ 0% of 60 1102: js L1\n 60 0% of 60 1104: retq?\n 1105: L1: retq?$");
}

TEST(filtered_branch_stacks_give_counts_and_mispredictions_and_say_why_that_is_all)
{
	AUTO_FREE char *text = annotate_branches(BRANCHES_FILTERED, "loop", "");
	assert_has(text, "Note: no taken shares: a -j filter");
	assert_has(text, "^ 20 50.0% of 20 1008: je L2\n 100a: call");
	assert_has(text, "^ 70 0% of 70 1011: jne");
}

TEST(branches_that_the_cpu_does_not_judge_have_no_mispredicted_share)
{
	AUTO_FREE char *text = annotate_branches(BRANCHES_UNJUDGED, "loop", "");
	assert_has(text, "^ 25.0% of 80 1008: je");
	assert_lacks(text, "Mispredicted");
}

TEST(code_that_cannot_have_run_straight_through_gives_no_taken_share)
{
	AUTO_FREE char *text = annotate_branches(BRANCHES_BROKEN, "loop", "");
	assert_has(text, "^ 1 0% of 1 1008: je");
	assert_has(text, "^ 3 0% of 3 1011: jne");
}

TEST(samples_without_branches_have_no_columns_for_them)
{
	AUTO_FREE char *text = annotate_branches(BRANCHES_WHOLE, "main", "--event io");
	assert_has(text, "^# Self Samples Beneath Address$");
	assert_lacks(text, "Taken");
}
