from harness.profiles import Frame, jsonl


def write_seeds(directory):
    stack = [Frame("main", module="/bin/a"), Frame("f", "python", "/a/b.py", 3, 1, flags=1)]
    wait = {"event": "off-cpu", "duration_ns": 5, "counters": {"c": 1}, "attributes": {"k": "v"}}
    text = jsonl([{"stack": stack}, {"stack": stack[:1], "at": 1, **wait}])
    (directory / "plain").write_text(text)
    (directory / "spaced").write_text(text.replace(",", ", "))
