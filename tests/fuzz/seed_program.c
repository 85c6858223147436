/* What tests/fuzz/run compiles into the ELF seeds. It is never run. */
int g(char *bytes);
int h(int n);

static inline __attribute__((always_inline)) int inner(char *bytes, int n)
{
	return n > 9 ? g(bytes + n) : n;
}

static inline __attribute__((always_inline)) int outer(char *bytes, int n)
{
	for (int i = 0; i < n; i++) {
		const int sum = inner(bytes, i) + n;
		bytes[i] = (char)sum;
	}
	return g(bytes);
}

static __attribute__((noinline)) int f(int n)
{
	return outer(__builtin_alloca(n), n) + 1;
}

int h(int n)
{
	return n ? f(n) * h(n - 1) : 0;
}

#if defined(GO) || defined(VMLINUX)
int g(char *bytes)
{
	return *(volatile char *)bytes;
}
#endif

#ifdef KERNEL
/* A table of each layout. */
__asm__(".section __mcount_loc, \"a\"; .quad h\n"
	".section __jump_table, \"a\"; .long h + 4 - ., h - .; .quad h - .\n"
	".section .altinstructions, \"a\"; .long h + 8 - ., h - ., 0; .byte 5, 3\n"
	".section .parainstructions, \"a\"; .quad h + 12; .byte 0, 6; .zero 6\n"
	".section .return_sites, \"a\"; .long h + 16 - .\n"
	".section .static_call.text, \"ax\"; .long 0\n"
	".text");
#endif

#ifdef VMLINUX
__asm__(".text; _stext:\n"
	".section .rodata\n"
	"__start_static_call_sites: .long h - ., 0; __stop_static_call_sites:\n"
	".text");
#endif

#ifdef GO
/* A function with one inlined call, as Go 1.26 describes it, and the module record. */
__asm__(".section .gopclntab, \"a\"\n"
	"0: .long 0xfffffff1; .byte 0, 0, 1, 8\n"
	".quad 1, 1, 0, 1f - 0b, 2f - 0b, 3f - 0b, 4f - 0b, 5f - 0b\n"
	"1: .asciz \"main.h\", \"main.g\"\n"
	"2: .long 0\n"
	"3: .asciz \"main.go\"\n"
	"4: .byte 0, 2, 4, 32, 20, 31, 8, 0\n" /* frame sizes */
	".byte 2, 32, 0, 20, 8, 6, 24, 0\n"    /* files and lines */
	".byte 0, 8, 2, 8, 1, 16, 0\n"	       /* inlined calls */
	"5: .long 0, 6f - 5b, 32\n"
	"6: .long 0, 0, 0, 0, 1, 8, 11, 3, 0, 9, 0x04000000, 0, 0, 16, -1, -1, -1, 0\n"
	"7: .long 0, 7, 0, 12\n"
	".section .go.module, \"aw\"\n"
	".quad 0b, 1b, 14, 14, 2b, 1, 1, 3b, 8, 8, 4b, 23, 23, 5b, 7b - 5b, 7b - 5b\n"
	".quad 5b, 2, 2, 0, h, h + 32, h; .fill 17, 8, 0; .quad 7b\n"
	".text");
#endif

#ifdef USDT
__asm__(".section .stapsdt.base, \"a\"\n"
	"0: .byte 0\n"
	".data\n"
	"4: .2byte 0\n"
	".text\n"
	"1: nop\n"
	".section .note.stapsdt, \"\", %note\n"
	".4byte 8, 3f - 2f, 3\n"
	".asciz \"stapsdt\"\n"
	"2: .8byte 1b, 0b, 4b\n"
	".asciz \"p\", \"n\", \"-4@%eax 8@$1 8@-8(%rbp)\"\n"
	"3: .balign 4\n"
	".text");
#endif
