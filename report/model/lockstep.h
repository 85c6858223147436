/*
 * How much noisier a profile's counts are than those of independent samples.
 *
 * A timer ticks evenly, and so does a program's main loop. While a whole number of ticks nearly
 * fits a round of the loop, the samples keep falling on the same few points of it, and a function
 * gains or loses many at once. The two drift in and out of step, so it shows within one recording:
 * neighbouring stretches of it differ by more than chance.
 */
#pragma once

#include "report/model/selection.h"

/*
 * The variance of the functions' self counts, in units of that of independent samples. It is 1 if
 * there are too few samples to tell, and if functions mostly run for longer than a tick: a timer
 * measures such runs well, and the stretches differ because the program has phases.
 */
double lockstep_variance(const struct selection *selection);
