"""On a host that withholds something, smolder works without it or names the cause."""

import re

import pytest
from recording import FEW, RATE, assert_call_tree

from harness import ROOT, parse_jsonl, wait_for
from harness.guests import Guest

pytestmark = pytest.mark.guests("x86_64-*")


def refusal(guest, *wrapper):
    """What smolder says when it cannot record under `wrapper`. It must not run the command."""
    argv = [*wrapper, guest.smolder, "record", "-o", "/tmp/refused.txt", "--", "touch", "/tmp/ran"]
    message = guest.run(argv, status=1).stderr
    guest.sh("test ! -e /tmp/ran; test ! -e /tmp/refused.txt")
    return message


def test_hidden_kernel_symbols_cost_only_kernel_names(guest):
    guest.sh("echo 2 >/proc/sys/kernel/kptr_restrict")
    try:
        stacks = guest.record(guest.workload("call_tree.c"), 1, flags=RATE)
    finally:
        guest.sh("echo 0 >/proc/sys/kernel/kptr_restrict")
    assert_call_tree(stacks)
    assert stacks.where(lambda stack: stack[-1].endswith("_[k]")).total() >= FEW, stacks
    assert stacks.containing("vfs_read_[k]") or "kptr_restrict" in stacks.log, stacks.log
    assert not stacks.where(lambda stack: re.search("ffff[0-9a-f]{12}", ";".join(stack)))


@pytest.mark.parametrize("capability", ["bpf", "perfmon"])
def test_missing_capability_is_named(guest, capability):
    message = refusal(guest, "setpriv", f"--bounding-set=-{capability},-sys_admin")
    assert f"CAP_{capability.upper()}" in message


def test_missing_btf_is_named(guest):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    assert "CONFIG_DEBUG_INFO_BTF" in refusal(guest, "unshare", "--mount", "sh", "-c", hide, "sh")


def test_kernel_that_can_hang_is_refused_unless_its_code_has_the_fix(guest):
    """Under the name of Debian's 6.1.27. 5.10 never had the fault, and so lacks the fix."""
    disguise = ["env", f"LD_PRELOAD={guest.workload('old_uname.c', '-shared', '-fPIC')}"]
    if guest.name == "x86_64-5.10":
        message = refusal(guest, *disguise)
        assert "upstream 6.1.27" in message
        assert "6.1.36, 6.3.10, 6.4" in message
    else:
        guest.run([*disguise, guest.smolder, "record", "-o", "/dev/null", "--", "true"])


@pytest.mark.guests("x86_64-6.12")
def test_only_lockdown_for_confidentiality_is_refused(guest_name):
    """Lockdown cannot be undone, so this has a guest of its own."""
    with Guest(guest_name, kernel_options="lockdown=integrity") as guest:
        assert_call_tree(guest.record(guest.workload("call_tree.c"), 1, flags=RATE))
        guest.sh("mount -t securityfs none /sys/kernel/security")
        guest.sh("echo confidentiality >/sys/kernel/security/lockdown; umount /sys/kernel/security")

        assert "boot with lockdown=integrity" in refusal(guest)
        table = guest.run([guest.smolder, "doctor"], status=1).stdout
        assert re.search(r"lockdown +failed .*\n +fix: +boot with", table), table


@pytest.mark.guests("x86_64-5.10")
def test_the_pods_capabilities_lift_a_runtimes_limit_on_locked_memory(guest):
    """Until Linux 5.11, BPF maps count against it."""
    manifest = (ROOT / "deploy/kubernetes/daemonset.yaml").read_text()
    granted = ",+".join(re.findall(r"(?m)^ +- ([A-Z_]+)$", manifest)).lower()
    pod = ["prlimit", "--memlock=65536", "setpriv", f"--bounding-set=-all,+{granted}"]

    guest.run([*pod, guest.smolder, "record", "-o", "/dev/null", "--", "true"])
    assert "CAP_SYS_RESOURCE" in refusal(guest, *pod[:-1], "--bounding-set=-sys_resource")


def test_the_whole_host_from_a_cgroup_namespace_has_the_host_s_paths(guest):
    """As in a container that shares the host's pids."""
    program = guest.workload("call_tree.c")
    guest.sh("cd /sys/fs/cgroup; mkdir -p box system.slice/shop.service")
    enter = 'echo $$ >"/sys/fs/cgroup/$0/cgroup.procs"; exec "$@"'
    remount = 'umount /sys/fs/cgroup; mount -t cgroup2 - /sys/fs/cgroup; exec "$@"'
    container = ["sh", "-ec", enter, "box", "unshare", "-Cm", "sh", "-ec", remount, "sh"]
    record = [guest.smolder, "record", "-a", "-d", "1s", *RATE, "-o", "-", "--format", "jsonl"]
    with guest.start(["sh", "-ec", enter, "system.slice/shop.service", program, 1000]) as job:
        wait_for(lambda: "call_tree" in guest.sh(f"cat /proc/{job.pid}/comm"), "it to start")
        result = guest.run([*container, *record])
    labels = [sample["labels"] for sample in parse_jsonl(result.stdout)]
    shop = {(each["service"], each["cgroup"]) for each in labels if each["process"] == "call_tree"}
    assert shop == {("shop", "/system.slice/shop.service")}, result.stderr
    assert not [each for each in labels if ".." in each.get("cgroup", "")]
