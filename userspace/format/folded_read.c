#include "format/folded.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "format/measure.h"
#include "format/read_limits.h"
#include "format/text_lines.h"

typedef struct {
	StackId stack;
	gint64 whole, millionths;
} FoldedLine;

/* A stack, and the length of its text with the ';' that follows. */
typedef struct {
	gsize length;
	StackId stack;
} Prefix;

typedef struct {
	Profile *profile;
	GString *previous; /* the last line's stack, and each of its prefixes */
	GArray *prefixes;
	GArray *lines;
	gboolean has_fractions;
	guint two_valued; /* lines whose stack also ends in a number */
} FoldedReader;

/* Digits with an optional sign, fraction and exponent; not the hex or "inf" that strtod takes. */
static gboolean parse_value(const char *text, FoldedLine *line)
{
	char *end;

	if (!*text || text[strspn(text, "0123456789+-.eE")])
		return FALSE;
	line->whole = g_ascii_strtoll(text, &end, 10);
	if (!*end)
		return TRUE;

	double value = g_ascii_strtod(text, &end), whole;

	line->millionths = llround(modf(value, &whole) * 1e6);
	line->whole = fabs(whole) < (double)MAX_SUM * 2 ? (gint64)whole : G_MAXINT64;
	return !*end;
}

static char *last_word(char *text)
{
	char *at = text + strlen(text);

	while (at > text && at[-1] != ' ' && at[-1] != '\t')
		at--;
	return at;
}

static FrameId parse_frame(Profile *profile, char *name, gsize length)
{
	Frame frame = {.kind = g_str_equal(name, PROFILE_TRUNCATED) ? FRAME_MARKER : FRAME_NATIVE};
	char *suffix = length > 4 ? name + length - 4 : NULL;

	if (suffix && suffix[0] == '_' && suffix[1] == '[' && suffix[3] == ']' &&
	    strchr("kji", suffix[2])) {
		if (suffix[2] == 'i')
			frame.flags = FRAME_INLINED;
		else
			frame.kind = suffix[2] == 'k' ? FRAME_KERNEL : FRAME_JIT;
		*suffix = '\0';
	}
	frame.name = profile_add_string(profile, name);
	return profile_add_frame(profile, &frame);
}

/* Files are mostly sorted, so a line shares most of its frames with the one before. */
static Prefix shared_prefix(FoldedReader *reader, const char *text)
{
	gsize same = 0;
	guint depth = reader->prefixes->len;

	while (text[same] && text[same] == reader->previous->str[same])
		same++;
	while (depth && g_array_index(reader->prefixes, Prefix, depth - 1).length > same)
		depth--;
	g_array_set_size(reader->prefixes, depth);
	g_string_assign(reader->previous, text);
	return depth ? g_array_index(reader->prefixes, Prefix, depth - 1) : (Prefix){0};
}

static gboolean parse_stack(FoldedReader *reader, char *text, StackId *stack, GError **error)
{
	Profile *profile = reader->profile;
	Prefix prefix = shared_prefix(reader, text);

	text += prefix.length;
	for (char *name; (name = strsep(&text, ";"));) {
		gsize length = strlen(name);

		prefix.length += length + 1;
		if (!length)
			continue;
		if (!read_limits_check_name(name, error) ||
		    !read_limits_check_stack(profile, reader->prefixes->len + 1, error))
			return FALSE;
		prefix.stack =
			profile_add_call(profile, prefix.stack, parse_frame(profile, name, length));
		g_array_append_val(reader->prefixes, prefix);
	}
	*stack = prefix.stack;
	return TRUE;
}

static gboolean parse_line(void *data, char *text, GError **error)
{
	FoldedReader *reader = data;
	FoldedLine line = {0};

	g_strchug(text);

	char *value = last_word(text);
	gboolean valid = parse_value(value, &line);

	if (!*text || (*text == '#' && (!valid || (text[1] == ' ' && !strchr(text, ';')))))
		return TRUE;
	if (!valid) {
		g_autofree char *seen = g_utf8_make_valid(value, (gssize)strnlen(value, 60));

		return error_failed(
			error,
			"it ends in \"%s\", not a number; a folded line reads like `main;work 12` or `main;work 1.5`",
			seen);
	}
	*value = '\0';
	g_strchomp(text);
	reader->has_fractions |= line.millionths != 0;
	reader->two_valued +=
		last_word(text) > text && parse_value(last_word(text), &(FoldedLine){0});
	if (!parse_stack(reader, text, &line.stack, error))
		return FALSE;
	g_array_append_val(reader->lines, line);
	return TRUE;
}

static gboolean add_samples(FoldedReader *reader, GError **error)
{
	gint64 scale = reader->has_fractions ? 1000000 : 1;
	guint64 sum = 0;

	if (reader->lines->len > 1 && reader->two_valued == reader->lines->len)
		return error_failed(
			error,
			"each line has two values, as a diff does; view the two profiles with --base");
	profile_add_event(reader->profile,
			  &(Event){.name = "samples",
				   .type = "samples",
				   .unit = reader->has_fractions ? UNIT_MILLIONTHS : "count"});
	for (guint i = 0; i < reader->lines->len; i++) {
		const FoldedLine *line = &g_array_index(reader->lines, FoldedLine, i);
		Sample sample = {.stack = line->stack};

		if (__builtin_mul_overflow(line->whole, scale, &sample.weight) ||
		    __builtin_add_overflow(sample.weight, line->millionths, &sample.weight) ||
		    !sum_within_limit(&sum, sample.weight))
			return error_failed(error, "its values add up past the limit of %.1e",
					    (double)MAX_SUM / (double)scale);
		profile_add_sample(reader->profile, &sample, NULL);
	}
	return TRUE;
}

Profile *folded_read(Input *input, GError **error)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(FoldedLine));
	g_autoptr(GString) previous = g_string_new(NULL);
	g_autoptr(GArray) prefixes = g_array_new(FALSE, FALSE, sizeof(Prefix));
	FoldedReader reader = {profile, previous, prefixes, .lines = lines};

	if (!text_lines_read(input, parse_line, &reader, error))
		return NULL;
	return add_samples(&reader, error) ? g_steal_pointer(&profile) : NULL;
}
