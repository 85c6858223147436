/* One run of krec, from forking COMMAND to the finished file. */
#pragma once

#include "libcommon/base/progress.h"
#include "record/events/tracefs.h"
#include "record/recorder.h"
#include "record/workload.h"

/* What the top level may read. All zeros may be passed to session_deinit(). It must not move. */
struct session {
	const struct settings *settings;
	struct notes notes;
	struct workload workload;
	struct perf_features features;
	struct tracefs tracefs;
	event_spec_vec specs;
	struct target target;
	struct sampler sampler;
	struct queue *queue;
	struct pins *pins;
	struct drain *drain;
	struct watch *watch;
	struct recorder recorder;
	struct sink_context sink_context;
	struct destination destination;

	uint64_t processed_ns; /* every record up to this time has been */
	uint64_t flushed_ns;
	uint64_t dump_ns; /* when a dump was asked for, or 0 */
	bool command_ended_it;
};

enum session_state {
	SESSION_RUNNING,
	SESSION_WANTS_DUMP,
	SESSION_OVER,
};

/* Sets everything up and starts sampling. Call session_deinit() also after an error. */
MUST_USE struct error *session_start(struct session *session, const struct settings *settings);
/* Waits a moment, and works through what has arrived. */
enum session_state session_step(struct session *session);
MUST_USE struct error *session_dump(struct session *session, struct recording *ret);
MUST_USE struct error *session_stop(struct session *session, struct recording *ret);
void session_deinit(struct session *session);
