/* The compact unwind rules for one chunk of a file. */
#pragma once

#include <glib.h>

#include "bpf/rule.h"

typedef struct {
	guint16 start; /* within the chunk; the row lasts until the next one */
	guint16 rule;  /* an index into the chunk's rules */
} RuleRow;

/* The rules for one chunk. The first row starts at 0. */
typedef struct {
	const RuleRow *rows;
	const struct unwind_rule *rules;
	guint32 row_count, rule_count;
} RuleChunk;
