"""Two lambdas take 75 and 25% of the time. Tests look for the comments."""

import time


@(lambda function: function)  # spin
def spin(rounds):
    for _ in range(rounds):
        pass


jobs = [
    lambda: spin(30_000),  # heavy
    lambda: spin(10_000),  # light
]
while time.process_time() < 0.25:
    for job in jobs:
        job()
