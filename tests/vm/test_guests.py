"""The guests are what their names say, and a failure inside one is seen outside."""


def test_guest_runs_its_kernel_and_reports_failures(guest):
    cpu, version = guest.name.split("-")
    result = guest.run(["sh", "-c", "uname -rm; echo complaint >&2; exit 3"], status=3)
    release, machine = result.stdout.split()
    assert release.startswith(f"{version}.")
    assert (machine, result.stderr) == (cpu, "complaint\n")


def test_guest_starts_the_smolder_built_for_it(guest):
    assert guest.run([guest.smolder, "--version"]).stdout.startswith("smolder ")
