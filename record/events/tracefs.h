/* Tracepoints, as tracefs describes them. */
#pragma once

#include "record/host/folder.h"

struct tracefs {
	char *dir; /* NULL if krec cannot read one */
	int mount_fd;
};

/* Where none is mounted, makes a mount that no other process sees and that ends with krec. */
void tracefs_init(struct tracefs *tracefs);
void tracefs_deinit(struct tracefs *tracefs);
/* What to do if there is none to read. Static. */
const char *tracefs_remedy(void);

/* The names, as SYSTEM:NAME, of the tracepoints that match two shell patterns. */
struct folder tracefs_match(const char *dir, const char *system, const char *name);
/* The tracepoint's perf config, or NO_ID. `dir` may be NULL. */
uint32_t tracefs_find_id(const char *dir, const char *system, const char *name);
/* The text that describes its fields, for the caller to free, or NULL. */
char *tracefs_read_format(const char *dir, const char *system, const char *name);
/* Where a field lies in the tracepoint's raw data, or NO_ID. */
uint32_t tracefs_find_field(const char *dir, const char *system, const char *name,
			    const char *field);
