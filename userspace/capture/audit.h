/* Keeps the two sums of a Coverage while sampling goes on. */
#pragma once

#include "bpf/shared.h"
#include "capture/coverage.h"
#include "capture/cpu_account.h"
#include "capture/family.h"

typedef struct {
	const Scope *scope;
	const Family *family; /* NULL for a cgroup or the host */
	guint source;	      /* the one that samples CPU time */
	guint64 received;     /* the weight of its samples so far */
	CpuAccount account;
	guint64 updated;
	Coverage coverage; /* whose period is 0 if there is no such source */
} Audit;

static inline void audit_note_sample(Audit *audit, const struct sample_record *record)
{
	if (record->source == audit->source)
		audit->received += record->weight;
}

/* Takes both sums at one moment. Call it just after draining the ring, with the source's tally. */
void audit_update(Audit *audit, const struct tally *tally);
