/* map_updates SECONDS: updates a BPF map of its own, for that much CPU time. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char value[16384];
	union bpf_attr map = { .map_type = BPF_MAP_TYPE_HASH,
			       .key_size = 4,
			       .value_size = sizeof(value),
			       .max_entries = 8 };
	static const uint32_t key = 0;
	const long fd = syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
	static union bpf_attr update;
	update.map_fd = fd;
	update.key = (uintptr_t)&key;
	update.value = (uintptr_t)value;
	while (argc == 2 && clock() < atof(argv[1]) * CLOCKS_PER_SEC)
		for (int i = 0; i < 100; i++)
			if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
				return 1;
	return 0;
}
