"""`profiler_in_guest.py CASE PROFILER PROGRAM COLLECTOR`, which bench_otel.py runs in a guest.

It changes the kernel's settings and samples every process, so it is not for a host. It prints a
JSON list with the cost of each minute.
"""

import contextlib
import json
import sys
import time
from pathlib import Path

from bench_agent import MIX, QUERY, looping

from harness import WORKLOADS, Cgroup, Process, run, wait_for_port
from harness.agent_costs import cpu_seconds
from harness.costs import resident_bytes
from harness.otelcol import collector_command

MINUTES = 3
RECEIVER_PORT, SHOP_PORT = 4317, 8080
EXPORT = Path("/tmp/export.json")
# The protocol that each speaks, and its arguments.
PROFILERS = {
    "smolder": ("http", ["agent", "-F", 20, f"--push=otlp=http://127.0.0.1:{RECEIVER_PORT}"]),
    "otel": ("grpc", ["-disable-tls", f"-collection-agent=127.0.0.1:{RECEIVER_PORT}"]),
}


def workloads(case):
    if case == "native":
        return [looping("xz", "-c", "/usr/bin/perf"), looping("sqlite3", ":memory:", QUERY)]
    sources = sorted((WORKLOADS / "java").glob("*.java"))
    return [
        looping("gcc", "-O2", "-c", "-o/dev/null", WORKLOADS / "processes/lives.c"),
        ["/usr/bin/python3", MIX / "reformat.py"],
        ["node", MIX / "shop.js", SHOP_PORT],
        ["sh", "-c", f"while :; do wrk -t1 -c4 -d1h http://127.0.0.1:{SHOP_PORT}/; sleep 1; done"],
        ["java", "-Xmx256m", MIX / "Compiling.java", "-d", "/tmp", *sources],
    ]


def kernel_total(kind, field):
    """A field's sum over all BPF programs or maps. Only the profiler has any."""
    return sum(each.get(field, 0) for each in json.loads(run(["bpftool", "-j", kind]).stdout))


def prepare(case):
    assert Path("/busybox").is_dir(), "this is not a guest"
    Path("/proc/sys/kernel/bpf_stats_enabled").write_text("1")
    run(["mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing"])
    if case == "debug":
        assert any(Path("/usr/lib/debug/.build-id").iterdir()), "libc6-dbg is not installed"
    else:
        run(["mount", "-t", "tmpfs", "empty", "/usr/lib/debug"])


def minutes(profiler, home, work):
    def spent():
        return cpu_seconds(home), kernel_total("prog", "run_time_ns") / 1e9, cpu_seconds(work)

    before, start = (0, 0, 0), time.monotonic()
    for minute in range(1, MINUTES + 1):
        time.sleep(start + 60 * minute - time.monotonic())
        assert profiler.poll() is None, profiler.output()
        after = spent()
        own, bpf, workload = (now - then for now, then in zip(after, before, strict=True))
        memory = resident_bytes(profiler.pid) + kernel_total("map", "bytes_memlock")
        yield {"share": (own + bpf) / workload, "bpf": bpf / workload, "megabytes": memory / 1e6}
        before = after


def main(case, name, program, collector):
    protocol, arguments = PROFILERS[name]
    prepare(case)
    with contextlib.ExitStack() as stack:
        home, work = (stack.enter_context(Cgroup()) for _ in range(2))
        stack.enter_context(Process(collector_command(collector, protocol, RECEIVER_PORT, EXPORT)))
        wait_for_port(RECEIVER_PORT)
        profiler = stack.enter_context(Process([program, *arguments], cgroup=home))
        running = [stack.enter_context(Process(argv, cgroup=work)) for argv in workloads(case)]
        costs = list(minutes(profiler, home, work))
        for process in running:
            assert process.poll() is None, f"{process.args} ended:\n{process.output()}"
        assert b'"samples"' in EXPORT.read_bytes(), f"nothing arrived:\n{profiler.output()}"
    print(json.dumps(costs))


if __name__ == "__main__":
    main(*sys.argv[1:])
