#include "libcommon/resolve/field_plan.h"

#include "libcommon/resolve/data_place.h"
#include "libcommon/resolve/data_source.h"
#include "libcommon/sched/waits.h"

#include <inttypes.h>

uint32_t field_plan_add(struct field_plan *plan, struct field field)
{
	if (plan->fields.len == FIELDS_MAX)
		return NO_ID;
	vec_push(&plan->fields, field);
	return (uint32_t)plan->fields.len - 1;
}

bool field_plan_add_counter(struct field_plan *plan, const char *name, uint32_t event,
			    uint32_t place)
{
	if (!plan->counters.len)
		plan->first_counter = (uint32_t)plan->fields.len;
	if (place >= FIELDS_MAX ||
	    field_plan_add(plan, (struct field){ name, FIELD_COUNTER, HOLDS_MEASURE, event }) ==
		    NO_ID)
		return false;
	vec_push(&plan->counters, place);
	return true;
}

static void add(struct field_plan *plan, const char *name, enum field_type type,
		enum field_class disclosure)
{
	field_plan_add(plan,
		       (struct field){ .name = name, .type = type, .disclosure = disclosure });
}

static bool begin_part(struct field_plan *plan, enum field_part part, uint64_t sample_type)
{
	if (!(plan->sample_type & sample_type))
		return false;
	plan->parts |= 1U << part;
	plan->first_of_part[part] = (uint8_t)plan->fields.len;
	return true;
}

static void add_parts(struct field_plan *plan)
{
	if (begin_part(plan, PART_DATA_ADDR, PERF_SAMPLE_ADDR)) {
		add(plan, "addr", FIELD_ADDRESS, HOLDS_ADDRESS);
		add(plan, "symbol_daddr", FIELD_SYMBOL, HOLDS_MEASURE);
		add(plan, "dso_daddr", FIELD_TEXT, HOLDS_PATH);
	}
	if (begin_part(plan, PART_DATA_SOURCE, PERF_SAMPLE_DATA_SRC)) {
		add(plan, "data_src", FIELD_WORD, HOLDS_MEASURE);
		for (enum source_aspect aspect = 0; aspect < SOURCE_ASPECT_COUNT; aspect++)
			add(plan, data_source_field(aspect), FIELD_TEXT, HOLDS_MEASURE);
	}
	if (begin_part(plan, PART_WEIGHT, PERF_SAMPLE_WEIGHT_TYPE))
		add(plan, "weight", FIELD_UNSIGNED, HOLDS_MEASURE);
	if (plan->sample_type & PERF_SAMPLE_WEIGHT_STRUCT) {
		add(plan, "ins_lat", FIELD_UNSIGNED, HOLDS_MEASURE);
		add(plan, "weight3", FIELD_UNSIGNED, HOLDS_MEASURE);
	}
	if (begin_part(plan, PART_TRANSACTION, PERF_SAMPLE_TRANSACTION))
		add(plan, "transaction", FIELD_WORD, HOLDS_ARGUMENT);
	if (begin_part(plan, PART_PHYSICAL_ADDR, PERF_SAMPLE_PHYS_ADDR))
		add(plan, "phys_daddr", FIELD_ADDRESS, HOLDS_PAYLOAD);
	if (begin_part(plan, PART_DATA_PAGE, PERF_SAMPLE_DATA_PAGE_SIZE))
		add(plan, "data_page_size", FIELD_UNSIGNED, HOLDS_MEASURE);
	if (begin_part(plan, PART_CODE_PAGE, PERF_SAMPLE_CODE_PAGE_SIZE))
		add(plan, "code_page_size", FIELD_UNSIGNED, HOLDS_MEASURE);
}

static bool is_waking(const struct trace_format *format)
{
	const field_vec *fields = trace_format_fields(format);
	return fields->len && fields->len < FIELDS_MAX / 2 &&
	       strcmp(fields->data[fields->len - 1].name, "target_cpu") == 0;
}

