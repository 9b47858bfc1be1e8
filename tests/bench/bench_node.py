"""tsc checking TypeScript's own declarations, under smolder and `node --cpu-prof` at once.

Arguments choose versions of Node.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import need_bpf, parse_jsonl, smolder, tools
from harness.nodes import CONDA, NEWEST, node

ROOT = "executeCommandLine"
# --cpu-prof gives the collector's time to no function, and cannot see itself write its file.
UNSEEN = re.compile(r"v8::internal::Heap::(Perform|Collect)Garbage|node::ReallyExit")


def shares(stacks):
    """Each named function's share, in per cent, of the stacks that have ROOT."""
    totals = Counter(name for names in stacks if ROOT in names for name in names)
    return {name: 100 * n / totals[ROOT] for name, n in totals.items() if name != "(anonymous)"}


def our_stacks(samples):
    for sample in samples:
        if not any(UNSEEN.match(frame["name"]) for frame in sample["stack"]):
            yield {f["name"] for f in sample["stack"] if f.get("file", "").endswith("tsc.js")}


def their_stacks(profile):
    nodes = {entry["id"]: entry for entry in profile["nodes"]}
    names = {profile["nodes"][0]["id"]: frozenset()}
    for entry in profile["nodes"]:
        for child in entry.get("children", []):
            call = nodes[child]["callFrame"]
            own = (
                {call["functionName"] or "(anonymous)"} if call["url"].endswith("tsc.js") else set()
            )
            names[child] = names[entry["id"]] | own
    return [names[sample] for sample in profile["samples"]]


def compare(version, folder):
    library = tools.npm("typescript@5.6.3") / "typescript/lib"
    peer = ["--cpu-prof", f"--cpu-prof-dir={folder}", "--cpu-prof-name=peer"]
    check = ["--noEmit", "--strict", "--lib", "esnext,dom", library / "typescript.d.ts"]
    command = [node(version), *peer, library / "tsc.js", *check]
    result = smolder(
        "record", "-o", "-", "--format", "jsonl", "--", *command, cwd=folder, timeout=600
    )
    ours = shares(our_stacks(parse_jsonl(result.stdout)))
    theirs = shares(their_stacks(json.loads((folder / "peer").read_text())))
    hottest = sorted(theirs, key=theirs.get, reverse=True)
    print(f"| Node {version}: total time, % | smolder | --cpu-prof |\n|---|---|---|")
    for name in hottest[:10]:
        print(f"| `{name}` | {ours.get(name, 0):.1f} | {theirs[name]:.1f} |")
    print("\n| Among the hottest | Largest difference, points | In |\n|---|---|---|")
    for count in (10, 100, 1000):
        gap, name = max((abs(ours.get(name, 0) - theirs[name]), name) for name in hottest[:count])
        print(f"| {count} | {gap:.1f} | `{name}` |")
    print("", *re.findall(r"smolder: (.*(?:whole stacks|BPF time).*)", result.stderr), "", sep="\n")


if __name__ == "__main__":
    need_bpf()
    for chosen in sys.argv[1:] or [CONDA[0], NEWEST]:
        with tempfile.TemporaryDirectory() as scratch:
            compare(chosen, Path(scratch))
