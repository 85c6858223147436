#include "record/bpf/loader.h"

#include "libcommon/base/alloc.h"
#include "libcommon/linux/kernel_abi.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The Makefile names the compiled program. Without clang, that is an empty file. */
#ifndef BPF_OBJECT
#define BPF_OBJECT "/dev/null"
#endif
__asm__(".pushsection .rodata\n.balign 8\nbpf_object_start:\n.incbin \"" BPF_OBJECT "\"\n"
	"bpf_object_end:\n.popsection");
extern const char bpf_object_start[] __attribute__((visibility("hidden")));
extern const char bpf_object_end[] __attribute__((visibility("hidden")));

struct loaded_bpf {
	struct bpf_object *object;
	struct bpf_program *programs[EXTRA_RING_COUNT];
	struct bpf_map *outputs;
	struct bpf_map *pythons;
};

static struct error *refusal(void)
{
	return error_format("BPF is not permitted; %s", remedy_for_refusal(CAP_BPF));
}

/* Says so before libbpf has spent its time. */
static struct error *find_obstacle(size_t object_size)
{
	if (!object_size)
		return error_format("this krec was built without clang, and so without BPF; "
				    "install clang and build it again");
	if (!machine_has_capability(CAP_SYS_ADMIN) && !machine_has_capability(CAP_BPF))
		return refusal();
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return error_format("the kernel has no BTF in /sys/kernel/btf; use one that is "
				    "built with CONFIG_DEBUG_INFO_BTF");
	return NULL;
}

static int configure_and_load(struct loaded_bpf *bpf, const struct bpf_wishes *wishes)
{
	struct bpf_object *object = bpf->object;
	bpf->programs[EXTRA_RING_SAMPLES] =
		bpf_object__find_program_by_name(object, "beside_sample");
	bpf->programs[EXTRA_RING_WAITS] = bpf_object__find_program_by_name(object, "beside_wait");
	bpf->outputs = bpf_object__find_map_by_name(object, "outputs");
	bpf->pythons = bpf_object__find_map_by_name(object, "pythons");
	bpf_program__set_autoload(bpf->programs[EXTRA_RING_WAITS], wishes->has_waits);
	bpf_map__set_max_entries(bpf->outputs, wishes->cpus * EXTRA_RING_COUNT);
	return bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
					  &wishes->settings, sizeof(wishes->settings))
		       ?: bpf_object__load(object);
}

struct error *loader_load(const struct bpf_wishes *wishes, struct loaded_bpf **ret)
{
	const size_t size = (uintptr_t)bpf_object_end - (uintptr_t)bpf_object_start;
	struct error *error = find_obstacle(size);
	if (error)
		return error;
	if (!getenv("KREC_BPF_LOG"))
		libbpf_set_print(NULL);
	struct loaded_bpf *bpf = xcalloc(1, sizeof(*bpf));
	bpf->object = bpf_object__open_mem(bpf_object_start, size, NULL);
	const int errnum = bpf->object ? -configure_and_load(bpf, wishes) : errno;
	if (!errnum) {
		*ret = bpf;
		return NULL;
	}
	loader_unload(bpf);
	if (errnum == EPERM)
		return refusal();
	return error_format("the kernel does not take krec's BPF program (%s); it needs Linux %s "
			    "or later, and no lockdown",
			    strerror(errnum), wishes->settings.stack_size ? "5.15" : "5.10");
}

void loader_unload(struct loaded_bpf *bpf)
{
	if (bpf)
		bpf_object__close(bpf->object);
	free(bpf);
}

int loader_set_output(const struct loaded_bpf *bpf, uint32_t cpu, enum extra_ring ring, int fd)
{
	const uint32_t index = cpu * EXTRA_RING_COUNT + ring;
	return -bpf_map_update_elem(bpf_map__fd(bpf->outputs), &index, &fd, BPF_ANY);
}

int loader_set_python(const struct loaded_bpf *bpf, const struct process_family *family,
		      const struct python_layout *layout)
{
	return -bpf_map_update_elem(bpf_map__fd(bpf->pythons), family, layout, BPF_ANY);
}

int loader_attach(const struct loaded_bpf *bpf, enum extra_ring ring, int fd, int *ret_link)
{
	const int program = bpf_program__fd(bpf->programs[ring]);
	const int link = bpf_link_create(program, fd, BPF_PERF_EVENT, NULL);
	*ret_link = MAX(link, -1);
	return link >= 0 || !ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) ? 0 : errno;
}
