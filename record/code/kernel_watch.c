#include "record/code/kernel_watch.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "record/code/kernel_units.h"
#include "record/host/machine.h"
#include "record/host/system_file.h"
#include "record/host/thread.h"
#include "record/sandbox/client.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>

enum {
	POLL_INTERVAL_MS = 200,
	MAX_RECORD_SIZE = 8192
};

typedef VEC(struct module_entry) module_vec;

struct kernel_watch {
	struct kernel_watch_options options;
	struct queue_lane *lane;
	struct thread thread;
	struct side_channel_end channel;
	int stop_fd;
	bool polls;

	pthread_mutex_t busy;		     /* guards the rings and all below */
	VEC(struct kernel_change *) changes; /* not yet in the queue */
	module_vec modules;		     /* as last announced */
	uint64_t complete_ns;
	uint64_t lost_since_ns; /* 0 unless records have been lost */
};

static const struct perf_layout layout = { .sample_type = PROBE_ORIGIN_FIELDS | PERF_SAMPLE_RAW,
					   .sample_id_all = true };

void kernel_change_destroy(struct kernel_change *change)
{
	kernel_code_destroy(change->code);
	free(change);
}

static struct kernel_change *add_change(struct kernel_watch *watch, enum change_kind kind,
					uint64_t time_ns)
{
	struct kernel_change *change = xmalloc(sizeof(*change));
	*change = (struct kernel_change){ .kind = kind, .time_ns = time_ns };
	vec_push(&watch->changes, change);
	return change;
}

static void add_module_change(struct kernel_watch *watch, bool loaded, const char *name,
			      uint64_t time_ns)
{
	struct kernel_change *change =
		add_change(watch, loaded ? CHANGE_MODULE_LOADED : CHANGE_MODULE_FREED, time_ns);
	snprintf(change->module, sizeof(change->module), "%s", name);
}

static void capture(const struct kernel_watch *watch, struct kernel_change *change,
		    struct kernel_unit *unit)
{
	change->code = kernel_code_create(unit);
	if (watch->options.has_kcore)
		kernel_code_capture_all(change->code);
	change->captured_ns = machine_now_ns();
}

static void add_symbol(struct kernel_watch *watch, struct kernel_unit *unit, uint64_t time_ns)
{
	struct kernel_change *change = add_change(watch, CHANGE_SYMBOL_ADDED, time_ns);
	change->runtime_addr = unit->text.mappings.len ? unit->text.mappings.data[0].start : 0;
	capture(watch, change, unit);
}

static void read_tracepoint(struct kernel_watch *watch, const void *record, size_t size)
{
	struct perf_sample sample;
	if (!perf_decode_sample(&layout, record, size, &sample))
		return;
	const struct module_tracepoints *known = &watch->options.modules;
	struct cursor fields = cursor_make(sample.raw, sample.raw_size), name = fields;
	const bool loaded = cursor_u16(&fields) == known->load_id;
	cursor_bytes(&fields, (loaded ? known->load_name_offset : known->free_name_offset) - 2U);
	cursor_bytes(&name, cursor_u16(&fields)); /* the field holds the string's offset */
	add_module_change(watch, loaded, cursor_string(&name), sample.origin.time_ns);
}

static void note_loss(struct kernel_watch *watch)
{
	watch->lost_since_ns = watch->lost_since_ns ?: watch->complete_ns + 1;
}

static void read_record(struct kernel_watch *watch, const struct ring *ring, const void *record,
			size_t size)
{
	struct perf_sideband decoded;
	if (!perf_decode_sideband(&layout, record, size, &decoded))
		return;
	const uint64_t time_ns = decoded.origin.time_ns;
	const struct perf_ksymbol *symbol = &decoded.ksymbol;
	if (decoded.type == PERF_RECORD_KSYMBOL && symbol->removed) {
		add_change(watch, CHANGE_SYMBOL_REMOVED, time_ns)->runtime_addr =
			symbol->runtime_addr;
	} else if (decoded.type == PERF_RECORD_KSYMBOL) {
		add_symbol(watch,
			   kernel_unit_create(symbol->kind, symbol->name, symbol->runtime_addr,
					      symbol->size),
			   time_ns);
	} else if (decoded.type == PERF_RECORD_TEXT_POKE) {
		queue_lane_lock(watch->lane);
		if (queue_lane_pressure(watch->lane) == PRESSURE_FULL)
			note_loss(watch);
		else
			memcpy(queue_entry_bytes(queue_lane_append(
				       watch->lane, time_ns, ENTRY_SIDEBAND, ring->cpu, size)),
			       record, size);
		queue_lane_unlock(watch->lane, 0);
	}
}

