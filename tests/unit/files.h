/* Folders of small files, for tests that stand in for /sys and /proc. */
#pragma once

/* Writes the text and a newline, and makes the folders on the way. */
void files_put_line(const char *path, const char *text);
void files_remove_tree(const char *path);
