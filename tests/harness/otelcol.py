"""A real OpenTelemetry Collector, built from tests/otelcol, that writes profiles to a file."""

import json
import os

from . import tools
from .paths import ROOT
from .processes import run

SOURCE = ROOT / "tests/otelcol"


def build_collector():
    def fill(folder):
        # Unoptimized, it builds in two thirds of the time.
        flags = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", "-o", folder / "otelcol"]
        options = {"env": os.environ | {"CGO_ENABLED": "0"}, "timeout": tools.INSTALL_SECONDS}
        run([tools.recent_go(), "build", *flags], cwd=SOURCE, **options)

    key = [path.read_bytes() for path in sorted(SOURCE.iterdir())]
    return tools.install("otelcol", key, fill) / "otelcol"


def collector_command(program, protocol, port, export):
    """`protocol` is "http" or "grpc". The configuration is written beside `export`."""
    config = {
        "receivers": {"otlp": {"protocols": {protocol: {"endpoint": f"127.0.0.1:{port}"}}}},
        "exporters": {"file": {"path": str(export)}},
        "service": {"pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}}},
    }
    path = export.with_name("config.yaml")
    path.write_text(json.dumps(config))
    return [program, f"--config=file:{path}", "--feature-gates=service.profilesSupport"]
