#include "query/oom_kills.h"

#include "base/clock.h"
#include "base/interner.h"
#include "base/order.h"
#include "profile/oom.h"

#define MAX_LISTED 100

typedef struct {
	gint64 wall;
	guint32 event, pid;
	gint64 bytes;
	LabelsId labels;
} OomKill;

static void add_sample(void *kills, const Sample *sample)
{
	OomKill key = {sample->wall, sample->event, sample->pid, 0, 0};
	OomKill *kill = interner_at(kills, interner_add(kills, &key));

	kill->bytes += sample->weight;
	kill->labels = sample->labels;
}

static int latest_first(const void *one, const void *other)
{
	return ORDER(((const OomKill *)other)->wall, ((const OomKill *)one)->wall);
}

static json_t *list_kills(const Interner *kills, const Profile *names)
{
	g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(OomKill));
	json_t *list = json_array();

	for (guint32 i = 0; i < kills->length; i++)
		g_array_append_vals(sorted, interner_at(kills, i), 1);
	g_array_sort(sorted, latest_first);
	for (guint i = 0; i < MIN(sorted->len, MAX_LISTED); i++) {
		const OomKill *kill = &g_array_index(sorted, OomKill, i);

		json_array_append_new(
			list, json_pack("{s:I, s:s, s:s, s:I, s:I}", "time_ms",
					(json_int_t)(kill->wall / MILLISECOND), "event",
					profile_event(names, kill->event)->name, "process",
					profile_label(names, kill->labels, LABEL_PROCESS), "pid",
					(json_int_t)kill->pid, "bytes", (json_int_t)kill->bytes));
	}
	return json_pack("{s:o}", "kills", list);
}

json_t *history_oom_kills(const History *history, StoreQuery query, GError **error)
{
	g_autoptr(Matchers) killed =
		matchers_parse((char *[]){LABEL_OOM_KILLED "=true", NULL}, NULL);
	g_autoptr(Profile) names = profile_new(PROFILE_TOTALS);
	Interner kills;

	interner_init(&kills, sizeof(OomKill), G_STRUCT_OFFSET(OomKill, bytes));
	query.selection = (Selection){query.selection.from, query.selection.to, killed,
				      .drop = MERGE_DROP_THREAD};

	json_t *answer = history_scan(history, query, names, add_sample, &kills, NULL, error)
				 ? list_kills(&kills, names)
				 : NULL;

	interner_clear(&kills);
	return answer;
}

gboolean oom_kills_are_asked_for(const Matchers *matchers)
{
	MatcherTerm term;

	for (guint i = 0; matchers_term(matchers, i, &term); i++)
		if (g_str_equal(term.key, LABEL_OOM_KILLED) && !term.negated && *term.value)
			return TRUE;
	return FALSE;
}
