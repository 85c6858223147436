#include "record/tasks/command_lines.h"

#include "libcommon/base/text.h"
#include "record/host/proc.h"
#include "record/host/system_file.h"
#include "record/sandbox/requests.h"

#define CUT_MARK " ..."

enum {
	MAX_COMMAND_LINE = 8192
};

static struct command_line *find_line(const struct command_lines *lines, uint32_t pid)
{
	const uint32_t index = hashmap_get(&lines->line_by_pid, pid);
	return index == NO_ID ? NULL : &lines->lines.data[index];
}

static void emit(struct command_lines *lines, const struct command_line *line, uint64_t time_ns)
{
	struct observation observation;
	observer_observe_thread(lines->observer,
				&(struct perf_origin){ .pid = line->pid, .tid = line->pid }, 0,
				END_NO_USER, &observation);
	lines->emit(lines->context, &observation.thread, line->text, time_ns);
}

static void set_line(struct command_lines *lines, uint32_t pid, const char *text, uint64_t time_ns)
{
	char *copy = xstrdup(text);
	if (hashmap_intern(&lines->line_by_pid, pid, (uint32_t)lines->lines.len) ==
	    lines->lines.len)
		vec_push(&lines->lines, (struct command_line){ .pid = pid });
	struct command_line *line = find_line(lines, pid);
	free(line->text);
	line->text = copy;
	emit(lines, line, time_ns);
}

static void remove_line(struct command_lines *lines, struct command_line *line)
{
	const uint32_t pid = line->pid;
	free(line->text);
	*line = lines->lines.data[--lines->lines.len];
	hashmap_put(&lines->line_by_pid, line->pid, (uint32_t)(line - lines->lines.data));
	hashmap_remove(&lines->line_by_pid, pid);
}

/* Each word ends in a NUL. A program that has set its own title pads it with more. */
static void put_words(struct buffer *out, struct buffer *words)
{
	while (words->len && !words->data[words->len - 1])
		words->len--;
	const char *word = buffer_text(words), *end = word + words->len;
	for (; word < end && out->len <= MAX_COMMAND_LINE; word += strlen(word) + 1)
		text_put_shell_word(out, word);
	if (out->len > MAX_COMMAND_LINE) {
		out->len = MAX_COMMAND_LINE;
		buffer_put_text(out, CUT_MARK);
	}
}

struct proc_job {
	uint32_t pid;
	struct buffer words;
	char comm[TASK_COMM_SIZE];
};

static void read_words(void *argument)
{
	struct proc_job *job = argument;
	if (!system_file_read(SYSTEM_COMMAND_LINE, job->pid, "", &job->words) ||
	    !proc_read_comm(job->pid, job->comm))
		job->words.len = 0;
}

/* `comm` is the program's name, or NULL for whichever runs now. */
static bool read_proc(struct command_lines *lines, uint32_t pid, const char *comm,
		      struct buffer *out)
{
	struct proc_job *job = xcalloc(1, sizeof(*job));
	job->pid = pid;
	if (!guard_run(lines->observer->tracker->binaries.guard, read_words, job))
		return false;
	if (!comm || strcmp(comm, job->comm) == 0)
		put_words(out, &job->words);
	buffer_deinit(&job->words);
	free(job);
	return out->len;
}

void command_lines_read_proc(struct command_lines *lines, const struct task *task, uint64_t time_ns)
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (!find_line(lines, task->process->pid) && read_proc(lines, task->tid, NULL, &text))
		set_line(lines, task->process->pid, buffer_text(&text), time_ns);
}

static void follow_exec(struct command_lines *lines, const struct perf_sideband *record)
{
	AUTO_BUFFER struct buffer words = { 0 }, text = { 0 };
	if (request_arguments(record->comm.pid, record->origin.time_ns, &words))
		put_words(&text, &words);
	else if (!read_proc(lines, record->comm.pid, record->comm.name, &text))
		notes_add(lines->notes, NOTE_OMITTED, NO_ID, "",
			  "some programs ended before their command lines could be read");
	set_line(lines, record->comm.pid, buffer_text(&text), record->origin.time_ns);
}

void command_lines_follow(struct command_lines *lines, const struct perf_sideband *record)
{
	const struct perf_task *task = &record->task;
	if (record->type == PERF_RECORD_COMM && record->comm.is_exec && record->comm.pid) {
		follow_exec(lines, record);
	} else if (record->type == PERF_RECORD_FORK && task->pid && task->pid != task->parent_pid) {
		const struct command_line *parents = find_line(lines, task->parent_pid);
		set_line(lines, task->pid, parents ? parents->text : "", record->origin.time_ns);
	} else if (record->type == PERF_RECORD_EXIT && find_line(lines, task->pid)) {
		const struct process *process =
			tasks_find_process(&lines->observer->tracker->tasks, task->pid);
		if (process && !process->end_ns)
			return;
		if (lines->repeats)
			emit(lines, find_line(lines, task->pid), record->origin.time_ns);
		remove_line(lines, find_line(lines, task->pid));
	}
}

void command_lines_repeat(struct command_lines *lines, uint64_t time_ns)
{
	for (size_t i = 0; lines->repeats && i < lines->lines.len; i++)
		if (tasks_find_process(&lines->observer->tracker->tasks, lines->lines.data[i].pid))
			emit(lines, &lines->lines.data[i], time_ns);
}

void command_lines_deinit(struct command_lines *lines)
{
	vec_for_each(line, &lines->lines)
		free(line->text);
	vec_deinit(&lines->lines);
	hashmap_deinit(&lines->line_by_pid);
}
