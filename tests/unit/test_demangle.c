#include "elf/demangle.h"
#include "elf/facts.h"

static void test_demangling(void)
{
	static const char *const cases[][2] = {
		{"_ZN4shop6BasketIiE5totalERKSsm", "shop::Basket<int>::total"},
		{"_ZN4shop5weighEm.cold", "shop::weigh"},
		{"_ZN4shop5weighEm.constprop.0.isra.0", "shop::weigh"},
		{"_Z3maxIiET_S0_S0_", "max<int>"},
		{"_ZNSs4swapERSs@@GLIBCXX_3.4", "std::string::swap"},
		{"_ZN4shop5weigh17h0123456789abcdefE", "shop::weigh"},
		{"_ZN4shop5weigh17h0123456789abcdefE.llvm.123", "shop::weigh"},
		{"_ZN49_$LT$shop..Item$u20$as$u20$core..clone..Clone$GT$5clone17h0123456789abcdefE",
		 "<shop::Item as core::clone::Clone>::clone"},
		{"_RNvCs1234_4shop5weigh", "shop::weigh"},
		{"_RNvCs1234_4shop5weigh.llvm.9", "shop::weigh"},
		{"weigh.part.0.cold", "weigh"},
		{"weigh.lto_priv.3", "weigh"},
		{"weigh._omp_fn.0", "weigh._omp_fn.0"},
		{"main.partition", "main.partition"},
		{"memcpy@GLIBC_2.2.5", "memcpy"},
		{"_Zebra", "_Zebra"},
		{"camlStdlib__Bytes.index_from_opt_561", "Stdlib.Bytes.index_from_opt"},
		{"camlShop__total_81", "Shop.total"},
		{"camlShop.$2b$2b_272", "Shop.++"},
		{"camlShop.fun_366", "Shop.fun_366"},
		{"camlShop.entry", "Shop.entry"},
		{"caml_call_gc", "caml_call_gc"},
		{"__pyx_pf_4fast_5Model_fit", "fast.Model.fit"},
		{"__pyx_pw_3pkg_6my_mod_4Tree_3top_up", "pkg.my_mod.Tree.top_up"},
		{"__pyx_pf_4fast_4Tree_2__init__.isra.0", "fast.Tree.__init__"},
		{"_ZL20__pyx_f_4fast_kernell", "fast.kernel"},
		{"__pyx_find_code_object", "__pyx_find_code_object"},
	};

	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = demangle(cases[i][0]);

		g_assert_cmpstr(name, ==, cases[i][1]);
	}
}

/* Each template argument is a pair of the one before: 2^30 times its own size. */
static void test_swelling_name(void)
{
	g_autoptr(GString) mangled = g_string_new("_Z1fI1PIiiE");

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTU"; *digit; digit++)
		g_string_append_printf(mangled, "S0_IS%c_S%c_E", *digit, *digit);
	g_string_append(mangled, "Evv");

	g_autofree char *name = demangle(mangled->str);

	g_assert_true(g_str_has_prefix(name, "f<P<int, int>, P<P<int, int>"));
	g_assert_cmpuint(strlen(name), ==, NAME_MAX_BYTES);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/demangling", test_demangling);
	g_test_add_func("/a-swelling-name-is-cut", test_swelling_name);
	return g_test_run();
}
