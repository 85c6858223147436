/* Replays the kernel's changes to its text, so that each instruction has every form that it had. */
#include "libcommon/base/clock.h"
#include "report/annotate/annotator.h"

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

void pokes_rewind(struct annotator *annotator)
{
	size_t count;
	const struct text_poke *pokes = image_pokes(annotator->image, &count);
	for (size_t i = count; i-- > 0;) {
		const struct text_poke *poke = &pokes[i];
		bool touches = false;
		vec_for_each(part, &annotator->parts) {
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
			vec_push(&annotator->pokes, *poke);
	}
	for (size_t i = 0; i < annotator->pokes.len / 2; i++) {
		const struct text_poke later = annotator->pokes.data[i];
		annotator->pokes.data[i] = annotator->pokes.data[annotator->pokes.len - 1 - i];
		annotator->pokes.data[annotator->pokes.len - 1 - i] = later;
	}
}

static uint8_t *copy_bytes(struct annotator *annotator, const uint8_t *bytes, size_t size)
{
	return (uint8_t *)arena_copy(&annotator->result->texts, bytes, size);
}

/* Makes a site of each run of instructions that pokes tie together. */
static void find_sites(struct annotator *annotator)
{
	AUTO_FREE bool *tied = xcalloc(annotator->instructions.len + 1, sizeof(bool));
	AUTO_FREE bool *poked = xcalloc(annotator->instructions.len + 1, sizeof(bool));
	vec_for_each(poke, &annotator->pokes) {
		uint32_t previous = NO_ID;
		for (uint32_t i = 0; i < poke->size; i++) {
			const uint32_t at =
				annotator_instruction_at(annotator, poke->runtime_addr + i, 0);
			if (at == NO_ID)
				continue;
			poked[at] = true;
			tied[at] |= previous != NO_ID && previous + 1 == at;
			previous = at;
		}
	}
	for (size_t i = 0; i < annotator->instructions.len; i++) {
		struct annotator_instruction *it = &annotator->instructions.data[i];
		if (!poked[i])
			continue;
		struct site *site = annotator->sites.len
					    ? &annotator->sites.data[annotator->sites.len - 1]
					    : NULL;
		if (!site || !tied[i] || !it->line.offset ||
		    site->end - site->start >= MAX_SITE_SIZE) {
			const struct part *part = &annotator->parts.data[it->part];
			vec_push(&annotator->sites, (struct site){ .start = it->line.addr });
			site = &annotator->sites.data[annotator->sites.len - 1];
			vec_push(&site->forms,
				 (struct form){ .bytes = part->bytes.data + it->line.offset });
			vec_push(&site->changes, (struct form_change){ 0, 0 });
		}
		site->end = it->line.addr + it->line.size;
		it->site = (uint32_t)annotator->sites.len - 1;
	}
}

/* Returns false if the site has too many forms to take another. */
static bool poke_site(struct annotator *annotator, struct site *site, const struct text_poke *poke)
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
		vec_push(&site->forms, (struct form){ .bytes = copy_bytes(annotator, bytes, size),
						      .since_ns = poke->time_ns });
	if (form != last.form)
		vec_push(&site->changes,
			 (struct form_change){ MAX(poke->time_ns, last.time_ns), form });
	return true;
}

static bool replay_pokes(struct annotator *annotator)
{
	bool complete = true;
	vec_for_each(poke, &annotator->pokes) {
		uint32_t previous = NO_ID;
		for (uint32_t i = 0; i < poke->size; i++) {
			const uint64_t addr = poke->runtime_addr + i;
			const uint32_t index = annotator_part_at(annotator, addr);
			if (index == NO_ID)
				continue;
			const struct part *part = &annotator->parts.data[index];
			const uint32_t site =
				annotator->instructions
					.data[part->instruction_at[addr - part->code.start]]
					.site;
			if (site != previous)
				complete &=
					poke_site(annotator, &annotator->sites.data[site], poke);
			previous = site;
		}
	}
	return complete;
}

static void choose_forms_by_time(const struct annotator *annotator, struct site *site)
{
	uint64_t from_ns, to_ns;
	filter_time_range(&annotator->selection->filter, annotator->input, &from_ns, &to_ns);
	size_t i = vec_upper_bound(&site->changes, time_ns, from_ns) - 1;
	do
		site->forms.data[site->changes.data[i++].form].in_time_range = true;
	while (i < site->changes.len && site->changes.data[i].time_ns < to_ns);
}

