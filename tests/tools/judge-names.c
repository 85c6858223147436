/*
 * Judges the names in the annotation of a recording's kernel, or of one module, by the DWARF and
 * the symbols of debug files. Prints each wrong name, and then the counts.
 *   judge-names RECORDING VMLINUX [MODULE FILE]
 *
 * A member is judged where DWARF has a pointer to a struct in the operand's base register.
 */
#include "libcommon/base/text.h"
#include "report/annotate/annotation.h"
#include "report/replay/replay.h"

#include <ctype.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdio.h>

struct sized {
	uint64_t addr, size;
	bool is_shared;
};

struct debug_file {
	Dwfl_Module *module;
	struct strpool names;
	VEC(struct sized) symbols; /* by name */
};

static struct {
	size_t operands, named, judged, right, variables, wrong_variables;
} counts;

static void open_file(struct debug_file *file, const char *path)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo,
						  .section_address = dwfl_offline_section_address };
	Dwfl *dwfl = dwfl_begin(&callbacks);
	file->module = dwfl_report_offline(dwfl, "", path, -1);
	dwfl_report_end(dwfl, NULL, NULL);
	for (int i = 1, count = dwfl_module_getsymtab(file->module); i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr addr;
		const char *name =
			dwfl_module_getsym_info(file->module, i, &symbol, &addr, NULL, NULL, NULL);
		if (!name || symbol.st_shndx == SHN_UNDEF)
			continue;
		const str_id id = strpool_add(&file->names, name);
		const bool is_new = id >= file->symbols.len;
		vec_resize(&file->symbols, MAX(file->symbols.len, id + (size_t)1));
		file->symbols.data[id] =
			(struct sized){ addr, MAX(symbol.st_size, file->symbols.data[id].size),
					!is_new };
	}
}

static const struct sized *find_symbol(const struct debug_file *file, const char *name)
{
	const str_id id = strpool_find(&file->names, name);
	return id < file->symbols.len ? &file->symbols.data[id] : NULL;
}

static bool get_type(Dwarf_Die *die, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;
	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), ret) &&
	       !dwarf_peel_type(ret, ret);
}

static Dwarf_Word get_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
	return number;
}

/* Appends " name " for each member on the way to those bytes. */
static void list_members(Dwarf_Die *type, int64_t offset, int64_t size, struct buffer *out)
{
	Dwarf_Die member, inner;
	Dwarf_Word inner_size = 0;
	if (dwarf_tag(type) == DW_TAG_array_type && get_type(type, &inner) &&
	    !dwarf_aggregate_size(&inner, &inner_size) && inner_size)
		list_members(&inner, MAX(offset, 0) % (int64_t)inner_size, size, out);
	for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
		if (dwarf_tag(&member) != DW_TAG_member || !get_type(&member, &inner))
			continue;
		if (dwarf_aggregate_size(&inner, &inner_size) || !inner_size)
			inner_size = dwarf_tag(&inner) == DW_TAG_array_type ? INT32_MAX : 0;
		const int64_t start = get_number(&member, DW_AT_data_member_location) +
				      get_number(&member, DW_AT_data_bit_offset) / 8;
		if (offset + size <= start || offset >= start + (int64_t)inner_size)
			continue;
		buffer_printf(out, " %s ", dwarf_diename(&member) ?: "");
		list_members(&inner, offset - start, size, out);
	}
}

static void list_by_variable(Dwarf_Die *variable, Dwarf_Addr pc, unsigned base,
			     const struct memory_operand *memory, struct buffer *out)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	Dwarf_Die pointer, type;
	Dwarf_Word size;
	if (dwarf_getlocation_addr(dwarf_attr(variable, DW_AT_location, &attribute), pc, &ops,
				   &count, 1) != 1 ||
	    !((count == 1 && ops->atom == DW_OP_reg0 + base) ||
	      (count == 2 && ops->atom == DW_OP_breg0 + base &&
	       ops[1].atom == DW_OP_stack_value)) ||
	    !get_type(variable, &pointer) || dwarf_tag(&pointer) != DW_TAG_pointer_type ||
	    !get_type(&pointer, &type) || dwarf_aggregate_size(&type, &size))
		return;
	/* A wrapper such as atomic_t says nothing of what it lies in. */
	const int64_t offset = (int64_t)(memory->offset - (count == 2 ? ops->number : 0));
	if (size > memory->size && offset >= 0)
		list_members(&type, offset, memory->size, out);
}

static void list_by_dwarf(struct debug_file *file, uint64_t addr, unsigned base,
			  const struct memory_operand *memory, struct buffer *out)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(file->module, addr, &bias), *innermost = NULL,
		  *scopes = NULL, child;
	const int count = unit && dwarf_getscopes(unit, addr - bias, &innermost) > 0
				  ? dwarf_getscopes_die(innermost, &scopes)
				  : 0;
	for (int i = 0; i + 1 < count; i++)
		for (int end = dwarf_child(&scopes[i], &child); !end;
		     end = dwarf_siblingof(&child, &child))
			if (dwarf_tag(&child) == DW_TAG_variable ||
			    dwarf_tag(&child) == DW_TAG_formal_parameter)
				list_by_variable(&child, addr - bias, base, memory, out);
	free(innermost);
	free(scopes);
}

