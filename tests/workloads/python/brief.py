"""brief.py SECONDS [WORKERS]: burns CPU time, itself or in each of some workers forked at once.

Once it has said "ready", the end of standard input has the workers run, one after the other.
"""

import os
import sys
import time


def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(1000))


def fork_workers(count, seconds):
    turn, next_turn = os.pipe()
    for _ in range(count):
        if not os.fork():
            os.read(turn, 1)
            work(seconds)
            os.write(next_turn, b"x")
            os._exit(0)
    print("ready", flush=True)
    os.read(0, 1)
    os.write(next_turn, b"x")
    for _ in range(count):
        os.wait()


if len(sys.argv) > 2:
    fork_workers(int(sys.argv[2]), float(sys.argv[1]))
else:
    work(float(sys.argv[1]))
