"""Python programs whose stacks are known. Usage: shapes.py SHAPE CPU_SECONDS"""

import os
import sys
import time


def spin(count):
    total = 0
    for number in range(count):  # spin's loop
        total += number & 3  # spin's body
    return total


def repeat(function, seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        function()  # repeat's call


def half():
    spin(200_000)  # half's call


class Shares:
    def third(self):
        spin(120_000)


def fifth():
    def 五分之一():
        spin(80_000)

    五分之一()


def cycle():
    half()
    Shares().third()
    fifth()  # cycle's last call


def split(seconds):
    print("ready", flush=True)
    repeat(cycle, seconds)


def callbacks(seconds):
    """Python, the C library's qsort(), and Python again, twice over."""
    import ctypes

    libc = ctypes.CDLL(None)

    def sort(compare):
        callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
        libc.qsort((ctypes.c_int * 2)(), 2, 4, callback)

    def inner(*_):
        return spin(100_000) & 0

    def outer(*_):
        sort(inner)
        return 0

    repeat(lambda: sort(outer), seconds)


def rarely(seconds):
    """The callbacks, from an instruction that the compiler moves out of the loop's way."""

    class Handler:
        def __enter__(self):
            pass

        def __exit__(self, *_):
            callbacks(seconds)
            return True

    with Handler():
        raise ValueError


def threads(seconds):
    """Two threads without the GIL and one with it, among hundreds that wait."""
    import threading
    import zlib

    data, done = os.urandom(1 << 18), threading.Event()

    def squeeze():
        zlib.compress(data)

    def squash():
        zlib.compress(data)

    workers = [
        threading.Thread(target=repeat, args=(work, seconds / 3))
        for work in (squeeze, squash, half)
    ]
    for thread in [threading.Thread(target=done.wait) for _ in range(200)] + workers:
        thread.start()
    for thread in workers:
        thread.join()
    done.set()


def worker():
    spin(100_000)


def forks(seconds):
    """Workers that live for a few milliseconds."""
    repeat(half, 0.2)
    while sum(os.times()[2:4]) < seconds:
        if not os.fork():
            worker()
            os._exit(0)
        os.wait()


def produce():
    while True:
        yield spin(20_000)


def relay():
    yield from produce()


def generators(seconds):
    source = relay()

    def consume():
        for _ in source:
            break

    repeat(consume, seconds)


async def step():
    spin(50_000)


async def serve(seconds):
    import asyncio

    end = time.thread_time() + seconds
    while time.thread_time() < end:
        await step()
        await asyncio.sleep(0)


def tasks(seconds):
    import asyncio

    async def both():
        await asyncio.gather(serve(seconds), serve(seconds))

    asyncio.run(both())


class Built:
    def __init__(self):
        spin(2000)


def construct():
    return Built()


def objects(seconds):
    repeat(construct, seconds)


def tiny(number):
    return number


def numbers():
    for number in range(1000):  # noqa: UP028
        yield number


def hurried(seconds):
    """Nothing but calls and returns, so that samples fall where frames are half linked."""

    def rush():
        sum(map(tiny, numbers()))
        for number in numbers():
            tiny(number)

    repeat(rush, seconds)


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth > 1 else repeat(half, seconds)


def deep(seconds, depth=1000):
    sys.setrecursionlimit(2 * depth)
    descend(depth, seconds)


def too_deep(seconds):
    deep(seconds, 3000)


def far_lines(seconds):
    """Calls at lines near and far apart, forwards and back. Each callee is named for its line."""
    lines, scope = ["def caller(x=1):"], {"spin": spin}

    def call(prefix, suffix=""):
        name = f"at{len(lines) + 1}"
        exec(f"def {name}(*_): return spin(5000)", scope)
        lines.append(f"{prefix}{name}({suffix}")

    for gap in (0, 1, 2, 3, 31, 32, 127, 128, 300, 5000):
        call(" " + "x = x * 1; " * (gap % 200))
        lines += [""] * gap
        call("  ", "))")
    exec("\n".join(lines), scope)
    repeat(scope["caller"], seconds)


def sleepers(seconds):
    """Threads that are asleep before a recording starts."""
    import threading

    def nap():
        time.sleep(seconds)

    def doze():
        time.sleep(seconds)

    repeat(half, 0.1)
    for function in (nap, doze):
        threading.Thread(target=function).start()
    print("ready", flush=True)
    time.sleep(seconds)


def call_even(function):
    function()


def call_odd(function):
    function()


def churn(seconds):
    """Functions that take each other's memory. Their names, files and callers must agree."""
    end, number = time.thread_time() + seconds, 0
    while time.thread_time() < end:
        number += 1
        scope = {"spin": spin}
        source = f"def f{number:05}():\n spin(20_000)"
        exec(compile(source, f"file{number:05}.py", "exec"), scope)
        (call_odd if number % 2 else call_even)(scope.pop(f"f{number:05}"))


if os.environ.get("HOLD"):
    print("held", flush=True)
    os.read(0, 1)
globals()[sys.argv[1]](float(sys.argv[2]))  # the module's call
