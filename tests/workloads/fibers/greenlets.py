"""greenlets.py SHAPE SECONDS works in greenlets whose starters have long since returned."""

import sys
import time

from greenlet import getcurrent, greenlet

SECONDS = float(sys.argv[2])


def spin(rounds):
    total = 0
    for i in range(rounds):
        total += i * i


def through_c(rounds):
    list(map(spin, [rounds]))


def first_job(pause, rounds):
    while True:
        pause()
        through_c(3 * rounds)


def second_job(pause, rounds):
    while True:
        pause()
        spin(rounds)


def start(job, rounds):
    started = greenlet(job)
    sorted([1], key=lambda _: started.switch(getcurrent().switch, rounds))
    return started


def start_deeper(job, rounds):
    return next(map(start, [job], [rounds]))


def serve(rounds):
    jobs = [start(first_job, rounds), start_deeper(second_job, rounds)]
    end = time.process_time() + SECONDS
    while time.process_time() < end:
        for job in jobs * 10:
            max([job], key=greenlet.switch)


def with_gevent():
    import gevent

    jobs = [gevent.spawn(job, gevent.sleep, 5000) for job in (first_job, second_job)]
    end = time.process_time() + SECONDS
    while time.process_time() < end:
        gevent.joinall(jobs, timeout=0.02)


print("ready", flush=True)
sys.stdin.read()
if sys.argv[1] == "gevent":
    with_gevent()
else:
    serve(5000 if sys.argv[1] == "working" else 1)
