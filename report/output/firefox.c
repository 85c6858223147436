/*
 * The processed profile format of profiler.firefox.com. The site upgrades older versions as it
 * loads them. In this version every thread has tables and strings of its own.
 */
#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "report/model/names.h"
#include "report/output/heading.h"
#include "report/output/json.h"
#include "report/output/views.h"

#include <inttypes.h>

enum {
	PROCESSED_VERSION = 48,
	GECKO_VERSION = 29,
	RESOURCE_TYPE_LIBRARY = 1,
	MAX_COLUMNS = 10,
};

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_MODULE,
	CATEGORY_JIT,
	CATEGORY_COUNT
};

static const char *const categories[CATEGORY_COUNT][2] = { { "Other", "grey" },
							   { "User", "yellow" },
							   { "Kernel", "orange" },
							   { "Module", "purple" },
							   { "JIT", "green" } };

enum table_id {
	STACKS,
	FRAMES,
	FUNCS,
	RESOURCES,
	SYMBOLS,
	MARKERS,
	TABLE_COUNT
};

/* Cells that are not numbers. */
#define CELL_NULL INT64_MIN
#define CELL_FALSE (INT64_MIN + 1)

static const struct {
	const char *name;
	const char *columns[MAX_COLUMNS + 1];
} schemas[TABLE_COUNT] = {
	[STACKS] = { "stackTable", { "prefix", "frame", "category", "subcategory" } },
	[FRAMES] = { "frameTable",
		     { "address", "inlineDepth", "category", "subcategory", "func", "nativeSymbol",
		       "innerWindowID", "implementation", "line", "column" } },
	[FUNCS] = { "funcTable",
		    { "name", "isJS", "relevantForJS", "resource", "fileName", "lineNumber",
		      "columnNumber" } },
	[RESOURCES] = { "resourceTable", { "lib", "name", "host", "type" } },
	[SYMBOLS] = { "nativeSymbols", { "libIndex", "address", "name", "functionSize" } },
	[MARKERS] = { "markers", { "data", "name", "startTime", "endTime", "phase", "category" } },
};

struct keyed_table {
	VEC(int64_t) cells; /* row after row */
	struct hashmap row_by_key;
};

struct thread_tables {
	const struct profile *profile;
	struct keyed_table tables[TABLE_COUNT];
	struct strpool strings;
	struct hashmap row_by_stack;
};

static size_t column_count(enum table_id table)
{
	size_t count = 0;
	while (schemas[table].columns[count])
		count++;
	return count;
}

static uint32_t find_row(const struct thread_tables *it, enum table_id table, uint64_t key)
{
	return hashmap_get(&it->tables[table].row_by_key, key);
}

static uint32_t intern_row(struct thread_tables *it, enum table_id id, uint64_t key,
			   const int64_t *cells)
{
	struct keyed_table *table = &it->tables[id];
	const uint32_t fresh = (uint32_t)table->row_by_key.len;
	const uint32_t row = hashmap_intern(&table->row_by_key, key, fresh);
	for (size_t i = 0; row == fresh && schemas[id].columns[i]; i++)
		vec_push(&table->cells, cells[i]);
	return row;
}

static int64_t string_cell(struct thread_tables *it, str_id text)
{
	return strpool_add(&it->strings, profile_text(it->profile, text));
}

static enum category category_of(const struct profile *profile, uint32_t frame)
{
	const enum object_kind kind = profile_frame_object(profile, frame)->kind;
	if (kind == OBJECT_KERNEL || kind == OBJECT_UNKNOWN_KERNEL)
		return CATEGORY_KERNEL;
	return object_kind_is_kernel(kind) ? CATEGORY_MODULE
	       : object_kind_is_jit(kind)  ? CATEGORY_JIT
					   : CATEGORY_USER;
}

/* Addresses count from their library's start, and the site keeps them in 32 bits. */
static int64_t address_cell(const struct profile_object *object, uint64_t addr)
{
	addr -= object_kind_is_kernel(object->kind) ? object->runtime_addr : 0;
	return addr <= INT32_MAX ? (int64_t)addr : -1;
}

