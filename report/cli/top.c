#include "report/cli/top.h"

#include "format/follower.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "report/cli/browse.h"
#include "report/pack/pack.h"
#include "report/tui/terminal.h"
#include "report/tui/tui.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define READING_NS (100 * NS_PER_MS)  /* between two looks at the keyboard */
#define INTERVAL_NS (400 * NS_PER_MS) /* between two pictures, at least */
#define QUIET_NS (2 * NS_PER_S)

enum {
	FLUSHES_EACH_SECOND = 2, /* krec's */
	/* However much there is to load, it takes at most this part of the time. */
	LOAD_DIVISOR = 4,
	WAIT_MS = 50,
};

struct top {
	struct invocation *invocation;
	const char *path; /* NULL for standard input */
	const char *name;
	int fd;
	bool is_file;
	bool is_closed; /* nothing more can come */
	struct error *fault;
	struct follower follower;
	uint64_t shown_chunks;
	uint64_t sampled_ns; /* when samples last came */
	uint64_t due_ns;
};

static uint64_t now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static struct error *open_input(struct top *top)
{
	file_close(&top->fd);
	top->follower.pending.len = 0;
	top->fd = top->path ? open(top->path, O_RDONLY | O_CLOEXEC | O_NOCTTY)
			    : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	struct stat status;
	if (top->fd < 0 || fstat(top->fd, &status))
		return error_format("%s: cannot open: %s; start krec first, or run: krec -a -g -o "
				    "- | krep --top -",
				    top->name, strerror(errno));
	if (isatty(top->fd))
		return error_format("%s is a terminal; run: krec -a -g -o - | krep --top -",
				    top->name);
	top->is_file = S_ISREG(status.st_mode);
	fcntl(top->fd, F_SETPIPE_SZ, (int)MIB);
	return NULL;
}

/* The next krec puts a new file in the place of the last. */
static bool has_been_replaced(const struct top *top)
{
	struct stat old, new;
	return top->path && !fstat(top->fd, &old) && !stat(top->path, &new) &&
	       S_ISREG(new.st_mode) && old.st_ino != new.st_ino;
}

/* Returns whether more is waiting. */
static bool read_some(struct top *top, int wait_ms)
{
	AUTO_FREE uint8_t *block = xmalloc(MIB);
	const uint64_t end_ns = now_ns() + READING_NS, samples_before = top->follower.sample_chunks;
	ssize_t size = 0;
	while (!top->is_closed && now_ns() < end_ns) {
		size = poll(&(struct pollfd){ top->fd, POLLIN, 0 }, 1, wait_ms) > 0
			       ? read(top->fd, block, MIB)
			       : -2;
		if (size == -1 && errno != EINTR && errno != EAGAIN)
			top->fault = error_errno(errno, "cannot read");
		else if (size > 0)
			top->fault = follower_feed(&top->follower, block, (size_t)size);
		else if (!size && top->is_file && has_been_replaced(top))
			top->fault = open_input(top);
		top->is_closed = top->fault || (!size && !top->is_file);
		if (size <= 0)
			break;
		wait_ms = 1;
	}
	if (top->follower.sample_chunks != samples_before)
		top->sampled_ns = now_ns();
	return size > 0 && !top->is_closed;
}

static void tell_what_is_needed(struct top *top, const struct reader *reader)
{
	const struct profile *profile = top->invocation->main.selection->profile;
	AUTO_FREE bool *has_samples = xcalloc(profile->stacks.len, sizeof(bool));
	AUTO_FREE bool *is_needed = xcalloc(profile->objects.len + 1, sizeof(bool));
	for (size_t i = 0; i < profile->samples.len; i++)
		has_samples[profile->samples.stack[i]] = true;
	for (size_t stack = profile->stacks.len; stack-- > STACK_END_COUNT;) {
		has_samples[profile->stacks.data[stack].parent] |= has_samples[stack];
		is_needed[profile_frame_function(profile, profile->stacks.data[stack].frame)
				  ->object] |= has_samples[stack];
	}
	follower_keep(&top->follower, reader_summary(reader), is_needed);
}

static struct error *load(struct top *top)
{
	AUTO_BUFFER struct buffer excerpt = { 0 };
	follower_excerpt(&top->follower, &excerpt);
	top->shown_chunks = top->follower.chunk_count;
	const struct byte_store store = byte_store_from_memory(excerpt.data, excerpt.len);
	AUTO_READER struct reader *reader = NULL;
	struct error *error = reader_open(&store, &reader);
	if (error)
		return error_prefix(error, "%s", top->name);
	reader_take_as_excerpt(reader);
	error = invocation_load_reader(top->invocation, top->name, reader, LOAD_SILENTLY);
	if (!error)
		tell_what_is_needed(top, reader);
	return error;
}

