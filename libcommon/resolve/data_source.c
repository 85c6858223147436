#include "libcommon/resolve/data_source.h"

/* Parts of union perf_mem_data_src, which old headers have only some of. */
enum {
	LEVEL_SHIFT = 5,
	SNOOP_SHIFT = 19,
	LOCK_SHIFT = 24,
	TLB_SHIFT = 26,
	LEVEL_NUMBER_SHIFT = 33,
	REMOTE_SHIFT = 37,
	MORE_SNOOP_SHIFT = 38,
	BLOCK_SHIFT = 40,
	HOPS_SHIFT = 43,
	/* Each part's first bit says that it is not available. Levels and TLBs go on with these. */
	BIT_HIT = 2,
	BIT_MISS = 4,
	FIRST_PLACE = 3,
};

const char *data_source_field(enum source_aspect aspect)
{
	static const char *const names[SOURCE_ASPECT_COUNT] = { "op",  "mem",	 "snoop",
								"tlb", "locked", "blocked" };
	return names[aspect];
}

/* `names` has one for each bit, and then NULL. `start` is where the whole text began. */
static void put_bits(struct buffer *out, size_t start, uint64_t bits, const char *const *names)
{
	for (size_t i = 0; names[i]; i++) {
		if (!(bits >> i & 1))
			continue;
		buffer_put_text(out, out->len > start ? " or " : "");
		buffer_put_text(out, names[i]);
	}
}

static void put_outcome(struct buffer *out, size_t start, uint64_t bits)
{
	if (out->len > start)
		buffer_put_text(out, bits & BIT_HIT ? " hit" : bits & BIT_MISS ? " miss" : "");
}

/* Newer CPUs give a level's number, and older ones a bit for each level that it may be. */
static void put_level(struct buffer *out, uint64_t source)
{
	static const char *const by_number[16] = {
		NULL,	"L1",	    "L2",  "L3",  "L4",	       "L2 MHB",  "Memory-side Cache",
		"L0",	"Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
		"PMEM",
	};
	static const char *const by_bit[] = { "L1",
					      "LFB/MAB",
					      "L2",
					      "L3",
					      "Local RAM",
					      "Remote RAM (1 hop)",
					      "Remote RAM (2 hops)",
					      "Remote Cache (1 hop)",
					      "Remote Cache (2 hops)",
					      "I/O",
					      "Uncached",
					      NULL };
	static const char *const hops[8] = { NULL, "core, same node ", "node, same socket ",
					     "socket, same board ", "board " };
	const size_t start = out->len;
	const char *level = by_number[source >> LEVEL_NUMBER_SHIFT & 15];
	if (level)
		buffer_printf(out, "%s%s%s", source >> REMOTE_SHIFT & 1 ? "Remote " : "",
			      hops[source >> HOPS_SHIFT & 7] ?: "", level);
	else
		put_bits(out, start, source >> (LEVEL_SHIFT + FIRST_PLACE), by_bit);
	put_outcome(out, start, source >> LEVEL_SHIFT);
}

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

void data_source_put(struct buffer *out, uint64_t source, enum source_aspect aspect)
{
	const size_t start = out->len;
	switch (aspect) {
	case SOURCE_OPERATION:
		put_bits(out, start, source >> 1, NAMES("LOAD", "STORE", "PFETCH", "EXEC"));
		break;
	case SOURCE_LEVEL:
		put_level(out, source);
		break;
	case SOURCE_SNOOP:
		put_bits(out, start, source >> (SNOOP_SHIFT + 1),
			 NAMES("None", "Hit", "Miss", "HitM"));
		put_bits(out, start, source >> MORE_SNOOP_SHIFT, NAMES("Fwd", "Peer"));
		break;
	case SOURCE_TLB:
		put_bits(out, start, source >> (TLB_SHIFT + FIRST_PLACE),
			 NAMES("L1", "L2", "Walker", "Fault"));
		put_outcome(out, start, source >> TLB_SHIFT);
		break;
	case SOURCE_LOCK:
		if (!(source >> LOCK_SHIFT & 1))
			buffer_put_text(out, source >> LOCK_SHIFT & 2 ? "Yes" : "No");
		break;
	default:
		put_bits(out, start, source >> (BLOCK_SHIFT + 1), NAMES("Data", "Addr"));
	}
	if (out->len == start)
		buffer_put_text(out, "N/A");
}

bool data_source_is_known(uint64_t source)
{
	const uint64_t unavailable = 1 | 1 << LEVEL_SHIFT | 1 << SNOOP_SHIFT | 1 << LOCK_SHIFT |
				     1 << TLB_SHIFT | UINT64_C(15) << LEVEL_NUMBER_SHIFT |
				     UINT64_C(1) << BLOCK_SHIFT;
	return source & ~unavailable;
}
