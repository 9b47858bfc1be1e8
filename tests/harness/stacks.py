"""Reading smolder's output, and judging sampled shares."""

import json
import math
import re
from collections import Counter


class Stacks(Counter):
    """Folded stacks: a count for each tuple (process, root, ..., leaf).

    Frames keep their `_[k]`, `_[j]` and `_[i]` suffixes. `total()` is the sum of the counts, and
    `log` is what the recording printed on standard error.
    """

    log = ""

    def where(self, predicate):
        """The stacks for which predicate(stack) holds."""
        result = Stacks({stack: count for stack, count in self.items() if predicate(stack)})
        result.log = self.log
        return result

    def of_process(self, name):
        return self.where(lambda stack: stack[0] == name)

    def containing(self, *frames):
        """The stacks that have these frames next to each other, callers first."""
        size = len(frames)
        return self.where(
            lambda stack: any(stack[at : at + size] == frames for at in range(1, len(stack)))
        )

    def ending(self, *frames):
        """The stacks whose last frames, not counting the kernel's, are these."""
        return self.user().where(lambda stack: stack[-len(frames) :] == frames)

    def user(self):
        """The stacks without their kernel frames, leaving out those that have no others."""
        result = Stacks()
        for stack, count in self.items():
            frames = tuple(frame for frame in stack if not frame.endswith("_[k]"))
            if len(frames) > 1:
                result[frames] += count
        return result

    def truncated(self):
        return self.where(lambda stack: stack[1:2] == ("[truncated]",))

    def whole_share(self):
        """The share of whole stacks among the samples that have a user context."""
        user = self.user()
        return 1 - user.truncated().total() / user.total()

    def __repr__(self):
        lines = [f"{';'.join(stack)[-400:]} {count}" for stack, count in self.most_common(20)]
        return "\n".join([f"{self.total()} samples in {len(self)} stacks", *lines, self.log])


SOURCE = re.compile(r" \([^();]+(:\d+|\.py|\.[cm]?js|>|\])\)(?=(_\[[ji]\])?(;| \d+$))", re.M)


def parse_folded(text, *, sources=False):
    """Script frames lose their ` (FILE:LINE)`, unless `sources` is set."""
    text = text if sources else SOURCE.sub("", text)
    stacks = Stacks()
    for line in filter(None, text.split("\n")):
        frames, _, count = line.rpartition(" ")
        stacks[tuple(frames.split(";"))] += int(count)
    return stacks


def parse_jsonl(text, *, recording=False):
    """The samples. The first keeps its "recording" only if that is asked for."""
    samples = [json.loads(line) for line in text.split("\n") if line]
    if samples and not recording:
        samples[0].pop("recording", None)
    return samples


def share_tolerance(expected, total):
    """How far a share of `total` samples strays from `expected` less than once in 10^6 runs.

    Bernstein's bound on the binomial, which unlike the normal one holds for small shares too.
    """
    odds = math.log(2e6)
    variance = total * expected * (1 - expected)
    return (odds / 3 + math.sqrt(odds**2 / 9 + 2 * odds * variance)) / total


def assert_share(count, total, expected, *, slack=0.0):
    """Asserts that count/total is `expected`, within sampling noise. Both may be Stacks.

    `slack` allows for the workload's own error, such as its start-up.
    """
    count, total = (part.total() if isinstance(part, Stacks) else part for part in (count, total))
    assert total >= 100, f"{total} samples are too few to judge a share"
    tolerance = share_tolerance(expected, total) + slack
    assert abs(count / total - expected) <= tolerance, (
        f"{count} of {total} is {count / total:.3f}, not {expected:.3f} +- {tolerance:.3f}"
    )
