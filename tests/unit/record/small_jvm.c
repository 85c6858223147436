#include "tests/unit/record/small_jvm.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	BLOCK_HEADER = 0x60,
	SEGMENT_BITS = 7,
	CONSTANT_PART = 0x100,
	CONSTANT_PART_SIZE = 0x120,
	POOL = 0x280,
	POOL_SIZE = 0x1e0,
	SYMBOLS = 0x500,
	NMETHOD_NAME = 0x280,
};

#define AT(item) (8 * (uint64_t)(item))

const struct small_code *small_code_of(enum arch arch)
{
	/* A probe of the stack, the frame, a call, and an epilogue that polls. */
	static const struct small_code x86_64 = { "\x89\x84\x24\x00\xc0\xfe\xff"
						  "\x55"
						  "\x48\x83\xec\x20"
						  "\xe8\x00\x00\x00\x00"
						  "\x90"
						  "\x48\x83\xc4\x20"
						  "\x5d"
						  "\x49\x3b\x67\x28"
						  "\x77\x01"
						  "\xc3",
						  30, 12, 17 };
	static const struct small_code arm64 = { "\x1f\x20\x03\xd5"
						 "\xff\xc3\x00\xd1"
						 "\xfd\x7b\x02\xa9"
						 "\x00\x00\x00\x94"
						 "\xfd\x7b\x42\xa9"
						 "\xff\xc3\x00\x91"
						 "\xc0\x03\x5f\xd6",
						 28, 12, 16 };
	return arch == ARCH_ARM64 ? &arm64 : &x86_64;
}

void small_jvm_describe(struct hotspot_layout *layout, uint32_t major)
{
	*layout = (struct hotspot_layout){
		.found = UINT64_MAX,
		.major = major,
		.has_tables_apart = major == 25,
		.heaps = { { SMALL_HEAP, SMALL_STACK, SMALL_SEGMENT_MAP, SEGMENT_BITS } },
		.heap_count = 1,
		.interpreter_start = SMALL_INTERPRETER,
		.interpreter_size = SMALL_CALL_STUB - 1 - SMALL_INTERPRETER,
		.call_stub_return = SMALL_CALL_STUB,
		.load_counter = SMALL_COUNTERS,
		.unload_counter = SMALL_COUNTERS + 8,
	};
	for (size_t item = 0; item < HS_ITEM_COUNT; item++)
		layout->items[item] = AT(item);
	layout->items[HS_SIZE_OF_BLOCK] = BLOCK_HEADER;
	layout->items[HS_SITE_PC_OFFSET] = layout->items[HS_SYMBOL_LENGTH] = 0;
	layout->items[HS_SITE_SCOPE_OFFSET] = layout->items[HS_SYMBOL_BODY] = 4;
	layout->items[HS_SIZE_OF_SITE] = 8;
	layout->items[HS_SIZE_OF_METHOD] = CONSTANT_PART_SIZE;
	layout->items[HS_SIZE_OF_POOL] = POOL_SIZE;
}

void small_jvm_put(struct small_jvm *jvm, uint64_t addr, uint64_t word)
{
	memcpy(jvm->memory + addr, &word, sizeof(word));
}

static void put_symbol(struct small_jvm *jvm, uint64_t pointer, uint64_t addr, const char *text)
{
	small_jvm_put(jvm, pointer, addr);
	small_jvm_put(jvm, addr, strlen(text));
	memcpy(jvm->memory + addr + 4, text, strlen(text) + 1);
}

static uint64_t method_at(uint32_t slot)
{
	return SMALL_METHODS + slot * (uint64_t)SMALL_METHOD_SIZE;
}

uint64_t small_jvm_bytecode(uint32_t slot)
{
	return method_at(slot) + CONSTANT_PART + CONSTANT_PART_SIZE;
}

