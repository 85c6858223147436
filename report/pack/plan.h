/* What a packed file must hold for the selected samples to report and annotate as before. */
#pragma once

#include "report/annotate/disasm.h"
#include "report/model/selection.h"
#include "report/pack/thrift.h"
#include "report/symbols/catalog.h"

enum need {
	NEED_NAME,  /* kept code refers to it */
	NEED_CODE,  /* it is on a stack */
	NEED_LINES, /* samples fell in it, so someone may annotate it */
};

/* A function or a variable. */
struct plan_item {
	uint32_t object;
	struct image_function code;
	enum symbol_kind kind;
	enum need need;
	uint64_t time_ns;      /* when it was in use */
	uint64_t packed_start; /* code.start, unless it is rebased */
	/* Shares of each event's weight, added up: in it, and anywhere beneath it. */
	double self;
	double total;
};

struct plan {
	const struct selection *selection;
	const struct profile *profile;
	struct catalog *catalog;
	bool drops_own_code; /* --redact code */
	bool adds_local_code;
	const struct thrift *thrift;
	struct thrift_losses *losses;
	uint32_t *samples_beneath; /* by stack; NULL unless rare ones are cut */

	VEC(struct plan_item) items;
	struct hashmap item_by_hash;
	uint32_t *item_by_function; /* for the functions of kept frames */
	bool *frame_kept;
	bool *object_kept;
	struct disasm *decoders[ARCH_COUNT];
};

/* Whether such code is the user's own, rather than the kernel's. */
static inline bool plan_is_own_code(enum object_kind kind)
{
	return !object_kind_is_kernel(kind) || kind == OBJECT_BPF;
}

/* The selection is of one input. The plan borrows the thrift, and counts the code that it costs. */
void plan_init(struct plan *plan, const struct selection *selection, struct catalog *catalog,
	       bool drops_own_code, const struct thrift *thrift, struct thrift_losses *losses,
	       struct progress *progress);
void plan_deinit(struct plan *plan);

/* Their causes are found from the times and stacks of all samples, which must then stay whole. */
bool plan_has_waits(const struct plan *plan);
/* How many of the innermost frames of a sample are packed, or 0 for all. */
uint32_t plan_cut_depth(const struct plan *plan, size_t sample);

/* What code of `from` means by an address, or NULL if that is not in the plan. Borrowed. */
const struct plan_item *plan_find_target(const struct plan *plan, const struct plan_item *from,
					 uint64_t addr);
/* Replaces `out` by the item's code, or by nothing if that is missing or not to be packed. */
void plan_read_code(const struct plan *plan, const struct plan_item *item, struct buffer *out);
/* NULL if there is none for the item's architecture. Borrowed. */
struct disasm *plan_decoder(struct plan *plan, const struct plan_item *item);
/* Calls `visit` for each change that was made to the item's code, by time. */
void plan_for_each_poke(const struct plan *plan, const struct plan_item *item,
			void (*visit)(void *context, const struct text_poke *poke), void *context);

/* For the plan's own files. */
str_id plan_family_of(struct strpool *families, const char *name);
void plan_count_samples_beneath(struct plan *plan);
/* Leaves only their names to all but the hottest items. */
void plan_drop_cold_code(struct plan *plan);
