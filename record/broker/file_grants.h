/*
 * Opens the very file that a sampled process mapped. A path does not identify a file, and krec may
 * be root among other users' files, so each candidate must prove to be the one by its inode. Where
 * the kernel gave a build ID in place of that, only the worker can compare it, and a candidate
 * found by its path must be an ELF file that the process could have read.
 */
#pragma once

#include "record/broker/grants.h"

/* Both fail without a reason if the route leads to no file. */
grant_function file_grants_find;
grant_function file_grants_open;
