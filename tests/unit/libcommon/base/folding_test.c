#include "libcommon/base/folding.h"
#include "tests/unit/unit.h"

/* The name of an address with these symbols, added in both orders. A ? marks a weak one. */
static void expect(const char *shown, const char *const *names)
{
	size_t count = 0;
	while (names[count])
		count++;
	for (int backwards = 0; backwards < 2; backwards++) {
		CLEANUP(symtab_deinit) struct symtab symtab = { .may_be_folded = true };
		for (size_t i = 0; i < count; i++) {
			const char *name = names[backwards ? count - 1 - i : i];
			const bool is_weak = *name == '?';
			symtab_add(&symtab,
				   &(struct symbol){ 16, 8, name + is_weak,
						     .binding = is_weak ? BINDING_WEAK
									: BINDING_GLOBAL });
		}
		symtab_freeze(&symtab);
		ck_assert_str_eq(symtab_find(&symtab, 16)->name, shown);
	}
}

#define EXPECT(shown, ...) expect(shown, (const char *const[]){ __VA_ARGS__, NULL })

TEST(functions_that_share_their_code_are_named_together)
{
	EXPECT("longer [folded with short]", "short", "longer", "short");
	EXPECT("hash1 [folded with hash2]", "hash1", "hash2");
	EXPECT("a [folded with b | c | others]", "a", "b", "c", "d", "e");
	EXPECT("_Z1fIiEvv [folded with _Z1fIjEvv]", "?_Z1fIiEvv", "?_Z1fIjEvv");
	EXPECT("_ZN1AC1Ev [folded with _ZN1BC1Ev]", "_ZN1AC1Ev", "_ZN1AC2Ev", "_ZN1BC1Ev");
}

TEST(aliases_stay_one_function)
{
	EXPECT("malloc", "malloc", "__libc_malloc");
	EXPECT("strchr", "strchr", "?index");
	EXPECT("pwritev64v2", "pwritev2", "pwritev64v2");
	EXPECT("nftw64", "nftw", "nftw64");
	EXPECT("time_ifunc", "time", "time_ifunc");
	EXPECT("f.localalias", "f", "f.localalias");
	EXPECT("_ZN1AD1Ev", "_ZN1AD2Ev", "_ZN1AD1Ev");
}

TEST(a_folded_name_comes_apart_into_its_functions)
{
	static const char *const parts[] = { "a[abi:x]", "A::operator|", "c[abi:x]" };
	const char *at = "a[abi:x] [folded with A::operator| | c[abi:x]]";
	for (size_t i = 0, length; i < ARRAY_SIZE(parts); i++) {
		const char *next = folding_next(at, &length);
		AUTO_FREE char *part = xstrndup(at, length);
		ck_assert_str_eq(part, parts[i]);
		at = next;
	}
	ck_assert_ptr_null(at);
}
