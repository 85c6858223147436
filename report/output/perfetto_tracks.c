#include "report/output/perfetto_tracks.h"

#include "report/model/names.h"
#include "report/output/protobuf.h"

enum {
	ID_STEP = 10000000, /* above any that Linux gives out */
	MAX_ID_STEPS = 200, /* an ID has 31 bits; those beyond are spare */
};

static uint64_t task_of(const struct profile_thread *thread)
{
	return hashmap_pair(thread->process, thread->tid);
}

void perfetto_tracks_init(struct perfetto_tracks *tracks, const struct lives *lives,
			  struct perfetto_sequence *sequence)
{
	const struct profile *profile = lives->profile;
	*tracks = (struct perfetto_tracks){ lives, sequence,
					    .processes = xcalloc(profile->processes.len + 1,
								 sizeof(*tracks->processes)) };
	for (uint32_t i = 0; i < profile->threads.len; i++)
		hashmap_put(&tracks->last_name_by_task, task_of(&profile->threads.data[i]), i);
	vec_for_each(life, &lives->all)
		hashmap_put(&tracks->last_name_by_task,
			    task_of(&profile->threads.data[life->thread]), life->thread);
	/* Perfetto keeps 0 for an idle thread of its own. */
	hashmap_put(&tracks->uses_by_id, 0, 1);
}

void perfetto_tracks_deinit(struct perfetto_tracks *tracks)
{
	vec_deinit(&tracks->threads);
	free(tracks->processes);
	hashmap_deinit(&tracks->index_by_life);
	hashmap_deinit(&tracks->index_by_task);
	hashmap_deinit(&tracks->last_name_by_task);
	hashmap_deinit(&tracks->uses_by_id);
}

static uint32_t take_id(struct perfetto_tracks *tracks, uint32_t id)
{
	const uint32_t uses = hashmap_intern(&tracks->uses_by_id, id, 0);
	if (id >= ID_STEP || uses == MAX_ID_STEPS)
		return MAX_ID_STEPS * ID_STEP + tracks->spare_ids++;
	hashmap_put(&tracks->uses_by_id, id, uses + 1);
	return uses * ID_STEP + id;
}

static uint32_t put_track(struct perfetto_tracks *tracks, struct buffer *track)
{
	protobuf_put_number(track, TRACK_UUID, ++tracks->last_uuid);
	perfetto_sequence_put_untimed(tracks->sequence, PACKET_TRACK_DESCRIPTOR, track);
	return tracks->last_uuid;
}

uint32_t perfetto_tracks_add(struct perfetto_tracks *tracks, const char *name, uint32_t parent_uuid)
{
	AUTO_BUFFER struct buffer track = { 0 };
	protobuf_put_text(&track, TRACK_NAME, name);
	if (parent_uuid)
		protobuf_put_number(&track, TRACK_PARENT_UUID, parent_uuid);
	return put_track(tracks, &track);
}

/* The process of that thread. Perfetto shows its labels below its name. */
static void describe_process(struct perfetto_tracks *tracks, uint32_t index, uint32_t pid)
{
	const struct profile *profile = tracks->lives->profile;
	const struct profile_thread *thread = &profile->threads.data[index];
	const str_id command_line = profile->processes.data[thread->process].command_line;
	const uint32_t leader =
		hashmap_get(&tracks->last_name_by_task, hashmap_pair(thread->process, thread->pid));
	AUTO_BUFFER struct buffer track = { 0 }, process = { 0 };
	protobuf_put_number(&process, PROCESS_PID, pid);
	protobuf_put_text(&process, PROCESS_NAME,
			  names_comm(profile, leader != NO_ID ? leader : index));
	if (profile->inputs.len > 1)
		protobuf_put_text(&process, PROCESS_LABELS,
				  profile_text(profile, profile->inputs.data[thread->input].host));
	if (command_line) {
		protobuf_put_text(&process, PROCESS_CMDLINE, profile_text(profile, command_line));
		protobuf_put_text(&process, PROCESS_LABELS, profile_text(profile, command_line));
	}
	protobuf_put_nested(&track, TRACK_PROCESS, &process);
	put_track(tracks, &track);
}

static struct perfetto_thread describe_thread(struct perfetto_tracks *tracks, uint32_t index)
{
	const struct profile *profile = tracks->lives->profile;
	const struct profile_thread *thread = &profile->threads.data[index];
	struct perfetto_process *process = &tracks->processes[thread->process];
	if (!process->pid) {
		process->pid = take_id(tracks, thread->pid);
		describe_process(tracks, index, process->pid);
	}
	const bool is_main = thread->tid == thread->pid && !process->has_main_thread;
	process->has_main_thread |= is_main;
	const uint32_t tid = is_main ? process->pid : take_id(tracks, thread->tid);
	AUTO_BUFFER struct buffer track = { 0 }, descriptor = { 0 };
	protobuf_put_number(&descriptor, THREAD_PID, process->pid);
	protobuf_put_number(&descriptor, THREAD_TID, tid);
	protobuf_put_text(&descriptor, THREAD_NAME, names_comm(profile, index));
	protobuf_put_nested(&track, TRACK_THREAD, &descriptor);
	return (struct perfetto_thread){ process->pid, tid, .uuid = put_track(tracks, &track) };
}

/* Valid until the next call. */
static struct perfetto_thread *find_thread(struct perfetto_tracks *tracks, struct hashmap *indexes,
					   uint64_t key, uint32_t thread)
{
	const uint32_t index = hashmap_intern(indexes, key, (uint32_t)tracks->threads.len);
	if (index == tracks->threads.len)
		vec_push(&tracks->threads, describe_thread(tracks, thread));
	return &tracks->threads.data[index];
}

static struct perfetto_thread *find_life(struct perfetto_tracks *tracks, uint32_t life)
{
	return find_thread(tracks, &tracks->index_by_life, life,
			   tracks->lives->all.data[life].thread);
}

struct perfetto_thread perfetto_tracks_of_life(struct perfetto_tracks *tracks, uint32_t life)
{
	return *find_life(tracks, life);
}

struct perfetto_thread perfetto_tracks_of_sample(struct perfetto_tracks *tracks, size_t sample)
{
	const struct profile *profile = tracks->lives->profile;
	const uint64_t task = task_of(&profile->threads.data[profile->samples.thread[sample]]);
	const uint32_t life = lives_of_sample(tracks->lives, sample);
	if (life != NO_ID &&
	    task == task_of(&profile->threads.data[tracks->lives->all.data[life].thread]))
		return *find_life(tracks, life);
	return *find_thread(tracks, &tracks->index_by_task, task,
			    hashmap_get(&tracks->last_name_by_task, task));
}

uint32_t perfetto_tracks_wakes_of_life(struct perfetto_tracks *tracks, uint32_t life)
{
	struct perfetto_thread *thread = find_life(tracks, life);
	if (!thread->wakes_uuid)
		thread->wakes_uuid = perfetto_tracks_add(tracks, "wakes", thread->uuid);
	return thread->wakes_uuid;
}
