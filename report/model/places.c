#include "report/model/places.h"

#include "libcommon/base/text.h"
#include "libcommon/sched/kernel_roles.h"
#include "report/model/names.h"

#include <ctype.h>

enum {
	CALLERS_IN_PATH = 8,
	KERNEL_FRAMES_IN_PATH = 3,
};

enum layer {
	LAYER_PLUMBING, /* the scheduler, system call entry, and frames without any name */
	LAYER_KERNEL,
	LAYER_RUNTIME,
	LAYER_OWN,
};

/* A walk from the leaf outwards, through inlined functions too. */
struct walk {
	const struct profile *profile;
	uint32_t stack;
	uint32_t level; /* those of the frame that are left */
	uint32_t frame;
	str_id name;
	enum layer layer;
	bool has_looked, has_runtime_frames;
};

static bool is_runtime_library(const char *name)
{
	return text_starts_with_any(name,
				    "libc.so libc-2 libc.musl libpthread librt. librt- ld-linux "
				    "ld-musl ld-2 libstdc++ libc++ libgcc_s libgomp [vdso]");
}

/* For the runtimes that are linked into the program. */
static bool is_runtime_function(const char *name)
{
	static const char wrappers[] = " read write readv writev pread pread64 pwrite pwrite64 "
				       "recv recvfrom recvmsg send sendto "
				       "sendmsg accept accept4 connect poll ppoll select pselect "
				       "epoll_wait epoll_pwait sleep "
				       "usleep nanosleep clock_nanosleep pause sigsuspend sigwait "
				       "wait waitpid wait3 wait4 waitid "
				       "fsync fdatasync flock fcntl open open64 openat close ioctl "
				       "syscall sched_yield fork "
				       "vfork clone clone3 start_thread _start ";
	if (text_starts_with_any(name,
				 "__ _IO_ pthread_ sem_ futex_ lll_ std:: core:: <std:: runtime. "
				 "runtime/ syscall. sync. internal/ time.Sleep"))
		return true;
	const size_t len = strlen(name);
	for (const char *at = wrappers; len && (at = strstr(at + 1, name));)
		if (at[-1] == ' ' && at[len] == ' ')
			return true;
	return false;
}

/* Of Python and Java, the parts of their own libraries in which any program waits. */
static bool is_standard_routine(const struct profile *profile, uint32_t frame, const char *name)
{
	const struct profile_line *line = frame_line(profile, frame, 0);
	return !line || text_starts_with_any(name, "java. jdk. sun.") ||
	       text_starts_with_any(
		       text_basename(profile_text(profile, line->file)),
		       "threading.py queue.py selectors.py socket.py ssl.py subprocess.py");
}

static enum layer layer_of(const struct profile *profile, uint32_t frame, const char *name)
{
	const struct profile_object *object = profile_frame_object(profile, frame);
	if (object_traits[object->kind].is_unknown)
		return LAYER_PLUMBING;
	if (!object_kind_is_kernel(object->kind))
		return is_runtime_library(profile_text(profile, object->name)) ||
				       (object_traits[object->kind].is_runtime
						? is_standard_routine(profile, frame, name)
						: is_runtime_function(name))
			       ? LAYER_RUNTIME
			       : LAYER_OWN;
	const enum kernel_role role = kernel_role_of(name);
	return role >= ROLE_TRACING && role <= ROLE_ENTRY ? LAYER_PLUMBING : LAYER_KERNEL;
}

/* Under Python or Java, no native code is the program's own. */
static bool serves_a_runtime(struct walk *walk)
{
	const struct profile *profile = walk->profile;
	if (object_traits[profile_frame_object(profile, walk->frame)->kind].is_runtime) {
		walk->has_looked = walk->has_runtime_frames = true;
		return false;
	}
	for (uint32_t at = walk->stack; !walk->has_looked && !profile_stack_is_root(at);
	     at = profile->stacks.data[at].parent)
		walk->has_runtime_frames |=
			object_traits[profile_frame_object(profile, profile->stacks.data[at].frame)
					      ->kind]
				.is_runtime;
	walk->has_looked = true;
	return walk->has_runtime_frames;
}

/* The JVM's own threads have no other frames to tell what they wait for. */
static bool is_threads_purpose(const char *name)
{
	return text_starts_with_any(name, "java.lang.ref.Finalizer$FinalizerThread.run "
					  "java.lang.ref.Reference$ReferenceHandler.run "
					  "jdk.internal.ref.CleanerImpl.run");
}

static bool step(struct walk *walk)
{
	const struct profile *profile = walk->profile;
	if (!walk->level) {
		if (profile_stack_is_root(walk->stack))
			return false;
		walk->frame = profile->stacks.data[walk->stack].frame;
		walk->stack = profile->stacks.data[walk->stack].parent;
		const bool is_kernel =
			object_kind_is_kernel(profile_frame_object(profile, walk->frame)->kind);
		walk->level = is_kernel ? 1 : frame_levels(profile, walk->frame);
	}
	walk->name = frame_name(profile, walk->frame, --walk->level);
	walk->layer = layer_of(profile, walk->frame, profile_text(profile, walk->name));
	if (walk->layer == LAYER_RUNTIME && is_threads_purpose(profile_text(profile, walk->name)))
		walk->layer = LAYER_OWN;
	if (walk->layer == LAYER_OWN && serves_a_runtime(walk))
		walk->layer = LAYER_RUNTIME;
	return true;
}

static bool step_to(struct walk *walk, enum layer layer)
{
	while (step(walk))
		if (walk->layer == layer)
			return true;
	return false;
}

