/* What the kernel and JITs write: the first byte picks a parser for the rest. */
#include "libcommon/jit/cpython.h"
#include "libcommon/jit/jit_log.h"
#include "libcommon/jit/jit_tables.h"
#include "libcommon/linux/kernel_space.h"
#include "libcommon/linux/proc_text.h"
#include "record/code/jit_reader.h"
#include "record/coverage/usage.h"
#include "report/replay/kallsyms_file.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

static void parse_kallsyms(struct cursor in)
{
	const struct buffer text = { (uint8_t *)in.data, in.size };
	if (!kallsyms_file_check(&text).cause &&
	    !kallsyms_file_has_address(&text, kallsyms_file_find(&text, "_stext")))
		abort();
	AUTO_VEC kernel_unit_vec units = { 0 };
	kallsyms_parse(in.data, in.size, in.size % 4 == 0, &units);
	struct kernel_space space = { .arch = ARCH_X86_64 };
	for (uint32_t i = 0; i < units.len; i++)
		kernel_space_add(&space, units.data[i], i + 1);
	vec_for_each(unit, &units) {
		struct object_info info = { 0 };
		kernel_unit_describe(*unit, &info);
		struct raw_frame frame;
		const struct perf_sample sample = { .ip = info.runtime_addr, .in_kernel = true };
		kernel_space_frames(&space, &sample, &frame, 1);
	}
	kernel_space_deinit(&space);
	vec_for_each(unit, &units)
		kernel_unit_destroy(*unit);
}

static void parse_modules(struct cursor in)
{
	for (struct module_entry module; proc_text_next_module(&in, &module);)
		if (!memchr(module.name, 0, sizeof(module.name)))
			abort();
}

static void parse_maps(struct cursor in)
{
	AUTO_BUFFER struct buffer path = { 0 };
	struct address_space space = { 0 };
	for (struct perf_mmap mmap; proc_text_next_mapping(&in, &path, &mmap);)
		address_space_map(&space, (struct mapping){ mmap.start, mmap.end, mmap.file_offset,
							    jit_files_is_dump_path(mmap.path) });
	address_space_deinit(&space);
}

static void parse_times(struct cursor in)
{
	struct task_usage usage;
	if (!usage_parse_task(in, 1, &usage) &&
	    usage_parse_machine(in, 1, &(u32_vec){ 0 }).cpus > in.size)
		abort();
}

static void parse_notes(struct cursor in)
{
	if (proc_text_find_build_id(in.data, in.size).size > BUILD_ID_MAX)
		abort();
}

struct jit_walk {
	struct jit_log log;
	struct jit_tables tables;
	enum arch arch;
};

static bool find_jit_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	struct jit_walk *walk = context;
	*ret = (struct unwind_region){ { 0, UINT64_MAX }, OBJECT_JIT };
	if (runtime_addr == UINT64_MAX)
		return false;
	jit_tables_narrow(&walk->tables, &walk->log.symbols, walk->arch, runtime_addr, UINT64_MAX,
			  ret);
	if (runtime_addr < ret->mapping.start || runtime_addr >= ret->mapping.end)
		abort();
	return true;
}

