/* tests/tools/python-layout prints a row from a version's headers, and test-full compares them. */
#include "record/bpf/python_layout.h"

#include "libcommon/base/compiler.h"

/* clang-format off */
static const struct python_layout layouts[] = {
	/*                                      thread   C frame  frame                 code                    text */
	{  9, PYTHON_RUNS_OF_ONE,         false, 176, 24,  0,  0, 108, 32, 24, 104,  0, 40, 112, 104, 120,   0, 48, 72 },
	{ 10, PYTHON_RUNS_OF_ONE,         false, 176, 24,  0,  0, 100, 32, 24,  96,  0, 40, 112, 104, 120,   0, 48, 72 },
	{ 11, PYTHON_RUNS_TO_FLAG,        true,  152, 56,  8, 16,  69, 32, 48,  56, 68, 72, 128, 112, 136, 184, 48, 72 },
	{ 12, PYTHON_RUNS_TO_ENTRY_FRAME, true,  136, 56,  0,  8,  71,  0,  8,  56, 70, 68, 128, 112, 136, 192, 40, 56 },
	{ 13, PYTHON_RUNS_TO_ENTRY_FRAME, false, 152, 72,  0,  0,  71,  0,  8,  56, 70, 68, 128, 112, 136, 200, 40, 56 },
	{ 14, PYTHON_RUNS_TO_ENTRY_FRAME, false, 152, 72,  0,  0,  75,  0,  8,  56, 74, 68, 128, 112, 136, 208, 40, 56 },
};
/* clang-format on */

const struct python_layout *python_layout_find(uint32_t minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}
