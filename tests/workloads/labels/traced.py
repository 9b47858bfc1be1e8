"""As requests.go, under Datadog's tracer, which publishes the OpenTelemetry contexts."""

import os
import sys
import threading
import time

from ddtrace.propagation.http import HTTPPropagator
from ddtrace.trace import tracer


def spin():
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        sum(range(1000))


def checkout():
    spin()


def search():
    spin()


def serve(work):
    for _ in range(20):
        with tracer.trace(work.__name__) as span:
            work()
            headers = {}
            HTTPPropagator.inject(span.context, headers)
        sys.stdout.write(f"{span.trace_id:032x} {work.__name__} {headers['traceparent']}\n")


print("ready", flush=True)
os.read(0, 1)
threads = [threading.Thread(target=serve, args=[work]) for work in (checkout, search)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
sys.stdout.flush()
os._exit(0)
