"""Leaks 512 MiB in objects that come from pymalloc's arenas, among ten times as much churn."""

import os
import sys

TEXT = b"x" * 460
SIZE = sys.getsizeof(TEXT + b"y")
kept = [None] * ((512 << 20) // SIZE)


def leak(index):
    kept[index] = TEXT + b"y"


def churn(text=TEXT, end=b"y"):
    for _ in range(10):
        text + end


for index in range(len(kept)):
    leak(index)
    churn()
os._exit(0)  # or Python would free them all
