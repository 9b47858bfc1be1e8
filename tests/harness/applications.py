"""Command lines of real programs, each with an input that takes it some seconds."""

import json
import random
from pathlib import Path

from .needs import missing, need_tool
from .paths import WORKLOADS
from .processes import run


def need_library(probe, package):
    if run(probe, status=None).returncode:
        missing(f"{package} is not installed (apt-get install {package})")


def sinatra(cpu_seconds):
    """It says "held", and starts when its input ends."""
    ruby = need_tool("ruby")
    need_library([ruby, "-e", "require 'sinatra/base'"], "ruby-sinatra")
    return [ruby, WORKLOADS / "ruby/shop.rb", cpu_seconds]


def composer(folder, *settings):
    """Resolves 400 packages of 40 versions each, which its composer.json lists itself."""
    choose = random.Random(1)

    def package(number, minor):
        needed = choose.sample(range(number), min(number, 5))
        require = {f"shop/p{each}": f"^1.{choose.randint(0, minor)}" for each in needed}
        name, version = f"shop/p{number}", f"1.{minor}.0"
        return {"name": name, "version": version, "type": "metapackage", "require": require}

    packages = [package(number, minor) for number in range(400) for minor in range(40)]
    project = {
        "repositories": [{"packagist.org": False}, {"type": "package", "package": packages}],
        "require": {each["name"]: "*" for each in packages[-800:]},
    }
    (folder / "composer.json").write_text(json.dumps(project))
    environment = [f"COMPOSER_HOME={folder}/home", "COMPOSER_DISABLE_NETWORK=1"]
    php = ["env", *environment, need_tool("php", "php-cli"), *settings]
    return [*php, need_tool("composer"), "update", "-nq", "--dry-run", "--no-audit", "-d", folder]


def pod2man(folder, *options):
    """Formats Perl's own modules and their manuals, 10 MB, as one file."""
    perl = need_tool("perl")
    library = Path(run([perl, "-MConfig", "-e", "print $Config{privlib}"]).stdout)
    text = b"\n".join(
        path.read_bytes() for path in sorted([*library.rglob("*.pm"), *library.rglob("*.pod")])
    )
    (folder / "all.pod").write_bytes(text)
    files = [folder / "all.pod", folder / "all.1"]
    return [perl, *options, need_tool("pod2man", "perl"), "--errors=none", *files]


def roslyn(sdk, folder):
    """Compiles 600 classes."""
    body = "await Task.Yield(); return a.Select(x => (x, 2.0)).GroupBy(p => p.x).Sum(g => g.Key);"
    classes = (f"class C{i} {{ async Task<int> M(int[] a) {{ {body} }} }}" for i in range(600))
    source = folder / "many.cs"
    source.write_text("\n".join(["using System.Linq; using System.Threading.Tasks;", *classes]))
    return [*sdk.compiler(), "-t:library", f"-out:{folder}/many.dll", source]


def mix_compile(folder):
    """Compiles a project of 180 modules."""
    clauses = "\n".join(
        f'def f({i}, list), do: for({{k, v}} <- list, k > {i}, into: %{{}}, do: {{"#{{k}}", v}})'
        for i in range(30)
    )
    (folder / "lib").mkdir()
    for i in range(180):
        (folder / f"lib/m{i}.ex").write_text(f"defmodule M{i} do\n{clauses}\nend\n")
    project = 'def project, do: [app: :many, version: "1.0.0"]'
    (folder / "mix.exs").write_text(f"defmodule Many do\nuse Mix.Project\n{project}\nend\n")
    return ["env", "-C", folder, "LC_ALL=C.UTF-8", need_tool("mix", "elixir"), "compile"]
