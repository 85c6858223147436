#include "report/pack/thrift.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"

#include <math.h>

#define OPENING "packed to fit a size:"
#define CODE_WORDS " only the %s hottest of %s functions have their code"
#define TIME_WORDS " times are rounded to %s"
#define STACK_WORDS " %s samples lack their outer frames, so callers' totals are too low"

enum {
	HOTTEST = 20,
	CODE_STEPS = 40, /* each keeps a fifth fewer functions */
	STACK_STEPS = 24,
};

static const uint64_t time_steps_ns[] = { 10 * NS_PER_MS, 100 * NS_PER_MS, NS_PER_S, 10 * NS_PER_S,
					  600 * NS_PER_S };
static const uint32_t last_functions[] = { HOTTEST, 10, 3, 0 };

uint32_t thrift_step_count(void)
{
	return 1 + CODE_STEPS + ARRAY_SIZE(time_steps_ns) + STACK_STEPS +
	       ARRAY_SIZE(last_functions);
}

/* Takes up to so many of the steps. */
static uint32_t take(uint32_t *steps, size_t most)
{
	const uint32_t taken = (uint32_t)MIN((size_t)*steps, most);
	*steps -= taken;
	return taken;
}

struct thrift thrift_at(uint32_t step)
{
	const uint32_t code = take(&step, CODE_STEPS);
	const uint32_t time = take(&step, ARRAY_SIZE(time_steps_ns));
	const uint32_t stacks = take(&step, STACK_STEPS);
	const uint32_t last = take(&step, ARRAY_SIZE(last_functions));
	return (struct thrift){
		.limits_code = code,
		.functions_with_code = last ? last_functions[last - 1]
					    : (uint32_t)(HOTTEST * pow(1.25, CODE_STEPS - code)),
		.time_step_ns = time ? time_steps_ns[time - 1] : 0,
		.min_samples = last	? UINT64_MAX
			       : stacks ? (uint64_t)ceil(pow(1.5, stacks))
					: 0,
		.rare_depth = last ? 1 : 2,
	};
}

void thrift_put_losses(struct buffer *out, const struct thrift *thrift,
		       const struct thrift_losses *losses)
{
	const char *before = OPENING;
	if (losses->functions_without_code) {
		buffer_printf(
			out, "%s" CODE_WORDS, before, text_count(losses->functions_with_code).text,
			text_count(losses->functions_with_code + losses->functions_without_code)
				.text);
		before = ";";
	}
	if (losses->rounded_samples) {
		buffer_printf(out, "%s" TIME_WORDS, before,
			      text_duration(thrift->time_step_ns).text);
		before = ";";
	}
	if (losses->cut_samples)
		buffer_printf(out, "%s" STACK_WORDS, before, text_count(losses->cut_samples).text);
}

bool thrift_is_own_note(const char *text)
{
	static const char words[] = " " OPENING CODE_WORDS TIME_WORDS STACK_WORDS " ms s ";
	if (!text_starts_with(text, OPENING))
		return false;
	for (size_t len; *(text += strspn(text, " ;")); text += len) {
		len = strcspn(text, " ;");
		AUTO_FREE char *word = xasprintf(" %.*s ", (int)len, text);
		if (strspn(text, "0123456789,.") < len && !strstr(words, word))
			return false;
	}
	return true;
}
