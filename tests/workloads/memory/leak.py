"""leak.py SIZE: leaks 512 MiB among ten times as much churn. It is driven as leak.c is."""

import os
import sys

TEXT = b"x" * int(sys.argv[1])
SIZE = sys.getsizeof(TEXT + b"y")
kept = [None] * ((512 << 20) // SIZE)


def leak(index):
    kept[index] = TEXT + b"y"


def churn(text=TEXT, end=b"y"):
    for _ in range(10):
        text + end


print("ready", flush=True)
os.read(0, 1)
for index in range(len(kept)):
    leak(index)
    churn()
print("done", flush=True)
sys.stdin.read()
os._exit(0)  # or Python would free them all