static uint32_t frame_row(struct thread_tables *it, uint32_t index, uint32_t level)
{
	const uint32_t known = find_row(it, FRAMES, hashmap_pair(index, level));
	if (known != NO_ID)
		return known;
	const struct profile *profile = it->profile;
	const struct profile_frame *frame = &profile->frames.data[index];
	const struct profile_function *function = profile_frame_function(profile, index);
	const struct profile_object *object = profile_frame_object(profile, index);
	const struct profile_line *line = frame_line(profile, index, level);
	const str_id name = frame_name(profile, index, level);
	const uint32_t resource =
		intern_row(it, RESOURCES, function->object,
			   (int64_t[MAX_COLUMNS]){ function->object, string_cell(it, object->name),
						   CELL_NULL, RESOURCE_TYPE_LIBRARY });
	const uint32_t func =
		intern_row(it, FUNCS, hashmap_pair(resource, name),
			   (int64_t[MAX_COLUMNS]){
				   string_cell(it, name), CELL_FALSE, CELL_FALSE, resource,
				   line && line->file ? string_cell(it, line->file) : CELL_NULL,
				   CELL_NULL, CELL_NULL });
	const int64_t start = address_cell(object, function->start),
		      address = address_cell(object, frame->addr - frame->is_return);
	const int64_t symbol =
		start < 0 ? CELL_NULL
			  : intern_row(it, SYMBOLS, frame->function,
				       (int64_t[MAX_COLUMNS]){ function->object, start,
							       string_cell(it, function->name),
							       function->size && function->size <=
											 INT32_MAX
								       ? (int64_t)function->size
								       : CELL_NULL });
	return intern_row(it, FRAMES, hashmap_pair(index, level),
			  (int64_t[MAX_COLUMNS]){ address, level, category_of(profile, index), 0,
						  func, symbol, 0, CELL_NULL,
						  line && line->line ? line->line : CELL_NULL,
						  CELL_NULL });
}

static uint32_t stack_row_below(struct thread_tables *it, uint32_t prefix, uint32_t frame,
				enum category category)
{
	return intern_row(
		it, STACKS, hashmap_pair(prefix, frame),
		(int64_t[MAX_COLUMNS]){ prefix == NO_ID ? CELL_NULL : prefix, frame, category, 0 });
}

static uint32_t truncated_row(struct thread_tables *it)
{
	const uint32_t func = intern_row(
		it, FUNCS, UINT64_MAX,
		(int64_t[MAX_COLUMNS]){ strpool_add(&it->strings, NAME_TRUNCATED), CELL_FALSE,
					CELL_FALSE, -1, CELL_NULL, CELL_NULL, CELL_NULL });
	const uint32_t frame =
		intern_row(it, FRAMES, UINT64_MAX,
			   (int64_t[MAX_COLUMNS]){ -1, 0, CATEGORY_OTHER, 0, func, CELL_NULL, 0,
						   CELL_NULL, CELL_NULL, CELL_NULL });
	return stack_row_below(it, NO_ID, frame, CATEGORY_OTHER);
}

static uint32_t stack_row(struct thread_tables *it, uint32_t stack)
{
	const struct profile_stack *nodes = it->profile->stacks.data;
	uint32_t unknown[STACK_MAX_DEPTH], row = NO_ID;
	size_t count = 0;
	for (; !profile_stack_is_root(stack) &&
	       (row = hashmap_get(&it->row_by_stack, stack)) == NO_ID;
	     stack = nodes[stack].parent)
		unknown[count++] = stack;
	if (row == NO_ID && stack_end_is_truncated(nodes[stack].end))
		row = truncated_row(it);
	while (count--) {
		const uint32_t frame = nodes[unknown[count]].frame;
		for (uint32_t level = 0; level < frame_levels(it->profile, frame); level++)
			row = stack_row_below(it, row, frame_row(it, frame, level),
					      category_of(it->profile, frame));
		hashmap_put(&it->row_by_stack, unknown[count], row);
	}
	return row;
}

/* Writes the table and frees it. */
static void put_table(struct buffer *out, enum table_id id, struct keyed_table *table)
{
	const size_t columns = column_count(id);
	json_open(out, schemas[id].name, '{');
	for (size_t column = 0; column < columns; column++) {
		json_open(out, schemas[id].columns[column], '[');
		for (size_t i = column; i < table->cells.len; i += columns) {
			const int64_t cell = table->cells.data[i];
			if (cell >= 0) {
				json_put_uint(out, NULL, (uint64_t)cell);
			} else {
				json_put_key(out, NULL);
				buffer_put_text(out, cell == CELL_NULL	  ? "null"
						     : cell == CELL_FALSE ? "false"
									  : "-1");
			}
		}
		json_close(out, ']');
	}
	json_put_uint(out, "length", table->row_by_key.len);
	json_close(out, '}');
	vec_deinit(&table->cells);
	hashmap_deinit(&table->row_by_key);
}

