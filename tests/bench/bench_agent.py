"""The agent at its default rate, with every core busy: on native code, and on a mix of servers.

Arguments choose workloads by name. WARM_SECONDS and BENCH_SECONDS set the lengths.
"""

import contextlib
import os
import shutil
import sys
from pathlib import Path

from harness import WORKLOADS, Process, free_port, missing, need_tool, run, wait_for, wait_for_port
from harness.agent_costs import watched

MIX = Path(__file__).parent / "mix"
# With a fifth of the CPUs, the JVM takes minutes to compile its hot code.
WARM_SECONDS = {"native": 60, "mix": 180}
SECONDS = int(os.environ.get("BENCH_SECONDS", "60"))
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
QUERY = """
with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000000)
select count(*) from (select i * 7919 % 100003 k, sum(i), max(hex(i)) from n group by k order by 2)
"""
NGINX = """
daemon off; pid {folder}/nginx.pid; events {{}}
http {{
    access_log off; gzip on; gzip_types application/json;
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{behind}; }} }}
}}
"""


def looping(*argv):
    return ["sh", "-c", 'while "$@" >/dev/null; do :; done', "sh", *argv]


def native(start, folder):
    for _ in range(0, len(os.sched_getaffinity(0)), 2):
        start(looping(need_tool("xz", "xz-utils"), "-c", need_tool("perf", "linux-perf")))
        start(looping(need_tool("sqlite3"), ":memory:", QUERY))


def postgresql(start, folder):
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    programs = found[-1] if found else missing("PostgreSQL is not installed")
    data = folder / "postgresql"
    data.mkdir()
    shutil.chown(data, 65534)
    run([*NOBODY, programs / "initdb", "--no-sync", "-U", "bench", data], cwd=data)
    start([*NOBODY, programs / "postgres", "-D", data, "-F", "-k", data, "-h", ""])
    server = ["-h", data, "-U", "bench"]
    wait_for(lambda: not run([programs / "pg_isready", *server], status=None).returncode)
    run([programs / "pgbench", *server, "-i", "postgres"])
    start([programs / "pgbench", *server, "-c", 2, "-T", 100000, "postgres"])


def nginx_and_node(start, folder):
    behind, port = free_port(), free_port()
    start([need_tool("node", "nodejs"), MIX / "shop.js", behind])
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, behind=behind))
    start([need_tool("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"])
    wait_for_port(behind)
    wait_for_port(port)
    gzip = "Accept-Encoding: gzip"
    start([need_tool("wrk"), "-t1", "-c4", "-d24h", "-H", gzip, f"http://127.0.0.1:{port}/"])


def mix(start, folder):
    postgresql(start, folder)
    nginx_and_node(start, folder)
    sources = sorted((WORKLOADS / "java").glob("*.java"))
    start([need_tool("java"), "-Xmx256m", MIX / "Compiling.java", "-d", folder, *sources])
    start(["/usr/bin/python3", MIX / "reformat.py"])
    start(looping("g++", "-O2", "-c", "-o/dev/null", WORKLOADS / "processes/templates.cc"))


def report(workload):
    warming = int(os.environ.get("WARM_SECONDS", WARM_SECONDS[workload.__name__]))
    with watched() as rig, contextlib.ExitStack() as stack:
        processes = []

        def start(argv):
            processes.append(stack.enter_context(Process(argv, cgroup=rig.cgroup, cwd=rig.folder)))

        workload(start, rig.folder)
        cold, warm = rig.measure(warming), rig.measure(SECONDS)
        for process in reversed(processes):
            assert process.poll() is None, f"{process.args} ended:\n{process.output()}"
            process.stop()
    for title, seconds, cost in [("cold", warming, cold), ("warm", SECONDS, warm)]:
        own, bpf = (part / cost.workload_seconds for part in (cost.agent_seconds, cost.bpf_seconds))
        print(
            f"| {workload.__name__}, {title} | {cost.workload_seconds / seconds:.2f} "
            f"| {own:.3%} | {bpf:.3%} | {own + bpf:.3%} | {cost.megabytes:.1f} "
            f"| {cost.peak_megabytes:.1f} | {cost.whole_share:.1%} |",
            flush=True,
        )


def main():
    print("| Workload | Busy cores | Agent and workers | BPF | Both | MB | Peak MB | Whole |")
    print("|---" * 8 + "|")
    for workload in (native, mix):
        if not sys.argv[1:] or workload.__name__ in sys.argv:
            report(workload)


if __name__ == "__main__":
    main()
