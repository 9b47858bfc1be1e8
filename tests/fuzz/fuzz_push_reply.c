/* A back end's answer: a byte for the status, header lines, a NUL, and the body. */
#include "push/credentials.h"

int LLVMFuzzerTestOneInput(const guint8 *data, gsize size)
{
	static const Protocol *const protocols[] = {&protocol_pyroscope, &protocol_parca,
						    &protocol_otlp};
	static const long statuses[] = {200, 204, 302, 400, 401, 413, 429, 500};
	const char *text = (const char *)data + 1;
	const char *end = size ? memchr(text, '\0', size - 1) : NULL;

	if (!end)
		return 0;

	g_autoptr(GString) headers = g_string_new(text);
	g_autoptr(GString) body = g_string_new_len(end + 1, (const char *)data + size - end - 1);
	g_autoptr(Credentials) credentials =
		credentials_read(&(Destination){.query = "k=zz"}, NULL);
	Reply reply = {statuses[data[0] % G_N_ELEMENTS(statuses)], headers, body};

	for (guint i = 0; i < G_N_ELEMENTS(protocols); i++) {
		g_auto(Verdict) verdict = protocols[i]->judge(&reply);
		g_autofree char *line =
			credentials_censor(credentials, verdict.reason ? verdict.reason : "");

		g_assert_true(verdict.accepted || verdict.reason);
		g_assert_true(g_utf8_validate(line, -1, NULL));
		g_assert_null(strpbrk(line, "\r\n\x1b"));
		g_assert_null(strstr(line, "zz"));
	}
	return 0;
}
