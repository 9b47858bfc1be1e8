#include "tests/unit/support/every_format.h"

#include "format/format.h"
#include "format/line_up.h"
#include "format/pprof.h"
#include "profile/rewrite.h"

void write_every_format(const Profile *profile)
{
	static const char *const names[] = {"html", "svg", "folded", "text", "jsonl"};
	g_autoptr(GBytes) pprof = pprof_encode(profile, &(PprofOptions){.raw = TRUE});
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) again = format_read(pprof, &error);
	g_autoptr(Profile) lined = profile_new_like(profile, PROFILE_TOTALS);

	g_assert_no_error(error);
	profile_merge(lined, profile, NULL);
	profiles_line_up(&lined, &again);
	for (gsize i = 0; i < 2 * G_N_ELEMENTS(names); i++) {
		Report report = {.profile = i % 2 ? lined : profile,
				 .base = i % 2 ? again : NULL,
				 .normalize = NORMALIZE_TOTAL};
		g_autoptr(GBytes) text = format_by_name(names[i / 2], NULL)->write(&report);

		g_assert_true(g_utf8_validate_len(g_bytes_get_data(text, NULL),
						  g_bytes_get_size(text), NULL));
	}
	g_bytes_unref(format_by_name("firefox", NULL)->write(&(Report){.profile = profile}));
	g_bytes_unref(pprof_write(&(Report){.profile = profile, .base = again}));
}
