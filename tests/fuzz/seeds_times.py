"""Times, ranges, durations and sizes."""

SEEDS = [
    "2026-03-14T14:03:07.25Z\n15:10",
    "[14/Mar/2026:07:03:07 -0700]",
    "Sat Mar 14 15:03:07 CET 2026\nMar 15",
    "03/14/2026 3:03:07.25 PM",
    "2025-10-26 02:30",
    "1773496987.25\nnow-5m",
    "1h30m",
    "1.5GiB",
]


def write_seeds(directory):
    for number, text in enumerate(SEEDS):
        (directory / str(number)).write_text(text)
