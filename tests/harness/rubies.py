"""What the tests of Ruby expect of its workload, on any CPU."""

from .paths import WORKLOADS
from .scripts import Script

SHAPES = Script(
    "ruby",
    WORKLOADS / "ruby/shapes.rb",
    ("<main>", "Object#split", "Object#repeat", "block in Object#split", "Work::Tree#cycle"),
    [
        ("Work::Tree#half", "Work.spin"),
        (
            "Work::Mixin#third",
            "Array#each",
            "block in Work::Mixin#third",
            "Array#each",
            "block (2 levels) in Work::Mixin#third",
            "Work.spin",
        ),
        ("Work::Tree#五分之一", "Work.spin"),
    ],
)
COLLECTOR = "[garbage collector]"
