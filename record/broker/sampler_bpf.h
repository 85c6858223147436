/*
 * Puts the BPF program on the sampler's events. An event that has a program loses the samples that
 * fall into other work of BPF's, and nothing tells of them. So it goes only where it is needed:
 *
 *   on whole CPUs    to those that the worker names, and for as long as it does;
 *   on threads       to the interpreter's own, and so to all that those start later;
 *   at switches      everywhere, since no other program can be running there;
 *   for deep stacks  everywhere.
 *
 * A child has copies of its parent's events, and no program can be put on a copy. An interpreter
 * that is such a child gets *twins*: new events of the same streams, with the program. The worker
 * then passes over the samples of the copies.
 */
#pragma once

#include "record/broker/sampler.h"

/* Loads the program unless that has been done. The error has a cause and a remedy. */
MUST_USE struct error *sampler_bpf_load(struct sampler *sampler, const struct settings *settings);
/* Loads it if the sizing asks for deep stacks, or else says why those cannot be had. */
void sampler_bpf_prepare_deep_stacks(struct sampler *sampler, const struct settings *settings,
				     struct notes *notes);
/* The numbers are sorted. Returns on how many CPUs a user's event then has the program. */
uint32_t sampler_bpf_place(struct sampler *sampler, enum bpf_place place, const u32_vec *numbers);
/* Call it after opening events, once the rings are mapped. Without the program it does nothing. */
void sampler_bpf_update(struct sampler *sampler);
void sampler_bpf_deinit(struct sampler *sampler);
