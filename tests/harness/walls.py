"""Comparing samples' wall times with the log of tests/workloads/wall_log.c."""

import bisect
from pathlib import Path

MILLISECOND = 1_000_000


def read_wall_log(path, shift=0):
    """Its (monotonic, wall) pairs. `shift` is how far the writer's time namespace was ahead."""
    rows = (line.split() for line in Path(path).read_text().splitlines())
    return [(int(monotonic) - shift, int(wall)) for monotonic, wall in rows]


def wall_misses(samples, log):
    """The spinning samples whose wall time is over 1 ms from what the lines around them imply."""
    spinning = [s for s in samples if any(frame["name"] == "spin" for frame in s["stack"])]
    inside = [s for s in spinning if log[0][0] <= s["monotonic_ns"] <= log[-1][0]]
    assert len(inside) > max(len(spinning) / 2, 30)

    def is_right(sample):
        after = bisect.bisect_left(log, (sample["monotonic_ns"],))
        ahead = sample["wall_ns"] - sample["monotonic_ns"]
        around = log[max(after - 1, 0) : after + 1]
        return any(abs(wall - monotonic - ahead) <= MILLISECOND for monotonic, wall in around)

    return [sample for sample in inside if not is_right(sample)]
