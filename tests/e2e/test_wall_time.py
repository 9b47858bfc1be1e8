"""A sample's wall time agrees with the program's own log. Steps and slews are tested in guests."""

import pytest

from harness import SMOLDER, need_bpf, need_root, parse_jsonl, run, workload
from harness.walls import read_wall_log, wall_misses


def shifted(seconds):
    if not seconds:
        return []
    need_root()
    return ["unshare", "--time", "--fork", f"--monotonic={seconds}", f"--boottime={7 * seconds}"]


@pytest.mark.parametrize(("ours", "theirs"), [(0, 0), (0, 5000), (3000, 0), (-1, 0), (3000, 5000)])
def test_wall_times_match_the_log_in_any_time_namespace(tmp_path, ours, theirs):
    need_bpf()
    command = [*shifted(theirs), workload("wall_log.c"), tmp_path / "log", "spin", "150"]
    argv = [*shifted(ours), SMOLDER, "record", "-o", tmp_path / "out.jsonl", "--", *command]
    run(argv)
    samples = parse_jsonl((tmp_path / "out.jsonl").read_text())
    # A namespace's offset counts from the kernel's clock, not from its parent's.
    log = read_wall_log(tmp_path / "log", (theirs or ours) * 10**9)
    assert not wall_misses(samples, log)
