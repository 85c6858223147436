/*
 * Runs code that is not where its file says. Built with -DLIBRARY=NAME, it is a library whose hot
 * function has that name and lies in the middle of much text.
 *
 *   displaced inside FILE START,ENTRY...
 *       maps the libraries that start at those offsets of FILE, and calls each at ENTRY
 *   displaced moved LIBRARY anonymous|mremap|memfd|deleted|FOLDER whole|part
 *       replaces the text of LIBRARY, or if there is none its own, by a copy, and works there;
 *       FOLDER is a hugetlbfs
 *   displaced unloaded LIBRARY
 *       works in generated code where that library's text was
 *
 * Then it makes the file `ready`, and goes on until there is a file `stop`.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef LIBRARY
#define HOT LIBRARY
#else
#define HOT in_program
#endif

#ifndef PADDING
#define PADDING "0x30000"
#endif

/* Needs -fno-toplevel-reorder. */
__asm__(".text; .skip " PADDING);

__attribute__((noinline)) static void HOT(void)
{
	for (volatile int i = 0; i < 100000; i++) /* the hot line */
		continue;
}

__attribute__((noinline)) void entry(void)
{
	HOT();
	__asm__ volatile("");
}

__asm__(".text; .skip " PADDING);

#ifndef LIBRARY
#define HUGE_PAGE ((uintptr_t)2 << 20)

typedef void (*function)(void);

struct range {
	uintptr_t inside;
	char *start;
	size_t size;
};

static void require(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static function map_member(int fd, const char *argument)
{
	char *rest;
	const long start = strtol(argument, &rest, 0), page = getpagesize();
	ElfW(Ehdr) header;
	ElfW(Phdr) segment;
	char *base = mmap(NULL, 1 << 22, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(pread(fd, &header, sizeof(header), start) > 0, "pread");
	for (size_t i = 0; i < header.e_phnum; i++) {
		require(pread(fd, &segment, sizeof(segment),
			      start + (long)(header.e_phoff + i * sizeof(segment))) > 0,
			"pread");
		const size_t head = segment.p_vaddr % (size_t)page;
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			require(mmap(base + segment.p_vaddr - head, head + segment.p_filesz,
				     PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd,
				     start + (long)(segment.p_offset - head)) != MAP_FAILED,
				"mmap");
	}
	return (function)(base + strtol(rest + 1, NULL, 0));
}

static int find_text(struct dl_phdr_info *binary, size_t size __attribute__((unused)),
		     void *context)
{
	struct range *text = context;
	const uintptr_t page = (uintptr_t)getpagesize();
	for (const ElfW(Phdr) *it = binary->dlpi_phdr; it < binary->dlpi_phdr + binary->dlpi_phnum;
	     it++) {
		const uintptr_t start = binary->dlpi_addr + it->p_vaddr;
		if (it->p_type == PT_LOAD && text->inside - start < it->p_memsz) {
			text->start = (char *)(start & -page);
			text->size = (start % page + it->p_memsz + page - 1) & -page;
		}
	}
	return 0;
}

static void move_text(function hot, const char *how, int is_whole)
{
	const uintptr_t page = (uintptr_t)getpagesize();
	struct range text = { (uintptr_t)hot, (char *)((uintptr_t)hot & -page) - page, 3 * page };
	if (how[0] == '/')
		text = (struct range){ 0, (char *)((uintptr_t)hot & -HUGE_PAGE), HUGE_PAGE };
	else if (is_whole)
		dl_iterate_phdr(find_text, &text);
	const int all = PROT_READ | PROT_WRITE | PROT_EXEC, private = MAP_PRIVATE | MAP_ANONYMOUS;
	char *copy = mmap(NULL, text.size, all, private, -1, 0);
	memcpy(copy, text.start, text.size);
	__builtin___clear_cache(copy, copy + text.size);
	void *placed;
	if (strcmp(how, "mremap") == 0) {
		placed = mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED,
				text.start);
		mprotect(placed, text.size, PROT_READ | PROT_EXEC);
	} else if (strcmp(how, "anonymous") == 0) {
		placed = mmap(text.start, text.size, all, private | MAP_FIXED, -1, 0);
		memcpy(placed, copy, text.size);
		__builtin___clear_cache(text.start, text.start + text.size);
	} else {
		const int fd = strcmp(how, "memfd") == 0
				       ? memfd_create("text", 0)
				       : open(how[0] == '/' ? how : ".", O_TMPFILE | O_RDWR, 0700);
		require(!ftruncate(fd, (off_t)text.size), "ftruncate");
		memcpy(mmap(NULL, text.size, PROT_WRITE, MAP_SHARED, fd, 0), copy, text.size);
		placed = mmap(text.start, text.size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
			      fd, 0);
	}
	require(placed == text.start, how);
}

static function reuse_address(void *library, function old)
{
	const uintptr_t page = (uintptr_t)getpagesize();
	char *start = (char *)((uintptr_t)old & -page) - page;
	char *copy = malloc(3 * page);
	memcpy(copy, start, 3 * page);
	require(library && !dlclose(library), "dlclose");
	require(mmap(start, 3 * page, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == start,
		"mmap");
	memcpy(start, copy, 3 * page);
	__builtin___clear_cache(start, start + 3 * page);
	free(copy);
	return old;
}

int main(int argc, char **argv)
{
	function work[8] = { entry };
	int count = 1;
	require(argc > 2 && argc < 8, "arguments");
	if (strcmp(argv[1], "inside") == 0) {
		const int fd = open(argv[2], O_RDONLY);
		for (count = 0; count + 3 < argc; count++)
			work[count] = map_member(fd, argv[count + 3]);
	} else {
		void *library = dlopen(argv[2], RTLD_NOW);
		work[0] = library ? (function)dlsym(library, "entry") : entry;
		if (argc == 5)
			move_text(work[0], argv[3], strcmp(argv[4], "whole") == 0);
		else
			work[0] = reuse_address(library, work[0]);
	}
	close(open("ready", O_WRONLY | O_CREAT, 0644));
	while (access("stop", F_OK))
		for (int i = 0; i < count; i++)
			work[i]();
	return 0;
}
#endif
