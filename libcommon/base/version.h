/* The programs' version. The Makefile reads it from here for the packages. */
#pragma once

#define PROGRAM_VERSION "1.0.0"
