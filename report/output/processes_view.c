/* --processes, as text or JSON. */
#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "report/model/process_tree.h"
#include "report/output/heading.h"
#include "report/output/json.h"
#include "report/output/views.h"

enum {
	MAX_INDENT = 32, /* levels */
	/* Of a longer command line, the text shows both ends. */
	COMMAND_HEAD = 70,
	COMMAND_TAIL = 70,
};

static void put_seconds(struct buffer *out, uint64_t ns)
{
	buffer_printf(out, " %9.3f", (double)ns / NS_PER_S);
}

static void put_command(struct buffer *out, const char *text)
{
	const size_t len = strlen(text);
	if (len <= COMMAND_HEAD + COMMAND_TAIL + strlen(" ... ")) {
		text_put_safe(out, text);
		return;
	}
	const char *head_end = memrchr(text, ' ', COMMAND_HEAD) ?: strchrnul(text, ' ');
	const char *tail = strchr(text + len - COMMAND_TAIL, ' ') ?: strrchr(text, ' ') ?: text;
	AUTO_FREE char *shown =
		tail > head_end ? xasprintf("%.*s ...%s", (int)(head_end - text), text, tail)
				: xstrdup(text);
	text_put_safe(out, shown);
}

/* Returns whether the profile has command lines. */
static bool write_heading(struct output *output, const struct process_tree *tree)
{
	const struct profile *profile = output->selection->profile;
	struct buffer *out = &output->text;
	bool has_command_lines = false;
	vec_for_each(process, &profile->processes)
		has_command_lines |= process->command_line != 0;
	heading_write(output, output->selection, "");
	buffer_printf(out,
		      "# %zu process%s; times are seconds, summed over each one's own threads\n",
		      tree->nodes.len, tree->nodes.len == 1 ? "" : "es");
	if (tree->has_chain)
		buffer_put_text(out,
				"# * marks the chain that decided when its first process ended\n");
	if (!has_command_lines)
		buffer_printf(out, "# Record with --argv for command lines%s\n",
			      tree->has_waits ? ""
					      : " and for processes without samples, and with "
						"--off-cpu for waits");
	buffer_printf(out, "#\n#     Start      Life%s%s      PID  Command\n",
		      tree->has_cpu_time ? "       CPU" : "",
		      tree->has_waits ? " Run queue   Blocked" : "");
	return has_command_lines;
}

void processes_text_write(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	struct buffer *out = &output->text;
	CLEANUP(process_tree_deinit) struct process_tree tree;
	process_tree_init(&tree, output->selection);
	const bool has_command_lines = write_heading(output, &tree);
	for (size_t i = 0; i < tree.nodes.len && output_drain(output); i++) {
		const struct process_node *node = &tree.nodes.data[i];
		const struct profile_process *process = &profile->processes.data[node->process];
		if (node->is_deciding)
			output_style(output, "1");
		buffer_put_u8(out, node->is_deciding ? '*' : ' ');
		put_seconds(out, node->start_ns - profile->inputs.data[process->input].start_ns);
		put_seconds(out, node->end_ns - node->start_ns);
		if (tree.has_cpu_time)
			put_seconds(out, node->cpu_ns);
		if (tree.has_waits) {
			put_seconds(out, node->runnable_ns);
			put_seconds(out, node->blocked_ns);
		}
		buffer_printf(out, " %8u  %*s", process->pid,
			      2 * (int)MIN(node->depth, (uint32_t)MAX_INDENT), "");
		/* As ps shows one whose arguments are unknown. */
		const bool is_bare = has_command_lines && !process->command_line;
		buffer_put_text(out, is_bare ? "[" : "");
		put_command(out, profile_text(profile, process->command_line ?: node->comm));
		buffer_put_text(out, is_bare ? "]" : "");
		if (node->is_deciding)
			output_style(output, "");
		buffer_put_u8(out, '\n');
	}
}

static void put_known(struct buffer *out, const char *key, uint64_t value, bool is_known)
{
	if (is_known)
		json_put_uint(out, key, value);
	else
		json_put_text(out, key, NULL);
}

void processes_json_write(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	struct buffer *out = &output->text;
	CLEANUP(process_tree_deinit) struct process_tree tree;
	process_tree_init(&tree, output->selection);
	buffer_put_u8(out, '{');
	heading_write_json(output, output->selection);
	json_open(out, "processes", '[');
	vec_for_each(node, &tree.nodes) {
		const struct profile_process *process = &profile->processes.data[node->process];
		json_open_line(out);
		json_put_text(out, "host",
			      profile_text(profile, profile->inputs.data[process->input].host));
		json_put_uint(out, "pid", process->pid);
		json_put_uint(out, "parent_pid", process->parent_pid);
		json_put_uint(out, "depth", node->depth);
		json_put_text(out, "comm", profile_text(profile, node->comm));
		json_put_text(out, "command_line",
			      process->command_line ? profile_text(profile, process->command_line)
						    : NULL);
		json_put_uint(out, "threads", node->threads);
		json_put_uint(out, "start_ns", node->start_ns);
		json_put_uint(out, "life_ns", node->end_ns - node->start_ns);
		json_put_bool(out, "exited", process->exit_ns);
		put_known(out, "cpu_ns", node->cpu_ns, tree.has_cpu_time);
		put_known(out, "runnable_ns", node->runnable_ns, tree.has_waits);
		put_known(out, "blocked_ns", node->blocked_ns, tree.has_waits);
		json_put_bool(out, "deciding", node->is_deciding);
		json_close(out, '}');
		if (!output_drain(output))
			break;
	}
	buffer_put_text(out, "]}\n");
}
