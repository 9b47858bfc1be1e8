/*
 * Label matchers, as in Prometheus: KEY=VALUE, KEY!=VALUE, KEY=~REGEX and KEY!~REGEX. A regular
 * expression must match the whole value, and a missing label has the value "". A list matches when
 * all of its matchers do, so an empty or NULL list matches everything.
 *
 * A list that is no longer added to may be shared between threads; a SampleFilter may not.
 */
#pragma once

#include "profile/profile.h"

typedef struct Matchers Matchers;

Matchers *matchers_new(void);
void matchers_free(Matchers *matchers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matchers, matchers_free)

/* Adds `key=value`, `key="value"`, `a=b, c=d` or a selector such as `{a="b", c=~"d.*"}`; or a usage
 * error. */
gboolean matchers_add(Matchers *matchers, const char *text, GError **error);
/* A new list from each of `texts`, which ends with NULL and may be NULL. */
Matchers *matchers_parse(char **texts, GError **error);

/* One matcher of a list. The texts are the list's. */
typedef struct {
	const char *key, *value;
	gboolean is_regex, negated;
	gboolean is_on_labels; /* or attributes; not on the pid, tid, cpu or event */
} MatcherTerm;

/* FALSE past the end. `matchers` may be NULL. */
gboolean matchers_term(const Matchers *matchers, guint index, MatcherTerm *term);

/* A new list of that one matcher. */
Matchers *matchers_pick(const Matchers *matchers, guint index);

/* `labels` has keys and values in turn, and ends with NULL. */
gboolean matchers_match(const Matchers *matchers, char **labels);

/*
 * Matchers applied to the samples of one profile, which may grow meanwhile; verdicts are
 * remembered. A sample's attributes, pid, tid, cpu and event count as labels. Both arguments are
 * borrowed.
 */
typedef struct SampleFilter SampleFilter;

SampleFilter *sample_filter_new(const Matchers *matchers, const Profile *profile);
void sample_filter_free(SampleFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SampleFilter, sample_filter_free)

gboolean sample_filter_admits(SampleFilter *filter, const Sample *sample);
