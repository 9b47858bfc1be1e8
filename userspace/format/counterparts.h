/* Finds which function of an old profile is which of a new one. */
#pragma once

#include "profile/function.h"

typedef enum {
	SIDE_NEW,
	SIDE_OLD,
	SIDE_COUNT
} DiffSide;

typedef struct Counterpart Counterpart;

struct Counterpart {
	FunctionKey key;
	const char *build_id;
	DiffSide side;
	FrameId frame;	       /* that stands for it in its profile */
	Counterpart *leader;   /* the function that it is to become, or NULL */
	const char *full_name; /* `key` may have only its stem */
};

/* Sorts the Counterparts, and sets their leaders. A leader has no leader itself. */
void counterparts_match(GArray *functions);

/* A new copy of a name without the words that hold digits: "app" for "app-v2" and "app.3fa9". */
char *name_without_version(const char *name);
