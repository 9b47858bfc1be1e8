/* /metrics, in Prometheus's text format. */
#pragma once

#include "agent/live.h"
#include "agent/usage.h"
#include "push/push.h"
#include "serve/http.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct {
	Live *live;
	Pusher *pusher;
	const Http *http;
	gint64 started; /* Unix nanoseconds */
	Usage usage;
} Metrics;

GBytes *metrics_render(Metrics *metrics);
