#include "report/annotate/columns.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* At most five characters, up to a million millions. */
static struct short_text brief_count(uint64_t count)
{
	static const char *const units[] = { "", "k", "M", "G" };
	size_t unit = 0;
	for (; count >= 10000 && unit + 1 < ARRAY_SIZE(units); unit++)
		count = (count + 500) / 1000;
	struct short_text result;
	snprintf(result.text, sizeof(result.text), "%" PRIu64 "%s", count, units[unit]);
	return result;
}

/* Only "always" and "never" go without a decimal. */
static struct short_text share_text(uint64_t part, uint64_t whole)
{
	struct short_text result = { "" };
	if (whole)
		snprintf(result.text, sizeof(result.text), "%.*f%% of %.12s", part && part < whole,
			 cost_percent(part, whole), brief_count(whole).text);
	return result;
}

static struct cost member_cost(const struct annotation *annotation,
			       const struct annotation_line *line, uint32_t member)
{
	return annotation->members.data[member].by_instruction[line->instruction];
}

struct short_text annotation_cell(const struct annotation *annotation,
				  const struct annotation_column *column,
				  const struct annotation_line *line)
{
	struct short_text result = { "" };
	if (line->kind != LINE_INSTRUCTION)
		return result;
	if (column->kind == COLUMN_EVENT) {
		const struct cost cost = member_cost(annotation, line, column->member);
		if (cost.samples)
			snprintf(
				result.text, sizeof(result.text), "%.2f%%",
				cost_percent(cost.weight,
					     annotation->members.data[column->member].self.weight));
		return result;
	}
	const struct branch_counts *counts = &annotation->branches[line->instruction];
	if (column->kind == COLUMN_MISPREDICTED)
		return share_text(counts->mispredicted, counts->judged);
	if (counts->reached)
		return share_text(counts->reached - counts->fell_through, counts->reached);
	return counts->taken ? brief_count(counts->taken) : result;
}

int annotation_cell_width(const struct annotation *annotation,
			  const struct annotation_column *column)
{
	size_t width = 0;
	vec_for_each(line, &annotation->lines)
		width = MAX(width, strlen(annotation_cell(annotation, column, line).text));
	return (int)width;
}

uint64_t annotation_branch_count(const struct annotation *annotation,
				 const struct annotation_line *line)
{
	if (!annotation->branches || line->kind != LINE_INSTRUCTION)
		return 0;
	const struct branch_counts *counts = &annotation->branches[line->instruction];
	return counts->taken + counts->fell_through;
}

bool annotation_line_is_sampled(const struct annotation *annotation,
				const struct annotation_line *line)
{
	for (uint32_t i = 0; line->kind == LINE_INSTRUCTION && i < annotation->members.len; i++)
		if (member_cost(annotation, line, i).samples)
			return true;
	return line->self.samples || line->beneath.samples ||
	       annotation_branch_count(annotation, line);
}

void annotation_put_ratios(struct buffer *out, const struct annotation *annotation)
{
	struct cost costs[EVENT_GROUP_MAX] = { annotation->self };
	for (size_t i = 0; i < annotation->members.len; i++)
		costs[i + 1] = annotation->members.data[i].self;
	for (size_t i = 0; i < annotation->group.ratio_count; i++) {
		const struct event_ratio *ratio = &annotation->group.ratios[i];
		const double value = event_ratio_value(ratio, costs);
		buffer_printf(out, "%s%s ", i ? ", " : "", ratio->heading);
		if (isnan(value))
			buffer_put_text(out, "-");
		else
			buffer_printf(out, "%.2f%s", value, ratio->is_percent ? "%" : "");
	}
}

const char *annotation_legend(const struct annotation_column *column)
{
	static const char *const legends[] = {
		[COLUMN_EVENT] = "An event's column is a share of the function's self cost in that "
				 "event.",
		[COLUMN_TAKEN] = "Taken is a share of the times that a branch was reached, or else "
				 "how often it was taken.",
		[COLUMN_MISPREDICTED] = "Mispredicted is a share of the taken ones that the CPU "
					"judged: branch stacks hold no others.",
	};
	return column->member ? NULL : legends[column->kind];
}
