"""conda-forge's .NET SDKs, and programs built with them. Nothing here needs NuGet."""

import json
import shutil

from . import tools
from .cache import cached
from .paths import BUILD, WORKLOADS
from .processes import run

SDKS = {8: "8.0.408", 9: "9.0.203", 10: "10.0.401"}
# Without it, the runtime needs the host's ICU.
ENV = ["env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"]
FRAMEWORK = "Microsoft.NETCore.App"


class Sdk:
    def __init__(self, version):
        self.version = version
        self.root = tools.conda(f"dotnet-sdk={SDKS[version]}") / "lib/dotnet"
        self.dotnet = self.root / "dotnet"
        self.framework = self.find(f"shared/{FRAMEWORK}/*")

    def find(self, pattern):
        return next(self.root.glob(pattern))

    def compiler(self):
        references = sorted(self.root.glob(f"packs/{FRAMEWORK}.Ref/*/ref/*/*.dll"))
        csc = self.find("sdk/*/Roslyn/bincore/csc.dll")
        return [self.dotnet, csc, "-nologo", "-optimize", *(f"-r:{each}" for each in references)]

    def configure(self, program, is_self_contained=False):
        framework = {"name": FRAMEWORK, "version": self.framework.name}
        key = "includedFrameworks" if is_self_contained else "frameworks"
        text = json.dumps({"runtimeOptions": {key: [framework]}})
        program.with_suffix(".runtimeconfig.json").write_text(text)

    def build(self, name, *options, libraries=()):
        """The assembly of workloads/dotnet/NAME.cs."""
        source = WORKLOADS / f"dotnet/{name}.cs"

        def fill(folder):
            copies = [f"-r:{shutil.copy(each, folder)}" for each in libraries]
            output = folder / f"{name}.dll"
            run([*ENV, *self.compiler(), *options, *copies, f"-out:{output}", source], timeout=300)
            self.configure(output)

        key = (self.root, options, source.read_text())
        return cached(BUILD / "workloads", f"dotnet-{name}", key, fill) / f"{name}.dll"

    def publish(self, assembly, folder, is_single_file):
        """A self-contained program in `folder`, with the assembly's PDB beside it."""
        parts, name = folder / "parts", assembly.stem
        left_out = ["*.json", "*.so", "createdump", ".*"] if is_single_file else ["*.json"]
        shutil.copytree(self.framework, parts, ignore=shutil.ignore_patterns(*left_out))
        shutil.copy(assembly, parts)
        self.configure(parts / assembly.name, is_self_contained=True)
        if not is_single_file:
            shutil.copy(self.find("host/fxr/*/libhostfxr.so"), parts)
        host = "singlefilehost" if is_single_file else "apphost"
        tool = self.build("Publish", libraries=[self.find("sdk/*/Microsoft.NET.HostModel.dll")])
        command = [*ENV, self.dotnet, tool, self.find(f"packs/*/*/runtimes/*/native/{host}")]
        run([*command, parts, name, *([folder] if is_single_file else [])], timeout=300)
        home = folder if is_single_file else parts
        shutil.copy(assembly.with_suffix(".pdb"), home)
        return home / name
