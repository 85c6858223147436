#include "report/output/views.h"

const struct exporter exporter_table[] = {
	{ "folded", folded_write, .takes_base = true, .counts_samples = true },
	{ 0 },
};
