#include "libcommon/linux/perf_record.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

struct perf_layout perf_layout_of(const struct perf_event_attr *attr, enum arch arch)
{
	return (struct perf_layout){
		.arch = arch,
		.sample_type = attr->sample_type,
		.read_format = attr->read_format,
		.branch_sample_type = attr->branch_sample_type,
		.regs_user_mask = attr->sample_regs_user,
		.regs_intr_mask = attr->sample_regs_intr,
		.sample_id_all = attr->sample_id_all,
		.build_id = attr_has_flag(attr, ATTR_BUILD_ID),
	};
}

uint32_t perf_ip_register(enum arch arch)
{
	return arch == ARCH_ARM64 ? 32 : 8;
}

uint32_t perf_sp_register(enum arch arch)
{
	return arch == ARCH_ARM64 ? 31 : 7;
}

static size_t count_bits(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

static const uint8_t *read_words(struct cursor *in, uint64_t count)
{
	return cursor_bytes(in, MIN(count, UINT32_MAX) * 8);
}

static uint64_t read_if(struct cursor *in, uint64_t present)
{
	return present ? cursor_u64(in) : 0;
}

static void read_task_and_time(uint64_t type, struct cursor *in, struct perf_origin *origin)
{
	const uint64_t task = read_if(in, type & PERF_SAMPLE_TID);
	origin->pid = (uint32_t)task;
	origin->tid = (uint32_t)(task >> 32);
	origin->time_ns = read_if(in, type & PERF_SAMPLE_TIME);
}

static void read_id_and_cpu(uint64_t type, struct cursor *in, struct perf_origin *origin)
{
	if (type & PERF_SAMPLE_ID)
		origin->id = cursor_u64(in);
	read_if(in, type & PERF_SAMPLE_STREAM_ID);
	origin->cpu = type & PERF_SAMPLE_CPU ? (uint32_t)cursor_u64(in) : NO_ID;
}

/* A sample's fields up to the period. Returns the IP. */
static uint64_t read_sample_origin(uint64_t type, struct cursor *in, struct perf_origin *origin,
				   uint64_t *ret_data_addr)
{
	origin->id = read_if(in, type & PERF_SAMPLE_IDENTIFIER);
	const uint64_t ip = read_if(in, type & PERF_SAMPLE_IP);
	read_task_and_time(type, in, origin);
	*ret_data_addr = read_if(in, type & PERF_SAMPLE_ADDR);
	read_id_and_cpu(type, in, origin);
	return ip;
}

/* Reads the fields that end every other record, and takes them off the cursor. */
static void read_trailer(const struct perf_layout *layout, struct cursor *in,
			 struct perf_origin *origin)
{
	const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	const uint64_t type = layout->sample_id_all ? layout->sample_type & fields : 0;
	const size_t size = 8 * count_bits(type);
	*origin = (struct perf_origin){ .cpu = NO_ID };
	if (size > cursor_left(in)) {
		cursor_fail(in);
		return;
	}
	in->size -= size;
	struct cursor trailer = cursor_make(in->data + in->size, size);
	read_task_and_time(type, &trailer, origin);
	read_id_and_cpu(type, &trailer, origin);
	if (type & PERF_SAMPLE_IDENTIFIER)
		origin->id = cursor_u64(&trailer);
}

static struct perf_event_header read_header(struct cursor *in)
{
	struct perf_event_header header;
	header.type = cursor_u32(in);
	header.misc = cursor_u16(in);
	header.size = cursor_u16(in);
	return header;
}

struct perf_origin perf_decode_origin(const struct perf_layout *layout, const void *record,
				      size_t size)
{
	struct cursor in = cursor_make(record, size);
	struct perf_origin origin;
	if (read_header(&in).type == PERF_RECORD_SAMPLE)
		read_sample_origin(layout->sample_type, &in, &origin, &(uint64_t){ 0 });
	else
		read_trailer(layout, &in, &origin);
	return origin;
}

/* These two give the words that follow a field's count. */
static size_t counter_words(uint64_t format, uint64_t count)
{
	return count_bits(format &
			  (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)) +
	       MIN(count, UINT32_MAX) *
		       (1 + count_bits(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

static size_t branch_words(uint64_t branch_type, uint64_t count)
{
	return count_bits(branch_type & PERF_SAMPLE_BRANCH_HW_INDEX) +
	       MIN(count, UINT32_MAX) * (branch_type & PERF_BRANCH_COUNTERS ? 4 : 3);
}

void perf_read_callchain(struct cursor *in, struct perf_sample *sample)
{
	const uint64_t count = cursor_u64(in);
	struct cursor words = cursor_slice(in, MIN(count, UINT32_MAX) * 8);
	size_t ignored = 0, *len = &ignored;
	while (cursor_left(&words)) {
		const uint64_t word = cursor_u64(&words);
		if (word < (uint64_t)PERF_CONTEXT_MAX) {
			++*len;
		} else if (word == (uint64_t)PERF_CONTEXT_KERNEL && !sample->kernel_chain &&
			   !sample->user.fp_chain) {
			sample->kernel_chain = words.data + words.pos;
			len = &sample->kernel_chain_len;
		} else if (word == (uint64_t)PERF_CONTEXT_USER && !sample->user.fp_chain) {
			sample->user.fp_chain = words.data + words.pos;
			len = &sample->user.fp_chain_len;
		} else {
			if (word == CONTEXT_USER_DEFERRED)
				sample->deferred_cookie = cursor_u64(&words);
			len = &ignored;
		}
	}
}

bool perf_register_value(const uint8_t *regs, uint64_t mask, uint32_t number, uint64_t *ret)
{
	const uint64_t bit = UINT64_C(1) << number;
	if (regs && mask & bit)
		memcpy(ret, regs + 8 * count_bits(mask & (bit - 1)), 8);
	return regs && mask & bit;
}

static uint64_t register_value(const struct user_state *user, uint32_t number)
{
	uint64_t value = 0;
	perf_register_value(user->regs, user->regs_mask, number, &value);
	return value;
}

static void read_user_regs(const struct perf_layout *layout, struct cursor *in,
			   struct perf_sample *sample)
{
	const uint64_t abi = cursor_u64(in);
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	sample->user.regs = read_words(in, count_bits(layout->regs_user_mask));
	if (!sample->user.regs)
		return;
	sample->user.regs_mask = layout->regs_user_mask;
	if (abi == PERF_SAMPLE_REGS_ABI_32)
		sample->user.arch = layout->arch == ARCH_ARM64 ? ARCH_UNKNOWN : ARCH_I386;
	sample->user_ip = register_value(&sample->user, perf_ip_register(layout->arch));
	sample->user_sp = register_value(&sample->user, perf_sp_register(layout->arch));
}

static void read_user_stack(struct cursor *in, struct user_state *user)
{
	const uint64_t room = cursor_u64(in);
	if (!room)
		return;
	user->stack = cursor_bytes(in, room);
	const uint64_t used = cursor_u64(in);
	if (used > room)
		cursor_fail(in);
	user->stack_size = in->failed ? 0 : (size_t)used;
	user->stack_filled = used == room;
}

static void read_counters(uint64_t format, struct cursor *in, struct perf_sample *sample)
{
	const uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;
	sample->counters = read_words(in, counter_words(format, count));
	sample->counter_count = sample->counters ? (uint32_t)count : 0;
}

struct perf_counter perf_sample_counter(const struct perf_layout *layout,
					const struct perf_sample *sample, uint32_t index)
{
	/* A group has the times before its values, and a single event after its value. */
	const uint64_t format = layout->read_format;
	const bool is_group = format & PERF_FORMAT_GROUP;
	const uint8_t *at = sample->counters + (is_group ? 8 * counter_words(format, index) : 0);
	struct perf_counter counter = { 0 };
	memcpy(&counter.value, at, 8);
	if (format & PERF_FORMAT_ID)
		memcpy(&counter.id, at + 8 + (is_group ? 0 : 8 * counter_words(format, 0)), 8);
	return counter;
}

bool perf_sample_counter_times(const struct perf_layout *layout, const struct perf_sample *sample,
			       uint64_t *ret_enabled_ns, uint64_t *ret_running_ns)
{
	const uint64_t both = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (!sample->counter_count || (layout->read_format & both) != both)
		return false;
	const uint8_t *at = sample->counters + (layout->read_format & PERF_FORMAT_GROUP ? 0 : 8);
	memcpy(ret_enabled_ns, at, 8);
	memcpy(ret_running_ns, at + 8, 8);
	return true;
}

static void read_branches(uint64_t branch_type, struct cursor *in, struct perf_sample *sample)
{
	const uint64_t count = cursor_u64(in);
	const uint8_t *words = read_words(in, branch_words(branch_type, count));
	sample->branches = words ? words + 8 * branch_words(branch_type, 0) : NULL;
	sample->branch_count = words ? (uint32_t)count : 0;
}

struct perf_branch_entry perf_sample_branch(const struct perf_sample *sample, uint32_t index)
{
	struct perf_branch_entry entry;
	memcpy(&entry, sample->branches + index * sizeof(entry), sizeof(entry));
	return entry;
}

/* What follows the copy of the stack. */
static void read_last_fields(const struct perf_layout *layout, struct cursor *in,
			     struct perf_sample *sample)
{
	const uint64_t type = layout->sample_type;
	sample->weight = read_if(in, type & PERF_SAMPLE_WEIGHT_TYPE);
	sample->data_source = read_if(in, type & PERF_SAMPLE_DATA_SRC);
	sample->transaction = read_if(in, type & PERF_SAMPLE_TRANSACTION);
	if (read_if(in, type & PERF_SAMPLE_REGS_INTR) != PERF_SAMPLE_REGS_ABI_NONE)
		sample->intr_regs = read_words(in, count_bits(layout->regs_intr_mask));
	sample->physical_addr = read_if(in, type & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup_id = read_if(in, type & PERF_SAMPLE_CGROUP);
	sample->data_page_size = read_if(in, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = read_if(in, type & PERF_SAMPLE_CODE_PAGE_SIZE);
}

bool perf_decode_sample(const struct perf_layout *layout, const void *record, size_t size,
			struct perf_sample *ret)
{
	struct cursor in = cursor_make(record, size);
	const uint64_t type = layout->sample_type;
	const uint32_t mode = read_header(&in).misc & PERF_RECORD_MISC_CPUMODE_MASK;
	clear_quickly(ret, sizeof(*ret));
	ret->user.arch = layout->arch;
	ret->in_kernel = mode == PERF_RECORD_MISC_KERNEL;
	ret->in_guest = mode > PERF_RECORD_MISC_USER;
	ret->ip = read_sample_origin(type, &in, &ret->origin, &ret->data_addr);
	ret->period = read_if(&in, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		read_counters(layout->read_format, &in, ret);
	if (type & PERF_SAMPLE_CALLCHAIN)
		perf_read_callchain(&in, ret);
	if (type & PERF_SAMPLE_RAW) {
		ret->raw_size = cursor_u32(&in);
		ret->raw = cursor_bytes(&in, ret->raw_size);
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		read_branches(layout->branch_sample_type, &in, ret);
	if (type & PERF_SAMPLE_REGS_USER)
		read_user_regs(layout, &in, ret);
	if (type & PERF_SAMPLE_STACK_USER)
		read_user_stack(&in, &ret->user);
	read_last_fields(layout, &in, ret);
	return !in.failed;
}

size_t perf_find_stack_field(const struct perf_layout *layout,
			     uint64_t (*word_at)(const void *record, size_t offset),
			     const void *record)
{
	const uint64_t type = layout->sample_type;
	if (!(type & PERF_SAMPLE_STACK_USER))
		return 0;
	size_t at =
		8 + 8 * count_bits(type &
				   (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				    PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
				    PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD));
	const bool is_group = layout->read_format & PERF_FORMAT_GROUP;
	if (type & PERF_SAMPLE_READ)
		at += 8 * (is_group + counter_words(layout->read_format,
						    is_group ? (uint16_t)word_at(record, at) : 1));
	if (type & PERF_SAMPLE_CALLCHAIN)
		at += 8 + 8 * (size_t)(uint16_t)word_at(record, at);
	if (type & PERF_SAMPLE_RAW)
		at += ((size_t)(uint16_t)word_at(record, at) + 4 + 7) / 8 * 8;
	if (type & PERF_SAMPLE_BRANCH_STACK)
		at += 8 +
		      8 * branch_words(layout->branch_sample_type, (uint16_t)word_at(record, at));
	if (type & PERF_SAMPLE_REGS_USER)
		at += 8 + (word_at(record, at) ? 8 * count_bits(layout->regs_user_mask) : 0);
	return at;
}

bool perf_sample_chain_has_skid(const struct perf_sample *sample)
{
	return !sample->in_kernel && sample->ip && sample->user.fp_chain_len &&
	       memcmp(sample->user.fp_chain, &sample->ip, sizeof(sample->ip)) != 0;
}

/*
 * perf inject adds build IDs to the mappings of events that did not ask for them. But the kernel
 * also leaves the flag set on a record with a device and an inode, after writing an ID for another
 * event. An ID's size lies where a device's major number does, and its first bytes at the minor.
 */
static bool looks_like_build_id(struct cursor identity)
{
	const uint32_t size = cursor_u32(&identity), minor_limit = 1 << 20;
	return size == 16 || size == 20 || (size < 20 && cursor_u32(&identity) >= minor_limit);
}

static void read_file_identity(const struct perf_layout *layout, uint16_t misc, struct cursor *in,
			       struct perf_mmap *mmap)
{
	struct cursor identity = cursor_slice(in, 24);
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID &&
	    (layout->build_id || looks_like_build_id(identity))) {
		const uint8_t size = (uint8_t)cursor_u32(&identity);
		const uint8_t *bytes = cursor_bytes(&identity, size);
		if (bytes) {
			mmap->id.size = size;
			memcpy(mmap->id.bytes, bytes, size);
		}
		return;
	}
	const uint32_t device_major = cursor_u32(&identity);
	mmap->device = makedev(device_major, cursor_u32(&identity));
	mmap->inode = cursor_u64(&identity);
	mmap->inode_generation = cursor_u64(&identity);
}

static void read_mmap(const struct perf_layout *layout, struct perf_event_header header,
		      struct cursor *in, struct perf_mmap *mmap)
{
	mmap->pid = cursor_u32(in);
	mmap->tid = cursor_u32(in);
	mmap->start = cursor_u64(in);
	const uint64_t size = cursor_u64(in);
	mmap->end = mmap->start + MIN(size, UINT64_MAX - mmap->start);
	mmap->file_offset = cursor_u64(in);
	mmap->in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	mmap->executable = !(header.misc & PERF_RECORD_MISC_MMAP_DATA);
	if (header.type == PERF_RECORD_MMAP2) {
		read_file_identity(layout, header.misc, in, mmap);
		cursor_u64(in); /* protection and flags */
	}
	mmap->path = cursor_string(in);
}

static void read_ksymbol(struct cursor *in, struct perf_ksymbol *ksymbol)
{
	ksymbol->runtime_addr = cursor_u64(in);
	ksymbol->size = cursor_u32(in);
	ksymbol->kind =
		cursor_u16(in) == PERF_RECORD_KSYMBOL_TYPE_BPF ? OBJECT_BPF : OBJECT_TRAMPOLINE;
	ksymbol->removed = cursor_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	ksymbol->name = cursor_string(in);
}

static void read_poke(struct cursor *in, struct perf_poke *poke)
{
	poke->runtime_addr = cursor_u64(in);
	poke->old_size = cursor_u16(in);
	poke->new_size = cursor_u16(in);
	poke->old_bytes = cursor_bytes(in, poke->old_size);
	poke->new_bytes = cursor_bytes(in, poke->new_size);
}

static void read_task(struct cursor *in, struct perf_sideband *ret)
{
	ret->task.pid = cursor_u32(in);
	ret->task.parent_pid = cursor_u32(in);
	ret->task.tid = cursor_u32(in);
	ret->task.parent_tid = cursor_u32(in);
	const uint64_t time_ns = cursor_u64(in);
	ret->origin.time_ns = ret->origin.time_ns ?: time_ns;
}

bool perf_decode_sideband(const struct perf_layout *layout, const void *record, size_t size,
			  struct perf_sideband *ret)
{
	struct cursor in = cursor_make(record, size);
	const struct perf_event_header header = read_header(&in);
	memset(ret, 0, sizeof(*ret));
	ret->type = header.type;
	read_trailer(layout, &in, &ret->origin);
	switch (header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		ret->type = PERF_RECORD_MMAP2;
		read_mmap(layout, header, &in, &ret->mmap);
		break;
	case PERF_RECORD_COMM:
		ret->comm.pid = cursor_u32(&in);
		ret->comm.tid = cursor_u32(&in);
		ret->comm.is_exec = header.misc & PERF_RECORD_MISC_COMM_EXEC;
		ret->comm.name = cursor_string(&in);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		read_task(&in, ret);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		read_if(&in, header.type == PERF_RECORD_LOST); /* the event's ID */
		ret->lost = cursor_u64(&in);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		ret->type = PERF_RECORD_SWITCH;
		ret->context_switch.out = header.misc & PERF_RECORD_MISC_SWITCH_OUT;
		ret->context_switch.preempted = header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		break;
	case PERF_RECORD_KSYMBOL:
		read_ksymbol(&in, &ret->ksymbol);
		break;
	case PERF_RECORD_TEXT_POKE:
		read_poke(&in, &ret->poke);
		break;
	case PERF_RECORD_CGROUP:
		ret->cgroup.id = cursor_u64(&in);
		ret->cgroup.path = cursor_string(&in);
		break;
	case PERF_RECORD_DEFERRED_CHAIN:
		ret->deferred.cookie = cursor_u64(&in);
		ret->deferred.len = (size_t)cursor_u64(&in);
		ret->deferred.chain = read_words(&in, ret->deferred.len);
		break;
	default:
		break;
	}
	return !in.failed;
}
