"""Debian's stripped Rubies on arm64, with no flag. Neither is built with YJIT there."""

import pytest
from recording import FEW, RATE

from harness import debian
from harness.rubies import COLLECTOR, SHAPES
from harness.stacks import parse_jsonl

pytestmark = pytest.mark.guests("aarch64-*")


def interpreter(cpu, version):
    if version == "3.1":
        root = debian.unpacked("ruby3.1", "libruby3.1", "libgmp10", "libcrypt1", cpu=cpu)
        start = ["env", f"LD_LIBRARY_PATH={root}/usr/lib/{cpu}-linux-gnu"]
    else:
        root, start = debian.newer("trixie", f"ruby{version}", cpu=cpu)
    extensions = root / f"usr/lib/{cpu}-linux-gnu/ruby/{version}.0"
    return [*start, root / f"usr/bin/ruby{version}", "--disable-gems", f"-I{extensions}"]


@pytest.fixture(params=["3.1", "3.3"])
def sample(request, guest):
    def record(shape, seconds):
        command = [*interpreter(guest.cpu, request.param), SHAPES.path, shape, seconds]
        argv = [guest.smolder, "record", *RATE, "-o", "-", "--format", "jsonl", "--", *command]
        return parse_jsonl(guest.run(argv).stdout)

    return record


def test_a_known_split_has_right_shares_and_whole_chains(sample):
    samples = SHAPES.busy(sample("split", 3), "Object#repeat")
    SHAPES.assert_split(samples)
    rooted = [each for each in samples if "ruby_run_node" in (f["name"] for f in each["stack"])]
    assert len(rooted) >= 0.98 * len(samples)


def test_the_collector_is_a_frame_of_the_thread_that_runs_it(sample):
    stacks = SHAPES.chains(sample("garbage", 1))
    collecting, deflating = stacks.containing("GC.start"), stacks.containing("Zlib.deflate")
    assert collecting.ending("GC.start", COLLECTOR).total() >= max(FEW, 0.8 * collecting.total())
    assert deflating.total() >= FEW, stacks
    assert deflating.containing(COLLECTOR).total() <= 0.2 * deflating.total(), stacks
