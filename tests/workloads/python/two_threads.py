"""Two threads run a function each for ever, and the main one tries to drive the terminal."""

import sys
import threading
from pathlib import Path

HOSTILE = "evil\x1b[2J\x1b]0;t\x07名前"


def run_as(name, function):
    def run():
        Path("/proc/thread-self/comm").write_text(name)
        while True:
            function()

    threading.Thread(target=run, name=name, daemon=True).start()


def left():
    for _ in range(10_000):
        pass


def right():
    for _ in range(10_000):
        pass


right.__code__ = right.__code__.replace(co_name=HOSTILE, co_qualname=HOSTILE)
run_as("left-thread", left)
run_as("right-thread", right)
for number in range(sys.maxsize):
    print(f"\x1b[2J\x1b[Hchatter {number}", flush=True)
    threading.Event().wait(0.05)
