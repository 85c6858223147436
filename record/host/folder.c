#include "record/host/folder.h"

#include <dirent.h>

static struct folder read_names(const char *path)
{
	struct folder folder = { 0 };
	DIR *dir = opendir(path);
	if (!dir)
		return folder;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_name[0] != '.')
			vec_push(&folder, xstrdup(entry->d_name));
	closedir(dir);
	return folder;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

struct folder folder_list(const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	AUTO_FREE char *path = xvasprintf(path_format, args);
	va_end(args);
	struct folder folder = read_names(path);
	vec_sort(&folder, compare_names);
	return folder;
}

void folder_deinit(struct folder *folder)
{
	vec_for_each(name, folder)
		free(*name);
	vec_deinit(folder);
}
