"""What the first release promised, as its fixture records it, and today's command line in the same notation."""

import tomllib
from pathlib import Path

from typer.main import get_command

from unshortcut.cli.commands import app

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1, FORMAT_2 = FIXTURES / "format-1", FIXTURES / "format-2"
RELEASED = tomllib.loads((FIXTURES / "released.toml").read_text(encoding="utf-8"))


def commands(command=None, name="unshortcut"):
    """Every command by its full name, such as `unshortcut study build`."""
    command = command or get_command(app)
    found = {name: command}
    for word, each in getattr(command, "commands", {}).items():
        found |= commands(each, f"{name} {word}")
    return found


def usage(command):
    """One word for each argument and each spelling of a flag. The fixture explains the notation."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    words = [_word(f"ARG{place}", each) for place, each in enumerate(arguments, 1)]
    for option in (each for each in command.params if each not in arguments):
        takes_a_value = "" if option.is_flag else "=VALUE"
        words += [_word(flag + takes_a_value, option) for flag in (*option.opts, *option.secondary_opts)]
    return words


def _word(name, parameter):
    if parameter.multiple or parameter.nargs != 1:
        name += "..."
    if parameter.required:
        return name
    return f"[{name}]" if parameter.default is None else f"[{name}:{parameter.default}]"
