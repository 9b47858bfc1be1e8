"""How often Node's generated code gets a wrong name when its addresses are reused, beside perf."""

import re
import tempfile
from pathlib import Path

from harness import SMOLDER, WORKLOADS, need_tool, parse_jsonl, run
from harness.jits import NO_WALKERS, generated_leaves, remove_perf_map, score_churn

FUNCTIONS = 1500


def churn(flag):
    return ["node", "--expose-gc", flag, WORKLOADS / "jit_churn.js", FUNCTIONS, "log"]


def by_smolder(flag, folder):
    run([SMOLDER, "record", *NO_WALKERS, "-o", "out.jsonl", "--", *churn(flag)], cwd=folder)
    samples = parse_jsonl((folder / "out.jsonl").read_text())
    remove_perf_map(samples[0]["pid"])
    return list(generated_leaves(samples))


def by_perf(flag, folder):
    perf = [need_tool("perf", "linux-perf"), "--buildid-dir", folder / "cache"]
    data = "perf.data"
    options = ["-N", "-k", "1", "-e", "cpu-clock", "-F", "999", "-o", data]
    run([*perf, "record", *options, "--", *churn(flag)], cwd=folder)
    if flag == "--perf-prof":
        run([*perf, "inject", "--jit", "-i", data, "-o", data := "named.data"], cwd=folder)
    text = run(
        [*perf, "script", "--ns", "-i", data, "-F", "pid,time,ip,sym,dso"], cwd=folder
    ).stdout
    pattern = r"(\d+) +(\d+)\.(\d{9}): +\w+ (.*) \(.*/(?:perf-\d+\.map|jitted-.*)\)"
    rows = re.findall(pattern, text)
    remove_perf_map(rows[0][0])
    # Node's files also list builtins inside its binary, which are not generated code.
    rows = [row for row in rows if not row[3].startswith(("Builtin:", "BytecodeHandler:"))]
    return [(int(seconds + rest), function_of(symbol)) for _, seconds, rest, symbol in rows]


def function_of(symbol):
    return None if symbol == "[unknown]" else re.sub(r"^JS:[~^+*]?(\S*) .*", r"\1", symbol)


def main():
    print("| Node's flag | Profiler | Samples | Wrongly named | Unnamed | Files written |")
    print("|---|---|--:|--:|--:|--:|")
    for flag in ("--perf-basic-prof", "--perf-prof"):
        for name, profile in (("smolder", by_smolder), ("perf", by_perf)):
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                samples = profile(flag, folder)
                score = score_churn(folder / "log", samples)
                files = 1 + len(list(folder.glob("jitted-*")))
            total = score.total()
            shares = f"{score['wrong'] / total:.2%} | {score['unnamed'] / total:.2%}"
            print(f"| `{flag}` | {name} | {total:,} | {shares} | {files:,} |")


if __name__ == "__main__":
    main()
