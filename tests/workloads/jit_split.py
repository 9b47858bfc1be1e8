"""python jit_split.py SECONDS: splits that much CPU time 3:1 between two functions."""

import sys
import time


def count(rounds):
    for _ in range(rounds):
        pass


def heavy():
    count(300_000)


def light():
    count(100_000)


def main(end):
    while time.process_time() < end:
        heavy()
        light()


main(time.process_time() + float(sys.argv[1]))
