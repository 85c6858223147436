#include "report/annotate/draft.h"

uint32_t draft_part_at(const struct draft *draft, uint64_t addr)
{
	for (uint32_t i = 0; i < draft->parts.len; i++)
		if (addr - draft->parts.data[i].code.start < draft->parts.data[i].bytes.len)
			return i;
	return NO_ID;
}

uint32_t draft_instruction_at(const struct draft *draft, uint64_t addr, uint64_t time_ns)
{
	const uint32_t index = draft_part_at(draft, addr);
	if (index == NO_ID)
		return NO_ID;
	const struct part *part = &draft->parts.data[index];
	const uint32_t first = part->instruction_at[addr - part->code.start];
	if (draft->instructions.data[first].site == NO_ID)
		return first;

	const struct site *site = &draft->sites.data[draft->instructions.data[first].site];
	const size_t change = vec_upper_bound(&site->changes, time_ns, time_ns) - 1;
	const struct form *form = &site->forms.data[site->changes.data[change].form];
	const draft_instructions run = { draft->instructions.data + form->first_instruction,
					 form->instruction_count, 0 };
	return form->first_instruction + (uint32_t)vec_upper_bound(&run, line.addr, addr) - 1;
}

const char *draft_keep(struct draft *draft, struct buffer *text)
{
	const char *kept =
		text->len ? arena_copy(&draft->result->texts, text->data, text->len) : "";
	text->len = 0;
	return kept;
}

const char *draft_format(struct draft *draft, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	return arena_copy(&draft->result->texts, text, strlen(text));
}

uint32_t draft_add_callee(struct draft *draft, struct subject subject, uint64_t addr)
{
	vec_push(&draft->result->callees, (struct annotation_callee){ subject, addr });
	return (uint32_t)draft->result->callees.len - 1;
}