static void put_ms(struct buffer *out, const char *key, uint64_t ns)
{
	json_put_key(out, key);
	buffer_printf(out, "%" PRIu64 ".%06" PRIu64, ns / NS_PER_MS, ns % NS_PER_MS);
}

static void put_samples(struct output *output, struct thread_tables *tables, const u32_vec *list,
			uint64_t start_ns)
{
	const struct profile_samples *samples = &tables->profile->samples;
	const bool is_weighed = output->selection->filter.weight != WEIGHT_SAMPLES;
	const bool is_time = selection_weighs_time(output->selection);
	struct buffer *out = &output->text;
	json_open(out, "samples", '{');
	json_open(out, "stack", '[');
	vec_for_each(sample, list)
		json_put_uint(out, NULL, stack_row(tables, samples->stack[*sample]));
	json_close(out, ']');
	json_open(out, "time", '[');
	vec_for_each(sample, list)
		put_ms(out, NULL, samples->time_ns[*sample] - start_ns);
	json_close(out, ']');
	json_put_key(out, "weight");
	buffer_put_text(out, is_weighed ? "[" : "null");
	for (size_t i = 0; is_weighed && i < list->len; i++)
		(is_time ? put_ms : json_put_uint)(
			out, NULL, selection_cost(output->selection, list->data[i]).weight);
	buffer_put_text(out, is_weighed ? "]" : "");
	json_put_text(out, "weightType", is_time ? "tracing-ms" : "samples");
	json_put_uint(out, "length", list->len);
	json_close(out, '}');
}

static void put_identity(struct buffer *out, const struct profile *profile, uint32_t index,
			 const char *process_name)
{
	const struct profile_thread *thread = &profile->threads.data[index];
	const struct profile_input *input = &profile->inputs.data[thread->input];
	/* PIDs and TIDs must be unique, which those of several machines are not. */
	AUTO_FREE char *suffix =
		profile->inputs.len > 1 ? xasprintf(".%u", thread->input + 1) : xstrdup("");
	AUTO_FREE char *pid = xasprintf("%u%s", thread->pid, suffix),
		       *tid = xasprintf("%u%s", thread->tid, suffix);
	AUTO_FREE char *title =
		profile->inputs.len > 1
			? xasprintf("%s on %s", process_name, profile_text(profile, input->host))
			: xstrdup(process_name);
	json_put_text(out, "name", names_comm(profile, index));
	json_put_text(out, "processName", title);
	json_put_text(out, "pid", pid);
	json_put_text(out, "tid", tid);
	json_put_bool(out, "isMainThread", thread->pid == thread->tid);
	buffer_put_text(out, ",\"processType\":\"default\",\"processStartupTime\":0,"
			     "\"processShutdownTime\":null,"
			     "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[]");
}

static void put_thread(struct output *output, const u32_vec *samples,
		       const struct hashmap *main_threads)
{
	const struct profile *profile = output->selection->profile;
	const uint32_t index = profile->samples.thread[samples->data[samples->len - 1]];
	const struct profile_thread *thread = &profile->threads.data[index];
	const uint32_t main_thread = hashmap_get(main_threads, thread->process);
	struct buffer *out = &output->text;
	json_open_line(out);
	put_identity(out, profile, index,
		     names_comm(profile, main_thread == NO_ID ? index : main_thread));
	struct thread_tables tables = { .profile = profile };
	put_samples(output, &tables, samples, profile->inputs.data[thread->input].start_ns);
	for (enum table_id id = 0; id < TABLE_COUNT; id++)
		put_table(out, id, &tables.tables[id]);
	json_open(out, "stringArray", '[');
	for (str_id id = 0; id < strpool_count(&tables.strings); id++)
		json_put_text(out, NULL, strpool_get(&tables.strings, id));
	buffer_put_text(out, "]}");
	strpool_deinit(&tables.strings);
	hashmap_deinit(&tables.row_by_stack);
}