/* Whether the path's last member is listed; of several paths, any one's. */
static bool ends_in_one_of(const char *comment, const char *listed)
{
	AUTO_FREE char *paths = xstrdup(strstr(comment, "->") + 2);
	*strchrnul(paths, ' ') = 0;
	for (char *rest = paths, *path; (path = strsep(&rest, "{|,}"));) {
		const char *last = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
		AUTO_FREE char *word = xasprintf(" %.*s ", (int)strcspn(last, "["), last);
		if (*last && strstr(listed, word))
			return true;
	}
	return false;
}

static void judge_member(struct debug_file *file, enum arch arch,
			 const struct annotation *annotation, const struct annotation_line *line,
			 const struct memory_operand *memory)
{
	static const unsigned x86_numbers[] = {
		0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15
	};
	const struct sized *function = find_symbol(file, annotation->subject.code.name);
	const uint64_t offset = line->addr - annotation->subject.code.start;
	AUTO_BUFFER struct buffer listed = { 0 };
	if (function && !function->is_shared && offset < function->size &&
	    memory->index == MOVE_NO_REGISTER)
		list_by_dwarf(file, function->addr + offset,
			      arch == ARCH_ARM64 ? memory->base : x86_numbers[memory->base], memory,
			      &listed);
	if (!listed.len)
		return;
	counts.judged++;
	if (ends_in_one_of(line->comment, buffer_text(&listed)))
		counts.right++;
	else
		printf("%s+0x%" PRIx64 ": %s # %s; DWARF has%s\n", annotation->name, offset,
		       line->text, line->comment, buffer_text(&listed));
}

/* Each NAME+OFFSET must lie within a symbol of that name. */
static void judge_variables(struct debug_file files[2], const struct annotation *annotation,
			    const struct annotation_line *line)
{
	AUTO_FREE char *copy = xstrdup(line->comment);
	for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
		name[strcspn(name, ",")] = 0;
		char *plus = strchrnul(name, '+');
		const uint64_t offset = *plus ? strtoull(plus + 1, NULL, 16) : 0;
		*plus = 0;
		const struct sized *own = find_symbol(&files[1], name),
				   *kernels = find_symbol(&files[0], name);
		if (!*name || (!own && !kernels) || strcmp(name, annotation->name) == 0)
			continue;
		counts.variables++;
		if (offset && offset >= MAX(own ? own->size : 0, kernels ? kernels->size : 0)) {
			counts.wrong_variables++;
			printf("%s: %s # %s; that symbol ends before\n", annotation->name,
			       line->text, line->comment);
		}
	}
}

static void judge(struct debug_file files[2], bool is_module, enum arch arch,
		  const struct annotation *annotation)
{
	struct disasm *disasm = disasm_create(arch, SYNTAX_ATT);
	bool has_frame = arch == ARCH_ARM64;
	vec_for_each(line, &annotation->lines) {
		has_frame |= strstr(line->text, "%rsp, %rbp") != NULL;
		if (line->kind != LINE_INSTRUCTION)
			continue;
		struct instruction instruction;
		disasm_decode(disasm, line->bytes, line->size, line->addr, &instruction);
		const struct memory_operand *memory = &instruction.move.memory;
		judge_variables(files, annotation, line);
		const bool is_stack = memory->base == (arch == ARCH_ARM64 ? 31 : 4) ||
				      (has_frame && memory->base == (arch == ARCH_ARM64 ? 29 : 5));
		if (!memory->size || instruction.move.kind == MOVE_ADDRESS ||
		    memory->base == MOVE_NO_REGISTER || is_stack ||
		    instruction.target_kind == TARGET_DATA)
			continue;
		counts.operands++;
		counts.named += *line->comment != 0;
		if (strstr(line->comment, "->"))
			judge_member(&files[is_module], arch, annotation, line, memory);
	}
	disasm_destroy(disasm);
}

int main(int argc, char **argv)
{
	struct replay *replay = replay_create(&(struct replay_options){ 0 });
	if ((argc != 3 && argc != 5) || error_discard(replay_add_file(replay, argv[1]))) {
		fprintf(stderr, "usage: judge-names RECORDING VMLINUX [MODULE FILE]\n");
		return 2;
	}
	static struct debug_file files[2];
	open_file(&files[0], argv[2]);
	if (argc == 5)
		open_file(&files[1], argv[4]);
	const struct profile *profile = replay_profile(replay);
	struct selection *selection = selection_create(profile, &(struct filter){ .to_ns = 1 });
	for (uint32_t i = 0; i < profile->functions.len; i++) {
		const struct subject subject = subject_of_function(profile, i);
		const struct profile_object *object = &profile->objects.data[subject.object];
		AUTO_ANNOTATION struct annotation *annotation = NULL;
		if (strcmp(profile_text(profile, object->name), argc == 5 ? argv[3] : "[kernel]") ==
			    0 &&
		    !symtab_cold_parent_length(subject.code.name) &&
		    !error_discard(annotation_create(
			    selection, replay_catalog(replay), &subject,
			    &(struct annotation_options){ .no_source = true }, &annotation)))
			judge(files, argc == 5, object->arch, annotation);
	}
	printf("%zu %zu %zu %zu %zu %zu\n", counts.operands, counts.named, counts.judged,
	       counts.right, counts.variables, counts.wrong_variables);
	return 0;
}
