"""The command line: flags in, a few lines out. Jobs are imported inside the commands, so that `--help` is instant."""

import sys

from unshortcut.cli.commands import app


def main() -> None:
    # A pipe on Windows has a legacy encoding. What that lacks is spelled out, as Python does on stderr.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="unshortcut")
