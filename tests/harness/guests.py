"""QEMU guests: real kernels under software emulation, for what must not be done to the host.

A guest sees, read-only and at their own paths, the checkout, the build and the tool cache. Its
/usr and /etc are the host's, or for another CPU a Debian tree's, with busybox last on PATH.
/tmp is its own. `shared` is a folder that both sides can write, at the same path.
"""

import contextlib
import itertools
import lzma
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import debian
from .needs import missing, need_tool
from .paths import BUILD, CACHE, ROOT, SMOLDER
from .processes import Process, expect_status, run, wait_for
from .stacks import parse_folded
from .workloads import workload

# Name: Debian suite and kernel flavour. Debian's ppc64le 6.1 has no BTF.
KERNELS = {
    "x86_64-5.10": ("bullseye", "amd64"),
    "x86_64-6.1": ("bookworm", "amd64"),
    "x86_64-6.12": ("bookworm", "6.12-amd64"),
    "aarch64-6.1": ("bookworm", "arm64"),
    "ppc64le-6.12": ("bookworm", "6.12-powerpc64le-64k"),
}
# CPU: the emulator, its options, and the kernel's. pauth-impdef and x-vof halve the boot time.
# With a thread for each CPU, QEMU 7.2 can run a breakpoint that x86's kernel has already taken out
# again while patching itself, and the guest panics.
MACHINES = {
    "x86_64": (
        "qemu-system-x86_64",
        "-accel tcg,thread=single -cpu max",
        "console=ttyS0 tsc=reliable no_timer_check",
    ),
    "aarch64": (
        "qemu-system-aarch64",
        "-accel tcg -M virt -cpu max,pauth-impdef=on",
        "console=ttyAMA0",
    ),
    "ppc64le": ("qemu-system-ppc64", "-accel tcg -M pseries,x-vof=on -cpu power9", "console=hvc0"),
}
COMPILERS = {"aarch64": "aarch64-linux-gnu-gcc", "ppc64le": "powerpc64le-linux-gnu-gcc"}
PATH = "/usr/sbin:/usr/bin:/busybox"


def fetch_kernel(name):
    suite, flavour = KERNELS[name]
    return debian.kernel(suite, name.partition("-")[0], flavour)


def _unpack_modules(kernel, names, folder):
    """Writes modules and what they depend on to `folder`, named in the order to load them."""
    (version,) = (kernel / "lib/modules").iterdir()
    argv = [need_tool("modprobe", "kmod"), "-d", kernel, "-S", version.name, "--show-depends"]
    paths = re.findall(r"^insmod (\S+)", run([*argv, "-a", *names]).stdout, re.MULTILINE)
    folder.mkdir()
    for index, path in enumerate(dict.fromkeys(paths)):
        with (lzma.open if path.endswith(".xz") else open)(path, "rb") as module:
            (folder / f"{index:02}.ko").write_bytes(module.read())


def _write_initramfs(path, kernel, settings):
    root = path.with_suffix("")
    (root / "busybox").mkdir(parents=True)
    shutil.copy(kernel / "bin/busybox", root / "busybox")
    for applet in run([need_tool("busybox", "busybox-static"), "--list"]).stdout.split():
        if applet != "busybox":
            (root / "busybox" / applet).symlink_to("busybox")
    shutil.copy(Path(__file__).with_name("guest_init.sh"), root / "init")
    lines = [f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items()]
    (root / "settings").write_text("".join(lines))
    _unpack_modules(kernel, ["virtio_pci", "9pnet_virtio", "9p"], root / "modules")
    names = "".join(f"{entry.relative_to(root)}\n" for entry in sorted(root.rglob("*")))
    run([need_tool("cpio"), "-o", "-H", "newc", "-R", "0:0", "-O", path], input=names, cwd=root)


