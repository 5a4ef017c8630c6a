"""The command line: flags in, a few lines out. Jobs are imported inside the commands, so that `--help` is instant."""

from unshortcut.cli.commands import app


def main() -> None:
    app(prog_name="unshortcut")
