/* What differs between back ends: how a request is made, and what an answer means. */
#pragma once

#include "push/piece.h"
#include "push/push.h"

/* An HTTP answer. All of it is foreign bytes. */
typedef struct {
	long status;
	GString *headers, *body; /* the start of each, if it was long */
} Reply;

typedef struct {
	gboolean accepted;
	/* Otherwise, one of PUSH_FAILURES. See verdict_is_final(). */
	guint failure;
	char *reason;	     /* for the log. With `accepted` it is a warning, or NULL */
	gboolean is_partial; /* the receiver may have stored some series of the request */
	gint64 retry_after;
	gint64 oldest; /* the Unix nanoseconds before which the receiver takes nothing, or 0 */
} Verdict;

void verdict_clear(Verdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)

/* Whether the same request is not to be sent again. */
gboolean verdict_is_final(const Verdict *verdict);

typedef struct {
	const char *kind, *path;
	const char *const *headers;
	const char *service_label; /* if it is not LABEL_SERVICE */
	gboolean has_resources;	   /* so that a container's id adds no series */
	gboolean has_spans;	   /* so that a trace or span id adds no series */
	guint max_depth;	   /* or 0 */
	/* The body of a request. `size` gets what it holds, before compression. */
	GBytes *(*encode)(Piece piece, gsize *size);
	Verdict (*judge)(const Reply *reply);
} Protocol;

extern const Protocol protocol_pyroscope, protocol_parca, protocol_otlp;

/* NULL if there is none. Case does not matter. */
const Protocol *protocol_by_kind(const char *kind);

/* For the protocols. A new copy of a value among "Name: value" lines, or NULL. */
char *reply_field(const char *lines, const char *name);
gboolean reply_has_type(const Reply *reply, const char *prefix);

/*
 * What a status means in any protocol, with all of 5xx worth another try. `message` is the server's
 * own, or NULL to look for it in the body. A success must be empty or protobuf.
 */
Verdict reply_judge(const Reply *reply, const char *message);

/* Whether a server's message says that less would be accepted. */
gboolean message_says_too_large(const char *message);
