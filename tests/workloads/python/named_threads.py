"""Threads whose objects keep their attributes in different ways. Each runs its own function."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor


def burn(seconds=0.06):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def plain():
    burn()


def with_dict():
    burn()


def crowded():
    burn()


def pooled():
    burn()


def renamed():
    burn(0.01)
    threading.current_thread().name = "after"
    burn(0.2)


class Crowded(threading.Thread):
    def __init__(self, **options):
        for number in range(300):
            setattr(self, f"attribute{number}", number)
        super().__init__(**options)


threads = [
    threading.Thread(target=plain, name="a-name-of-well-over-fifteen-bytes"),
    threading.Thread(target=with_dict, name="größe-大小"),
    Crowded(target=crowded, name="crowded"),
    threading.Thread(target=renamed, name="before"),
]
vars(threads[1])
for thread in threads:
    thread.start()
with ThreadPoolExecutor(1, "pool") as pool:
    pool.submit(pooled)
    for thread in threads:
        thread.join()
