"""Reading pushed requests by their field numbers, without smolder's own schemas."""

import gzip
import struct
from collections import defaultdict
from typing import NamedTuple


class Pushed(NamedTuple):
    """Samples of one stack. `frames` are names from the root on.

    `time`, `duration` and `weight_type` are their profile's.
    OTLP gives a count only of CPU time, so any other sample there counts as one.
    """

    labels: dict
    frames: tuple
    count: int
    weight: int
    time: int
    duration: int
    weight_type: tuple


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


class Message:
    """A protobuf message."""

    def __init__(self, data):
        self.fields = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            if key & 7 == 1:
                value, at = int.from_bytes(data[at : at + 8], "little"), at + 8
            else:
                value, at = _varint(data, at)
            if key & 7 == 2:
                value, at = data[at : at + value], at + value
            self.fields[key >> 3].append(value)

    def get(self, number, default=0):
        return self.fields[number][-1] if self.fields[number] else default

    def text(self, number):
        return self.get(number, b"").decode()

    def child(self, number):
        return Message(self.get(number, b""))

    def children(self, number):
        return [Message(data) for data in self.fields[number]]

    def numbers(self, number):
        data, at, values = self.get(number, b""), 0, []
        while at < len(data):
            value, at = _varint(data, at)
            values.append(value)
        return values


def _names(strings, value_type):
    return strings[value_type.get(1)], strings[value_type.get(2)]


def _read_series(labels, data):
    """Like Parca, it takes no labels from the samples."""
    profile = Message(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    strings = [text.decode() for text in profile.fields[6]]
    functions = {f.get(1): strings[f.get(2)] for f in profile.children(5)}
    locations = {
        location.get(1): [functions[line.get(1)] for line in location.children(4)]
        for location in profile.children(4)
    }
    weight_type = profile.children(1)[1]
    for sample in profile.children(2):
        names = [name for at in sample.numbers(1) for name in locations[at]]
        yield Pushed(
            {label.text(1): label.text(2) for label in labels},
            tuple(reversed(names)),
            *sample.numbers(2)[:2],
            profile.get(9),
            profile.get(10),
            _names(strings, weight_type),
        )


def read_pyroscope(body):
    for series in Message(gzip.decompress(body)).children(1):
        yield from _read_series(series.children(1), series.child(2).get(1))


def read_parca(body):
    assert struct.unpack(">BI", body[:5]) == (0, len(body) - 5)
    for series in Message(body[5:]).children(2):
        yield from _read_series(series.child(1).children(1), series.child(2).get(1))


def read_otlp(body):
    request = Message(gzip.decompress(body))
    tables = request.child(2)
    strings = [text.decode() for text in tables.fields[5]]
    functions = [strings[function.get(1)] for function in tables.children(3)]
    locations = [[functions[line.get(1)] for line in at.children(3)] for at in tables.children(2)]
    stacks = [[n for at in stack.numbers(1) for n in locations[at]] for stack in tables.children(7)]
    for resource in request.children(1):
        labels = {pair.text(1): pair.child(2).text(1) for pair in resource.child(1).children(1)}
        for profile in resource.child(2).children(2):
            for sample in profile.children(2):
                values = sample.numbers(4)
                count = len(values) or len(sample.get(5)) // 8
                frames = tuple(reversed(stacks[sample.get(1)]))
                weight = sum(values) if values else count * profile.get(6)
                kind = _names(strings, profile.child(1 if values else 5))
                yield Pushed(labels, frames, count, weight, profile.get(3), profile.get(4), kind)


READERS = {"pyroscope": read_pyroscope, "parca": read_parca, "otlp": read_otlp}
