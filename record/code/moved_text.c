#include "record/code/moved_text.h"

#include "libcommon/elf/sections.h"
#include "libcommon/linux/proc_text.h"
#include "libcommon/linux/tasks.h"
#include "record/broker/mapped_files.h"
#include "record/sandbox/requests.h"

#include <unistd.h>

enum {
	/* Copies of data, and the gaps between segments, can lie between text and a neighbour. */
	MAX_DISTANCE = 6,
	MAX_FILES_OPENED = 256,
};

struct search {
	uint32_t tid;
	uint64_t key_ns;
	VEC(struct perf_mmap) all;
	unsigned files_opened;
	struct moved_text *moved;
};

static bool may_be_copy(const struct perf_mmap *mmap)
{
	return mmap->executable && tasks_path_may_be_copy(mmap->path);
}

/* Most processes have none, and are then spared the rest. */
static bool has_candidate(const struct buffer *maps)
{
	AUTO_BUFFER struct buffer path = { 0 };
	struct cursor in = cursor_make(maps->data, maps->len);
	for (struct perf_mmap mmap; proc_text_next_mapping(&in, &path, &mmap);)
		if (may_be_copy(&mmap))
			return true;
	return false;
}

static bool is_same_file(const struct perf_mmap *a, const struct perf_mmap *b)
{
	return a->inode == b->inode && a->device == b->device;
}

static struct binary *open_binary(const struct search *search, const struct perf_mmap *mmap)
{
	struct file_request request =
		request_for_mapping(mapped_files_key(mmap, search->key_ns), mmap, ROUTE_MAPPING);
	request.pid = search->tid;
	for (; request.route <= ROUTE_PROCESS_ROOT; request.route++) {
		uint64_t identity;
		AUTO_FREE char *why = NULL;
		const int fd = request_open_file(&request, &identity, &why);
		struct binary *binary = NULL;
		if (fd >= 0 && !error_discard(binary_open(fd, &binary)))
			return binary;
	}
	return NULL;
}

/* The segment's whole pages. */
static struct segment in_pages(const struct segment *segment)
{
	const uint64_t page = (uint64_t)getpagesize(), head = segment->elf_vaddr % page;
	const uint64_t size = head + segment->file_size;
	return (struct segment){ segment->file_offset - head, segment->elf_vaddr - head,
				 size + -size % page, segment->executable };
}

/* Where segments share a page of the file, the first that fits is the one next to the text. */
static bool find_bias(const struct binary *binary, const struct perf_mmap *mmap, uint64_t *ret)
{
	vec_for_each(each, &binary_layout(binary)->segments) {
		const struct segment segment = in_pages(each);
		const uint64_t within = mmap->file_offset - segment.file_offset;
		if (segment.executable == mmap->executable && within < segment.file_size &&
		    mmap->end - mmap->start <= segment.file_size - within) {
			*ret = mmap->start - (segment.elf_vaddr + within);
			return true;
		}
	}
	return false;
}

/* True if the neighbour's binary has text where the copy lies. */
static bool ask_neighbour(struct search *search, const struct perf_mmap *copy,
			  const struct perf_mmap *neighbour)
{
	if (search->files_opened++ >= MAX_FILES_OPENED)
		return false;
	struct binary *binary = open_binary(search, neighbour);
	const size_t before = search->moved->pieces.len;
	uint64_t bias;
	if (binary && find_bias(binary, neighbour, &bias)) {
		vec_for_each(each, &binary_layout(binary)->segments) {
			const struct segment text = in_pages(each);
			const uint64_t start = MAX(copy->start, bias + text.elf_vaddr);
			const uint64_t end = MIN(copy->end, bias + text.elf_vaddr + text.file_size);
			if (text.executable && start < end)
				vec_push(&search->moved->pieces,
					 (struct moved_piece){
						 *neighbour, start, end,
						 text.file_offset +
							 (start - bias - text.elf_vaddr) });
		}
	}
	binary_destroy(binary);
	return search->moved->pieces.len > before;
}

/* Whether the file is mapped on both sides of the copy, or its start is nowhere after the copy. */
static bool may_surround(const struct search *search, size_t copy, size_t neighbour)
{
	const struct perf_mmap *all = search->all.data, *file = &all[neighbour];
	if (file->path[0] != '/' || tasks_path_is_anonymous(file->path))
		return false;
	if (neighbour < copy)
		return file->executable || !file->file_offset;
	for (size_t i = copy + 1; i <= neighbour; i++)
		if (is_same_file(&all[i], file) && !all[i].file_offset)
			return false;
	return true;
}

static void examine(struct search *search, size_t index)
{
	const struct perf_mmap *all = search->all.data, *copy = &all[index];
	/* A deleted binary's own text has its data beside it. */
	if (copy->inode && index + 1 < search->all.len && is_same_file(copy, copy + 1) &&
	    !copy[1].executable && !strstr(copy->path, "huge"))
		return;
	if (index && all[index - 1].end == copy->start && !is_same_file(copy, copy - 1) &&
	    may_surround(search, index, index - 1) && ask_neighbour(search, copy, copy - 1))
		return;
	for (size_t i = index + 1; i < search->all.len && i <= index + MAX_DISTANCE; i++)
		if (!is_same_file(copy, &all[i]) && may_surround(search, index, i) &&
		    ask_neighbour(search, copy, &all[i]))
			return;
}

void moved_text_find(uint32_t tid, uint64_t key_ns, const struct buffer *maps,
		     struct moved_text *moved)
{
	if (!has_candidate(maps))
		return;
	struct search search = { tid, key_ns, .moved = moved };
	AUTO_BUFFER struct buffer path = { 0 };
	struct cursor in = cursor_make(maps->data, maps->len);
	for (struct perf_mmap mmap; proc_text_next_mapping(&in, &path, &mmap);) {
		mmap.path = arena_copy(&moved->paths, mmap.path, strlen(mmap.path));
		vec_push(&search.all, mmap);
	}
	for (size_t i = 0; i < search.all.len; i++)
		if (may_be_copy(&search.all.data[i]))
			examine(&search, i);
	vec_deinit(&search.all);
}

void moved_text_deinit(struct moved_text *moved)
{
	vec_deinit(&moved->pieces);
	arena_deinit(&moved->paths);
}
