"""One agent with default settings, and a real program of each runtime at once."""

import sysconfig

import pytest

from harness import WORKLOADS, need_tool, tools, wait_for
from harness.agent import start_agent  # noqa: F401
from harness.agent_costs import cpu_seconds
from harness.applications import composer, pod2man, roslyn, sinatra
from harness.costs import memory_readings
from harness.dotnets import ENV, Sdk
from harness.erlangs import CALM, SHAPES
from harness.jdks import jdk
from harness.memory import MIB

CPU_SECONDS = 5


def programs(folder):
    """For each runtime, a command and a part of a frame's name that its work is done under."""
    tabnanny = ["/usr/bin/python3", "-m", "tabnanny", sysconfig.get_path("stdlib")]
    javac = [jdk() / "bin/javac", "-encoding", "UTF-8", "-d", folder]
    home = tools.npm("eslint@9.39.5") / "eslint"
    eslint = ["env", "-C", home / "lib", need_tool("node", "nodejs"), home / "bin/eslint.js"]
    erl = [need_tool("erl", "erlang-base"), *CALM, "-noshell", "-eval"]
    build = f'{{ok, _, _}} = compile:file("{SHAPES.path}", [binary])'
    return {
        "python": (tabnanny, "process_tokens"),
        "java": ([*javac, *WORKLOADS.glob("java/*.java")], "com.sun.tools.javac"),
        "node": ([*eslint, "--no-config-lookup", "--no-inline-config", "."], "verify"),
        "ruby": (sinatra(3), "Sinatra::Base#call"),
        "php": (composer(folder), "Composer\\"),
        "perl": (pod2man(folder), "Pod::Simple"),
        "dotnet": ([*ENV, *roslyn(Sdk(10), folder)], "Microsoft.CodeAnalysis"),
        "erlang": ([*erl, f"[{build} || _ <- lists:seq(1, 20)], halt()."], "compile:"),
    }


@pytest.mark.runtimes
@pytest.mark.timeout(900)
def test_all_eight_have_their_frames_within_the_budget(start_agent, spawn, cgroup, tmp_path):
    """Each program is started again whenever it ends, until all have used enough CPU time."""
    chosen = programs(tmp_path)
    groups = {runtime: cgroup.child(runtime) for runtime in chosen}
    agent = start_agent()
    with memory_readings(agent) as readings:
        loops = [
            spawn(["sh", "-c", 'while "$@"; do :; done', "sh", *command], cgroup=groups[runtime])
            for runtime, (command, _) in chosen.items()
        ]

        def is_enough():
            for loop in loops:
                assert loop.poll() is None, loop.output()
            return min(map(cpu_seconds, groups.values())) >= CPU_SECONDS

        wait_for(is_enough, "each program's CPU time", timeout=800, interval=0.5)
        metrics = agent.metrics()
        assert agent.stop() == 0
    print(f"at most {max(readings) / MIB:.1f} MiB")
    for runtime, (_, name) in chosen.items():
        stacks = agent.stored("--match", f"cgroup={groups[runtime].name}")
        own = stacks.where(lambda stack, name=name: any(name in frame for frame in stack))
        assert own.total() >= 10, f"{runtime}: {stacks}"
    assert max(readings) <= metrics.total("agent_memory_budget_bytes")
    assert not metrics.total("samples_lost_total")
