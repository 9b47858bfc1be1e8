#include "cli/query_agents.h"

#include <signal.h>

#include "base/error.h"
#include "cli/cli.h"
#include "format/format.h"
#include "push/client.h"

#define AT_ONCE 64
#define MAX_ANSWER_BYTES (256 << 20)

/* One agent's part. Until `is_done`, it belongs to a thread of the pool. */
typedef struct {
	Destination *agent;
	GBytes *body;
	char *failure; /* if there is no body */
	gboolean has_history, is_done;
} AgentAnswer;

typedef struct {
	Libcurl curl;
	char *parameters;
	GMutex mutex;
	GCond changed;
} AgentCalls;

static void answer_clear(void *data)
{
	AgentAnswer *answer = data;

	destination_free(answer->agent);
	g_clear_pointer(&answer->body, g_bytes_unref);
	g_free(answer->failure);
}

static Verdict judge(const Reply *reply)
{
	g_autofree char *attachment = reply_field(reply->headers->str, "Content-Disposition");

	if (reply->status / 100 != 2)
		return reply_judge(reply, NULL);
	/* A login page or an empty answer must not pass for an idle host. */
	return attachment ? (Verdict){.accepted = TRUE}
			  : (Verdict){.reason = g_strdup("what answered is not a smolder agent")};
}

static const Protocol agent_protocol = {.kind = "agent",
					.path = "/api/v1/profile",
					.headers = (const char *const[]){NULL},
					.judge = judge};

static gboolean add_agent(GArray *answers, const AgentsQuery *query, const char *spec,
			  GError **error)
{
	Destination *agent = destination_parse(&agent_protocol, spec, error);

	if (!agent)
		return FALSE;
	if (!agent->token_file && !agent->user)
		agent->token_file = g_strdup(query->token_file);
	g_array_append_vals(answers, &(AgentAnswer){.agent = agent}, 1);
	for (guint i = 0; i + 1 < answers->len; i++)
		if (g_str_equal(g_array_index(answers, AgentAnswer, i).agent->url, agent->url))
			return error_usage(error,
					   "it repeats number %u, whose samples would count twice",
					   i + 1);
	return TRUE;
}

static void append_parameter(GString *text, const char *name, const char *value)
{
	g_string_append_printf(text, "&%s=", name);
	g_string_append_uri_escaped(text, value, NULL, FALSE);
}

static void append_each(GString *text, const char *name, char **values)
{
	for (; values && *values; values++)
		append_parameter(text, name, *values);
}

/* Times go as numbers, so that every host is asked for the same range, whatever its zone. */
static char *spell_parameters(const AgentsQuery *query, ProfileMode mode)
{
	const Selection *selection = &query->selection;
	GString *text = g_string_new(mode == PROFILE_TIMED ? "format=jsonl" : "format=pprof");

	if (selection->from)
		g_string_append_printf(text, "&from=@%019" G_GINT64_FORMAT, selection->from);
	if (selection->to)
		g_string_append_printf(text, "&to=@%019" G_GINT64_FORMAT, selection->to);
	append_each(text, "match", query->options->match);
	/* Only to make answers smaller: the caller filters stacks, for agents too old to. */
	append_each(text, "focus", query->options->stacks.focus);
	append_each(text, "ignore", query->options->stacks.ignore);
	/* Totals have a CPU only as a label that is kept. */
	if (selection->drop || (mode == PROFILE_TOTALS && !g_strcmp0(selection->keep, "cpu")))
		append_parameter(text, "keep", selection->keep ?: LABEL_PROCESS);
	return g_string_free(text, FALSE);
}

static void ask(const AgentCalls *calls, AgentAnswer *answer)
{
	static const gint never = 0;
	g_autoptr(GError) error = NULL;
	g_autoptr(GString) headers = g_string_new(NULL);
	Client *client = client_new(&calls->curl, answer->agent, &never, &error);

	if (!client) {
		answer->failure = g_strdup(error->message);
		return;
	}

	Reply reply = {0, headers, g_string_new(NULL)};
	g_auto(Verdict) verdict = client_get(client, calls->parameters, MAX_ANSWER_BYTES, &reply);
	g_autoptr(GBytes) body = g_string_free_to_bytes(reply.body);
	g_autofree char *recorded = reply_field(headers->str, "Smolder-Recorded-Ms");

	client_free(client);
	answer->has_history = g_strcmp0(recorded, "0") != 0;
	if (verdict.accepted)
		answer->body = g_steal_pointer(&body);
	else
		answer->failure = g_strconcat(
			verdict.reason, reply.status == 401 ? " (see --token-file)" : "", NULL);
}