static bool names_a_lock(const char *name)
{
	static const char *const parts[] = { "mutex_lock", "mutex_timedlock",  "mutex_clocklock",
					     "lll_lock",   "rwlock_",	       "Mutex",
					     "RwLock",	   "locks_lock_inode", "fcntl_setlk" };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstr(name, parts[i]))
			return true;
	return false;
}

static bool mentions_lock(const char *name)
{
	for (const char *at = name; (at = strstr(at, "lock")); at++)
		if (at == name || !isalpha((unsigned char)at[-1]))
			return true;
	return strstr(name, "Lock");
}

/* Those that take a file system's freeze protection. Such a semaphore has other users too. */
static bool starts_a_write(const char *name)
{
	return text_starts_with_any(name,
				    "vfs_ do_iter_write mnt_want_write sb_start_ __sb_start_ "
				    "do_sendfile do_splice io_write aio_write do_sys_ftruncate "
				    "do_ftruncate xfs_trans_alloc ext4_page_mkwrite");
}

struct place_in_code places_find(const struct profile *profile, uint32_t stack)
{
	struct place_in_code place = { .frame = profile->stacks.data[stack].frame };
	struct walk walk = { profile, .stack = stack };
	uint64_t kernel_path = 0;
	size_t kernel_frames = 0;
	bool on_percpu_semaphore = false;
	while (step(&walk) && walk.layer != LAYER_OWN) {
		const char *name = profile_text(profile, walk.name);
		place.takes_lock |= names_a_lock(name);
		place.awaits_end |= text_starts_with_any(
			name + strspn(name, "_"), "do_wait sigsuspend do_sigtimedwait do_sys_pause "
						  "pthread_join pthread_clockjoin");
		if (walk.layer != LAYER_KERNEL)
			continue;
		place.reason = place.reason ?: walk.name;
		place.ends_threads |= text_starts_with(name, "zap_other_threads");
		place.sends_signal |= text_starts_with_any(name, "complete_signal __send_signal");
		place.sends_signal &= !text_starts_with(name, "do_notify_parent");
		place.is_frozen |= on_percpu_semaphore && starts_a_write(name);
		on_percpu_semaphore =
			strstr(name, "percpu_rwsem_wait") || strstr(name, "percpu_down_read");
		if (kernel_frames++ < CALLERS_IN_PATH)
			kernel_path = hashmap_key(kernel_path, walk.name);
	}
	if (walk.layer != LAYER_OWN) {
		place.path = kernel_path;
		return place;
	}
	place.own = walk.name;
	place.frame = walk.frame;
	for (size_t i = 0; !i || (i <= CALLERS_IN_PATH && step_to(&walk, LAYER_OWN)); i++) {
		place.path = hashmap_key(place.path, walk.name);
		place.caller = i == 1 ? walk.name : place.caller;
		place.mentions_lock |= mentions_lock(profile_text(profile, walk.name));
	}
	return place;
}

/* Returns how many it appended after `start`. */
static size_t put_layer(struct buffer *out, size_t start, struct walk walk, enum layer layer,
			size_t max)
{
	size_t count = 0;
	for (str_id last = 0; count < max && step_to(&walk, layer); last = walk.name) {
		const char *name = profile_text(walk.profile, walk.name);
		const bool is_system_call =
			layer == LAYER_KERNEL && count &&
			text_starts_with_any(name, "__x64_sys_ __arm64_sys_ __do_sys_ __se_sys_");
		if (walk.name == last || is_system_call)
			continue;
		buffer_printf(out, "%s%s", out->len > start ? " < " : "", name);
		count++;
	}
	return count;
}

void places_put_kernel_path(struct buffer *out, const struct profile *profile, uint32_t stack,
			    size_t max)
{
	put_layer(out, out->len, (struct walk){ profile, .stack = stack }, LAYER_KERNEL, max);
}

void places_put_callers(struct buffer *out, const struct profile *profile, uint32_t stack,
			size_t max)
{
	struct walk walk = { profile, .stack = stack };
	if (step_to(&walk, LAYER_OWN))
		put_layer(out, out->len, walk, LAYER_OWN, max);
}

void places_put_path(struct buffer *out, const struct profile *profile, uint32_t stack, size_t max)
{
	const struct walk walk = { profile, .stack = stack };
	const struct place_in_code place = places_find(profile, stack);
	const size_t start = out->len;
	const bool is_plain =
		place.own &&
		text_starts_with_any(profile_text(profile, place.reason),
				     "futex_ signal_wake_up complete_signal __send_signal");
	const size_t in_kernel =
		is_plain ? 0
			 : put_layer(out, start, walk, LAYER_KERNEL,
				     place.own ? MIN(max - 1, (size_t)KERNEL_FRAMES_IN_PATH) : max);
	if (!put_layer(out, start, walk, LAYER_OWN, max - in_kernel) && out->len == start)
		put_layer(out, start, walk, LAYER_RUNTIME, max);
	if (out->len == start)
		buffer_put_text(out, profile_text(profile, frame_name(profile, place.frame, 0)));
}

struct place_in_code place_cache_find(struct place_cache *cache, const struct profile *profile,
				      uint32_t stack)
{
	const uint32_t index = hashmap_intern(&cache->by_stack, stack, (uint32_t)cache->places.len);
	if (index == cache->places.len)
		vec_push(&cache->places, places_find(profile, stack));
	return cache->places.data[index];
}

void place_cache_deinit(struct place_cache *cache)
{
	vec_deinit(&cache->places);
	hashmap_deinit(&cache->by_stack);
}
