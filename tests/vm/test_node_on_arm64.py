"""Debian 13's stripped Node on arm64, with no flag for the profiler's sake."""

from collections import Counter

import pytest
from recording import HOST_RATE

from harness import WORKLOADS, Stacks, assert_share, debian, wait_for
from harness.stacks import parse_jsonl

pytestmark = pytest.mark.guests("aarch64-*")

SHARES = {"half": 0.5, "third": 0.3, "tools.fifth": 0.2}
ROOT = ("Module._compile", "(anonymous)", "main")
TIERS = {"interpreted": ["--no-sparkplug", "--no-opt"], "optimised": []}


def sample_running(guest, *arguments):
    """The main thread's samples, of a Node that has said that it is ready."""
    root, loader = debian.newer("trixie", "nodejs", cpu=guest.cpu)
    # It loads some of its own modules from there.
    script = f'mount --bind {root}/usr/share /usr/share && exec "$@"'
    command = ["unshare", "-m", "sh", "-c", script, "sh", *loader, root / "usr/bin/node"]
    samples = []
    with guest.start([*command, *arguments]) as job:
        wait_for(lambda: job.ended() or job.read("stdout"), "Node to start", timeout=300)
        # Until Node's rules are in, every sample is walked in userspace, which is slow here.
        argv = [guest.smolder, "record", *HOST_RATE, "-d", "12s", "-o", "-", "--format", "jsonl"]
        while len(samples) < 300:
            recorded = parse_jsonl(guest.run([*argv, "-p", job.pid]).stdout)
            samples += [each for each in recorded if each["pid"] == each["tid"]]
    return samples


def scripted(sample):
    return [frame for frame in sample["stack"] if frame["kind"] in ("javascript", "marker")]


@pytest.mark.parametrize("tier", TIERS)
def test_a_known_call_tree_has_its_shares_and_whole_chains(guest, tier):
    source = WORKLOADS / "node/split.js"
    samples = sample_running(guest, *TIERS[tier], source, 3_600_000)
    stacks = Stacks(Counter(("node", *(f["name"] for f in scripted(each))) for each in samples))
    whole = Stacks(stacks - stacks.truncated())
    expected = Stacks()
    for name, share in SHARES.items():
        chain = whole.ending(*ROOT, "round", name, "spin")
        assert_share(chain, stacks, share, slack=0.02)
        expected.update(chain)
    # Emulated, it takes a while to compile main() and to read the clock.
    own = whole.ending(*ROOT).total() + whole.ending(*ROOT, "cpuUsage").total()
    assert own <= 0.1 * stacks.total(), stacks
    assert expected.total() >= 0.98 * (stacks.total() - own), str(Stacks(stacks - expected))

    lines = source.read_text().splitlines()
    leaves = [each[-1] for each in map(scripted, samples) if each and each[-1]["name"] == "spin"]
    placed = [frame for frame in leaves if lines[frame["line"] - 1].endswith("at: spin")]
    assert len(placed) >= 0.85 * len(leaves)
    compiled = [frame for frame in leaves if frame.get("compiled")]
    assert len(compiled) >= 0.9 * len(leaves) if tier == "optimised" else not compiled
