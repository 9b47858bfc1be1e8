/* What `smolder doctor` finds out. Each finding is a row of its table. */
#pragma once

#include <glib.h>

typedef enum {
	VERDICT_OK,
	VERDICT_LIMITED, /* profiling works without it */
	VERDICT_FAILED,
	VERDICT_UNTRIED, /* since something that it needs has failed */
} CheckResult;

typedef struct {
	const char *group, *name;
	CheckResult verdict;
	char *detail;
	char *fix;   /* NULL if there is nothing to fix */
	int precise; /* of a hardware event that works; otherwise -1 */
} Finding;

/* Adds to an array of Findings. The result is valid until the next addition. */
Finding *findings_add(GArray *findings, const char *group, const char *name, CheckResult verdict,
		      const char *format, ...) G_GNUC_PRINTF(5, 6);
/* The same for a message that ends in ": " and its fix. */
void findings_add_problem(GArray *findings, const char *group, const char *name,
			  CheckResult verdict, const char *message);

/* FALSE if the host lacks something that all sampling needs. */
gboolean doctor_check_host(GArray *findings);
/* Samples this process on each kind of event, if `may_try`. Returns whether any of them works. */
gboolean doctor_try_events(GArray *findings, gboolean may_try);
