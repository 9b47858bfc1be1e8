/* The state of a question that is answered in the background. */
#pragma once

typedef enum {
	ANSWER_PENDING,
	ANSWER_NONE, /* there is no such thing, which is a fact that may be kept */
	ANSWER_READY,
	ANSWER_FAILED, /* it could not be found out this time, so nothing may be concluded */
} Answer;

/* How long whoever asks can wait. */
typedef enum {
	URGENCY_NONE, /* wait for everything */
	URGENCY_SOON, /* symbol names will do */
	URGENCY_NOW,  /* never pending */
} Urgency;
