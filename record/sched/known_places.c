#include "record/sched/known_places.h"

#include "record/events/wait_streams.h"
#include "record/sched/short_waits.h"

enum {
	MAX_PLACES = 1 << 14,
	/* A register that holds something else all but never leads through so many frames. */
	CONVINCING_CHAIN = 5,
};

struct wait_place known_places_locate(const struct perf_sample *sample, uint32_t process_serial)
{
	const struct user_state *user = &sample->user;
	struct wait_place place = { .has_chain = user->fp_chain_len >= CONVINCING_CHAIN };
	if (!user->regs ||
	    !perf_register_value(user->regs, user->regs_mask,
				 wait_streams_argument_register(user->arch), &place.argument))
		return (struct wait_place){ 0 };
	/* A chain's addresses tell the program too, so that the children of one parent share it. */
	const uint64_t outer =
		place.has_chain
			? hashmap_hash_bytes(
				  user->fp_chain,
				  8 * MIN(user->fp_chain_len, (size_t)WAIT_STREAMS_PLACE_FRAMES), 0)
			: process_serial;
	place.key = hashmap_key(hashmap_key(sample->user_ip, sample->user_sp), outer) ?: 1;
	return place;
}

static uint64_t length_of(const struct time_away *away)
{
	return away->blocked_ns ?: away->runnable_ns;
}

static bool is_same_stack(const struct held_stack *a, const struct held_stack *b)
{
	for (size_t i = 0; a->frames.len == b->frames.len && i < a->frames.len; i++)
		if (!raw_frame_equal(&a->frames.data[i], &b->frames.data[i]))
			return false;
	return a->frames.len == b->frames.len;
}

static const struct known_place *find(const struct known_places *places, uint64_t key)
{
	const uint32_t index = hashmap_get(&places->index_by_key, key);
	return index == NO_ID ? NULL : &places->places.data[index];
}

/* Lengths go by twos. */
static uint64_t with_length(uint64_t key, const struct time_away *away)
{
	return hashmap_key(key, (uint64_t)__builtin_clzll(length_of(away) | 1));
}

uint64_t known_places_key(const struct known_places *places, struct wait_place place,
			  const struct time_away *away)
{
	const uint64_t key = hashmap_key(place.key, away->state);
	const struct known_place *known = find(places, key);
	return known && known->is_ambiguous ? with_length(key, away) : key;
}

/* Returns whether the key has had several stacks. */
static bool learn(struct known_places *places, uint64_t key, const struct time_away *away,
		  const struct held_stack *stack)
{
	const uint32_t index =
		hashmap_intern(&places->index_by_key, key, (uint32_t)places->places.len);
	if (index == places->places.len)
		vec_resize(&places->places, index + (size_t)1);
	struct known_place *known = &places->places.data[index];
	known->is_ambiguous |= known->stack.frames.len && !is_same_stack(&known->stack, stack);
	known->longest_ns = MAX(known->longest_ns, length_of(away));
	held_stack_copy(&known->stack, stack);
	return known->is_ambiguous;
}

void known_places_learn(struct known_places *places, struct wait_place place,
			const struct time_away *away, const struct held_stack *stack)
{
	if (places->places.len >= MAX_PLACES)
		known_places_deinit(places);
	const uint64_t key = hashmap_key(place.key, away->state);
	if (learn(places, key, away, stack))
		learn(places, with_length(key, away), away, stack);
}

const struct held_stack *known_places_find(const struct known_places *places,
					   struct wait_place place, const struct time_away *away)
{
	const uint64_t key = hashmap_key(place.key, away->state);
	const struct known_place *known = find(places, key);
	const bool is_long = length_of(away) >= LONG_WAIT_NS;
	if (!known || (is_long && (!place.has_chain || known->is_ambiguous)))
		return NULL;
	if (known->is_ambiguous)
		known = find(places, with_length(key, away));
	return known && (place.has_chain || away->state == WAIT_PREEMPTED ||
			 length_of(away) / 4 <= known->longest_ns)
		       ? &known->stack
		       : NULL;
}

void known_places_deinit(struct known_places *places)
{
	vec_for_each(known, &places->places)
		held_stack_deinit(&known->stack);
	vec_deinit(&places->places);
	hashmap_deinit(&places->index_by_key);
	*places = (struct known_places){ 0 };
}
