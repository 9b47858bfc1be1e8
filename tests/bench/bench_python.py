"""A Flask service under smolder and under py-spy, at 999 Hz. An argument gives the requests."""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import SMOLDER, WORKLOADS, need_bpf, parse_folded, parse_jsonl, tools
from harness.costs import cost_of

# Outside this function the service uses sockets, where py-spy also counts the wait for a CPU.
ROOT = ("wsgi_app", "app.py")


def total_shares(stacks):
    """Each function's share, in per cent, of the samples under ROOT."""
    totals = Counter()
    for frames, count in stacks:
        functions = {(name.rpartition(".")[2], Path(file).name) for name, file in frames}
        if ROOT in functions:
            totals.update(dict.fromkeys(functions, count))
    return {function: 100 * n / totals[ROOT] for function, n in totals.items()}, totals[ROOT]


def our_stacks(path):
    for sample in parse_jsonl(path.read_text()):
        frames = [frame for frame in sample["stack"] if frame["kind"] == "python"]
        yield [(frame["name"], frame["file"]) for frame in frames], sample["count"]


def their_stacks(path):
    for stack, count in parse_folded(path.read_text(), sources=True).items():
        yield re.findall(r"(?m)^(.*) \((.*):\d+\)$", "\n".join(stack)), count


def print_shares(ours, theirs):
    """The functions that lie under nearly every sample would agree in any case."""
    hottest = sorted(theirs, key=theirs.get, reverse=True)
    print("| Total time, % of requests | smolder | py-spy |\n|---|---|---|")
    for function in [function for function in hottest if theirs[function] < 99][:10]:
        name, file = function
        print(f"| `{name}` ({file}) | {ours.get(function, 0):.1f} | {theirs[function]:.1f} |")
    print("\n| Among the hottest | Largest difference, points | In |\n|---|---|---|")
    for count in (10, 100, 1000):
        gap, function = max((abs(ours.get(f, 0) - theirs[f]), f) for f in hottest[:count])
        print(f"| {count} | {gap:.1f} | `{function[0]}` |")


def main(folder, requests):
    need_bpf()
    programs = tools.pypi("py-spy==0.4.1", "flask==3.1.2") / "bin"
    service = [programs / "python", WORKLOADS / "python/service.py", requests]
    ours, theirs = folder / "ours.jsonl", folder / "theirs.folded"
    # The wrapper that times the service is py-spy's child, hence --subprocesses.
    spy = [programs / "py-spy", "record", "-r", 999, "--subprocesses", "-f", "raw", "-o", theirs]
    costs = {
        "smolder": cost_of([SMOLDER, "record", "-o", folder / "ours.folded", "--"], service),
        "py-spy --nonblocking": cost_of([*spy, "--nonblocking", "--"], service),
        "py-spy": cost_of([*spy, "--"], service),
    }
    cost_of([SMOLDER, "record", "--format", "jsonl", "-o", ours, "--"], service)
    (our_shares, our_count), (their_shares, their_count) = map(
        total_shares, (our_stacks(ours), their_stacks(theirs))
    )
    print_shares(our_shares, their_shares)
    print(f"\nSamples in requests: {our_count} and {their_count}.\n")
    log = costs["smolder"].log
    samples, each = re.search(r"(\d+) samples.*?([\d.]+) µs of BPF", log, re.DOTALL).groups()
    in_kernel = int(samples) * float(each) / 1e6
    total = costs["smolder"].seconds + in_kernel
    print(
        "| Profiler | CPU s | Peak MB | smolder with its BPF time, as a ratio |\n|---|---|---|---|"
    )
    for name, cost in costs.items():
        ratio = f"adds {in_kernel:.2f} s" if name == "smolder" else f"{total / cost.seconds:.3f}"
        print(f"| {name} | {cost.seconds:.2f} | {cost.megabytes:.0f} | {ratio} |")
    whole = re.search(r"([\d.]+%) whole", log)[1]
    print(f"\nWhole stacks: {whole}. BPF time: {each} µs a sample.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int("".join(sys.argv[1:]) or 15000))
