#include "tests/fuzz/perf_script.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/linux/proc_text.h"
#include "tests/fuzz/fuzz.h"

enum {
	PAGE = 4096,
	ID_COUNT = 16
};

static uint8_t next(struct script *script)
{
	return cursor_u8(&script->in);
}

static void put_u64(struct script *script, uint64_t value)
{
	buffer_put_uint(&script->record, value, 8);
}

static void put_pair(struct script *script, uint32_t first, uint32_t second)
{
	put_u64(script, hashmap_pair(second, first));
}

static uint32_t next_id(struct script *script)
{
	const uint8_t byte = next(script);
	return byte == 0xff ? NO_ID : byte == 0xfe ? 0 : SCRIPT_FIRST_PID + byte % ID_COUNT;
}

/* Few places, so that they meet: a page, a place in it, and sometimes an end of the space. */
static uint64_t next_addr(struct script *script)
{
	static const uint64_t bases[] = { 0x7f0000000000, 0x400000, 0, UINT64_MAX - 32 * PAGE + 1 };
	const uint8_t byte = next(script);
	return bases[byte / 64] + (uint64_t)(byte % 32) * PAGE + 16 * (uint64_t)next(script);
}

/* Up to a line feed. */
static char *next_text(struct script *script, size_t limit)
{
	struct buffer text = { 0 };
	for (uint8_t byte; cursor_left(&script->in) && (byte = next(script)) != '\n';)
		if (text.len < limit)
			buffer_put_u8(&text, byte);
	return buffer_text(&text);
}

static void put_text(struct script *script, const char *text)
{
	buffer_put_string(&script->record, text);
	buffer_put_uint(&script->record, 0, -script->record.len % 8);
}

/* A small real binary: this process's vdso, as the file lib.so. */
static const struct build_id *library_id(void)
{
	static struct build_id id;
	static bool is_written;
	if (is_written)
		return &id;
	is_written = true;
	AUTO_BUFFER struct buffer maps = { 0 };
	AUTO_BUFFER struct buffer path = { 0 };
	if (error_discard(file_read("/proc/self/maps", 64 * MIB, &maps)))
		abort();
	struct cursor in = cursor_make(maps.data, maps.len);
	for (struct perf_mmap mmap; proc_text_next_mapping(&in, &path, &mmap);) {
		if (strcmp(mmap.path, "[vdso]") != 0)
			continue;
		const uint8_t *bytes = (const uint8_t *)mmap.start;
		scratch_write("lib.so", bytes, mmap.end - mmap.start);
		const uint8_t *note = memmem(bytes, mmap.end - mmap.start, "\3\0\0\0GNU", 8);
		if (note)
			id = proc_text_find_build_id(note - 8, 16 + BUILD_ID_MAX);
	}
	return &id;
}

static uint16_t put_mapping(struct script *script, uint32_t pid, uint32_t tid)
{
	static const char *const starts[] = {
		"",	     "/lib.so", "/jit-1.dump",	  "//anon", "[vdso]", "[", "/SYSV00000000",
		"/dev/zero", "/memfd:", "/anon_hugepage", "[anon:", "/SYSV"
	};
	const uint8_t kind = next(script) % 16 % ARRAY_SIZE(starts), flags = next(script);
	put_pair(script, pid, tid);
	put_u64(script, next_addr(script) / PAGE * PAGE);
	put_u64(script, (uint64_t)(next(script) % 16) * PAGE);
	put_u64(script, flags & 2 ? next_addr(script) : 0);
	const struct build_id *id = library_id();
	buffer_put_uint(&script->record, flags & 1 ? id->size : 0, 4);
	buffer_put(&script->record, id->bytes, 20);
	put_pair(script, 5 /* readable and executable */, 2 /* private */);
	AUTO_FREE char *rest = next_text(script, PAGE - 200);
	AUTO_FREE char *path = xasprintf("%s%s%s%s", kind < 3 ? scratch_folder() : "",
					 kind ? "" : "/", starts[kind], rest);
	put_text(script, path);
	return flags & 1 ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
}

static void put_user_state(struct script *script, uint64_t ip, uint8_t flags)
{
	const uint64_t stack_addr = 0x7ffff0000000;
	const enum arch arch = script->layout->arch;
	put_u64(script, flags & 2   ? PERF_SAMPLE_REGS_ABI_NONE
			: flags & 4 ? PERF_SAMPLE_REGS_ABI_32
				    : PERF_SAMPLE_REGS_ABI_64);
	for (uint32_t number = 0; number < 64 && !(flags & 2); number++)
		if (script->layout->regs_user_mask >> number & 1)
			put_u64(script, number == perf_ip_register(arch) ? ip : stack_addr);
	const uint8_t words = next(script) % 16;
	put_u64(script, 8 * (uint64_t)words);
	for (uint8_t i = 0; i < words; i++)
		put_u64(script, flags & 8 && i % 2 == 0 ? stack_addr + 8 * (uint64_t)(i + 2)
							: next_addr(script));
	if (words)
		put_u64(script, flags & 16 ? next(script) % (8U * words) : 8U * words);
}

