/* The few lines that open a report: the machine, the samples, and how far to trust them. */
#pragma once

#include "report/model/summary.h"
#include "report/output/output.h"

/* These append plain text, which is not escaped. */
void heading_put_machine(struct buffer *out, const struct profile *profile);
/* "Samples: 12 of event 'cycles'", and what they weigh. */
void heading_put_samples(struct buffer *out, const struct selection *selection);
/* Appends nothing if the filter keeps all of its event. */
void heading_put_filter(struct buffer *out, const struct filter *filter);
/* "lost: 0; idle: 1.2%; complete user stacks: 99.9%" */
void heading_put_quality(struct buffer *out, const struct summary *summary);
/* "Note: " and what the inputs have left out on purpose, or nothing. */
void heading_put_omissions(struct buffer *out, const struct profile *profile);

/* Writes all of that, on lines that start with '#' and the label. */
void heading_write(struct output *output, const struct selection *selection, const char *label);
/* Writes it as members of a JSON object. */
void heading_write_json(struct output *output, const struct selection *selection);
/* The members on CPU time alone. Appends nothing if no input has the kernel's account. */
void heading_put_json_gaps(struct buffer *out, const struct summary *summary);

/* A note's cause, after the name of the code that it is about unless it names that itself. */
void heading_put_note(struct buffer *out, const struct profile *profile,
		      const struct profile_note *note);
/* Appends a fact's value as people read it, and returns its label. NULL if it is not for them. */
const char *heading_put_fact(struct buffer *out, const struct profile *profile,
			     const struct profile_fact *fact);
/* By weight, and rounded down to a tenth, so that 100.0 means every stack. */
double heading_complete_percent(const struct summary *summary);
/* For --header: a comment line for each fact of each input. */
void heading_write_facts(struct output *output);
