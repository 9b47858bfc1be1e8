#include "runtime/v8/json_stream.h"

#define MAX_KEY 32

static int take(JsonStream *json)
{
	int byte = json->next;

	json->next = json->left && !json->has_failed ? getc_unlocked(json->file) : EOF;
	json->left -= json->left > 0;
	return byte;
}

static void fail(JsonStream *json)
{
	json->has_failed = TRUE;
	json->next = EOF;
}

JsonStream json_stream_of(FILE *file, guint64 limit)
{
	JsonStream json = {file, limit, 0, FALSE};

	take(&json);
	for (const guint8 *mark = (const guint8 *)"\xef\xbb\xbf"; *mark && json.next == *mark;
	     mark++)
		take(&json);
	return json;
}

int json_stream_peek(JsonStream *json)
{
	while (json->next != EOF && g_ascii_isspace(json->next))
		take(json);
	return json->next;
}

static void expect(JsonStream *json, int byte)
{
	if (json_stream_peek(json) == byte)
		take(json);
	else
		fail(json);
}

gboolean json_stream_more(JsonStream *json, char opening, guint index, GString *key)
{
	if (!index)
		expect(json, opening);
	if (json_stream_peek(json) == (opening == '[' ? ']' : '}')) {
		take(json);
		return FALSE;
	}
	if (index)
		expect(json, ',');
	if (opening == '{') {
		json_stream_string(json, g_string_truncate(key, 0), MAX_KEY);
		expect(json, ':');
	}
	return !json->has_failed;
}

/* What follows a backslash, as a UTF-16 unit. */
static gunichar take_escape(JsonStream *json)
{
	static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
	int letter = take(json);
	const char *known = letter > 0 ? strchr(letters, letter) : NULL;
	gunichar unit = 0;

	if (letter != 'u')
		return known ? (guint8)meanings[known - letters] : (guint8)letter;
	for (guint i = 0; i < 4; i++)
		unit = unit << 4 | (g_ascii_xdigit_value((char)take(json)) & 15);
	return unit;
}

static void append_escape(JsonStream *json, GString *text)
{
	gunichar character = take_escape(json);

	if (character >> 10 == 0x36 && json->next == '\\') {
		take(json);
		character = 0x10000 + ((character & 0x3ff) << 10 | (take_escape(json) & 0x3ff));
	}
	g_string_append_unichar(text,
				character && g_unichar_validate(character) ? character : 0xfffd);
}

/* A number, true, false or null. */
static void skip_word(JsonStream *json)
{
	if (json->next == EOF || strchr(",:]}", json->next))
		fail(json);
	while (json->next != EOF && !strchr(",:]} \t\r\n", json->next))
		take(json);
}

gboolean json_stream_string(JsonStream *json, GString *text, gsize most)
{
	gboolean is_whole = TRUE;

	if (json_stream_peek(json) == 'n') {
		skip_word(json);
		return FALSE;
	}
	expect(json, '"');
	for (int byte; (byte = take(json)) != '"';) {
		if (byte == EOF || !byte) {
			fail(json);
			return FALSE;
		}
		is_whole = text && text->len < most;
		if (byte == '\\' && is_whole)
			append_escape(json, text);
		else if (byte == '\\')
			take(json);
		else if (is_whole)
			g_string_append_c(text, (char)byte);
	}
	return is_whole;
}

guint32 json_stream_natural(JsonStream *json)
{
	guint32 number = 0;

	if (json_stream_peek(json) == EOF || !g_ascii_isdigit(json->next))
		fail(json);
	while (json->next != EOF && g_ascii_isdigit(json->next))
		number = number * 10 + take(json) - '0';
	return number;
}

void json_stream_skip(JsonStream *json)
{
	guint64 depth = 0;

	do {
		int byte = json_stream_peek(json);

		if (byte == '"') {
			json_stream_string(json, NULL, 0);
		} else if (byte == '[' || byte == '{') {
			depth++;
			take(json);
		} else if (depth && byte > 0 && strchr(",:]}", byte)) {
			depth -= byte == ']' || byte == '}';
			take(json);
		} else {
			skip_word(json);
		}
	} while (depth && !json->has_failed);
}
