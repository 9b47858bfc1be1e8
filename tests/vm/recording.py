"""What the guest tests share: a rate that emulation can bear, and the known call tree."""

import contextlib

from harness import parse_folded, wait_for

RATE = ("-F", "199")
# On the whole host smolder samples itself too, and emulated it falls behind at much more than this.
HOST_RATE = ("-F", "47")
# A busy host takes ticks away from a guest while its clock runs on, so counts have only a floor.
FEW = 20
STARTED = "recording until interrupted"


def assert_call_tree(stacks, process="call_tree"):
    """Asserts that `stacks` hold a run of call_tree.c, whole and with its exact chains."""
    stacks = stacks.of_process(process)
    in_user = stacks.containing("user_leaf")
    in_kernel = stacks.containing("kernel_leaf")
    assert in_user.total() >= FEW, stacks
    assert in_kernel.total() >= FEW, stacks
    assert in_user.ending("main", "branch", "user_leaf").total() == in_user.total(), stacks
    assert in_kernel.containing("main", "branch", "kernel_leaf") == in_kernel, stacks
    assert not in_user.truncated() and not in_kernel.truncated(), stacks


def assert_mostly_call_tree(stacks, process="call_tree"):
    """As assert_call_tree, for a recording in which some stacks may rightly be marked as cut."""
    assert_call_tree(stacks.where(lambda stack: stack[1:2] != ("[truncated]",)), process)
    assert stacks.of_process(process).whole_share() > 0.5, stacks.of_process(process)


@contextlib.contextmanager
def whole_host(guest):
    """Records the whole guest during the block; the Stacks it yields are filled after that."""
    stacks = parse_folded("")
    argv = [guest.smolder, "record", "-a", *HOST_RATE, "-o", "-", "--format", "folded"]
    with guest.start(argv) as job:
        wait_for(lambda: job.ended() or STARTED in job.read("stderr"), STARTED, timeout=300)
        assert not job.ended(), job.read("stderr")
        # Emulated, smolder takes seconds to start its workers and page in its first rules.
        guest.run([guest.workload("call_tree.c", name="warm_up"), 3])
        yield stacks
        result = job.stop("INT")
    stacks.update(parse_folded(result.stdout))
    stacks.log = result.stderr
