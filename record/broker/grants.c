#include "record/broker/grants.h"

#include "libcommon/base/file.h"
#include "libcommon/linux/proc_text.h"
#include "record/bpf/loader.h"
#include "record/broker/bpf_sizes.h"
#include "record/broker/file_grants.h"
#include "record/broker/jit_grants.h"
#include "record/broker/protocol.h"
#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/host/proc_access.h"
#include "record/host/system_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

bool grants_follow(const struct grants *grants, const struct perf_sideband *record)
{
	const bool is_members = members_follow(grants->members, record);
	if (is_members && grants->arguments && record->type == PERF_RECORD_COMM &&
	    record->comm.is_exec && !machine_self()->proc_is_foreign)
		exec_arguments_want(grants->arguments, record->comm.pid, record->origin.time_ns);
	return is_members && record->type == PERF_RECORD_MMAP2 && record->mmap.executable &&
	       mapped_files_add(grants->files,
				mapped_files_key(&record->mmap, record->origin.time_ns),
				&record->mmap);
}

static int grant_system_file(const struct grants *grants, const struct message *request,
			     struct message *reply)
{
	if (request->value >= SYSTEM_FILE_COUNT || request->payload.len >= PATH_MAX)
		return EINVAL;
	const enum system_file file = (enum system_file)request->value;
	if (system_file_is_private(file) &&
	    (machine_self()->proc_is_foreign || !members_holds(grants->members, request->id)))
		return EACCES;
	AUTO_FREE char *name = request->payload.len ? xstrndup((const char *)request->payload.data,
							       request->payload.len)
						    : xstrdup("");
	if (!message_put_fd(reply, system_file_open_large(file, name)))
		return 0;
	return system_file_read_here(file, request->id, name, &reply->payload) ? 0 : ENOENT;
}

static int grant_maps(const struct grants *grants, const struct message *request,
		      struct message *reply)
{
	const uint32_t member = members_find_thread(grants->members, request->id);
	if (!member && (!grants->shows_all_maps || machine_self()->proc_is_foreign))
		return EACCES;
	reply->id = member ?: proc_find_live_thread(request->id);
	proc_read_maps(reply->id, &reply->payload);
	AUTO_BUFFER struct buffer path = { 0 };
	struct cursor in = cursor_make(reply->payload.data, reply->payload.len);
	for (struct perf_mmap mmap; member && proc_text_next_mapping(&in, &path, &mmap);) {
		mmap.pid = mmap.tid = member;
		if (mmap.executable)
			mapped_files_add(grants->files, mapped_files_key(&mmap, request->value),
					 &mmap);
	}
	return 0;
}

static int grant_memory(const struct grants *grants, const struct message *request,
			struct message *reply)
{
	if (request->extent > PROTOCOL_MAX_TRANSFER)
		return EINVAL;
	const uint32_t tid =
		machine_self()->proc_is_foreign ? request->id : proc_find_live_thread(request->id);
	if (!members_holds(grants->members, tid))
		return EACCES;
	vec_reserve(&reply->payload, request->extent);
	reply->payload.len =
		proc_read_memory(tid, request->value, reply->payload.data, request->extent);
	return 0;
}

