/* What a request asks of history. It is made on the sampling thread, and then read on another. */
#pragma once

#include "agent/live.h"
#include "query/history.h"
#include "serve/http.h"

typedef struct {
	History history;
	StoreQuery query; /* it points to what follows */
	Range base;	  /* to compare with, or zeroes */
	Matchers *matchers;
	char *event, *by, *keep;
} HistoryRequest;

/* From the parameters from, to, base_from, base_to, zone, match, event, by and keep. */
gboolean history_request_init(HistoryRequest *request, Live *live, const Exchange *exchange,
			      GError **error);
/* Accepts one that is all zeroes, or that failed. */
void history_request_clear(HistoryRequest *request);
