/* The places in its text that a kernel or a module lists for patching. */
#pragma once

#include "libcommon/base/intervals.h"
#include "report/symbols/image.h"
#include "report/symbols/placement.h"

/* Each adds the sites by runtime address. */
void patch_sites_of_kernel(struct binary *vmlinux, const struct object_info *kernel, uint64_t slide,
			   struct intervals *sites);
void patch_sites_of_module(const struct placed_module *module, struct intervals *sites);
enum patch_kind patch_sites_find(struct intervals *sites, uint64_t runtime_addr, size_t size);