static void ask_in_pool(void *answer, void *context)
{
	AgentCalls *calls = context;
	sigset_t signals;

	/* OpenSSL's writes raise it. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	ask(calls, answer);
	g_mutex_lock(&calls->mutex);
	((AgentAnswer *)answer)->is_done = TRUE;
	g_cond_broadcast(&calls->changed);
	g_mutex_unlock(&calls->mutex);
}

static void remark(Profile *target, const AgentAnswer *answer, const char *lead, const char *text)
{
	g_autofree char *comment = g_strdup_printf("%s%s: %s", lead, answer->agent->name, text);

	cli_say("%s", comment);
	profile_add_comment(target, comment);
}

static void widen_span(Profile *target, ProfileSpan added)
{
	ProfileSpan span = profile_span(target).start ? profile_span(target) : added;
	gint64 start = MIN(span.start, added.start);
	__int128 end =
		MAX((__int128)span.start + span.duration, (__int128)added.start + added.duration);

	if (added.start > 0)
		profile_set_span(target, (ProfileSpan){start, (gint64)CLAMP(end - start, 0,
									    G_MAXINT64 - start)});
}

static void add_profile(Profile *target, const Profile *source)
{
	g_autoptr(Merge) merge = merge_new(target, source, NULL);

	for (guint32 i = 0; i < profile_event_count(source); i++)
		profile_add_event(target, profile_event(source, i));
	for (guint32 i = 0; i < profile_sample_count(source); i++) {
		Sample sample = *profile_sample(source, i);

		/* Hosts share only the wall clock. */
		sample.time = sample.wall;
		merge_sample(merge, &sample);
	}
	widen_span(target, profile_span(source));
}

/* FALSE if the agent failed. */
static gboolean take_answer(Profile *target, AgentAnswer *answer)
{
	g_autoptr(GBytes) body = g_steal_pointer(&answer->body);
	g_autoptr(GError) error = NULL;

	if (body && !answer->has_history)
		remark(target, answer, "", "nothing was recorded in this range");
	if (body && (!answer->has_history || !g_bytes_get_size(body)))
		return TRUE;

	g_autoptr(Profile) profile = body ? format_read(body, &error) : NULL;

	if (!profile) {
		remark(target, answer, "no answer from ", error ? error->message : answer->failure);
		return FALSE;
	}
	for (const char *const *comment = profile_comments(profile); *comment; comment++)
		remark(target, answer, "", *comment);
	add_profile(target, profile);
	return TRUE;
}

/* Returns how many failed. */
static guint gather(AgentCalls *calls, GArray *answers, Profile *target)
{
	GThreadPool *pool = g_thread_pool_new(ask_in_pool, calls, AT_ONCE, FALSE, NULL);
	guint failed = 0;

	for (guint i = 0; i < answers->len; i++)
		g_thread_pool_push(pool, &g_array_index(answers, AgentAnswer, i), NULL);
	for (guint i = 0; i < answers->len; i++) {
		AgentAnswer *answer = &g_array_index(answers, AgentAnswer, i);

		g_mutex_lock(&calls->mutex);
		while (!answer->is_done)
			g_cond_wait(&calls->changed, &calls->mutex);
		g_mutex_unlock(&calls->mutex);
		failed += !take_answer(target, answer);
	}
	g_thread_pool_free(pool, FALSE, TRUE);
	return failed;
}

gboolean query_agents(const AgentsQuery *query, Profile *target, guint *failed, GError **error)
{
	g_autoptr(GArray) answers = g_array_new(FALSE, FALSE, sizeof(AgentAnswer));
	g_autofree char *parameters = spell_parameters(query, profile_mode(target));
	AgentCalls calls = {.parameters = parameters};

	g_array_set_clear_func(answers, answer_clear);
	for (guint i = 0; query->agents[i]; i++) {
		if (!add_agent(answers, query, query->agents[i], error)) {
			g_prefix_error(error, "--agent number %u: ", i + 1);
			return FALSE;
		}
	}
	if (!libcurl_load(&calls.curl, error))
		return FALSE;
	g_mutex_init(&calls.mutex);
	g_cond_init(&calls.changed);
	*failed = gather(&calls, answers, target);
	g_cond_clear(&calls.changed);
	g_mutex_clear(&calls.mutex);
	profile_set_bound(target, BOUND_BY_TIME);
	if (*failed == answers->len)
		return error_failed(error, "no agent answered");

	gboolean has_history = FALSE;

	for (guint i = 0; i < answers->len; i++)
		has_history |= g_array_index(answers, AgentAnswer, i).has_history &&
			       !g_array_index(answers, AgentAnswer, i).failure;
	cli_say("%u of %u agents answered%s", answers->len - *failed, answers->len,
		*failed ? ", so the profile is partial" : "");
	return has_history || error_failed(error, "none of them has anything in that range");
}