static void renew(struct top *top, struct browser *browser)
{
	struct invocation *invocation = top->invocation;
	struct loaded old = invocation->main;
	const uint64_t start_ns = now_ns();
	invocation->main = (struct loaded){ 0 };
	struct error *error = load(top);
	if (error) {
		invocation_unload(invocation, &invocation->main);
		invocation->main = old;
		error_destroy(top->fault);
		top->fault = error;
		top->is_closed = true;
		return;
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes an error for none */
	browser_renew(browser, invocation->main.selection->profile,
		      replay_catalog(invocation->main.replay));
	invocation_unload(invocation, &old);
	top->due_ns = start_ns + MAX(INTERVAL_NS, LOAD_DIVISOR * (now_ns() - start_ns));
}

static void put_status(struct buffer *out, const struct top *top, const struct browser *browser)
{
	const uint64_t quiet_ns = now_ns() - top->sampled_ns;
	if (top->fault)
		buffer_printf(out, "stopped: %s", top->fault->message);
	else if (top->follower.has_ended || top->is_closed)
		buffer_put_text(out, top->follower.has_ended ? "ended" : "ended early");
	else if (browser_is_frozen(browser))
		buffer_put_text(out, "frozen");
	else if (quiet_ns > QUIET_NS)
		buffer_printf(out, "no samples for %.0f s", (double)quiet_ns / NS_PER_S);
	else
		buffer_printf(out, "live, last %g s",
			      (double)top->invocation->request->window_ns / NS_PER_S);
	if (top->follower.has_dropped_names)
		buffer_put_text(out, "; some names were dropped to save memory");
}

static bool advance(void *context, struct browser *browser, struct buffer *status)
{
	struct top *top = context;
	const bool has_more = read_some(top, 0);
	/* A recording that has just begun has nothing to show yet. */
	const bool has_news =
		top->shown_chunks != top->follower.chunk_count && top->follower.sample_chunks;
	if (has_news && now_ns() >= top->due_ns && browser_takes_news(browser))
		renew(top, browser);
	put_status(status, top, browser);
	return has_more;
}

static struct error *save(void *context, int fd)
{
	const struct loaded *shown = &((struct top *)context)->invocation->main;
	AUTO_SELECTION struct selection *all =
		selection_create(shown->selection->profile, &(struct filter){ .all_events = true });
	struct pack_result result;
	return pack_write(all, replay_catalog(shown->replay), &(struct pack_options){ 0 }, fd,
			  &result);
}

/* The terminal is left alone until then, for whoever asks for a password. */
static struct error *await_start(struct top *top)
{
	const bool needs_samples = top->invocation->request->symbol;
	for (uint64_t begun_ns = 0; !top->is_closed && !top->follower.has_ended;) {
		const bool has_more = read_some(top, WAIT_MS);
		begun_ns = begun_ns ?: top->follower.chunk_count ? now_ns() : 0;
		const bool has_waited = begun_ns && now_ns() - begun_ns > QUIET_NS;
		if (top->follower.sample_chunks ? !has_more || has_waited
						: has_waited && !needs_samples)
			break;
		if (top->is_file && !has_more)
			poll(NULL, 0, WAIT_MS);
	}
	if (top->follower.chunks.len)
		return NULL;
	return top->fault ? error_prefix(TAKE(top->fault), "%s", top->name)
			  : error_format("%s ended before a recording began", top->name);
}

struct error *top_run(struct invocation *invocation)
{
	const struct request *request = invocation->request;
	const char *path = strcmp(request->files.data[0], "-") == 0 ? NULL : request->files.data[0];
	struct top top = { invocation, path, path ?: "standard input", .fd = -1,
			   .follower.flushes = (uint32_t)MIN(
				   FLUSHES_EACH_SECOND * request->window_ns / NS_PER_S + 2,
				   (uint64_t)INT32_MAX) };
	invocation->progress.enabled = false;
	struct error *error = terminal_check() ?: open_input(&top) ?: await_start(&top) ?: load(&top);
	if (!error) {
		struct browser_options options = browse_options(invocation);
		options.live = (struct browser_live){ advance, save, &top };
		top.sampled_ns = now_ns();
		error = tui_run(&options, request->symbol);
	}
	file_close(&top.fd);
	error_destroy(top.fault);
	follower_deinit(&top.follower);
	return error;
}
