/* For tests that put questions to the real workers. */
#pragma once

#include "object/object.h"

/* First in main(): the workers are the test program itself. Does not return in one. */
void naming_init(int *argc, char ***argv);

typedef struct {
	Objects *objects;
	char *folder; /* the working directory of naming_run() */
	Root *root;
} Naming;

void naming_set_up(Naming *naming, const void *data);
void naming_tear_down(Naming *naming, const void *data);
#define naming_add(path, test, data) \
	g_test_add(path, Naming, data, naming_set_up, test, naming_tear_down)

/* Runs a shell command, which must succeed, and returns its output. $W is tests/workloads/names. */
char *naming_output(const Naming *naming, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define naming_run(...) g_free(naming_output(__VA_ARGS__))

/* Maps a file of the folder into this process. `path` is the caller's to free. */
ObjectOrigin naming_map(const Naming *naming, const char *file);
void naming_unmap(const ObjectOrigin *origin);
/* The object of a file that was mapped for a moment. */
Object *naming_open(const Naming *naming, const char *file);

/* One turn of the caller's event loop. */
void naming_turn(const Naming *naming);
/* Asks until the answer is not pending, and yields it. */
#define naming_await(naming, question) \
	({ \
		Answer awaited; \
		while ((awaited = (question)) == ANSWER_PENDING) \
			naming_turn(naming); \
		awaited; \
	})

/* The file offset of a symbol, by the workers' account. */
guint64 naming_offset(const Naming *naming, Object *object, const char *symbol);
/* The name of the physical function, valid until the next turn. */
const char *naming_name(const Naming *naming, Object *object, guint64 offset);
guint64 naming_count(const Naming *naming, const char *label);
/* The pid of the worker with this name, or 0. */
pid_t naming_worker(const char *name);