static void read_rings(struct kernel_watch *watch)
{
	uint64_t record[MAX_RECORD_SIZE / 8];
	for (size_t i = 0; i < watch->options.ring_count; i++) {
		struct ring *ring = &watch->options.rings[i];
		const uint64_t start = ring->tail;
		if (!ring_begin(ring))
			continue;
		for (struct perf_event_header header; ring_peek(ring, &header);
		     ring_skip(ring, header.size)) {
			if (header.size > sizeof(record))
				continue;
			ring_copy(ring, 0, record, header.size);
			if (header.type == PERF_RECORD_SAMPLE)
				read_tracepoint(watch, record, header.size);
			else
				read_record(watch, ring, record, header.size);
		}
		if (ring_end_and_check(ring, start, 1024))
			note_loss(watch);
	}
}

static module_vec read_modules(void)
{
	module_vec modules = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	if (!system_file_read(SYSTEM_MODULES, 0, "", &text))
		return modules;
	struct cursor in = cursor_make(text.data, text.len);
	for (struct module_entry module; proc_text_next_module(&in, &module);)
		vec_push(&modules, module);
	return modules;
}

static bool has_module(const module_vec *modules, const struct module_entry *wanted)
{
	vec_for_each(module, modules)
		if (module->runtime_addr == wanted->runtime_addr &&
		    strcmp(module->name, wanted->name) == 0)
			return true;
	return false;
}

/* Between two looks, the addresses of a module that came or went belong to nobody. */
static void compare_modules(struct kernel_watch *watch, uint64_t last_look_ns)
{
	module_vec now = read_modules();
	vec_for_each(module, &watch->modules)
		if (!has_module(&now, module))
			add_module_change(watch, false, module->name, last_look_ns);
	vec_for_each(module, &now)
		if (!has_module(&watch->modules, module))
			add_module_change(watch, true, module->name, machine_now_ns());
	vec_deinit(&watch->modules);
	watch->modules = now;
}

/* Gives each load its module, and after a loss announces all the small units again. */
static void capture_from_kallsyms(struct kernel_watch *watch, bool after_loss)
{
	bool is_needed = after_loss;
	vec_for_each(change, &watch->changes)
		is_needed |= (*change)->kind == CHANGE_MODULE_LOADED;
	if (!is_needed)
		return;
	if (!watch->polls) {
		vec_deinit(&watch->modules);
		watch->modules = read_modules();
	}
	kernel_unit_vec units = { 0 };
	kernel_units_read(true, &units);
	vec_for_each(unit, &units) {
		if ((*unit)->kind != OBJECT_MODULE && after_loss)
			add_symbol(watch, TAKE(*unit), machine_now_ns());
		struct kernel_change *last = NULL;
		vec_for_each(slot, &watch->changes)
			if (*unit && (*slot)->kind == CHANGE_MODULE_LOADED &&
			    strcmp((*slot)->module, (*unit)->name) == 0 &&
			    (!last || (*slot)->time_ns > last->time_ns))
				last = *slot;
		if (last)
			capture(watch, last, TAKE(*unit));
	}
	kernel_units_deinit(&units);
}

/* Whether the code was gone before its capture ended, which may then show a successor. */
static bool went_too_soon(const struct kernel_watch *watch, const struct kernel_change *added)
{
	vec_for_each(slot, &watch->changes) {
		const struct kernel_change *other = *slot;
		const bool undoes_it = added->kind == CHANGE_MODULE_LOADED
					       ? other->kind == CHANGE_MODULE_FREED &&
							 strcmp(other->module, added->module) == 0
					       : other->kind == CHANGE_SYMBOL_REMOVED &&
							 other->runtime_addr == added->runtime_addr;
		if (undoes_it && other->time_ns > added->time_ns &&
		    other->time_ns <= added->captured_ns)
			return true;
	}
	return false;
}