void field_plan_init(struct field_plan *plan, const struct perf_layout *layout,
		     const struct trace_format *format)
{
	*plan = (struct field_plan){ .format = format,
				     .arch = layout->arch,
				     .sample_type = layout->sample_type };
	for (size_t i = 0; format && i < trace_format_fields(format)->len; i++) {
		const struct field *field = &trace_format_fields(format)->data[i];
		field_plan_add(plan, *field);
		plan->named_addresses |= (uint64_t)(field->type == FIELD_ADDRESS_NAME) << i >> 1;
		plan->syscalls |= (uint64_t)(field->type == FIELD_SYSCALL) << i;
	}
	/* A tracepoint makes no memory access, and may have fields of the same names. */
	if (!format)
		add_parts(plan);
	if (format && is_waking(format) && begin_part(plan, PART_IN_INTERRUPT, PERF_SAMPLE_RAW))
		add(plan, FIELD_IN_INTERRUPT, FIELD_UNSIGNED, HOLDS_MEASURE);
	const uint64_t kinds = layout->branch_sample_type;
	if (!(kinds & PERF_SAMPLE_BRANCH_CALL_STACK) &&
	    begin_part(plan, PART_BRANCHES, PERF_SAMPLE_BRANCH_STACK))
		add(plan, "branches",
		    kinds & PERF_SAMPLE_BRANCH_ANY ? FIELD_ALL_BRANCHES : FIELD_BRANCHES,
		    HOLDS_MEASURE);
}

void field_plan_deinit(struct field_plan *plan)
{
	vec_deinit(&plan->fields);
	vec_deinit(&plan->counters);
}

static bool has_part(const struct field_plan *plan, enum field_part part)
{
	return plan->parts >> part & 1;
}

bool field_plan_needs_kernel(const struct field_plan *plan, const struct perf_sample *sample)
{
	uint64_t addresses = has_part(plan, PART_DATA_ADDR) ? sample->data_addr : 0;
	for (uint32_t i = 0; has_part(plan, PART_BRANCHES) && i < sample->branch_count; i++)
		addresses |= perf_sample_branch(sample, i).from | perf_sample_branch(sample, i).to;
	/* A 32-bit kernel lies above the first gigabyte. */
	const bool is_wide = plan->arch == ARCH_X86_64 || plan->arch == ARCH_ARM64;
	return plan->named_addresses || addresses >> (is_wide ? 63 : 30);
}

/* The text is what gets appended to values->texts between these two. */
static void begin_text(struct field_values *values, size_t field)
{
	field_values_set(values, field, values->texts.len);
}

static void end_text(struct field_values *values)
{
	buffer_put_u8(&values->texts, 0);
}

/* A 32-bit process on a 64-bit kernel numbers its system calls as its own architecture does. */
static enum arch arch_of_syscalls(enum arch kernel, const struct process *process)
{
	if (!tasks_is_32_bit(process))
		return kernel;
	return kernel == ARCH_ARM64 ? ARCH_UNKNOWN : ARCH_I386;
}

static void read_tracepoint(const struct field_plan *plan, struct resolver *resolver,
			    const struct perf_sample *sample, struct field_values *values)
{
	trace_format_read(plan->format, sample->raw, sample->raw_size, values);
	for (uint64_t left = plan->syscalls & values->present; left; left &= left - 1) {
		uint64_t *value = &values->values[__builtin_ctzll(left)];
		*value = hashmap_pair(arch_of_syscalls(plan->arch, resolver->query.process),
				      (uint32_t)*value);
	}
	for (uint64_t left = plan->named_addresses & values->present; left; left &= left - 1) {
		const size_t field = (size_t)__builtin_ctzll(left);
		const uint64_t addr = values->values[field];
		const struct symbol *symbol = kernel_space_find_symbol(resolver->kernel, addr);
		if (!symbol)
			continue;
		begin_text(values, field + 1);
		buffer_printf(&values->texts, "%.1024s", symbol->name);
		if (addr != symbol->start)
			buffer_printf(&values->texts, "+0x%" PRIx64, addr - symbol->start);
		end_text(values);
	}
}

