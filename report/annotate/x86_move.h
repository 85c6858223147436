/* For x86.c. */
#pragma once

#include "report/annotate/move.h"

#include <Zydis/Zydis.h>

/* For an instruction of 64-bit code at that address. */
struct move move_of_x86(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
			uint64_t addr);
