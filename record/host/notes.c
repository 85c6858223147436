#include "record/host/notes.h"

enum {
	MAX_PER_TOPIC = 64
};

void notes_add(struct notes *notes, const char *topic, uint32_t object, const char *remedy,
	       const char *cause_format, ...)
{
	va_list args;
	va_start(args, cause_format);
	AUTO_FREE char *cause = xvasprintf(cause_format, args);
	va_end(args);
	size_t count = 0;
	vec_for_each(note, &notes->notes) {
		if (strcmp(note->cause, cause) == 0)
			return;
		count += strcmp(note->topic, topic) == 0;
	}
	if (count < MAX_PER_TOPIC)
		vec_push(&notes->notes,
			 (struct note){ topic, object, TAKE(cause), xstrdup(remedy), false });
	else if (count == MAX_PER_TOPIC)
		vec_push(&notes->notes,
			 (struct note){ topic, NO_ID,
					xasprintf("further notes on \"%s\" are left out", topic),
					xstrdup(""), false });
}

void notes_mark_usual(struct notes *notes)
{
	notes->notes.data[notes->notes.len - 1].is_usual = true;
}

void notes_deinit(struct notes *notes)
{
	vec_for_each(note, &notes->notes) {
		free(note->cause);
		free(note->remedy);
	}
	vec_deinit(&notes->notes);
}
