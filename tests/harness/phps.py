"""What PHP's tests share: the known call tree, and the ways to run it."""

from .paths import WORKLOADS
from .scripts import Script

ROOT = ("shapes.php", r"Shop\repeat")
SPIN = r"Shop\spin"
SHAPES = Script(
    "php",
    WORKLOADS / "php/shapes.php",
    (*ROOT, r"Shop\split"),
    [(r"Shop\Till::half", SPIN), (r"Shop\Till::third", SPIN), (r"Shop\五分之一", SPIN)],
)
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
MODES = {
    "plain": [],
    "opcache": [*OPCACHE, "-dopcache.jit=off"],
    "tracing": [*OPCACHE, "-dopcache.jit_buffer_size=16M", "-dopcache.jit=tracing"],
    "function": [*OPCACHE, "-dopcache.jit_buffer_size=16M", "-dopcache.jit=function"],
}
