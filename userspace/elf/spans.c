#include "elf/spans.h"

#include "base/order.h"

/* Ranges that start while so many are open are left out. */
#define MAX_OPEN 512

void spans_add(GArray *spans, NestedSpan span)
{
	/* Linkers move the code that they discard to address 0, 1 or -1. */
	if (span.span.start > 1 && span.span.start < span.span.end)
		g_array_append_val(spans, span);
}

static int compare_spans(const void *a, const void *b)
{
	const NestedSpan *left = a, *right = b;

	return ORDER(left->span.start, right->span.start) ?: ORDER(left->value, right->value);
}

static void add_step(GArray *steps, guint64 start, guint32 value)
{
	if (!steps->len || g_array_index(steps, SpanStep, steps->len - 1).value != value)
		g_array_append_vals(steps, &(SpanStep){start, value, 0}, 1);
}

GArray *spans_flatten(GArray *spans)
{
	GArray *steps = g_array_new(FALSE, FALSE, sizeof(SpanStep));
	const NestedSpan *open[MAX_OPEN]; /* the winner is last */
	guint count = 0, next = 0;

	if (spans->len)
		qsort(spans->data, spans->len, sizeof(NestedSpan), compare_spans);
	while (count || next < spans->len) {
		const NestedSpan *all = (const NestedSpan *)spans->data;
		guint64 at = MIN(count ? open[count - 1]->span.end : G_MAXUINT64,
				 next < spans->len ? all[next].span.start : G_MAXUINT64);
		guint kept = 0;

		for (guint i = 0; i < count; i++)
			if (open[i]->span.end > at)
				open[kept++] = open[i];
		for (count = kept; next < spans->len && all[next].span.start == at; next++) {
			if (count == MAX_OPEN)
				continue;

			guint place = count++;

			for (; place && open[place - 1]->depth > all[next].depth; place--)
				open[place] = open[place - 1];
			open[place] = &all[next];
		}
		add_step(steps, at, count ? open[count - 1]->value : SPANS_NONE);
	}
	return steps;
}

const SpanStep *spans_find(const SpanStep *steps, gsize count, guint64 address)
{
	gsize low = 0, high = count;

	while (low < high) {
		gsize middle = low + (high - low) / 2;

		if (steps[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && steps[low - 1].value != SPANS_NONE ? &steps[low - 1] : NULL;
}
