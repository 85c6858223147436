/* Stores the names and lines of a runtime's frames, and the code of its hot methods. */
#include "record/code/routines.h"
#include "record/output/embed_state.h"

static void put_place(struct embed *embed, const struct embedded *embedded,
		      const struct routine_place *place)
{
	writer_put_lines(
		embed->options.writer, embedded->id,
		&(struct record_lines){ place->start, place->size, place->chain, place->depth });
}

static void put_line(struct embed *embed, const struct embedded *embedded,
		     const struct routine *routine, uint64_t addr)
{
	const struct source_line line = {
		"", routine->file, routine->is_machine_code ? 0 : routine_line_at(routine, addr)
	};
	const struct routine_place *place = routines_find_place(embedded->object->routines, addr);
	if (place || *line.file)
		put_place(embed, embedded, place ?: &(struct routine_place){ addr, 1, 1, &line });
}

/* A method can turn hot with no new frame, so those that still might are looked at each time. */
static void put_hot_code(struct embed *embed, struct embedded *embedded)
{
	const struct routines *routines = embedded->object->routines;
	size_t kept = 0;
	vec_for_each(index, &embedded->sampled_routines) {
		const struct routine *routine = &routines->all.data[*index];
		if (!routine->code)
			embedded->sampled_routines.data[kept++] = *index;
		if (!routine->code || !embed_has_room(embed, 2 * (uint64_t)routine->size) ||
		    !embed_charge_code(embed, routine->size, true))
			continue;
		writer_put_code(embed->options.writer, embedded->id, embedded->object->info.arch,
				routine->start, routine->code, routine->size);
		for (uint32_t i = 0; i < routine->place_count; i++)
			put_place(embed, embedded,
				  &routines->places.data[routine->first_place + i]);
	}
	embedded->sampled_routines.len = kept;
}

void embed_flush_routines(struct embed *embed, struct embedded *embedded)
{
	const struct routines *routines = embedded->object->routines;
	/* Neighbours compress better. */
	vec_sort(&embedded->wanted, vec_compare_u64);
	vec_for_each(wanted, &embedded->wanted) {
		const struct routine *routine = routines_find(routines, wanted->addr);
		if (!routine)
			continue;
		if (embed_claim(embedded, routine->start, DONE_SYMBOL)) {
			writer_put_symbol(embed->options.writer, embedded->id,
					  &(struct symbol){ routine->start, routine->size,
							    routine->name,
							    .kind = SYMBOL_FUNCTION });
			/* Where it starts tells it from its namesakes. */
			if (!routine->is_machine_code && wanted->addr != routine->start)
				put_line(embed, embedded, routine, routine->start);
		}
		put_line(embed, embedded, routine, wanted->addr);
		if (wanted->is_leaf && routine->is_machine_code &&
		    embed->options.settings->embed == EMBED_CODE &&
		    embed_claim(embedded, routine->start, DONE_CODE))
			vec_push(&embedded->sampled_routines,
				 (uint32_t)(routine - routines->all.data));
	}
	put_hot_code(embed, embedded);
}
