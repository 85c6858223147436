/* The scripts and style sheets of report/output/assets, built into the program. */
#pragma once

/* Defines `name` as the file's contents, a C string. For file scope. */
#define ASSET(name, file)                                                                 \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" \
		".incbin \"report/output/assets/" file "\"\n"                             \
		".byte 0\n.popsection");                                                  \
	extern const char name[] __attribute__((visibility("hidden")))
