"""What a profiler costs, apart from the command that it runs."""

import contextlib
import os
import re
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from .workloads import workload


@dataclass
class Cost:
    seconds: float
    megabytes: float
    log: str


def own_processes(pid):
    """A profiler's process and its helpers, which are the descendants that run the same file."""
    found = [pid]
    for member in found:
        with contextlib.suppress(OSError):
            program = os.readlink(f"/proc/{pid}/exe")
            for children in Path(f"/proc/{member}/task").glob("*/children"):
                for child in map(int, children.read_text().split()):
                    with contextlib.suppress(OSError):
                        if os.readlink(f"/proc/{child}/exe") == program:
                            found.append(child)
    return found


def bpf_maps(pid):
    """The fields of /proc/PID/fdinfo for each BPF map that a process holds, by the map's id."""
    maps = {}
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "bpf-map" in os.readlink(path):
                info = Path(f"/proc/{pid}/fdinfo/{path.name}").read_text()
                fields = dict(re.findall(r"(\w+):\s+(\S+)", info))
                maps[int(fields["map_id"])] = fields
    return maps


def resident_bytes(pid, *, leaving_out=None):
    """The PSS of a profiler's processes, without the BPF maps that they have mapped."""
    total = 0
    for member in own_processes(pid):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{member}/comm").read_text().strip() == leaving_out:
                continue
            areas = Path(f"/proc/{member}/smaps").read_text(errors="replace")
            found = re.findall(r"^(.*)\nSize:(?:.*\n)+?Pss:\s+(\d+)", areas, re.MULTILINE)
            # The kernel lists a heap again each time that it has grown between two reads.
            sizes = {name.partition("-")[0]: size for name, size in found if "bpf-map" not in name}
            total += 1024 * sum(map(int, sizes.values()))
    return total


def memory_bytes(pid, *, leaving_out=None):
    """The PSS of a profiler's processes, plus its BPF maps, which count once even if mapped."""
    total = resident_bytes(pid, leaving_out=leaving_out)
    with contextlib.suppress(OSError):
        total += sum(int(fields["memlock"]) for fields in bpf_maps(pid).values())
    return total


def budgeted_bytes(agent):
    """What --max-memory covers."""
    return memory_bytes(agent.pid, leaving_out="smolder-index")


@contextlib.contextmanager
def memory_readings(agent, interval=0.05):
    readings, ended = [], threading.Event()

    def read():
        while not ended.wait(interval):
            readings.append(budgeted_bytes(agent))

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield readings
    finally:
        ended.set()
        reader.join()


def cost_of(profiler, command=(), *, stdout=subprocess.DEVNULL):
    """Runs `profiler`, with `command` after it, and returns its own CPU time and peak memory."""
    with tempfile.NamedTemporaryFile("r") as used, tempfile.TemporaryFile("w+") as log:
        inner = [workload("own_cpu.c"), used.name, *command] if command else []
        process = subprocess.Popen(map(str, [*profiler, *inner]), stdout=stdout, stderr=log)
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, memory_bytes(process.pid))
            time.sleep(0.05)
        _, process.returncode, usage = ended
        log.seek(0)
        assert process.returncode == 0, log.read()
        seconds = usage.ru_utime + usage.ru_stime - float(used.read() or 0)
        return Cost(seconds, peak / 1e6, log.read())
