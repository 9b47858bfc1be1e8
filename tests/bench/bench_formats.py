"""A profile of 100,000 distinct stacks: each format beside `go tool pprof`, and the page."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import SMOLDER, need_tool, run, smolder
from harness.browser import chromium
from harness.profiles import folded, many_stacks

PAGE_ACTIONS = {
    "parse the data and draw": "await viewer.setData(JSON.parse(profile.textContent))",
    "zoom": "viewer.change({zoom: viewer.flame.zoom.children[0].path})",
    "search": "viewer.change({search: 'Class7.*method1'})",
    "search and go to a match": "viewer.change({search: 'method77$'}); viewer.stepMatch(1)",
    "invert": "viewer.setView('inverted')",
    "callers and callees": "viewer.showFunction()",
    "sort the table": "viewer.change({sort: 'total'})",
}


def cost(argv):
    """CPU seconds and peak MB."""
    timed = [need_tool("time"), "-f", "%U %S %M", *argv]
    user, system, peak = run(timed, stdout=subprocess.DEVNULL).stderr.split()[-3:]
    return float(user) + float(system), int(peak) / 1024


def formats(folder):
    source = folder / "stacks.pb.gz"
    pprof = [need_tool("go", "golang-go"), "tool", "pprof"]
    run([*pprof, "-help"], status=None)  # the first run may build it
    peer, peak = cost([*pprof, "-top", source])
    print("| pprof to | CPU s | Ratio to pprof | Peak MB | Output MB |\n|---|---|---|---|---|")
    print(f"| `go tool pprof -top` | {peer:.2f} | 1 | {peak:.0f} | |")
    for extension in ("txt", "html", "svg", "folded", "pb.gz"):
        output = folder / f"out.{extension}"
        seconds, peak = cost([SMOLDER, "view", source, "-o", output])
        size = os.path.getsize(output) / 1e6
        print(f"| .{extension} | {seconds:.2f} | {seconds / peer:.2f} | {peak:.0f} | {size:.1f} |")


def page(folder):
    print("\n| In the page | CPU ms, median of 5 |\n|---|---|")
    with chromium() as driver:
        driver.get((folder / "out.html").as_uri())
        driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_after(script):
            driver.execute_async_script(
                f"const {{viewer}} = document.querySelector('main');"
                f"(async () => {{ {script} }})()"
                ".then(() => requestAnimationFrame(() => setTimeout(arguments[0])))"
            )
            metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return 1000 * next(m["value"] for m in metrics if m["name"] == "TaskDuration")

        reset = "viewer.change({view: '', zoom: '', search: '', sort: ''})"
        for name, script in PAGE_ACTIONS.items():
            times = [-busy_after(reset) + busy_after(script) for _ in range(5)]
            print(f"| {name} | {statistics.median(times):.0f} |")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stacks.folded").write_text(folded(many_stacks(100_000)))
        smolder("view", "stacks.folded", "-o", "stacks.pb.gz", cwd=folder)
        formats(folder)
        page(folder)


if __name__ == "__main__":
    main()