class Job:
    """A command running in a guest. Leaving `with` kills its process group."""

    def __init__(self, guest, folder, argv):
        self._guest, self._folder, self._argv = guest, folder, argv

    def read(self, name):
        """What it has written so far to "stdout" or "stderr"."""
        path = self._folder / name
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""

    @property
    def pid(self):
        return int(wait_for(lambda: self.read("pid"), "the job to start"))

    def ended(self):
        assert self._guest.alive(), f"{self._guest.name} is down:\n{self._guest.console()}"
        return bool(self.read("status"))

    def wait(self, *, status=0, timeout=300):
        """Returns its CompletedProcess. It must exit with `status`; None accepts any."""
        wait_for(self.ended, f"{shlex.join(self._argv)} in {self._guest.name}", timeout=timeout)
        outputs = self.read("stdout"), self.read("stderr")
        result = subprocess.CompletedProcess(self._argv, int(self.read("status")), *outputs)
        return expect_status(result, status)

    def stop(self, signal="TERM", **options):
        self._guest.sh(f"kill -{signal} {self.pid}")
        return self.wait(**options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self._guest.alive() and not self.ended():
            self._guest.sh(f"kill -KILL -{self.pid}", status=None)
            self.wait(status=None)


class Guest:
    """A booted guest, named as in KERNELS. Leaving `with` turns it off.

    `packages` are further Debian packages for a guest of another CPU than the host's. With
    `counts_instructions`, each instruction takes 2 ns on its clock, whatever the host is doing.
    """

    def __init__(self, name, *, cpus=2, kernel_options="", packages=(), counts_instructions=False):
        self.name = name
        self.cpu = name.partition("-")[0]
        self.native = self.cpu == platform.machine()
        self.smolder = SMOLDER if self.native else BUILD / self.cpu / "smolder"
        self._kernel = fetch_kernel(name)
        self._numbers = itertools.count()
        system = "" if self.native else debian.tree(self.cpu, *packages)
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="smolder-vm-")))
            self.shared = folder / "shared"
            self.shared.mkdir()
            BUILD.mkdir(exist_ok=True)
            paths = {"checkout": ROOT, "build": BUILD, "cache": CACHE, "shared": self.shared}
            _write_initramfs(folder / "initrd.cpio", self._kernel, {"system": system, **paths})
            argv = self._command_line(folder / "initrd.cpio", cpus, kernel_options)
            if counts_instructions:
                argv += ["-icount", "shift=1,sleep=off"]
            self._qemu = stack.enter_context(Process(argv, stdin=subprocess.PIPE, bufsize=0))
            self._qemu.wait_for_output("guest is ready", timeout=400)
            self._resources = stack.pop_all()

    def _command_line(self, initramfs, cpus, kernel_options):
        emulator, machine, console = MACHINES[self.cpu]
        (image,) = self._kernel.glob("boot/vmlinu*")
        share = "security_model=none,multidevs=remap"
        return [
            # The emulator must not outlive a test run that is killed.
            *("setpriv", "--pdeathsig", "KILL", need_tool(emulator, "qemu-system")),
            *f"{machine} -smp {cpus} -m 2048 -nodefaults -no-reboot".split(),
            *("-nic", "none", "-display", "none", "-serial", "stdio"),
            *("-virtfs", f"local,path=/,mount_tag=host,readonly=on,{share}"),
            *("-virtfs", f"local,path={self.shared},mount_tag=shared,{share}"),
            *("-kernel", image, "-initrd", initramfs),
            *("-append", f"{console} quiet panic=-1 cryptomgr.notests {kernel_options}"),
        ]

    def alive(self):
        return self._qemu.poll() is None

    def console(self):
        return self._qemu.output()[-8000:]

    def start(self, argv, *, cwd="/tmp"):
        """Starts a command as root, and returns its `Job`."""
        argv = [str(argument) for argument in argv]
        folder = self.shared / f"job{next(self._numbers)}"
        folder.mkdir()
        (folder / "command").write_text(
            f"echo $$ >{folder}/pid; cd {shlex.quote(str(cwd))} || exit\n"
            f"export PATH={PATH} HOME=/root\nexec {shlex.join(argv)}\n"
        )
        self._qemu.stdin.write(f"{folder}\n".encode())
        return Job(self, folder, argv)

    def run(self, argv, **options):
        """Runs a command to its end. Options and result are those of `Job.wait`."""
        with self.start(argv) as job:
            return job.wait(**options)

    def sh(self, script, **options):
        """Runs a shell script that stops at the first failure, and returns its output."""
        return self.start(["/bin/sh", "-ec", script]).wait(**options).stdout

    def load_module(self, name):
        folder = self.shared / f"modules{next(self._numbers)}"
        _unpack_modules(self._kernel, [name], folder)
        # Some of what it depends on may be loaded already.
        self.sh(f"for file in {folder}/*; do insmod $file || true; done; ls /sys/module/{name}")

    def workload(self, source, *flags, **options):
        """As harness.workload, for this guest's CPU."""
        compiler = None if self.native else COMPILERS[self.cpu]
        return workload(source, *flags, compiler=compiler, **options)

    def record(self, *command, flags=(), **options):
        """As harness.record, in this guest."""
        if not self.smolder.exists():
            missing(f"{self.smolder} is not built (make test-vm builds it)")
        target = ["--", *command] if command else []
        argv = [self.smolder, "record", *flags, "-o", "-", "--format", "folded", *target]
        result = self.run(argv, **options)
        stacks = parse_folded(result.stdout)
        stacks.log = result.stderr
        return stacks

    def close(self):
        self._resources.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
