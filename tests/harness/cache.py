"""Folders that are filled once, however many tests or checkouts ask at the same time."""

import fcntl
import hashlib
import shutil


def cached(parent, name, key, fill):
    """Returns a folder in `parent` that fill(folder) has filled; there is one for each `key`.

    It is filled in place, since environments cannot be moved. One left half-filled is redone.
    """
    stem = f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
    folder, done = parent / stem, parent / f"{stem}.done"
    parent.mkdir(parents=True, exist_ok=True)
    with open(parent / f"{stem}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and folder.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder
