/* Finds the blob that holds an address, and checks that it is still the same once the JVM has made
 * more code. */
#include "libcommon/base/clock.h"
#include "record/runtimes/hotspot/jvm.h"

/* Code that has had no sample for this long is unlikely to be that of the next. */
#define RECENT_NS (250 * NS_PER_MS)

enum {
	FREE_SEGMENT = 0xff,
	MAX_HOPS = 1 << 14,
	MAX_CODE_SIZE = 1 << 26,
	MAX_FRAME_WORDS = 1 << 17,
	MAX_RECORDS = 1 << 18,
	MAX_STUB_NAME = 128,
};

static bool is_used(const struct hotspot_layout *layout, uint64_t blob_addr)
{
	return hotspot_member(layout, blob_addr - layout->items[HS_SIZE_OF_BLOCK], HS_BLOCK_IS_USED,
			      1);
}

/* The map says for each segment how many lie between it and an earlier one of its block. Or 0. */
static uint64_t find_blob_addr(const struct hotspot_layout *layout, uint64_t runtime_addr)
{
	const struct code_heap *heap = hotspot_find_heap(layout, runtime_addr);
	uint64_t segment = heap ? (runtime_addr - heap->start) >> heap->segment_bits : 0;
	uint8_t hop = FREE_SEGMENT;
	for (uint32_t hops = 0; heap && hop && hops < MAX_HOPS; hops++, segment -= hop)
		if (!process_memory_read(layout->memory, heap->segment_map + segment, &hop, 1) ||
		    hop == FREE_SEGMENT || hop > segment)
			return 0;
	if (hop)
		return 0;
	const uint64_t addr =
		heap->start + (segment << heap->segment_bits) + layout->items[HS_SIZE_OF_BLOCK];
	return is_used(layout, addr) ? addr : 0;
}

/* Freeing leaves a header as it is, and what comes next may overwrite any part of it. */
static uint64_t read_identity(const struct hotspot_layout *layout, const struct code_blob *blob)
{
	return hashmap_key(
		hotspot_pointer(layout, blob->addr, HS_BLOB_NAME),
		hashmap_pair(hotspot_int(layout, blob->addr, HS_BLOB_SIZE),
			     blob->is_method ? hotspot_int(layout, blob->addr, HS_COMPILE_ID) : 0));
}

static void read_method_tables(const struct hotspot_layout *layout, struct code_blob *blob)
{
	const uint64_t addr = blob->addr;
	const uint32_t first = hotspot_int(layout, addr, HS_SITES_OFFSET);
	uint32_t end;
	if (layout->has_tables_apart) {
		const uint64_t data = hotspot_pointer(layout, addr, HS_IMMUTABLE_DATA);
		end = hotspot_int(layout, addr, HS_SCOPES_OFFSET);
		blob->records_addr = data + first;
		blob->scopes_addr = data + end;
		blob->metadata_addr = hotspot_pointer(layout, addr, HS_MUTABLE_DATA) +
				      hotspot_int(layout, addr, HS_RELOCATION_SIZE);
		blob->verified_entry =
			blob->start + hotspot_short(layout, addr, HS_VERIFIED_ENTRY_OFFSET);
		blob->deopt_handlers[0] = addr + hotspot_int(layout, addr, HS_DEOPT_HANDLER_OFFSET);
		blob->deopt_handlers[1] =
			addr + hotspot_int(layout, addr, HS_DEOPT_HANDLE_HANDLER_OFFSET);
	} else {
		end = hotspot_int(layout, addr, HS_SITES_END_OFFSET);
		blob->records_addr = addr + first;
		blob->scopes_addr = hotspot_pointer(layout, addr, HS_SCOPES);
		blob->metadata_addr = addr + hotspot_int(layout, addr, HS_METADATA_OFFSET);
		blob->verified_entry = hotspot_pointer(layout, addr, HS_VERIFIED_ENTRY);
		blob->deopt_handlers[0] = hotspot_pointer(layout, addr, HS_DEOPT_HANDLER);
		blob->deopt_handlers[1] = hotspot_pointer(layout, addr, HS_DEOPT_HANDLE_HANDLER);
	}
	const uint64_t count = (end - first) / layout->items[HS_SIZE_OF_SITE];
	blob->record_count = count <= MAX_RECORDS ? (uint32_t)count : 0;
	blob->original_pc_offset = hotspot_int(layout, addr, HS_ORIGINAL_PC_OFFSET);
	blob->method_addr = hotspot_pointer(layout, addr, HS_COMPILED_METHOD);
}

static bool read_blob(struct jvm *jvm, uint64_t addr, uint64_t runtime_addr, struct code_blob *ret)
{
	const struct hotspot_layout *layout = &jvm->layout;
	const bool is_apart = layout->has_tables_apart;
	char name[MAX_STUB_NAME];
	process_memory_string(layout->memory, hotspot_pointer(layout, addr, HS_BLOB_NAME), name,
			      sizeof(name));
	const uint32_t words = hotspot_int(layout, addr, HS_BLOB_FRAME_SIZE);
	const int16_t complete = (int16_t)hotspot_short(layout, addr, HS_BLOB_FRAME_COMPLETE);
	*ret = (struct code_blob){
		.addr = addr,
		.start = is_apart ? addr + hotspot_int(layout, addr, HS_BLOB_CODE_OFFSET)
				  : hotspot_pointer(layout, addr, HS_BLOB_CODE_START),
		.end = is_apart ? addr + hotspot_int(layout, addr, HS_BLOB_DATA_OFFSET)
				: hotspot_pointer(layout, addr, HS_BLOB_CODE_END),
		.frame_size = words <= MAX_FRAME_WORDS ? words * (uint32_t)sizeof(uint64_t) : 0,
		.checked_ns = jvm->epoch_ns,
		.trusted_ns = jvm->unloaded_ns,
		.is_method = strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0,
	};
	if (runtime_addr < ret->start || runtime_addr >= ret->end ||
	    ret->end - ret->start > MAX_CODE_SIZE)
		return false;
	ret->frame_complete = complete < 0 ? 0 : ret->start + (uint64_t)complete;
	ret->identity = read_identity(layout, ret);
	if (!ret->is_method) {
		ret->routine = routines_add_source(jvm->routines, *name ? name : "stub", "", 0, 0);
		return true;
	}
	read_method_tables(layout, ret);
	const struct java_method *method = jvm_find_method(jvm, ret->method_addr);
	if (!method || jvm_has_just_unloaded(jvm))
		return false;
	const struct routine *source = &jvm->routines->all.data[method->routine];
	ret->routine = routines_add_machine_code(jvm->routines, source->name, source->file,
						 ret->start, (uint32_t)(ret->end - ret->start));
	return true;
}

/* Puts it in the place of those that it overlaps. */
static uint32_t add_blob(struct jvm *jvm, struct code_blob blob)
{
	const size_t end = vec_upper_bound(&jvm->places, start, blob.end - 1);
	size_t first = end;
	for (; first && jvm->blobs.data[jvm->places.data[first - 1].blob].end > blob.start;
	     first--) {
		struct code_blob *old = &jvm->blobs.data[jvm->places.data[first - 1].blob];
		if (old->checked_ns + RECENT_NS > jvm->sample_ns &&
		    (!old->ended_ns || old->ended_ns > jvm->sample_ns))
			blob.trusted_ns = jvm_seen_ns(jvm);
		old->ended_ns = 1;
	}
	vec_splice(&jvm->places, first, end - first, 1);
	jvm->places.data[first] = (struct blob_place){ blob.start, (uint32_t)jvm->blobs.len };
	vec_push(&jvm->blobs, blob);
	return (uint32_t)jvm->blobs.len - 1;
}

bool jvm_blob_holds(struct jvm *jvm, uint32_t index, uint64_t runtime_addr)
{
	const struct hotspot_layout *layout = &jvm->layout;
	struct code_blob *blob = &jvm->blobs.data[index];
	if (UNLIKELY(blob->checked_ns != jvm->epoch_ns && !blob->ended_ns)) {
		const bool is_same = blob->checked_ns >= jvm->stirred_ns ||
				     (is_used(layout, blob->addr) &&
				      read_identity(layout, blob) == blob->identity);
		if (!is_same && !process_memory_is_closed(layout->memory))
			blob->ended_ns = jvm_seen_ns(jvm);
		else
			blob->checked_ns = jvm->epoch_ns;
	}
	if (LIKELY(!blob->ended_ns))
		return jvm->sample_ns >= blob->trusted_ns;
	/* Freed since the sample, and with nothing in its place so far. */
	return jvm->sample_ns >= blob->trusted_ns && jvm->sample_ns < blob->ended_ns &&
	       blob->checked_ns + RECENT_NS > jvm->sample_ns &&
	       jvm->sample_ns >= jvm->unloaded_ns && !find_blob_addr(layout, runtime_addr);
}

uint32_t jvm_find_blob(struct jvm *jvm, uint64_t runtime_addr)
{
	const size_t after = vec_upper_bound(&jvm->places, start, runtime_addr);
	uint32_t index = after ? jvm->places.data[after - 1].blob : NO_ID;
	if (index != NO_ID && runtime_addr < jvm->blobs.data[index].end) {
		if (jvm_blob_holds(jvm, index, runtime_addr))
			return index;
		if (!jvm->blobs.data[index].ended_ns)
			return NO_ID;
	}
	const uint64_t addr = find_blob_addr(&jvm->layout, runtime_addr);
	struct code_blob blob;
	if (!addr || !read_blob(jvm, addr, runtime_addr, &blob))
		return NO_ID;
	index = add_blob(jvm, blob);
	return jvm_blob_holds(jvm, index, runtime_addr) ? index : NO_ID;
}

void jvm_forget(struct jvm *jvm)
{
	vec_deinit(&jvm->methods);
	hashmap_deinit(&jvm->method_by_addr);
	vec_deinit(&jvm->lines);
	vec_deinit(&jvm->blobs);
	vec_deinit(&jvm->places);
	vec_deinit(&jvm->sites);
	hashmap_deinit(&jvm->site_by_key);
	buffer_deinit(&jvm->bytes);
}

size_t jvm_memory(const struct jvm *jvm)
{
	/* Each with its share of the maps. */
	return 2 * (jvm->methods.len * sizeof(struct java_method) +
		    jvm->lines.len * sizeof(struct bytecode_line) +
		    jvm->blobs.len * sizeof(struct code_blob) +
		    jvm->sites.len * sizeof(struct code_site));
}
