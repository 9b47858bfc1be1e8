"""Input past a limit is refused, within a cap on memory and CPU time, however small the file."""

import gzip
import os
import re

import pytest

from harness import ROOT, SMOLDER, run
from harness.profiles import message, varint

CAPPED = ["prlimit", f"--as={3 << 30}", "--cpu=30"]
MIB = 1 << 20
# One sample type, and the strings "", "cpu" and "count".
HEAD = message((1, message((1, 1), (2, 2))), (6, b""), (6, b"cpu"), (6, b"count"))


def function(number, name=1, file=0):
    return message((5, message((1, number), (2, name), (4, file))))


def location(number, functions):
    return message((4, message((1, number), *((4, message((1, each))) for each in functions))))


def sample(locations, *labels):
    packed = b"".join(map(varint, locations))
    return message((2, message((1, packed), (2, 1), *((3, label) for label in labels))))


def numbered(number):
    return message((1, 2), (3, number + 1))


def deep(count, name=b"f"):
    """Location 1 stands for 60,000 frames, and `count` others for one each."""
    leaves = b"".join(location(n, [n]) + function(n, 1, 4 + n) for n in range(2, count + 2))
    names = message((6, name), (6, b""), (6, b""), *((6, b"%d" % n) for n in range(count)))
    return HEAD + names + function(1, 3) + location(1, [1] * 60_000) + leaves


def view(tmp_path, contents, output="out.html"):
    (tmp_path / "input").write_bytes(contents)
    result = run([*CAPPED, SMOLDER, "view", "input", "-o", output], cwd=tmp_path, status=1)
    assert not (tmp_path / output).exists()
    return result.stderr


UNREADABLE = {
    "2048 MiB of memory": lambda: gzip.compress(HEAD) + gzip.compress(b"\x12\0" * MIB) * 30,
    "65536 frames": lambda: deep(0) + sample([1, 1]),
    "16000000 nodes": lambda: deep(300) + b"".join(sample([1, n]) for n in range(2, 302)),
    "frames in all": lambda: deep(0) + sample([1]) * 5000,
    "1048576 bytes": lambda: HEAD + message((6, b"f" * (MIB + 1))),
    "65 sample types; the limit is 64": lambda: HEAD + message((1, message((1, 1), (2, 2)))) * 64,
    "1025 labels; the limit is 1024": lambda: HEAD + sample([], *map(numbered, range(1025))),
    "add up past the limit": lambda: HEAD + message((2, message((2, 1 << 60)))) * 3,
}


@pytest.mark.parametrize("limit", UNREADABLE)
def test_a_pprof_file_past_a_limit(tmp_path, limit):
    assert limit in view(tmp_path, UNREADABLE[limit]())


def test_a_file_of_over_a_gibibyte_is_not_read(tmp_path):
    (tmp_path / "input").touch()
    os.truncate(tmp_path / "input", (1 << 30) + 1)
    small = ["prlimit", f"--as={200 * MIB}"]
    result = run([*small, SMOLDER, "view", "input"], cwd=tmp_path, status=1)
    assert "limit of 1024 MiB" in result.stderr


def one_long_name_in_many_files():
    names = message((6, b"f" * MIB), *((6, b"%d" % n) for n in range(3000)))
    return (
        HEAD
        + names
        + b"".join(function(n, 3, 3 + n) + location(n, [n]) + sample([n]) for n in range(1, 3001))
    )


def one_deep_stack_with_many_labels():
    stack = message((1, b"\1" * 60_000), (2, 1))
    samples = (message((2, stack + message((3, numbered(n))))) for n in range(2400))
    return gzip.compress(HEAD + function(1) + location(1, [1]) + b"".join(samples), 1)


UNWRITABLE = {
    "out.folded": lambda: deep(0, b"f" * MIB) + sample([1]),
    "out.txt": one_long_name_in_many_files,
    "out.pb.gz": one_deep_stack_with_many_labels,
}


@pytest.mark.parametrize("output", UNWRITABLE)
def test_a_small_file_that_would_make_a_huge_one(tmp_path, output):
    assert "would pass the limit of 1024 MiB" in view(tmp_path, UNWRITABLE[output](), output)


def test_every_limit_is_in_the_one_table():
    for page in set((ROOT / "docs").glob("*.md")) - {ROOT / "docs/limits.md"}:
        assert not re.search(r"^\|.*\| Limit \|", page.read_text(), re.MULTILINE), page
