#include "agent/budget.h"

#include <malloc.h>

#include "agent/headroom.h"
#include "agent/usage.h"
#include "base/units.h"

#define WORTH_TRIMMING (1U << 20)
#define CHECK_INTERVAL (2 * SECOND)
/* Workers keep to their rooms by themselves, and reading their sizes takes a file for each. */
#define WORKERS_INTERVAL (10 * SECOND)
/* Long enough for a dismissed worker to have gone. */
#define STEP_INTERVAL (400 * MILLISECOND)
/* After the last step. What has been shed is paid for again, so this bounds the CPU time. */
#define REST_INTERVAL (10 * SECOND)
/* Pages also become ours alone when others unmap them, which no resident size shows. */
#define EXACT_INTERVAL (300 * SECOND)
#define QUERY_BUDGETS 6

typedef enum {
	SHEDS(COUNTER_ID) SHED_COUNT
} Shed;

struct Budget {
	Collector *collector;
	const CollectorConfig *config;
	Store *store; /* or NULL */
	guint64 next_check, next_workers, next_exact;
	guint64 workers;  /* their resident sizes */
	guint64 resident; /* the least since the last exact reading */
	guint64 slack;	  /* how far that reading was below the goal */
	guint requests;
	guint64 now; /* as of the last budget_enforce() */
	gsize (*held)(void *context);
	void *context;
	Shed next_step;
	gboolean is_exceeded, has_warned;
	guint64 sheds[SHED_COUNT];
	gsize unused; /* the least free memory in the heap since it was last trimmed */
};

gsize budget_limit(const Budget *budget)
{
	return budget->config->max_memory;
}

/* What may come between two exact readings. Shedding starts this far below the limit. */
static gsize margin_of(const Budget *budget)
{
	return budget_limit(budget) / 16;
}

static gsize left_by(const Budget *budget, guint64 others)
{
	gsize usable = budget_limit(budget) - 2 * margin_of(budget);

	return usable - MIN(usable, others);
}

/*
 * A reader fills its room with a binary's pages between two checks, so must be told in advance.
 * Symbols and unwind tables come before debug information.
 */
static void lend(const Budget *budget, Footprint used)
{
	gsize limit = budget_limit(budget);
	gsize quick = left_by(budget, used.all - used.quick - used.debug),
	      debug = left_by(budget, used.all - used.debug);

	objects_limit_readers(collector_objects(budget->collector),
			      (ReaderLimits){limit / 2, CLAMP(quick, limit / 8, limit / 4),
					     CLAMP(debug, 1 << 20, limit / 2)});
}

static guint64 less_excused(const Budget *budget, guint64 bytes)
{
	gsize held = budget->held ? budget->held(budget->context) : 0;

	return bytes - MIN(bytes, held);
}

static guint64 measure(Budget *budget, guint64 now)
{
	Footprint exact = usage_footprint();

	exact.all = MAX(less_excused(budget, exact.all), exact.quick + exact.debug) +
		    collector_stats(budget->collector)->map_bytes;
	budget->next_exact = now + EXACT_INTERVAL;
	lend(budget, exact);
	return exact.all;
}

Budget *budget_new(Collector *collector, const CollectorConfig *config)
{
	Budget *budget = g_new0(Budget, 1);

	budget->collector = collector;
	budget->config = config;
	/* About what the rest will take, once it is warm. */
	lend(budget, (Footprint){.all = 24 << 20});
	return budget;
}

void budget_free(Budget *budget)
{
	g_free(budget);
}

void budget_add_store(Budget *budget, Store *store)
{
	budget->store = store;
}

static void warn(Budget *budget, guint64 total)
{
	g_autofree char *used = size_format(total), *limit = size_format(budget_limit(budget));
	g_autofree char *message = g_strdup_printf(
		"the processes that run now take %s to follow, and --max-memory is %s; raise it",
		used, limit);

	if (!budget->has_warned)
		budget->config->notice(budget->config->context, message);
	budget->has_warned = TRUE;
}

static void shed(Budget *budget, Shed step)
{
	if (step == SHED_DEBUG)
		objects_shed_debug(collector_objects(budget->collector));
	else if (step == SHED_NAMES)
		collector_shed_names(budget->collector);
	else
		collector_shed_processes(budget->collector);
	if (step == SHED_NAMES && budget->store)
		store_shed(budget->store);
	budget->sheds[step]++;
}

/* Returns how long to wait for the effect. */
static guint64 take_step(Budget *budget, guint64 total)
{
	if (budget->next_step < SHED_COUNT) {
		shed(budget, budget->next_step++);
		/* A process is freed once the samples that it may still have are in. */
		return budget->next_step == SHED_COUNT ? CHECK_INTERVAL : STEP_INTERVAL;
	}
	budget->next_step = 0;
	budget->is_exceeded = total > budget_limit(budget);
	if (budget->is_exceeded)
		warn(budget, total);
	return REST_INTERVAL;
}

/* A burst of processes leaves holes in the heap, and free() gives back only what is at its end. */
static void trim_holes(Budget *budget)
{
	gsize unused = mallinfo2().fordblks;

	if (unused > budget->unused + WORTH_TRIMMING)
		malloc_trim(0);
	else
		unused = MIN(unused, budget->unused);
	budget->unused = unused;
}

void budget_enforce(Budget *budget, guint64 now)
{
	budget->now = now;
	if (now < budget->next_check || budget->requests)
		return;
	trim_holes(budget);
	if (now >= budget->next_workers) {
		budget->workers = usage_workers_resident();
		budget->next_workers = now + WORKERS_INTERVAL;
	}

	guint64 resident = less_excused(budget, usage_resident()) + budget->workers;
	gsize goal = budget_limit(budget) - margin_of(budget);

	budget->next_check = now + CHECK_INTERVAL;
	budget->resident = MIN(budget->resident, resident);
	if (now < budget->next_exact &&
	    resident < budget->resident + MAX(budget->slack, margin_of(budget)))
		return;
	budget->resident = resident;

	guint64 total = measure(budget, now);

	if (total > goal && malloc_trim(0))
		total = measure(budget, now);
	budget->slack = goal - MIN(goal, total);
	budget->is_exceeded &= total > budget_limit(budget);
	if (total > goal) {
		budget->next_exact = 0;
		budget->next_check = now + take_step(budget, total);
	} else {
		budget->next_step = 0;
	}
}

gboolean budget_is_exceeded(const Budget *budget)
{
	return budget->is_exceeded;
}

Counters budget_sheds(const Budget *budget)
{
	static const CounterInfo info[] = {SHEDS(COUNTER_INFO)};

	return (Counters){info, budget->sheds, SHED_COUNT};
}

void budget_begin_request(Budget *budget)
{
	budget->requests++;
}

void budget_end_request(Budget *budget)
{
	if (!--budget->requests && budget_is_overdue(budget))
		budget_enforce(budget, budget->now);
}

gboolean budget_is_overdue(const Budget *budget)
{
	return budget->now > budget->next_check + CHECK_INTERVAL;
}

void budget_excuse(Budget *budget, gsize (*held)(void *context), void *context)
{
	budget->held = held;
	budget->context = context;
}

gsize budget_query_room(const Budget *budget)
{
	/* An array that doubles, or an answer that is written out, must still fit. */
	return MIN(QUERY_BUDGETS * budget_limit(budget), headroom_read() / 3);
}