static void put_threads(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	CLEANUP(hashmap_deinit) struct hashmap main_threads = { 0 };
	for (uint32_t i = 0; i < profile->threads.len; i++)
		if (profile->threads.data[i].pid == profile->threads.data[i].tid)
			hashmap_put(&main_threads, profile->threads.data[i].process, i);
	const struct sort_keys keys = sort_keys_of("host,tid");
	size_t count;
	AUTO_FREE uint32_t *classes =
		sort_keys_classify(&keys, SCOPE_THREAD, profile, profile->threads.len, &count);
	AUTO_FREE u32_vec *lists = xcalloc(count, sizeof(*lists));
	selection_for_each(sample, output->selection)
		vec_push(&lists[classes[profile->samples.thread[sample]]], (uint32_t)sample);
	json_open(&output->text, "threads", '[');
	for (size_t i = 0; i < count; i++) {
		if (lists[i].len && !output->errnum) {
			put_thread(output, &lists[i], &main_threads);
			output_drain(output);
		}
		vec_deinit(&lists[i]);
	}
	json_close(&output->text, ']');
}

/* The build ID's first 16 bytes as a little-endian GUID, and an age of 0. */
static void put_breakpad_id(struct buffer *out, const struct build_id *id)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	json_put_key(out, "breakpadId");
	buffer_put_u8(out, '"');
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		buffer_printf(out, "%02X", order[i] < id->size ? id->bytes[order[i]] : 0);
	buffer_put_text(out, "0\"");
}

static void put_libs(struct buffer *out, const struct profile *profile)
{
	json_open(out, "libs", '[');
	vec_for_each(object, &profile->objects) {
		const char *name = profile_text(profile, object->name),
			   *path = profile_text(profile, object->path ?: object->name);
		json_open_line(out);
		json_put_text(out, "arch", arch_name(object->arch));
		json_put_text(out, "name", name);
		json_put_text(out, "path", path);
		json_put_text(out, "debugName", name);
		json_put_text(out, "debugPath", path);
		put_breakpad_id(out, &object->id);
		json_put_text(out, "codeId",
			      object->id.size && !object->id.is_content_hash
				      ? build_id_format(&object->id).text
				      : NULL);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static uint64_t interval_ns(const struct selection *selection)
{
	const struct profile_event event = output_event(selection);
	if (event.frequency_hz)
		return MAX(NS_PER_S / event.frequency_hz, NS_PER_US);
	return event.unit == UNIT_CPU_NS && event.period ? event.period : NS_PER_MS;
}

static void put_meta(struct buffer *out, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	AUTO_SUMMARY struct summary summary = { 0 };
	summary_add_inputs(&summary, profile);
	AUTO_BUFFER struct buffer title = { 0 }, faults = { 0 };
	buffer_printf(&title, "%s on ", output_event_name(selection));
	heading_put_machine(&title, profile);
	summary_put_faults(&faults, &summary);
	if (faults.len)
		buffer_printf(&title, " (%s)", buffer_text(&faults));
	json_open(out, "meta", '{');
	json_put_text(out, "product", buffer_text(&title));
	json_put_uint(out, "version", GECKO_VERSION);
	json_put_uint(out, "preprocessedProfileVersion", PROCESSED_VERSION);
	put_ms(out, "interval", interval_ns(selection));
	put_ms(out, "startTime", profile->inputs.data[0].start_unix_ns);
	if (profile_fact(profile, 0, FACT_CPU_MODEL))
		json_put_text(out, "CPUName", profile_fact(profile, 0, FACT_CPU_MODEL));
	buffer_put_text(out, ",\"importedFrom\":\"krep\",\"processType\":0,\"stackwalk\":1,"
			     "\"symbolicated\":true,"
			     "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
			     "\"doesNotUseFrameImplementation\":true,"
			     "\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[]");
	json_open(out, "categories", '[');
	for (enum category category = 0; category < CATEGORY_COUNT; category++) {
		json_open_line(out);
		json_put_text(out, "name", categories[category][0]);
		json_put_text(out, "color", categories[category][1]);
		buffer_put_text(out, ",\"subcategories\":[\"Other\"]}");
	}
	buffer_put_text(out, "]}");
}

void firefox_write(struct output *output)
{
	buffer_put_u8(&output->text, '{');
	put_meta(&output->text, output->selection);
	put_libs(&output->text, output->selection->profile);
	buffer_put_text(&output->text, ",\"pages\":[]");
	put_threads(output);
	buffer_put_text(&output->text, "}\n");
}
