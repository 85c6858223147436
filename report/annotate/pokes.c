/* Replays the kernel's changes to its text, so that each instruction has every form that it had. */
#include "libcommon/base/clock.h"
#include "report/annotate/draft.h"

enum {
	/* A site of real code has a handful of forms, and spans one or two instructions. */
	MAX_FORMS = 32,
	MAX_SITE_SIZE = 256,
	MAX_LATER_INSTRUCTIONS = 1 << 18,
	MAX_TIMES_SHOWN = 3,
	X86_INT3 = 0xcc,
};

bool pokes_apply(const struct text_poke *poke, const uint8_t *source, uint64_t start, size_t size,
		 uint8_t *bytes)
{
	const uint64_t from = MAX(start, poke->runtime_addr);
	const uint64_t to = MIN(start + size, poke->runtime_addr + poke->size);
	if (from >= to)
		return false;
	memcpy(bytes + (from - start), source + (from - poke->runtime_addr), to - from);
	return true;
}

void pokes_rewind(struct draft *draft)
{
	size_t count;
	const struct text_poke *pokes = image_pokes(draft->image, &count);
	for (size_t i = count; i-- > 0;) {
		const struct text_poke *poke = &pokes[i];
		bool touches = false;
		vec_for_each(part, &draft->parts) {
			const uint64_t start = part->code.start;
			if (poke->time_unknown || !pokes_apply(poke, poke->old_bytes, start,
							       part->bytes.len, part->bytes.data))
				continue;
			touches = true;
			for (uint64_t at = MAX(start, poke->runtime_addr) - start;
			     at < part->bytes.len && start + at < poke->runtime_addr + poke->size;
			     at++)
				part->flags[at] |= BYTE_POKED;
		}
		if (touches)
			vec_push(&draft->pokes, *poke);
	}
	for (size_t i = 0; i < draft->pokes.len / 2; i++) {
		const struct text_poke later = draft->pokes.data[i];
		draft->pokes.data[i] = draft->pokes.data[draft->pokes.len - 1 - i];
		draft->pokes.data[draft->pokes.len - 1 - i] = later;
	}
}

static uint8_t *copy_bytes(struct draft *draft, const uint8_t *bytes, size_t size)
{
	return (uint8_t *)arena_copy(&draft->result->texts, bytes, size);
}

/* Makes a site of each run of instructions that pokes tie together. */
static void find_sites(struct draft *draft)
{
	AUTO_FREE bool *tied = xcalloc(draft->instructions.len + 1, sizeof(bool));
	AUTO_FREE bool *poked = xcalloc(draft->instructions.len + 1, sizeof(bool));
	vec_for_each(poke, &draft->pokes) {
		uint32_t previous = NO_ID;
		for (uint32_t i = 0; i < poke->size; i++) {
			const uint32_t at = draft_instruction_at(draft, poke->runtime_addr + i, 0);
			if (at == NO_ID)
				continue;
			poked[at] = true;
			tied[at] |= previous != NO_ID && previous + 1 == at;
			previous = at;
		}
	}
	for (size_t i = 0; i < draft->instructions.len; i++) {
		struct draft_instruction *it = &draft->instructions.data[i];
		if (!poked[i])
			continue;
		struct site *site =
			draft->sites.len ? &draft->sites.data[draft->sites.len - 1] : NULL;
		if (!site || !tied[i] || !it->line.offset ||
		    site->end - site->start >= MAX_SITE_SIZE) {
			const struct part *part = &draft->parts.data[it->part];
			vec_push(&draft->sites, (struct site){ .start = it->line.addr });
			site = &draft->sites.data[draft->sites.len - 1];
			vec_push(&site->forms,
				 (struct form){ .bytes = part->bytes.data + it->line.offset });
			vec_push(&site->changes, (struct form_change){ 0, 0 });
		}
		site->end = it->line.addr + it->line.size;
		it->site = (uint32_t)draft->sites.len - 1;
	}
}

/* Returns false if the site has too many forms to take another. */
static bool poke_site(struct draft *draft, struct site *site, const struct text_poke *poke)
{
	const size_t size = site->end - site->start;
	const struct form_change last = site->changes.data[site->changes.len - 1];
	uint8_t bytes[MAX_SITE_SIZE + INSTRUCTION_MAX_SIZE];
	memcpy(bytes, site->forms.data[last.form].bytes, size);
	pokes_apply(poke, poke->new_bytes, site->start, size, bytes);
	uint32_t form = 0;
	while (form < site->forms.len && memcmp(site->forms.data[form].bytes, bytes, size) != 0)
		form++;
	if (form == MAX_FORMS)
		return false;
	if (form == site->forms.len)
		vec_push(&site->forms, (struct form){ .bytes = copy_bytes(draft, bytes, size),
						      .since_ns = poke->time_ns });
	if (form != last.form)
		vec_push(&site->changes,
			 (struct form_change){ MAX(poke->time_ns, last.time_ns), form });
	return true;
}

