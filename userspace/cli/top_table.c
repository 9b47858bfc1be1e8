#include "cli/top_table.h"

#include "format/hottest.h"
#include "format/spelling.h"

static void row_clear(void *data)
{
	TopRow *row = data;

	g_free(row->key);
	g_free(row->name);
	g_free(row->where);
}

static char *function_row_key(const char *name, const char *place, const char *where)
{
	return g_strjoin("\n", name, place, where, NULL);
}

static void list_functions(GArray *rows, const Profile *profile, guint32 event, gint64 *sum)
{
	g_autoptr(GArray) functions = hottest_functions(profile, event, sum);

	for (guint i = 0; i < functions->len; i++) {
		const HotFunction *hot = &g_array_index(functions, HotFunction, i);
		TopRow row = {function_row_key(hot->name, hot->place, hot->where),
			      g_strdup(hot->name), g_strdup(hot->where), .self = hot->self,
			      .total = hot->total};

		g_array_append_val(rows, row);
	}
}

static TopRow row_of_function(const TreeFunction *function)
{
	char *where = spelling_of_place(function);

	return (TopRow){function_row_key(function->name, function->place, where),
			g_strdup(function->name), .where = where};
}

/* The node that called the whole chain, which starts at `node`; or 0. */
static guint32 caller_of_chain(const CallTree *tree, const TopRow *functions, guint32 node,
			       char **chain)
{
	for (; *chain; chain++, node = tree->nodes[node].parent)
		if (!node || !g_str_equal(functions[tree->nodes[node].function].key, *chain))
			return 0;
	return node;
}

static void list_callers(GArray *rows, const Profile *profile, const TopQuestion *question,
			 gint64 *sum)
{
	g_autoptr(CallTree) tree = call_tree_new(&(Report){.profile = profile}, MERGE_FUNCTIONS);
	Measure weight = {.profile = profile, .event = question->event, .role = MEASURE_WEIGHT};
	g_autofree gint64 *totals = call_tree_self(tree, &weight);
	g_autofree TopRow *functions = g_new(TopRow, tree->function_count);

	call_tree_accumulate(tree, totals);
	*sum = totals[0];
	for (guint32 i = 0; i < tree->function_count; i++)
		functions[i] = row_of_function(&tree->functions[i]);
	for (guint32 node = 1; node < tree->node_count;) {
		guint32 caller = caller_of_chain(tree, functions, node, question->chain);

		if (caller)
			functions[tree->nodes[caller].function].total += totals[node];
		/* A recursion counts once, for whatever entered it. */
		node = caller ? tree->nodes[node].end : node + 1;
	}
	for (guint32 i = 0; i < tree->function_count; i++) {
		TopRow *row = &functions[i];

		row->self = row->total;
		row->is_root = tree->functions[i].kind == KIND_PROCESS;
		if (row->is_root) {
			g_free(row->where);
			row->where = g_strdup("the process: no caller");
		}
		if (row->total)
			g_array_append_val(rows, *row);
		else
			row_clear(row);
	}
}

static TopRow row_of_task(const Profile *profile, const Sample *sample, gboolean is_thread)
{
	const char *process = profile_label(profile, sample->labels, LABEL_PROCESS);

	if (!is_thread)
		return (TopRow){g_strdup_printf("%u", sample->pid), g_strdup(process),
				g_strdup_printf("pid %u", sample->pid), .pid = sample->pid};
	return (TopRow){g_strdup_printf("%u", sample->tid),
			g_strdup(profile_label(profile, sample->labels, LABEL_THREAD)),
			g_strdup_printf("tid %u of %s, pid %u", sample->tid, process, sample->pid),
			.pid = sample->pid, .tid = sample->tid};
}

/* Where a row's name is from. */
typedef struct {
	guint row, interval;
	gint64 weight;
} TaskNaming;

/*
 * A task that was renamed has the name of its heaviest stack in the newest interval. Within an
 * interval, samples are in no order.
 */
static void list_tasks(GArray *rows, const TopHistory *history, const TopQuestion *question,
		       gint64 *sum)
{
	g_autoptr(GHashTable) namings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	gboolean is_thread = question->listing == TOP_THREADS;

	for (guint i = 0; i < history->count; i++) {
		const Profile *part = history->closed[i];

		for (guint32 j = 0; j < profile_sample_count(part); j++) {
			const Sample *sample = profile_sample(part, j);
			void *id = GUINT_TO_POINTER(is_thread ? sample->tid : sample->pid);
			TaskNaming *naming = g_hash_table_lookup(namings, id);

			if (sample->event != question->event ||
			    (question->pid && sample->pid != question->pid))
				continue;
			if (!naming) {
				naming = g_memdup2(&(TaskNaming){rows->len, i, G_MININT64},
						   sizeof(*naming));
				g_hash_table_insert(namings, id, naming);
				g_array_append_vals(rows, &(TopRow){0}, 1);
			}

			TopRow *row = &g_array_index(rows, TopRow, naming->row);
			gint64 total = row->total + sample->weight;

			if (naming->interval == i && sample->weight > naming->weight) {
				naming->weight = sample->weight;
				row_clear(row);
				*row = row_of_task(part, sample, is_thread);
			}
			row->self = row->total = total;
			*sum += sample->weight;
		}
	}
}

static int compare_totals(const void *a, const void *b)
{
	const TopRow *left = a, *right = b;

	return (left->total < right->total) - (left->total > right->total);
}

GArray *top_table(const TopHistory *history, const TopQuestion *question, gint64 *sum)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(TopRow));

	g_array_set_clear_func(rows, row_clear);
	*sum = 0;
	if (question->listing == TOP_PROCESSES || question->listing == TOP_THREADS) {
		list_tasks(rows, history, question, sum);
	} else {
		g_autoptr(Profile) profile =
			top_history_merge(history, question->pid, question->tid);

		if (question->listing == TOP_CALLERS)
			list_callers(rows, profile, question, sum);
		else
			list_functions(rows, profile, question->event, sum);
	}
	if (question->listing != TOP_FUNCTIONS || question->sorts_by_total)
		g_array_sort(rows, compare_totals);
	return rows;
}