/* The bytes serve as a jitdump, as the map beside it, as code and as the stack. */
static void parse_jit_files(struct cursor in)
{
	struct jit_walk walk = { { .keeps_code = true }, .arch = in.size % ARCH_COUNT };
	struct jit_symbols *symbols = &walk.log.symbols;
	for (struct cursor dump = in; jit_log_read_dump(&walk.log, &dump);)
		jit_symbols_find(symbols, symbols->symbols.data[0].start, 0);
	for (struct cursor map = in; jit_log_read_map(&walk.log, &map);)
		continue;
	const struct buffer memory = { (uint8_t *)in.data, in.size };
	cpython_find_trampolines(walk.arch, 0x1000, &memory, symbols);
	struct unwinder *unwinder = unwinder_create();
	for (size_t i = 0; i < MIN(symbols->symbols.len, 16U); i++) {
		const struct jit_symbol *symbol = &symbols->symbols.data[i];
		uint64_t regs[64] = { 0 };
		regs[walk.arch == ARCH_ARM64 ? 32 : 8] = symbol->start + symbol->size / 2;
		const struct user_state state = { walk.arch, UINT64_MAX, (const uint8_t *)regs,
						  in.data, in.size };
		struct raw_frame frames[8];
		unwind_stack(unwinder, &state, &(struct unwind_space){ find_jit_region, &walk },
			     &(struct unwind_result){ frames, ARRAY_SIZE(frames) });
	}
	unwinder_destroy(unwinder);
	jit_log_forget_older_half(&walk.log);
	vec_for_each(symbol, &symbols->symbols)
		jit_symbols_find(symbols, symbol->start, symbol->since_ns);
	jit_tables_deinit(&walk.tables);
	jit_log_deinit(&walk.log);
}

/* The layout comes first, so that every combination of fields is tried. */
static void parse_perf_record(struct cursor in)
{
	const uint8_t flags = cursor_u8(&in);
	struct perf_layout layout = { .arch = flags % ARCH_COUNT,
				      .sample_id_all = flags & 4,
				      .build_id = flags & 8 };
	layout.sample_type = cursor_u32(&in);
	layout.read_format = cursor_u8(&in);
	layout.branch_sample_type = cursor_u32(&in);
	layout.regs_user_mask = cursor_u64(&in);
	layout.regs_intr_mask = cursor_u8(&in);
	struct perf_sample sample;
	struct perf_sideband sideband;
	const uint8_t *record = in.data + in.pos;
	const size_t size = cursor_left(&in);
	perf_decode_origin(&layout, record, size);
	if (perf_decode_sample(&layout, record, size, &sample)) {
		hashmap_hash_bytes(sample.user.stack, sample.user.stack_size, 0);
		hashmap_hash_bytes(sample.user.fp_chain, 8 * sample.user.fp_chain_len, 0);
		hashmap_hash_bytes(sample.kernel_chain, 8 * sample.kernel_chain_len, 0);
		hashmap_hash_bytes(sample.raw, sample.raw_size, 0);
	}
	if (perf_decode_sideband(&layout, record, size, &sideband) &&
	    sideband.type == PERF_RECORD_MMAP2 && strlen(sideband.mmap.path) >= size)
		abort();
}

/* A perf map or a jitdump that grows, which must be read exactly, and is then rewritten. */
static void follow_jit_file(struct cursor in)
{
	const bool is_dump = cursor_u8(&in) & 1;
	const size_t wanted = cursor_u8(&in), size = cursor_left(&in), cut = MIN(wanted, size);
	const uint8_t *bytes = in.data + in.pos;
	struct jit_reader *reader = jit_reader_create((uint32_t)getpid(), 0);
	if (is_dump)
		jit_reader_use_dump(reader, 0, 0);
	const char *name = "jit-file";
	AUTO_FREE char *path = xasprintf("%s/%s", scratch_folder(), name);
	scratch_write(name, bytes, cut);
	/* As if the broker had granted it. */
	reader->fd = open(path, O_RDONLY | O_CLOEXEC);
	jit_reader_run(reader);
	scratch_write(name, bytes, size);
	do
		jit_reader_run(reader);
	while (reader->has_more);
	if (reader->bytes.len != size || (size && memcmp(reader->bytes.data, bytes, size) != 0))
		abort();
	scratch_write(name, bytes + cut, size - cut);
	jit_reader_run(reader);
	jit_reader_destroy(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const parsers[])(struct cursor) = {
		parse_kallsyms,	 parse_modules,	    parse_maps,	     parse_notes, parse_jit_files,
		parse_jit_files, parse_perf_record, follow_jit_file, parse_times,
	};
	if (size)
		parsers[data[0] % ARRAY_SIZE(parsers)](cursor_make(data + 1, size - 1));
	return 0;
}
