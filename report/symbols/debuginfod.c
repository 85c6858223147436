#include "report/symbols/debuginfod.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

/* How long a server may send nothing, unless DEBUGINFOD_TIMEOUT says otherwise. */
#define DEFAULT_TIMEOUT_S 15

struct debuginfod {
	debuginfod_client *client; /* NULL if the servers are not to be asked */
	__typeof__(&debuginfod_find_debuginfo) find_debug_file, find_binary;
	__typeof__(&debuginfod_find_source) find_source;
	__typeof__(&debuginfod_end) end;
	struct progress *progress;
	uint64_t timeout_s;

	/* The download under way. */
	const char *name;
	long received;
	uint64_t received_ns;
	bool timed_out;
};

/* The library stays loaded: libcurl, beneath it, does not unload cleanly. */
static void *find_function(const char *name)
{
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
	return library ? dlsym(library, name) : NULL;
}

#define FUNCTION(name) ((__typeof__(&name))find_function(#name))

static int show_progress(debuginfod_client *client, long received, long total)
{
	struct debuginfod *debuginfod = FUNCTION(debuginfod_get_user_data)(client);
	const uint64_t now_ns = clock_now_ns();
	/* Until the transfer starts, the total is not known and `received` merely counts calls. */
	if (total > 0 && received != debuginfod->received) {
		debuginfod->received = received;
		debuginfod->received_ns = now_ns;
	}
	if (total > 0)
		progress_update(debuginfod->progress, "debuginfod: %s, %s of %s", debuginfod->name,
				text_size((uint64_t)received).text,
				text_size((uint64_t)total).text);
	else
		progress_update(debuginfod->progress, "debuginfod: asking for %s",
				debuginfod->name);
	debuginfod->timed_out =
		debuginfod->timeout_s &&
		(now_ns - debuginfod->received_ns) / NS_PER_S >= debuginfod->timeout_s;
	return debuginfod->timed_out;
}

static struct debuginfod *create(struct catalog *catalog)
{
	struct debuginfod *debuginfod = xcalloc(1, sizeof(*debuginfod));
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (catalog->options.no_debuginfod || !urls || !urls[strspn(urls, " ")])
		return debuginfod;
	if (!FUNCTION(debuginfod_get_user_data)) {
		catalog_warn(catalog, NULL, "install libdebuginfod1, or pass --no-debuginfod",
			     "DEBUGINFOD_URLS is set, but %s cannot be loaded", DEBUGINFOD_SONAME);
		return debuginfod;
	}
	*debuginfod = (struct debuginfod){
		.client = FUNCTION(debuginfod_begin)(),
		.find_debug_file = FUNCTION(debuginfod_find_debuginfo),
		.find_binary = FUNCTION(debuginfod_find_executable),
		.find_source = FUNCTION(debuginfod_find_source),
		.end = FUNCTION(debuginfod_end),
		.progress = catalog->options.progress,
	};
	const char *timeout = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
	if (!timeout || !parse_u64(timeout, &debuginfod->timeout_s))
		debuginfod->timeout_s = DEFAULT_TIMEOUT_S;
	if (debuginfod->client) {
		FUNCTION(debuginfod_set_user_data)(debuginfod->client, debuginfod);
		FUNCTION(debuginfod_set_progressfn)(debuginfod->client, show_progress);
	}
	return debuginfod;
}

static void give_up(struct catalog *catalog, int errnum)
{
	struct debuginfod *debuginfod = catalog->debuginfod;
	catalog_warn(catalog, NULL,
		     "check DEBUGINFOD_URLS, raise DEBUGINFOD_TIMEOUT, or pass --no-debuginfod",
		     "debuginfod failed for %s (%s), and was not asked again", debuginfod->name,
		     debuginfod->timed_out || errnum == ETIME ? "timed out" : strerror(errnum));
	debuginfod->end(TAKE(debuginfod->client));
}

char *debuginfod_fetch(struct image *image, const struct build_id *id, enum debuginfod_kind kind,
		       const char *source_path)
{
	struct catalog *catalog = image->catalog;
	if (!id->size || id->is_content_hash)
		return NULL;
	if (!catalog->debuginfod)
		catalog->debuginfod = create(catalog);
	struct debuginfod *debuginfod = catalog->debuginfod;
	if (!debuginfod->client)
		return NULL;
	debuginfod->name = text_basename(source_path ?: image->info.path);
	debuginfod->received = 0;
	debuginfod->received_ns = clock_now_ns();
	debuginfod->timed_out = false;
	char *path = NULL;
	int fd;
	if (kind == DEBUGINFOD_SOURCE)
		fd = debuginfod->find_source(debuginfod->client, id->bytes, id->size, source_path,
					     &path);
	else if (kind == DEBUGINFOD_BINARY)
		fd = debuginfod->find_binary(debuginfod->client, id->bytes, id->size, &path);
	else
		fd = debuginfod->find_debug_file(debuginfod->client, id->bytes, id->size, &path);
	progress_clear(debuginfod->progress);
	if (fd >= 0) {
		close(fd);
		return path;
	}
	if (debuginfod->timed_out || (fd != -ENOENT && fd != -EFBIG))
		give_up(catalog, -fd);
	return NULL;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	if (debuginfod && debuginfod->client)
		debuginfod->end(debuginfod->client);
	free(debuginfod);
}
