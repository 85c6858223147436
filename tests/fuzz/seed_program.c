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
/* The header, the names, the frame sizes, the index and one function, as Go 1.20 has them. */
__asm__(".section .gopclntab, \"a\"\n"
	"0: .long 0xfffffff1; .byte 0, 0, 1, 8; .quad 1, 0, h, 1f - 0b, 2f - 0b, 0, 2f - 0b, 3f - "
	"0b\n"
	"1: .asciz \"main.h\"\n"
	"2: .byte 0, 2, 4, 32, 20, 31, 8, 0\n"
	"3: .long 0, 4f - 3b, 32\n"
	"4: .long 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0\n"
	".text");
#endif
