#include "tests/unit/report/replay/fielded.h"

#include "tests/unit/unit.h"

#include <stdio.h>

struct made_up fielded_start(void)
{
	struct made_up recording = made_up_start();
	writer_put_object(recording.writer,
			  &(struct object_info){ OBJECT_BINARY, ARCH_X86_64, "/no/such/app" });
	writer_put_process(recording.writer, &(struct record_process){ 10 });
	for (uint32_t i = 0; i < 3; i++) {
		const char name[] = { 'a' + i, 0 };
		writer_put_symbol(recording.writer, 0,
				  &(struct symbol){ 0x10 * (i + 1), 0x10, name });
		writer_put_thread(recording.writer,
				  &(struct record_thread){ .tid = 10 + i, .comm = name });
	}
	return recording;
}

struct record_event fielded_event(const char *name, const char *names)
{
	static struct field fields[4];
	static char words[100];
	size_t count = 0;
	snprintf(words, sizeof(words), "%s", names);
	for (char *rest = *words ? words : NULL; rest;)
		fields[count++] =
			(struct field){ strsep(&rest, " "), FIELD_SIGNED, HOLDS_ARGUMENT };
	return (struct record_event){ name, .period = 1, fields, count };
}

void fielded_put(struct made_up *recording, struct fielded_sample sample)
{
	struct field_values values = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(sample.values); i++)
		if (sample.values[i] != FIELDED_ABSENT)
			field_values_set(&values, i, sample.values[i]);
	const struct raw_frame frames[] = { { sample.leaf ?: 0x10 }, { 0x34, 0, true } };
	writer_put_sample(
		recording->writer,
		&(struct record_sample){
			sample.time_ns, sample.period ?: 1, sample.event, sample.thread, 0,
			writer_intern_stack(recording->writer, END_COMPLETE, frames, 2), &values });
}

struct replay *fielded_load(struct made_up *recording)
{
	static struct replay *replay;
	static struct buffer bytes;
	replay_destroy(replay);
	buffer_deinit(&bytes);
	made_up_finish(recording);
	bytes = recording->bytes;
	replay = replay_of(bytes.data, bytes.len);
	ck_assert(replay && !replay_profile(replay)->inputs.data[0].damaged_chunks);
	return replay;
}

const char *fielded_column(const struct profile *profile, const char *name)
{
	static struct buffer text;
	text.len = 0;
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		struct field_cell cell;
		buffer_put_text(&text, sample ? " " : "");
		if (field_find(profile, name, sample, &cell))
			field_cell_put(&text, profile, cell);
		else
			buffer_put_text(&text, "-");
	}
	return buffer_text(&text);
}
