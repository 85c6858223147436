/*
 * Faults once on each page of its variables, of a library's, of its heap and stack, and of a mapped
 * file. With -DLIBRARY it is that library.   touches FILE
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 65536 /* the largest; faults on neighbouring small pages are often served together */
#define ALIGNED __attribute__((aligned(PAGE)))

static inline void write_pages(volatile char *start, int count)
{
	for (int i = 0; i < count; i++)
		start[i * PAGE] = 1;
}

#ifdef LIBRARY

static ALIGNED char library_data[2 * PAGE] = { 1 };
static ALIGNED char library_bss[3 * PAGE];

void touch_library(void)
{
	write_pages(library_data, 2);
	write_pages(library_bss, 3);
}

#else

void touch_library(void);

ALIGNED char in_data[4 * PAGE] = { 1 };
ALIGNED char in_bss[5 * PAGE];
ALIGNED const char in_rodata[3 * PAGE] = { 1 };

static __attribute__((noinline)) void touch_stack(void)
{
	char room[16 * PAGE];
	write_pages(room, 8);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	write_pages(in_data, 4);
	write_pages(in_bss, 5);
	/* Whatever was mapped along with its neighbours must fault again. */
	madvise((void *)in_rodata, sizeof(in_rodata), MADV_DONTNEED);
	(void)*(const volatile char *)(in_rodata + PAGE);
	touch_library();
	/* The kernel calls it the heap only from the second time that it grows. */
	sbrk(PAGE);
	write_pages((char *)sbrk(7 * PAGE) + PAGE, 6);
	touch_stack();
	write_pages(mmap(NULL, 7 * PAGE, PROT_WRITE, MAP_PRIVATE, open(argv[1], O_RDONLY), 0), 7);
	return 0;
}

#endif
