/* The files that a .NET process's code comes from, and the names that the workers find in them. */
#pragma once

#include "assembly/question.h"
#include "runtime/runtime.h"

#define DOTNET_UNKNOWN_NAME "[unknown .NET]"

typedef enum {
	REGION_NATIVE,	    /* code of an ELF file */
	REGION_RUNTIME,	    /* the same, of the runtime's own */
	REGION_PRECOMPILED, /* in an assembly */
	REGION_GENERATED,   /* in the memory that the runtime maps for its code */
	REGION_ANONYMOUS,   /* which may be the runtime's too */
	REGION_UNMAPPED,
} DotnetRegion;

typedef struct {
	Object *object;
	guint64 offset;
} FilePlace;

/* What the reader asks of the process's mappings. */
typedef struct {
	/* For precompiled code, it sets `place`, whose object is borrowed. */
	DotnetRegion (*region)(void *context, guint64 address, guint64 time, FilePlace *place);
	/* Of memory that is no code. The object is the caller's, or NULL. */
	FilePlace (*open)(void *context, guint64 address);
	void *context;
} DotnetFiles;

typedef struct {
	const RuntimeSubject *subject;
	guint64 runtime_end; /* of its ELF file's part of the address space */
} DotnetProcess;

DotnetFiles dotnet_files_of(DotnetProcess *process);

/* It is called DOTNET_UNKNOWN_NAME until a worker has answered, and for good if there is no name.
 */
Place *dotnet_place_new(Object *object, const MethodQuestion *question);
