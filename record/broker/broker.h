/*
 * The half of krec that keeps its privileges. It holds the events, COMMAND, the output and the
 * terminal, and does for the worker what protocol.h lists. It reads nothing that other users wrote:
 * only the kernel's own records and files. docs/security.md has the whole picture.
 */
#pragma once

#include "record/broker/kcore.h"
#include "record/broker/outputs.h"
#include "record/broker/sampler.h"
#include "record/host/workload.h"

/* Borrowed while the broker serves. */
struct broker_input {
	const struct settings *settings;
	struct sampler *sampler;
	struct workload *workload;
	struct outputs *outputs;
	const struct kcore *kcore; /* or NULL */
	uint32_t worker_pid;
	int socket;
	int log_fd; /* see console.h; the broker closes it */
};

struct broker_result {
	bool command_ended_it;
	/* A thread waits for a file system, so all that was borrowed must stay until the exit. */
	bool is_stuck;
};

/* Serves the worker until that has closed the socket. */
MUST_USE struct error *broker_serve(const struct broker_input *input, struct broker_result *ret);