static bool replay_pokes(struct draft *draft)
{
	bool complete = true;
	vec_for_each(poke, &draft->pokes) {
		uint32_t previous = NO_ID;
		for (uint32_t i = 0; i < poke->size; i++) {
			const uint64_t addr = poke->runtime_addr + i;
			const uint32_t index = draft_part_at(draft, addr);
			if (index == NO_ID)
				continue;
			const struct part *part = &draft->parts.data[index];
			const uint32_t site =
				draft->instructions
					.data[part->instruction_at[addr - part->code.start]]
					.site;
			if (site != previous)
				complete &= poke_site(draft, &draft->sites.data[site], poke);
			previous = site;
		}
	}
	return complete;
}

static void choose_forms_by_time(const struct draft *draft, struct site *site)
{
	uint64_t from_ns, to_ns;
	filter_time_range(&draft->selection->filter, draft->input, &from_ns, &to_ns);
	size_t i = vec_upper_bound(&site->changes, time_ns, from_ns) - 1;
	do
		site->forms.data[site->changes.data[i++].form].in_time_range = true;
	while (i < site->changes.len && site->changes.data[i].time_ns < to_ns);
}

/* A kprobe overwrites only the start of an instruction, and what it leaves is never run. */
static void absorb_leftover(const struct draft *draft, const struct site *site,
			    const struct form *form, struct draft_instruction *it)
{
	struct annotation_line *line = &it->line;
	if (draft->object->arch == ARCH_ARM64 ||
	    (line->flow != FLOW_JUMP && line->bytes[0] != X86_INT3))
		return;
	const struct part *part = &draft->parts.data[it->part];
	const struct annotation_line *first =
		&draft->instructions.data[part->instruction_at[line->offset + line->size - 1]].line;
	const size_t size = first->addr + first->size - line->addr;
	const uint8_t *bytes = form->bytes + (line->addr - site->start);
	if (size <= INSTRUCTION_MAX_SIZE &&
	    memcmp(bytes + line->size, part->bytes.data + line->offset + line->size,
		   size - line->size) == 0) {
		memcpy(line->bytes, bytes, size);
		line->size = (uint8_t)size;
	}
}

static void decode_later_forms(struct draft *draft, uint32_t index, uint32_t part,
			       draft_instructions *out)
{
	const struct site *site = &draft->sites.data[index];
	for (uint32_t i = 1; i < site->forms.len; i++) {
		struct form *form = &site->forms.data[i];
		form->first_instruction = (uint32_t)out->len;
		for (uint64_t addr = site->start; addr < site->end; form->instruction_count++) {
			listing_decode_one(draft, part, form->bytes + (addr - site->start),
					   site->end - addr, addr, out);
			struct draft_instruction *it = &out->data[out->len - 1];
			it->site = index;
			it->form = i;
			it->time_ns = form->since_ns;
			absorb_leftover(draft, site, form, it);
			addr += it->line.size;
		}
	}
}

/* Returns false if forms had to be left out. */
static bool insert_later_forms(struct draft *draft)
{
	bool complete = true;
	draft_instructions all = { 0 };
	for (size_t i = 0; i < draft->instructions.len; i++) {
		const struct draft_instruction *it = &draft->instructions.data[i];
		vec_push(&all, *it);
		if (it->site == NO_ID)
			continue;
		struct site *site = &draft->sites.data[it->site];
		if (!site->forms.data[0].instruction_count++)
			site->forms.data[0].first_instruction = (uint32_t)all.len - 1;
		if (it->line.addr + it->line.size < site->end)
			continue;
		if (all.len - i > MAX_LATER_INSTRUCTIONS) {
			site->forms.len = site->changes.len = 1;
			complete = false;
		}
		choose_forms_by_time(draft, site);
		decode_later_forms(draft, it->site, it->part, &all);
	}
	vec_deinit(&draft->instructions);
	draft->instructions = all;
	for (uint32_t i = 0; i < all.len; i++) {
		struct draft_instruction *it = &all.data[i];
		it->line.patched = it->site != NO_ID && draft->sites.data[it->site].forms.len > 1;
		for (size_t at = 0; at < it->line.size && !it->form; at++)
			draft->parts.data[it->part].instruction_at[it->line.offset + at] = i;
	}
	return complete;
}

void pokes_add_forms(struct draft *draft)
{
	if (!draft->pokes.len)
		return;
	find_sites(draft);
	const bool replayed = replay_pokes(draft);
	if (!insert_later_forms(draft) || !replayed)
		vec_push(&draft->result->notes,
			 "the code changed too often to show every form; "
			 "the samples of the others are counted with an earlier one");
}

static double seconds_in(const struct draft *draft, uint64_t time_ns)
{
	return (double)(time_ns - MIN(time_ns, draft->input->start_ns)) / (double)NS_PER_S;
}

void pokes_put_times(struct buffer *out, const struct draft *draft, const struct site *site,
		     uint32_t form)
{
	size_t count = 0;
	for (size_t i = 0; i < site->changes.len; i++) {
		const struct form_change *change = &site->changes.data[i];
		if (change->form != form || ++count > MAX_TIMES_SHOWN)
			continue;
		if (i)
			buffer_printf(out, "%sfrom %.3f s", count > 1 ? ", " : "",
				      seconds_in(draft, change->time_ns));
		if (i + 1 < site->changes.len)
			buffer_printf(out, "%suntil %.3f s", i ? " " : "",
				      seconds_in(draft, change[1].time_ns));
	}
	if (count > MAX_TIMES_SHOWN)
		buffer_printf(out, ", and %zu more times", count - MAX_TIMES_SHOWN);
}
