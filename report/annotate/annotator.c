#include "report/annotate/annotator.h"

uint32_t annotator_part_at(const struct annotator *annotator, uint64_t addr)
{
	for (uint32_t i = 0; i < annotator->parts.len; i++)
		if (addr - annotator->parts.data[i].code.start < annotator->parts.data[i].bytes.len)
			return i;
	return NO_ID;
}

uint32_t annotator_instruction_at(const struct annotator *annotator, uint64_t addr,
				  uint64_t time_ns)
{
	const uint32_t index = annotator_part_at(annotator, addr);
	if (index == NO_ID)
		return NO_ID;
	const struct part *part = &annotator->parts.data[index];
	const uint32_t first = part->instruction_at[addr - part->code.start];
	if (annotator->instructions.data[first].site == NO_ID)
		return first;

	const struct site *site = &annotator->sites.data[annotator->instructions.data[first].site];
	const size_t change = vec_upper_bound(&site->changes, time_ns, time_ns) - 1;
	const struct form *form = &site->forms.data[site->changes.data[change].form];
	const annotator_instructions run = { annotator->instructions.data + form->first_instruction,
					     form->instruction_count, 0 };
	return form->first_instruction + (uint32_t)vec_upper_bound(&run, line.addr, addr) - 1;
}

uint32_t annotator_instruction_of(const struct annotator *annotator,
				  const struct profile_frame *frame, uint64_t time_ns)
{
	if (!annotator->result->is_by_line)
		return annotator_instruction_at(annotator, frame->addr - frame->is_return, time_ns);
	const uint32_t line =
		frame->line_count ? annotator->profile->lines.data[frame->first_line].line : 0;
	return (uint32_t)vec_upper_bound(&annotator->instructions, line.addr, line) - 1;
}

uint32_t annotator_own_stack(const struct annotator *annotator, uint32_t stack)
{
	return annotator->result->is_by_line ? stack
					     : profile_physical_stack(annotator->profile, stack);
}

const char *annotator_keep(struct annotator *annotator, struct buffer *text)
{
	const char *kept =
		text->len ? arena_copy(&annotator->result->texts, text->data, text->len) : "";
	text->len = 0;
	return kept;
}

const char *annotator_format(struct annotator *annotator, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	return arena_copy(&annotator->result->texts, text, strlen(text));
}

uint32_t annotator_add_callee(struct annotator *annotator, struct subject subject, uint64_t addr)
{
	vec_push(&annotator->result->callees, (struct annotation_callee){ subject, addr });
	return (uint32_t)annotator->result->callees.len - 1;
}
