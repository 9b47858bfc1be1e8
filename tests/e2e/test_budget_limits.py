"""Input past a limit is refused, within a cap on memory and CPU time, however small the file."""

import gzip
import os
import re

import pytest

from harness import ROOT, SMOLDER, need_bpf, run, workload
from harness.agent import agent_command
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
    "2048 MiB of memory": lambda: gzip.compress(HEAD) + gzip.compress(b"\x22\0" * MIB) * 30,
    "65536 frames": lambda: deep(0) + sample([1, 1]),
    "16000000 nodes": lambda: deep(300) + b"".join(sample([1, n]) for n in range(2, 302)),
    "frames in all": lambda: deep(0) + sample([1]) * 5000,
    "1048576 bytes": lambda: HEAD + message((6, b"f" * (MIB + 1))),
    "129 sample types; the limit is 128": lambda: (
        HEAD + message((1, message((1, 1), (2, 2)))) * 128
    ),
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


TIGHTLY_CAPPED = ["prlimit", f"--as={512 * MIB}", "--cpu=2"]
NOWHERE = "otlp=http://127.0.0.1:1"


def refusal(argv, folder):
    result = run([*TIGHTLY_CAPPED, *argv], cwd=folder, status=None, timeout=30)
    assert result.returncode in (1, 2), result.stderr
    return result.stderr


AGENT_FLAGS = {
    "cannot read huge: it is over the limit of 64 KiB": ["--config=huge"],
    "--max-disk must be at least": ["--max-disk=999kB"],
    "--max-memory must be at least": ["--max-memory=31MB"],
    "more than 16 keys": [f"--label=k{n}=v" for n in range(17)],
    "a key of": [f"--label={'k' * 65}=v"],
    "1 to 1024 bytes": [f"--label=k={'v' * 1025}"],
    "token in huge: it is over the limit": ["--token-file=huge"],
    "64 destinations": [f"--push={NOWHERE},name=n{n}" for n in range(65)],
    "from 1kB to 64MiB": [f"--push={NOWHERE},max-size=65MiB"],
    "from 100ms to 1h": [f"--push={NOWHERE},timeout=2h"],
    "token-file: it is over the limit of 64 KiB": [f"--push={NOWHERE},token-file=huge"],
}


@pytest.mark.parametrize("limit", AGENT_FLAGS)
def test_an_agents_setting_past_a_limit(cgroup, tmp_path, limit):
    need_bpf()
    (tmp_path / "huge").write_text("x" * MIB)
    os.truncate(tmp_path / "huge", 8 << 30)
    assert limit in refusal(agent_command(cgroup, "data", *AGENT_FLAGS[limit]), tmp_path)


QUERY_FLAGS = {
    "at most 100 bytes": ["--from", "1" * 101],
    "2261": ["--to", "2262-01-01"],
    "more than 64 matchers": [f"--match=k{n}=v" for n in range(65)],
    "at most 4096 bytes": ["--match", "k=~" + "(" * 100_000],
}


@pytest.mark.parametrize("limit", QUERY_FLAGS)
def test_a_query_past_a_limit(tmp_path, limit):
    assert limit in refusal([SMOLDER, "query", "--data-dir=.", *QUERY_FLAGS[limit]], tmp_path)


SOFTWARE = ["page-faults", "minor-faults", "major-faults", "context-switches", "cpu-migrations"]
RECORD_FLAGS = {
    "1 to 20000": ["-F", 20_001],
    "at most 12 events": [
        f"--event={name}{side}" for name in SOFTWARE for side in ("", ":u", ":k")
    ],
    "at most 4 events": ["--read", ",".join(SOFTWARE)],
    "257 places: the limit is 256": ["-e", "usdt:./crowd:shop:sale"],
}


@pytest.mark.parametrize("limit", RECORD_FLAGS)
def test_a_recording_past_a_limit(cgroup, tmp_path, limit):
    need_bpf()
    (tmp_path / "crowd").symlink_to(workload("events.c", "-pthread", "-DSITES=257"))
    assert limit in refusal([SMOLDER, "record", "--cgroup", cgroup, *RECORD_FLAGS[limit]], tmp_path)


def test_every_limit_is_in_the_one_table():
    for page in set((ROOT / "docs").glob("*.md")) - {ROOT / "docs/limits.md"}:
        assert not re.search(r"^\|.*\| Limit \|", page.read_text(), re.MULTILINE), page
