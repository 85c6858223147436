/* The text of a vmlinux or a module before any patch: what image_read_original() reads. */
#pragma once

struct kernel_file;

/* Accepts NULL. */
void kernel_file_destroy(struct kernel_file *file);
