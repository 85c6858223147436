#include "report/symbols/demangle.h"
#include "tests/unit/unit.h"

static void expect(const char *raw, const char *shown)
{
	AUTO_BUFFER struct buffer out = { 0 };
	buffer_put_text(&out, ">");
	demangle_put(&out, raw);
	ck_assert_msg(strcmp(buffer_text(&out) + 1, shown) == 0, "%.200s", buffer_text(&out));
}

TEST(cxx_names_lose_their_parameters_and_keep_their_suffixes)
{
	expect("_ZNSt6vectorIiSaIiEE9push_backERKi",
	       "std::vector<int, std::allocator<int> >::push_back");
	expect("_ZN2db4scanEi.cold", "db::scan.cold");
	expect("_ZN2db4scanEi.llvm.123", "db::scan");
	expect("_Znwm@plt", "operator new@plt");
}

TEST(rust_names_of_both_schemes_lose_their_hashes)
{
	expect("_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place");
	expect("_ZN32_$LT$a..B$u20$as$u20$c..Read$GT$4read17h0123456789abcdefE.llvm.77",
	       "<a::B as c::Read>::read");
	expect("_RNvNtCs1234_5store5index6lookup", "store::index::lookup");
}

TEST(what_does_not_demangle_stays_whole)
{
	const char *names[] = { "", "main", "_Z", "_ZN3foo", "_R", "_RNv", "runtime.main", "i" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		expect(names[i], names[i]);
}

TEST(a_very_long_name_is_demangled_and_a_longer_one_stays_whole)
{
	const int lengths[] = { 500, 50000 };
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		AUTO_BUFFER struct buffer raw = { 0 }, shown = { 0 };
		buffer_put_text(&raw, "_ZN");
		for (int part = 0; part < lengths[i]; part++) {
			buffer_put_text(&raw, "10namespace_");
			buffer_put_text(&shown, "namespace_::");
		}
		buffer_put_text(&raw, "1fEv");
		buffer_put_text(&shown, "f");
		expect(buffer_text(&raw), buffer_text(i ? &raw : &shown));
	}
}

TEST(names_that_would_take_forever_stay_whole)
{
	/* Each level holds the one before it twice, with or without a pack expansion around. */
	for (int pack = 0; pack < 2; pack++) {
		AUTO_BUFFER struct buffer raw = { 0 };
		buffer_printf(&raw, "_Z1fI%sFv1pIiiE", pack ? "Dp" : "");
		for (int level = 1; level < 80; level++) {
			const char *digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
			const char id[] = { digits[level / 36], digits[level % 36], 0 };
			buffer_printf(&raw, "S0_IS%s_S%s_E", id, id);
		}
		buffer_put_text(&raw, "EEvv");
		expect(buffer_text(&raw), buffer_text(&raw));
	}
	expect("_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1f", "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1f");
}
