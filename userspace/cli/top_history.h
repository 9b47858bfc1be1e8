/* The samples of the last few intervals, which is all that `top` keeps. */
#pragma once

#include "profile/profile.h"

#define TOP_INTERVALS 5

/* One more than is shown, for the samples that arrive meanwhile. Start from zeroes. */
typedef struct {
	Profile *filling;
	Profile *closed[TOP_INTERVALS]; /* the newest first; each has its span's duration */
	guint count;
} TopHistory;

void top_history_clear(TopHistory *history);

/* `next` takes the place of the profile being filled, which is kept if `duration` is not 0. */
void top_history_turn(TopHistory *history, Profile *next, gint64 duration);

gint64 top_history_duration(const TopHistory *history);

/* A new profile with the closed intervals' stacks of one process or thread. 0 stands for any. */
Profile *top_history_merge(const TopHistory *history, guint32 pid, guint32 tid);
