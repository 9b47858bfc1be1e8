#include "base/spelling.h"

#include <string.h>

#define MAX_TYPED 64

guint spelling_distance(const char *typed, const char *known)
{
	guint length = MIN(strlen(typed), MAX_TYPED), row[MAX_TYPED + 1];

	for (guint i = 0; i <= length; i++)
		row[i] = i;
	for (; *known; known++) {
		guint diagonal = row[0]++;

		for (guint i = 1; i <= length; i++) {
			guint replaced = diagonal + (typed[i - 1] != *known);

			diagonal = row[i];
			row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}
