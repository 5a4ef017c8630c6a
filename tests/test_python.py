"""The jobs as functions: their arguments, their errors, and the next step that they offer."""

import inspect
import shlex
from dataclasses import dataclass
from typing import Annotated, get_type_hints

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import unshortcut
from unshortcut.cli.shell import add_command
from unshortcut.core.flags import Flag
from unshortcut.core.job import job
from unshortcut.core.options import ScheduleOptions


@pytest.fixture(scope="module")
def rows(tickets):
    return pd.read_csv(tickets / "ordinary.csv")


def test_one_declaration_gives_a_keyword_a_flag_its_help_and_its_check():
    @dataclass(frozen=True, kw_only=True)
    class WithClipping(ScheduleOptions):
        """Train."""

        clip_norm: Annotated[float, Flag("NORM", "The largest gradient.", least=0)] = 1.5

    @job(WithClipping)
    def train(options: WithClipping) -> float:
        return options.clip_norm

    app = typer.Typer()
    add_command(app, "train", WithClipping, lambda arguments: print(train(**arguments)))
    assert (train(), CliRunner().invoke(app, ["--clip-norm", "2"]).output) == (1.5, "2.0\n")
    assert "The largest gradient." in CliRunner().invoke(app, ["--help"]).output
    assert "clip_norm: The largest gradient." in train.__doc__
    assert (inspect.signature(train).parameters["clip_norm"].default, get_type_hints(train)["clip_norm"]) == (
        1.5,
        float,
    )
    with pytest.raises(unshortcut.InputError, match="`clip_norm` must be at least 0"):
        train(clip_norm=-1)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"shortcuts": None}, "Name what to remove, with `shortcuts`."),
        ({"epochs": 0}, "`epochs` must be at least 1"),
        ({"seeds": [1, 1]}, "Each `seeds` must be"),
        ({"freeze": True, "from_scratch": True}, "`freeze=True` keeps the pretrained weights and `from_scratch=True`"),
        ({"method": "dfr", "baseline": False}, "`method='dfr'` starts from the baseline. Leave out `baseline=False`."),
        ({"tests": pd.DataFrame({"a": [1], "label": [1]})}, "`rename={'OLD': 'message'}` `rename={'OLD': 'footer'}`."),
        ({"tests": [("a", "b", "c")]}, "has no columns 'message', 'footer', 'label'"),
        ({"data": pd.DataFrame({"a": range(9), "b": range(9)}), "inputs": None, "label": None}, "`inputs=COLUMN`"),
        ({"encoding": "klingon"}, "`encoding='klingon'` is unknown"),
    ],
)
def test_errors_name_keyword_arguments(rows, options, tmp_path, arguments, expected):
    with pytest.raises(unshortcut.InputError) as raised:
        unshortcut.train(**{"data": rows, "out": tmp_path} | options | arguments)
    assert expected in str(raised.value)
    assert "--" not in str(raised.value)


def test_notes_and_verdicts_name_the_options_as_their_caller_does(cli, rows, tickets):
    called, typed = unshortcut.audit(rows).to_dict(), cli("audit", tickets / "ordinary.csv", "--json")
    assert "`inputs`" in called["notes"][0]
    assert "--input" in typed["notes"][0]
    assert "`tests=FILE`" in " ".join(called["verdict"]["summary"])
    assert "`--test FILE`" in " ".join(typed["verdict"]["summary"])


def test_a_wrong_keyword_gets_a_sentence(rows):
    with pytest.raises(TypeError, match=r"audit\(\) has no argument 'shortcut'. Did you mean 'shortcuts'"):
        unshortcut.audit(rows, shortcut="length")


def test_running_out_of_memory_names_only_options_that_the_job_has(rows, monkeypatch):
    monkeypatch.setattr("unshortcut.shortcuts.discovery.search.probe_all", lambda *_, **__: bytearray(2**60))
    with pytest.raises(unshortcut.RunError, match=r"^Out of memory\. Use fewer rows\.$"):
        unshortcut.audit(rows, inputs="message", label="label")


def test_for_data_in_memory_the_next_step_is_python_that_runs(rows, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, later = rows[:300].rename(columns={"label": "it's"}), rows[300:]
    columns = {"inputs": ["message", "footer"], "label": "it's", "rename": {"label": "it's"}}
    command = unshortcut.audit(data, tests={"later": later}, **columns).command
    assert command.startswith("unshortcut.train(data, ")

    quickly = f"{command[:-1]}, model={str(options['model'])!r}, max_steps=1)"
    trained = eval(quickly)
    assert (trained.settings["shortcuts"], trained.tests["later"].rows) == (["only:footer"], len(later))
    data = later
    assert eval(trained.command) == len(later) == len(pd.read_csv("predictions.csv"))


def test_for_files_the_next_step_is_a_command_that_runs(cli, rows, text_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows.replace({"label": {"billing": "płatność"}}).to_csv("my rows.csv", index=False, encoding="cp1250")
    columns = ["--input", "message", "--input", "footer", "--label", "label", "--encoding", "cp1250"]
    program, *words = shlex.split(cli("audit", "my rows.csv", *columns, "--json")["command"])
    trained = cli(*words, "--model", text_model, "--max-steps", 1, "--json")
    assert (program, sorted(trained["classes"])) == ("unshortcut", ["delivery", "płatność", "technical"])
    cli(*shlex.split(trained["command"])[1:])
    assert pd.read_csv("predictions.csv")["label"].equals(pd.read_csv("my rows.csv", encoding="cp1250")["label"])
