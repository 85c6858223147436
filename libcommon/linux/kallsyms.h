/* Splits kallsyms into the kernel, each module, each BPF program and each trampoline. */
#pragma once

#include "libcommon/base/symtab.h"
#include "libcommon/linux/address_space.h"

/* Where per-CPU variables have offsets for addresses, those are below this. */
#define KALLSYMS_PER_CPU_LIMIT (UINT64_C(16) << 20)

/* One body of kernel code. */
struct kernel_unit {
	enum object_kind kind;
	char *name;	      /* "" for the kernel itself */
	struct symtab symtab; /* frozen, with sizes; variables too */
	/*
	 * Where its code is. This comes from its symbols, since /proc/modules does not give bounds.
	 * A last function, whose size nothing tells, is taken to end with its page.
	 */
	struct address_space text;
	/* The kernel's boot code: still on the first CPU's idle stack, but its memory is freed. */
	struct mapping boot_text;
	/* The scheduler and the functions that only sleep, which /proc leaves out of stacks. */
	struct mapping sched_text;
	/* Of the kernel's tables of patch sites, which a vmlinux without symbols does not show. */
	VEC(struct module_section) bounds;
};

typedef VEC(struct kernel_unit *) kernel_unit_vec;

/*
 * Appends the units, which the caller then owns: the kernel first, unless skip_kernel. Appends
 * nothing if the addresses are hidden. The text may be hostile.
 */
void kallsyms_parse(const void *text, size_t size, bool skip_kernel, kernel_unit_vec *out);

/* A unit of one function, as a KSYMBOL record announces it. */
struct kernel_unit *kernel_unit_create(enum object_kind kind, const char *name,
				       uint64_t runtime_addr, uint64_t size);
void kernel_unit_destroy(struct kernel_unit *unit);
/* Sets kind, path, runtime_addr, size, and the kernel's bounds as sections. It borrows. */
void kernel_unit_describe(const struct kernel_unit *unit, struct object_info *info);

/* Whether the symbol only names the padding before a function. */
bool kallsyms_is_padding(const char *name);
