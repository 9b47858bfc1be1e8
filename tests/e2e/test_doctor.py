"""`smolder doctor`."""

import json
import re
from pathlib import Path

from harness import SMOLDER, need_bpf, run, smolder

ALWAYS = [
    "cpu-clock",
    "page-faults",
    "off-cpu, wall",
    "uprobe, usdt",
    "tracepoint",
    "runtime walkers",
]
HOST = [
    "kernel",
    "BTF",
    "privileges",
    "lockdown",
    "cgroups",
    "perf clocks",
    "TSC",
    "kernel symbols",
]


def checks_of(result):
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def test_events_are_tried_for_real():
    need_bpf()
    result = smolder("doctor", "--json")
    checks = checks_of(result)
    assert json.loads(result.stdout)["can_profile"] is True
    assert [name for name in HOST + ALWAYS if checks[name]["status"] != "ok"] == [], result.stdout
    assert "monotonic" in checks["perf clocks"]["detail"]
    assert re.match(r"\d+\.\d+ MHz, (measured|from the kernel)", checks["TSC"]["detail"])
    for check in checks.values():
        assert (check["status"] == "ok") == (check["fix"] is None), check
    cycles = checks["cycles"]
    assert ("precise" in cycles) == (cycles["status"] == "ok")
    if not list(Path("/sys/bus/event_source/devices").glob("*[cp][pm]u*")):
        assert "no cycles event" in cycles["detail"]


def test_without_privileges_it_names_the_fix_and_fails():
    need_bpf()
    argv = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", SMOLDER, "doctor"]
    table = run(argv, status=1).stdout
    assert re.search(r"privileges +failed .*CAP_BPF.*\n +fix: +\w", table), table
    assert "Nothing can be profiled" in table
    result = run([*argv, "--json"], status=1)
    assert json.loads(result.stdout)["can_profile"] is False
    assert checks_of(result)["cpu-clock"]["status"] == "untried"
