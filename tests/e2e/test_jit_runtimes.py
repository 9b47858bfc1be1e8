"""Real runtimes, named only by their perf maps, jitdumps and probes."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import (
    WORKLOADS,
    Stacks,
    assert_share,
    need_tool,
    record,
    record_samples,
    run,
    tools,
    wait_for,
)
from harness.agent import Agent
from harness.jits import (
    NO_WALKERS,
    generated_leaves,
    java_agent,
    java_split,
    remove_perf_map,
    score_churn,
)

JAVA = [f"demo.JitSplit.{name}" for name in ("round", "heavy", "light")]
NODE = ["--no-turbo-inlining", "--interpreted-frames-native-stack", "--no-logfile-per-isolate"]


@pytest.fixture
def sample(tmp_path):
    """Records a command in a folder of its own, and removes what it leaves in /tmp."""
    pids = set()

    def sampled(*command, flags=(), **environment):
        options = {"cwd": tmp_path, "env": {**os.environ, **environment}}
        samples = record_samples(*command, flags=[*NO_WALKERS, *flags], **options)
        pids.update(sample["pid"] for sample in samples)
        return samples

    yield sampled
    for pid in pids:
        remove_perf_map(pid)
        run(["rm", "-f", f"/tmp/jit-{pid}.dump"])


def stacks_of(samples, kind):
    """Only the frames of one language, under a mark if the stack is not whole."""
    return Stacks(
        Counter(
            ("", *(frame["name"] for frame in sample["stack"] if frame["kind"] in (kind, "marker")))
            for sample in samples
        )
    )


def assert_split(stacks, caller, heavy, light):
    hot = stacks.where(lambda stack: heavy in stack or light in stack)
    assert hot.total() > 0.4 * stacks.total()
    assert hot.whole_share() > 0.99, hot
    assert_share(hot.containing(heavy), hot, 0.75, slack=0.05)
    # Until it is compiled, only some sources can name the caller.
    assert (hot.containing(caller, heavy) + hot.containing(caller, light)).total() > hot.total() / 2


def commonest_place(samples, name):
    frames = (frame for sample in samples for frame in sample["stack"] if frame["name"] == name)
    return Counter((frame["file"], frame["line"]) for frame in frames).most_common(1)[0][0]


def java_line(text):
    lines = (WORKLOADS / "JitSplit.java").read_text().splitlines()
    return "demo/JitSplit.java", next(n for n, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize(
    "flags", ["--perf-basic-prof", "--perf-prof", "--perf-prof --perf-prof-unwinding-info"]
)
def test_node(sample, flags):
    script = WORKLOADS / "jit_split.js"
    samples = sample(need_tool("node", "nodejs"), *NODE, *flags.split(), script, "0.8")
    assert_split(stacks_of(samples, "javascript"), "round", "heavy", "light")
    assert commonest_place(samples, "heavy") in [(str(script), 2), (str(script), 3)]


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_under_address_reuse(sample, tmp_path, flag):
    log = tmp_path / "log"
    samples = sample("node", "--expose-gc", flag, WORKLOADS / "jit_churn.js", "200", log)
    score = score_churn(log, generated_leaves(samples))
    assert score["right"] > 200
    assert score["wrong"] + score["unnamed"] <= 0.005 * score.total(), score


def test_node_without_a_flag_brings_a_hint():
    log = record("node", WORKLOADS / "jit_split.js", "0.3", flags=NO_WALKERS).log
    assert re.search("Node.*--perf-basic-prof", log)


def test_java_by_its_probes(sample):
    assert_split(stacks_of(sample(*java_split(), "1.5"), "java"), *JAVA)


@pytest.mark.parametrize("flags", [[], NO_WALKERS])
def test_a_jvm_gets_probes_only_where_it_is_not_walked(cgroup, spawn, tmp_path, flags):
    with Agent(cgroup, tmp_path / "data", "-F", "99", *flags) as agent:

        def programs():
            links = Path(f"/proc/{agent.pid}/fd").iterdir()
            return sum("bpf-prog" in os.path.realpath(link) for link in links)

        before = programs()
        spawn([*java_split(), "60"], cgroup=cgroup)
        wait_for(lambda: agent.stacks().containing("[jit]_[j]" if flags else f"{JAVA[1]}_[j]"))
        if flags:
            wait_for(lambda: programs() > before, "the probes")
        else:
            assert programs() == before


@pytest.mark.parametrize("clock", ["", "4", "CLOCK_BOOTTIME", "0"])
def test_java_by_the_agent(sample, tmp_path, clock):
    samples = sample(*java_split(f"-agentpath:{java_agent()}={tmp_path}"), "1", JITCLOCKID=clock)
    assert_split(stacks_of(samples, "java"), *JAVA)
    # The probes know neither lines nor the interpreter.
    assert commonest_place(samples, JAVA[1]) == java_line("heavy's line")
    assert stacks_of(samples, "jit").containing("Interpreter")
    assert stacks_of(samples, "jit").containing("[jit]").total() < 0.01 * len(samples)


@pytest.mark.parametrize("request_", ["Compiler.perfmap", "JVMTI.agent_load {agent} {folder}"])
def test_a_running_jvm_by_jcmd(sample, spawn, tmp_path, request_):
    words = request_.format(agent=java_agent(), folder=tmp_path).split()
    jvm = spawn([*java_split("-XX:-TieredCompilation", "-XX:CompileThreshold=100"), "60", "wait"])
    jvm.wait_for_output("warm")
    run([need_tool("jcmd"), jvm.pid, *words])
    samples = sample(flags=["-F", "999", "-d", "1500ms", "-p", jvm.pid])
    assert_split(stacks_of(samples, "java"), *JAVA)


@pytest.mark.parametrize(
    ("clock", "complaint"),
    [
        ("4", None),
        ("99", "clock_gettime refuses it"),
        ("6", "perf events refuse it"),
        ("sundial", "not a clock"),
    ],
)
def test_the_agent_checks_its_clock(tmp_path, clock, complaint):
    environment = {**os.environ, "JITCLOCKID": clock, "JITDUMPDIR": str(tmp_path)}
    said = run([*java_split(f"-agentpath:{java_agent()}"), "0"], env=environment).stderr
    (dump,) = tmp_path.iterdir()
    assert complaint in said if complaint else not said
    assert dump.read_bytes()[16:20] == (b"\1CLK" if complaint else b"\4CLK")


def test_the_agent_lets_the_jvm_run_without_a_folder(tmp_path):
    said = run([*java_split(f"-agentpath:{java_agent()}={tmp_path}/missing"), "0"]).stderr
    assert "cannot make a jitdump" in said


def test_perf_inject_accepts_the_agents_file(tmp_path):
    perf = [need_tool("perf", "linux-perf"), "--buildid-dir", tmp_path / "cache"]
    java = java_split(f"-agentpath:{java_agent()}={tmp_path}")
    flags = ["-N", "-k", "1", "-e", "cpu-clock", "-o", "perf.data"]
    run([*perf, "record", *flags, "--", *java, "0.5"], cwd=tmp_path)
    run([*perf, "inject", "--jit", "-i", "perf.data", "-o", "named.data"], cwd=tmp_path)
    script = run([*perf, "script", "-i", "named.data", "-F", "ip,sym,dso"], cwd=tmp_path).stdout
    files = Counter(re.findall(r"JitSplit\.heavy\(long\) \((.*)\)", script))
    ((hottest, count),) = files.most_common(1)
    assert count > 100
    table = run([need_tool("readelf", "binutils"), "--debug-dump=decodedline", hottest]).stdout
    _, line = java_line("heavy's line")
    assert re.search(rf"JitSplit.java +{line} ", table)


@pytest.mark.extra
@pytest.mark.parametrize(
    ("version", "option"), [("3.12", "perf"), ("3.13", "perf"), ("3.13", "perf_jit")]
)
def test_python(sample, version, option):
    python = tools.conda(f"python={version}") / "bin/python"
    script = WORKLOADS / "jit_split.py"
    samples = sample(python, "-X", option, script, "0.6")
    stacks = stacks_of(samples, "python")
    assert_split(stacks, "main", "heavy", "light")
    assert stacks.containing("<module>", "main", "heavy", "count").total() > stacks.total() / 2
    assert commonest_place(samples, "heavy") == (str(script), 0)


def test_the_agent_names_generated_code_with_its_few_capabilities(cgroup, spawn, tmp_path):
    with Agent(cgroup, tmp_path / "data", "-F", "99", *NO_WALKERS) as agent:
        node = ["node", *NODE, "--perf-prof", WORKLOADS / "jit_split.js"]
        for command in (java_split(), node):
            assert spawn([*command, "1"], cgroup=cgroup, cwd=tmp_path).wait(60) == 0

        def has_both():
            stacks = agent.stacks()
            return stacks.containing(f"{JAVA[1]}_[j]") and stacks.containing("heavy_[j]")

        wait_for(has_both, "names from both runtimes", interval=0.5)
        assert "cannot" not in agent.output()
