#include "record/tasks/reachable_mappings.h"

/* Above every user address but those of the vsyscall page, which calls nothing. */
#define USER_END (UINT64_C(1) << 56)

enum {
	SETTLED_BITS = 7,
	GRANULE_BITS = 17
};

struct search {
	const struct address_space *space;
	u32_vec *out;
	uint64_t mask; /* removes a signature from a return address */
	/* Ranges in which no further word can tell anything new, by a hash of their addresses. */
	struct settled_range {
		uint64_t start;
		uint64_t size;
	} settled[1 << SETTLED_BITS];
};

static void add(struct search *search, size_t index)
{
	u32_vec *out = search->out;
	if (!out->len || !bsearch(&(uint32_t){ (uint32_t)index }, out->data, out->len,
				  sizeof(*out->data), vec_compare_u32)) {
		size_t at = out->len;
		while (at && out->data[at - 1] > index)
			at--;
		vec_splice(out, at, 0, 1);
		out->data[at] = (uint32_t)index;
	}
}

/* A return address may be its mapping's end, so an address on a border reaches both sides. */
static struct settled_range visit(struct search *search, uint64_t addr)
{
	const struct mapping *all = search->space->mappings.data;
	const size_t after = vec_upper_bound(&search->space->mappings, start, addr);
	const uint64_t next = after < search->space->mappings.len ? all[after].start : UINT64_MAX;
	if (!after)
		return (struct settled_range){ 0, next };
	const struct mapping *below = &all[after - 1];
	if (addr > below->end)
		return (struct settled_range){ below->end + 1, next - below->end - 1 };
	if (after > 1 && below[-1].end == addr)
		add(search, after - 2);
	add(search, after - 1);
	return (struct settled_range){ below->start + 1, below->end - below->start - 1 };
}

static inline void visit_words(struct search *search, const uint8_t *bytes, size_t size,
			       size_t width)
{
	for (size_t at = 0; at + width <= size; at += width) {
		uint64_t word = 0;
		memcpy(&word, bytes + at, width);
		word &= search->mask;
		word = word < USER_END ? word : 0;
		struct settled_range *range =
			&search->settled[(word >> GRANULE_BITS) * UINT64_C(0x9e3779b97f4a7c15) >>
					 (64 - SETTLED_BITS)];
		if (UNLIKELY(word - range->start >= range->size))
			*range = visit(search, word);
	}
}

static void visit_stack(struct search *search, const struct user_state *user, size_t from)
{
	if (user->arch == ARCH_I386)
		visit_words(search, user->stack + from, user->stack_size - from, 4);
	else
		visit_words(search, user->stack + from, user->stack_size - from, 8);
}

void reachable_mappings_list(const struct address_space *space, const struct user_state *user,
			     uint64_t stack_addr, u32_vec *out)
{
	out->len = 0;
	if (!space->mappings.len)
		return;
	struct search search = { .space = space, .out = out, .mask = UINT64_MAX };
	/* Whatever the size of addresses, a signature lies above the highest one in use. */
	if (user->arch == ARCH_ARM64)
		search.mask >>= __builtin_clzll(space->mappings.data[space->mappings.len - 1].end);
	for (size_t i = 0; user->regs && i < (size_t)__builtin_popcountll(user->regs_mask); i++) {
		uint64_t value;
		memcpy(&value, user->regs + 8 * i, sizeof(value));
		visit(&search, user->arch == ARCH_I386 ? (uint32_t)value : value & search.mask);
	}
	visit_words(&search, user->fp_chain, 8 * user->fp_chain_len, 8);
	if (user->stack_size)
		visit_stack(&search, user, 0);
	/* Assembly may move the stack pointer by any number of bytes, as x265's does. */
	const size_t skew = -stack_addr % (user->arch == ARCH_I386 ? 4 : 8);
	if (skew && skew < user->stack_size)
		visit_stack(&search, user, skew);
}
