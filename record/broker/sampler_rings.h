/* The sampler's CPUs and their rings, as large as krec may lock them. */
#pragma once

#include "record/broker/sampler.h"

/* Lists the CPUs, settles the table's sizing and opens the rings. */
MUST_USE struct error *sampler_open_rings(struct sampler *sampler,
					  const struct sampler_input *input);
void sampler_close_rings(struct sampler *sampler);
