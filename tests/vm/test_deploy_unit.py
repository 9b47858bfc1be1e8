"""The unit, run by systemd on Debian's kernel, with all of its restrictions."""

import pytest

from harness import ROOT, parse_folded, wait_for
from harness.guests import Guest

# The guest's first process is not systemd, so systemd gets namespaces in which it is.
BOOT = f"""
mkdir -p /opt/units/smolder.service.d /var/tmp /var/cache /var/log
cp "$1" {ROOT}/deploy/systemd/agent.conf /opt
cp {ROOT}/deploy/systemd/smolder.service /opt/units
cat >/opt/units/smolder.service.d/guest.conf <<END
[Unit]
DefaultDependencies=no
[Service]
ExecStart=
ExecStart=/opt/smolder agent --config /opt/agent.conf -F 99 --push otlp=http://127.0.0.1:4318
StandardOutput=append:/var/log/smolder
END
printf '[Unit]\\nWants=smolder.service\\n' >/opt/units/default.target
export container=test SYSTEMD_UNIT_PATH=/opt/units
exec unshare --pid --fork --mount-proc /lib/systemd/systemd
"""


@pytest.mark.guests("x86_64-6.1")
def test_the_unit_starts_names_everything_and_stops(guest_name):
    with Guest(guest_name) as guest:
        program = guest.workload("call_tree.c")
        guest.start(["sh", "-ec", BOOT, "boot", guest.smolder])

        def inside(command, **options):
            return guest.sh(f"nsenter -m -p -t $(pidof -s systemd) {command}", **options)

        def state():
            return inside("systemctl show smolder -p ActiveState -p Result", status=None).split()

        wait_for(lambda: {"ActiveState=active", "ActiveState=failed"} & {*state()}, timeout=300)
        assert "ActiveState=active" in state(), guest.sh("cat /var/log/smolder")
        inside(f"setpriv --reuid=1 {program} 4")
        inside("systemctl stop smolder")
        stacks = parse_folded(guest.sh("/opt/smolder query -o - --format folded"))
        log = guest.sh("cat /var/log/smolder")

        assert sorted(state()) == ["ActiveState=inactive", "Result=success"], log
        assert stacks.of_process("call_tree").whole_share() > 0.95, log
        assert stacks.containing("main", "branch", "user_leaf")
        assert stacks.containing("kernel_leaf").containing("vfs_read_[k]")
        assert "Failed to connect to 127.0.0.1" in log
