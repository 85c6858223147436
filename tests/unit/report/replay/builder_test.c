#include "report/replay/builder.h"

#include "tests/unit/unit.h"

#include <inttypes.h>

enum {
	SAMPLES = 400,
	FUNCTIONS = 16,
	THREADS = 6,
	RECOMPILED_NS = 1500
};

static const char *const versions[] = { "first", "second", "third" };

static const struct profile *start(struct builder *builder)
{
	static const struct replay_options options = { .catalog.symfs = "/nonexistent",
						       .catalog.no_debuginfod = true };
	builder_init(builder, profile_create(), catalog_create(&options.catalog),
		     xcalloc(1, sizeof(struct known_code)), &options, "test", 0);
	return builder->profile;
}

static void finish(struct builder *builder)
{
	builder_deinit(builder);
	known_code_deinit(builder->known);
	free(builder->known);
	catalog_destroy(builder->catalog);
	profile_destroy(builder->profile);
}

static void add_symbols(struct builder *builder, uint32_t binary, uint64_t parity)
{
	for (uint64_t i = parity; i < FUNCTIONS; i += 2) {
		AUTO_FREE char *name = xasprintf("f%" PRIu64, i);
		if (i % 4)
			image_add_symbol(builder_object(builder, binary)->image,
					 &(struct symbol){ 16 * i, 16, name });
	}
}

static void add_version(struct builder *builder, uint32_t jit, uint64_t version)
{
	image_add_jit_symbol(builder_object(builder, jit)->image,
			     &(struct jit_symbol){ 0, 16 * FUNCTIONS, version * RECOMPILED_NS,
						   .name = versions[version] });
}

static void describe(const struct profile *profile, bool is_final, struct buffer *out)
{
	const struct profile_samples *samples = &profile->samples;
	const struct profile_input *input = &profile->inputs.data[0];
	buffer_printf(out, "%zu samples, %zu processes, %" PRIu64 " to %" PRIu64 "\n",
		      input->sample_count, profile->processes.len, input->start_ns, input->end_ns);
	for (size_t i = 0; i < samples->len; i++) {
		ck_assert(!i || samples->time_ns[i - 1] <= samples->time_ns[i]);
		const struct profile_thread *thread = &profile->threads.data[samples->thread[i]];
		buffer_printf(out, "%" PRIu64 " %u/%u", samples->time_ns[i],
			      profile->processes.data[thread->process].pid, thread->tid);
		for (uint32_t at = samples->stack[i]; !profile_stack_is_root(at);
		     at = profile->stacks.data[at].parent) {
			const uint32_t frame = profile->stacks.data[at].frame;
			const char *name =
				profile_text(profile, profile_frame_function(profile, frame)->name);
			if (is_final && profile_frame_object(profile, frame)->kind == OBJECT_JIT)
				ck_assert_str_eq(name,
						 versions[samples->time_ns[i] / RECOMPILED_NS]);
			buffer_printf(out, " %s", name);
		}
		buffer_put_u8(out, '\n');
	}
}

/* The same samples, a little out of order, with a commit after each batch. Some symbols are late.
 */
static char *build(size_t batch)
{
	CLEANUP(finish) struct builder builder;
	const struct profile *profile = start(&builder);
	const uint32_t event = builder_add_event(&builder, &(struct record_event){ "e" });
	const uint32_t objects[] = {
		builder_add_object(&builder,
				   &(struct object_info){ OBJECT_BINARY, ARCH_X86_64, "/app" }),
		builder_add_object(&builder, &(struct object_info){ OBJECT_JIT, ARCH_X86_64, "" }),
	};
	add_symbols(&builder, objects[0], 0);
	uint64_t seed = 1;
	uint32_t thread = 0;
	for (uint64_t i = 0; i < SAMPLES; i++) {
		if (i % (SAMPLES / THREADS) == 0) {
			/* Each PID runs two programs in turn. */
			const uint32_t pid = 1 + (uint32_t)(i / (SAMPLES / THREADS) / 2);
			const uint32_t process = builder_add_process(
				&builder, &(struct record_process){ pid, 1, pid });
			thread = builder_add_thread(
				&builder,
				&(struct record_thread){ .process = process, .tid = pid, "t", "" });
		}
		if (i % (RECOMPILED_NS / 10) == 40)
			add_version(&builder, objects[1], i / (RECOMPILED_NS / 10));
		if (i == SAMPLES / 2)
			add_symbols(&builder, objects[0], 1);
		struct raw_frame frames[3];
		for (size_t k = 0; k < ARRAY_SIZE(frames); k++)
			frames[k] = (struct raw_frame){ 16 * (unit_random(&seed) % FUNCTIONS) + 4,
							objects[unit_random(&seed) % 2], k > 0 };
		builder_add_sample(
			&builder, &(struct record_sample){ 10 * (i ^ 5), 1, event, thread, 0,
							   builder_stack(&builder, thread,
									 END_NO_RULE, frames, 3) });
		if (i % batch != batch - 1)
			continue;
		AUTO_BUFFER struct buffer so_far = { 0 };
		assert_ok(builder_commit(&builder));
		ck_assert_uint_eq(profile->inputs.data[0].sample_count, i + 1);
		describe(profile, false, &so_far);
	}
	assert_ok(builder_commit(&builder));
	struct buffer text = { 0 };
	describe(profile, true, &text);
	return buffer_text(&text);
}

TEST(many_commits_give_the_profile_that_one_gives)
{
	AUTO_FREE char *once = build(SAMPLES + 1);
	ck_assert_ptr_nonnull(strstr(once, "400 samples, 4 processes, 0 to 3990\n"));
	for (size_t batch = 3; batch <= SAMPLES; batch *= 5) {
		AUTO_FREE char *often = build(batch);
		ck_assert_msg(strcmp(often, once) == 0, "in batches of %zu: %.200s", batch, often);
	}
}

TEST(a_stack_that_waits_for_others_becomes_the_one_that_it_would_be_alone)
{
	CLEANUP(finish) struct builder builder;
	const struct profile *profile = start(&builder);
	const uint32_t event = builder_add_event(&builder, &(struct record_event){ "e" });
	const uint32_t binary = builder_add_object(
		&builder, &(struct object_info){ OBJECT_BINARY, ARCH_X86_64, "/app" });
	image_add_symbol(builder_object(&builder, binary)->image,
			 &(struct symbol){ 0, 16, "main" });
	uint64_t seed = 2;
	struct raw_frame frames[SAMPLES][2 * SHALLOW_DEPTH];
	size_t counts[SAMPLES];
	for (size_t i = 0; i < SAMPLES; i++) {
		counts[i] = 1 + unit_random(&seed) % ARRAY_SIZE(frames[i]);
		for (size_t k = 0; k < counts[i]; k++)
			frames[i][k] = (struct raw_frame){ 16 * (unit_random(&seed) % 3) + 4,
							   binary, k > 0 };
		builder_add_stacked_sample(&builder, &(struct record_sample){ i, 1, event, NO_ID },
					   END_FRAME_POINTER, frames[i], counts[i]);
	}
	assert_ok(builder_commit(&builder));
	for (size_t i = 0; i < SAMPLES; i++) {
		const uint32_t alone =
			builder_stack(&builder, 0, END_FRAME_POINTER, frames[i], counts[i]);
		ck_assert_uint_eq(profile->samples.stack[i], alone);
		ck_assert_uint_eq(profile->stacks.data[alone].depth, counts[i]);
	}
}
