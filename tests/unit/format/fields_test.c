#include "format/reader.h"
#include "tests/unit/format/made_up.h"
#include "tests/unit/unit.h"

#include <stdio.h>

enum {
	EVENTS = 4,
	STACKS = 5,
};

/* The widest has every bit of a row, and one has no fields at all. */
static const size_t field_counts[EVENTS] = { 7, FIELDS_MAX, 0, 1 };

static enum field_type type_of(uint32_t event, size_t field)
{
	if (event == 0 && field == 5)
		return FIELD_BRANCHES;
	return (event + field) % 3 ? FIELD_UNSIGNED : FIELD_TEXT;
}

/* Values that repeat, that count up, and that are anything at all. */
static uint64_t make_number(uint64_t *seed, size_t index)
{
	const uint64_t choice = unit_random(seed) % 8;
	return choice < 5    ? unit_random(seed) % 2
	       : choice == 5 ? index
	       : choice == 6 ? unit_random(seed) % 400
			     : unit_random(seed);
}

static struct record_sample make_sample(uint64_t run, size_t index, struct field_values *values)
{
	/* Often the very values of an earlier sample. */
	uint64_t seed = run + index * 7919, own = unit_random(&seed);
	seed = own % 2 ? own : run + own % 20;
	struct record_sample sample = { .time_ns = 1000 * index + own % 5000,
					.period = 1,
					.event = unit_random(&seed) % EVENTS,
					.cpu = own % 3,
					.stack = END_COMPLETE,
					.fields = values };
	field_values_clear(values);
	for (size_t i = 0; i < field_counts[sample.event]; i++) {
		char text[32] = "";
		const uint64_t number = make_number(&seed, own % 2 ? index : 0);
		if (number)
			snprintf(text, sizeof(text), "t%lx", number);
		if (unit_random(&seed) % 9 == 0)
			continue;
		if (type_of(sample.event, i) == FIELD_TEXT)
			field_values_set_text(values, i, text, SIZE_MAX);
		else
			field_values_set(values, i,
					 type_of(sample.event, i) == FIELD_BRANCHES ? 0 : number);
		for (size_t n = 0; type_of(sample.event, i) == FIELD_BRANCHES && n < own % 4; n++)
			vec_push(&values->branches,
				 (struct branch){ .stack = own % STACKS, .flags = n });
	}
	return sample;
}

static struct buffer write_recording(uint64_t run, size_t count)
{
	struct made_up recording = made_up_start();
	for (uint32_t event = 0; event < EVENTS; event++) {
		struct field fields[FIELDS_MAX];
		for (size_t i = 0; i < FIELDS_MAX; i++)
			fields[i] = (struct field){ "f", type_of(event, i) };
		writer_put_event(recording.writer,
				 &(struct record_event){ "e", .period = 1 + event / 3, fields,
							 field_counts[event] });
	}
	writer_put_process(recording.writer, &(struct record_process){ 1 });
	writer_put_thread(recording.writer, &(struct record_thread){ .tid = 1 });
	CLEANUP(field_values_deinit) struct field_values values = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct record_sample sample = make_sample(run, i, &values);
		sample.period = i;
		writer_put_sample(recording.writer, &sample);
		if (i % 700 == 699)
			assert_ok(writer_flush(recording.writer));
	}
	made_up_finish(&recording);
	return recording.bytes;
}

struct check {
	uint64_t run;
	size_t seen;
	struct field_values wanted;
};

/* Each sample has its index for a period. */
static bool check_sample(void *context, const struct record_sample *sample)
{
	struct check *check = context;
	const struct field_values *wanted = &check->wanted, *got = sample->fields;
	const struct record_sample written =
		make_sample(check->run, sample->period, &check->wanted);
	bool agrees =
		sample->time_ns == written.time_ns &&
		(got ? got->present == wanted->present && got->branches.len == wanted->branches.len
		     : !field_counts[written.event]);
	for (size_t i = 0; agrees && got && i < FIELDS_MAX; i++)
		agrees = !field_values_has(wanted, i) ||
			 (type_of(written.event, i) == FIELD_TEXT
				  ? !strcmp(field_values_text(got, i), field_values_text(wanted, i))
				  : got->values[i] == wanted->values[i]);
	for (size_t i = 0; agrees && got && i < got->branches.len; i++)
		agrees = got->branches.data[i].stack == wanted->branches.data[i].stack &&
			 got->branches.data[i].flags == wanted->branches.data[i].flags;
	if (!agrees)
		ck_abort_msg("sample %lu differs", sample->period);
	check->seen++;
	return true;
}

static size_t count_true_samples(uint64_t run, const struct buffer *file)
{
	const struct byte_store store = byte_store_from_memory(file->data, file->len);
	AUTO_READER struct reader *reader = NULL;
	struct check check = { run };
	if (!error_discard(reader_open(&store, &reader)))
		error_discard(reader_read(
			reader, &(struct reader_visitor){ .sample = check_sample }, &check, NULL));
	field_values_deinit(&check.wanted);
	return check.seen;
}

TEST(values_and_times_come_back_as_they_were_written)
{
	for (uint64_t run = 0; run < 6; run++) {
		AUTO_BUFFER struct buffer file = write_recording(run, 3000);
		ck_assert_uint_eq(count_true_samples(run, &file), 3000);
	}
}

TEST(damage_costs_samples_but_never_changes_a_value)
{
	AUTO_BUFFER struct buffer file = write_recording(1, 1500);
	uint64_t seed = 5;
	size_t survivors = 0;
	for (size_t round = 0; round < 120; round++) {
		/* The events are at the start. */
		const size_t at = unit_random(&seed) % (round % 2 ? file.len : 300);
		file.data[at] ^= 0x10;
		survivors += count_true_samples(1, &file);
		file.data[at] ^= 0x10;
	}
	ck_assert(survivors > 0 && survivors < 120 * 1500);
}
