#include "record/broker/sampler_bpf.h"

#include "libcommon/base/file.h"
#include "record/bpf/loader.h"
#include "record/host/perf_api.h"

enum {
	/* They stay open for the sake of their own copies. Past this, all later children get it. */
	MAX_TWINS = 1024,
	/* The innermost frame, and what can come before it. */
	ENTRIES_FOR_A_LEAF = 2,
	/* The program runs in the target's time, so at higher rates it reads fewer. */
	ENTRIES_EACH_SECOND = 1000 * PYTHON_MAX_ENTRIES,
	LEAST_ENTRIES = 128,
};

static uint32_t most_entries(const struct sampling_settings *sampling)
{
	const uint64_t affordable = ENTRIES_EACH_SECOND / MAX(sampling->frequency_hz, 1U);
	return sampling->call_graph == CALL_GRAPH_NONE
		       ? ENTRIES_FOR_A_LEAF
		       : (uint32_t)MIN(MAX(affordable, (uint64_t)LEAST_ENTRIES),
				       PYTHON_MAX_ENTRIES - UINT64_C(1));
}

struct error *sampler_bpf_load(struct sampler *sampler, const struct settings *settings)
{
	if (sampler->bpf)
		return NULL;
	const uint32_t entries = most_entries(&settings->sampling);
	const struct bpf_wishes wishes = {
		.settings = { sampler->table.sizing.deep_stack_size,
			      settings->capture.runtimes & RUNTIME_PYTHON ? entries : 0 },
		.cpus = sampler_cpu_limit(sampler),
		.has_waits = settings->sampling.off_cpu,
	};
	struct loaded_bpf *bpf = NULL;
	struct error *error = loader_load(&wishes, &bpf);
	sampler->bpf = bpf;
	return error;
}

void sampler_bpf_prepare_deep_stacks(struct sampler *sampler, const struct settings *settings,
				     struct notes *notes)
{
	struct sizing *sizing = &sampler->table.sizing;
	if (!sizing->deep_stack_size)
		return;
	struct error *error = sampler_bpf_load(sampler, settings);
	sampler->wants_bpf_everywhere = !error;
	if (error) {
		sizing->deep_stack_size = 0;
		notes_add(notes, NOTE_BUDGET, NO_ID, "", "only %u bytes of a stack are copied: %s",
			  sizing->stack_size, error->message);
		error_destroy(error);
		return;
	}
	vec_for_each(spec, sampler->specs)
		if (event_spec_is_traced(spec))
			notes_add(notes, NOTE_BUDGET, NO_ID, "",
				  "for tracepoints and probes, only %u bytes of a stack are copied",
				  sizing->stack_size);
}

static void close_outputs(struct sampler_cpu *cpu)
{
	vec_for_each(fd, &cpu->output_fds)
		file_close(&(int){ (int)*fd });
	vec_deinit(&cpu->output_fds);
}

static void open_outputs(struct sampler *sampler, size_t index)
{
	struct sampler_cpu *cpu = &sampler->cpus.data[index];
	close_outputs(cpu);
	cpu->outputs_generation = cpu->generation;
	for (enum extra_ring kind = 0; kind < sampler->sample_rings.len / sampler->cpus.len;
	     kind++) {
		const struct ring *ring =
			&sampler->sample_rings.data[kind * sampler->cpus.len + index];
		const int fd = ring->size ? perf_api_open(&sampler->table.extras.attr, -1,
							  (int)cpu->number, 0)
					  : -1;
		if (fd < 0)
			continue;
		vec_push(&cpu->output_fds, (uint32_t)fd);
		struct stream_id id = { .stream = STREAM_ID_OF_EXTRAS };
		if (!perf_api_redirect(fd, ring->fd, &id.id) &&
		    !loader_set_output(sampler->bpf, cpu->number, kind, fd))
			vec_push(&sampler->new_ids, id);
	}
}

static void attach(const struct sampler *sampler, struct open_event *event)
{
	const struct stream *stream = &sampler->table.streams.data[event->stream];
	if (!event->has_bpf && stream_takes_bpf(stream))
		event->has_bpf = !loader_attach(
			sampler->bpf, stream->ration ? EXTRA_RING_WAITS : EXTRA_RING_SAMPLES,
			event->fd, &event->link_fd);
}

static void update_event(const struct sampler *sampler, const struct sampler_cpu *cpu,
			 struct open_event *event)
{
	const struct stream *stream = &sampler->table.streams.data[event->stream];
	/* What new threads do not inherit is opened on each, and cannot have twins. */
	const bool is_wanted =
		event->tid ? event->is_twin || !stream->attr.inherit : cpu->wants_bpf;
	if (is_wanted || sampler->wants_bpf_everywhere || stream->role == STREAM_SLEEPS) {
		attach(sampler, event);
	} else if (!event->tid && event->has_bpf && event->link_fd >= 0) {
		file_close(&event->link_fd);
		event->has_bpf = false;
	}
}

void sampler_bpf_update(struct sampler *sampler)
{
	for (size_t i = 0; sampler->bpf && i < sampler->cpus.len; i++) {
		struct sampler_cpu *cpu = &sampler->cpus.data[i];
		if (cpu->outputs_generation != cpu->generation)
			open_outputs(sampler, i);
		vec_for_each(event, &cpu->events)
			update_event(sampler, cpu, event);
	}
}

static bool lists(const u32_vec *sorted, uint32_t number)
{
	return sorted->len &&
	       bsearch(&number, sorted->data, sorted->len, sizeof(number), vec_compare_u32);
}

static bool samples_through_bpf(const struct sampler *sampler, const struct sampler_cpu *cpu)
{
	vec_for_each(event, &cpu->events)
		if (event->has_bpf &&
		    sampler->table.streams.data[event->stream].role == STREAM_SAMPLES)
			return true;
	return false;
}

uint32_t sampler_bpf_place(struct sampler *sampler, enum bpf_place place, const u32_vec *numbers)
{
	vec_for_each(tid, numbers)
		if (place == BPF_ON_TWINS && sampler->twin_count < MAX_TWINS + sampler->cpus.len)
			sampler_open_twins(sampler, *tid);
	sampler->wants_bpf_everywhere |= sampler->twin_count >= MAX_TWINS;
	vec_for_each(cpu, &sampler->cpus) {
		if (place == BPF_ON_CPUS)
			cpu->wants_bpf = lists(numbers, cpu->number);
		vec_for_each(event, &cpu->events)
			if (place == BPF_ON_THREADS && event->tid && lists(numbers, event->tid))
				attach(sampler, event);
	}
	sampler_bpf_update(sampler);
	uint32_t count = 0;
	vec_for_each(cpu, &sampler->cpus)
		count += samples_through_bpf(sampler, cpu);
	return count;
}

void sampler_bpf_deinit(struct sampler *sampler)
{
	vec_for_each(cpu, &sampler->cpus)
		close_outputs(cpu);
	loader_unload(sampler->bpf);
	sampler->bpf = NULL;
}
