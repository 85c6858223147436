#include "record/code/kernel_units.h"

#include "libcommon/base/hashmap.h"
#include "record/host/system_file.h"
#include "record/sandbox/requests.h"

static void correct_bpf_sizes(kernel_unit_vec *units)
{
	struct hashmap size_by_addr = { 0 };
	request_bpf_sizes(&size_by_addr);
	vec_for_each(slot, units) {
		struct kernel_unit *unit = *slot;
		const uint64_t addr = unit->text.mappings.data[0].start;
		const uint32_t size =
			unit->kind == OBJECT_BPF ? hashmap_get(&size_by_addr, addr) : NO_ID;
		if (size != NO_ID) {
			*slot = kernel_unit_create(OBJECT_BPF, unit->name, addr, size);
			kernel_unit_destroy(unit);
		}
	}
	hashmap_deinit(&size_by_addr);
}

void kernel_units_read(bool skip_kernel, kernel_unit_vec *out)
{
	AUTO_BUFFER struct buffer text = { 0 };
	vec_reserve(&text, 16 * MIB);
	if (system_file_read(SYSTEM_KALLSYMS, 0, "", &text))
		kallsyms_parse(text.data, text.len, skip_kernel, out);
	vec_for_each(unit, out) {
		if ((*unit)->kind == OBJECT_BPF) {
			correct_bpf_sizes(out);
			break;
		}
	}
}

void kernel_units_deinit(kernel_unit_vec *units)
{
	vec_for_each(unit, units)
		kernel_unit_destroy(*unit);
	vec_deinit(units);
}
