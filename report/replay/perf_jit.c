#include "report/replay/perf_jit.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/file.h"
#include "libcommon/jit/jit_log.h"

#include <time.h>

#define MAX_MAP_SIZE (1024 * MIB)
#define MAX_DUMP_SIZE (256 * MIB)

void perf_jit_note_mapping(struct perf_files *files, const struct process *process,
			   const struct perf_mmap *mmap)
{
	if (jit_files_is_dump_path(mmap->path))
		hashmap_intern(&files->dump_by_process, process->serial,
			       perf_files_add(files, mmap));
}

/* perf record -k mono */
static bool has_jitdump_clock(const struct perf_header *header)
{
	vec_for_each(event, &header->events)
		if (!event->attr.use_clockid || event->attr.clockid != CLOCK_MONOTONIC)
			return false;
	return true;
}

static void read_dump(struct perf_files *files, const struct perf_mapped_file *file,
		      uint32_t object, struct jit_log *log)
{
	struct builder *builder = files->builder;
	const char *symfs = builder->options->catalog.symfs;
	AUTO_FREE char *path =
		xasprintf("%s%s", symfs ?: "", strpool_get(&files->paths, file->path));
	AUTO_CLOSE int fd = perf_files_open(path);
	if (fd < 0 || (!symfs && !perf_files_is_mapped_file(files, file, fd)))
		return;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct error *error = file_read_fd(fd, MAX_DUMP_SIZE, &bytes);
	if (error) {
		error = error_prefix(error, "%s", path);
		builder_add_note(builder, NOTE_JIT, object, error->message,
				 "run perf inject --jit on the perf.data");
		error_destroy(error);
		return;
	}
	budget_charge(&builder->budget, COST_FILE_LOOKUP, 1);
	budget_charge(&builder->budget, COST_TEXT_BYTE, bytes.len);
	for (struct cursor in = cursor_make(bytes.data, bytes.len); jit_log_read_dump(log, &in);)
		continue;
}

static void read_map(struct perf_files *files, uint32_t pid, struct jit_log *log)
{
	struct builder *builder = files->builder;
	AUTO_FREE char *path =
		xasprintf("%s/tmp/perf-%u.map", builder->options->catalog.symfs ?: "", pid);
	AUTO_CLOSE int fd = perf_files_open(path);
	AUTO_BUFFER struct buffer text = { 0 };
	if (fd < 0 || error_discard(file_read_fd(fd, MAX_MAP_SIZE, &text)))
		return;
	budget_charge(&builder->budget, COST_FILE_LOOKUP, 1);
	budget_charge(&builder->budget, COST_TEXT_BYTE, text.len);
	for (struct cursor in = cursor_make(text.data, text.len); jit_log_read_map(log, &in);)
		continue;
}

uint32_t perf_jit_add(struct perf_files *files, const struct process *process)
{
	struct builder *builder = files->builder;
	const struct object_info info = {
		.kind = OBJECT_JIT, .arch = files->header->arch, .path = "", .pid = process->pid
	};
	const uint32_t object = builder_add_object(builder, &info);
	if (!builder->options->catalog.symfs && !perf_header_is_from_here(files->header))
		return object;
	CLEANUP(jit_log_deinit)
	struct jit_log log = { .keeps_code = true,
			       .has_other_clock = !has_jitdump_clock(files->header) };
	const uint32_t dump = hashmap_get(&files->dump_by_process, process->serial);
	if (dump != NO_ID)
		read_dump(files, &files->files.data[dump], object, &log);
	const bool has_times = log.symbols.symbols.len && !log.has_other_clock;
	read_map(files, process->pid, &log);
	vec_for_each(symbol, &log.symbols.symbols) {
		symbol->since_ns = has_times ? symbol->since_ns : 0;
		image_add_jit_symbol(builder_object(builder, object)->image, symbol);
	}
	return object;
}