uint64_t small_jvm_put_method(struct small_jvm *jvm, uint32_t slot, const char *class,
			      const char *name)
{
	/* A long step to the first line, in the coding of Java 17, and then a short one. */
	static const uint8_t lines[] = { 0xff, 0, 2 * SMALL_LINE, 3 << 3 | 1, 0 };
	const uint64_t method = method_at(slot), part = method + CONSTANT_PART,
		       pool = method + POOL;
	small_jvm_put(jvm, method + AT(HS_METHOD_CONSTANT_PART), part);
	small_jvm_put(jvm, part + AT(HS_METHOD_POOL), pool);
	small_jvm_put(jvm, part + AT(HS_METHOD_WORDS), CONSTANT_PART_SIZE / 8 + 2);
	small_jvm_put(jvm, part + AT(HS_METHOD_FLAGS), 1);
	small_jvm_put(jvm, part + AT(HS_METHOD_CODE_SIZE), 8);
	small_jvm_put(jvm, part + AT(HS_METHOD_NAME_INDEX), 1);
	memcpy(jvm->memory + small_jvm_bytecode(slot) + 8, lines, sizeof(lines));
	/* The pool serves as the class too. */
	small_jvm_put(jvm, pool + AT(HS_POOL_CLASS), pool);
	small_jvm_put(jvm, pool + AT(HS_POOL_FILE_INDEX), 2);
	put_symbol(jvm, pool + AT(HS_CLASS_NAME), method + SYMBOLS, class);
	put_symbol(jvm, pool + POOL_SIZE + 8, method + SYMBOLS + 0x80, name);
	put_symbol(jvm, pool + POOL_SIZE + 16, method + SYMBOLS + 0x100, "File.java");
	return method;
}

uint64_t small_jvm_put_code(struct small_jvm *jvm, uint32_t slot, enum arch arch,
			    uint32_t compile_id)
{
	/* Each is its caller's offset, its method, and its bytecode; the last two count from 1. */
	static const uint8_t scopes[] = { 0, 0, 1, 4, 1, 2, 1 };
	const struct small_code *code = small_code_of(arch);
	const uint64_t block = SMALL_HEAP + slot * (uint64_t)SMALL_BLOCK_SIZE,
		       blob = block + BLOCK_HEADER;
	const uint64_t start = block + SMALL_CODE_OFFSET, tables = start + 0x80;
	const uint64_t members[][2] = {
		{ HS_BLOB_NAME, NMETHOD_NAME },
		{ HS_BLOB_SIZE, SMALL_BLOCK_SIZE },
		{ HS_BLOB_FRAME_SIZE, SMALL_FRAME_SIZE / 8 },
		{ HS_BLOB_FRAME_COMPLETE, code->frame_complete },
		{ HS_BLOB_CODE_START, start },
		{ HS_BLOB_CODE_END, start + code->size },
		{ HS_VERIFIED_ENTRY, start },
		{ HS_COMPILED_METHOD, method_at(slot) },
		{ HS_COMPILE_ID, compile_id },
		{ HS_SITES_OFFSET, tables - blob },
		{ HS_SITES_END_OFFSET, tables + 8 - blob },
		{ HS_METADATA_OFFSET, tables + 8 - blob },
		{ HS_SCOPES, tables + 24 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		small_jvm_put(jvm, blob + AT(members[i][0]), members[i][1]);
	for (int i = 0; i < SMALL_BLOCK_SIZE >> SEGMENT_BITS; i++)
		jvm->memory[SMALL_SEGMENT_MAP + ((block - SMALL_HEAP) >> SEGMENT_BITS) + i] = i;
	small_jvm_put(jvm, block + AT(HS_BLOCK_IS_USED), 1);
	memcpy(jvm->memory + NMETHOD_NAME, "nmethod", sizeof("nmethod"));
	memcpy(jvm->memory + start, code->bytes, code->size);
	small_jvm_put(jvm, tables, UINT64_C(4) << 32 | code->after_call);
	small_jvm_put(jvm, tables + 8, method_at(slot));
	small_jvm_put(jvm, tables + 16, method_at(!slot));
	memcpy(jvm->memory + tables + 24, scopes, sizeof(scopes));
	return start;
}

int small_jvm_open(const void *memory, size_t size)
{
	const int fd = memfd_create("memory", MFD_CLOEXEC);
	if (fd < 0 || write(fd, memory, size) != (ssize_t)size || ftruncate(fd, (off_t)size + 1024))
		abort();
	return fd;
}
