#include "report/symbols/module_index.h"

#include "libcommon/base/strpool.h"
#include "libcommon/base/text.h"

#include <fts.h>

/* A kernel's build tree has fewer files than this, and none deeper. */
enum {
	MAX_FILES = 300000,
	MAX_DEPTH = 14,
};

struct module_file {
	str_id folder;
	str_id name;
	const char *path;
};

struct module_index {
	struct strpool folders; /* those that have been read */
	struct strpool strings;
	VEC(struct module_file) files;
};

/* "snd-hda-intel.ko.xz", "snd_hda_intel" and "[snd_hda_intel]" are all one module. */
static str_id intern_name(struct module_index *index, const char *path)
{
	const char *name = text_basename(path);
	name += name[0] == '[';
	AUTO_FREE char *plain = xstrndup(name, strcspn(name, ".]"));
	for (char *dash = plain; (dash = strchr(dash, '-'));)
		*dash = '_';
	return strpool_add(&index->strings, plain);
}

static bool is_module(const char *name)
{
	static const char *const endings[] = { ".ko", ".ko.xz", ".ko.zst", ".ko.gz", ".ko.debug" };
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (text_ends_with(name, endings[i]))
			return true;
	return false;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static str_id read_folder(struct module_index *index, const char *folder)
{
	const str_id id = strpool_add(&index->folders, folder);
	AUTO_FREE char *root = xstrdup(folder);
	FTS *walk = fts_open((char *[]){ root, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV,
			     compare_names);
	if (!walk)
		return id;
	FTSENT *entry;
	for (size_t seen = 0; seen < MAX_FILES && (entry = fts_read(walk)); seen++) {
		if (entry->fts_level &&
		    (entry->fts_name[0] == '.' || entry->fts_level == MAX_DEPTH))
			fts_set(walk, entry, FTS_SKIP);
		if (!is_module(entry->fts_name))
			continue;
		const str_id path = strpool_add(&index->strings, entry->fts_path);
		vec_push(&index->files,
			 (struct module_file){ id, intern_name(index, entry->fts_name),
					       strpool_get(&index->strings, path) });
	}
	fts_close(walk);
	return id;
}

void module_index_find(struct module_index **index, const char *folder, const char *module_name,
		       module_paths *out)
{
	if (!*index)
		*index = xcalloc(1, sizeof(**index));
	str_id id = strpool_find(&(*index)->folders, folder);
	if (id == NO_ID)
		id = read_folder(*index, folder);
	const str_id name = intern_name(*index, module_name);
	vec_for_each(file, &(*index)->files)
		if (file->folder == id && file->name == name)
			vec_push(out, file->path);
}

void module_index_destroy(struct module_index *index)
{
	if (!index)
		return;
	strpool_deinit(&index->folders);
	strpool_deinit(&index->strings);
	vec_deinit(&index->files);
	free(index);
}
