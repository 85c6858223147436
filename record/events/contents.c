#include "record/events/contents.h"

#include "record/events/operands.h"

uint64_t contents_branches(const struct sampling_settings *sampling)
{
	return sampling->call_graph == CALL_GRAPH_LBR
		       ? PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER
		       : sampling->branch_filter;
}

static bool is_fault(uint64_t software_event)
{
	return software_event == PERF_COUNT_SW_PAGE_FAULTS ||
	       software_event == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
	       software_event == PERF_COUNT_SW_PAGE_FAULTS_MAJ ||
	       software_event == PERF_COUNT_SW_ALIGNMENT_FAULTS ||
	       software_event == PERF_COUNT_SW_EMULATION_FAULTS;
}

bool contents_has_addresses(const struct sampling_settings *sampling, const struct event_spec *spec)
{
	/* The default event is cycles or a clock. */
	if (!sampling->data_addresses || !sampling->events.len || spec->is_read ||
	    event_spec_is_traced(spec))
		return false;
	return event_spec_type(spec) != PERF_TYPE_SOFTWARE ||
	       is_fault(spec->variants.data[0].attr.config);
}

void contents_add(const struct sampling_settings *sampling, const struct perf_features *features,
		  const struct event_spec *spec, struct perf_event_attr *attr)
{
	if (spec->is_read)
		return;
	if (spec->format)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (sampling->data_addresses)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	if (sampling->weights)
		attr->sample_type |=
			features->weight_struct ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT;
	if (contents_branches(sampling) && event_spec_is_hardware(spec)) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = contents_branches(sampling);
	}
	if (spec->reads_group) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format |= PERF_FORMAT_GROUP;
	}
}

void contents_add_arguments(const struct event_variant *variant, struct perf_event_attr *attr)
{
	const enum arch arch = arch_of_host();
	vec_for_each(argument, &variant->arguments) {
		if (argument->place <= ARGUMENT_CONSTANT)
			continue;
		attr->sample_type |= PERF_SAMPLE_REGS_INTR;
		attr->sample_regs_intr |= UINT64_C(1) << argument->reg;
		if (argument->place != ARGUMENT_STACK)
			continue;
		attr->sample_type |= PERF_SAMPLE_STACK_USER;
		attr->sample_regs_intr |= UINT64_C(1) << perf_sp_register(arch);
		attr->sample_stack_user =
			MAX(attr->sample_stack_user, operands_stack_size(arch, argument));
	}
}
