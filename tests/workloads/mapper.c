/*
 * Changes its executable mappings all the time.
 *   mapper KEPT DROPPED ROUNDS LIBRARY...
 * It maps KEPT pages with a little work after each, and then maps and unmaps DROPPED more, each at
 * a new address. Then it loads each library, calls its work() and unloads it, ROUNDS times.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void pause_between(void)
{
	for (const clock_t end = clock() + CLOCKS_PER_SEC / 40000; clock() < end;)
		for (volatile int i = 0; i < 2000; i++)
			continue;
}

static void *map_page(int fd, void *addr)
{
	void *page = mmap(addr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (page == MAP_FAILED)
		abort();
	return page;
}

int main(int argc, char **argv)
{
	const int fd = open("/proc/self/exe", O_RDONLY);
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--) {
		map_page(fd, NULL);
		pause_between();
	}
	for (long i = strtol(argv[2], NULL, 10); i > 0; i--) {
		munmap(map_page(fd, (char *)0x500000000 - i * 2 * getpagesize()), 1);
		pause_between();
	}
	for (long round = strtol(argv[3], NULL, 10); round > 0; round--) {
		for (int i = 4; i < argc; i++) {
			void *library = dlopen(argv[i], RTLD_NOW);
			((void (*)(const char *))dlsym(library, "work"))("1");
			dlclose(library);
		}
	}
	return 0;
}