static uint16_t put_sample(struct script *script, uint32_t pid, uint32_t tid)
{
	const uint64_t type = script->layout->sample_type;
	const uint8_t flags = next(script);
	put_u64(script, next(script) % 16);
	const uint64_t ip = next_addr(script);
	put_u64(script, ip);
	put_pair(script, pid, tid);
	put_u64(script, script->time_ns);
	put_u64(script, UINT64_C(1) << next(script) % 64);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		const uint8_t count = next(script) % 8;
		put_u64(script, count + 1U);
		put_u64(script, flags & 1 ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
		for (uint8_t i = 0; i < count; i++)
			put_u64(script, flags & 1 && i == count / 2 ? PERF_CONTEXT_USER
								    : next_addr(script));
	}
	if (type & PERF_SAMPLE_STACK_USER)
		put_user_state(script, ip, flags);
	put_u64(script, flags / 128); /* its cgroup */
	return flags & 1    ? PERF_RECORD_MISC_KERNEL
	       : flags & 64 ? PERF_RECORD_MISC_GUEST_USER
			    : PERF_RECORD_MISC_USER;
}

static bool is_stranger(uint32_t pid)
{
	return pid >= SCRIPT_FIRST_STRANGER;
}

/* Puts all but the header and the trailer, and returns the header. */
static struct perf_event_header put_body(struct script *script, uint8_t step, uint32_t pid,
					 uint32_t tid)
{
	if (step == STEP_SAMPLE)
		return (struct perf_event_header){ PERF_RECORD_SAMPLE,
						   put_sample(script, pid, tid) };
	if (step == STEP_MAP)
		return (struct perf_event_header){
			PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | put_mapping(script, pid, tid)
		};
	if (step == STEP_FORK || step == STEP_EXIT) {
		const uint32_t parent = step == STEP_FORK ? next_id(script) : 0;
		put_pair(script, pid, is_stranger(pid) && !is_stranger(parent) ? 0 : parent);
		put_pair(script, tid, parent);
		put_u64(script, script->time_ns);
		return (struct perf_event_header){ step == STEP_FORK ? PERF_RECORD_FORK
								     : PERF_RECORD_EXIT };
	}
	const uint8_t flags = next(script);
	if (step == STEP_SWITCH)
		return (struct perf_event_header){
			PERF_RECORD_SWITCH,
			(flags & 1 ? PERF_RECORD_MISC_SWITCH_OUT : 0) |
				(flags & 2 ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0)
		};
	if (step == STEP_LOSS) {
		for (int i = 0; i < (flags & 1 ? 3 : 2); i++)
			put_u64(script, UINT64_C(1) << flags / 4);
		script->is_sideband = flags & 2;
		return (struct perf_event_header){ flags & 1 ? PERF_RECORD_THROTTLE
							     : PERF_RECORD_LOST };
	}
	const bool is_name = step == STEP_NAME;
	put_u64(script, is_name ? hashmap_pair(tid, pid) : flags & 1);
	AUTO_FREE char *text = next_text(script, is_name ? 15 : PAGE - 1);
	put_text(script, text);
	return (struct perf_event_header){ is_name ? PERF_RECORD_COMM : PERF_RECORD_CGROUP,
					   is_name && flags & 1 ? PERF_RECORD_MISC_COMM_EXEC : 0 };
}

uint8_t script_step(struct script *script)
{
	const uint8_t step = next(script);
	script->record.len = 0;
	if (step == STEP_JIT_FILE) {
		const size_t size = next(script);
		const uint8_t *bytes = cursor_bytes(&script->in, size);
		scratch_write("jit-1.dump", bytes, bytes ? size : 0);
	}
	if (!step || !strchr("fnmxswlc", step))
		return step;
	const uint8_t delay = next(script);
	script->time_ns += delay < 128 ? delay * (NS_PER_MS / 8) : (delay - 128U) * 100 * NS_PER_MS;
	const uint32_t pid = next_id(script), tid = next_id(script);
	script->is_sideband = step != STEP_SAMPLE && step != STEP_SWITCH;
	put_u64(script, 0);
	struct perf_event_header header = put_body(script, step, pid, tid);
	if (step != STEP_SAMPLE) {
		put_pair(script, pid, tid);
		put_u64(script, script->time_ns);
		put_u64(script, 0);
	}
	header.size = (uint16_t)script->record.len;
	memcpy(script->record.data, &header, sizeof(header));
	return step;
}
