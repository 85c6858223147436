#include "record/broker/sampler_totals.h"

#include "libcommon/base/file.h"
#include "record/events/groups.h"

#include <unistd.h>

/* A leader that reads its group gives the number of events, the times, and each count and loss. */
static struct event_values read_values(const struct sampler *sampler,
				       const struct open_event *event)
{
	const struct stream *stream = &sampler->table.streams.data[event->stream];
	const bool is_group = stream->attr.read_format & PERF_FORMAT_GROUP;
	const size_t members =
		is_group ? groups_end(sampler->specs, stream->event) - stream->event : 1;
	AUTO_FREE uint64_t *words = xcalloc(3 + 2 * members, sizeof(*words));
	if (read(event->fd, words, (3 + 2 * members) * sizeof(*words)) <= 0)
		return (struct event_values){ 0 };
	return (struct event_values){ .count = words[is_group ? 3 : 0],
				      .enabled_ns = words[1],
				      .running_ns = words[2],
				      .lost = stream->attr.read_format & PERF_FORMAT_LOST
						      ? words[is_group ? 4 : 3]
						      : 0 };
}

static void add_values(struct event_values *sum, struct event_values values)
{
	sum->count += values.count;
	sum->enabled_ns += values.enabled_ns;
	sum->running_ns += values.running_ns;
	sum->lost += values.lost;
}

void sampler_close_event(struct open_event *event)
{
	if (event->has_bpf)
		file_close(&event->link_fd);
	file_close(&event->fd);
}

void sampler_retire_event(const struct sampler *sampler, struct sampler_cpu *cpu,
			  struct open_event *event)
{
	vec_resize(&cpu->retired, sampler->table.streams.len);
	add_values(&cpu->retired.data[event->stream], read_values(sampler, event));
	sampler_close_event(event);
}

static void add_lost(const struct stream *stream, uint64_t count, struct losses *lost)
{
	*(stream->role == STREAM_SIDEBAND ? &lost->sideband : &lost->samples) += count;
}

struct losses sampler_count_lost(const struct sampler *sampler)
{
	const struct stream *streams = sampler->table.streams.data;
	struct losses lost = { 0 };
	vec_for_each(cpu, &sampler->cpus) {
		for (size_t i = 0; i < cpu->retired.len; i++)
			add_lost(&streams[i], cpu->retired.data[i].lost, &lost);
		vec_for_each(event, &cpu->events)
			if (streams[event->stream].attr.read_format & PERF_FORMAT_LOST)
				add_lost(&streams[event->stream], read_values(sampler, event).lost,
					 &lost);
	}
	return lost;
}

static bool is_of_event(const struct sampler *sampler, size_t index, uint32_t event)
{
	const struct stream *stream = &sampler->table.streams.data[index];
	return stream->role == STREAM_SAMPLES && stream->event == event;
}

/* False if the event has not been open on this CPU. */
static bool read_on_cpu(const struct sampler *sampler, const struct sampler_cpu *cpu,
			uint32_t event, struct event_values *sum)
{
	for (size_t i = 0; i < cpu->retired.len; i++)
		if (is_of_event(sampler, i, event))
			add_values(sum, cpu->retired.data[i]);
	bool was_open = sum->enabled_ns;
	vec_for_each(open, &cpu->events) {
		if (is_of_event(sampler, open->stream, event) && !open->is_twin) {
			add_values(sum, read_values(sampler, open));
			was_open = true;
		}
	}
	return was_open;
}

/*
 * A thread's event for one CPU counts as enabled on whichever CPU the thread runs. Some kernels
 * count only part of that time, and there the wait comes out too short.
 */
struct event_totals sampler_read_event(const struct sampler *sampler, uint32_t event)
{
	struct event_totals sum = { .missed_threads = sampler->missed_threads };
	uint64_t enabled_ns = 0;
	bool can_tell = true;
	vec_for_each(cpu, &sampler->cpus) {
		struct event_values values = { 0 };
		const bool was_open = read_on_cpu(sampler, cpu, event, &values);
		sum.count += values.count;
		sum.running_ns += values.running_ns;
		if (sampler->table.target->cpu_wide) {
			enabled_ns += values.enabled_ns;
		} else {
			enabled_ns = MAX(enabled_ns, values.enabled_ns);
			can_tell &= was_open || !cpu->generation;
		}
	}
	/* Only hardware has to wait. The rest is from opening a running thread's CPUs in turn. */
	can_tell &= event < sampler->specs->len && groups_needs_counters(sampler->specs, event);
	sum.waiting_ns = can_tell ? enabled_ns - MIN(enabled_ns, sum.running_ns) : 0;
	return sum;
}
