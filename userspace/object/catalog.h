/* Which object a mapping belongs to, and how long objects and their descriptors are kept. */
#pragma once

#include "object/state.h"

void catalog_init(Objects *objects);
void catalog_clear(Objects *objects);

/* A new reference. The object's identity is unknown if the file could not be found at once. */
Object *catalog_open(Objects *objects, const ObjectOrigin *origin);
/* Gives an object the handle and identity that the opener has found. */
void catalog_identify(Object *object, Fd handle, const FileIdentity *identity);

typedef enum {
	FRESHNESS_SAME,
	FRESHNESS_DOUBTED, /* touched, renamed or rewritten: read it again, and check its build id
			    */
	FRESHNESS_STALE,
} Freshness;

/* Whether the file still has the contents that were mapped. A doubt is raised only once. */
Freshness catalog_check(Object *object);

/* Frees long-idle objects, and has the workers let go of the files of briefly idle ones. */
void catalog_tidy(Objects *objects);
