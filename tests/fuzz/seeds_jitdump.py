from harness import run
from harness.jits import toy


def write_seeds(directory):
    for stamps in ("monotonic", "raw", "tsc", "zero"):
        script = f"dump {stamps} load a 0 frameless load b 32 move a 0 70000 load py::f:a.py 0"
        run(toy(script), cwd=directory)
