"""Profile files whose contents are known by construction, written without smolder's code."""

import json
import random
from collections import Counter
from typing import NamedTuple

KINDS = ["native", "kernel", "jit", "marker", "python", "java", "javascript"]
START = 1_700_000_000 * 10**9  # 2023-11-14T22:13:20Z


class Frame(NamedTuple):
    name: str
    kind: str = "native"
    file: str = ""
    line: int = 0
    start_line: int = 0
    module: str = ""
    flags: int = 0


def varint(number):
    number &= 2**64 - 1
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def message(*fields):
    """Protobuf for (number, value) pairs, where a value is an integer or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def pprof(types, samples, default=""):
    """A raw pprof file. Types read "cpu/nanoseconds"; a sample is (stack, values[, labels]).

    A stack starts at its root. A frame is a name, a Frame, or an address in /lib/libbare.so,
    which is mapped at 0x10000 from offset 0x1000.
    """
    strings, ids, fields = {"": 0}, {}, []

    def text(string):
        return strings.setdefault(string, len(strings))

    def location(frame):
        if frame in ids:
            return ids[frame]
        number = ids[frame] = 7 * len(ids) + 3  # pprof allows gaps
        if isinstance(frame, int):
            fields.append((4, message((1, number), (2, 9), (3, frame))))
            return number
        name, kind, file, line, start, module, flags = (
            Frame(frame) if isinstance(frame, str) else frame
        )
        fields.append((5, message((1, number), (2, text(name)), (4, text(file)), (5, start))))
        if module:
            fields.append((3, message((1, number), (5, text(module)))))
        call = message((1, number), (2, line), (1000, KINDS.index(kind)), (1001, flags))
        fields.append((4, message((1, number), (2, number if module else 0), (4, call))))
        return number

    for name, unit in (pair.split("/") for pair in types):
        fields.append((1, message((1, text(name)), (2, text(unit)))))
    library = message((1, 9), (2, 0x10000), (3, 0x20000), (4, 0x1000), (5, text("/lib/libbare.so")))
    fields.append((3, library))
    for stack, values, *labels in samples:
        parts = [(1, location(frame)) for frame in reversed(stack)] + [(2, v) for v in values]
        for key, value in dict(*labels).items():
            parts.append((3, message((1, text(key)), (2, text(value)))))
        fields.append((2, message(*parts)))
    fields.append((14, text(default)))
    return message(*fields, *((6, string.encode()) for string in strings))


def jsonl(samples, seconds=1, bound="command"):
    """A recording from START on. A sample is a dict of the keys that differ from the usual.

    Its "stack" is of Frames, and "at" is in seconds.
    """
    lines = []
    for given in samples:
        rest = dict(given)
        time = int(rest.pop("at", 0) * 10**9)
        labels = {"process": rest.pop("process", "app"), "thread": rest.pop("thread", "main")}
        stack = [
            {**f._asdict(), "inlined": bool(f.flags & 1), "runtime": bool(f.flags & 4)}
            for f in rest.pop("stack")
        ]
        sample = {"wall_ns": START + time, "monotonic_ns": time, "pid": 1, "tid": 1, "count": 1}
        sample |= {"event": "cpu-clock", "weight": 10**6, "unit": "nanoseconds", "labels": labels}
        if not lines:
            span = {"start_ns": START, "duration_ns": seconds * 10**9}
            sample["recording"] = {**span, "bounded_by": bound}
        lines.append(json.dumps({**sample, **rest, "stack": stack}, separators=(",", ":")) + "\n")
    return "".join(lines)


def many_stacks(count, seed=1):
    """A Counter of `count` distinct stacks that share their roots as real ones do."""
    rng = random.Random(seed)
    names = [f"module{i % 97}::Class{i % 1013}::method{i}" for i in range(20_000)]
    stacks, known = Counter(), [("server", "_start", "main")]
    while len(stacks) < count:
        parent = known[int(len(known) * rng.random() ** 2)]
        stack = parent[: max(3, len(parent) - rng.randrange(3))]
        stack += tuple(rng.choices(names, k=rng.randint(1, 9)))
        known.append(stack)
        stacks[stack] += int(rng.paretovariate(1.5))
    return stacks


def folded(stacks):
    return "".join(f"{';'.join(stack)} {value}\n" for stack, value in stacks.items())
