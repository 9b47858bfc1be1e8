#include "capture/audit.h"

#include <unistd.h>

void audit_update(Audit *audit, const struct tally *tally)
{
	Coverage *coverage = &audit->coverage;

	if (audit->family) {
		struct family_state times = family_times(audit->family);

		coverage->accounted = times.runtime;
		coverage->strayed = times.strayed;
	} else {
		cpu_account_update(&audit->account, scope_cgroup(audit->scope));
		coverage->accounted = audit->account.total;
	}
	coverage->is_known = audit->family || audit->account.is_known;
	coverage->cpus = coverage->cpus ?: (guint)sysconf(_SC_NPROCESSORS_ONLN);
	/* A process that a rule excludes was not missed. */
	coverage->sampled = audit->received + tally->excluded * coverage->period;
	coverage->dropped = tally->ring_full * coverage->period;
	coverage->was_throttled = tally->throttled != 0;
}
