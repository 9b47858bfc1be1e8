"""What the tests and benchmarks share. `from harness import record, workload, assert_share`."""

from . import tools
from .cgroups import Cgroup
from .needs import missing, need_bpf, need_root, need_tool
from .paths import BUILD, ROOT, SMOLDER, WORKLOADS
from .processes import Process, free_port, run, wait_for, wait_for_port
from .product import record, record_released, record_samples, smolder
from .stacks import Stacks, assert_share, parse_folded, parse_jsonl, share_tolerance
from .workloads import workload

__all__ = [
    "BUILD",
    "ROOT",
    "SMOLDER",
    "WORKLOADS",
    "Cgroup",
    "Process",
    "Stacks",
    "assert_share",
    "free_port",
    "missing",
    "need_bpf",
    "need_root",
    "need_tool",
    "parse_folded",
    "parse_jsonl",
    "record",
    "record_released",
    "record_samples",
    "run",
    "share_tolerance",
    "smolder",
    "tools",
    "wait_for",
    "wait_for_port",
    "workload",
]
