"""traces.py SECONDS [numba] spends that much CPU time in a loop that PyPy or numba compiles."""

import math
import sys
import time


def kernel(rounds):
    total = 0.0
    for i in range(rounds):
        total += math.sin(i) % 7
    return total


def simulate(function):
    function(1)
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        function(100000)


if sys.argv[2:]:
    import numba

    simulate(numba.njit(kernel))
else:
    simulate(kernel)