static void read_access(const struct field_plan *plan, struct resolver *resolver,
			const struct perf_sample *sample, struct field_values *values)
{
	/* perf asks for both wherever it copies stacks, also of events that have neither. */
	if (!sample->data_addr && !data_source_is_known(sample->data_source))
		return;
	size_t field = plan->first_of_part[PART_DATA_ADDR];
	if (has_part(plan, PART_DATA_ADDR)) {
		const struct data_place place = data_place_find(resolver, sample->data_addr);
		field_values_set(values, field, sample->data_addr);
		if (place.symbol)
			field_values_set_text(values, field + 1, place.symbol, SIZE_MAX);
		field_values_set_text(values, field + 2, place.mapping, SIZE_MAX);
	}
	if (!has_part(plan, PART_DATA_SOURCE))
		return;
	field = plan->first_of_part[PART_DATA_SOURCE];
	field_values_set(values, field, sample->data_source);
	for (enum source_aspect aspect = 0; aspect < SOURCE_ASPECT_COUNT; aspect++) {
		begin_text(values, ++field);
		data_source_put(&values->texts, sample->data_source, aspect);
		end_text(values);
	}
}

static void read_numbers(const struct field_plan *plan, const struct perf_sample *sample,
			 struct field_values *values)
{
	const bool is_split = plan->sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
	const uint64_t numbers[FIELD_PART_COUNT] = {
		[PART_WEIGHT] = is_split ? (uint32_t)sample->weight : sample->weight,
		[PART_TRANSACTION] = sample->transaction,
		[PART_PHYSICAL_ADDR] = sample->physical_addr,
		[PART_DATA_PAGE] = sample->data_page_size,
		[PART_CODE_PAGE] = sample->code_page_size,
	};
	for (enum field_part part = PART_WEIGHT; part <= PART_CODE_PAGE; part++)
		if (has_part(plan, part))
			field_values_set(values, plan->first_of_part[part], numbers[part]);
	if (is_split && has_part(plan, PART_WEIGHT)) {
		const size_t field = plan->first_of_part[PART_WEIGHT];
		field_values_set(values, field + 1, (uint16_t)(sample->weight >> 32));
		field_values_set(values, field + 2, sample->weight >> 48);
	}
}

static void read_branches(const struct field_plan *plan, struct resolver *resolver,
			  const struct perf_sample *sample, struct field_values *values)
{
	field_values_set(values, plan->first_of_part[PART_BRANCHES], 0);
	for (uint32_t i = 0; i < MIN(sample->branch_count, (uint32_t)FIELD_MAX_BRANCHES); i++) {
		const struct perf_branch_entry entry = perf_sample_branch(sample, i);
		struct branch branch = {
			.flags = (entry.mispred ? BRANCH_MISPREDICTED : 0U) |
				 (entry.predicted ? BRANCH_PREDICTED : 0U) |
				 (uint32_t)entry.cycles << BRANCH_CYCLES_SHIFT,
		};
		branch.ends[0] = resolver_frame_at(resolver, entry.from);
		branch.ends[1] = resolver_frame_at(resolver, entry.to);
		vec_push(&values->branches, branch);
	}
}

void field_plan_read(const struct field_plan *plan, struct resolver *resolver,
		     const struct perf_sample *sample, const uint64_t *increases,
		     struct field_values *values)
{
	field_values_clear(values);
	if (plan->format && sample->raw)
		read_tracepoint(plan, resolver, sample, values);
	if (plan->parts) {
		read_access(plan, resolver, sample, values);
		read_numbers(plan, sample, values);
	}
	if (has_part(plan, PART_IN_INTERRUPT) && sample->raw_size > WAITS_FLAGS_OFFSET)
		field_values_set(values, plan->first_of_part[PART_IN_INTERRUPT],
				 (sample->raw[WAITS_FLAGS_OFFSET] & WAITS_IN_INTERRUPT) != 0);
	if (has_part(plan, PART_BRANCHES) && !sample->in_guest)
		read_branches(plan, resolver, sample, values);
	for (size_t i = 0; i < plan->counters.len; i++)
		if (plan->counters.data[i] < sample->counter_count)
			field_values_set(values, plan->first_counter + i,
					 increases[plan->counters.data[i]]);
}
