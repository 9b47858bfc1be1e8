"""Comparing a profile with a peer's."""

from collections import Counter


def shares(weights):
    return Counter({name: weight / weights.total() for name, weight in weights.items()})


def assert_hottest_agree(ours, theirs):
    """Each counts functions' own weights. The ten hottest of either are within 5 points."""
    found, expected = shares(ours), shares(theirs)
    hottest = dict(expected.most_common(10) + found.most_common(10))
    table = "\n".join(f"{found[name]:6.1%} {expected[name]:6.1%} {name}" for name in hottest)
    gap = max(abs(found[name] - expected[name]) for name in hottest)
    print(f"{ours.total()} samples, within {100 * gap:.1f} points\n  ours theirs\n{table}")
    assert gap < 0.05, table
    assert all(found[name] for name, _ in expected.most_common(10)), table
