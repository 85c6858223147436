/* The programs' version. The Makefile reads it from here for the packages. */
#pragma once

#define PROGRAM_VERSION "2.0.0"