/* The descriptor stays with the memory that it was opened on, whatever the process runs later. */
static int open_memory(const struct grants *grants, const struct message *request,
		       struct message *reply)
{
	const uint32_t tid = members_find_thread(grants->members, request->id);
	if (!tid || tid == machine_self()->pid)
		return EACCES;
	AUTO_FREE char *path = xasprintf("/proc/%u/mem", tid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno;
	sideband_catch_up(grants->sideband);
	return members_holds(grants->members, tid) ? message_put_fd(reply, dup(fd)) : EACCES;
}

/* Whether a path means the same file to the thread as to krec. */
static bool shares_paths(uint32_t tid)
{
	return machine_inode("/proc/%u/ns/mnt", tid) == machine_inode("/proc/self/ns/mnt") &&
	       machine_inode("/proc/%u/root", tid) == machine_inode("/");
}

/* The worker chooses only among the layouts, so it cannot aim the program at other memory. */
static int add_python(const struct grants *grants, const struct message *request,
		      struct message *reply)
{
	const struct python_layout *layout = python_layout_find((uint32_t)request->value);
	if (!layout || !grants->bpf || !*grants->bpf)
		return EINVAL;
	const uint32_t tid = members_find_thread(grants->members, request->id);
	struct proc_stat stat;
	if (!tid || !proc_read_stat(tid, &stat) || !stat.stack_start)
		return EACCES;
	const struct added_python added = { { stat.stack_start, stat.code_end },
					    shares_paths(tid) ? stat.start_unix_ns : 0 };
	buffer_put(&reply->payload, &added, sizeof(added));
	return loader_set_python(*grants->bpf, &added.family, layout);
}

static int grant_arguments(const struct grants *grants, const struct message *request,
			   struct message *reply)
{
	if (!grants->arguments)
		return EACCES;
	return exec_arguments_take(grants->arguments, request->id, request->value, &reply->payload)
		       ? 0
		       : ENOENT;
}

static int keep_files(const struct grants *grants, const struct message *request,
		      struct message *reply)
{
	(void)reply;
	mapped_files_keep(grants->files, (const void *)request->payload.data,
			  request->payload.len / sizeof(uint64_t), request->value);
	return 0;
}

static int list_gone_threads(const struct grants *grants, const struct message *request,
			     struct message *reply)
{
	(void)grants;
	struct cursor in = cursor_make(request->payload.data, request->payload.len);
	while (cursor_left(&in)) {
		const pid_t tid = (pid_t)cursor_u32(&in);
		if (tid > 0 && kill(tid, 0) && errno == ESRCH)
			buffer_put(&reply->payload, &tid, sizeof(tid));
	}
	return 0;
}

static int grant_kernel_text(const struct grants *grants, const struct message *request,
			     struct message *reply)
{
	if (request->value % PROTOCOL_PAGE_SIZE ||
	    request->extent > PROTOCOL_MAX_TRANSFER / PROTOCOL_PAGE_SIZE)
		return EINVAL;
	if (!grants->kcore)
		return EACCES;
	for (uint64_t i = 0; i < request->extent; i++) {
		uint8_t *page = buffer_extend(&reply->payload, PROTOCOL_PAGE_SIZE);
		if (!kcore_read(grants->kcore, request->value + i * PROTOCOL_PAGE_SIZE, page,
				PROTOCOL_PAGE_SIZE))
			memset(page, 0, PROTOCOL_PAGE_SIZE);
	}
	return 0;
}

static int grant_bpf_sizes(const struct grants *grants, const struct message *request,
			   struct message *reply)
{
	(void)grants;
	(void)request;
	bpf_sizes_list(&reply->payload);
	return 0;
}

int grants_answer(const struct grants *grants, const struct message *request, struct message *reply)
{
	static grant_function *const functions[REQUEST_COUNT] = {
		[REQUEST_SYSTEM_FILE] = grant_system_file,
		[REQUEST_MAPS] = grant_maps,
		[REQUEST_MEMORY] = grant_memory,
		[REQUEST_OPEN_MEMORY] = open_memory,
		[REQUEST_ADD_PYTHON] = add_python,
		[REQUEST_ARGUMENTS] = grant_arguments,
		[REQUEST_FIND_FILE] = file_grants_find,
		[REQUEST_OPEN_FILE] = file_grants_open,
		[REQUEST_KEEP_FILES] = keep_files,
		[REQUEST_JIT_ATTACH] = jit_grants_attach,
		[REQUEST_JIT_MAP] = jit_grants_open,
		[REQUEST_JIT_DUMP] = jit_grants_open,
		[REQUEST_JIT_RELEASE] = jit_grants_release,
		[REQUEST_GONE_THREADS] = list_gone_threads,
		[REQUEST_KERNEL_TEXT] = grant_kernel_text,
		[REQUEST_BPF_SIZES] = grant_bpf_sizes,
	};
	if (request->code >= REQUEST_COUNT || !functions[request->code])
		return EINVAL;
	/* A process may just have left the members, for a setuid program. */
	sideband_catch_up(grants->sideband);
	return functions[request->code](grants, request, reply);
}