/* A kprobe overwrites only the start of an instruction, and what it leaves is never run. */
static void absorb_leftover(const struct annotator *annotator, const struct site *site,
			    const struct form *form, struct annotator_instruction *it)
{
	struct annotation_line *line = &it->line;
	if (annotator->object->arch == ARCH_ARM64 ||
	    (line->flow != FLOW_JUMP && line->bytes[0] != X86_INT3))
		return;
	const struct part *part = &annotator->parts.data[it->part];
	const struct annotation_line *first =
		&annotator->instructions.data[part->instruction_at[line->offset + line->size - 1]]
			 .line;
	const size_t size = first->addr + first->size - line->addr;
	const uint8_t *bytes = form->bytes + (line->addr - site->start);
	if (size <= INSTRUCTION_MAX_SIZE &&
	    memcmp(bytes + line->size, part->bytes.data + line->offset + line->size,
		   size - line->size) == 0) {
		memcpy(line->bytes, bytes, size);
		line->size = (uint8_t)size;
	}
}

static void decode_later_forms(struct annotator *annotator, uint32_t index, uint32_t part,
			       annotator_instructions *out)
{
	const struct site *site = &annotator->sites.data[index];
	for (uint32_t i = 1; i < site->forms.len; i++) {
		struct form *form = &site->forms.data[i];
		form->first_instruction = (uint32_t)out->len;
		for (uint64_t addr = site->start; addr < site->end; form->instruction_count++) {
			listing_decode_one(annotator, part, form->bytes + (addr - site->start),
					   site->end - addr, addr, out);
			struct annotator_instruction *it = &out->data[out->len - 1];
			it->site = index;
			it->form = i;
			it->time_ns = form->since_ns;
			absorb_leftover(annotator, site, form, it);
			addr += it->line.size;
		}
	}
}

/* Returns false if forms had to be left out. */
static bool insert_later_forms(struct annotator *annotator)
{
	bool complete = true;
	annotator_instructions all = { 0 };
	for (size_t i = 0; i < annotator->instructions.len; i++) {
		const struct annotator_instruction *it = &annotator->instructions.data[i];
		vec_push(&all, *it);
		if (it->site == NO_ID)
			continue;
		struct site *site = &annotator->sites.data[it->site];
		if (!site->forms.data[0].instruction_count++)
			site->forms.data[0].first_instruction = (uint32_t)all.len - 1;
		if (it->line.addr + it->line.size < site->end)
			continue;
		if (all.len - i > MAX_LATER_INSTRUCTIONS) {
			site->forms.len = site->changes.len = 1;
			complete = false;
		}
		choose_forms_by_time(annotator, site);
		decode_later_forms(annotator, it->site, it->part, &all);
	}
	vec_deinit(&annotator->instructions);
	annotator->instructions = all;
	for (uint32_t i = 0; i < all.len; i++) {
		struct annotator_instruction *it = &all.data[i];
		it->line.patched =
			it->site != NO_ID && annotator->sites.data[it->site].forms.len > 1;
		for (size_t at = 0; at < it->line.size && !it->form; at++)
			annotator->parts.data[it->part].instruction_at[it->line.offset + at] = i;
	}
	return complete;
}

void pokes_add_forms(struct annotator *annotator)
{
	if (!annotator->pokes.len)
		return;
	find_sites(annotator);
	const bool replayed = replay_pokes(annotator);
	if (!insert_later_forms(annotator) || !replayed)
		vec_push(&annotator->result->notes,
			 "the code changed too often to show every form; "
			 "the samples of the others are counted with an earlier one");
}

static double seconds_in(const struct annotator *annotator, uint64_t time_ns)
{
	return (double)(time_ns - MIN(time_ns, annotator->input->start_ns)) / (double)NS_PER_S;
}

void pokes_put_times(struct buffer *out, const struct annotator *annotator, const struct site *site,
		     uint32_t form)
{
	size_t count = 0;
	for (size_t i = 0; i < site->changes.len; i++) {
		const struct form_change *change = &site->changes.data[i];
		if (change->form != form || ++count > MAX_TIMES_SHOWN)
			continue;
		if (i)
			buffer_printf(out, "%sfrom %.3f s", count > 1 ? ", " : "",
				      seconds_in(annotator, change->time_ns));
		if (i + 1 < site->changes.len)
			buffer_printf(out, "%suntil %.3f s", i ? " " : "",
				      seconds_in(annotator, change[1].time_ns));
	}
	if (count > MAX_TIMES_SHOWN)
		buffer_printf(out, ", and %zu more times", count - MAX_TIMES_SHOWN);
}
