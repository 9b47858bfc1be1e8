/*
 * Delivery of stored windows to back ends. Each destination is a cursor in the store and a thread
 * of its own, so that a slow one holds up nothing else. Any thread may call these functions. A NULL
 * Pusher is one with no destinations.
 */
#pragma once

#include <glib.h>

#include "base/counter.h"

typedef struct Pusher Pusher;

typedef struct {
	const char *data_dir;
	GPtrArray *destinations; /* of Destination (push/destination.h), or NULL */
	/* Gets one line for the log, on a delivery thread. */
	void (*say)(const char *format, ...) G_GNUC_PRINTF(1, 2);
} PushConfig;

/*
 * Call it once the store has been created. With no destination it starts nothing, and `*result` is
 * NULL. The threads inherit the caller's capabilities and signal mask, and need no capability.
 */
gboolean pusher_start(const PushConfig *config, Pusher **result, GError **error);

/* Gives what is stored up to two seconds to leave; the rest waits for the next start. */
void pusher_free(Pusher *pusher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pusher, pusher_free)

/* Says that a window has been committed to the store. Never blocks. */
void pusher_wake(Pusher *pusher);

#define PUSH_FAILURES(X) \
	X(PUSH_FAILED_CONNECTION, "connection", "No connection, or it broke") \
	X(PUSH_FAILED_TLS, "tls", "A certificate or the handshake was at fault") \
	X(PUSH_FAILED_TIMEOUT, "timeout", "No answer in time") \
	X(PUSH_FAILED_THROTTLED, "throttled", "The receiver asked for less traffic") \
	X(PUSH_FAILED_SERVER, "server", "The receiver had a fault") \
	X(PUSH_FAILED_AUTH, "auth", "Credentials were unreadable or not accepted") \
	X(PUSH_FAILED_ADDRESS, "address", "The URL does not lead to a receiver") \
	X(PUSH_FAILED_TOO_LARGE, "too_large", "The request was too large, and was split") \
	X(PUSH_FAILED_REFUSED, "refused", "The receiver refused the data for good") \
	X(PUSH_FAILED_QUOTA, "quota", "Some series were over a quota, and the others were taken") \
	X(PUSH_FAILED_STORE, "store", "The store could not be read, or the cursor saved")

#define PUSH_OUTCOMES(X) \
	X(PUSH_DELIVERED, "delivered", "Accepted whole") \
	X(PUSH_REFUSED, "refused", "Refused for good, wholly or in part") \
	X(PUSH_EXPIRED, "expired", "Gone from the store before it could be sent")

enum {
	PUSH_FAILURES(COUNTER_ID) PUSH_FAILURE_COUNT
};
enum {
	PUSH_OUTCOMES(COUNTER_ID) PUSH_OUTCOME_COUNT
};

extern const CounterInfo push_failure_info[PUSH_FAILURE_COUNT];
extern const CounterInfo push_outcome_info[PUSH_OUTCOME_COUNT];

/* One destination since the start. */
typedef struct {
	const char *name;		      /* unique, and free of credentials */
	guint64 windows[PUSH_OUTCOME_COUNT];  /* by outcome */
	guint64 failures[PUSH_FAILURE_COUNT]; /* attempts, by cause */
	guint64 samples, bytes;		      /* accepted; bytes are request bodies as sent */
	gint64 lag; /* nanoseconds since the oldest unsent window closed, or 0 if there is none */
} PushStatus;

guint pusher_count(const Pusher *pusher);
PushStatus pusher_status(Pusher *pusher, guint index);
