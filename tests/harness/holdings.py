"""What a running agent holds, as the kernel tells it and not as the agent does."""

import contextlib
import ctypes
import os
import re
from pathlib import Path
from typing import NamedTuple

from .costs import bpf_maps, memory_bytes, own_processes

HASH_MAP_TYPES = {"1", "9"}


class Holdings(NamedTuple):
    megabytes: float
    # Of the main process. The sum can hide a leak, since the agent sheds caches to make up for it.
    heap_megabytes: float
    descriptors: int
    map_entries: int


def _keys_in(map_id, key_size):
    libbpf = ctypes.CDLL("libbpf.so.1")
    descriptor = libbpf.bpf_map_get_fd_by_id(map_id)
    assert descriptor >= 0, os.strerror(-descriptor)
    # The walk starts over when its key is deleted, so keys can come twice.
    keys, key = set(), ctypes.create_string_buffer(key_size)
    while not libbpf.bpf_map_get_next_key(descriptor, key if keys else None, key):
        keys.add(key.raw)
    os.close(descriptor)
    return len(keys)


def map_entries(pid):
    """The entries in a process's BPF hash maps."""
    return sum(
        _keys_in(map_id, int(fields["key_size"]))
        for map_id, fields in bpf_maps(pid).items()
        if fields["map_type"] in HASH_MAP_TYPES
    )


def descriptors(pid):
    """The open files of a profiler and its workers."""
    count = 0
    for member in own_processes(pid):
        with contextlib.suppress(OSError):
            count += len(os.listdir(f"/proc/{member}/fd"))
    return count


def holdings(pid):
    heap = int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    return Holdings(memory_bytes(pid) / 1e6, heap / 1e6, descriptors(pid), map_entries(pid))