static void publish(struct kernel_watch *watch, size_t count, uint64_t complete_ns)
{
	for (size_t i = 0; i < count; i++) {
		struct kernel_change *change = watch->changes.data[i];
		if (!change->code || !went_too_soon(watch, change))
			continue;
		/* A symbol's name and range came with its record, and stay true. */
		if (change->kind == CHANGE_MODULE_LOADED)
			kernel_code_destroy(TAKE(change->code));
		else
			kernel_code_drop_pages(change->code);
	}

	queue_lane_lock(watch->lane);
	for (size_t i = 0; i < count; i++)
		queue_lane_append(watch->lane, watch->changes.data[i]->time_ns, ENTRY_KERNEL_CHANGE,
				  0, 0)
			->change = watch->changes.data[i];
	vec_splice(&watch->changes, 0, count, 0);
	watch->complete_ns = complete_ns;
	queue_lane_unlock(watch->lane, complete_ns);
}

static void work(struct kernel_watch *watch)
{
	pthread_mutex_lock(&watch->busy);
	do {
		const uint64_t start_ns = machine_now_ns();
		read_rings(watch);
		const uint64_t lost_since_ns = watch->lost_since_ns;
		watch->lost_since_ns = 0;
		if (lost_since_ns)
			add_change(watch, CHANGE_RECORDS_LOST, lost_since_ns);
		if (watch->polls || lost_since_ns)
			compare_modules(watch, watch->complete_ns + 1);
		capture_from_kallsyms(watch, lost_since_ns != 0);
		/* What happened during the capture shows whether it can be trusted. */
		const size_t ready = watch->changes.len;
		read_rings(watch);
		publish(watch, ready, start_ns - RING_MARGIN_NS);
	} while (watch->changes.len || watch->lost_since_ns);
	pthread_mutex_unlock(&watch->busy);
}

static void run(void *context)
{
	struct kernel_watch *watch = context;
	client_use_channel(watch->channel.socket);
	AUTO_VEC VEC(struct pollfd) fds = { 0 };
	vec_push(&fds, (struct pollfd){ watch->stop_fd, POLLIN, 0 });
	for (size_t i = 0; i < watch->options.ring_count; i++)
		vec_push(&fds, (struct pollfd){ watch->options.rings[i].fd, POLLIN, 0 });
	while (poll(fds.data, fds.len, watch->polls ? POLL_INTERVAL_MS : -1) < 0 ||
	       !fds.data[0].revents)
		work(watch);
}

struct error *kernel_watch_create(const struct kernel_watch_options *options,
				  struct kernel_watch **ret)
{
	struct kernel_watch *watch = *ret = xcalloc(1, sizeof(*watch));
	watch->options = *options;
	watch->lane = queue_add_lane(options->queue);
	AUTO_BUFFER struct buffer text = { 0 };
	watch->polls =
		options->modules.load_id == NO_ID && system_file_read(SYSTEM_MODULES, 0, "", &text);
	watch->complete_ns = machine_now_ns();
	watch->modules = read_modules();
	pthread_mutex_init(&watch->busy, NULL);
	watch->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (watch->stop_fd < 0)
		return error_errno(errno,
				   "cannot start; raise the limit on open files (ulimit -n)");
	return client_open_channel(&watch->channel)
		       ?: thread_start(&watch->thread, THREAD_KERNEL, run, watch);
}

void kernel_watch_sync(struct kernel_watch *watch)
{
	if (watch->polls || pthread_mutex_trylock(&watch->busy))
		return;
	const uint64_t now_ns = machine_now_ns();
	bool is_idle = true;
	for (size_t i = 0; i < watch->options.ring_count; i++)
		is_idle = is_idle && ring_is_empty(&watch->options.rings[i]);
	if (is_idle)
		publish(watch, 0, now_ns - RING_MARGIN_NS);
	pthread_mutex_unlock(&watch->busy);
}

void kernel_watch_finish(struct kernel_watch *watch)
{
	eventfd_write(watch->stop_fd, 1);
	thread_join(&watch->thread);
	work(watch);
	publish(watch, 0, UINT64_MAX);
}
