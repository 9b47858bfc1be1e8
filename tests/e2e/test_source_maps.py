"""Node's frames have the names, files and lines of the sources that a script was made from."""

import base64
import itertools
import json
import os
import shlex
import shutil
from collections import Counter

import pytest

from harness import (
    WORKLOADS,
    Process,
    assert_share,
    need_bpf,
    need_tool,
    parse_jsonl,
    run,
    smolder,
)
from harness.agent import start_agent  # noqa: F401
from harness.nodes import VERSIONS, node, record_running

CALLERS = {
    "handleCheckout": ("shop.ts", 0.5),
    "handleRefund": ("shop.ts", 0.3),
    "Invoice": ("basket.ts", 0.2),
}


def bundle(folder, *flags, name="shop.js"):
    for source in ("shop.ts", "basket.ts"):
        shutil.copy(WORKLOADS / "node" / source, folder)
    script = folder / "dist" / name
    flags = ["--bundle", "--minify", f"--outfile={script}", *(flags or ["--sourcemap"])]
    run([need_tool("esbuild"), folder / "shop.ts", *flags])
    return script


def record(*target):
    need_bpf()
    result = smolder("record", "-F", "1999", "-o", "-", "--format", "jsonl", *target)
    return parse_jsonl(result.stdout), result.stderr


def record_script(*arguments, seconds=0.15):
    with Process([node("system"), *arguments, 600_000]) as process:
        return record_running(process, seconds)


def frames_of(samples):
    return [
        frame for sample in samples for frame in sample["stack"] if frame["kind"] == "javascript"
    ]


def line_of(file, comment):
    lines = (WORKLOADS / "node" / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def assert_mapped(samples, folder):
    def place(frame):
        return frame["name"], frame["file"], frame.get("start_line"), frame["line"]

    def expected(name, file):
        return name, str(folder / file), line_of(file, name), line_of(file, f"in {name}")

    calls = Counter(
        (place(caller), place(callee))
        for sample in samples
        for caller, callee in itertools.pairwise(frames_of([sample]))
        if callee["name"] == "priceBasket"
    )
    for name, (file, share) in CALLERS.items():
        right = calls[expected(name, file), expected("priceBasket", "basket.ts")]
        assert_share(right, calls.total(), share, slack=0.05)
    # Not even the first samples, which were taken before the map had been read.
    assert not [f for f in frames_of(samples) if "/dist/" in f["file"] and len(f["name"]) < 9]


def assert_not_mapped(samples, script):
    files = Counter(frame["file"] for frame in frames_of(samples))
    assert files[str(script)] > 50
    assert not [file for file in files if file.endswith(".ts")]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_minified_bundle_has_its_sources_names_and_lines(version, tmp_path):
    samples, log = record("--", node(version), "--no-maglev", bundle(tmp_path), 300)
    assert_mapped(samples, tmp_path)
    assert "source map" not in log
    top = ("(anonymous)", str(tmp_path / "shop.ts"), line_of("shop.ts", "at the top"))
    assert top in {(frame["name"], frame["file"], frame["line"]) for frame in frames_of(samples)}


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--sourcemap=inline", "shop.js"),
        ("--sourcemap=external", "shop.js"),
        ("--sourcemap --format=esm", "a shöp.mjs"),
    ],
)
def test_a_map_that_is_inline_or_unnamed_or_a_modules(tmp_path, flags, name):
    assert_mapped(record_script(bundle(tmp_path, *flags.split(), name=name))[0], tmp_path)


def test_an_index_map_with_a_byte_order_mark(tmp_path):
    script = bundle(tmp_path)
    path = script.with_suffix(".js.map")
    section = {"offset": {"line": 2, "column": 4}, "map": json.loads(path.read_text())}
    path.write_text("\ufeff" + json.dumps({"version": 3, "sections": [section]}, indent=1))
    script.write_text("// é\r\n\n0;0;" + script.read_text(), newline="")
    assert_mapped(record_script(script)[0], tmp_path)


def test_a_map_is_found_in_the_processs_own_root(tmp_path, spawn):
    for name in ("real", "seen"):
        (tmp_path / name).mkdir()
    bundle(tmp_path / "real")
    mount = shlex.join(["mount", "--bind", str(tmp_path / "real"), str(tmp_path / "seen")])
    command = shlex.join([str(node("system")), str(tmp_path / "seen/dist/shop.js"), "600000"])
    unshare = [need_tool("unshare", "util-linux"), "--mount"]
    samples, _ = record_running(spawn([*unshare, "sh", "-c", f"{mount} && exec {command}"]))
    assert_mapped(samples, tmp_path / "seen")


def test_the_agent_follows_maps_too(start_agent, spawn, cgroup, tmp_path):
    agent = start_agent("-F", "1999")
    assert spawn([node("system"), bundle(tmp_path), 300], cgroup=cgroup).wait() == 0
    assert agent.stop() == 0
    lines = smolder("query", "--data-dir", agent.data_dir, "-o", "-", "--format", "jsonl").stdout
    assert_mapped(parse_jsonl(lines), tmp_path)


def test_the_map_of_a_newer_build_is_not_used(tmp_path, spawn):
    script = bundle(tmp_path)
    process = spawn([node("system"), script, 600_000])
    process.wait_for_output("ready")
    bundle(tmp_path, "--sourcemap", "--banner:js=0;")
    samples, log = record_running(process, 0.05)
    assert_not_mapped(samples, script)
    assert log.count("no longer the one that was loaded") == 1


def make_fifo(path):
    path.unlink()
    os.mkfifo(path)


def make_link(path):
    path.symlink_to(path.rename(path.with_name("elsewhere")))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (make_fifo, "no regular file"),
        (make_link, "is a link"),
        (lambda path: os.chown(path, 12345, 0), "another user"),
        (lambda path: os.truncate(path, 100), "not a source map's JSON"),
        (lambda path: os.truncate(path, 1 << 30), "larger than 256 MiB"),
    ],
)
def test_a_map_that_is_refused_leaves_the_scripts_own_names(tmp_path, spoil, message):
    script = bundle(tmp_path)
    spoil(script.with_suffix(".js.map"))
    samples, log = record_script(script, seconds=0.05)
    assert_not_mapped(samples, script)
    assert f"the source map of {script} is not used" in log
    assert message in log


def test_an_inline_map_of_code_that_has_no_file(tmp_path):
    content = {"version": 3, "sources": ["app://a.ts"], "names": ["hot"], "mappings": "SAIAA"}
    url = "data:application/json;base64," + base64.b64encode(json.dumps(content).encode()).decode()
    code = f"function h(){{for(;;);}};console.log('ready');h()\n//# sourceMappingURL={url}"
    samples, _ = record_script("-e", f"vm.runInThisContext({json.dumps(code)})", seconds=0.05)
    assert ("hot", "app://a.ts", 5) in {
        (f["name"], f["file"], f["line"]) for f in frames_of(samples)
    }
